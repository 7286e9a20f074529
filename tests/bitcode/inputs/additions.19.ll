; What LLVM 17 to 19 added.
@a = global [4 x ptr] zeroinitializer, code_model "large"
@inside = global ptr getelementptr inbounds nuw inrange(-8, 16) (i8, ptr @a, i64 8)
@signed = global [3 x ptr] [ptr ptrauth (ptr @a, i32 0), ptr ptrauth (ptr @a, i32 1, i64 7), ptr ptrauth (ptr @a, i32 2, i64 0, ptr @signed)]

declare preserve_nonecc range(i8 -3, 5) i8 @g(float nofpclass(nan pinf nzero sub), i128 range(i128 -1, 18446744073709551617), ptr writable dead_on_unwind initializes((-4, 0), (8, 12))) optdebug

define void @f(i32 %a, ptr %p) !dbg !3 {
  %slot = alloca i32, !DIAssignID !6
    #dbg_assign(i32 %a, !4, !DIExpression(), !6, ptr %slot, !DIExpression(DW_OP_deref), !5)
    #dbg_value(i32 %a, !4, !DIExpression(DW_OP_LLVM_extract_bits_sext, 1, 2), !5)
  %1 = or disjoint i32 %a, 1
  %2 = zext nneg i32 %1 to i64
  %3 = trunc nuw nsw i64 %2 to i8
  %4 = uitofp nneg i8 %3 to float
  %5 = getelementptr nusw nuw i8, ptr %p, i64 %2
  ret void
}

!llvm.dbg.cu = !{!1}
!llvm.module.flags = !{!0}
!0 = !{i32 2, !"Debug Info Version", i32 3}
!1 = distinct !DICompileUnit(language: DW_LANG_Zig, file: !2, nameTableKind: Apple)
!2 = !DIFile(filename: "a", directory: "b", source: "")
!3 = distinct !DISubprogram(name: "f", unit: !1, type: !DISubroutineType(types: null), targetFuncName: "t")
!4 = !DILocalVariable(scope: !3, type: !7)
!5 = !DILocation(line: 1, scope: !3)
!6 = distinct !DIAssignID()
!7 = !DIDerivedType(tag: DW_TAG_LLVM_ptrauth_type, baseType: null, ptrAuthKey: 2, ptrAuthIsAddressDiscriminated: true, ptrAuthExtraDiscriminator: 1234, ptrAuthIsaPointer: false, ptrAuthAuthenticatesNullValues: true)
