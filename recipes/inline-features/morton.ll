target triple = "x86_64-unknown-linux-gnu"

declare i64 @even_bits(i64)

define i64 @morton_y(i64 %code) "target-cpu"="x86-64" {
  %shifted = lshr i64 %code, 1
  %y = call i64 @even_bits(i64 %shifted)
  ret i64 %y
}
