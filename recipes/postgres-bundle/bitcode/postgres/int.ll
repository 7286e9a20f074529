; Operators as the server has them: each takes its arguments from a call record.
target triple = "x86_64-pc-linux-gnu"

%struct.NullableDatum = type { i64, i8 }
%struct.FunctionCallInfo = type { ptr, i8, i16, [2 x %struct.NullableDatum] }

@out_of_range = private constant [21 x i8] c"integer out of range\00"

define i64 @int4pl(ptr %call) {
entry:
  %left = call i32 @int4_argument(ptr %call, i32 0)
  %right = call i32 @int4_argument(ptr %call, i32 1)
  %checked = call { i32, i1 } @llvm.sadd.with.overflow.i32(i32 %left, i32 %right)
  %overflowed = extractvalue { i32, i1 } %checked, 1
  br i1 %overflowed, label %fail, label %done
fail:
  call void @report_error(ptr @out_of_range)
  unreachable
done:
  %sum = extractvalue { i32, i1 } %checked, 0
  %datum = sext i32 %sum to i64
  ret i64 %datum
}

define i64 @int4lt(ptr %call) {
  %left = call i32 @int4_argument(ptr %call, i32 0)
  %right = call i32 @int4_argument(ptr %call, i32 1)
  %less = icmp slt i32 %left, %right
  %datum = zext i1 %less to i64
  ret i64 %datum
}

define internal i32 @int4_argument(ptr %call, i32 %index) {
  %slot = getelementptr %struct.FunctionCallInfo, ptr %call, i32 0, i32 3, i32 %index, i32 0
  %datum = load i64, ptr %slot
  %value = trunc i64 %datum to i32
  ret i32 %value
}

declare void @report_error(ptr)
declare { i32, i1 } @llvm.sadd.with.overflow.i32(i32, i32)
