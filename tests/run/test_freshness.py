"""A cached run gives what a fresh one gives, whatever changed and whenever it did."""

import os
import random
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from linkplan import LinkplanError
from linkplan.load.modules import open_input
from tests.llvm import assemble, need
from tests.passes.pipelines import install
from tests.project import COMMAND, ENVIRONMENT, calling, returning


def edit_when_opt_runs(project, monkeypatch, file, text):
    """As a user who saves a file while a run is under way, after the run has hashed it."""
    saved = project.write("saved", text)
    edit = f'case "$*" in *instcombine*) cp "{saved}" "{project.folder / file}";; esac'
    project.write("bin/opt-22", f'#!/bin/sh\n{edit}\nexec {need("opt-22")} "$@"\n').chmod(0o755)
    monkeypatch.setenv("LINKPLAN_LLVM_PATH", "bin")


@pytest.mark.parametrize(
    ("library", "edited"),
    [("{dir: lib}", "lib/f.ll"), ("{files: [lib/f.ll]}", "lib/f.ll"), ("{dir: lib}", "lib/a.ll")],
)
def test_a_member_that_is_edited_during_a_run_leaves_no_wrong_entry(
    project, monkeypatch, library, edited
):
    project.write("main.ll", calling("main", "f"))
    project.write("lib/f.ll", returning("f", 1))
    project.plan(f"""
        llvm: 22
        modules: {{main: {{file: main.ll, pipeline: [opt: instcombine]}}, app: {{}}, copy: {{}}}}
        libraries: {{lib: {library}}}
        edges: [{{from: [main, lib], to: app}}, {{from: app, to: copy}}]
        outputs: [{{module: copy, file: app.ll}}]
    """)
    edit_when_opt_runs(project, monkeypatch, edited, returning("f", 2))
    project.ran()
    assert "ret i32 2" in project.read("out/app.ll")
    (project.folder / edited).unlink()
    project.write("lib/f.ll", returning("f", 1))
    project.ran()
    assert "ret i32 1" in project.read("out/app.ll")


def test_a_link_that_fails_when_it_is_done_again_fails_the_run(project, monkeypatch):
    """The cache has only the facts of a plain link, so it is done again to write its output."""
    project.write("main.ll", calling("main", "f"))
    project.write("lib/f.ll", returning("f"))
    plan = """
        llvm: 22
        modules: {app: main.ll, other: {file: main.ll, pipeline: [opt: PASS]}}
        libraries: {lib: {dir: lib}}
        edges: [{from: lib, to: app, take: members}]
        outputs: [{module: app, file: app.ll}]
    """
    edit_when_opt_runs(project, monkeypatch, "lib/f.ll", returning("f") + returning("main"))
    project.plan(plan.replace("PASS", "dce"))
    project.ran()
    project.write("out/app.ll", "edited")
    project.plan(plan.replace("PASS", "instcombine"))
    status, _, err = project.run()
    assert status == 1 and "error[duplicate-symbol]" in err


def test_a_file_that_a_flag_names_is_an_input(project):
    need("clang-14")
    project.write("a.c", "int f(void);\nint a(void) { return f(); }\n")
    project.write("more.rsp", "-Xclang -mlink-builtin-bitcode -Xclang f.bc")
    project.plan("""
        llvm: 14
        modules: {a: {compile: [a.c], flags: -O1 @more.rsp}}
        outputs: [{module: a, file: a.ll}]
    """)
    for value in (41, 42):
        project.write("f.bc", assemble(returning("f", value), 14))
        assert project.run("--depfile", "a.d").status == 0
        assert f"ret i32 {value}" in project.read("out/a.ll") and "/f.bc" in project.read("a.d")
    assert project.run("--dry-run").out.startswith("p: 0 of")
    # The API returns the whole journal, which `linkplan run` had no need to make.
    assert project.ran() == {"build a": "what the journal needs of it changed"}


@pytest.fixture
def any_llc(project, monkeypatch):
    """An llc that takes any flags and any assembly."""
    project.write("bin/llc-22", "#!/bin/sh\n").chmod(0o755)
    monkeypatch.setenv("LINKPLAN_LLVM_PATH", "bin")


def files_named_by(project, flags):
    """The files that the depfile lists because an output has these flags."""
    project.write("a.ll", returning("f"))
    project.plan(
        f"modules: {{a: a.ll}}\noutputs: [{{module: a, file: a.s, flags: {flags.split()}}}]"
    )
    assert project.run("--depfile", "a.d").status == 0
    rules = (line[:-1] for line in project.read("a.d").splitlines() if line.endswith(":"))
    listed = (os.path.relpath(name.replace("$(strip =)", "=")) for name in rules)
    return [name for name in listed if name not in ("p.plan.yaml", "a.ll")]


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ("-fprofile-use=a.profdata -fsanitize-ignorelist=list.txt", "a.profdata list.txt"),
        ("-fprofile-use=folder -fprofile-instr-use", "folder/default.profdata default.profdata"),
        ("-mllvm -pgo-test-profile-file=a=b -Wp,-imacros,list.txt,-P", "a=b list.txt"),
        ("-fmodule-file=name=list.txt -include-pch a.profdata", "list.txt a.profdata"),
        ("-DNAME=list.txt -o a=b -fprofile-instr-generate=a.profdata -I folder", ""),
    ],
)
def test_which_files_flags_name(project, any_llc, flags, named):
    for name in ("a.profdata", "list.txt", "folder/default.profdata", "default.profdata", "a=b"):
        project.write(name, "")
    assert files_named_by(project, flags) == named.split()


def test_a_configuration_file_names_files_from_its_own_folder(project, any_llc):
    project.write("set/a.cfg", "@more.rsp")
    project.write("set/more.rsp", "-fprofile-use=<CFGDIR>/a.profdata")
    project.write("set/a.profdata", "")
    found = files_named_by(project, "--config=set/a.cfg")
    assert found == ["set/a.cfg", "set/more.rsp", "set/a.profdata"]


def test_which_files_assembly_names(project, any_llc):
    project.write("macros.s", '.macro blob file\n.INCBIN "\\file"\n.endm\n.include "macros.s"')
    project.write("data.bin", "")
    lines = r".include\09\22macros.s\22", "blob data.bin", r".incbin \22absent\22, 4"
    project.write("a.ll", "".join(f'module asm "{line}"\n' for line in lines))
    project.plan("modules: {a: a.ll}\noutputs: [{module: a, file: a.s}]")
    project.ran()
    for name in ("data.bin", "absent", "macros.s"):
        project.write(name, "edited")
        assert project.ran() == {"write a.s": f"`{name}` changed"}


def test_a_program_has_what_incbin_reads_now(project):
    clang, _ = need("clang-14"), need("llc-14")
    project.write("app/data.s", '.globl blob\nblob: .incbin "data.txt"\n.byte 0\n')
    project.write(
        "app/main.c",
        '__asm__(".section .rodata\\n.include \\"data.s\\"\\n.text");\n'
        "extern const char blob[]; int puts(const char *); int main(void) { puts(blob); }",
    )
    plan = "modules: {a: {compile: [main.c]}}\noutputs: [{module: a, file: a.o}]"
    project.plan(plan, "app/p.plan.yaml")
    for file, text in (("app/data.txt", "old"), ("app/data.txt", "new"), ("data.txt", "nearer")):
        project.write(file, text)
        done = project.linkplan("run", "app/p.plan.yaml", "--out-dir", "out", "--depfile", "a.d")
        assert done.status == 0 and f"{file}:" in project.read("a.d")
        subprocess.run([clang, "out/a.o", "-o", "program"], check=True)
        assert subprocess.check_output(["./program"], text=True) == f"{text}\n"


@pytest.mark.parametrize("flags", ["[-I, data]", "[-I=data]"])
def test_incbin_is_followed_through_llcs_folders_and_escapes(project, flags):
    need("llc-14")
    project.write("app/a.ll", r'module asm ".incbin \22\5C303\5Cxa9\22"')
    output = f"{{module: a, file: a.o, flags: {flags}}}"
    project.plan(f"modules: {{a: a.ll}}\noutputs: [{output}]", "app/p.plan.yaml")
    for text in ("old data", "new data"):
        project.write("app/data/é", text)
        assert project.linkplan("run", "app/p.plan.yaml", "--out-dir", "out").status == 0
        assert text.encode() in (project.folder / "out/a.o").read_bytes()


def test_a_member_in_text_is_parsed_once(project):
    project.write("lib/f.ll", returning("f"))
    project.plan("""
        modules: {app: main.ll}
        libraries: {lib: {dir: lib}}
        edges: [{from: lib, to: app}]
    """)
    project.write("main.ll", calling("first", "f"))
    assert list(project.ran()) == ["parse main.ll", "parse lib/f.ll of lib", "build app"]
    project.write("main.ll", calling("second", "f"))
    assert list(project.ran()) == ["parse main.ll", "build app"]


def test_depends_reruns_what_has_it(project):
    need("llc-22")
    need("clang-14")
    project.write("a.c", "int a;")
    for name in ("notes/one.txt", "script.txt"):
        project.write(name, "")
    project.plan("""
        modules: {a: {compile: [a.c], depends: "notes/*.txt"}}
        outputs: [{module: a, file: a.s, depends: [script.txt]}]
    """)
    assert project.run("--depfile", "a.d").status == 0
    assert all(f"/{name}:" in project.read("a.d") for name in ("notes/one.txt", "script.txt"))
    project.write("script.txt", "edited")
    assert project.ran() == {"write a.s": "what it `depends` on changed"}
    project.write("notes/two.txt", "")
    ran = project.ran()
    assert ran["build a"] == "what it `depends` on changed"


@pytest.mark.parametrize(("linkage", "status"), [("linkonce_odr", 0), ("", 1)])
def test_a_damaged_body_fails_only_a_link_that_needs_it_cached_or_not(project, linkage, status):
    def has_damaged_body(content):
        with suppress(LinkplanError):
            file = open_input(content, "a.bc")
            symbol = file.symbols.get("@f")
            try:
                return symbol and not file.body(symbol)
            except LinkplanError:
                return True

    sound = assemble(returning("f", 1, linkage), 14)
    damaged = (sound[:at] + b"\x7f" + sound[at + 1 :] for at in reversed(range(len(sound))))
    project.write("a.bc", next(filter(has_damaged_body, damaged)))
    link = ["link", "-S", "a.bc"]
    fresh = project.linkplan(*link)
    assert fresh.status == status
    assert [project.linkplan(*link, "--cache-dir", "cache") for _ in range(2)] == [fresh] * 2


PLAN = """
    modules:
      part: {{files: {files}, pipeline: {pipeline}}}
      extra: extra.ir
      app: main.ir
    libraries: {{lib: {{dir: lib}}}}
    edges:
      - {{from: part, to: app}}
      - {{from: extra, to: app, only-needed: {only_needed}}}
      - {{from: lib, to: app}}
    outputs: [{{module: app, file: app.ll}}, {{module: part, file: part.ll}}]
    reports: [{{file: report.json}}]
"""
PLANS = {
    "files": ["[a.ir, b.ir]", "[b.ir, a.ir]", "[a.ir]", "[a.ir, b.ir, large.ll]"],
    "pipeline": ["[]", "[globaldce]", "[constmerge]"],
    "only_needed": ["true", "false"],
}
FILES = {"main.ir": "main", "a.ir": "a", "b.ir": "b", "extra.ir": "e"}
FILES |= {"lib/f.ll": "f", "lib/deep/f.ll": "f", "lib/g.ll": "g"}


@pytest.fixture(scope="module")
def variants():
    """For each file, what it may hold. Few, so that edits often return to an earlier state."""

    def variants_of(name):
        string = '@.str = private constant [1 x i8] c"{}"\n@use.{} = global i8* {}\n'
        address = "getelementptr ([1 x i8], [1 x i8]* @.str, i32 0, i32 0)"
        texts = [returning(name, 1) + string.format(name[0], name, address)]
        texts += [calling(name, callee) for callee in "efg" if callee != name]
        damaged = "; ModuleID = 'x'\n" + returning(name).replace("ret i32 0", "ret i8 0")
        return [*texts, *texts, assemble(texts[0], 14), assemble(texts[1], 14), damaged]

    return {file: variants_of(name) for file, name in FILES.items()}


def test_random_edits_cached_against_fresh(project, variants):
    pick = random.Random(1).choice
    for file in FILES:
        project.write(file, variants[file][0])
    settings = {key: values[0] for key, values in PLANS.items()}
    statuses = []
    for _ in range(40):
        match pick(["file", "file", "file", "plan", "member", "output", "entry"]):
            case "file":
                project.write(file := pick(list(FILES)), pick(variants[file]))
            case "plan":
                key = pick(list(PLANS))
                settings[key] = pick(PLANS[key])
            case "member":
                Path(pick(["lib/f.ll", "lib/g.ll"])).unlink(missing_ok=True)
            case "output":
                project.write("out/app.ll", "edited")
            case "entry":
                pick([Path("none"), *sorted(Path().glob("cache/*/*"))]).unlink(missing_ok=True)
        project.plan(PLAN.format(**settings))
        shutil.rmtree("fresh", ignore_errors=True)
        cached, fresh = project.run(), project.run("--no-cache", "--out-dir", "fresh")
        assert (cached.status, cached.err) == (fresh.status, fresh.err)
        assert project.files().items() >= project.files("fresh").items()
        statuses.append(cached.status)
    assert statuses.count(0) >= 10


def test_an_edit_to_a_plugin_or_to_what_it_imports_takes_effect(project, monkeypatch):
    source = """
from dataclasses import dataclass, replace
from linkplan.passes.base import ModulePass
from linkplan.passes.properties import Contract

@dataclass(frozen=True)
class Align(ModulePass):
    name, contract = "align", Contract()

    def run(self, module, context):
        from sizes import SIZE
        return replace(module, symbols={"@f": module.symbols["@f"]._replace(alignment=SIZE)})
"""
    install(source, "align = my_package:Align", project.folder, monkeypatch)
    project.write("sizes.py", "SIZE = 8")
    project.write("f.ll", returning("f"))
    project.plan(
        "modules: {a: {file: f.ll, pipeline: [align]}}\noutputs: [{module: a, file: a.ll}]"
    )

    def output():
        command = [*COMMAND, "run", "p.plan.yaml", "--out-dir", "out"]
        subprocess.run(command, env=os.environ | ENVIRONMENT, check=True)
        return project.read("out/a.ll")

    assert "align 8" in output()
    project.write("sizes.py", "SIZE = 16")
    assert "align 16" in output()
    project.write("my_package.py", source.replace("=SIZE", "=2 * SIZE"))
    assert "align 32" in output()


def test_an_option_that_a_plugin_hides_from_its_repr_takes_effect(project, monkeypatch):
    source = """
from dataclasses import dataclass, field, replace
from linkplan.passes.base import ModulePass
from linkplan.passes.properties import Contract

@dataclass(frozen=True)
class Align(ModulePass):
    name, contract = "align", Contract()
    size: int = field(repr=False, compare=False)

    def run(self, module, context):
        return replace(module, symbols={"@f": module.symbols["@f"]._replace(alignment=self.size)})
"""
    install(source, "align = my_package:Align", project.folder, monkeypatch)
    project.write("f.ll", returning("f"))
    for size in (8, 16):
        project.plan(f"""
            modules: {{a: {{file: f.ll, pipeline: [{{align: {{size: {size}}}}}]}}}}
            outputs: [{{module: a, file: a.ll}}]
        """)
        assert project.start("run", "p.plan.yaml", "--out-dir", "out").communicate()[1] == b""
        assert f"align {size}" in project.read("out/a.ll")
