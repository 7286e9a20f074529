"""Assembly means in the linked module what it meant in its own input, or the link is refused."""

import subprocess

import pytest

from tests.link.linking import File, library_of, link, link_edges, llvm_link, modules, refusal
from tests.llvm import execute, need, tool
from tests.project import calling, returning

LINUX = 'target triple = "x86_64-pc-linux-gnu"\n'
AARCH64 = 'target triple = "aarch64-unknown-linux-gnu"\n'
MACH_O = 'target triple = "arm64-apple-macosx14.0.0"\n'
MACRO = ".macro relax\n pause\n.endm"
ANSWER = ".globl answer\nanswer: movl $42,%eax\nret"
MAIN = LINUX + calling("main", "answer")


def assembly(text, target=LINUX):
    lines = text.replace("\\", r"\5C").replace('"', r"\22").split("\n")
    return target + "".join(f'module asm "{line}"\n' for line in lines)


def with_inline(name, template="call helper", target=LINUX):
    return (
        f"{target}define i32 @{name}() noredzone {{\n"
        f'  %r = call i32 asm sideeffect "{template}", "={{ax}}"()\n  ret i32 %r\n}}\n'
    )


def static(value, name="helper"):
    return returning(name, value, "internal") + f"@keep{value} = global ptr @{name}\n"


def test_the_local_that_no_assembly_names_is_renamed(tmp_path):
    texts = static(1), with_inline("main") + static(2)
    for result in link(*texts), link(*reversed(texts)):
        assert (execute(result.text, tmp_path).returncode, result.warnings) == (2, [])


def test_a_static_does_not_capture_another_inputs_assembly(tmp_path):
    (tmp_path / "outside.s").write_text(
        '.globl helper\nhelper: mov $2,%eax\nret\n.section .note.GNU-stack,"",@progbits\n'
    )
    text = link(static(1), with_inline("main")).text
    assert execute(text, tmp_path, flags=[tmp_path / "outside.s"]).returncode == 2


@pytest.mark.parametrize(
    "other", [returning("helper"), with_inline("f") + static(1), with_inline("f")]
)
def test_a_name_that_two_symbols_need_is_refused(other):
    texts = other, with_inline("main") + static(2)
    for found in refusal(*texts), refusal(*reversed(texts)):
        assert found.code == "asm-renamed-symbol"
        assert all(file in " ".join(found.notes) for file in ("a.ll", "b.ll"))


@pytest.mark.parametrize(
    ("target", "template", "name", "warns"),
    [
        (LINUX, "lock add %eax, (%rbx)", "add", False),
        (LINUX, "nop #helper", "helper", False),
        (LINUX, ".ascii \\22helper\\22", "helper", False),
        (LINUX, "call other@PLT", "PLT", False),
        (MACH_O, "nop ; _helper", "helper", False),
        (AARCH64, "adrp x0, other", "x0", True),
        (AARCH64, "mrs x0, fpcr", "fpcr", True),
    ],
)
def test_a_word_that_is_no_symbol_is_not_refused(target, template, name, warns):
    result = link(returning(name), with_inline("f", template, target) + static(1, name))
    assert result.warnings == ["asm-renamed-symbol"] * warns


@pytest.mark.parametrize(
    ("target", "template"),
    [
        (LINUX, "movq $$f1, %rax"),
        (LINUX, ".quad f1"),
        (AARCH64, "bl f1"),
        (MACH_O, "adrp x0, _f1@PAGE"),
    ],
)
def test_other_ways_to_name_a_symbol(target, template):
    user = with_inline("f", template, target) + static(1, "f1")
    assert refusal(returning("f1"), user).code == "asm-renamed-symbol"


@pytest.mark.parametrize("take", ["symbols", "members", "module", "modules"])
@pytest.mark.parametrize("user", [with_inline("main"), assembly(".globl main\nmain: jmp helper")])
def test_what_only_assembly_uses_is_needed(take, user, tmp_path):
    members = {"h.ll": assembly(".globl helper\nhelper: jmp inner"), "i.ll": returning("inner", 5)}
    if take.startswith("module"):
        members["h.ll"] = with_inline("helper", "call inner")
    members["j.ll"] = returning("call") + returning("jmp")
    for name, text in members.items():
        (tmp_path / name).write_text(text)
    sources = [library_of(*(tmp_path / name for name in members))]
    if take.startswith("module"):
        sources = modules(*(members.values() if take == "modules" else ["".join(members.values())]))
    options = {"only_needed": True, "take": take if take == "members" else "symbols"}
    text = link_edges(File("user.ll", user), (sources, options)).text
    assert "@jmp" not in text
    assert execute(text, tmp_path).returncode == 5


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (assembly(MACRO), assembly(f"{MACRO}\nrelax\n{ANSWER}")),
        (assembly(MACRO + "\n.purgem relax"), assembly(f".macro relax\n.endm\n{ANSWER}")),
        (LINUX + returning("answer", 0, "weak"), assembly(ANSWER)),
        (LINUX + static(1, "answer"), assembly(ANSWER)),
        (assembly(".intel_syntax noprefix"), assembly(ANSWER)),
        (assembly(".code32"), assembly("pushq %rax\n" + ANSWER)),
        (assembly(".data\n.long 1"), assembly(ANSWER)),
        (assembly(".data"), assembly(".pushsection .bss\n.zero 1\n.popsection\n" + ANSWER)),
        (assembly(".set K, 1\n1: jmp 1b # x: y"), assembly(f".set K, 1\n1: # x: y\n{ANSWER}")),
    ],
)
def test_assembly_that_can_be_kept_apart_is(first, second, tmp_path):
    result = link(first, second, MAIN)
    assert (execute(result.text, tmp_path).returncode, result.warnings) == (42, [])


def test_an_option_does_not_reach_the_next_input():
    riscv = 'target triple = "riscv64-unknown-linux-gnu"\n'
    text = link(assembly(".option norvc", riscv), assembly("c.nop", riscv)).text
    assert tool("llc-22", "-mattr=+c", "-filetype=obj", "-o", "-", stdin=text)


@pytest.mark.parametrize(
    ("first", "second", "said"),
    [
        (assembly(MACRO), assembly(".macro relax\n nop\n.endm"), "the macro `relax`"),
        (assembly(ANSWER), assembly("nop; answer:"), "the symbol `answer`"),
        (returning("answer"), assembly(ANSWER), "both in assembly and in the IR"),
        (*[assembly(".lcomm buffer, 8")] * 2, "the symbol `buffer`"),
        (*[assembly(".equiv K, 1")] * 2, "the symbol `K`"),
        (assembly('.section .set,"a"'), assembly('.section .set,"aw"'), "the section `.set`"),
    ],
)
def test_assembly_that_llc_would_refuse_is_refused(first, second, said):
    found = refusal(first, second)
    assert found.code == "asm-clash"
    assert said in found.message
    assert all(file in found.notes[0] for file in ("a.ll", "b.ll"))
    command, text = [need("llc-22"), "-filetype=obj", "-o", "-"], llvm_link([first, second], 22)
    assert subprocess.run(command, input=text.encode(), capture_output=True, check=False).returncode


def test_a_local_label_does_not_take_another_inputs_calls():
    assert refusal(assembly("answer: ret"), MAIN).code == "asm-clash"
    assert link(assembly("answer: ret") + calling("main", "answer"), returning("f")).warnings == []


def test_a_used_static_keeps_its_name_for_an_included_file(tmp_path):
    (tmp_path / "answer.inc").write_text(".globl answer\nanswer: jmp helper\n")
    used = '@llvm.used = appending global [1 x ptr] [ptr @helper], section "llvm.metadata"\n'
    other = LINUX + returning("helper", 1, "internal") + "@p = global ptr @helper"
    including = (
        assembly(f'.include "{tmp_path}/answer.inc"') + returning("helper", 2, "internal") + used
    )
    linked = link(other, including, MAIN)
    assert execute(linked.text, tmp_path).returncode == 2
