import re
import subprocess

import pytest

from linkplan.run import scheduler
from tests.llvm import assemble, normalized, tool
from tests.project import calling, returning


@pytest.fixture(autouse=True)
def inputs(project):
    project.write("a.ll", calling("a", "b") + returning("idle", linkage="linkonce_odr"))
    project.write("b.ll", calling("b", "c") + returning("spare"))
    project.write("c.ll", returning("c", 3) + returning("extra"))
    project.write("c2.ll", returning("c", 4) + returning("more"))
    project.write("a2.ll", returning("a", 5) + returning("most"))


def entities(text, version):
    """Each definition and declaration as LLVM prints it, in no order and with any suffix."""
    printed = re.sub(r"\.\d+\(", ".N(", normalized(text, version))
    return set(re.findall(r"(?ms)^define .*?^}|^declare [^\n]*", printed))


@pytest.mark.parametrize("version", [14, 22])
@pytest.mark.parametrize(
    "line",
    [
        "a.ll",
        "a.ll b.ll c.ll",
        "--only-needed b.ll a.ll c.ll",
        "-only-needed a.ll c.ll b.ll",
        "-internalize a.ll c.ll b.ll",
        "--only-needed --internalize a.ll b.ll c.ll",
        "-override=c2.ll a.ll b.ll c.ll",
        "--internalize a.ll c.ll --override c2.ll --override a2.ll",
        "--only-needed a.ll --override c2.ll --override a2.ll",
        "--only-needed=false --internalize=true a.ll b.ll",
    ],
)
def test_it_agrees_with_llvm_link(project, line, version):
    expected = tool(f"llvm-link-{version}", "-S", *line.split())
    status, out, _ = project.linkplan("link", "-S", *line.split())
    assert status == 0 and entities(out, version) == entities(expected, version)


@pytest.mark.parametrize("flags", [[], ["--only-needed"], ["--internalize"]])
def test_an_archive_is_one_input_as_in_llvm_link(project, flags):
    for name in "bc":
        project.write(f"{name}.bc", assemble(project.read(f"{name}.ll")))
    tool("llvm-ar-22", "rc", "lib.a", "c.bc", "b.bc")
    expected = tool("llvm-link-22", "-S", *flags, "a.ll", "lib.a")
    out = project.linkplan("link", "-S", *flags, "a.ll", "lib.a").out
    assert entities(out, 22) == entities(expected, 22)


@pytest.mark.parametrize("has_plan", [False, True])
def test_u_takes_a_symbol_and_keeps_it_visible(project, has_plan):
    line = "-S --only-needed --internalize -u extra -u=idle a.ll b.ll c.ll c2.ll".split()
    if has_plan:
        project.write("p.plan.yaml", project.linkplan("link", *line, "--emit-plan").out)
        assert project.run().status == 0
    text = project.read("out/linked.ll") if has_plan else project.linkplan("link", *line).out
    defined = re.findall(r"(?m)^define (\w+ )?i32 @(\w+)", normalized(text))
    assert {name: linkage.strip() for linkage, name in defined if not name.startswith("c")} == {
        "a": "",
        "idle": "linkonce_odr",
        "b": "internal",
        "extra": "",
    }


def test_u_of_a_symbol_that_nothing_defines_is_a_warning(project):
    status, _, err = project.linkplan("link", "-S", "-u", "extras", "a.ll", "c.ll")
    assert status == 0 and "-u names `extras`" in err and "did you mean `extra`" in err


def test_members_that_are_not_bitcode_can_be_ignored(project):
    project.write("c.bc", assemble(project.read("c.ll")))
    project.write("notes.txt", "not IR")
    tool("llvm-ar-22", "rc", "lib.a", "c.bc", "notes.txt")
    assert project.linkplan("link", "-S", "lib.a").status == 1
    status, out, err = project.linkplan("link", "-S", "lib.a", "--ignore-non-bitcode")
    assert status == 0 and "@c(" in out and "lib.a(notes.txt): warning" in err


def test_bitcode_goes_from_standard_input_to_standard_output(project):
    process = project.start("link", "-", "b.ll", stdin=subprocess.PIPE)
    out, _ = process.communicate(assemble(project.read("a.ll"), 14))
    assert b"define i32 @b()" in tool("llvm-dis-14", stdin=out)


def test_bitcode_needs_no_tool(project, monkeypatch):
    monkeypatch.setenv("PATH", str(project.folder))
    assert project.linkplan("link", "a.ll", "-o", "a.bc") == (0, "", "")
    assert (project.folder / "a.bc").read_bytes().startswith(b"BC")


def test_response_files_nest_and_quote(project):
    project.write("with space.ll", returning("spaced"))
    project.write("inner.rsp", "\ufeff'with space.ll'\r\n-o=linked.ll\r\n")
    project.write("outer.rsp", "a.ll @inner.rsp --S")
    assert project.linkplan("link", "@outer.rsp").status == 0
    assert "@spaced" in project.read("linked.ll")


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("a.ll -opaque-pointers", "`-opaque-pointers` is not an option"),
        ("a.ll --import=f:b.ll", "`--import` is not an option"),
        ("a.ll --disable-debug-info-type-map", "`--disable-debug-info-type-map` is not an option"),
        ("a.ll -o", "`-o` needs a value"),
        ("-S", "at least one input"),
        ("@loop.rsp", "name itself"),
        ("@none.rsp", "cannot read the response file"),
        ("a.ll b.ll -link a:b", "need -manual"),
    ],
)
def test_what_it_lacks_is_refused_by_name(project, line, complaint):
    project.write("loop.rsp", "@loop.rsp")
    status, _, err = project.linkplan("link", *line.split())
    assert status == 2 and complaint in err


def test_a_differing_target_only_warns(project):
    project.write("x86.ll", 'target triple = "x86_64-pc-linux-gnu"')
    project.write("arm.ll", 'target triple = "aarch64-linux-gnu"')
    status, _, err = project.linkplan("link", "-S", "x86.ll", "arm.ll")
    assert status == 0 and "warning[target-mismatch]" in err
    assert project.linkplan("link", "-S", "x86.ll", "arm.ll", "-suppress-warnings")[::2] == (0, "")


def test_verbose_names_each_input(project):
    assert "Linking in 'b.ll'" in project.linkplan("link", "-v", "-S", "a.ll", "b.ll").err


def test_a_device_is_written_to_and_not_replaced(project):
    assert project.linkplan("link", "-S", "a.ll", "-o", "/dev/null") == (0, "", "")


def test_the_output_may_be_an_input_which_a_failure_leaves_alone(project):
    before, linked = project.read("a.ll"), project.linkplan("link", "-S", "a.ll", "b.ll").out
    assert project.linkplan("link", "-S", "a.ll", "b.ll", "b.ll", "-o", "a.ll").status == 1
    assert project.read("a.ll") == before
    assert project.linkplan("link", "-S", "a.ll", "b.ll", "-o", "./a.ll") == (0, "", "")
    assert project.read("a.ll") == linked


@pytest.mark.parametrize(
    ("moves", "complaint"),
    [
        ("-link a:c -link b:c", "`c` is used after `-link a:c` used it up"),
        ("-link a:cc", "no input is the module `cc`"),
        ("-clone-into a:b -clone-into b:a", "cycle"),
    ],
)
def test_manual_links_are_checked(project, moves, complaint):
    line = f"link -manual a.ll b.ll c.ll -output-file a:out.ll {moves}"
    status, _, err = project.linkplan(*line.split())
    assert status == 1 and complaint in err


def test_clone_makes_every_link_a_clone(project):
    line = "link -manual -clone a.ll b.ll c.ll -link a:c -link b:c -output-file b:out.ll"
    assert project.linkplan(*line.split()).status == 0
    assert "ret i32 3" in project.read("out.ll")


@pytest.mark.parametrize(
    "line",
    [
        "-S a.ll b.ll -o linked.ll",
        "-S --only-needed --internalize a.ll b.ll c.ll --override c2.ll -o linked.ll",
        "-manual a.ll b.ll c.ll -link b:c -clone-into a:b -output-file a:linked.ll",
    ],
)
def test_the_emitted_plan_gives_the_same_output(project, line):
    project.write("p.plan.yaml", project.linkplan("link", "--emit-plan", *line.split()).out)
    assert not (project.folder / "linked.ll").exists()
    assert project.linkplan("link", *line.split()).status == project.run().status == 0
    assert project.read("out/linked.ll") == project.read("linked.ll")


@pytest.mark.parametrize(
    "line",
    [
        "$(a).ll --override $(a).ll -o $(b).ll",
        "-manual $(a).ll c.ll -link c:$(a) -output-file c:$(b).ll",
    ],
)
def test_the_emitted_plan_takes_no_name_for_a_variable(project, line):
    project.write("$(a).ll", returning("odd"))
    project.write("p.plan.yaml", project.linkplan("link", "-S", "--emit-plan", *line.split()).out)
    assert project.run().status == 0 and "@odd" in project.read("out/$(b).ll")


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("-S c.ll c2.ll", "--override FILE"),
        ("-manual c.ll c2.ll -link c:c2 -output-file c:out.ll", "--emit-plan"),
    ],
)
def test_a_duplicates_help_suits_the_command_line(project, line, advice):
    status, _, err = project.linkplan("link", *line.split())
    assert status == 1 and advice in err.splitlines()[-1]


def test_the_output_is_the_same_for_every_job_count_cached_or_not(project, monkeypatch):
    monkeypatch.setattr(scheduler, "WORTH_WORKERS_SECONDS", 0)
    shared = '%t = type { i32 }\n@.str = private constant [1 x i8] c"x"\n'
    shared += returning("inline", 1, "linkonce_odr")
    for number in range(8):
        text = f"{shared}@s{number} = global [1 x i8]* @.str\n@t{number} = global %t undef\n"
        text += calling(f"f{number}", f"f{number + 1}")
        project.write(f"{number}.ir", assemble(text, 14) if number % 2 else text)
    inputs = [f"{number}.ir" for number in range(8)]
    expected = project.linkplan("link", "-S", "-j1", *inputs)
    assert expected.status == 0 and "@.str.7" in expected.out
    assert not project.files("cache")
    for options in ("-j3", "-j1 --cache-dir a", "-j3 --cache-dir a", "-j2 -cache-dir=b"):
        assert project.linkplan("link", "-S", *options.split(), *inputs) == expected
    assert project.files("a") and project.files("b")
    backwards = project.linkplan("link", "-S", *inputs[::-1])
    assert project.linkplan("link", "-S", "--cache-dir", "b", *inputs[::-1]) == backwards
