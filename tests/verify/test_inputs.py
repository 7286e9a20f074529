"""What verifying does to the inputs of a link."""

import subprocess

import pytest

import linkplan
from tests.llvm import assemble, need

DEBUG_INFO = """
!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C99, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "a.c", directory: "/")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "f", scope: SCOPE, spFlags: DISPFlagDefinition, unit: !0)
!4 = distinct !DISubprogram(name: "g", spFlags: DISPFlagDefinition, unit: !0)
!5 = !DILocation(line: 1, scope: !3)
!6 = !DILocation(line: 1, scope: !4)
!7 = !DILocation(line: 1, scope: !4, inlinedAt: !5)
!8 = distinct !{!8, !6}
!9 = !DICompositeType(tag: DW_TAG_structure_type, name: "S", identifier: "_ZTS1S")
!10 = !DICompositeType(tag: DW_TAG_structure_type, name: "T")
!11 = !DISubprogram(name: "f", scope: !9, spFlags: 0)
!12 = distinct !DISubprogram(name: "unused", scope: !9, spFlags: DISPFlagDefinition, unit: !0)
"""


def with_debug_info(body, scope="!1"):
    return f"define void @f() !dbg !3 {{\n  {body}\n}}" + DEBUG_INFO.replace("SCOPE", scope)


@pytest.mark.parametrize(
    ("body", "scope", "line"),
    [
        ("ret void, !dbg !5", "!1", None),
        ("ret void, !dbg !7", "!1", None),
        ("ret void, !dbg !6", "!1", 2),
        ("ret void, !dbg !DILocation(line: 2, scope: !4)", "!1", 2),
        ("br label %a\na:\n  br label %a, !llvm.loop !8", "!1", 4),
        ("call void @f()\n  ret void", "!1", 2),
        ("call void @f(i8 0)\n  ret void", "!1", None),
        ("ret void", "!9", 9),
        ("ret void", "!9, declaration: !11", None),
        ("ret void", "!10", None),
    ],
)
def test_broken_debug_info_is_dropped_as_llvm_link_drops_it(project, body, scope, line):
    project.write("a.ll", with_debug_info(body, scope))
    theirs = subprocess.run([need("llvm-link-22"), "-S", "a.ll"], capture_output=True, check=True)
    for _ in ("fresh", "cached"):
        status, out, err = project.linkplan("link", "-S", "a.ll", "--cache-dir", "cache")
        assert status == 0 and assemble(out)
        assert ("DISubprogram" in out) == (b"DISubprogram" in theirs.stdout) == (line is None)
        assert err.startswith(f"a.ll:{line}: warning[debug-info-dropped]") if line else not err


def test_a_program_can_read_text_without_verifying_it():
    damaged = "define i8 @f() {\n  %b = add i8 %b, 1\n  ret i8 %b\n}"
    assert linkplan.parse_module(damaged, verify=False).symbol_names() == ["f"]
    with pytest.raises(linkplan.LinkplanError, match="does not dominate"):
        linkplan.parse_module(damaged)


def test_a_program_gets_text_without_its_broken_debug_info():
    module = linkplan.parse_module(with_debug_info("ret void, !dbg !6"))
    assert "DISubprogram" not in linkplan.module_text(module)


def test_a_librarys_member_loses_its_broken_debug_info(project):
    project.write("lib/f.ll", with_debug_info("ret void, !dbg !6"))
    project.write("a.ll", "declare void @f()\n@p = global ptr @f")
    project.plan("""
        modules: {a: a.ll}
        libraries: {lib: {dir: lib}}
        edges: [{from: lib, to: a}]
        outputs: [{module: a, file: a.ll}]
    """)
    assert project.run().err.startswith("lib/f.ll:2: warning[debug-info-dropped]")
    assert "define void @f() {" in project.read("out/a.ll")


@pytest.mark.parametrize(
    ("text", "sound", "broken"),
    [
        (
            "%t = type {{ {} }}\n%u = type {{ %t }}\n"
            "define void @f(ptr %p) {{\n  %q = getelementptr %u, ptr %p, i64 0, i32 0, i32 1\n"
            "  ret void\n}}",
            "i8, i8",
            "i8",
        ),
        ("%t = type {}\ndefine void @f() {{\n  %q = alloca %t\n  ret void\n}}", "{}", "opaque"),
        ("declare void @f() #0\nattributes #0 = {{ optnone {} }}", "noinline", ""),
        ("@g = {} global i8 0\n@p = internal global ptr @g", "", "addrspace(1)"),
        ("@t = global [2 x i8] [i8 1, {} 2]", "i8", "i16"),
        ("@t = global <{{ [1 x i8], i8 }}> <{{ [1 x i8] [i8 1], {} 2 }}>", "i8", "i16"),
        ("%t = type {{ {} }}\n@t = global [1 x %t] [%t {{ i8 1 }}]", "i8", "i8, i8"),
        ("%t = type {}\n@t = global %t {{ i8 1 }}", "{ i8 }", "<{ i8 }>"),
        ("define void @f(ptr %p) {{\n  store i8 {}, ptr %p\n  ret void\n}}", "1", "true"),
        ("define void @f() {{\n  {} = add i8 1, 2\n  ret void\n}}", "%a", "@f"),
        (
            "@g = {} global i8 0\ndefine void @f() {{\n  store i8 0, ptr @g\n  ret void\n}}",
            "",
            "addrspace(1)",
        ),
        ('@s = global [2 x i8] c"{}"', "ab", "abc"),
        ("!0 = !DILocation(column: {}, scope: !1)\n!1 = !{{}}", "65535", "65536"),
    ],
)
def test_a_verdict_does_not_carry_over_to_an_input_that_only_looks_alike(
    project, text, sound, broken
):
    project.write("sound.ll", text.format(sound))
    project.write("broken.ll", text.format(broken))
    assert project.linkplan("verify", "sound.ll") == (0, "", "")
    assert project.linkplan("verify", "broken.ll").status == 1


def test_a_large_input_has_the_same_faults_on_any_number_of_cores(project):
    sound = "".join(f"  %v{n} = add i8 %a, 1\n" for n in range(50))
    broken = {7: "  %b = add i8 %b, 1\n", 990: "  %b = add i16 %a, 1\n"}
    functions = (
        f"define void @f{n}(i8 %a) {{\n{broken.get(n, sound)}  ret void\n}}\n" for n in range(1000)
    )
    project.write("a.ll", "".join(functions))
    one, two = (project.linkplan("link", "-S", "a.ll", "-j", jobs) for jobs in "12")
    assert one == two and one.status == 1
    assert "`f7`: `%b` does not dominate" in one.err and "`f990`: `%a` has the type" in one.err
