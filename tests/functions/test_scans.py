"""Each quick scan gives the grammar's answer, or none."""

from pathlib import Path

import pytest

from linkplan import parse_module
from linkplan.ir.grammar.constants import values_within
from linkplan.ir.grammar.symbols import parse_body, spell_label
from linkplan.ir.scanning import instructions as scans
from linkplan.ir.tables.opcodes import TERMINATORS
from tests.llvm import normalized, tool

HERE = Path(__file__).parent


@pytest.fixture(scope="module", params=[14, 22])
def bodies(request):
    flags = ["-O2", "-g", "-S", "-emit-llvm", "-o-"]
    compiled = tool(f"clang++-{request.param}", HERE / "throwing.cpp", *flags).decode()
    every_instruction = (HERE.parent / "bitcode/inputs/instructions.14.ll").read_text()
    texts = compiled, normalized(every_instruction, request.param)
    symbols = (symbol for text in texts for symbol in parse_module(text, "in.ll").symbols.values())
    return [symbol.body for symbol in symbols if symbol.kind == "function" and symbol.body]


@pytest.fixture(scope="module")
def operations(bodies):
    return [one.operation for body in bodies for one in parse_body(body) if one.operation]


def test_the_lines_of_a_printed_body_are_its_statements(bodies):
    scanned = {body: lines for body in bodies if (lines := scans.printed_lines(body))}
    assert len(scanned) > 0.8 * len(set(bodies))
    for body, lines in scanned.items():
        assert [
            (spell_label(label), None) if label else (name, (opcode, text.rstrip()))
            for name, text, opcode, label in lines
        ] == [(name, one and (one.opcode, one.text)) for name, one, _ in parse_body(body)]


def test_local_names_and_labels(operations):
    for operation in operations:
        values = [value for operand in operation.operands for value in values_within(operand)]
        locals = sorted((value.start, value.text) for value in values if value.kind == "local")
        assert scans.local_names(operation.text) == [name for _, name in locals]
        if operation.opcode in TERMINATORS:
            assert scans.label_names(operation.text) == operation.labels


def test_void_calls(operations):
    void = [one for one in operations if one.call and scans.is_void_call(one.text)]
    assert {one.has_result for one in void} == {False}


def test_attachments(operations):
    scanned = {one: parts for one in operations if (parts := scans.split_attachments(one.text))}
    assert any(len(attachments) > 1 for _, attachments in scanned.values())
    for operation, parts in scanned.items():
        assert parts == (operation.with_attachments({}), dict(operation.attachments))


def test_phis(operations):
    phis = [one for one in operations if one.opcode == "phi"]
    scanned = {one: parts for one in phis if (parts := scans.split_phi(one.with_attachments({})))}
    assert scanned
    for phi, (head, incoming) in scanned.items():
        texts = [operand.text for operand in phi.operands]
        assert head == " ".join(["phi", *phi.flags, phi.stated_type.text])
        assert incoming == dict(zip(texts[1::2], texts[::2], strict=True))
