import pytest

from tests.llvm import assemble, execute, tool
from tests.project import calling, returning
from tests.questions.compiled import bitcode


@pytest.mark.parametrize(
    "symbol", ["main", "_ZN3geoL4lookEi", "_ZN3geo5twiceIiEET_S1_", "_ZTVN3geo5ShapeE"]
)
def test_the_result_is_llvm_extracts(project, symbol):
    project.write("shapes.bc", bitcode("shapes.cpp", "-g"))
    option = "--glob" if symbol.startswith("_ZT") else "--func"
    tool("llvm-extract-22", "shapes.bc", option, symbol, "-o", "theirs.bc")
    assert project.linkplan("extract", "shapes.bc", symbol, "-o", "ours.ll") == (0, "", "")
    assemble(project.read("ours.ll"))
    assert project.linkplan("diff", "theirs.bc", "ours.ll") == (0, "", "")


def test_a_recursive_part_runs(project):
    project.write("shapes.bc", bitcode("shapes.cpp", "-g"))
    part = project.linkplan("extract", "shapes.bc", "main", "--recursive").out
    assert "@_ZN3geo5Shape4areaEi" not in part
    assert execute(part, project.folder).stdout == "area 3\n"


def test_other_units_debug_info_is_left_out(project):
    members = [
        project.write(f"{name}.bc", bitcode(f"{name}.c", "-g")) for name in ("first", "second")
    ]
    tool("llvm-ar-22", "rcs", "both.a", *members)
    assert project.linkplan("extract", "both.a", "sec*", "-o", "part.bc").status == 0
    assert tool("llvm-dis-22", "part.bc", "-o", "-").count(b"DICompileUnit") == 1


def test_what_cannot_refer_to_a_declaration_brings_its_definition(project):
    project.write(
        "a.ll",
        "@other = alias i32 (), ptr @f\n@label = global ptr blockaddress(@g, %b)\n"
        "define void @g() { br label %b\nb: ret void }\n" + returning("f") + returning("h"),
    )
    part = project.linkplan("extract", "a.ll", "other", "label").out
    assert assemble(part) and part.count("define") == 2 and "blockaddress(@g, %b)" in part


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["mian"], "did you mean `main`?"),
        (["helper"], "`helper` is only declared in a.ll"),
        (["main", "-o", "a.ll"], "output-overwrites-input"),
    ],
)
def test_a_refusal_loses_nothing(project, arguments, said):
    project.write("a.ll", calling("main", "helper"))
    done = project.linkplan("extract", "a.ll", *arguments)
    assert (done.status, done.out) == (1, "") and said in done.err
    assert project.read("a.ll") == calling("main", "helper")


def test_dev_stdout_adds_to_the_file_that_standard_output_is(project):
    project.write("a.ll", returning("f"))
    with project.write("log", "earlier\n").open("a") as log:
        project.start("extract", "a.ll", "f", "-o", "/dev/stdout", stdout=log).communicate()
    assert project.read("log") == "earlier\n" + project.linkplan("extract", "a.ll", "f").out
