"""The reader gives what the producer's own llvm-dis gives."""

import struct
from pathlib import Path

import pytest

from linkplan import parse_module
from linkplan.bitcode.reading.reader import producer_version
from linkplan.bitcode.reading.symtab import defined_symbols
from tests.bitcode.oracle import assert_reads_as_llvm_dis, listing
from tests.llvm import assemble, tool

INPUTS = Path(__file__).parent / "inputs"
POSTGRES = Path("/usr/lib/postgresql/15/lib/bitcode/postgres")
VERSIONS = (14, 16, 19, 22)
DIALECTS = [
    (path.name, version)
    for path in sorted(INPUTS.glob("*.ll"))
    for version in VERSIONS
    if version >= int(path.suffixes[0][1:]) and (version == 14 or "expressions" not in path.name)
]


@pytest.mark.parametrize(("name", "version"), DIALECTS)
def test_every_record(name, version):
    written_for = int(name.split(".")[1])
    data = assemble((INPUTS / name).read_bytes(), written_for)
    if version > written_for:
        data = assemble(tool(f"llvm-dis-{version}", "-o", "-", stdin=data), version)
    assert_reads_as_llvm_dis(data, version)
    assert producer_version(data, name) == parse_module(data, name).version == version


@pytest.mark.parametrize("version", [14, 22])
@pytest.mark.parametrize("flags", ["-O0 -fno-discard-value-names", "-O2 -flto=thin"])
def test_cpp_with_exceptions_and_debug_info(version, flags):
    arguments = ["-g", "-c", "-emit-llvm", *flags.split(), INPUTS / "program.cpp", "-o", "-"]
    assert_reads_as_llvm_dis(tool(f"clang++-{version}", *arguments), version)


def test_rust_with_debug_info(tmp_path):
    output = tmp_path / "program.bc"
    tool("rustc", "-gO", "--crate-type=lib", "--emit=llvm-bc", INPUTS / "program.rs", "-o", output)
    data = output.read_bytes()
    assert_reads_as_llvm_dis(data, producer_version(data, "program.bc"))


@pytest.mark.parametrize("name", ["utils/adt/float.bc", "executor/execExprInterp.bc"])
def test_postgresql(name):
    if not POSTGRES.is_dir():
        pytest.skip("PostgreSQL's bitcode is not installed")
    assert_reads_as_llvm_dis((POSTGRES / name).read_bytes(), 14)


def test_the_wrapper_header_of_apple_targets():
    data = assemble('target triple = "arm64-apple-macosx14"\ndefine void @f() { ret void }')
    assert struct.unpack_from("<I", data) == (0x0B17C0DE,)
    assert_reads_as_llvm_dis(data, 22)


def test_text_that_starts_almost_as_bitcode_does():
    assert parse_module(b"; BC\n@g = global i8 0").symbol_names() == ["g"]


def test_use_list_orders_do_not_hide_names_and_attachments():
    text = """define i32 @f(i32 %a) !custom !{} {
      %b = add i32 %a, 1
      %c = add i32 %a, %b
      ret i32 %a
      uselistorder i32 %a, { 1, 0, 2 }
    }"""
    assert_reads_as_llvm_dis(assemble(text), 22)


def test_a_later_operand_with_a_large_type_id():
    filler = "".join(f"@g{width} = global i{width} 0\n" for width in range(2, 300))
    text = """define void @f() {
      br label %late
    early:
      %picked = select i1 %flag, i8 1, i8 2
      ret void
    late:
      %flag = freeze i1 undef
      br label %early
    }"""
    assert_reads_as_llvm_dis(assemble(filler + text), 22)


def test_a_long_chain_of_metadata():
    chain = "".join(f"!{n + 1} = distinct !{{!{n}}}\n" for n in range(100_000))
    text = f"!0 = !{{}}\n{chain}!last = !{{!100000}}"
    # LLVM's verifier would overflow its stack.
    module = parse_module(tool("llvm-as-22", "--disable-verify", "-o", "-", stdin=text), "a.bc")
    assert sum(line.startswith("distinct !{!") for line in listing(module)) == 100_000


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("has_table", [True, False])
def test_defined_symbols(version, has_table):
    target = 'target triple = "arm64-apple-macosx14"\ntarget datalayout = "e-m:o-i64:64"\n'
    text = """
    @"a b" = common global i32 0
    @local = internal global i32 0
    @0 = global i32 0
    @llvm.mine = appending global [0 x i8] zeroinitializer
    declare void @declared()
    define available_externally void @elsewhere() { ret void }
    define linkonce_odr hidden void @f() { ret void }
    """
    data = assemble(target * has_table + text, version)
    assert sorted(defined_symbols(data, "a.bc").in_ir) == ['@"a b"', "@f"]


def test_instructions_that_share_a_constant_with_an_initializer():
    cast = "i8* bitcast (i32* @g to i8*)"
    text = f"""@g = global i32 0
    @initialized = global {cast}
    declare void @callee(i8*)
    define i8* @with_phi() {{
      br label %next
    next:
      %p = phi i8* [ bitcast (i32* @g to i8*), %0 ]
      ret i8* %p
    }}
    define void @with_clause() personality i8* null {{
      invoke void @callee(i8* null) to label %done unwind label %pad
    pad:
      landingpad i32 catch {cast}
      br label %done
    done:
      ret void
    }}
    define void @with_call() {{
      call void @callee({cast})
      ret void
    }}"""
    data = assemble(text, 14)
    for name in ("@with_phi", "@with_clause", "@with_call"):
        assert "bitcast (i32* @g to i8*)" in parse_module(data, "a.bc").symbols[name].body
