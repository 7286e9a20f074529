; select next_serial() + a
target triple = "x86_64-pc-linux-gnu"

%struct.NullableDatum = type { i64, i8 }
%struct.FunctionCallInfo = type { ptr, i8, i16, [2 x %struct.NullableDatum] }

define i64 @evalexpr_0_0(ptr %call, i64 %a) {
  %first = getelementptr %struct.FunctionCallInfo, ptr %call, i32 0, i32 3, i32 0, i32 0
  %second = getelementptr %struct.FunctionCallInfo, ptr %call, i32 0, i32 3, i32 1, i32 0
  %serial = call i64 @next_serial(ptr %call)
  store i64 %serial, ptr %first
  store i64 %a, ptr %second
  %sum = call i64 @int4pl(ptr %call)
  ret i64 %sum
}

declare i64 @next_serial(ptr)
declare i64 @int4pl(ptr)
