target triple = "x86_64-unknown-linux-gnu"

@calls = global i64 0

define void @double_all(ptr %values) {
  %old = load <8 x i32>, ptr %values, align 4
  %new = add <8 x i32> %old, %old
  store <8 x i32> %new, ptr %values, align 4
  %count = atomicrmw add ptr @calls, i64 1 monotonic
  ret void
}

; Nothing calls this. In a section of its own, --gc-sections can remove it.
define void @clear_all(ptr %values) {
  store <8 x i32> zeroinitializer, ptr %values, align 4
  ret void
}
