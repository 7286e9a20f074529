define i32 @sum_to(i32 %n) {
entry:
  %unused = mul i32 %n, %n
  br label %before

before:
  br label %loop

loop:
  %i = phi i32 [ 0, %before ], [ %next, %loop ]
  %sum = phi i32 [ 0, %before ], [ %total, %loop ]
  %next = add i32 %i, 1
  %total = add i32 %sum, %next
  %done = icmp sge i32 %next, %n
  br i1 %done, label %exit, label %loop

exit:
  ret i32 %total
}
