; Error paths are cold, so the server marks them noinline.
target triple = "x86_64-pc-linux-gnu"

define void @report_error(ptr %message) cold noinline noreturn {
  call i32 @puts(ptr %message)
  call void @abort()
  unreachable
}

declare i32 @puts(ptr)
declare void @abort()
