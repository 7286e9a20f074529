; sequence.ll with its cure applied: the counter is no longer static.
target triple = "x86_64-pc-linux-gnu"

@last_serial = global i64 0

define i64 @next_serial(ptr %call) {
  %last = load i64, ptr @last_serial
  %next = add i64 %last, 1
  store i64 %next, ptr @last_serial
  ret i64 %next
}
