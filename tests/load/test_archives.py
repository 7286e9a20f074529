import random

import pytest

from linkplan.diagnostics import LinkplanError
from linkplan.ir.writer import module_text
from linkplan.journal.log import Log
from linkplan.load.archives import archive_members
from linkplan.load.inputs import load_input
from linkplan.toolchain.tools import Toolchain
from tests.llvm import assemble, normalized, tool

FORMATS = ["--format=gnu", "--format=bsd", "--format=darwin", "--thin"]
TARGET = 'target datalayout = "e-m:e-i64:64"\ntarget triple = "x86_64-pc-linux-gnu"\n'
MEMBERS = {
    "a.bc": "define i32 @a() { ret i32 1 }\ndefine linkonce i32 @unused() { ret i32 2 }",
    "a member with a long name.bc": "declare i32 @a()\n@b = global i32 ()* @a",
}


def archive(folder, flag, members=MEMBERS):
    for file, content in members.items():
        is_text = isinstance(content, str)
        (folder / file).write_bytes(assemble(TARGET + content, 14) if is_text else content)
    tool("llvm-ar-14", flag, "rcs", "lib.a", *members, cwd=folder)
    return (folder / "lib.a").read_bytes()


@pytest.mark.parametrize("flag", FORMATS)
def test_a_whole_archive_gives_what_llvm_link_gives(tmp_path, flag):
    module = load_input(archive(tmp_path, flag), "lib.a", tmp_path, Toolchain(), Log())
    expected = tool("llvm-link-14", "-S", *MEMBERS, cwd=tmp_path)
    ours, theirs = (
        normalized(ir, 14).partition("target")[2] for ir in (module_text(module), expected)
    )
    assert ours == theirs
    assert module.symbols["@b"].origin.file == "lib.a(a member with a long name.bc)"


def test_a_native_member_is_an_error_unless_it_may_be_ignored(tmp_path):
    native = tool("llc-14", "-filetype=obj", stdin="@n = global i8 0")
    content, log = archive(tmp_path, "--format=gnu", {**MEMBERS, "n.o": native}), Log()
    with pytest.raises(LinkplanError, match=r"lib\.a\(n\.o\): error\[not-ir\]"):
        load_input(content, "lib.a", tmp_path, Toolchain(), log)
    module = load_input(content, "lib.a", tmp_path, Toolchain(), log, ignore_non_bitcode=True)
    assert sorted(module.symbols) == ["@a", "@b"]
    assert "member-ignored" in [found.code for found in log.warnings]


def test_members_of_one_name_are_told_apart(tmp_path):
    archive(tmp_path, "--format=gnu")
    tool("llvm-ar-14", "q", "lib.a", "a.bc", cwd=tmp_path)
    members = archive_members((tmp_path / "lib.a").read_bytes(), "lib.a", tmp_path)
    assert [members[0].name, members[2].name] == ["lib.a(a.bc)", "lib.a(a.bc)#2"]


def test_a_thin_archive_names_the_member_that_is_gone(tmp_path):
    content = archive(tmp_path, "--thin")
    (tmp_path / "a.bc").unlink()
    with pytest.raises(LinkplanError, match=r"lists `a\.bc`, which is not there"):
        archive_members(content, "lib.a", tmp_path)


@pytest.mark.parametrize("flag", FORMATS)
def test_a_cut_is_noticed_wherever_it_is(tmp_path, flag):
    content = archive(tmp_path, flag)
    for length in range(len("!<arch>\n") + 1, len(content)):
        with pytest.raises(LinkplanError, match="cut or corrupt"):
            archive_members(content[:length], "lib.a", tmp_path)


@pytest.mark.parametrize("flag", FORMATS)
def test_damage_gives_members_or_a_diagnostic(tmp_path, flag):
    content, chance, outcomes = archive(tmp_path, flag), random.Random(flag), set()
    for _ in range(1500):
        damaged = bytearray(content)
        for _ in range(chance.randint(1, 4)):
            damaged[chance.randrange(min(len(content), 400))] = chance.choice(b"\0\n /#-19`\xff")
        try:
            archive_members(bytes(damaged), "lib.a", tmp_path)
            outcomes.add("read")
        except LinkplanError as problem:
            outcomes.add(problem.diagnostics[0].code)
    assert outcomes == {"read", "invalid-archive"}
