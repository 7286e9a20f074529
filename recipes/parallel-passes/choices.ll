declare void @trace(i32)

define i32 @checked(i32 %n) {
entry:
  br i1 false, label %tracing, label %plain

tracing:
  call void @trace(i32 %n)
  br label %plain

plain:
  ret i32 %n
}
