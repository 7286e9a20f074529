%struct.foobar = type { i32 }

declare <4 x %struct.foobar*> @llvm.masked.load.v4p0s_struct.foobars.p0v4p0s_struct.foobars(<4 x %struct.foobar*>*, i32, <4 x i1>, <4 x %struct.foobar*>)
declare %struct.foobar* @llvm.ssa.copy.p0s_struct.foobars(%struct.foobar*)

define %struct.foobar* @first(<4 x %struct.foobar*>* %all, <4 x i1> %mask) {
  %some = call <4 x %struct.foobar*> @llvm.masked.load.v4p0s_struct.foobars.p0v4p0s_struct.foobars(<4 x %struct.foobar*>* %all, i32 8, <4 x i1> %mask, <4 x %struct.foobar*> zeroinitializer)
  %one = extractelement <4 x %struct.foobar*> %some, i32 0
  %copy = call %struct.foobar* @llvm.ssa.copy.p0s_struct.foobars(%struct.foobar* %one)
  ret %struct.foobar* %copy
}
