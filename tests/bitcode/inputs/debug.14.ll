; Every field of every debug info node that LLVM 14 has.
@g = global i32 0, !dbg !30

define void @f(i32 %a, i32 %b) !dbg !10 {
  call void @llvm.dbg.value(metadata i32 %sum, metadata !11, metadata !DIExpression()), !dbg !12
  call void @llvm.dbg.value(metadata !DIArgList(i32 %a, i32 7), metadata !11, metadata !DIExpression(DW_OP_LLVM_arg, 0, DW_OP_LLVM_arg, 1, DW_OP_plus, DW_OP_LLVM_convert, 32, DW_ATE_signed, DW_OP_lit0, DW_OP_plus, DW_OP_stack_value, DW_OP_LLVM_fragment, 0, 8)), !dbg !12
  %sum = add i32 %a, %b, !dbg !12
  %slot = alloca i32
  call void @llvm.dbg.declare(metadata i32* %slot, metadata !11, metadata !DIExpression(DW_OP_plus_uconst, 4)), !dbg !12
  call void @llvm.dbg.value(metadata i32 %sum, metadata !11, metadata !DIExpression()), !dbg !12
  call void @llvm.dbg.value(metadata !{}, metadata !11, metadata !DIExpression()), !dbg !12
  call void @llvm.dbg.label(metadata !13), !dbg !12
  ret void, !dbg !DILocation(line: 0, scope: !15, inlinedAt: !16, isImplicitCode: true)
}

declare void @llvm.dbg.value(metadata, metadata, metadata)
declare void @llvm.dbg.declare(metadata, metadata, metadata)
declare void @llvm.dbg.label(metadata)

!llvm.dbg.cu = !{!1}
!llvm.module.flags = !{!0}
!others = !{!40, !41, !42, !43, !44, !45, !46, !47, !48, !49, !50, !51, !52, !53, !54, !55}
!0 = !{i32 2, !"Debug Info Version", i32 3}
!1 = distinct !DICompileUnit(language: DW_LANG_Fortran90, file: !2, producer: "p", isOptimized: true, flags: "-O2", runtimeVersion: 2, splitDebugFilename: "a.dwo", emissionKind: FullDebug, enums: !{}, retainedTypes: !{!3}, globals: !{!30}, imports: !{!20}, macros: !{!22}, dwoId: 18446744073709551615, splitDebugInlining: false, debugInfoForProfiling: true, nameTableKind: GNU, rangesBaseAddress: true, sysroot: "/", sdk: "k")
!2 = !DIFile(filename: "a \22b\22.f", directory: "", checksumkind: CSK_MD5, checksum: "000102030405060708090a0b0c0d0e0f", source: "text")
!3 = !DIBasicType(name: "int", size: 32, align: 8, encoding: DW_ATE_signed, flags: DIFlagBigEndian)
!4 = !DISubroutineType(flags: DIFlagLValueReference, cc: DW_CC_LLVM_Swift, types: !{null, !3})
!5 = !DICompositeType(tag: DW_TAG_class_type, name: "c", scope: !24, file: !2, line: 1, baseType: !3, size: 64, align: 32, offset: 8, flags: DIFlagPublic | DIFlagVirtualInheritance | DIFlagNonTrivial, elements: !{!6}, runtimeLang: DW_LANG_ObjC, vtableHolder: !5, templateParams: !{!7, !8}, identifier: "id", annotations: !{})
!6 = !DIDerivedType(tag: DW_TAG_member, name: "m", scope: !5, file: !2, line: 2, baseType: !3, size: 3, align: 8, offset: 5, flags: DIFlagProtected | DIFlagBitField, extraData: i64 0, annotations: !{})
!7 = !DITemplateTypeParameter(name: "T", type: null, defaulted: true)
!8 = !DITemplateValueParameter(tag: DW_TAG_GNU_template_template_param, name: "V", type: !3, defaulted: true, value: !"v")
!9 = !DISubprogram(name: "f", scope: !5, virtualIndex: 0, containingType: !5, thisAdjustment: -8, spFlags: DISPFlagPureVirtual)
!10 = distinct !DISubprogram(name: "f", linkageName: "_f", scope: !2, file: !2, line: 3, type: !4, scopeLine: 4, flags: DIFlagPrototyped, spFlags: DISPFlagDefinition | DISPFlagElemental | DISPFlagObjCDirect, unit: !1, templateParams: !{!7}, declaration: !9, retainedNodes: !{!11}, thrownTypes: !{!3}, annotations: !{})
!11 = !DILocalVariable(name: "a", arg: 1, scope: !10, file: !2, line: 3, type: !3, flags: DIFlagArtificial, align: 64, annotations: !{})
!12 = !DILocation(line: 100000, column: 900, scope: !10)
!13 = !DILabel(scope: !10, name: "l", file: !2, line: 5)
!14 = distinct !DILexicalBlock(scope: !10, file: !2, line: 6, column: 7)
!15 = !DILexicalBlockFile(scope: !14, file: !2, discriminator: 0)
!16 = distinct !DILocation(line: 8, scope: !10)
!20 = !DIImportedEntity(tag: DW_TAG_imported_module, name: "i", scope: !1, entity: !21, file: !2, line: 9, elements: !{})
!21 = !DIModule(scope: !1, name: "M", configMacros: "-DX", includePath: "/i", apinotes: "n", file: !2, line: 1, isDecl: true)
!22 = !DIMacroFile(line: 1, file: !2, nodes: !{!23})
!23 = !DIMacro(type: DW_MACINFO_define, line: 2, name: "X", value: "1")
!24 = !DINamespace(name: "n", scope: null, exportSymbols: true)
!30 = !DIGlobalVariableExpression(var: !31, expr: !DIExpression(DW_OP_constu, 1, DW_OP_stack_value))
!31 = distinct !DIGlobalVariable(name: "g", linkageName: "_g", scope: !1, file: !2, line: 1, type: !3, isLocal: false, isDefinition: true, declaration: !6, templateParams: !{!7}, align: 32, annotations: !{})
!40 = !GenericDINode(tag: DW_TAG_entry_point, header: "h", operands: {!3, null})
!41 = !DISubrange(count: -1, lowerBound: 0, stride: !11)
!42 = !DIGenericSubrange(lowerBound: -2, upperBound: !DIExpression(DW_OP_push_object_address, DW_OP_deref), stride: 4)
!43 = !DIEnumerator(name: "", value: -9223372036854775808)
!44 = !DIEnumerator(name: "u", value: 340282366920938463463374607431768211455, isUnsigned: true)
!45 = !DIStringType(name: "s", stringLength: !11, stringLengthExpression: !DIExpression(), stringLocationExpression: !DIExpression(DW_OP_deref), size: 8, align: 16, encoding: DW_ATE_ASCII)
!46 = !DICommonBlock(scope: !10, declaration: !31, name: "b", file: !2, line: 1)
!47 = !DIObjCProperty(name: "p", file: !2, line: 1, setter: "both", getter: "both", attributes: 7, type: !3)
!48 = !DICompositeType(tag: DW_TAG_array_type, baseType: !3, dataLocation: !11, associated: !DIExpression(), allocated: !11, rank: 2)
!49 = !DICompositeType(tag: DW_TAG_variant_part, discriminator: !6)
!50 = !DIDerivedType(tag: DW_TAG_pointer_type, baseType: null, dwarfAddressSpace: 0)
!51 = !DIBasicType(tag: DW_TAG_unspecified_type)
!52 = !DIDerivedType(tag: DW_TAG_inheritance, baseType: !5, flags: DIFlagIndirectVirtualBase | DIFlagPrivate)
!53 = !DISubprogram(scope: null, spFlags: 0)
!54 = !DICommonBlock(scope: null)
!55 = !DIMacroFile(type: DW_MACINFO_start_file, file: null)
