target triple = "x86_64-unknown-linux-gnu"

declare i8 @next_byte()
declare void @consume(ptr)

; It has a buffer to guard, and a loop whose %length is used after it.
define i64 @read_word() sspstrong {
entry:
  %buffer = alloca [16 x i8]
  br label %loop

loop:
  %index = phi i64 [ 0, %entry ], [ %length, %loop ]
  %byte = call i8 @next_byte()
  %slot = getelementptr i8, ptr %buffer, i64 %index
  store i8 %byte, ptr %slot
  %length = add i64 %index, 1
  %ended = icmp eq i8 %byte, 0
  br i1 %ended, label %done, label %loop

done:
  call void @consume(ptr %buffer)
  ret i64 %length
}
