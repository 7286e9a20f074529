import pytest

from linkplan.diagnostics import LinkplanError
from linkplan.ir.text.writer import module_text
from linkplan.journal.log import Log
from linkplan.link.linker import Linker
from linkplan.link.options import LinkOptions
from linkplan.load.dialects.harmonize import harmonize, link_in_one_dialect
from linkplan.load.libraries import folder_library
from linkplan.load.modules import open_input
from linkplan.toolchain.tools import Toolchain
from tests.llvm import assemble, need, normalized

NEW = "declare void @llvm.lifetime.start.p0(ptr)"
NO_TOOLS = Toolchain(allowed=False)
OLD_LAYOUT = 'target triple = "x86_64-pc-linux-gnu"\ntarget datalayout = "e-m:e-i64:64-S128"\n'
NEW_LAYOUT = OLD_LAYOUT.replace("-S128", "-i128:128-S128")


def module(text, name="old.ll"):
    return open_input(text.encode(), name)


def upgraded(text, beside=NEW, toolchain=NO_TOOLS, log=None):
    def read_first(inputs):
        module_text(inputs[0])
        return inputs[0]

    inputs = [module(text), module(beside, "new.ll")]
    return link_in_one_dialect(inputs, toolchain, log or Log(), read_first).module()


@pytest.mark.parametrize(
    ("text", "version"),
    [
        ("define i32 @f(i32* %p) { ret i32 0 }", None),
        ('@s = constant [9 x i8] c"#dbg_ ptr"', None),
        (
            'declare void @my.memory(i8) #0\nattributes #0 = { "memory(" }',
            None,
        ),
        ("declare void @f(ptr)", 15),
        ("declare void @f() #0\nattributes #0 = { memory(none) }", 16),
        ("define i8 @f(i8 %x) {\n  %r = or disjoint i8 %x, 1\n  ret i8 %r\n}", 18),
        ("declare void @f(ptr captures(none))", 21),
        (NEW, 22),
    ],
)
def test_marks_give_the_oldest_llvm_that_reads_the_text(text, version):
    assert module(text).version == version


def test_inputs_of_one_age_are_untouched_whatever_their_ident_says():
    lifetimes = "declare void @llvm.lifetime.start.p0(i64, ptr)\n"
    ident = '!llvm.ident = !{!0}\n!0 = !{!"clang version 22.1.0"}'
    for text in ("@a = global i8* null\n", lifetimes):
        inputs = [module(text + ident), module(text), module("")]
        assert list(map(id, harmonize(inputs, NO_TOOLS, Log()))) == list(map(id, inputs))


def test_typed_pointers_become_what_llvm_makes_of_them():
    text = """
    %"a*b" = type { %"a*b"*, <{ i8*, [2 x i32 (i8*, ...)*]* }>*,
                    <2 x i8 addrspace(1)* addrspace(2)*> }
    %struct.x.y = type { i8 }
    @text = constant [4 x i8] c"i8*\\00"
    @cast = global i8* bitcast (%"a*b"* (i8* (i8)*)* @f to i8*)
    @other = alias i8, bitcast (i8** @cast to i8*)
    declare <2 x %struct.x.y*> @llvm.ssa.copy.v2p0s_struct.x.ys(<2 x %struct.x.y*>)
    declare void @llvm.memset.p0i8.i64(i8*, i8, i64, i1)
    declare void @llvm.memset.p0i32.i64(i32*, i8, i64, i1)
    define %"a*b"* @f(i8* (i8)* %callback) {
      %held = alloca %"a*b"
      %bytes = call i8* %callback(i8 1), !note !0
      %words = bitcast i8*%bytes to i32*
      call void @llvm.memset.p0i8.i64(i8* %bytes, i8 0, i64 1, i1 false)
      call void @llvm.memset.p0i32.i64(i32* %words, i8 0, i64 4, i1 false)
      ret %"a*b"* %held
    }
    !0 = !{i8** @cast, !"i8*"}
    """
    ours = module_text(upgraded(text))
    assert "@llvm.ssa.copy.v2p0(" in ours
    assert ours.count("declare void @llvm.memset.p0.i64(") == 1
    assert sorted(normalized(ours, 19).splitlines()) == sorted(normalized(text, 19).splitlines())


@pytest.mark.parametrize(("pointer", "kept"), [("%cast", 2), ("%first", 2), ("%second", 0)])
def test_lifetime_markers_name_their_alloca_or_all_go(pointer, kept):
    ours = module_text(
        upgraded(f"""
        declare void @llvm.lifetime.start.p0i8(i64, i8*)
        declare void @llvm.lifetime.end.p0i8(i64, i8*)
        define void @f() {{
          %array = alloca [2 x i8]
          %cast = bitcast [2 x i8]* %array to i8*
          %first = getelementptr inbounds [2 x i8], [2 x i8]* %array, i64 0, i64 0
          %second = getelementptr inbounds [2 x i8], [2 x i8]* %array, i64 0, i64 1
          call void @llvm.lifetime.start.p0i8(i64 2, i8* nonnull {pointer})
          call void @llvm.lifetime.end.p0i8(i64 2, i8* %cast)
          ret void
        }}""")
    )
    assert ours.count(".p0(ptr %array)") == normalized(ours).count(".p0(ptr %array)") == kept


@pytest.mark.parametrize(
    "instruction", ["* ret void", "call void @llvm.dbg.label(metadata !{} ret void"]
)
def test_a_body_that_cannot_be_upgraded_is_invalid_ir(instruction):
    declarations = "@g = global i8* null\ndeclare void @llvm.dbg.label(metadata)\n"
    with pytest.raises(LinkplanError, match=r"old\.ll.*invalid-ir"):
        upgraded(f"{declarations}define void @f() {{\n  {instruction}\n}}")


def test_a_flags_old_behaviour_gives_way_to_the_new():
    flag = '!llvm.module.flags = !{!0}\n!0 = !{i32 %d, !"PIC Level", i32 2}'
    assert '!{i32 8, !"PIC Level", i32 2}' in module_text(upgraded(flag % 7, flag % 8))
    assert '!{i32 7, !"PIC Level", i32 2}' in module_text(upgraded(flag % 7, flag % 7))


@pytest.mark.parametrize(("type", "codes"), [("i64", []), ("i128", ["i128-alignment"])])
def test_the_newer_layout_is_taken_with_a_warning_if_i128_moves(type, codes):
    log = Log()
    result = upgraded(f"{OLD_LAYOUT}@not.i128 = global {{ i8, {type} }} undef", NEW_LAYOUT, log=log)
    assert "i128:128" in result.datalayout
    assert [found.code for found in log.warnings] == codes


REMOVED = """
@g = global i8 0
define i64 @f() { ret i64 zext (i32 ptrtoint (i8* @g to i32) to i64) }
!llvm.module.flags = !{!0}
!0 = !{i32 7, !"PIC Level", i32 2}
"""


def test_removed_syntax_goes_through_llvms_tools_and_keeps_its_places():
    need("llvm-as-14"), need("llvm-dis-22")
    result = upgraded(REMOVED, toolchain=Toolchain())
    assert "= zext i32" in normalized(module_text(result))
    assert result.symbols["@f"].origin[:2] == ("old.ll", 3)


def test_removed_syntax_matters_only_in_a_body_that_is_taken():
    source = module(f"{REMOVED}define i64 @harmless() {{ ret i64 1 }}")

    def linked(name, toolchain):
        log = Log()

        def link(inputs):
            log.warn(name)
            linker = Linker(inputs[0], log)
            linker.link(inputs[1:], LinkOptions(only_needed=True), None)
            return linker.finish()

        destination = module(f"{NEW}\ndeclare i64 {name}()", "new.ll")
        result = link_in_one_dialect([destination, source], toolchain, log, link)
        assert log.warnings == [name]  # a first attempt leaves nothing behind
        assert [type(event).__name__ for event in log.events].count("SourceLinked") == 1
        return normalized(module_text(result))

    assert "ret i64 1" in linked("@harmless", NO_TOOLS)
    need("llvm-as-14"), need("llvm-dis-22")
    assert "= zext i32" in linked("@f", Toolchain())


def test_without_the_tools_it_is_refused_naming_both_files_and_versions():
    with pytest.raises(LinkplanError) as caught:
        upgraded(REMOVED)
    assert caught.value.diagnostics[0].message == (
        "old.ll (LLVM 14 or earlier) has a `zext` constant expression, "
        "which cannot stand beside new.ll (LLVM 22 or later)"
    )


def test_a_library_and_its_destination_each_raise_the_other(tmp_path):
    typed = "@g = global i8* null"
    (tmp_path / "a.bc").write_bytes(assemble(typed, 14))
    library = folder_library("lib", tmp_path, "lib")
    for destination, expected in ((NEW, "ptr"), (typed, "i8*")):
        _, seen = harmonize([module(destination), library], NO_TOOLS, Log())
        assert seen.load("lib/a.bc").symbols["@g"].type == expected
    (tmp_path / "b.bc").write_bytes(assemble("@h = global i8 0", 22))
    raised, _ = harmonize([module(typed), folder_library("lib", tmp_path)], NO_TOOLS, Log())
    assert raised.symbols["@g"].type == "ptr"


def test_an_extension_that_is_newer_than_the_link_is_refused(tmp_path):
    for folder, text in {"server": "@g = global i8* null", "ext": "@e = global ptr null"}.items():
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "a.ll").write_text(text)
    (seen,) = harmonize([folder_library("lib", tmp_path / "server", "server")], NO_TOOLS, Log())
    with pytest.raises(LinkplanError, match=r"ext/a\.ll is of LLVM 15 .* server/a\.ll \(LLVM 14"):
        seen.sibling("ext").load("ext/a.ll")
