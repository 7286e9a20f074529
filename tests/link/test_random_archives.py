"""Random archives give the program that lld gives. Both programs are run.

Each definition prints where it was written, so the output shows which one won. Starting the tools
costs more than the links do, so one program holds many cases, which share no names.
"""

import random
import subprocess

import pytest

from tests.link.linking import File, library_of, link_edges
from tests.llvm import assemble, execute, need, tool

TARGET = (
    'target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-'
    'n8:16:32:64-S128"\ntarget triple = "x86_64-pc-linux-gnu"\n'
)
SHOW = """
@format = private constant [4 x i8] c"%d\\0A\\00"
declare i32 @printf(ptr, ...)
define void @show(i32 %n) {
  call i32 (ptr, ...) @printf(ptr @format, i32 %n)
  ret void
}
"""
NAMES = [f"f{n}" for n in range(9)] + ["v0", "v1", "v2"]
MEMBERS = 6


class Unit:
    """One file of one case. A function uses only later names, so nothing recurses."""

    def __init__(self, case, number, chance, linkages, *, is_whole):
        self.case, self.number, self.chance, self.linkages = case, number, chance, linkages
        self.is_whole, self.declared = is_whole, {}

    def uses(self, names):
        lines = []
        for name in names:
            is_optional = self.is_whole and self.chance.random() < 0.3
            if name not in self.linkages:
                self.declared.setdefault(name, "extern_weak" if is_optional else "external")
            use = f"call void @{self.case}{name}()"
            if name[0] == "v":
                use = (
                    f"%{name}.n = load i32, ptr @{self.case}{name}\ncall void @show(i32 %{name}.n)"
                )
            lines.append(
                f"%{name} = icmp ne ptr @{self.case}{name}, null\n"
                f"br i1 %{name}, label %{name}.yes, label %{name}.end\n"
                f"{name}.yes:\n{use}\nbr label %{name}.end\n{name}.end:"
            )
        return "\n".join(lines)

    def function(self, name, linkage, mark, used):
        body = f"call void @show(i32 {mark})\n{self.uses(used)}\nret void"
        return f"define {linkage} void @{self.case}{name}() {{\n{body}\n}}"

    def text(self, roots):
        """With `roots` in its constructor, or for the program in its entry point."""
        parts = []
        for name, linkage in self.linkages.items():
            mark, later = 100 * NAMES.index(name) + self.number, NAMES[NAMES.index(name) + 1 :]
            if name[0] == "v":
                value = 0 if linkage == "common" else mark
                parts.append(f"@{self.case}{name} = {linkage} global i32 {value}")
            else:
                used = self.chance.sample(later, self.chance.randint(0, min(2, len(later))))
                parts.append(self.function(name, linkage, mark, used))
        live = [] if self.is_whole else sorted(self.declared.keys() - set(roots))
        parts.append(self.function("start", "internal", self.number, roots + live))
        for name, linkage in self.declared.items():
            symbol = f"@{self.case}{name}"
            is_variable = name[0] == "v"
            parts.append(
                f"{symbol} = {linkage} global i32"
                if is_variable
                else f"declare {linkage} void {symbol}()"
            )
        if self.number:
            parts.append(
                "declare void @show(i32)\n"
                "@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] "
                "[{ i32, ptr, ptr } { i32 65535, "
                f"ptr @{self.case}start, ptr null }}]"
            )
        return "\n".join(parts) + "\n"


def random_case(seed, *, is_whole):
    """The program's part and the members. Unless `is_whole`, there is no weak reference and
    no reference in dead code, which are what `take: symbols` treats in its own way."""
    chance = random.Random(seed)
    linkages = [{} for _ in range(MEMBERS + 1)]
    for name in NAMES:
        weak = ["weak", "linkonce", *["common"] * (name[0] == "v")]
        definers = chance.sample(range(MEMBERS + 1), chance.randint(1, 3))
        strong = chance.choice([*definers, None])
        for number in definers:
            linkages[number][name] = "" if number == strong else chance.choice(weak)
    units = [Unit(f"c{seed}.", n, chance, own, is_whole=is_whole) for n, own in enumerate(linkages)]
    return [unit.text(chance.sample(NAMES, 1 if unit.number else 2)) for unit in units]


def random_program(seeds, *, is_whole):
    cases = [random_case(seed, is_whole=is_whole) for seed in seeds]
    calls = "".join(f"call void @c{seed}.start()\n" for seed in seeds)
    main = f"define i32 @main() {{\n{calls}ret i32 0\n}}\n"
    program = TARGET + SHOW + main + "".join(case[0] for case in cases)
    return program, [TARGET + member for case in cases for member in case[1:]]


@pytest.mark.parametrize("take", ["symbols", "members"])
def test_random_archives_give_the_program_that_lld_gives(take, tmp_path):
    need("ld.lld-22")
    program, members = random_program(range(1, 11), is_whole=take == "members")
    files = {f"{number}.bc": tmp_path / f"{number}.bc" for number in range(len(members))}
    for path, text in zip(files.values(), members, strict=True):
        path.write_bytes(assemble(text))
    (tmp_path / "app.bc").write_bytes(assemble(program))
    tool("llvm-ar-22", "rc", "lib.a", *files, cwd=tmp_path)
    tool("clang-22", "-flto", "-fuse-ld=lld", "-O0", "app.bc", "lib.a", "-o", "lld", cwd=tmp_path)
    theirs = subprocess.run([tmp_path / "lld"], capture_output=True, text=True, check=True)

    library = library_of(tmp_path / "lib.a")
    linked = link_edges(File("app.ll", program), ([library], {"take": take}))
    assert linked.warnings == []
    assert execute(linked.text, tmp_path).stdout.split() == theirs.stdout.split()
