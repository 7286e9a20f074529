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


@pytest.mark.parametrize(
    "options", [("--func", "main"), ("-func=_ZN3geoL4lookEi", "--glob", "_ZTVN3geo5ShapeE")]
)
def test_deleting_gives_what_llvm_extract_does(project, options):
    project.write("shapes.bc", bitcode("shapes.cpp", "-g"))
    tool("llvm-extract-22", "--delete", *options, "shapes.bc", "-o", "theirs.bc")
    assert (
        project.linkplan("extract", "--delete", *options, "shapes.bc", "-o", "ours.bc").status == 0
    )
    tool("opt-22", "-passes=verify", "-disable-output", "ours.bc")
    assert project.linkplan("diff", "theirs.bc", "ours.bc") == (0, "", "")


def test_an_option_takes_only_its_kind_and_an_alias_keeps_its_target(project):
    project.write("a.ll", "@other = alias i32 (), ptr @f\n" + returning("f"))
    assert "alias" in project.linkplan("extract", "a.ll", "--alias", "other").out
    assert "`f` is not a variable" in project.linkplan("extract", "a.ll", "--glob", "f").err
    assert "delete `other` too" in project.linkplan("extract", "a.ll", "--delete", "f").err
    assert project.linkplan("extract", "a.ll").status == 2


def test_an_unused_linkonce_definition_in_an_archive_is_found(project):
    project.write("f.bc", assemble(returning("f")))
    project.write("g.bc", assemble(returning("g", 7, "linkonce_odr")))
    tool("llvm-ar-22", "rcs", "both.a", "f.bc", "g.bc")
    assert "ret i32 7" in project.linkplan("extract", "both.a", "g").out
    assert project.linkplan("why", "both.a", "g").out.startswith("`g` is defined in both.a")


@pytest.mark.parametrize("asked", [r"\x01-[F gg]", r'@"\01-[F gg]"', "-[F gg]"])
def test_a_name_is_taken_as_it_is_printed(project, asked):
    project.write("a.ll", returning(r'"\01-[F gg]"'))
    assert project.linkplan("symbols", "a.ll").out.endswith("  \\x01-[F gg]\n")
    assert "define" in project.linkplan("extract", "a.ll", "--", asked).out
    assert "is defined in a.ll" in project.linkplan("why", "a.ll", "--", asked).out
