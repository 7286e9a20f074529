import random

import pytest

from linkplan import LinkplanError, parse_module
from linkplan.load.formats import unpack
from tests.llvm import assemble, tool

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
def test_members_come_in_order_with_their_names(tmp_path, flag):
    members = unpack(archive(tmp_path, flag), "lib.a", tmp_path)
    assert [member.name for member in members] == [f"lib.a({file})" for file in MEMBERS]
    modules = [parse_module(member.content, member.name) for member in members]
    assert [sorted(module.symbols) for module in modules] == [["@a", "@unused"], ["@a", "@b"]]


def test_members_of_one_name_are_told_apart(tmp_path):
    archive(tmp_path, "--format=gnu")
    tool("llvm-ar-14", "q", "lib.a", "a.bc", cwd=tmp_path)
    members = unpack((tmp_path / "lib.a").read_bytes(), "lib.a", tmp_path)
    assert [members[0].name, members[2].name] == ["lib.a(a.bc)", "lib.a(a.bc)#2"]


def test_a_thin_archive_names_the_member_that_is_gone(tmp_path):
    content = archive(tmp_path, "--thin")
    (tmp_path / "a.bc").unlink()
    with pytest.raises(LinkplanError, match=r"lists `a\.bc`, which is not there"):
        unpack(content, "lib.a", tmp_path)


@pytest.mark.parametrize("flag", FORMATS)
def test_a_cut_is_noticed_wherever_it_is(tmp_path, flag):
    content = archive(tmp_path, flag)
    for length in range(len("!<arch>\n") + 1, len(content)):
        with pytest.raises(LinkplanError, match="cut or corrupt"):
            unpack(content[:length], "lib.a", tmp_path)


@pytest.mark.parametrize("flag", FORMATS)
def test_damage_gives_members_or_a_diagnostic(tmp_path, flag):
    content, chance, outcomes = archive(tmp_path, flag), random.Random(flag), set()
    for _ in range(1500):
        damaged = bytearray(content)
        for _ in range(chance.randint(1, 4)):
            damaged[chance.randrange(min(len(content), 400))] = chance.choice(b"\0\n /#-19`\xff")
        try:
            unpack(content[:8] + damaged[8:], "lib.a", tmp_path)
            outcomes.add("read")
        except LinkplanError as problem:
            outcomes.add(problem.diagnostics[0].code)
    assert outcomes == {"read", "invalid-archive"}
