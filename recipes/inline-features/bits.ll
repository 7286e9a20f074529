target triple = "x86_64-unknown-linux-gnu"

declare i64 @llvm.x86.bmi.pext.64(i64, i64)

define i64 @even_bits(i64 %word) "target-features"="+bmi2" {
  %packed = call i64 @llvm.x86.bmi.pext.64(i64 %word, i64 6148914691236517205)
  ret i64 %packed
}
