; What only old versions can say: most constant expressions, `inrange` indices, old `callbr`,
; and a layout that is updated on reading.
target datalayout = "e-m:w-p:32:32-i64:64-f80:32-n8:16:32-S32"
target triple = "i686-pc-windows-msvc"

@g = extern_weak global i32
@h = extern_weak global i32
declare void @near()
@relative = global void ()* dso_local_equivalent @near
@table = constant { [2 x i8*] } zeroinitializer
@inside = global i8** getelementptr inbounds ({ [2 x i8*] }, { [2 x i8*] }* @table, i32 0, inrange i32 0, i32 1)
@chosen = global i32 select (i1 icmp ult (i32* @g, i32* @h), i32 1, i32 udiv exact (i32 ptrtoint (i32* @g to i32), i32 3))
@negated = global float fneg (float fadd (float sitofp (i32 ptrtoint (i32* @g to i32) to float), float 1.0))
@compared = global i1 fcmp olt (float bitcast (i32 ptrtoint (i32* @g to i32) to float), float 1.0)
@lane = global i32 extractelement (<2 x i32> <i32 1, i32 2>, i32 ptrtoint (i32* @g to i32))
@lanes = global <2 x i32> insertelement (<2 x i32> <i32 1, i32 2>, i32 3, i32 ptrtoint (i32* @g to i32))
@picked = ifunc void (), void ()* ()* @resolve

define void ()* @resolve() {
  callbr void asm "", "X"(i8* blockaddress(@resolve, %other)) to label %next [label %other]
next:
  ret void ()* null
other:
  ret void ()* null
}
