"""A cached compile equals a fresh one, and an unchanged one starts no compiler."""

import json
import subprocess

import pytest

from tests.llvm import need, tool

COMPILE = "compile src/m.c for app"


def plan(project, source, flags="", llvm=22, more=""):
    need(f"clang-{llvm}")
    project.write("src/m.c", f"{source}\nint v = V;\n")
    flags = json.dumps(flags.split(" ") if flags else [])
    project.plan(f"""
        llvm: {llvm}
        modules: {{app: {{compile: [src/m.c], flags: {flags}{more}}}}}
        outputs: [{{module: app, file: app.ll}}]
    """)


def value(project):
    project.ran()
    return int(project.read("out/app.ll").partition("global i32 ")[2].partition(",")[0])


def is_reused(project, monkeypatch):
    with monkeypatch.context() as patched:
        patched.delattr(subprocess, "run")
        return project.ran() == {}


@pytest.mark.parametrize(
    ("source", "flags", "old", "new"),
    [
        ('#include "v.h"', "-Iinc", "inc/v.h", "src/v.h"),
        ('#include "v.h"', "-Iinc -iquote absent", "inc/v.h", "absent/v.h"),
        ("#include <a/v.h>", "-isystem one -isystem ./two/", "two/a/v.h", "one/a/v.h"),
        ('#include "../v.h"', "-Ia/b -Ilib/in", "lib/v.h", "v.h"),
        ("#define H <v.h>\n#include H", "-Ione -idirafter two", "two/v.h", "one/v.h"),
        ("", "-include v.h -Iinc", "inc/v.h", "v.h"),
        ("#include <next.h>", "-Ilib/in -Ione -Itwo", "two/next.h", "one/next.h"),
        ("#include <in/nested.h>", "-Ilib -Iinc", "inc/v.h", "lib/in/v.h"),
        ("#include <A/v.h>", "-Fone -Itwo", "two/A/v.h", "one/A.framework/Headers/v.h"),
    ],
)
def test_a_new_header_hides_another(project, monkeypatch, source, flags, old, new):
    project.write("lib/in/next.h", "#include_next <next.h>")
    project.write("lib/in/nested.h", '#include "v.h"')
    project.write(old, "#define V 1")
    plan(project, source, flags)
    assert value(project) == 1
    project.write("src/unrelated.h", "")
    assert is_reused(project, monkeypatch)
    project.write(new, "#define V 5")
    assert value(project) == 5


def test_a_new_file_hides_an_embedded_one(project):
    project.write("data/v.bin", b"\1")
    plan(project, 'enum { V =\n#embed "v.bin"\n};', "-std=c23 --embed-dir=data")
    assert value(project) == 1
    project.write("src/v.bin", b"\5")
    assert value(project) == 5


@pytest.mark.parametrize(
    ("condition", "flags", "llvm"),
    [
        ('#if __has_include("a/new.h")', "", 14),
        ('char *s = R"(\n/*)";\r#if __has_include("a/new.h") /**/', "-std=gnu11", 22),
        ("#if 0\n# elif __has_include /* why */ \\\r\n (<a/new.h>)", "", 22),
        ('#if __has_embed("a/new.h" limit(1))', "-std=c23", 22),
        ("#if defined(__has_feature) && __has_include(NAME) // why", "-DNAME=<a/new.h>", 14),
        ("#define HAS(x) __has_include(<a/x.h>)\n#if 0\n#elif HAS(new)", "-Werror", 22),
        ("#define DIR a\n#define HAS __has_include(<DIR/new.h>)\n#if HAS", "", 22),
        (
            "#include <stdio.h>\n#define S(x) #x\n#define T(x) S(x)\n#if HAS(T(a/new.h))",
            "-DHAS=__has_include",
            22,
        ),
    ],
)
def test_has_include_would_answer_otherwise(project, monkeypatch, condition, flags, llvm):
    source = f"{condition}\n#define V 5\n#else\n#define V 1\n#endif"
    plan(project, source, f"-Isrc {flags}".strip(), llvm)
    assert value(project) == 1 and is_reused(project, monkeypatch)
    header = project.write("src/a/new.h", "x")
    assert project.run("--no-cache").status == 0
    assert value(project) == 5
    header.unlink()
    assert value(project) == 1


@pytest.mark.parametrize("use", ["__DATE__[0]", "__TIME__", "__TIMESTAMP__", "JOIN(__TI, ME__)[7]"])
def test_a_source_that_reads_the_clock_is_always_compiled(project, use):
    project.write("system/v.h", f"#define JOIN(a, b) a##b\n#define V 1\nlong t = (long){use};")
    plan(project, "#include <v.h>", "-isystem system")
    project.ran()
    assert project.ran()[COMPILE] == "it uses the date or time"


@pytest.mark.parametrize(
    ("source", "flags", "epoch"),
    [
        ("#define UNUSED __TIME__ // or __DATE__", "-DV=1", None),
        ("char *t = __DATE__;", '-DV=1 -w -D__DATE__="never"', None),
        ("char *t = __TIME__;", "-DV=1", "60"),
    ],
)
def test_a_clock_that_is_not_read_costs_no_compile(project, monkeypatch, source, flags, epoch):
    if epoch:
        monkeypatch.setenv("SOURCE_DATE_EPOCH", epoch)
    plan(project, source, flags)
    assert value(project) == 1 and is_reused(project, monkeypatch)


@pytest.mark.parametrize("llvm", [14, 22])
@pytest.mark.parametrize("folder", ["a\u00a0\u3000\u2028\t\r\"$#:'", "a\\b\\", "a\nb"])
def test_a_path_may_have_any_character(project, monkeypatch, folder, llvm):
    project.write(f"{folder}2/v h.h", "#define V 1")
    (project.folder / f"{folder}1").mkdir()
    plan(project, "#include <v h.h>", f"-I{folder}1 -I{folder}2", llvm)
    assert value(project) == 1 and is_reused(project, monkeypatch)
    project.write(f"{folder}2/v h.h", "#define V 2")
    assert value(project) == 2
    project.write(f"{folder}1/v h.h", "#define V 3")
    assert value(project) == 3


def test_a_header_that_is_no_regular_file_is_never_trusted(project):
    plan(project, '#include "/dev/stdin"', "-DV=1")
    project.ran()
    assert COMPILE in project.ran()


@pytest.mark.parametrize(
    ("variable", "flags"), [("C_INCLUDE_PATH", ""), ("INCLUDE", "--driver-mode=cl")]
)
def test_the_environment_counts(project, monkeypatch, variable, flags):
    plan(project, "#include <v.h>", flags)
    for number in (1, 2):
        header = project.write(f"{number}/v.h", f"#define V {number}")
        monkeypatch.setenv(variable, str(header.parent))
        assert value(project) == number


def test_coverage_notes_are_written_again(project, monkeypatch):
    plan(project, "int f(void) { return 1; }", "-DV=1 --coverage")
    project.ran()
    notes = project.folder / "src/m.gcno"
    content = notes.read_bytes()
    project.write("src/m.gcda", "as a run of the program leaves it")
    assert is_reused(project, monkeypatch)
    notes.unlink()
    project.ran()
    assert notes.read_bytes() == content


def test_depends_compiles_again_only_for_what_clang_reads(project):
    project.write("src/v.h", "#define V 1")
    project.write("notes.txt", "")
    plan(project, '#include "v.h"', more=", depends: [notes.txt, src/v.h]")
    project.ran()
    project.write("notes.txt", "edited")
    ran = project.ran()
    assert "build app" in ran and COMPILE not in ran
    project.write("src/v.h", "#define V 2")
    assert value(project) == 2


def test_an_ordinary_source_costs_one_run_of_clang(project, monkeypatch):
    plan(project, "#include <stdio.h>\n#include <sys/stat.h>\n#include <stdint.h>", "-DV=1")
    commands, run = [], subprocess.run
    monkeypatch.setattr(subprocess, "run", lambda *a, **k: commands.append(a) or run(*a, **k))
    assert value(project) == 1 and len(commands) == 1


def test_depends_compiles_again_for_a_plugin_of_clang(project):
    tool("clang-22", "-shared", "-nostdlib", "-xc", "/dev/null", "-o", "plugin.so")
    plan(project, "", "-DV=1 -fplugin=./plugin.so", more=", depends: [plugin.conf]")
    for text in ("old", "new"):
        project.write("plugin.conf", text)
        assert COMPILE in project.ran()


def test_a_file_that_the_driver_chooses_is_an_input(project, monkeypatch):
    flags = "-DV=1 -DOUTPUT=out/app.ll -fsanitize=address -resource-dir=resources"
    plan(project, "int f(int *p) { return *p; }", flags)
    for function, is_checked in (("f", False), ("other", True)):
        project.write("resources/share/asan_ignorelist.txt", f"fun:{function}\n")
        project.ran()
        assert ("call void @__asan_report" in project.read("out/app.ll")) == is_checked
    assert is_reused(project, monkeypatch)
