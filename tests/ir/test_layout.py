import re

import pytest

from linkplan.ir.data_layout import DataLayout
from tests.llvm import tool

TYPES = [
    "i1", "i24", "i64", "i128", "double", "x86_fp80", "ptr", "ptr addrspace(1)", "<3 x i32>",
    "[3 x i24]", "{ i8, i64, i8 }", "<{ i8, i64 }>", "{}", "{ i8, %inner }",
]  # fmt: skip


@pytest.mark.parametrize(
    "layout",
    [
        "",
        "e-p:32:32-p1:16:16-i64:64-f80:32",
        "e-i128:128-f80:128-a:16",
        "p(flat):32:32-p1(global):16:16",
    ],
)
def test_sizes_and_alignments_are_llvms(layout):
    functions = "".join(
        f"define i64 @f{n}(ptr %p) {{\n %v = load volatile {each}, ptr %p\n"
        f" ret i64 ptrtoint (ptr getelementptr ({each}, ptr null, i32 1) to i64)\n}}\n"
        for n, each in enumerate(TYPES)
    )
    text = f'target datalayout = "{layout}"\n%inner = type {{ i16, double }}\n{functions}'
    folded = tool("opt-22", "-S", "-passes=instcombine", stdin=text).decode()
    ours = DataLayout(layout, {"§inner": "{ i16, double }"})
    marked = [each.replace("%", "§") for each in TYPES]
    expected = [
        tuple(map(int, found)) for found in re.findall(r"align (\d+)\n  ret i64 (\d+)", folded)
    ]
    assert [(ours.alignment(each), ours.size(each)) for each in marked] == expected
