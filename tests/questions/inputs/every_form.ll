; Every form of instruction, constant and attribute, for tests that edit one token of it.
target triple = "x86_64-unknown-linux-gnu"
module asm "nop"
%pair = type { i32, [2 x i16] }
$shared = comdat any

@number = weak_odr hidden thread_local(initialexec) global i32 7, comdat($shared), align 8, !note !0
@text = private unnamed_addr constant [3 x i8] c"ab\00"
@table = internal constant %pair { i32 1, [2 x i16] [i16 2, i16 3] }, section "table", partition "p"
@lanes = local_unnamed_addr addrspace(1) externally_initialized global <2 x float> <float 1.0, float 2.0>
@packed = global <{ i8, double }> <{ i8 0, double 0.5 }>, code_model "small", no_sanitize_address
@inside = global ptr getelementptr inbounds inrange(0, 4) (%pair, ptr @table, i64 0, i32 1)
@distance = global i64 sub nsw (i64 ptrtoint (ptr @text to i64), i64 ptrtoint (ptr @table to i64))
@signed = global ptr ptrauth (ptr @table, i32 2, i64 5)
@jump = global ptr blockaddress(@control, %one)
@other = protected alias i32, ptr @table
@chosen = ifunc void (), ptr @resolver

declare dllimport swiftcc noundef range(i32 0, 9) i32 @callee(ptr byval(%pair) align 4, i8 signext, ...) #0
declare void @attributes(ptr captures(address) dereferenceable(8) initializes((0, 4)), float nofpclass(nan)) #1
declare i32 @llvm.smax.i32(i32, i32)
declare i32 @llvm.smin.i32(i32, i32)
declare i32 @personality(...)

define ptr @resolver() gc "shadow-stack" prefix i32 1 prologue i8 2 {
  ret ptr no_cfi @memory
}

define i32 @arithmetic(i32 %a, i32 %b, float %x, <2 x i32> %v) unnamed_addr align 16 !note !1 {
  %sum = add nuw nsw i32 %a, %b
  %part = udiv exact i32 %sum, 3
  %real = fmul nnan ninf float %x, 2.0
  %negative = fneg fast float %real
  %less = icmp samesign ult i32 %a, %part
  %equal = fcmp nsz oeq float %negative, %x
  %picked = select i1 %less, i32 %a, i32 4
  %wide = zext nneg i32 %picked to i64
  %frozen = freeze i32 %b
  %lane = extractelement <2 x i32> %v, i32 1
  %more = insertelement <2 x i32> %v, i32 %lane, i32 0
  %mixed = shufflevector <2 x i32> %more, <2 x i32> splat (i32 1), <2 x i32> <i32 0, i32 2>
  %whole = insertvalue { i32, i32 } poison, i32 %a, 1
  %member = extractvalue { i32, i32 } %whole, 0
  %most = call i32 @llvm.smax.i32(i32 %member, i32 %frozen)
  %least = tail call i32 @llvm.smin.i32(i32 %most, i32 %b)
  ret i32 %least
}

define void @memory(ptr noalias %p, ptr %q) {
  %slot = alloca inalloca %pair, i32 2, align 16
  %field = getelementptr nusw nuw %pair, ptr %slot, i64 1, i32 0
  %plain = load volatile i32, ptr %field, align 2, !range !2, !alias.scope !5
  store atomic i32 %plain, ptr %p syncscope("agent") release, align 4, !noalias !6
  fence syncscope("singlethread") acquire
  %swap = cmpxchg weak volatile ptr %q, i32 1, i32 %plain seq_cst monotonic, align 8
  %old = atomicrmw volatile umax ptr %q, i32 2 acq_rel, align 16
  %next = va_arg ptr %q, i32
  %result = notail call swiftcc noundef i32 (ptr, i8, ...) @callee(ptr byval(%pair) %p, i8 signext 1, i32 %old) cold [ "deopt"(i32 3) ]
  call void asm sideeffect alignstack "nop", "r"(i32 %next)
  ret void
}

define i32 @control(i32 %a, i1 %c, ptr %p) personality ptr @personality {
  switch i32 %a, label %one [ i32 1, label %two  i32 2, label %three ]
one:
  br i1 %c, label %two, label %three, !prof !7
two:
  %from = phi i32 [ 1, %0 ], [ %a, %one ]
  indirectbr ptr %p, [label %three, label %four]
three:
  invoke void @memory(ptr null, ptr @text) to label %four unwind label %pad
four:
  callbr void asm "", "!i"() to label %five [label %six]
five:
  ret i32 5
six:
  unreachable
pad:
  %caught = landingpad { ptr, i32 } cleanup catch ptr @table filter [1 x ptr] [ptr @text]
  resume { ptr, i32 } %caught
}

define void @funclets(ptr %p) personality ptr @personality {
  invoke void @chosen() to label %done unwind label %dispatch
dispatch:
  %switch = catchswitch within none [label %handler] unwind label %cleanup
handler:
  %catch = catchpad within %switch [ptr %p, i32 64]
  catchret from %catch to label %done
cleanup:
  %clean = cleanuppad within none [i32 1]
  cleanupret from %clean unwind to caller
done:
  ret void
}

attributes #0 = { nounwind uwtable(sync) memory(read, argmem: write) "key"="value" }
attributes #1 = { alignstack=8 vscale_range(1,2) allockind("free") }

!named = !{!0, !1}
!0 = !{!"one", i32 1, null}
!1 = !{!0, ptr @number}
!2 = !{i32 0, i32 9}
!3 = distinct !{!3}
!4 = distinct !{!4, !3}
!5 = !{!4}
!6 = !{!8}
!7 = !{!"branch_weights", i32 1, i32 2}
!8 = distinct !{!8, !3}
