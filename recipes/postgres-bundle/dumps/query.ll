; select ... where a + 1 < 7
target triple = "x86_64-pc-linux-gnu"

%struct.NullableDatum = type { i64, i8 }
%struct.FunctionCallInfo = type { ptr, i8, i16, [2 x %struct.NullableDatum] }

define i64 @evalexpr_0_0(ptr %call, i64 %a) {
  %first = getelementptr %struct.FunctionCallInfo, ptr %call, i32 0, i32 3, i32 0, i32 0
  %second = getelementptr %struct.FunctionCallInfo, ptr %call, i32 0, i32 3, i32 1, i32 0
  store i64 %a, ptr %first
  store i64 1, ptr %second
  %sum = call i64 @int4pl(ptr %call)
  store i64 %sum, ptr %first
  store i64 7, ptr %second
  %passes = call i64 @int4lt(ptr %call)
  ret i64 %passes
}

declare i64 @int4pl(ptr)
declare i64 @int4lt(ptr)
