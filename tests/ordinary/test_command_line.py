"""Ordinary and bad files, from the command line to the exit status and the bytes written."""

import codecs
import re
import resource

import pytest

from tests.llvm import assemble, tool
from tests.project import calling, returning


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: codecs.BOM_UTF8 + text.encode(),
        lambda text: text.rstrip("\n").encode(),
    ],
    ids=["CRLF", "byte order mark", "no final newline"],
)
def test_however_all_its_files_are_saved_a_run_writes_the_same(project, saved):
    project.app("reports: [{file: r.json}]")
    project.run("--out-dir", "clean")
    for name in ("main.ll", "helper.ll", "p.plan.yaml"):
        project.write(name, saved(project.read(name)))
    assert project.run().status == 0
    assert project.files() == project.files("clean") != {}


def test_spaces_and_other_scripts_in_names_through_a_symbolic_link(project):
    project.write("my año/d 1.ll", b"; caf\xe9\n" + returning('"größe 1"').encode())
    plan = "modules: {a: {files: ['d *.ll']}}\noutputs: [{module: a, file: 出 力.ll}]\n"
    project.plan(plan + "expect: [{module: a, defines: [größe 1]}]", "my año/real.yaml")
    (project.folder / "p.plan.yaml").symlink_to("my año/real.yaml")
    assert project.run().status == 0
    assert r'@"gr\C3\B6\C3\9Fe 1"' in project.read("out/出 力.ll")


@pytest.mark.parametrize(
    ("make", "code"),
    [
        (lambda: calling("f", "g").encode()[:-8], "invalid-ir"),
        (lambda: assemble(calling("f", "g"))[:400], "corrupt-bitcode"),
        (lambda: b"!<arch>\nmember.bc/", "invalid-archive"),
        (lambda: b"\x7fELF\x02\x01\x01" + bytes(64), "not-ir"),
        (lambda: b"version https://git-lfs.github.com/spec/v1\n", "not-ir"),
        (lambda: b"@a = global ptr @b", "undefined-reference"),
    ],
)
def test_bad_input_is_status_1_and_leaves_the_earlier_output(project, make, code):
    project.write("input", returning("f"))
    project.plan("modules: {a: {files: [input]}}\noutputs: [{module: a, file: a.ll}]")
    project.run()
    earlier = project.files()
    project.write("input", make())
    status, _, err = project.run()
    assert status == 1 and f"error[{code}]" in err and "input" in err
    assert project.files() == earlier != {}


def test_an_archive_members_name_is_never_a_place_to_write(project):
    bitcode, name = assemble(returning("f")), b"../escaped.bc/"
    header = b"%-16b%-32b%-10d`\n" % (name, b"0", len(bitcode))
    project.write("in/lib.a", b"!<arch>\n" + header + bitcode)
    project.plan("modules: {a: {files: [in/lib.a]}}\noutputs: [{module: a, file: a.bc}]")
    assert project.run("--no-cache").status == 0
    assert set(project.files(".")) == {"in/lib.a", "p.plan.yaml", "out/a.bc"}
    assert b"@f" in tool("llvm-dis-22", "-o", "-", "out/a.bc")


def test_running_out_of_memory_is_a_diagnostic(project):
    project.app()
    with (project.folder / "helper.ll").open("ab") as padded:
        padded.write(b";")
        padded.truncate(150 << 20)

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (300 << 20, 300 << 20))

    process = project.start("run", "p.plan.yaml", "--no-cache", "-j1", preexec_fn=cap)
    err = process.communicate(timeout=60)[1].decode()
    assert process.returncode == 1 and "error[out-of-memory]" in err and "Traceback" not in err


def test_an_invalid_plan_replaces_an_earlier_junit_report(project):
    project.app()
    assert project.run("--report", "junit.xml").status == 0
    project.app("edgse: []")
    assert project.run("--report", "junit.xml").status == 1
    assert "unknown-key" in project.read("junit.xml")


def test_init_takes_the_commonest_target(project):
    for name, triple in {"a": "aarch64", "b": "x86_64", "c": "x86_64"}.items():
        project.write(f"{name}.ll", f'target triple = "{triple}-linux-gnu"\n{returning(name)}')
    project.linkplan("init")
    [plan] = project.folder.glob("*.plan.yaml")
    assert "files: [b.ll, c.ll]" in plan.read_text()


def test_a_misspelled_cpu_is_one_warning(project):
    target = 'target triple = "x86_64-linux-gnu"\n'
    project.write("a.ll", target + returning("f").replace("{", '"target-cpu"="x86-64" {'))
    project.plan("modules: {a: {file: a.ll, attributes: {target-cpu: haswel}}}")
    assert re.findall(r"warning\[(.*?)\]", project.run().err) == ["unknown-cpu"]
