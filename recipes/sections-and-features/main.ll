target triple = "x86_64-unknown-linux-gnu"

@values = global [8 x i32] [i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7, i32 8]

declare void @double_all(ptr)

define i32 @main() {
  call void @double_all(ptr @values)
  ret i32 0
}
