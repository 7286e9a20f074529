"""Bytes that hold several modules are split into files that each stand alone."""

from linkplan.bitcode.reading.container import Container, split_modules
from linkplan.bitcode.reading.symtab import defined_symbols
from tests.bitcode.oracle import assert_reads_as_llvm_dis
from tests.llvm import assemble, tool


def names_in(data):
    modules = split_modules(data, "a.bc")
    for module in modules:
        assert_reads_as_llvm_dis(module, 22)
    return [defined_symbols(module, "a.bc").in_ir for module in modules]


def test_files_end_to_end_with_padding_and_wrappers():
    plain = assemble("@a = global i8 0")
    wrapped = assemble('target triple = "arm64-apple-macosx14"\n@b = global i8 0')
    assert names_in(plain + b"\0\0\0" + wrapped + plain + b"\0") == [["@a"], ["@b"], ["@a"]]


def test_a_split_lto_unit_is_one_file_whose_halves_share_a_string_table():
    source = "struct A { virtual void f(); }; void A::f() {}"
    flags = ["-xc++", "-flto=thin", "-fsplit-lto-unit", "-fwhole-program-vtables", "-fno-rtti"]
    data = tool("clang-22", *flags, "-c", "-", "-o", "-", stdin=source)
    assert split_modules(data, "a.bc") == [data]
    halves = Container(data, "a.bc").halves()
    assert names_in(b"".join(halves)) == [["@_ZN1A1fEv"], ["@_ZTV1A"]]


def test_one_module_is_left_as_it_is_and_padding_holds_none():
    data = assemble("@a = global i8 0")
    assert split_modules(data, "a.bc") == [data]
    assert split_modules(b"\0", "a.o") == []
