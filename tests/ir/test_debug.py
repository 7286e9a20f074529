from linkplan import module_text, parse_module, run_passes
from tests.llvm import normalized

LISTED_ELSEWHERE = """
define void @f() !dbg !2 { ret void, !first_seen !3 }
!llvm.dbg.cu = !{!0}
!kernels = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C99, file: !1)
!1 = !DIFile(filename: "f.c", directory: ".")
!2 = distinct !DISubprogram(name: "f", spFlags: DISPFlagDefinition, unit: !0)
!3 = !DILocation(line: 1, scope: !2)
"""


def test_other_metadata_keeps_no_compile_unit_alive():
    module = run_passes(parse_module(LISTED_ELSEWHERE, verify=False), "strip-debug").module
    text = normalized(module_text(module))
    assert "!kernels" in text
    assert "!DI" not in text
