import random

import pytest

from linkplan import LinkplanError, Module, link_into, module_text, parse_module
from tests.ir.test_reading import EVERYTHING


def refusal(text):
    with pytest.raises(LinkplanError) as raised:
        parse_module(text, "in.ll", verify=False)
    return raised.value.diagnostics[0]


@pytest.mark.parametrize(
    ("text", "place", "words"),
    [
        ("\n@a = globl i8 0", "2:1", "expected `@name = ... global`"),
        ("@a = global i8", "1:15", "expected a constant, found the end"),
        ("@a = global [2 x] zeroinitializer", "1:1", "is not a type"),
        ("define void @f() {\n ret void\n", "1:18", "never closed"),
        ('@a = global [1 x i8] c"x', "1:23", "string is never closed"),
        ("@a = global i8 0\n@a = global i8 1", "2:1", "`@a` is defined twice"),
        # Near the start of a file, this byte would make it binary data.
        pytest.param("\n" * 9999 + "@a = global i8 \x00", "10000:16", "byte 0x00", id="NUL"),
        ("attributes #0 = { cold #0 }", "1:17", "a group cannot name a group"),
        ("hello", "1:1", "found `hello`"),
    ],
)
def test_a_syntax_error_has_its_place(text, place, words):
    problem = refusal(text)
    assert (problem.code, str(problem.place)) == ("invalid-ir", f"in.ll:{place}")
    assert words in problem.message


@pytest.mark.parametrize(
    ("instruction", "name"),
    [
        ("call void @g()", "@g"),
        ("%p = alloca %missing", "%missing"),
        ("fence seq_cst, !note !4", "!4"),
        ("store i8 %typo, ptr null", "%typo"),
    ],
)
def test_a_name_that_the_file_lacks_has_its_place(instruction, name):
    problem = refusal(
        f'@s = constant [2 x i8] c"@g"\ndefine void @f() {{\n{instruction}\nret void\n}}'
    )
    assert (problem.code, problem.place[1:]) == (
        "undefined-reference",
        (3, instruction.index(name) + 1),
    )


@pytest.mark.parametrize(
    "text",
    [
        "@a = external global " + "[1 x " * 5000 + "i8" + "]" * 5000,
        "@a = external global i8" + "*" * 5000,
        "@a = global i8 " + "add (i8 " * 5000 + "1" + ", i8 1)" * 5000,
        "%t0 = type i8\n" + "".join(f"%t{n + 1} = type %t{n} (%t{n})*\n" for n in range(60)),
    ],
)
def test_nesting_past_the_limit_is_refused(text):
    assert refusal(text).code == "limit-exceeded"


def test_damaged_text_gives_a_result_or_a_diagnostic():
    generator, refused = random.Random(1), 0
    sound = parse_module(EVERYTHING, "a.ll")
    for _ in range(1500):
        start = generator.randrange(len(EVERYTHING))
        donor = generator.randrange(len(EVERYTHING))
        patch = EVERYTHING[donor : donor + generator.choice([0, 1, 1, 8])]
        damaged = EVERYTHING[:start] + patch + EVERYTHING[start + generator.choice([1, 5, 9999]) :]
        try:
            source = parse_module(damaged, "b.ll", verify=False)
            module_text(link_into(Module("out"), sound, source, duplicates="override").module)
        except LinkplanError as failed:
            refused += 1
            assert all(found.place for found in failed.diagnostics), damaged
    assert refused > 750
