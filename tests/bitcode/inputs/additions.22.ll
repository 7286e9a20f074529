; What LLVM 20 to 22 added.
@a = global i64 ptrtoaddr (ptr @a to i64)
@signed = global ptr ptrauth (ptr @a, i32 0, i64 0, ptr null, ptr @a)
@picked = ifunc void (), ptr @resolve, !custom !0

declare riscv_vls_cc(128) void @g(ptr captures(none), ptr captures(address_is_null, ret: address, provenance), ptr captures(ret: read_provenance) dead_on_return, i32 noext) memory(write, errnomem: read, target_mem1: none) sanitize_realtime sanitize_type nocreateundeforpoison

define ptr @resolve() {
  ret ptr null
}

define void @f(i32 %a, ptr %p, float %x) !dbg !3 {
    #dbg_declare_value(ptr %p, !4, !DIExpression(), !5)
  %1 = icmp samesign ult i32 %a, 1, !dbg !5
  %2 = fpext nnan float %x to double
  %3 = atomicrmw fminimum ptr %p, float %x monotonic
  %4 = ptrtoaddr ptr %p to i64
  %5 = add <vscale x 2 x i32> splat (i32 -1), zeroinitializer
  %6 = call ptr @resolve() [ "note"(metadata !"text", i32 %a, metadata !0) ], !dbg !5
  ret void
}

!llvm.dbg.cu = !{!1}
!llvm.module.flags = !{!0}
!others = !{!10, !11, !12, !13, !14, !15, !16, !17, !18, !19}
!0 = !{i32 2, !"Debug Info Version", i32 3}
!1 = distinct !DICompileUnit(sourceLanguageName: DW_LNAME_C_plus_plus, sourceLanguageVersion: 202002, file: !2)
!2 = !DIFile(filename: "a", directory: "b")
!3 = distinct !DISubprogram(name: "f", unit: !1, type: !DISubroutineType(types: null), keyInstructions: true)
!4 = !DILocalVariable(scope: !3)
!5 = !DILocation(line: 1, scope: !3, atomGroup: 9, atomRank: 2)
!10 = !DIBasicType(name: "b", size: 32, dataSize: 17, encoding: DW_ATE_signed, num_extra_inhabitants: 3, flags: DIFlagLittleEndian)
!11 = !DICompositeType(tag: DW_TAG_enumeration_type, size: !4, offset: 8, flags: DIFlagEnumClass, num_extra_inhabitants: 1, specification: !10, enumKind: DW_APPLE_ENUM_KIND_Closed)
!12 = !DICompositeType(tag: DW_TAG_array_type, baseType: !10, bitStride: i32 7)
!13 = !DIDerivedType(tag: DW_TAG_member, baseType: !10, size: !DIExpression(DW_OP_constu, 1), offset: !4)
!14 = !DISubrangeType(name: "r", scope: !1, file: !2, line: 1, size: 8, align: 16, flags: DIFlagArtificial, baseType: !10, lowerBound: i64 -7, upperBound: !4, stride: i64 0, bias: i64 3)
!15 = !DISubrangeType()
!16 = !DIFixedPointType(name: "x", size: 32, align: 8, encoding: DW_ATE_signed_fixed, flags: DIFlagArtificial, kind: Binary, factor: -4)
!17 = !DIFixedPointType(name: "y", size: 32, encoding: DW_ATE_unsigned_fixed, kind: Rational, numerator: -1, denominator: 36893488147419103233)
!18 = !DILabel(scope: !3, name: "l", file: !2, line: 1, column: 2, isArtificial: true, coroSuspendIdx: 0)
!19 = !DIFixedPointType(size: 8, encoding: DW_ATE_signed_fixed, kind: Decimal, factor: 0)
