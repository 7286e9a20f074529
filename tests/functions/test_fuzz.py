"""Whatever a body is changed into, the passes give valid IR for valid IR, and never crash."""

import random
import re

from linkplan import LinkplanError, parse_module
from linkplan.verify.verifier import Verifier
from tests.functions.test_body import HEAD, TIDY, TYPED
from tests.llvm import tool
from tests.passes.pipelines import transform

PASSES = ("inline", "expand-constexpr", "stack-protector", "lcssa", "simplifycfg", "dce")
BUSY = """target triple = "x86_64-pc-linux-gnu"
@table = global [4 x i32] zeroinitializer
declare i32 @work(ptr)
define i32 @g(ptr byval(i32) %p, i32 %n) personality ptr @work {
entry:
  %buffer = alloca [4 x i32]
  %sized = alloca i32, i32 %n
  %first = call i32 @work(ptr %buffer)
  br label %loop
loop:
  %i = phi i32 [ %first, %entry ], [ %next, %again ]
  %next = invoke i32 @work(ptr %sized) to label %again unwind label %own
again:
  %done = icmp eq i32 %next, %n
  br i1 %done, label %exit, label %loop
exit:
  store i32 %i, ptr %p
  ret i32 %next
own:
  %caught = landingpad { ptr, i32 } cleanup
  resume { ptr, i32 } %caught
}
define i32 @f(ptr %p, i32 %n) personality ptr @work {
entry:
  %sum = add i32 %n, ptrtoint (ptr getelementptr (i32, ptr @table, i32 1) to i32)
  switch i32 1, label %exit [ i32 1, label %loop i32 2, label %again ]
loop:
  %next = invoke i32 @g(ptr byval(i32) %p, i32 %sum) to label %again unwind label %pad
again:
  %first = call i32 @g(ptr byval(i32) @table, i32 %n)
  %done = icmp eq i32 %first, 0
  br i1 %done, label %exit, label %loop
pad:
  %caught = landingpad { ptr, i32 } catch ptr null
  ret i32 %sum
exit:
  ret i32 %n
}"""


def damaged(text, generator):
    """A few words of one instruction are gone, or have given way to another's word."""
    lines = text.split("\n")
    instructions = [number for number, line in enumerate(lines) if line.startswith("  ")]
    chosen, donor = generator.sample(instructions, 2)
    words = re.findall(r"\s*(?:[%@!#]?[\w.]+|\S)", lines[chosen])
    start = generator.randrange(len(words))
    patch = generator.choice(["", " " + generator.choice(lines[donor].split())])
    words[start : start + generator.choice([1, 1, 3, 99])] = [patch]
    lines[chosen] = "".join(words)
    return "\n".join(lines)


def rewired(text, generator):
    """Two operands are others of their type, which often leaves the IR valid."""
    for _ in range(2):
        operands = list(re.finditer(r"\b(i32|i1|ptr|label) ([%@]\w+|\d+|null)(?![\w(])", text))
        chosen = generator.choice(operands)
        donor = generator.choice([one for one in operands if one[1] == chosen[1]])
        text = text[: chosen.start()] + donor[0] + text[chosen.end() :]
    return text


def is_valid(text):
    try:
        return not Verifier(open_ended=False).faults(parse_module(text, "in.ll", verify=False))
    except LinkplanError:
        return False


def test_a_damaged_body_gives_a_result_or_a_diagnostic():
    generator, refused = random.Random(1), 0
    for _ in range(300):
        text = damaged(generator.choice([TYPED, f"{HEAD}{TIDY}}}", BUSY]), generator)
        try:
            result, _ = transform(text, *PASSES)
        except LinkplanError:
            refused += 1
            assert not is_valid(text)
        else:
            assert is_valid(result) or not is_valid(text)
    assert 0 < refused < 300


def test_valid_ir_stays_valid_after_each_pass_in_any_order(tmp_path):
    generator, paths = random.Random(2), []
    while len(paths) < 60:
        text = rewired(BUSY, generator)
        if is_valid(text):
            result, _ = transform(text, *generator.sample(PASSES, len(PASSES)), verify_each=True)
            paths.append(tmp_path / f"{len(paths)}.ll")
            paths[-1].write_text(re.sub(r"@([fg]|table)\b", rf"@\1.{len(paths)}", result))
    tool("llvm-link-22", "-o", tmp_path / "all.bc", *paths)  # which verifies each
