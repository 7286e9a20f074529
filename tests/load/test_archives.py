import json
import random

import pytest

from linkplan import LinkplanError, read_module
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


def symbols(project):
    """Each symbol of lib.a, with the name of its member."""
    listed = json.loads(project.linkplan("symbols", "--json", "lib.a").out)
    return [(symbol["input"], symbol["name"]) for symbol in listed]


@pytest.mark.parametrize("flag", FORMATS)
def test_members_come_in_order_with_their_names(project, flag):
    archive(project.folder, flag)
    first, second = (f"lib.a({file})" for file in MEMBERS)
    assert symbols(project) == [(first, "a"), (first, "unused"), (second, "b"), (second, "a")]


def test_members_of_one_name_are_told_apart(project):
    archive(project.folder, "--format=gnu")
    tool("llvm-ar-14", "q", "lib.a", "a.bc", cwd=project.folder)
    definers = [member for member, name in symbols(project) if name == "unused"]
    assert definers == ["lib.a(a.bc)", "lib.a(a.bc)#2"]


def test_a_thin_archive_names_the_member_that_is_gone(tmp_path):
    archive(tmp_path, "--thin")
    (tmp_path / "a.bc").unlink()
    with pytest.raises(LinkplanError, match=r"lists `a\.bc`, which is not there"):
        read_module(tmp_path / "lib.a")


@pytest.mark.parametrize("flag", FORMATS)
def test_a_cut_is_noticed_wherever_it_is(project, flag):
    content = archive(project.folder, flag)
    for length in range(len("!<arch>\n") + 1, len(content)):
        with pytest.raises(LinkplanError, match="cut or corrupt"):
            read_module(project.write("lib.a", content[:length]))


@pytest.mark.parametrize("flag", FORMATS)
def test_damage_gives_a_module_or_a_diagnostic(project, flag):
    content, chance, outcomes = archive(project.folder, flag), random.Random(flag), set()
    for _ in range(1500):
        damaged = bytearray(content)
        for _ in range(chance.randint(1, 4)):
            damaged[chance.randrange(min(len(content), 400))] = chance.choice(b"\0\n /#-19`\xff")
        try:
            read_module(project.write("lib.a", content[:8] + damaged[8:]))
            outcomes.add("read")
        except LinkplanError as problem:
            first = problem.diagnostics[0]
            is_in_member = "lib.a(" in first.place.file
            outcomes.add("a bad member" if is_in_member else first.code)
    assert outcomes - {"a bad member"} == {"read", "invalid-archive"}
