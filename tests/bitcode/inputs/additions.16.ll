; What LLVM 15 and 16 added.
@a = global i32 0, no_sanitize_address, no_sanitize_hwaddress, sanitize_memtag, sanitize_address_dyninit, align 4

declare ptr @grow(ptr allocptr, i64 allocalign) allockind("realloc,aligned") allocsize(1) uwtable(sync) memory(read, argmem: readwrite, inaccessiblemem: none)
declare void @pure() memory(none) fn_ret_thunk_extern skipprofile nosanitize_bounds presplitcoroutine
declare void @writes() memory(inaccessiblemem: write)
declare target("spirv.Image", void, i8, 1, 2) @image(target("spirv.Event"))

define void @f(ptr addrspace(1) %p) {
  %1 = atomicrmw uinc_wrap ptr addrspace(1) %p, i32 1 monotonic
  %2 = call target("spirv.Image", void, i8, 1, 2) @image(target("spirv.Event") zeroinitializer)
  %3 = callbr i32 asm "", "=r,!i"() to label %4 [label %5]
4:
  ret void
5:
  ret void
}
