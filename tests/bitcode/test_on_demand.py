"""Opening a module decodes little, and a record is read the same however it is reached."""

import copy
import pickle

import pytest

from linkplan import LinkplanError, link_into, parse_module, read_module
from linkplan.bitcode.reading.reader import open_bitcode
from linkplan.ir.input_file import InputFile
from tests.bitcode.forging import bitcode, block, function, record
from tests.bitcode.oracle import assert_reads_as_llvm_dis
from tests.bitcode.test_reading import INPUTS
from tests.llvm import assemble, tool


def program(*flags):
    return tool("clang++-22", "-g", *flags, "-c", "-emit-llvm", INPUTS / "program.cpp", "-o", "-")


def test_a_module_is_plain_data(tmp_path):
    (tmp_path / "a.bc").write_bytes(program("-O1"))
    first, second = read_module(tmp_path / "a.bc"), read_module(tmp_path / "a.bc")
    assert first == second == pickle.loads(pickle.dumps(first)) == copy.deepcopy(first)
    linked = link_into(parse_module(""), first).module
    assert linked == pickle.loads(pickle.dumps(linked)) != first


def test_a_header_is_not_decoded_until_it_is_asked_for():
    unknown_visibility = record(7, 0, 0, 0, 2, 0, 0, 0, 0, 9)
    file = open_bitcode(bitcode(block(17, record(7, 8)), unknown_visibility), "a.bc")
    assert file.index["@0"][:4] == ("variable", "external", "", True)
    with pytest.raises(LinkplanError, match="visibility 9"):
        file.symbols["@0"]


def test_a_body_is_not_decoded_until_it_is_asked_for():
    file = open_bitcode(bitcode(*function(record(99))), "a.bc")
    header = file.symbols["@0"]
    with pytest.raises(LinkplanError, match="instruction record 99"):
        file.body(header)


def test_the_index_agrees_with_the_headers():
    file = open_bitcode(assemble((INPUTS / "symbols.14.ll").read_bytes(), 14), "a.bc")
    for name, entry in file.index.items():
        assert entry == tuple(getattr(file.symbols[name], field) for field in entry._fields)


@pytest.mark.parametrize("flags", [(), ("-fstandalone-debug",)])
def test_a_debug_type_is_known_by_the_same_key_as_its_text_gives(flags):
    data = program(*flags)
    texts = InputFile.of(parse_module(data)).metadata
    keys = open_bitcode(data, "a.bc").metadata.type_keys([*texts])
    assert keys == texts.type_keys([*texts])
    assert 'DW_TAG_structure_type "_ZTSN6shapes5ErrorE"' in keys.values()


def test_numbers_do_not_depend_on_what_was_decoded_first():
    data = program("-O1")
    whole = parse_module(data, "a.bc")
    backwards, unopened = open_bitcode(data, "a.bc"), open_bitcode(data, "a.bc")
    for name in reversed(whole.symbols):
        assert backwards.definition(backwards.symbols[name]) == whole.symbols[name]
    assert {name: unopened.metadata[name] for name in reversed(whole.metadata)} == whole.metadata
    assert "!999999999" not in unopened.metadata and "!name" not in unopened.metadata


def test_module_records_that_are_longer_than_the_pieces_they_are_read_in():
    text = "".join(f'module asm "{"# é" * size}"\n' for size in (300, 9000))
    text += "".join(f'@g{n} = global i8 0, section "{"s" * n}"\n' for n in range(1, 400, 3))
    assert_reads_as_llvm_dis(assemble(text), 22)
