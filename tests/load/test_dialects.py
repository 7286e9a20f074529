import pytest

from linkplan import LinkplanError, import_into, link_into, module_text, open_library, parse_module
from tests.link.linking import entities
from tests.llvm import assemble, execute, normalized, tool

NEW = "declare void @llvm.lifetime.start.p0(ptr)"
OLD_LAYOUT = 'target triple = "x86_64-pc-linux-gnu"\ntarget datalayout = "e-m:e-i64:64-S128"\n'
NEW_LAYOUT = OLD_LAYOUT.replace("-S128", "-i128:128-S128")


def module(text, name="old.ll"):
    return parse_module(text, name)


def upgraded(text, beside=NEW):
    return link_into(module(text), module(beside, "new.ll")).module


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
def test_syntax_gives_the_oldest_llvm_that_reads_the_text(text, version):
    assert module(text).version == version


def test_inputs_of_one_age_are_untouched_whatever_their_ident_says():
    lifetimes = "declare void @llvm.lifetime.start.p0(i64, ptr)\n"
    ident = '!llvm.ident = !{!0}\n!0 = !{!"clang version 22.1.0"}'
    for text in ("@a = global i8* null\n", lifetimes):
        assert text.strip() in module_text(upgraded(text + ident, beside=""))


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
    old = module(f"{OLD_LAYOUT}@not.i128 = global {{ i8, {type} }} undef")
    result = link_into(old, module(NEW_LAYOUT, "new.ll"))
    assert "i128:128" in result.module.datalayout
    assert [found.code for found in result.warnings] == codes


@pytest.mark.parametrize(
    "use",
    [
        "@g = global { i64, i128 } { i64 1, i128 7 }",
        "@g = global [1 x { i64, i128 }] [{ i64, i128 } { i64 1, i128 7 }]",
        "define void @f(ptr %p) {\n%v = load volatile { i64, i128 }, ptr %p\nret void }",
        "define void @f(ptr %p) {\nstore { i64, i128 } undef, ptr %p\nret void }",
        "@a = external global i8\n"
        "@g = global ptr getelementptr inbounds ({ i64, i128 }, ptr @a, i32 0, i32 1)",
    ],
)
def test_an_unnamed_struct_in_memory_that_i128_would_move_is_refused(use):
    with pytest.raises(LinkplanError, match="uses i128"):
        link_into(module(OLD_LAYOUT + use), module(NEW_LAYOUT, "new.ll"))


def test_a_struct_with_i128_that_is_only_a_value_has_no_layout_to_lose():
    value = "define { i128, i1 } @f() { ret { i128, i1 } { i128 1, i1 true } }"
    result = link_into(module(OLD_LAYOUT + value), module(NEW_LAYOUT, "new.ll"))
    assert [found.code for found in result.warnings] == ["i128-alignment"]


ADDRESS = "i32 ptrtoint (i8* @g to i32)"
DEBUG_INFO = """
    !llvm.dbg.cu = !{!0}
    !llvm.module.flags = !{!1}
    !0 = distinct !DICompileUnit(language: DW_LANG_C, file: !2, emissionKind: FullDebug)
    !1 = !{i32 2, !"Debug Info Version", i32 3}
    !2 = !DIFile(filename: "a.c", directory: "")
    !3 = distinct !DISubprogram(name: "f", type: !DISubroutineType(types: !{}), unit: !0)
    !4 = !DILocalVariable(name: "v", scope: !3)
    !5 = !DILocation(line: 1, scope: !3)"""
RETIRED = {
    "expressions": f"""
        declare i64 @llvm.ctpop.i64(i64)
        define i64 @f(i64* %p) {{
          store i64 add (i64 mul (i64 zext ({ADDRESS} to i64), i64 3), i64 1), i64* %p
          %n = call i64 @llvm.ctpop.i64(i64 sext ({ADDRESS} to i64))
          ret i64 %n
        }}
        !named = !{{!0}}
        !0 = !{{i64 zext ({ADDRESS} to i64), i8* @g}}""",
    "masked": """
        declare <2 x i64> @llvm.masked.gather.v2i64.v2p0i64(<2 x i64*>, i32, <2 x i1>, <2 x i64>)
        declare void @llvm.masked.store.v2i64.p0v2i64(<2 x i64>, <2 x i64>*, i32 immarg, <2 x i1>)
        define void @f(<2 x i64>* %p, <2 x i1> %m, <2 x i64*> %q) {
          %v = call <2 x i64> @llvm.masked.gather.v2i64.v2p0i64(<2 x i64*> %q, i32 0, <2 x i1> %m,
                                                                <2 x i64> undef)
          call void @llvm.masked.store.v2i64.p0v2i64(<2 x i64> %v, <2 x i64>* nonnull %p, i32 8,
                                                     <2 x i1> %m)
          ret void
        }""",
    "mmx": """
        %pair = type { x86_mmx, i8 }
        @x86_mmx = global %pair undef
        declare x86_mmx @llvm.x86.mmx.padd.b(x86_mmx, x86_mmx)
        define x86_mmx @f(x86_mmx %x) {
          %y = call x86_mmx @llvm.x86.mmx.padd.b(x86_mmx %x, x86_mmx %x)
          ret x86_mmx %y
        }""",
    "callbr": """
        define i32 @f(i32 %x) {
          %r = callbr i32 asm "jmp ${2:l}", "=r,r,i,i,~{flags}"(i32 %x, i8* blockaddress(@f, %b),
              i8* blockaddress(@f, %c)) to label %a [label %b, label %c]
        a: ret i32 %r
        b: ret i32 1
        c: ret i32 2
        }""",
    "exclusive": """
        declare i32 @llvm.aarch64.stxr.p0i16(i64, i16*)
        define i32 @f(i16* %p) {
          %r = call i32 @llvm.aarch64.stxr.p0i16(i64 1, i16* %p)
          ret i32 %r
        }""",
    "dbg.addr": f"""
        declare void @llvm.dbg.addr(metadata, metadata, metadata)
        declare void @llvm.dbg.value(metadata, metadata, metadata)
        define void @f(i8* %p) !dbg !3 {{
          call void @llvm.dbg.addr(metadata i8* %p, metadata !4, metadata !DIExpression()), !dbg !5
          call void @llvm.dbg.addr(metadata i8* %p, metadata !4,
              metadata !DIExpression(DW_OP_plus_uconst, 1, DW_OP_LLVM_fragment, 0, 8)), !dbg !5
          call void @llvm.dbg.value(metadata i64 zext ({ADDRESS} to i64), metadata !4,
              metadata !DIExpression()), !dbg !5
          ret void
        }}{DEBUG_INFO}""",
}


@pytest.mark.parametrize("name", RETIRED)
def test_retired_syntax_becomes_what_llvms_bitcode_reader_makes_of_it(name):
    old = assemble(f"@g = global i8 0\n{RETIRED[name]}", 14)
    theirs = tool("llvm-dis-22", "-o", "-", stdin=old).decode()
    ours = module_text(upgraded(old))
    assert entities(unnamed(ours), 22) == entities(unnamed(theirs), 22)


def unnamed(text):
    passes = "-passes=strip-dead-prototypes"
    return tool("opt-22", "-S", passes, "--discard-value-names", stdin=assemble(text)).decode()


def test_a_retired_expression_in_a_phi_and_an_indirect_asm_operand_still_run(tmp_path):
    ours = upgraded(f"""
        @g = global i8 0, align 8
        define i32 @main() {{
          %cell = alloca i32
          call void asm "movl $$6, $0", "=*m"(i32* %cell)
          %six = load i32, i32* %cell
          switch i32 %six, label %3 [i32 6, label %1  i32 7, label %1]
        1:
          %2 = phi i32 [or (i32 lshr (i32 shl ({ADDRESS}, i32 29), i32 3), i32 1), %0],
                       [or (i32 lshr (i32 shl ({ADDRESS}, i32 29), i32 3), i32 1), %0]
          %sum = add i32 %2, %six
          ret i32 %sum
        3:
          ret i32 0
        }}""")
    assert execute(module_text(ours), tmp_path).returncode == 7


def test_a_retired_expression_in_an_initializer_is_refused_only_if_that_is_taken():
    old = module(f"@g = global i8 0\n@wide = global i64 zext ({ADDRESS} to i64)")

    def taking(name):
        new = module(f"{NEW}\n{name} = external global i8", "new.ll")
        return link_into(new, old, only_needed=True).module

    assert taking("@g").symbol_names(defined=True) == ["g"]
    with pytest.raises(LinkplanError) as caught:
        taking("@wide")
    assert str(caught.value).startswith(
        "old.ll:2: error[mixed-dialects]: `wide` needs a `zext` constant expression, which "
        "old.ll (LLVM 14 or earlier) can have and new.ll (LLVM 22 or later) cannot"
    )


def test_a_library_and_its_destination_each_raise_the_other(tmp_path):
    typed = "@g = global i8* null"
    (tmp_path / "a.bc").write_bytes(assemble(typed, 14))
    library = open_library(tmp_path)
    for destination, expected in ((NEW, "ptr"), ("@own = global i8* null", "i8*")):
        assert (
            link_into(module(destination), library, symbols=["g"]).module.symbols["@g"].type
            == expected
        )
    (tmp_path / "b.bc").write_bytes(assemble("@h = global i8 0", 22))
    assert link_into(module(typed), open_library(tmp_path)).module.symbols["@g"].type == "ptr"


def test_an_extension_that_is_newer_than_the_link_is_refused(tmp_path):
    files = {"server": "@g = global i8* null", "ext": "define ptr @e() { ret ptr null }"}
    for folder, text in files.items():
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "a.ll").write_text(text)
    query = module('declare i8* @"pgextern.$libdir/ext.e"()')
    with pytest.raises(LinkplanError, match=r"ext/a\.ll is of LLVM 15 .* \(LLVM 14"):
        import_into(query, open_library(tmp_path / "server"))
