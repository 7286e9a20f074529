; Every field of a symbol, and every kind of constant, in LLVM 14's dialect.
source_filename = "caf\C3\A9 \22.c"
target datalayout = "e-P1-A5"
module asm "first \22line\22"
module asm ""
module asm "third"

%"a type" = type { i8, %hidden* }
%hidden = type opaque
$any = comdat any
$"big one" = comdat largest

declare dso_local void @early()

@0 = private unnamed_addr constant [4 x i8] c"a\5C\FF\00", align 1
@any = linkonce_odr hidden global [2 x i8] c"\00x", section "s 1", partition "p", comdat, !type !0
@b = weak_odr dllexport thread_local(initialexec) addrspace(3) externally_initialized global i1 true, comdat($"big one") #0
@c = extern_weak protected global %"a type"
@d = common dso_local local_unnamed_addr global {} zeroinitializer
@e = available_externally global <{ i64, i128, i65, i7 }> <{ i64 -9223372036854775808, i128 -18446744073709551617, i65 18446744073709551615, i7 -64 }>
@doubles = global [9 x double] [double 0.1, double 1.0e-6, double -0.0, double 1234567.0, double 1.0e100, double 0x1, double 0x7FF0000000000000, double 0xFFF4000000000001, double 2.5e-300]
@floats = global [3 x float] [float 0x7FF4000000000000, float 0x3FB99999A0000000, float 0x36A0000000000000]
@exotic = global { half, bfloat, x86_fp80, fp128, ppc_fp128, x86_fp80, <2 x half> } { half 1.0, bfloat 2.0, x86_fp80 0xK4000C90FDAA22168C235, fp128 0xL00000000000000014000000000000000, ppc_fp128 0xM3FF00000000000000000000000000001, x86_fp80 zeroinitializer, <2 x half> <half 1.0, half 1.0> }
@vectors = global { <2 x i8>, <2 x i1>, <2 x i16>, <2 x i8*>, [2 x i32] } { <2 x i8> <i8 -1, i8 0>, <2 x i1> <i1 true, i1 true>, <2 x i16> <i16 -2, i16 -2>, <2 x i8*> <i8* null, i8* undef>, [2 x i32] [i32 -1, i32 poison] }
@distance = global i32 trunc (i64 sub nsw (i64 ptrtoint (i8* getelementptr inbounds ([4 x i8], [4 x i8]* @0, i64 0, i64 2) to i64), i64 ptrtoint (void () addrspace(1)* @early to i64)) to i32)
@unchecked = global void () addrspace(1)* no_cfi @early
@llvm.used = appending global [1 x i8*] [i8* addrspacecast (i1 addrspace(3)* @b to i8*)], section "llvm.metadata"

@second = weak_odr hidden unnamed_addr alias i8, i8* getelementptr ([4 x i8], [4 x i8]* @0, i64 0, i64 1)
@third = internal alias i8, i8* @second, partition "p"

declare !type !0 extern_weak x86_stdcallcc signext i8 @declared(i8* byval(i8) align 4, i32* dereferenceable_or_null(8), i8* nocapture readonly "key"="value", ...) "flag" align 8
declare cc 500 void @numbered() alignstack(16) vscale_range(1,4) uwtable readnone

define internal void @1() unnamed_addr section "text" comdat($any) align 32 gc "shadow-stack" prefix i32 1 prologue i8 2 !type !0 {
  %1 = alloca i8, addrspace(5)
  call addrspace(1) void @1()
  ret void
}

attributes #0 = { "bss-section"="mine" }

!odd\20name = !{!0, !1, !DIExpression()}
!empty = !{}
!0 = !{i64 0, !"a\00\22"}
!1 = distinct !{!1, null, [4 x i8]* @0, !{}}
declare i8* @allocate(i32, i32) allocsize(0,1)
