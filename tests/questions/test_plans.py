"""Sizes, users and source lines in a plan's reports and answers."""

import json
import shutil

import pytest

from tests.llvm import need
from tests.project import calling
from tests.questions.compiled import INPUTS, bitcode


@pytest.fixture
def program(project):
    def plan(flags, more=""):
        need("clang-14")
        shutil.copytree(INPUTS, project.folder / "src")
        project.plan(f"""
            modules:
              app:
                compile: [src/*.c]
                flags: [{flags}]
                pipeline: [{{internalize: {{keep: [main]}}}}, globaldce]
            {more}
        """)
        return project

    return plan


def origins(project):
    return {each.name: each.origin for each in project.journal().runs[0].modules["app"].symbols}


def test_an_origin_is_a_line_of_the_source(program):
    found = origins(program("-g"))
    assert [found[name] for name in ("main", "own.1", "bump", "printf")] == [
        "src/first.c:5",
        "src/second.c:2",
        "src/first.c, in src/counter.h:3",
        "src/first.c",
    ]


def test_without_debug_info_an_origin_has_no_line(program):
    assert set(origins(program("")).values()) == {"src/first.c", "src/second.c"}


def test_why_gives_the_chain_that_got_a_symbol_past_globaldce(program):
    project = program("-g")
    answer = project.linkplan("why", "p.plan.yaml", "app", "helper.1").out
    assert "Used by:\n  `second`, from src/second.c:4\n" in answer
    assert "use it\n  `main` uses `second`\n  `second` uses `helper.1`\n" in answer


def test_reports_have_each_inputs_size_with_or_without_the_cache(program):
    project = program("-g", "reports: [{file: r.json}, {file: r.txt}, {file: r.md}]")
    project.run()
    first = project.files()
    project.run()
    assert project.files() == first
    [module] = json.loads(first["r.json"])["runs"][0]["modules"]
    sizes, symbols = module["sizes"], {each["name"]: each for each in module["symbols"]}
    assert {each["name"] for each in sizes["inputs"]} == {"src/first.c", "src/second.c"}
    assert sum(each["size"] for each in sizes["inputs"]) == symbols["main"]["retained_size"]
    assert sizes["debug_size"] > sum(each["debug_size"] for each in sizes["inputs"]) > 0
    assert b"input        src/second.c: 7 definitions, " in first["r.txt"]
    assert b"| `src/second.c` | 7 |" in first["r.md"]


def test_a_run_without_a_report_surveys_nothing(project):
    project.app("expect: [{module: app, allow-undefined: []}]\nreports: [{file: r.xml}]")
    assert [module.survey for module in project.journal().runs[0].modules.values()] == [None, None]


@pytest.mark.parametrize("options", [[], ["--no-cache"]])
def test_a_failed_allow_undefined_names_who_needs_each(project, options):
    project.write("shapes.bc", bitcode("shapes.cpp"))
    project.write("more.ll", calling("more", "lost"))
    project.plan("""
        modules: {app: {files: [shapes.bc, more.ll]}}
        expect: [{module: app, allow-undefined: [printf, "_ZTV*"]}]
    """)
    said = project.run(*options).err
    assert "`lost` is needed by `more`" in said
    assert "[_ZNK3geo5ShapeltERKS0_] is needed by `geo::Shape::area(int)`" in said


def test_a_symbol_that_never_had_a_body_is_not_blamed_on_inlining(project):
    project.plan("""
        modules:
          app:
            ir: |
              declare void @lost()
              define available_externally void @copy() noinline { ret void }
              define void @main() {
                call void @lost()
                call void @copy()
                ret void
              }
            pipeline: [inline, elim-avail-extern]
        expect: [{module: app, allow-undefined: []}]
    """)
    said = project.run().err
    assert "`lost` is needed by `main`" in said and "`lost` was not inlined" not in said
    assert "`copy` was not inlined" in said
