"""LLVM reads from our bitcode what it reads from the text, and so does our own reader."""

import re
import struct
from pathlib import Path

import pytest

import linkplan
from linkplan import parse_module
from linkplan.bitcode.reading.symtab import defined_symbols
from linkplan.ir.tables.opcodes import OPCODES
from tests.bitcode.oracle import listing
from tests.bitcode.random_modules import random_module
from tests.bitcode.test_reading import DIALECTS, POSTGRES
from tests.llvm import assemble, tool

INPUTS = Path(__file__).parent / "inputs"


def printed(bitcode, version):
    """But for what depends on the file's name and on the order of uses."""
    text = tool(f"llvm-dis-{version}", "-o", "-", stdin=bitcode).decode("latin-1")
    return re.sub(r"(?m) *; preds.*|^source_filename.*\n", "", text).split("\n")


def assert_means_the_same(text, version):
    ours = linkplan.module_bitcode(linkplan.parse_module(text))
    assert printed(ours, version) == printed(assemble(text, version), version)


@pytest.mark.parametrize(("name", "version"), DIALECTS)
def test_every_record(name, version):
    text, written_for = (INPUTS / name).read_bytes(), int(name.split(".")[1])
    if "expressions" not in name:  # there LLVM prints what it cannot parse
        text = tool(f"llvm-dis-{version}", "-o", "-", stdin=assemble(text, written_for))
    assert_means_the_same(re.sub(rb'[gs]etter: "\w+", ', b"", text), version)


OPERANDS_BY_FORM = {
    "unary": "{type} poison",
    "binary": "{type} poison, poison",
    "cast": "{type} poison to {result}",
    "compare": "ult {type} poison, poison",
    "getelementptr": "i8, ptr null, i8 1",
    "phi": "float [poison, %0]",
    "select": "i1 true, float poison, float poison",
    "call": "float null()",
}
CAST_TYPES = {
    "trunc": ("i64", "i8"), "zext": ("i8", "i64"), "sext": ("i8", "i64"),
    "fptrunc": ("double", "half"), "fpext": ("half", "double"), "bitcast": ("i32", "float"),
    "addrspacecast": ("ptr", "ptr addrspace(1)"),
}  # fmt: skip
SCALARS = {"": "i64", "integer": "i64", "float": "float", "pointer": "ptr"}


def test_every_opcode_and_flag_of_the_table_survives_bitcode():
    """The writer may have no field for a new flag, and the reader no name for a new opcode."""
    lines = []
    in_inputs = "".join(file.read_text() for file in INPUTS.glob("*.ll"))
    in_inputs = in_inputs.replace("call void @llvm.dbg.", "#dbg_")  # as a later LLVM prints them
    for name, row in OPCODES.items():
        if not row.flags.codes and not row.takes and row.form != "cast":
            assert re.search(rf"(?m)^ +(\S+ = )?{name}\b", in_inputs), f"no input has a `{name}`"
            continue
        type, result = CAST_TYPES.get(name, (SCALARS[row.takes], SCALARS[row.gives]))
        operands = OPERANDS_BY_FORM[row.form].format(type=type, result=result)
        lines += [f"{name} {flag} {operands}" for flag in ("", *row.flags.codes)]
    text = "".join(
        f"define void @f{number}() {{\n  br label %1\n1:\n  %2 = {line}\n  ret void\n}}\n"
        for number, line in enumerate(lines)
    )
    assert_means_the_same(text, 22)
    ours = linkplan.module_text(linkplan.parse_module(assemble(text, 22)))
    assert printed(assemble(ours, 22), 22) == printed(assemble(text, 22), 22)


@pytest.mark.parametrize("version", [14, 22])
def test_a_propertys_accessors_which_older_llvms_swap_on_each_reading(version):
    text = '!n = !{!0}\n!0 = !DIObjCProperty(setter: "set", getter: "get")'
    bitcode = linkplan.module_bitcode(linkplan.parse_module(text))
    ours, theirs = (tool(f"opt-{version}", "-S", stdin=one) for one in (bitcode, text))
    assert ours.splitlines()[-1] == theirs.splitlines()[-1]


TYPED_BY_HAND = r"""
%t = type { i8, %t*, [0 x i32] }
@member = global i8 extractvalue ({ i32, [2 x i8] } { i32 1, [2 x i8] c"ab" }, 1, 1)
@changed = global { i32, i8 } insertvalue ({ i32, i8 } zeroinitializer, i8 7, 1)
@empty = global [0 x i32] []
@"odd %name!1" = global i128 -170141183460469231731687303715884105728
@table = global [3 x i16] [i16 -1, i16 0, i16 65535]
@jump = global i8* blockaddress(@"f%1", %3)
declare i32 @g(i32, ...) readnone
declare void @llvm.memcpy.p0i8.p0i8.i64(i8* nocapture, i8* nocapture readonly, i64, i1)
%by.value = type { i8, void (%by.value*)* }
declare void @first(%by.value)
declare void @second(%by.value)
declare i32 @llvm.ctlz.i32(i32)
attributes #0 = { nounwind align=16 }

define i32 @"f%1"(i32, i8* %p) #0 !dbg !3 {
  %slot = alloca i128   store i128 1,
      i128* %slot
  call i32 (i32, ...) @g(i32 1, i8* null, i32 %0) br label %3
  atomicrmw add i128* %slot, i128 1 seq_cst
  call void asm "mov %eax, 1 # !0", ""(), !custom !{!{!0}, !"!1", i8* null}
  %n = call i32 @llvm.ctlz.i32(i32 5), !dbg !DILocation(line: 2, scope: !3)
  ret i32 %n
}
!llvm.module.flags = !{!0}
!llvm.dbg.cu = !{!1}
!0 = !{i32 2, !"Debug Info Version", i32 3}
!1 = distinct !DICompileUnit(language: 12, file: !2)
!2 = !DIFile(filename: "a", directory: "a: 1, !2")
!3 = distinct !DISubprogram(name: "f", unit: !1, isLocal: true, isOptimized: true, virtuality: 1)
"""


@pytest.mark.parametrize("version", [14, 22])
def test_text_as_people_type_it_and_as_llvm_upgrades_it(version):
    text = (
        TYPED_BY_HAND if version == 14 else re.sub(".*(extract|insert)value .*", "", TYPED_BY_HAND)
    )
    assert_means_the_same(text.replace("i32] []", "i32] zeroinitializer", version > 14), version)


def test_a_missing_alignment_is_that_of_the_layout_as_written():
    text = """
    target datalayout = "e-m:e-i64:64-f80:128-n8:16:32:64-S128"
    target triple = "x86_64-unknown-linux-gnu"
    define i128 @f(ptr %p) {
      %x = load i128, ptr %p
      ret i128 %x
    }"""
    assert_means_the_same(text, 22)


@pytest.mark.parametrize("version", [16, 19, 22])
def test_an_access_without_a_location_goes_for_all_that_the_reader_knows(version):
    assert_means_the_same("declare void @f() memory(read, argmem: write)", version)


@pytest.mark.parametrize("seed", range(25))
def test_what_is_written_is_read_back(seed):
    module = linkplan.parse_module(random_module(seed))
    read_back = parse_module(linkplan.module_bitcode(module), "a.bc")
    assert listing(read_back) == listing(module)


def test_llvm_agrees_on_random_modules():
    for seed in range(3):
        assert_means_the_same(random_module(seed), 22)


def test_the_bytes_are_the_same_for_any_number_of_workers(project):
    project.write("a.ll", random_module(1, functions=400, most_blocks=1))
    for jobs in (1, 3):
        assert project.linkplan("link", "-j", jobs, "a.ll", "-o", f"{jobs}.bc").status == 0
    assert Path("1.bc").read_bytes() == Path("3.bc").read_bytes()


def test_postgresql_is_read_back_and_is_no_larger_than_llvms():
    if not POSTGRES.is_dir():
        pytest.skip("PostgreSQL's bitcode is not installed")
    path = POSTGRES / "executor/execExprInterp.bc"
    module = linkplan.read_module(path)
    ours = linkplan.module_bitcode(module)
    read_back = parse_module(ours, "a.bc")
    assert read_back.version == module.version and listing(read_back) == listing(module)
    assert len(ours) < len(assemble(linkplan.module_text(module), module.version))


@pytest.mark.parametrize(
    "triple",
    ["x86_64-apple-macosx14", "arm64-apple-ios", "thumbv7-apple-ios", "i686-apple-darwin"],
)
def test_apple_targets_get_the_wrapper(triple):
    text = f'target triple = "{triple}"\ndefine void @f() {{ ret void }}'
    ours, theirs = linkplan.module_bitcode(linkplan.parse_module(text)), assemble(text)
    assert (ours[:12], ours[16:20]) == (theirs[:12], theirs[16:20])
    assert 0 <= len(ours) - 20 - struct.unpack_from("<I", ours, 12)[0] < 16 and not len(ours) % 16
    assert printed(ours, 22) == printed(theirs, 22)


def test_a_library_of_our_bitcode_is_indexed():
    text = "@v = global i8 0\ndeclare void @g()\ndefine internal void @h() { ret void }"
    data = linkplan.module_bitcode(linkplan.parse_module(text))
    assert defined_symbols(data, "a.bc").in_ir == ["@v"]


def test_a_line_break_inside_a_symbols_type():
    assert_means_the_same("@a = alias void\n  (), ptr @f\ndefine void @f() { ret void }", 22)


def test_nodes_of_one_shape_keep_their_own_strings_and_numbers():
    names = ["a", "", "{0}", "!7, line: 3)", "01", "\\00\\01"]
    text = f"!all = !{{{', '.join(f'!{n}' for n in range(3 * len(names)))}}}\n"
    for n, name in enumerate(names):
        text += f"""
        !{3 * n} = !{{!"{name}", i32 {n % 2}, !{3 * n + 1}, !{{}}}}
        !{3 * n + 1} = !DIBasicType(name: "{name}", size: {10**n}, align: {n})
        !{3 * n + 2} = !DIFile(filename: "{name}", directory: "{names[n - 1]}")"""
    assert_means_the_same(text, 22)
