"""Which constants are zero, as the rule that a common variable starts as zero shows."""

import pytest

from tests.llvm import normalized


@pytest.mark.parametrize(
    ("type_", "constant"),
    [
        ("i32", "0"),
        ("i32", "10"),
        ("i1", "true"),
        ("float", "0.000000e+00"),
        ("float", "-0.0"),
        ("double", "0x0000000000000000"),
        ("double", "0x00000000000000A0"),
        ("half", "0xH0000"),
        ("half", "0xHA000"),
        ("[2 x i8]", r'c"\00\00"'),
        ("[2 x i8]", r'c"\000"'),
        ("{ [1 x ptr addrspace(1)] }", "{ [1 x ptr addrspace(1)] [ptr addrspace(1) null] }"),
        ("{ i8, ptr }", "{ i8 0, ptr @g }"),
        ("i8", "undef"),
    ],
)
def test_a_constant_is_zero_if_llvm_puts_it_with_the_zeros(project, type_, constant):
    printed = normalized(f"@g = global {type_} {constant}").split()[-1]
    is_zero = printed in ("0", "0.000000e+00", "0xH0000", "zeroinitializer")
    project.write("a.ll", f"@g = common global {type_} {constant}")
    status, _, err = project.linkplan("verify", "a.ll")
    assert (status, "must start as zero" in err) == ((0, False) if is_zero else (1, True))
