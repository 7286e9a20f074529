"""Bitcode is read by its content: from old LLVMs, vendors', other writers and later versions."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from linkplan import module_text, parse_module
from linkplan.bitcode.reading.reader import producer_version
from linkplan.bitcode.reading.symtab import defined_symbols
from tests.bitcode.forging import bitcode, block, record, refusal, signed_by
from tests.bitcode.oracle import assert_reads_as_llvm_dis, listing
from tests.llvm import assemble, execute, need, normalized, tool
from tests.project import ENVIRONMENT

OLD = Path(__file__).parent / "old"
NEEDS_LLVM_DIS = OLD / "templates-3.8-g.bc"
NATIVE = sorted(set(OLD.glob("*.bc")) - {NEEDS_LLVM_DIS})


def lines(text):
    """Whatever their order, since LLVM declares an intrinsic anew when it upgrades it."""
    text = re.sub(r"(?m)^(;|source_filename).*|#[0-9]+|tail ", "", text)
    return sorted(line for line in text.splitlines() if line)


@pytest.mark.parametrize("path", NATIVE, ids=lambda path: path.name)
def test_it_means_to_llvm_what_the_bitcode_does(path):
    ours = normalized(module_text(parse_module(path.read_bytes(), path.name)).encode("latin-1"))
    # Text keeps an old data layout, which reading bitcode updates; so both go through both.
    theirs = normalized(tool("llvm-dis-22", path, "-o", "-"))
    assert lines(ours) == lines(theirs)


@pytest.mark.parametrize("name", ["program-3.8.bc", "program-5-g.bc", "program-10-g.bc"])
@pytest.mark.parametrize("version", [14, 22])
def test_it_links_with_a_newer_module_and_runs(project, monkeypatch, name, version):
    monkeypatch.setenv("LINKPLAN_LLVM_PATH", str(project.folder))
    project.write("new.c", "void copy(char *a, char *b, long n) { __builtin_memcpy(a, b, n); }")
    tool(f"clang-{version}", "-fPIC", "-g", "-c", "-emit-llvm", "new.c")
    done = project.linkplan("link", "new.bc", OLD / name, "-S", "-o", "all.ll")
    assert done.status == 0, done.err
    assert execute(project.read("all.ll"), project.folder, version).stdout == "26 1\n"


def test_a_dwarf_name_follows_the_newest_input(project):
    for version in (14, 22):
        flags = f"-xcl --target=spir64 -cl-no-stdinc -g -c -emit-llvm - -o {version}.bc"
        tool(f"clang-{version}", *flags.split(), stdin=f"kernel void k{version}() {{}}")
    linked = project.linkplan("link", "-S", "14.bc", "22.bc").out
    assert "cc: DW_CC_LLVM_DeviceKernel" in normalized(linked)


def test_names_without_a_string_table():
    data = (OLD / "program-3.8.bc").read_bytes()
    assert producer_version(data, "a.bc") == 13
    assert {"@main", "@other_name", "@level"} < set(defined_symbols(data, "a.bc").in_ir)


def test_a_constructor_without_its_third_field():
    types = [record(7, 32), record(2), record(21, 0, 1), record(8, 2, 0), record(18, 0, 0, 3)]
    data = bitcode(
        record(1, 1),
        block(17, *types, record(11, 1, 4)),
        record(7, 5, 2, 5, 2, 0, 0),
        block(
            11,
            *[record(1, 0), record(4, 14), record(1, 3), record(2)],
            *[record(1, 4), record(7, 1, 2), record(1, 5), record(7, 3)],
        ),
        block(14, record(1, 0, *b"llvm.global_ctors")),
        producer=b"LLVM3.8.0",
    )
    entry = "{ i32, void ()*, i8* }"
    constructors = parse_module(data, "a.bc").symbols["@llvm.global_ctors"]
    assert constructors.type == f"[1 x {entry}]"
    assert constructors.body == f"[{entry} {{ i32 7, void ()* null, i8* null }}]"


@pytest.mark.parametrize(
    ("producer", "version"),
    [
        (b"APPLE_1_1500.3.9.4_0", 16),
        (b"APPLE_1_1700.0.13.3_0", 19),
        (b"Intel.oneAPI.DPCPP.Compiler_2025.0.0", 22),
        (b"LLVM23.0.0git", 22),
    ],
)
def test_another_name_on_known_records(producer, version):
    data = assemble("declare void @f(ptr) memory(read, argmem: write)", version)
    renamed = signed_by(producer, data)
    assert listing(parse_module(renamed, "a.bc")) == listing(parse_module(data, "a.bc"))
    assert parse_module(renamed, "a.bc").version == producer_version(renamed, "a.bc") == version


@pytest.mark.parametrize(("written_by", "signed"), [(19, b"LLVM22.1.0"), (22, b"LLVM19.1.0")])
def test_memory_is_decoded_by_its_own_version(written_by, signed):
    data = signed_by(signed, assemble("declare void @f() memory(read, argmem: write)", written_by))
    module = parse_module(data, "a.bc")
    assert module.attribute_groups[module.symbols["@f"].attributes] == "memory(read, argmem: write)"


def test_a_later_version_of_memory():
    group = block(10, record(3, 1, 0xFFFFFFFF, 1, 86, 9 << 56))
    assert "`memory`" in refusal(bitcode(group, producer=b"LLVM30.1.0")).message


def printed_by(script):
    """In a process of its own, since much is derived from the tables as modules are imported."""
    command = [sys.executable, "-c", script]
    return subprocess.check_output(command, env=os.environ | ENVIRONMENT, text=True)


NEW_FIELD = """
from linkplan.ir.tables.debug_info import NODE_KINDS, Field
NODE_KINDS["DIAssignID"].fields["weight"] = Field("weight", 3, "unsigned")
import linkplan
print(linkplan.read_module("a.bc").metadata["!0"])
"""


def test_a_later_debug_field_takes_one_row(project):
    nodes = block(15, record(47, 1, 0, 5), record(4, *b"a"), record(10, 0))
    data = bitcode(nodes, producer=b"LLVM23.1.0")
    assert "`!DIAssignID` with 3 fields" in refusal(data).message
    project.write("a.bc", data)
    assert printed_by(NEW_FIELD) == "distinct !DIAssignID(weight: 5)\n"


NEW_ATTRIBUTES = """
import sys
from linkplan.ir.tables.attributes import ATTRIBUTES, FUNCTION, PARAMETER, AttributeKind
ATTRIBUTES["gentle"] = AttributeKind("gentle", 200, FUNCTION, since=22)
ATTRIBUTES["padded"] = AttributeKind("padded", 201, PARAMETER, "bytes", "pointer", since=22)
from linkplan.cli import main
sys.exit(main(["link", "a.ll", "-o", "a.bc"]) or main(["link", "-S", "a.bc"]))
"""


def test_a_later_attribute_takes_one_row(project, monkeypatch):
    monkeypatch.setenv("LINKPLAN_LLVM_PATH", str(project.folder))
    project.write("a.ll", "define void @f(ptr padded(8) %p) gentle { ret void }")
    text = printed_by(NEW_ATTRIBUTES)
    assert "define void @f(ptr padded(8) %p) #0 {" in text
    assert "attributes #0 = { gentle }" in text
    assert "unknown attribute 20" in project.linkplan("link", "-S", "a.bc").err


def test_the_rest_goes_through_llvm_dis(project):
    need("llvm-dis-14")
    assert project.linkplan("link", NEEDS_LLVM_DIS, "-S", "-o", "a.ll").status == 0
    assert 'name: "Row<char, 3>"' in normalized(project.read("a.ll"), 14)


def test_a_library_member_goes_through_llvm_dis(project):
    need("llvm-dis-14")
    without_producer = b"BC\xc0\xde" + signed_by(b"", assemble("@g = global i8 7", 14))[20:]
    project.write("library/old.bc", without_producer)
    project.write("main.ll", "@g = external global i8\n@p = global i8* @g")
    project.plan("""
        libraries: {old: {dir: library}}
        modules: {app: main.ll}
        edges: [{from: old, to: app, only-needed: true}]
        outputs: [{module: app, file: app.ll}]
    """)
    done = project.run()
    assert done.status == 0, done.err
    assert "@g = global i8 7" in project.read("out/app.ll")


def with_old_select():
    """Signed by an LLVM that we know. In `f`'s body is a record that only LLVM still reads."""
    need("llvm-dis-14")
    types = block(17, record(1, 2), record(7, 1), record(21, 0, 0, 0))
    header = record(8, 1, *[0] * 14)
    body = block(12, record(1, 1), record(5, 1, 1, 1), record(10, 1))
    return bitcode(record(1, 1), types, header, body, block(14, record(1, 0, *b"f")),
                   producer=b"LLVM3.9.0")  # fmt: skip


USES_F = "declare i1 @f(i1)\n@p = global i1 (i1)* @f"
SELECT = "%2 = select i1 %0, i1 %0, i1 %0"


@pytest.mark.parametrize(
    ("command", "printed"),
    [
        ("link -S old.bc", SELECT),
        ("link -S -j2 --cache-dir cache main.ll old.bc", SELECT),
        ("link -S --only-needed main.ll old.bc", SELECT),
        ("extract old.bc f", SELECT),
        ("symbols old.bc", "external  f"),
        ("why old.bc f", "old.bc"),
        ("diff old.bc old.bc", ""),
        ("verify old.bc", ""),
    ],
)
def test_a_record_that_is_met_late_goes_through_llvm_dis(project, command, printed):
    project.write("old.bc", with_old_select())
    project.write("main.ll", USES_F)
    done = project.linkplan(*command.split())
    assert done.status == 0 and "warning" not in done.err
    assert printed in done.out


def test_a_record_that_is_met_late_in_a_pipe(project):
    link = project.start("link", "-S", "-", stdin=subprocess.PIPE)
    assert link.communicate(with_old_select())[0].decode().count(SELECT) == 1


def test_a_record_that_is_met_late_in_a_library(project):
    project.write("library/old.bc", with_old_select())
    project.write("main.ll", USES_F)
    project.plan("""
        libraries: {old: {dir: library}}
        modules: {app: main.ll}
        edges: [{from: old, to: app, only-needed: true}]
        outputs: [{module: app, file: app.ll}]
    """)
    assert "unsupported-bitcode" in project.run("--no-tools").err
    assert "unsupported-bitcode" in project.linkplan("why", "library/old.bc", "f", "--no-tools").err
    for _ in ("cold", "cached"):
        assert project.run().status == 0
        assert SELECT in project.read("out/app.ll")


def test_old_nvvm_intrinsics_expand_as_they_do_from_bitcode(project):
    calls = "%1 = call i32 @llvm.nvvm.abs.i(i32 %x)\n%2 = call i32 @llvm.nvvm.abs.i(i32 %1)"
    project.write("math.ll", f"""
        target triple = "nvptx64-nvidia-gpulibs"
        declare i32 @llvm.nvvm.abs.i(i32)
        define i32 @f(i32 %x) {{\n{calls}\nret i32 %2\n}}
    """)  # fmt: skip
    assert "%neg = sub i32 0, %x" in normalized(project.linkplan("link", "-S", "math.ll").out)


def test_without_llvm_dis_the_error_names_the_record_and_the_cure(project, monkeypatch):
    monkeypatch.setenv("LINKPLAN_LLVM_PATH", str(project.folder))
    done = project.linkplan("link", NEEDS_LLVM_DIS, "-S", "-o", "a.ll")
    assert done.status == 1
    for words in ("unsupported-bitcode", "!DICompositeType", "LLVM3.8.1", "`llvm-dis` is needed"):
        assert words in done.err


@pytest.mark.parametrize(
    ("version", "flags", "source"),
    [
        (22, "-xc -g", 'struct Größe { int ä; } g __attribute__((section("é"))); asm("# ñ");'),
        (14, "-xcl --target=spir64 -cl-no-stdinc -g", "kernel void k(global int *p) { *p = 1; }"),
        (
            14,
            "-xc --target=avr -mmcu=atmega328 -nostdlib -w",
            "int f(int n) { static void *t[] = {&&x, &&y}; goto *t[n]; x: return 1; y: return 2; }",
        ),
    ],
    ids=["bytes above 127", "a DWARF name that has changed", "a cast between address spaces"],
)
def test_what_clang_writes_for_other_languages_and_targets(version, flags, source):
    arguments = [*flags.split(), "-c", "-emit-llvm", "-", "-o", "-"]
    assert_reads_as_llvm_dis(tool(f"clang-{version}", *arguments, stdin=source), version)
