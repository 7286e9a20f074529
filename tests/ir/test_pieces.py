import pytest

from linkplan.ir.text import type_names as pieces
from linkplan.ir.text.cleaning import SourceText
from linkplan.ir.text.reader import parse_module
from tests.passes.pipelines import refusal

HEAD = "; ModuleID = 'large'\ntarget datalayout = \"A5\"\n%pair = type { i8, i8 }\n"
FUNCTION = """
; Function Attrs: nounwind
define void @f{0}() {{
  %1 = alloca %pair ; a "comment"
  call void @"f0"(), !note !0
  ret void
}}
"""
TAIL = '!0 = !{!"@g %pair"}\n'


def large(middle=""):
    functions = [FUNCTION.format(number) for number in range(12)]
    return "".join([HEAD, *functions[:6], middle, *functions[6:], TAIL])


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize(
    ("middle", "is_cut"),
    [
        ("", True),
        ("declare void @typed(i8*)\n", True),
        ("declare void @opaque(ptr)\n", True),
        ('module asm "' + "\ndefine x" * 9 + '"\n', False),
        ("/*" + "\ndefine x" * 9 + "*/\n", False),
        ('declare void @lettered(ptr addrspace("A"))\n', False),
        ("define i8 @named(i8 %a) {\n  %pair = add i8 %a, 1\n  ret i8 %pair\n}\n", False),
    ],
)
def test_pieces_give_what_the_whole_does(monkeypatch, middle, is_cut, jobs):
    text = large(middle)
    whole = parse_module(text, "large.ll")
    monkeypatch.setattr(pieces, "PIECE_LENGTH", 20)
    assert bool(pieces.respell_in_pieces(SourceText("large.ll", text), jobs)) == is_cut
    assert parse_module(text, "large.ll", jobs) == whole


@pytest.mark.parametrize("middle", ["@g = global ptr @missing\n", "`\n", '@g = global i8 c"\n'])
def test_errors_keep_their_place(monkeypatch, middle):
    whole = refusal(parse_module, large(middle), "large.ll")
    monkeypatch.setattr(pieces, "PIECE_LENGTH", 20)
    assert refusal(parse_module, large(middle), "large.ll", 2) == whole
