; Every instruction, in LLVM 14's dialect. The tests upgrade it for later versions.
%pair = type { i32, [4 x { i8, float }] }
%0 = type <{ i8, %0* }>

declare i32 @personality(...)
declare void @sink(...)
declare fastcc noundef float @scale(float inreg)
declare void @far() addrspace(2)
declare i64 @llvm.read_register.i64(metadata)

define <4 x float> @arithmetic(i32 %a, float %x, <4 x float> %v, <vscale x 2 x i8> %s) {
  %1 = add nuw nsw i32 %a, -1
  %2 = ashr exact i32 %1, 2
  %3 = urem i32 %2, %a
  %4 = fneg nnan float %x
  %5 = frem fast float %4, 1.5
  %6 = fdiv reassoc ninf nsz arcp contract afn float %5, %x
  %7 = fcmp nnan uge <4 x float> %v, zeroinitializer
  %8 = select nsz <4 x i1> %7, <4 x float> %v, <4 x float> <float 1.0, float 1.0, float 1.0, float 1.0>
  %9 = insertelement <4 x float> %8, float %6, i64 1
  %10 = extractelement <4 x float> %9, i32 %3
  %11 = shufflevector <4 x float> %9, <4 x float> undef, <2 x i32> <i32 1, i32 1>
  %12 = shufflevector <2 x float> %11, <2 x float> poison, <4 x i32> <i32 0, i32 undef, i32 3, i32 1>
  %13 = icmp slt <vscale x 2 x i8> %s, shufflevector (<vscale x 2 x i8> insertelement (<vscale x 2 x i8> poison, i8 3, i32 0), <vscale x 2 x i8> poison, <vscale x 2 x i32> zeroinitializer)
  %14 = freeze <vscale x 2 x i1> %13
  %15 = fptoui float %10 to i128
  %"odd name" = notail call afn fastcc noundef float @scale(float inreg %x) nounwind
  call addrspace(2) void @far()
  %r = call i64 @llvm.read_register.i64(metadata !{!"rsp"})
  ret <4 x float> %12
}

define void @memory(%pair* %p, <2 x %pair*> %ps, i32 %n, i8* %list, %0 addrspace(1)* %q) {
entry:
  %one = alloca %pair, align 536870912
  %many = alloca inalloca i8, i32 %n
  %wide = alloca i8, i64 1, addrspace(3)
  %error = alloca swifterror i8*
  %field = getelementptr inbounds %pair, %pair* %p, i64 1, i32 1, i32 %n, i32 1
  %fields = getelementptr %pair, <2 x %pair*> %ps, <2 x i64> zeroinitializer, <2 x i32> <i32 1, i32 1>
  %spread = getelementptr %pair, %pair* %p, <2 x i64> <i64 0, i64 1>, i32 0
  %link = getelementptr %0, %0 addrspace(1)* %q, i32 0, i32 1
  %same = getelementptr i8, i8* %list
  %f = load volatile float, float* %field, align 2, !custom.kind !{}, !nontemporal !{i32 1}
  store atomic volatile float %f, float* %field syncscope("agent") release, align 4
  %b = load atomic i8, i8* %same syncscope("singlethread") acquire, align 1
  %swap = cmpxchg weak volatile i8* %many, i8 %b, i8 0 acq_rel monotonic, align 8
  %won = extractvalue { i8, i1 } %swap, 1
  %old = atomicrmw volatile fadd float* %field, float 2.0 seq_cst
  fence syncscope("agent") seq_cst
  %built = insertvalue %pair undef, float %old, 1, 2, 1
  %part = extractvalue %pair %built, 1, 2
  %next = va_arg i8* %list, double
  call void (...) @sink(<2 x [4 x { i8, float }]*> %fields, <2 x i32*> %spread, %0* addrspace(1)* %link, i1 zeroext %won, { i8, float } %part, i8 addrspace(3)* %wide) [ "deopt"(i32 %n, double %next), "mine"() ]
  ret void
}

define i32 @forward(i1 %c) {
  br label %late
early:
  %sum = add i32 %value, %value
  %gep = getelementptr i32, i32* %slot, i32 %value
  store i32 %value, i32* %slot
  %loaded = load i32, i32* %slot
  %picked = select i1 %flag, i32 %value, i32 %loaded
  %called = call i32 %callee(i1 %flag) [ "deopt"(i32 %value, i32 1) ]
  call void (...) @sink(i32 %value, i32* %gep, i32* %slot)
  %swap = cmpxchg i32* %slot, i32 %value, i32 %value seq_cst seq_cst
  switch i32 %value, label %1 [ i32 -1, label %late
                                i32 7, label %1 ]
1:
  br i1 %flag, label %late, label %2
2:
  ret i32 %value
dead:
  %self = add i32 %self, 1
  %other = mul i32 2, %other
  %walk = getelementptr i32, i32* %walk, i32 1
  br label %dead
late:
  %merged = phi nnan float [ 0.0, %0 ], [ %merged, %early ], [ %later, %1 ]
  %value = zext i1 %c to i32
  %later = sitofp i32 %value to float
  %flag = icmp eq i32 %value, 0
  %slot = alloca i32
  %callee = bitcast i32* %slot to i32 (i1)*
  br label %early
}

@targets = constant [2 x i8*] [i8* blockaddress(@jumps, %1), i8* blockaddress(@jumps, %named)]

define i8* @takes_an_address() {
  ret i8* blockaddress(@jumps, %2)
}

define void @jumps(i8* %to) {
  indirectbr i8* %to, [label %1, label %named, label %2]
1:
  call void asm sideeffect alignstack inteldialect "nop\0A\22", "r,~{memory}"(i8* blockaddress(@jumps, %1))
  ret void
named:
  callbr void asm "", ""() to label %2 []
2:
  unreachable
}

define void @forwards_its_arguments(i32 %a, ...) {
  musttail call void (i32, ...) @forwards_its_arguments(i32 %a, ...)
  ret void
}

define void @landing() personality i32 (...)* @personality {
  %1 = invoke fastcc float @scale(float inreg 1.0) cold [ "deopt"() ] to label %2 unwind label %3, !prof !{!"branch_weights", i32 1, i32 2}
2:
  ret void
3:
  %4 = landingpad { i8*, i32 } cleanup catch i8* null filter [0 x i8*] zeroinitializer
  resume { i8*, i32 } %4
}

define void @funclets() personality i32 (...)* @personality {
  invoke void (...) @sink() to label %done unwind label %dispatch
handler:
  %pad = catchpad within %switch [i8* null, i32 64]
  call void (...) @sink() [ "funclet"(token %pad) ]
  catchret from %pad to label %done
dispatch:
  %switch = catchswitch within none [label %handler] unwind label %clean
clean:
  %cleanup = cleanuppad within none []
  cleanupret from %cleanup unwind to caller
done:
  ret void
}
