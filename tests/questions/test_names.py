import json
import re
import subprocess
import sys

import pytest

from linkplan import parse_module, run_passes
from tests.llvm import tool
from tests.project import ENVIRONMENT, returning
from tests.questions.compiled import bitcode

NAMES = {
    "_ZNK3geo5Shape4areaEv": "geo::Shape::area() const",
    "_ZN3geo5Shape4areaEi": "geo::Shape::area(int)",
    "_ZN3geo5twiceIiEET_S1_": "int geo::twice<int>(int)",
    "_ZNK3geo5ShapeltERKS0_": "geo::Shape::operator<(geo::Shape const&) const",
    "_ZNK3geo5ShapemlEi": "geo::Shape::operator*(int) const",
    "_ZTVN3geo5ShapeE": "vtable for geo::Shape",
    "_ZZ4mainE5count": "main::count",
    "_ZN12_GLOBAL__N_14lookEv.3": "(anonymous namespace)::look() (.3)",
    "_ZN4core3fmt5write17h0123456789abcdefE": "core::fmt::write",
    "_RNvCs15kBYyAo9fc_7mycrate7example": "mycrate::example",
    "$s4main3fooyyF": "main.foo() -> ()",
    "\1?pick@@YAHH@Z": "int __cdecl pick(int)",
    "?count@Shape@geo@@2HA": "public: static int geo::Shape::count",
    "?size@Box@@UEBAHXZ": "public: virtual int __cdecl Box::size(void) const",
    "_RNvMNtCs2OpA4fNwd7R_1r3geoINtB2_1VhE3getB4_": "<r::geo::V<u8>>::get",
    "_ZN29_$LT$r..V$u20$as$u20$r..A$GT$3len17h25451ca6e7db92dcE": "<r::V as r::A>::len",
    "_Z4makeIiEN3geo5Shape4PartEv": "geo::Shape::Part make<int>()",
}


def variables(names):
    return "".join(f'@"{name}" = global i8 0\n' for name in names)


def demangled(project, names):
    project.write("names.ll", variables(names))
    listed = json.loads(project.linkplan("symbols", "names.ll", "--json").out)
    return {symbol["name"]: symbol["demangled"] for symbol in listed}


def test_names_of_four_languages_are_demangled(project):
    assert demangled(project, NAMES) == NAMES


@pytest.mark.parametrize(
    "name", ["main", "i", "_Z", "_Rb_tree", "?", "_Z1f" + "P" * 10**5 + "i"], ids=len
)
def test_any_other_name_stays(project, name):
    assert demangled(project, [name]) == {name: name}


@pytest.mark.parametrize(
    ("asked", "meant"),
    [
        ("@_ZN3geo5Shape4areaEi", [1]),
        ("geo::Shape::area", [0, 1]),
        ("geo::Shape::area( int )", [1]),
        ("geo::Shape::area()", [0]),
        ("geo::twice", [2]),
        ("geo::twice<int>", [2]),
        ("geo::Shape::operator<", [3]),
        ("geo::Shape::operator*", [4]),
        ("vtable for geo::Shape", [5]),
        ("(anonymous namespace)::look", [7]),
        ("core::fmt::write", [8]),
        ("main.foo", [10]),
        ("pick", [11]),
        ("geo::Shape::count", [12]),
        ("Box::size()", [13]),
        ("r::geo::V::get", [14]),
        ("r::V::len", [15]),
        ("look", [7]),
        ("Shape::area(int)", [1]),
        ("foo", [10]),
        ("Shape", []),
        ("geo::Shape", []),
        ("main", []),
    ],
)
def test_a_symbol_can_be_asked_for_as_it_was_written(project, asked, meant):
    project.write("names.ll", variables(NAMES))
    done = project.linkplan("why", "names.ll", asked)
    lines = re.findall(r"is defined in .*, from names\.ll:(\d+)", done.out)
    assert [int(line) - 1 for line in lines] == meant
    assert ("unknown-symbol" in done.err) == (not meant)


@pytest.mark.parametrize(
    ("pattern", "meant"),
    [
        ("geo::Shape::area", [0, 1]),
        ("geo::Shape::operator*", [4]),
        ("geo::Shape::*", [0, 1, 3, 4, 12]),
        ("vtable for *", [5]),
        ("pick(int)", [11]),
        ("pick(*)", []),
        ("pick", []),
        ("*Shape::count", [12]),
        ("*vtable*", []),
    ],
)
def test_a_pattern_is_demangled_only_if_it_cannot_be_a_name_in_c(pattern, meant):
    module = parse_module(variables(NAMES))
    kept = run_passes(module, [{"internalize": {"keep": [pattern]}}, "globaldce"]).module
    assert list(kept.symbol_names()) == [list(NAMES)[index] for index in meant]


def test_a_plan_takes_demangled_names_in_edges_passes_and_claims(project):
    project.write("shapes.bc", bitcode("shapes.cpp", "-g"))
    project.plan("""
        modules:
          shapes: shapes.bc
          app: {pipeline: [{internalize: {keep: ["geo::Shape::area(int)"]}}, globaldce]}
        edges: [{from: shapes, to: app, symbols: [main, "geo::Shape::area"]}]
        expect:
          - {module: app, defines: ["geo::Shape::area(int)", _ZN3geo5Shape4areaEi], absent: [main]}
    """)
    done = project.run()
    assert (done.status, done.err) == (0, "")
    project.plan('modules: {app: shapes.bc}\nexpect: [{module: app, absent: ["geo::look"]}]')
    assert "it has geo::look(int) [_ZN3geoL4lookEi]" in project.run().err


def test_a_diagnostic_gives_both_forms(project):
    project.write("shapes.bc", bitcode("shapes.cpp", "-g"))
    done = project.linkplan("link", "-S", "shapes.bc", "shapes.bc")
    assert "`geo::Shape::area(int)` [_ZN3geo5Shape4areaEi] is defined twice" in done.err


def test_reports_are_demangled_and_json_keeps_both(project):
    project.write("shapes.bc", bitcode("shapes.cpp", "-g"))
    project.plan(
        "modules: {app: {file: shapes.bc, pipeline: [{internalize: {keep: [main]}}, globaldce]}}"
    )
    summary = project.run("--report", "r.json", "--report", "r.md", "--report", "r.txt").out
    for text in (summary, project.read("r.md"), project.read("r.txt")):
        assert "geo::Shape::area(int)" in text
    report = json.loads(project.read("r.json"))
    assert report["demangled"]["_ZN3geo5Shape4areaEi"] == "geo::Shape::area(int)"
    symbols = report["runs"][0]["modules"][0]["symbols"]
    assert ("_ZN3geoL4lookEi", "geo::look(int)") in [(s["name"], s["demangled"]) for s in symbols]


def test_rustcs_names_are_found(project):
    project.write("lib.rs", "pub mod sums { pub fn total(n: u8) -> u8 { n ^ 1 } }")
    tool("rustc", "--crate-type=lib", "--emit=llvm-bc", "lib.rs")
    assert "`lib::sums::total` [_" in project.linkplan("why", "lib.bc", "lib::sums::total").out


def test_a_plain_link_neither_demangles_nor_surveys(project):
    project.write("a.ll", returning("_Z1fv"))
    command = [sys.executable, "-X", "importtime", "-m", "linkplan", "link", "-S", "a.ll"]
    imported = subprocess.run(command, env=ENVIRONMENT, capture_output=True, check=True).stderr
    assert b"linkplan.ir.text.writer" in imported
    assert b"pydemumble" not in imported and b"analysis.survey" not in imported


def test_msvcs_names_are_found(project):
    project.write("shapes.bc", bitcode("shapes.cpp", "--target=x86_64-pc-windows-msvc"))
    part = project.linkplan("extract", "shapes.bc", "geo::Shape::area(int)").out
    [definition] = (line for line in part.splitlines() if line.startswith("define"))
    assert '@"?area@Shape@geo@@QEAAHH@Z"' in definition
