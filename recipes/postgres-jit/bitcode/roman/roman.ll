; An extension. Its folder lies beside the server's, and is searched only when a query names it.
target triple = "x86_64-pc-linux-gnu"

%struct.NullableDatum = type { i64, i8 }
%struct.FunctionCallInfo = type { ptr, i8, i16, [2 x %struct.NullableDatum] }

@digit_values = internal constant [7 x i64] [i64 1, i64 5, i64 10, i64 50, i64 100, i64 500, i64 1000]

define i64 @roman_digit(ptr %call) {
  %slot = getelementptr %struct.FunctionCallInfo, ptr %call, i32 0, i32 3, i32 0, i32 0
  %digit = load i64, ptr %slot
  %index = urem i64 %digit, 7
  %entry = getelementptr [7 x i64], ptr @digit_values, i64 0, i64 %index
  %value = load i64, ptr %entry
  ret i64 %value
}
