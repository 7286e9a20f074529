import cProfile

import pytest

from tests.functions.checked import body, verified
from tests.functions.random_flow import random_function
from tests.llvm import normalized, tool
from tests.passes.pipelines import declare, refusal, transform


def test_dce_removes_chains_and_keeps_effects():
    kept = [
        "%shared = load volatile i32, ptr %p",
        "%ordered = load atomic i32, ptr %p acquire, align 4",
        "%effect = call i32 @writes()",
        "%stuck = call i32 @may_loop()",
    ]
    text = f"""declare i32 @pure(i32) nounwind willreturn memory(argmem: read)
    declare i32 @writes() nounwind willreturn memory(read, argmem: readwrite)
    declare i32 @may_loop() nounwind memory(none)
    define void @f(ptr %p) {{
      %a = load i32, ptr %p  %b = sdiv i32 %a, %a  %c = call i32 @pure(i32 %b)
      {" ".join(kept)} ret void
    }}"""
    assert body(verified(text, "dce")) == [*kept, "ret void"]


def test_a_variable_whose_value_is_removed_becomes_unknown():
    source = "int f(int x) { int unused = x * 3; return x; }"
    flags = ["-xc", "-", "-g", "-S", "-emit-llvm", "-o-", "-Xclang", "-disable-O0-optnone"]
    for version in (14, 22):
        text = tool(f"clang-{version}", *flags, stdin=source)
        text = tool(f"opt-{version}", "-S", "-passes=mem2reg", stdin=text).decode()
        result = verified(text, "dce", version=version)
        assert "mul" in text
        assert " mul " not in result
        assert "i32 poison" in result


def test_a_function_that_no_pass_changes_keeps_its_text():
    text = "define i32 @f(i32) { add i32 %0, 1 ret i32 %2 }"
    assert transform(text, "lcssa", "dce", "simplifycfg")[0] == transform(text)[0]


def test_simplifycfg_follows_constants_through_phis():
    text = """define i8 @f() {
      br i1 false, label %dead, label %join
    dead: br i1 poison, label %dead, label %join
    join: %x = phi i8 [1, %dead], [255, %0]
      switch i8 %x, label %other [i8 1, label %other  i8 -1, label %taken]
    other: ret i8 0
    taken: ret i8 %x
    }"""
    assert body(verified(text, "simplifycfg")) == ["ret i8 255"]


def test_an_empty_block_stays_if_a_phi_tells_it_apart():
    text = """define i32 @f(i1 %c, i1 %d) {
    entry: br i1 %c, label %left, label %right
    left: br label %join
    right: br label %join
    join: %x = phi i32 [1, %left], [2, %right]  ret i32 %x
    }"""
    labels = [line for line in body(verified(text, "simplifycfg")) if line.endswith(":")]
    assert len(labels) == 3


def test_simplifycfg_undoes_long_chains():
    depth = 3000
    nested = "".join(f"a{n}: br i1 %c, label %a{n + 1}, label %b{n}\n" for n in range(depth))
    joins = "".join(f"br label %b{n}\nb{n}: " for n in reversed(range(depth)))
    text = f"define void @f(i1 %c) {{ {nested} a{depth}: {joins} ret void }}"
    assert body(transform(text, "simplifycfg")[0]) == ["a0:", "ret void"]


def test_lcssa_joins_the_ways_out_of_a_loop():
    text = """define i32 @f(i1 %c) {
    entry: br label %loop
    loop: %i = phi i32 [0, %entry], [%next, %latch]  %next = add i32 %i, 1
      br i1 %c, label %latch, label %early
    latch: br i1 %c, label %loop, label %late
    early: br label %done
    late: br label %done
    done: ret i32 %next
    }"""
    boast = declare("boast", establishes="lcssa")
    found = refusal(transform, text, "boast", declared=[boast], verify_each=True)
    assert "`%next`" in found.notes[0]
    assert body(verified(text, "lcssa"))[-2:] == [
        "%next.lcssa = phi i32 [ %next.lcssa.1, %early ], [ %next.lcssa.2, %late ]",
        "ret i32 %next.lcssa",
    ]


@pytest.fixture(scope="module")
def tangled():
    """Many random functions in SSA form, and a `@main` that prints the sum of their results."""
    count = 80
    text = "".join(random_function(seed, f"g{seed}") for seed in range(count))
    calls = "".join(
        f"%r{n} = call i32 @g{n}()  %s{n + 1} = add i32 %s{n}, %r{n}\n" for n in range(count)
    )
    text += f"""@format = constant [3 x i8] c"%d\\00"
    declare i32 @printf(ptr, ...)
    define i32 @main() {{ %s0 = add i32 0, 0 {calls}
      call i32 (ptr, ...) @printf(ptr @format, i32 %s{count})  ret i32 0 }}"""
    return tool("opt-22", "-S", "-passes=mem2reg", stdin=text).decode()


@pytest.mark.parametrize("pipeline", ["lcssa", "simplifycfg", "inline lcssa simplifycfg dce"])
def test_tangled_functions_compute_the_same(tangled, pipeline):
    result = verified(tangled, *pipeline.split())
    assert result != transform(tangled)[0]
    assert tool("lli-22", "-O0", stdin=result) == tool("lli-22", "-O0", stdin=tangled)


def test_llvm_finds_no_loop_left_to_close(tangled):
    result = verified(tangled, "lcssa")
    again = tool("opt-22", "-S", "-passes=lcssa", stdin=result).decode()
    assert again.count(" phi ") == normalized(result).count(" phi ") > tangled.count(" phi ")


def test_expand_constexpr_leaves_no_expression_in_a_body():
    text = """@g = internal constant [4 x i32] [i32 1, i32 2, i32 3, i32 4]
    define internal i32 @first({i32*, i8} %pair) {
      %p = extractvalue {i32*, i8} %pair, 0  %v = load i32, i32* %p  ret i32 %v
    }
    define i32 @f() {
    entry:
      %a = call i32 @first(
        {i32*, i8} {i32* getelementptr ([4 x i32], [4 x i32]* @g, i64 0, i64 2), i8 0})
      switch i32 %a, label %done [i32 3, label %done]
    done:
      %p = phi i8* [bitcast ([4 x i32]* @g to i8*), %entry],
        [bitcast ([4 x i32]* @g to i8*), %entry]
      %n = ptrtoint i8* %p to i32
      %d = sub i32 %n, add (i32 ptrtoint ([4 x i32]* @g to i32), i32 10)
      %r = add i32 %d, %a
      ret i32 %r
    }"""
    result = verified(text, "expand-constexpr", version=14)
    assert [line for line in body(result) if "(" in line] == ["%a = call i32 @first("]
    assert body(result)[1:3] == [
        "%0 = getelementptr [4 x i32], [4 x i32]* @g, i64 0, i64 2",
        "%1 = insertvalue { i32*, i8 } {i32* poison, i8 0}, i32* %0, 0",
    ]
    assert "%4 = add i32 %3, 10" in body(result)


def test_expand_constexpr_leaves_what_must_stay_constant():
    text = """@g = global i8 0
    define i32 @f(i1 %c) {
    entry: br i1 %c, label %divide, label %done
    divide: call void asm "", "i"(i8* getelementptr (i8, i8* @g, i64 1))  br label %done
    done: %x = phi i32 [sdiv (i32 1, i32 ptrtoint (i8* @g to i32)), %entry], [0, %divide]
      ret i32 %x
    }"""
    assert verified(text, "expand-constexpr", version=14) == transform(text)[0]


def test_expand_constexpr_reports_a_phi_whose_predecessor_is_no_block():
    phi = "phi i64 [ptrtoint (ptr @f to i64), %x]"
    text = f"define void @f(i8 %x) {{ br label %b  b: {phi}  ret void }}"
    assert "`%x` is in a `phi`, but" in refusal(transform, text, "expand-constexpr").message


def test_lcssa_does_constant_work_for_each_of_many_loops_in_a_row():
    def calls_made(count):
        loops = "".join(
            f"l{n}: %v{n} = add i32 {'%v0' if n else 0}, 1 br i1 %c, label %l{n}, label %l{n + 1}\n"
            for n in range(count)
        )
        text = f"define i32 @f(i1 %c) {{ br label %l0\n{loops} l{count}: ret i32 %v0 }}"
        assert verified(text, "lcssa").count(" phi ") == count
        with cProfile.Profile() as profile:
            transform(text, "lcssa")
        return sum(entry.callcount for entry in profile.getstats())

    assert calls_made(300) < 3.2 * calls_made(100)


LATER = """@g = global [2 x i8] zeroinitializer
define void @callee(ptr %p) {
entry:
  %unused = add i32 1, 1
  %needed = getelementptr i8, ptr %p, i64 1
  newstore ptr %needed, ptr getelementptr (i8, ptr @g, i64 1)
  %loaded = newload i32, ptr %p
  newjump label %far
far:
  ret void
}
define void @f(ptr %p) {
  call void @callee(ptr %p)
  ret void
}
"""


def test_an_instruction_of_a_later_llvm_is_kept_with_all_that_it_uses():
    pipeline = ["inline", "dce", "simplifycfg", "lcssa", "expand-constexpr", "stack-protector"]
    result, log = transform(LATER, *pipeline)
    assert body(result, "callee") == [
        line for line in body(LATER, "callee") if "unused" not in line
    ]
    assert log.events[0].reason == "the callee has a `newstore`, which linkplan does not know"


def test_a_terminator_of_a_later_llvm_may_have_a_result_and_two_lines_and_may_return():
    text = """target triple = "x86_64-pc-linux-gnu"
define void @f() {
entry:
  %buffer = alloca [8 x i8]
  %result = newinvoke ptr %buffer
          to label %next unwind label %other
next:
  newret ptr %result
other:
  unreachable
}
"""
    result, _ = transform(text, "dce", "simplifycfg", "stack-protector")
    assert body(result, "f") == body(text, "f") and "sspreq" in result
