"""The float literals that LLVMs after 22 print and read."""

import pytest

from tests.llvm import normalized, tool

PRINTED = "; ModuleID = 'kernel'\n"

# The right column is what the LLVM in Triton 3.9 makes of the left, as llvm-dis 22 prints it.
LITERALS = """
    float f0x3E99999B 0x3FD3333360000000
    float 3.000000e-01 0x3FD3333340000000
    float 1.0e-40 0x37A16C2000000000
    float -inf 0xFFF0000000000000
    float -qnan 0xFFF8000000000000
    float +nan(0x1) 0x7FF8000020000000
    float -snan(0x1) 0xFFF0000020000000
    float +snan(0x0) 0x7FF4000000000000
    float -0x1.p-1 -5.000000e-01
    half f0x3C00 0xH3C00
    half 0.1 0xH2E66
    bfloat 0.1 0xR3DCD
    x86_fp80 0.1 0xK3FFBCCCCCCCCCCCCCCCD
    x86_fp80 +qnan 0xK7FFFC000000000000000
    x86_fp80 1.0e-4940 0xK00000000000663278E62
    fp128 0.1 0xL999999999999999A3FFB999999999999
    fp128 f0x3FFF0000000000000000000000000001 0xL00000000000000013FFF000000000000
    ppc_fp128 0.1 0xM3FB999999999999ABC5999999999999A
    ppc_fp128 -inf 0xMFFF00000000000000000000000000000
"""


def test_each_form_is_written_so_that_older_llvms_read_it(project):
    rows = [line.split() for line in LITERALS.strip().splitlines()]
    lines = [f"@g{n} = global {type} {new}\n" for n, (type, new, _) in enumerate(rows)]
    project.write("new.ll", "".join(lines))
    assert project.linkplan("verify", "new.ll") == (0, "", "")
    project.linkplan("link", "new.ll", "-S", "-o", "out.ll")
    project.linkplan("link", "new.ll", "-o", "out.bc")
    for text in (
        normalized(project.read("out.ll"), 14),
        tool("llvm-dis-22", "out.bc", "-o", "-").decode(),
    ):
        written = [line.split()[-1] for line in text.splitlines() if line.startswith("@")]
        assert written == [old for _, _, old in rows]


def test_a_literal_has_the_type_of_its_instruction_and_only_literals_change(project):
    text = """
        @"float 0.3" = constant [10 x i8] c"float -inf"
        define half @f(half %x-inf, double %float) {
          %a = fadd double %float, 3.000000e-01 ; half
          br label %next
        next:
          %b = phi half [ %x-inf, %0 ], [ 3.000000e-01, %next ]
          br label %next
        }"""
    project.write("new.ll", PRINTED + text)
    linked = normalized(project.linkplan("link", "new.ll", "-S", "-o", "-").out)
    assert linked == normalized(text.replace("[ 3.000000e-01", "[ 0xH34CD")).replace(
        '"<stdin>"', linked.partition("source_filename = ")[2].split()[0]
    )


@pytest.mark.parametrize("literal", ["1.0e50", "1.0e-50", "f0x1", "+snan"])
def test_a_literal_that_no_llvm_reads_is_invalid(project, literal):
    project.write("new.ll", f"{PRINTED}@g = global float {literal}\n")
    done = project.linkplan("verify", "new.ll")
    assert done.status == 1 and "error[invalid-ir]" in done.err


def test_an_inexact_decimal_is_invalid_in_what_an_llvm_with_typed_pointers_printed(project):
    project.write("old.ll", f"{PRINTED}@g = global float 3.000000e-01\n@p = global float* @g\n")
    done = project.linkplan("link", "-S", "old.ll")
    assert done.status == 1 and "old.ll:2: error[invalid-ir]" in done.err
