"""Opening a module decodes little, and a record is read the same however it is reached."""

import pytest

from linkplan.bitcode.reading.reader import read_bitcode
from linkplan.diagnostics import LinkplanError
from linkplan.ir.contents.debug_types import key_finder
from linkplan.ir.lazy import outlines
from tests.bitcode.forging import bitcode, block, record
from tests.bitcode.oracle import assert_reads_as_llvm_dis
from tests.bitcode.test_reading import INPUTS
from tests.llvm import assemble, tool


def test_a_header_is_not_decoded_until_it_is_asked_for():
    unknown_visibility = record(7, 0, 0, 0, 2, 0, 0, 0, 0, 9)
    symbols = read_bitcode(bitcode(block(17, record(7, 8)), unknown_visibility), "a.bc").symbols
    assert outlines(symbols) == {"@0": ("variable", "external", "", False)}
    with pytest.raises(LinkplanError, match="visibility 9"):
        symbols["@0"]


def test_outlines_agree_with_the_symbols():
    symbols = read_bitcode(assemble((INPUTS / "symbols.14.ll").read_bytes(), 14), "a.bc").symbols
    assert list(outlines(symbols).items()) == list(outlines(dict(symbols)).items())


def test_a_debug_type_is_known_by_the_same_key_as_its_text_gives():
    data = tool("clang++-22", "-g", "-c", "-emit-llvm", INPUTS / "program.cpp", "-o", "-")
    texts, unopened = dict(read_bitcode(data, "a.bc").metadata), read_bitcode(data, "a.bc").metadata
    keys = unopened.odr_keys([*texts])
    assert keys == key_finder(texts)([*texts])
    assert 'DW_TAG_structure_type "_ZTSN6shapes5ErrorE"' in keys.values()


def test_module_records_that_are_longer_than_the_pieces_they_are_read_in():
    text = "".join(f'module asm "{"# é" * size}"\n' for size in (300, 9000))
    text += "".join(f'@g{n} = global i8 0, section "{"s" * n}"\n' for n in range(1, 400, 3))
    assert_reads_as_llvm_dis(assemble(text), 22)
