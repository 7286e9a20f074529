"""Damage that the reader does not look for is still refused, and valid IR never is."""

import random
import re
import subprocess
from pathlib import Path

import pytest

from linkplan import LinkplanError, parse_module
from tests.functions.test_body import HEAD, TIDY
from tests.llvm import assemble, need, tool

SAMPLES = Path(__file__).parents[1] / "bitcode/inputs"
PRINTED = "; ModuleID = 'a.c'\n"
PADDING = f";{' ' * 300_000}\n"


def function(line):
    return f"define i32 @f(i32 %a, ptr %p) {{\n  fence seq_cst\n  {line}\n  ret i32 0\n}}\n"


def link(project, text, *more):
    project.write("a.ll", text)
    project.plan("modules: {a: a.ll}\noutputs: [{module: a, file: a.ll}]")
    return project.run(*more)


@pytest.mark.parametrize("head", ["; typed\n", PRINTED])
@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (function("%b = add i32 %a 1"), 3, "expected `,`, found `1`"),
        (function("%b = add i32 %7, 1"), 3, "`%7` is used but not defined"),
        (function("%b = add i64 %a, 1"), 3, "`%a` has the type `i32`, not `i64`"),
        (function("%b = fadd i32 %a, %a"), 3, "`fadd` does not work on `i32`"),
        (function("store i32 1, ptr %p, align 3"), 3, "not a power of two"),
        (function("call i32 (i32, ptr) @f(i32 1)"), 3, "not the arguments"),
        (function("%b = add i32 %b, 1"), 3, "does not dominate"),
        (function("%b = call i32 @f(i32 1, ptr %p"), 3, "expected `,` or `)`"),
        (function("%2 = alloca i8\n  %1 = alloca i8"), 4, "higher number"),
        ("define void @f() {\n  fence seq_cst\n}", 2, "without a terminator"),
        ("\n@a = global [2 x i8] [i8 1]", 2, "has 2 elements, not 1"),
        ('\n@a = global [2 x i8] c"abc"', 2, "a value of type `[2 x i8]`"),
        ("\n@a = global float bitcast (i32 1)", 2, "expected `to`"),
        ("\n@a = common global i8 1", 2, "must start as zero"),
        ("\n@a = global i8 1, align 3", 2, "not a power of two"),
        ("\ndeclare void @f(i32 i32)", 2, "expected `,`"),
        ("!n = !{!0}\n!0 = !{i32 1 i32 2}", 2, "expected `,` or `}`"),
        ('\n!0 = !DIFile(filename "a")', 2, "expected `:`"),
        ('\ntarget datalayout = "e-i64:x"', 2, "bad part `i64:x`"),
    ],
)
def test_damage_is_refused_at_its_line(project, head, text, line, words):
    status, _, err = link(project, head + text)
    assert status == 1 and not project.files()
    assert err.startswith(f"a.ll:{line + 1}:") and words in err


def test_inline_ir_is_refused_at_its_line_of_the_plan(project):
    project.plan("modules:\n  a:\n    ir: |\n      define void @f() {\n        ret i8 0\n      }")
    assert project.run().err.startswith("p.plan.yaml:6:")


@pytest.mark.parametrize(
    "text",
    [
        function("%b = frobnicate i32 %a, 1"),
        function("%b = add nowrap i32 %a, 1"),
        "declare void @f() nosurprise",
        "!0 = !DINovelty(depth: 1, style: Bold)",
        'target datalayout = "e-Z8"',
    ],
)
def test_a_later_llvms_words_pass_only_in_what_it_printed(project, text):
    assert link(project, text).status == 1
    assert link(project, PRINTED + text).status == 0


def test_a_misspelled_keyword_is_suggested(project):
    assert "did you mean `volatile`?" in link(project, function("load volatle i8, ptr %p")).err


@pytest.mark.parametrize("head", ["", PRINTED])
def test_text_of_any_size_is_verified_unless_that_is_turned_off(project, head):
    damaged = head + function("%b = add i32 %b, 1") + PADDING
    assert link(project, damaged, "--disable-verify").status == 0
    assert "does not dominate" in link(project, damaged).err  # whatever the cache holds
    assert link(project, 'target datalayout = "e-"\n', "--disable-verify").status == 1


@pytest.mark.parametrize("command", ["link -S a.ll big.ll", "run p.plan.yaml", "test p.plan.yaml"])
def test_edited_text_beside_a_large_input_is_verified_by_each_command(project, command):
    project.write("a.ll", PRINTED + function("%b = add i32 %b, 1"))
    project.write("big.ll", PADDING)
    project.plan("modules: {a: {files: [a.ll, big.ll]}}")
    status, _, err = project.linkplan(*command.split())
    assert status == 1 and "a.ll:4:" in err
    assert project.linkplan(*command.split(), "--disable-verify").status == 0


def test_a_librarys_member_is_verified_when_it_is_taken(project):
    project.write("lib/bad.ll", PRINTED + function("%b = add i32 %b, 1") + PADDING)
    project.write("lib/good.ll", "define void @g() {\n  ret void\n}")
    project.plan("modules: {a: a.ll}\nlibraries: {lib: {dir: lib}}\nedges: [{from: lib, to: a}]")
    project.write("a.ll", "declare void @g()\n@p = global ptr @g")
    assert project.run()[::2] == (0, "")
    project.write("a.ll", "declare i32 @f(i32, ptr)\n@p = global ptr @f")
    assert project.run("--disable-verify").status == 0
    assert project.run().err.startswith("lib/bad.ll:4:")


def test_constants_that_are_nested_too_deep_in_a_body_are_refused(project):
    deep = "add (i32 " * 2000 + "1" + ", i32 1)" * 2000
    assert "error[limit-exceeded]" in link(project, function(f"store i32 {deep}, ptr %p")).err


def test_bitcode_that_breaks_the_rules_is_refused_on_request(project):
    text = function("%b = add i32 %b, 1")
    bitcode = tool("llvm-as-22", "-disable-verify", "-o", "-", stdin=text)
    status, _, err = link(project, bitcode, "--verify-each")
    assert status == 1 and "does not dominate" in err


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("*.ll")), ids=lambda path: path.name)
def test_every_construct_that_bitcode_has_is_sound(project, path):
    bitcode = assemble(path.read_bytes(), int(path.suffixes[0][1:]))
    printed = tool(f"llvm-dis-{path.suffixes[0][1:]}", stdin=bitcode).removeprefix(b"; Module")
    for content in (path.read_bytes(), b";" + printed, bitcode):
        assert project.linkplan("verify", project.write("input", content)).status == 0
        assert parse_module(content).symbols


def test_the_verdict_on_a_mutated_body_is_llvms():
    generator, words = random.Random(1), re.findall(r"\s*(?:[%@]?\w+|\S)", TIDY)
    refused = 0
    for _ in range(120):
        mutated = list(words)
        mutated[generator.randrange(len(words))] = generator.choice(["", generator.choice(words)])
        text = f"{HEAD}{''.join(mutated)}\n}}".encode()
        judge = subprocess.run([need("llvm-as-22"), "-o", "-"], input=text, capture_output=True)
        try:
            parse_module(text, "in.ll")
        except LinkplanError:
            refused += 1
            assert judge.returncode, text
        else:
            assert not judge.returncode, text
    assert 80 < refused < 120
