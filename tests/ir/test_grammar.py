import math
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from linkplan.ir.cursor import Mistake
from linkplan.ir.grammar.attributes import parse_attributes
from linkplan.ir.grammar.constants import parse_constant, values_within
from linkplan.ir.grammar.metadata import parse_node
from linkplan.ir.grammar.numbers import float_bits
from linkplan.ir.grammar.operations import parse_operation
from linkplan.ir.grammar.result_types import result_type
from linkplan.ir.grammar.symbols import parse_body

STRUCTS = {"§pair": "{ i8, [2 x float] }"}


def test_an_operation_has_its_parts_and_can_be_spliced():
    load = parse_operation('load atomic i8, ptr %p syncscope("x") acquire, align 1, !a !1, !b !{}')
    assert (load.opcode, load.flags, load.stated_type.text) == ("load", ("atomic",), "i8")
    assert (load.sync_scope, load.orderings, load.alignment) == ("x", ("acquire",), 1)
    assert load.with_operands((load.operands[0], "@g")) == load.text.replace("%p", "@g")
    assert load.with_attachments({"!c": "!2"}).endswith("acquire, align 1, !c !2")


def test_a_call_has_its_parts():
    text = 'invoke fastcc noundef i8 @f(ptr byval(§pair) %p) #0 [ "b"(i1 %c) ] to label %a unwind label %b'  # noqa: E501
    invoke = parse_operation(text)
    call = invoke.call
    assert (call.convention, call.signature.text, call.callee.text) == ("fastcc", "i8 (ptr)", "@f")
    assert call.arguments[0].attributes[0].type.text == "§pair"
    assert [operand.text for operand in invoke.operands] == ["@f", "%p", "%c", "%a", "%b"]
    assert invoke.labels == ["%a", "%b"]


@pytest.mark.parametrize(
    ("text", "type"),
    [
        ("icmp eq <4 x i8*> %a, %b", "<4 x i1>"),
        ("alloca §pair, addrspace(5)", "§pair addrspace(5)*"),
        ("getelementptr §pair, §pair* %p, i64 0, i32 1, <2 x i64> %i", "<2 x float*>"),
        ("extractvalue §pair %p, 1, 0", "float"),
        ("cmpxchg i8* %p, i8 0, i8 1 seq_cst seq_cst", "{ i8, i1 }"),
        ("call i8 (i32)* (...) @f()", "i8 (i32)*"),
        ("store i8 0, i8* %p", "void"),
    ],
)
def test_the_type_of_a_result_is_worked_out(text, type):
    assert result_type(parse_operation(text), STRUCTS, typed_pointers=True).text == type


def test_an_unknown_instruction_has_operands_and_ends_with_its_line():
    first, second = parse_body("newstore i32 %a, ptr @g, label %b, !dbg !1\n ret void")
    operation = first.operation
    assert not operation.is_known and operation.attachment("!dbg") == "!1"
    assert [operand.text for operand in operation.operands] == ["%a", "@g", "%b"]
    assert operation.labels == ["%b"] and second.operation.opcode == "ret"


def test_a_constant_is_a_tree():
    constant = parse_constant("{ ptr, i64 } { ptr @a, i64 ptrtoint (ptr @b to i64) }")
    assert {one.text for one in values_within(constant) if one.kind == "global"} == {"@a", "@b"}


def test_attributes_have_their_arguments_as_values():
    memory, size, key, new = parse_attributes(
        'memory(read, argmem: none) allocsize(1,2) "k"="v" n(1)'
    )
    assert memory.accesses == {"other": "read", "argmem": "none"}
    assert (size.number, key.string, new.text) == (1 << 32 | 2, "v", "n(1)")


@pytest.mark.parametrize(
    "text",
    [
        'distinct !{!1, null, !"a, b", i32 1, !{}}',
        '!DINew(name: "x: y", flags: DIFlagA | DIFlagB, expr: !DIExpression(DW_OP_deref, 1))',
        "!GenericDINode(tag: 1, operands: {!1, null})",
    ],
)
def test_a_node_prints_as_it_was_written(text):
    assert str(parse_node(text)) == text


@given(st.floats(allow_nan=False) | st.floats(width=32) | st.floats(width=16))
def test_a_float_has_its_bits_just_if_its_type_holds_it(number):
    literal = f"0x{struct.pack('>d', number).hex()}"
    for type, code in (("half", ">e"), ("float", ">f"), ("double", ">d")):
        constant = parse_constant(f"{type} {literal}")
        try:
            packed = struct.pack(code, number)
        except OverflowError:
            packed = struct.pack(code, 0)
        if struct.unpack(code, packed) == (number,):
            assert float_bits(constant) == int.from_bytes(packed)
        elif not math.isnan(number):
            with pytest.raises(Mistake):
                float_bits(constant)
