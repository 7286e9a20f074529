"""Archives, templates, size limits, compiled libraries, and choosing among outputs."""

import json
import subprocess

import pytest

from tests.docs.manual import ROOT
from tests.llvm import assemble, need, tool
from tests.project import calling, returning

EVERY_KIND = r"""
struct odd { char bytes[13]; };
int variable = 1, common __attribute__((common));
static int local(void) { return 1; }
__attribute__((weak)) int weak(void) { return local(); }
int renamed(void) __asm__("verbatim");
int renamed(void) { return 2; }
__asm__(".globl in_assembly\nin_assembly:\n");
#ifdef _WIN32
struct odd __stdcall std(char a, struct odd b, double c) { return b; }
int __fastcall fast(int a) { return a; }
int __vectorcall vector(double a) { return a; }
int alias(int) __attribute__((alias("weak")));
#endif
"""


@pytest.mark.parametrize(
    ("target", "kind"),
    [("x86_64-linux-gnu", "gnu"), ("x86_64-apple-macos11", "darwin"), ("i686-windows-msvc", "gnu")],
)
def test_an_archive_has_the_bytes_that_llvm_ar_gives(project, target, kind):
    project.write("every.c", EVERY_KIND)
    project.write("a_long_name_for_a_member.c", "int other(void) { return 1; }")
    sources = ["every.c", "a_long_name_for_a_member.c"]
    tool("clang-22", f"--target={target}", "-msse2", "-w", "-c", "-emit-llvm", *sources)
    members = [source.replace(".c", ".bc") for source in sources]
    tool("llvm-ar-22", "rcsD", f"--format={kind}", "expected.a", *members)
    project.plan(f"""
        libraries: {{lib: {{files: {members}}}}}
        outputs: [{{module: lib, file: lib.a}}]
    """)
    assert project.run("--no-tools").status == 0
    assert project.files()["lib.a"] == (project.folder / "expected.a").read_bytes()


def test_an_archive_takes_modules_by_pattern_and_libraries_of_any_kind(project):
    for name in ("k1", "k2", "k3", "dir/k1", "dir/sub/deep"):
        project.write(f"{name}.ll", returning(name.replace("/", "_")))
    tool("llvm-ar-22", "rc", "in.a", project.write("old.o", assemble(returning("old"))))
    project.plan("""
        libraries: {folder: {dir: dir}, archive: {archive: in.a}}
        modules: {k2: k2.ll, k1: k1.ll, k3: k3.ll}
        outputs: [{module: ["k*", "!k3", folder, archive], file: all.bca}]
    """)
    assert project.run("--no-tools", "--report", "r.json", "--report", "r.html").status == 0
    [written] = json.loads(project.read("r.json"))["runs"][0]["outputs"]
    assert written["sources"] == ["k2", "k1", "folder", "archive"]
    assert tool("llvm-nm-22", "--print-armap", "out/all.bca").decode().splitlines()[1:6] == [
        "k2 in k2.bc",
        "k1 in k1.bc",
        "dir_k1 in k1.1.bc",
        "dir_sub_deep in deep.bc",
        "old in old.bc",
    ]
    assert not project.ran(tools=False)
    project.write("dir/new.ll", "not IR")
    status, _, err = project.run()
    assert status == 1 and "dir/new.ll" in err


def test_the_libc_recipe_gives_a_program_both_ways(project):
    need("clang-14")
    plan = ROOT / "recipes/own-libc/own-libc.plan.yaml"
    assert project.linkplan("run", plan, "--out-dir", "out", "-j1").status == 0
    for inputs in (["out/hello.o"], ["out/main.bc", "out/libc.a"]):
        tool("ld.lld-22", *inputs, "-o", "hello")
        assert subprocess.check_output("./hello") == b"Hello from a libc of our own\n"


@pytest.fixture
def compiled(project):
    need("clang-14")
    project.write("main.ll", calling("main", "used"))
    project.write("lib/used.c", "int used(void) { return VALUE; }")
    project.write("lib/unused.c", "int main(void) { return 1; }")
    project.plan("""
        libraries:
          lib: {compile: "*.c", folders: lib, flags: -O1, file-flags: {used.c: -DVALUE=7}}
        modules: {app: main.ll}
        edges: [{from: lib, to: app, take: members}]
        outputs: [{module: app, file: app.ll}]
    """)
    return project


def test_a_compiled_library_has_a_member_for_each_source(compiled):
    assert compiled.run("--depfile", "d", "--report", "r.json").status == 0
    assert "ret i32 7" in compiled.read("out/app.ll") and "lib/unused.c" in compiled.read("d")
    assert [one["program"] for one in json.loads(compiled.read("r.json"))["tools"]] == ["clang"]
    assert "lib/used.c" in compiled.linkplan("why", "p.plan.yaml", "app", "used").out
    assert not compiled.ran()
    compiled.write("lib/used.c", "int used(void) { return VALUE + 1; }")
    assert "compile lib/unused.c for lib" not in compiled.ran()
    assert "ret i32 8" in compiled.read("out/app.ll")
    assert "tools-refused" in compiled.run("--no-tools").err


def test_a_library_that_does_not_compile_is_an_error_at_its_line(compiled):
    compiled.write("lib/unused.c", "not C")
    [found] = compiled.journal().problems()
    assert (found.code, found.place.line, found.module) == ("tool-failed", 3, "lib")


def test_reduce_turns_a_compiled_library_into_files(compiled):
    compiled.write(
        "p.plan.yaml", compiled.read("p.plan.yaml") + "expect: [{module: app, absent: used}]"
    )
    options = "--diagnostic", "expectation-failed", "-o", "r"
    assert compiled.linkplan("reduce", "p.plan.yaml", *options).status == 0
    assert "expectation-failed" in compiled.linkplan("run", "r/reduced.plan.yaml", "--no-tools").err


def test_a_template_and_a_named_array_embed_the_module(project):
    project.write("m.ll", '@"a \\22name\\22" = constant [3 x i8] c"<&>"\n' + calling("f", "g"))
    project.write(
        "t.j2",
        "char {{ name }}[] = { {{ bitcode|join(',') }} }, text[] = {{ text|c_string }};\n"
        "char *names = {% for s in symbols if s.defined %}{{ s.name|c_string }}{% endfor %};",
    )
    project.plan("""
        modules: {m: m.ll}
        outputs:
          - {module: m, file: my-m.xml, template: t.j2}
          - {module: m, file: m.h, name: blob}
          - {module: m, file: m.bc}
          - {module: m, file: m.ll}
    """)
    assert project.run("--no-tools", "--depfile", "d").status == 0
    program = """
        #include <stdio.h>
        #include "out/my-m.xml"
        #include "out/m.h"
        int main(void) {
          fwrite(my_m, 1, sizeof my_m, stdout), fwrite(blob, 1, blob_size, stdout);
          printf("%s%s", text, names);
        }"""
    tool("clang-14", "-w", project.write("show.c", program), "-o", "show")
    files = project.files()
    assert subprocess.check_output("./show") == 2 * files["m.bc"] + files["m.ll"] + b'a "name"f'
    assert "t.j2" in project.read("d")
    project.write("t.j2", "{{ module }} in {{ file }}")
    assert list(project.ran(tools=False)) == ["write my-m.xml"]
    assert project.read("out/my-m.xml") == "m in my-m.xml"


@pytest.mark.parametrize(
    ("template", "command"), [("{{ runs }}", "validate"), ("{{ symbols[0].size }}", "run")]
)
def test_a_mistake_in_a_template_is_shown_at_its_line(project, template, command):
    project.write("m.ll", returning("f"))
    project.write("t.j2", f"fine\n{template}")
    project.plan("modules: {m: m.ll}\noutputs: [{module: m, file: m.c, template: t.j2}]")
    status, _, err = project.linkplan(command, "p.plan.yaml")
    assert status == 1 and "t.j2:2: error[template-error]" in err


@pytest.mark.parametrize("file", ["m.ll", "m.bc", "m.h", "m.a"])
def test_max_size_fails_a_larger_file_and_names_the_largest_symbols(project, file):
    project.write("m.ll", returning("small") + f'@large = constant [900 x i8] c"{"x" * 900}"')
    project.plan(f"""
        vars: {{limit: 1 MiB}}
        modules: {{m: m.ll}}
        outputs: [{{module: m, file: {file}, max-size: $(limit)}}, {{module: m, file: other.ll}}]
    """)
    assert project.run().status == 0
    before = project.files()
    size = len(before[file])
    assert project.run("--set", f"limit={size}").status == 0
    project.write("m.ll", project.read("m.ll") + "\n@more = global i8 0")
    status, _, err = project.run("--set", f"limit={size / 1000} kB")
    assert status == 1 and "p.plan.yaml:4:11: error[output-too-large]" in err
    assert err.index("`large`") < err.index("`small`") and project.files() == before


@pytest.mark.parametrize(
    ("output", "code"),
    [
        ("module: [m, n], file: x.bc", "conflicting-keys"),
        ('module: "*", file: x.bc', "conflicting-keys"),
        ('module: "x*", file: x.a', "no-match"),
        ("module: lib, file: x.bc", "library-as-module"),
        ("module: m, file: x.bc, name: x", "conflicting-keys"),
        ("module: m, file: x.h, name: 2-x", "invalid-value"),
        ("module: m, file: x.bc, max-size: 2 M", "invalid-value"),
        ("module: m, file: x.bc, max-size: -1", "invalid-value"),
        ("module: m, file: x.c, template: none.j2", "missing-file"),
    ],
)
def test_mistakes_in_an_output(plans, output, code):
    head = "modules: {m: a.ll, n: b.ll}\nlibraries: {lib: {files: c.ll}}\n"
    assert plans.error(f"{head}outputs: [{{{output}}}]").code == code


@pytest.fixture
def several(project):
    project.write("a.ll", returning("a"))
    project.plan("""
        matrix: {n: [1, 2]}
        generated: {bad.ll: {run: "false"}}
        modules: {a: a.ll, b: {}, bad: $(generated)/bad.ll, code: {compile: a.ll}}
        edges: [{from: a, to: b}]
        outputs:
          [{module: b, file: sub/b$(n).ll}, {module: a, file: a.bc}, {module: bad, file: bad.ll}]
        expect: [{module: b, defines: a}, {module: bad, defines: b}]
    """)
    return project


@pytest.mark.parametrize(
    ("wanted", "files"),
    [
        (["sub/b2.ll"], ["sub/b2.ll"]),
        (["out/a.bc", "./sub/*1.ll"], ["a.bc", "sub/b1.ll"]),
        (["*.ll", "!bad.ll"], ["sub/b1.ll", "sub/b2.ll"]),
    ],
)
def test_run_builds_only_what_the_named_outputs_need(several, wanted, files):
    status, out, _ = several.run("--no-tools", *wanted)
    assert status == 0 and list(several.files()) == files and "b: defines a" in out


def test_an_output_that_is_asked_for_alone_is_the_one_that_a_full_run_writes(project):
    project.write("a.bc", assemble(calling("a", "b")))
    project.write("b.bc", assemble(returning("b")))
    project.plan("""
        modules: {app: {files: [a.bc, b.bc]}}
        outputs: [{module: app, file: app.bc}, {module: app, file: app.ll}]
    """)
    assert project.run().status == 0
    assert project.run("app.bc", "--dry-run").out.startswith("p: 0 of")
    assert project.run("app.bc", "--no-cache", "--out-dir", "alone").status == 0
    assert project.files("alone")["app.bc"] == project.files()["app.bc"]


def test_an_output_that_the_plan_lacks_is_an_error(several):
    status, _, err = several.run("a.bx", "b")
    assert status == 1 and not several.files()
    assert "did you mean `a.bc`?" in err and "its outputs are `sub/b1.ll` and `sub/b2.ll`" in err


EMBEDDING = """
    outputs:
      - {embed: data.bin, file: data.h, max-size: 1 kB}
      - {embed: data.bin, file: data.txt, template: t.j2, name: blob}
"""


@pytest.mark.parametrize("content", [b"\x00\xff\r\n", b""])
def test_any_file_can_be_embedded(project, content):
    project.write("data.bin", content)
    project.write("t.j2", "{{ name }} {{ bytes|length }} {{ text }}")
    project.write("main.c", '#include "out/data.h"\nint main(void) { return data_size + *data; }')
    project.plan(EMBEDDING)
    reports = [f"--report=r.{kind}" for kind in ("txt", "md", "html", "json", "dot", "xml")]
    done = project.run("--no-tools", "--depfile", "d", *reports)
    assert done.status == 0 and "from" not in done.out, done.err
    assert project.files()["data.txt"] == b"blob %d %b" % (len(content), content)
    assert "data.bin" in project.read("d") and "t.j2" in project.read("d")
    tool("clang-22", "-pedantic-errors", "-Wno-newline-eof", "main.c", "-o", "main")
    assert subprocess.run(["./main"], check=False).returncode == len(content)


def test_an_embedded_file_is_followed(project):
    project.write("data.bin", "one")
    project.write("t.j2", "{{ text }}")
    project.plan(EMBEDDING)
    assert project.ran() and not project.ran()
    project.write("data.bin", "two")
    assert project.ran()["write data.txt"] == "`data.bin` changed"
    project.write("data.bin", "x" * 1000)
    assert project.run("data.txt").status == 0
    assert "error[output-too-large]" in project.run().err
    project.linkplan("reduce", "p.plan.yaml", "-o", "small", "--diagnostic", "output-too-large")
    assert "error[output-too-large]" in project.linkplan("run", "small/reduced.plan.yaml").err


@pytest.mark.parametrize(
    ("output", "code"),
    [
        ("{file: a.h}", "missing-key"),
        ("{embed: t.j2, module: app, file: a.h}", "conflicting-keys"),
        ("{embed: t.j2, file: a.bc}", "conflicting-keys"),
        ("{embed: absent, file: a.h}", "missing-file"),
        ("{embed: t.j2, file: a.c, template: t.j2}", "template-error"),
    ],
)
def test_mistakes_in_embedding(project, output, code):
    project.write("t.j2", "{{ symbols }}")
    project.plan(f"modules: {{app: {{}}}}\noutputs: [{output}]")
    errors = project.linkplan("validate", "p.plan.yaml").err
    assert errors.count("error[") == 1 and f"error[{code}]" in errors


def test_a_template_and_an_archive_get_the_bitcode_that_clang_made(project):
    project.write("a.c", "int a(void) { return 1; }")
    project.write("t.j2", "{{ bitcode|join(' ') }}")
    project.plan("""
        llvm: 22
        libraries: {lib: {compile: a.c, flags: -flto=thin}}
        modules: {a: {compile: a.c, flags: -flto=thin}}
        outputs:
          - {module: a, file: a.txt, template: t.j2}
          - {module: lib, file: lib.a}
          - {module: a, file: module.a}
    """)
    tool("clang-22", "-c", "-emit-llvm", "-flto=thin", "a.c", "-o", "expected.bc")
    expected = (project.folder / "expected.bc").read_bytes()  # with its ThinLTO summary
    for _ in "cold", "with only the compile in the cache":
        assert not [name for name in project.ran() if name.startswith("decode")]
        files = project.files()
        assert bytes(map(int, files["a.txt"].split())) == expected
        assert expected in files["lib.a"] and expected in files["module.a"]
        project.write("t.j2", "{{ bytes|join('  ') }}")


def test_a_plan_of_one_library_has_no_module_to_count_or_to_ask_about(project):
    project.write("f.ll", returning("f"))
    project.plan("libraries: {lib: {files: f.ll}}\noutputs: [{module: lib, file: lib.a}]")
    assert "p succeeded: 1 output" in project.run().out
    assert "`lib` is a library" in project.linkplan("why", "p.plan.yaml", "lib", "f").err
    assert "`f` is defined" in project.linkplan("why", "out/lib.a", "f").out


def test_old_ir_that_is_written_for_a_new_llvm_links_with_that_llvms_own(project):
    source = "void use(int *); int {}(void) {{ int a; use(&a); return a; }}"
    for name, version in ("old", 14), ("new", 22):
        project.write(f"{name}.c", source.format(name))
        tool(f"clang-{version}", "-O1", "-g", "-S", "-emit-llvm", f"{name}.c")
    project.plan("llvm: 22\nmodules: {old: old.ll}\noutputs: [{module: old, file: old.bc}]")
    assert project.run().status == 0
    for old, linked in ("old.ll", "direct.ll"), ("out/old.bc", "indirect.ll"):
        assert project.linkplan("link", "-S", "new.ll", old, "-o", linked).status == 0
    tool("opt-22", "-passes=verify", "-disable-output", "indirect.ll")
    assert "i32*" not in project.read("indirect.ll")
    assert project.linkplan("diff", "direct.ll", "indirect.ll").out == ""
