"""Times plans beside the Ninja files that they replace, on two cores.

Run it from the checkout: python -m benchmarks.ninja [ROW...]
"""

import shutil
import subprocess
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import NamedTuple

from benchmarks import corpus
from benchmarks.corpus import CLANG
from benchmarks.measure import (
    LINKPLAN,
    compare,
    cost_of,
    measure_rows,
    report,
    report_serial_share,
)

NINJA = ["ninja", "-j", "2", "--quiet"]
OURS = [*LINKPLAN, "run", "p.plan.yaml", "-j", "2", "--out-dir", "ours", "--cache-dir", "cache"]
EDITED = "lstring.c"  # a source of the median size
RULES = f"""\
builddir = theirs
rule cc
  command = clang-{CLANG} $flags -MD -MF $out.d -c -emit-llvm $in -o $out
  depfile = $out.d
  deps = gcc
rule link
  command = llvm-link-{CLANG} $in -o $out
"""
ONE_MODULE = f"""\
version: 1
llvm: {CLANG}
modules:
  lua: {{compile: "*.c", flags: -O1 -g}}
outputs:
  - {{module: lua, file: lua.bc}}
"""


def one_module(sources: list[str]) -> tuple[str, str]:
    builds = [f"build theirs/{name}.bc: cc {name}\n  flags = -O1 -g\n" for name in sources]
    objects = " ".join(f"theirs/{name}.bc" for name in sources)
    return f"{RULES}{''.join(builds)}build theirs/lua.bc: link {objects}\n", ONE_MODULE


def a_hundred_modules(sources: list[str]) -> tuple[str, str]:
    """Each of Lua's sources at -O0, -O1 and -O2, and the first once more."""
    jobs = [(name, level) for level in "012s" for name in sources][:100]
    ninja, modules, outputs = [RULES], [f"version: 1\nllvm: {CLANG}\nmodules:\n"], ["outputs:\n"]
    for source, level in jobs:
        name, flags = f"{Path(source).stem}-O{level}", f"-O{level} -g"
        ninja.append(f"build theirs/{name}.bc: cc {source}\n  flags = {flags}\n")
        modules.append(f"  {name}: {{compile: {source}, flags: {flags}}}\n")
        outputs.append(f"  - {{module: {name}, file: {name}.bc}}\n")
    return "".join(ninja), "".join(modules + outputs)


class Row(NamedTuple):
    title: str
    target: float  # for our time as a multiple of Ninja's
    describe: Callable[[list[str]], tuple[str, str]]  # the sources as a Ninja file and as a plan
    is_after_an_edit: bool = False


ROWS = {
    "lua": Row("Lua from source to one .bc, -O1 -g, empty cache", 1.5, one_module),
    "lua-edited": Row("the same after one source gains a function", 2.5, one_module, True),
    "hundred": Row("a hundred compiles with -g, each to its own .bc", 1.2, a_hundred_modules),
}


def prepare(row: Row, shared: Path, folder: Path) -> None:
    files = corpus.lua_sources(shared)
    for file in files:
        shutil.copy(file, folder)
    ninja, plan = row.describe([file.name for file in files if file.suffix == ".c"])
    (folder / "build.ninja").write_text(ninja)
    (folder / "p.plan.yaml").write_text(plan)


def measure(row: Row, shared: Path, folder: Path, rounds: int) -> None:
    print(f"\n{row.title}")
    prepare(row, shared, folder)
    commands, numbers = {"ninja": NINJA, "linkplan": OURS}, count()

    def set_the_scene(name: str) -> None:
        if row.is_after_an_edit:
            with (folder / EDITED).open("a") as source:
                source.write(f"int added{next(numbers)}(int n) {{ return n + 1; }}\n")
        else:
            for made in ("theirs",) if name == "ninja" else ("ours", "cache"):
                shutil.rmtree(folder / made, ignore_errors=True)

    if row.is_after_an_edit:
        for command in commands.values():
            cost_of(command, folder)
    peer, ours = compare(
        commands, folder, rounds * (3 if row.is_after_an_edit else 1), set_the_scene
    ).values()
    report("wall time", ours.seconds / peer.seconds, row.target)
    report("CPU time", ours.cpu_seconds / peer.cpu_seconds, None)
    set_the_scene("linkplan")
    report_serial_share(OURS, folder)
    for output in (folder / "ours").iterdir():
        subprocess.run([f"opt-{CLANG}", "-passes=verify", "--disable-output", output], check=True)


if __name__ == "__main__":
    measure_rows(__doc__, ROWS, measure)
