"""What keeps a function from being imported, and what its author can do about it."""

from typing import NamedTuple

from linkplan.ir.module import Symbol
from linkplan.ir.names import plain
from linkplan.load.indexes import REBUILD_INDEX

# Without `noinline`, clang would move the code back before it writes the bitcode.
_APART = "a `pg_noinline` function that is not `static`"
_NOT_ELIGIBLE = "is not eligible to import"

TOO_COSTLY_CURE = f"move the slow path into {_APART}"


class Obstacle(NamedTuple):
    clause: str  # without its subject, such as "is noinline"
    cure: str = ""


def interposable(function: Symbol) -> Obstacle:
    clause = f"is {function.linkage}, so another definition may replace it"
    return Obstacle(clause, f"remove `weak` from `{plain(function.name)}`")


def only_a_copy() -> Obstacle:
    return Obstacle("is available_externally, and so only a copy itself")


def noinline(function: Symbol) -> Obstacle:
    name = f"`{plain(function.name)}`"
    cure = f"make {name} not `static`" if function.is_local else f"remove `noinline` from {name}"
    return Obstacle("is noinline", cure)


def not_a_function(symbol: Symbol) -> Obstacle:
    article = "a" if symbol.kind == "variable" else "an"
    cure = "make it a function that calls its target; the server's JIT can crash on an alias"
    clause = f"is {article} {symbol.kind}, which has no body to import"
    return Obstacle(clause, cure if symbol.kind == "alias" else "")


def thread_local(variable: Symbol) -> Obstacle:
    name = f"`{plain(variable.name)}`"
    return Obstacle(
        f"uses the thread-local variable {name}", f"move each use of {name} into {_APART}"
    )


def uncopyable(used: Symbol) -> Obstacle:
    name = f"`{plain(used.name)}`"
    return Obstacle(f"uses the {used.linkage} {used.kind} {name}, which cannot be copied")


def mutable(variable: Symbol) -> Obstacle:
    name = f"`{plain(variable.name)}`"
    return Obstacle(
        f"uses the mutable variable {name}, and a copy would split its state",
        f"make {name} `const`, or not `static`",
    )


def local_ifunc(ifunc: Symbol) -> Obstacle:
    name = f"`{plain(ifunc.name)}`"
    return Obstacle(
        f"{_NOT_ELIGIBLE}: it uses {name}, a static ifunc, such as `target_clones` makes",
        f"move each use of {name} into {_APART}",
    )


def uses_pinned(pinned: str) -> Obstacle:
    return Obstacle(
        f"{_NOT_ELIGIBLE}: it uses `{pinned}`, a static that is marked `used`",
        f"make `{pinned}` not `static`, or remove its `used`",
    )


def uses_sectioned(static: str) -> Obstacle:
    return Obstacle(
        f"{_NOT_ELIGIBLE}: it uses `{static}`, a static that has a `section`",
        f"make `{static}` not `static`, or remove its `section`",
    )


def assembly_beside_pinned(pinned: str) -> Obstacle:
    return Obstacle(
        f"{_NOT_ELIGIBLE}: it has inline assembly, "
        f"which might name `{pinned}`, a static that is marked `used`",
        f"make `{pinned}` not `static`, or move the assembly into {_APART}",
    )


def computed_goto() -> Obstacle:
    cure = f"move any computed `goto` or assembly into {_APART}"
    return Obstacle(f"{_NOT_ELIGIBLE}: it has a computed `goto`", cure)


def not_eligible() -> Obstacle:
    return Obstacle(f"{_NOT_ELIGIBLE}, says the index")


def not_eligible_without_cause(member: str) -> Obstacle:
    return Obstacle(
        f"{_NOT_ELIGIBLE}, says the index; it may be stale, since no cause shows in {member}",
        f"{REBUILD_INDEX}. If that does not help, look for assembly that defines a static",
    )


def stale_index(listed: int, limit: int, member: str, size: int) -> Obstacle:
    return Obstacle(
        f"has {size} instructions in {member}, but the index is stale: it says {listed}, "
        f"which is over the limit of {limit}",
        REBUILD_INDEX + (f", and {TOO_COSTLY_CURE}" if size > limit else ""),
    )


def outside_libdir(probin: str) -> Obstacle:
    name = probin.rpartition("/")[2].removesuffix(".so")
    return Obstacle(
        f"has the `probin` `{probin}`, and the server looks for bitcode only under `$libdir/`",
        f"create the function `AS '$libdir/{name}'`; set `module_pathname` in the control file",
    )


def suffixed(extension: str) -> Obstacle:
    return Obstacle(
        f"has the `probin` `$libdir/{extension}`, and there is no `{extension}.index.bc`",
        f"create the function `AS '$libdir/{extension.removesuffix('.so')}'`",
    )


def no_folder(searched: str, extension: str) -> Obstacle:
    return Obstacle(
        f"is not defined in {searched}, and the extension `{extension}` has no folder",
        "install its bitcode; PGXS does when the server has `--with-llvm`",
    )


def no_index(extension: str) -> Obstacle:
    clause = f"is in the extension `{extension}`, which has no index, `{extension}.index.bc`"
    return Obstacle(clause, REBUILD_INDEX)


def not_listed(index: str, member: str) -> Obstacle:
    return Obstacle(
        f"is not listed in the index {index}, though {member} defines it",
        f"{REBUILD_INDEX}. That leaves out a file with no ThinLTO summary, "
        "which `opt -module-summary` adds",
    )
