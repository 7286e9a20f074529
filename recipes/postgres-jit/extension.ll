; select roman_digit(a)
target triple = "x86_64-pc-linux-gnu"

%struct.NullableDatum = type { i64, i8 }
%struct.FunctionCallInfo = type { ptr, i8, i16, [2 x %struct.NullableDatum] }

define i64 @evalexpr_0_0(ptr %call, i64 %a) {
  %first = getelementptr %struct.FunctionCallInfo, ptr %call, i32 0, i32 3, i32 0, i32 0
  store i64 %a, ptr %first
  %value = call i64 @"pgextern.$libdir/roman.roman_digit"(ptr %call)
  ret i64 %value
}

declare i64 @"pgextern.$libdir/roman.roman_digit"(ptr)
