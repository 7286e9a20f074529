"""Sizes, users and chains: `symbols`, and `why` of a file."""

import json
import re

from linkplan import module_text, parse_module
from tests.llvm import assemble, need, tool
from tests.project import calling
from tests.questions.compiled import bitcode

DIAMOND = """
@table = internal global [2 x ptr] [ptr @leaf, ptr null]
define internal void @leaf() { ret void }
define internal ptr @f() { ret ptr @table }
define internal ptr @g() { ret ptr @table }
define internal ptr @dead() { ret ptr @leaf }
define void @main() { call ptr @f() call ptr @g() ret void }
"""


def listed(project, *arguments):
    done = project.linkplan("symbols", "--json", *arguments)
    return {entry["demangled"]: entry for entry in json.loads(done.out)}


def reported(project, content):
    """A module's entry in the JSON report."""
    project.write("input", content)
    project.plan("modules: {app: input}")
    assert project.run("--report=r.json").status == 0
    return json.loads(project.read("r.json"))["runs"][0]["modules"][0]


def test_a_symbol_retains_only_what_would_go_with_it(project):
    module = reported(project, DIAMOND)
    symbols = {each["name"]: each for each in module["symbols"]}
    size = {name: each["size"] for name, each in symbols.items()}
    retained = {name: each["retained_size"] for name, each in symbols.items()}
    assert size["leaf"] == len("define internal void @leaf() { ret void }\n")
    assert retained == size | {
        "table": size["table"] + size["leaf"],
        "main": module["sizes"]["size"] - size["dead"],
    }
    keepers = [symbols[name]["kept_by"] for name in ("leaf", "table", "f", "main", "dead")]
    assert keepers == ["table", "f", "main", "", ""]
    assert symbols["leaf"]["users"] == ["table", "dead"]


def test_the_symbols_are_those_that_llvm_nm_lists(project):
    project.write("shapes.bc", bitcode("shapes.cpp", "-g"))
    for ours, theirs in ((), ()), (("--undefined",), ("--undefined-only",)):
        names = tool("llvm-nm-22", "--demangle", "-j", *theirs, "shapes.bc").decode().splitlines()
        assert set(listed(project, "shapes.bc", *ours)) - {".str"} == set(names)


def test_debug_info_is_counted_apart(project):
    project.write("with.bc", bitcode("shapes.cpp", "-g"))
    project.write("without.bc", bitcode("shapes.cpp"))
    with_it, without = listed(project, "with.bc"), listed(project, "without.bc")
    for name in ("main", "geo::look(int)", "geo::table"):
        assert with_it[name]["size"] == without[name]["size"] > 0
        assert with_it[name]["debug_size"] > without[name]["debug_size"] == 0
    texts = [module_text(parse_module(bitcode("shapes.cpp", *flags))) for flags in (["-g"], [])]
    debug_size = reported(project, bitcode("shapes.cpp", "-g"))["sizes"]["debug_size"]
    assert 0.95 < debug_size / (len(texts[0]) - len(texts[1])) <= 1


def test_the_table_is_sorted_largest_first_and_names_archive_members(project):
    members = [
        project.write(f"{name}.bc", bitcode(f"{name}.c", "-g")) for name in ("first", "second")
    ]
    tool("llvm-ar-22", "rcs", "both.a", *members)
    heading, *rows = project.linkplan("symbols", "both.a", "--sort", "size").out.splitlines()
    assert heading.split() == ["size", "retained", "debug", "kind", "linkage", "file", "name"]
    sizes = [int(row.split()[0].replace("-", "0")) for row in rows]
    assert sizes == sorted(sizes, reverse=True)
    cells = [row.split()[3:] for row in rows]
    assert ["function", "external", "both.a(second.bc)", "second"] in cells
    assert ["function", "undefined", "both.a(first.bc)", "second"] in cells
    assert (
        "`main`, from both.a(first.bc) (first.c:5)"
        in project.linkplan("why", "both.a", "second").out
    )


def test_why_gives_the_users_and_the_chain_from_a_root(project):
    project.write("shapes.bc", bitcode("shapes.cpp", "-g"))
    answer = project.linkplan("why", "shapes.bc", "geo::table").out
    assert "internal variable, from shapes.bc (shapes.cpp:10)." in answer
    assert (
        "Used by:\n  `geo::look(int)` [_ZN3geoL4lookEi], from shapes.bc (shapes.cpp:11)" in answer
    )
    assert answer.endswith(
        "is a root, because it is external, so other code may use it\n"
        "  `geo::Shape::area() const` uses `geo::look(int)`\n"
        "  `geo::look(int)` uses `geo::table`\n"
    )


def test_why_names_who_needs_an_undefined_symbol(project):
    project.write("shapes.bc", bitcode("shapes.cpp", "-g"))
    answer = project.linkplan("why", "shapes.bc", "geo::Shape::operator<").out
    assert "is only declared in shapes.bc.\n\nNeeded by:\n  `geo::Shape::area(int)`" in answer


def test_why_says_when_nothing_keeps_a_symbol(project):
    project.write("a.ll", DIAMOND)
    assert "`globaldce` would remove it" in project.linkplan("why", "a.ll", "dead").out
    done = project.linkplan("why", "a.ll", "mian")
    assert done.status == 1 and "did you mean `main`?" in done.err
    assert project.linkplan("why", "p.plan.yaml", "main").status == 2


def test_a_symbol_that_opt_left_unnamed_is_not_called_dropped(project):
    need("opt-22")
    project.write("shapes.bc", bitcode("shapes.cpp"))
    project.plan("modules: {app: {file: shapes.bc, pipeline: [{opt: strip}]}}")
    answer = project.linkplan("why", "p.plan.yaml", "app", "geo::look").out
    assert "is defined in app: internal function, from shapes.bc" in answer
    assert "took its name away" in answer and "dropped" not in project.run().out


def test_a_name_with_the_wrong_parameters_is_offered_its_overloads(project):
    name = "_ZN3geo4findERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE"
    project.write("a.ll", f"declare i32 @{name}(ptr)")
    done = project.linkplan("why", "a.ll", "geo::find(const std::string&)")
    assert done.status == 1 and "did you mean `geo::find(std::__cxx11::basic_string<" in done.err


def test_what_module_assembly_defines_is_listed(project):
    assembly = r'module asm ".globl called, unused\0Acalled: ret\0Aunused: ret\0Alocal: ret"'
    project.write("a.ll", f'target triple = "x86_64-linux"\n{assembly}\n{calling("f", "called")}')
    project.write("a.bc", assemble(project.read("a.ll")))
    defined = tool("llvm-nm-22", "-j", "--defined-only", "--extern-only", "a.bc").decode().split()
    found = listed(project, "a.bc")
    assert sorted(name for name in found if found[name]["defined"]) == sorted(defined)
    assert found["called"]["kind"] == "assembly" and found["called"]["users"] == ["f"]
    assert project.linkplan("symbols", "--undefined", "a.bc").out == ""


def test_the_other_questions_know_what_module_assembly_defines(project):
    assembly = r'module asm ".weak fast\0Afast: {}"'.format
    project.write("a.ll", assembly("ret"))
    project.write("b.ll", assembly("ud2"))
    assert "`fast` is defined in a.ll: weak assembly" in project.linkplan("why", "a.ll", "fast").out
    assert "defined by module assembly" in project.linkplan("extract", "a.ll", "fast").err
    assert '+ "fast: ud2"' in project.linkplan("diff", "a.ll", "b.ll", "fast").out


def test_symbols_and_a_verbose_link_name_each_producer(project):
    project.write("old.bc", bitcode("first.c", version=14))
    project.write("new.bc", bitcode("second.c"))
    for command in ["symbols"], ["link", "-v", "-o", "out.bc"]:
        old, new, *_ = project.linkplan(*command, "old.bc", "new.bc").err.splitlines()
        assert re.fullmatch(r"old\.bc: .*clang version 14\..*; bitcode of LLVM14\..*", old)
        assert re.fullmatch(r"new\.bc: .*clang version 22\..*; bitcode of LLVM22\..*", new)
    assert "clang version 22." in listed(project, "new.bc")["second"]["producer"]
