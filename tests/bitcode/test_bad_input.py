"""Damaged, foreign and absurd bitcode gets a diagnostic, now or when it is decoded."""

import random
import struct
from pathlib import Path

import pytest

from linkplan import LinkplanError, parse_module
from linkplan.bitcode.reading import instructions
from linkplan.bitcode.reading.symtab import defined_symbols
from tests.bitcode.forging import (
    STRING_TABLE_BLOCK,
    bitcode,
    block,
    end_of,
    function,
    record,
    refusal,
    vbr,
)
from tests.bitcode.oracle import listing
from tests.llvm import assemble, tool

INPUTS = Path(__file__).parent / "inputs"
OLD = [INPUTS.with_name("old") / name for name in ("program-3.8.bc", "templates-5-g.bc")]


def test_the_smallest_function():
    assert parse_module(bitcode(*function()), "a.bc").symbols["@0"].body == "\n  ret void\n"


@pytest.mark.parametrize(
    ("items", "what"),
    [
        ([record(99)], "module record 99"),
        ([block(77)], "block 77"),
        ([block(17, record(99))], "type record 99"),
        ([block(11, record(99))], "constant record 99"),
        ([block(15, record(99))], "metadata record 99"),
        ([block(10, record(3, 1, 0, 0, 999))], "attribute 999"),
        (function(record(99)), "instruction record 99"),
        ([block(15, record(47, 1, 5), record(4, 97), record(10, 0))], "`!DIAssignID` with 2"),
    ],
)
def test_an_unknown_record_names_the_producer_and_the_way_out(items, what):
    diagnostic = refusal(bitcode(*items))
    assert diagnostic.code == "unsupported-bitcode" and what in diagnostic.message
    assert "LLVM19.1.0" in str(diagnostic) and "llvm-dis" in diagnostic.help


def test_a_failed_lookup_is_not_blamed_on_the_file_alone():
    fence_in_an_unknown_scope = record(36, 3, 99)
    diagnostic = refusal(bitcode(*function(fence_in_an_unknown_scope)))
    assert diagnostic.code == "undecodable-bitcode" and "linkplan has a fault" in diagnostic.message


def test_any_other_slip_in_the_decoder_reaches_the_fuzzer(monkeypatch):
    ret = 10
    monkeypatch.setitem(instructions.PRINTERS, ret, lambda frame, *_: frame.slip)
    with pytest.raises(AttributeError):
        listing(parse_module(bitcode(*function()), "a.bc"))


def test_a_thinlto_index_is_an_empty_module():
    index = assemble("^0 = flags: 8")
    assert not parse_module(index, "a.index.bc").symbols
    assert defined_symbols(index, "a.index.bc").in_ir == []


def test_several_modules_in_one_file(tmp_path):
    one = tmp_path / "one.bc"
    one.write_bytes(assemble("@g = global i8 0"))
    assert "2 modules" in refusal(tool("llvm-cat-22", "-b", one, one, "-o", "-")).message


def pairs_of_pairs(depth):
    return block(17, record(7, 8), *(record(18, 0, n, n) for n in range(depth)))


@pytest.mark.parametrize(
    ("item", "code"),
    [
        ([(3, 4), *vbr(2), *vbr(1 << 60)], "corrupt-bitcode"),  # operands claimed
        ([(3, 4), *vbr(2), *vbr(1), *[(63, 6)] * 9999], "corrupt-bitcode"),  # an endless number
        ([(2, 4), *vbr(1 << 40, 5)], "limit-exceeded"),  # fields of an abbreviation
        (block(15, record(35, 1 << 40, 0, 0, 0)), "corrupt-bitcode"),  # strings claimed
        (block(17, record(7, 1 << 40)), "corrupt-bitcode"),
        (block(17, record(11, 1, 0)), "undecodable-bitcode"),  # an array of itself
        (block(17, record(7, 8), *(record(11, 1, n) for n in range(300))), "limit-exceeded"),
        (pairs_of_pairs(60), "limit-exceeded"),
    ],
)
def test_absurd_claims(item, code):
    assert refusal(bitcode(item)).code == code


@pytest.mark.parametrize(
    ("constants", "code"),
    [
        ([record(10, 0, 1, 1)], "corrupt-bitcode"),  # a sum of itself
        ([record(10, 0, n + 2, n + 2) for n in range(999)], "limit-exceeded"),
    ],
)
def test_absurd_initializers(constants, code):
    variable = record(7, 0, 0, 0, 2, 2, 0, 0, 0)
    assert refusal(bitcode(block(17, record(7, 32)), variable, block(11, *constants))).code == code


def test_a_file_cut_anywhere_before_its_last_table():
    data = assemble("define i32 @f() { ret i32 1 }")
    for size in range(0, end_of(STRING_TABLE_BLOCK, data), 7):
        assert refusal(data[:size]).code == "corrupt-bitcode"
    wrapper = struct.pack("<5I", 0x0B17C0DE, 0, 20, len(data) + 1, 0)
    assert "wrapper" in refusal(wrapper + data).message


@pytest.mark.parametrize("path", [*sorted(INPUTS.glob("*.ll")), *OLD], ids=lambda path: path.name)
def test_mutations_give_a_module_or_a_diagnostic(path):
    original = path.read_bytes()
    if path.suffix == ".ll":
        original = assemble(original, int(path.suffixes[0][1:]))
    chance = random.Random(8)
    refused = 0
    for _ in range(150):
        data = bytearray(original)
        for _ in range(chance.randint(1, 3)):
            data[chance.randrange(len(data))] = chance.randrange(256)
        try:
            defined_symbols(bytes(data), "bad.bc")
            listing(parse_module(bytes(data), "bad.bc"))
        except LinkplanError:
            refused += 1
    assert 30 < refused < 150
