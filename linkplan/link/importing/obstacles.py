"""What keeps a function from being imported, and what its author can do about it."""

from typing import NamedTuple

from linkplan.ir.module import Symbol
from linkplan.ir.names import plain
from linkplan.load.indexes import REBUILD_INDEX


class Obstacle(NamedTuple):
    """A reason not to import. Those in this file have fields that `of` or `format` fills in."""

    clause: str  # without its subject, such as "is noinline"
    cure: str = ""

    def format(self, **values: object) -> "Obstacle":
        return Obstacle(self.clause.format(**values), self.cure.format(**values))

    def of(self, symbol: Symbol) -> "Obstacle":
        return self.format(name=f"`{plain(symbol.name)}`", linkage=symbol.linkage, kind=symbol.kind)


# Without `noinline`, clang would move the code back before it writes the bitcode.
_APART = "a `pg_noinline` function that is not `static`"
_MOVE_USES = "move each use of {name} into " + _APART
TOO_COSTLY_CURE = f"move the slow path into {_APART}"

# In the function, or in what it uses
INTERPOSABLE = Obstacle(
    "is {linkage}, so another definition may replace it", "remove `weak` from {name}"
)
ONLY_A_COPY = Obstacle("is available_externally, and so only a copy itself")
NOINLINE = Obstacle("is noinline", "remove `noinline` from {name}")
LOCAL_NOINLINE = Obstacle("is noinline", "make {name} not `static`")
THREAD_LOCAL = Obstacle("uses the thread-local variable {name}", _MOVE_USES)
UNCOPYABLE = Obstacle("uses the {linkage} {kind} {name}, which cannot be copied")
MUTABLE = Obstacle(
    "uses the mutable variable {name}, and a copy would split its state",
    "make {name} `const`, or not `static`",
)
NOT_A_FUNCTION = {
    "variable": Obstacle("is a variable, which has no body to import"),
    "ifunc": Obstacle("is an ifunc, which has no body to import"),
    "alias": Obstacle(
        "is an alias, which has no body to import",
        "make it a function that calls its target; the server's JIT can crash on an alias",
    ),
}

# What LLVM marks in a function's summary
NOT_ELIGIBLE = Obstacle("is not eligible to import, says the index")
NOT_ELIGIBLE_WITHOUT_CAUSE = Obstacle(
    NOT_ELIGIBLE.clause + "; it may be stale, since no cause shows in {member}",
    f"{REBUILD_INDEX}. If that does not help, look for assembly that defines a static",
)
LOCAL_IFUNC = Obstacle(
    "is not eligible to import: it uses {name}, a static ifunc, such as `target_clones` makes",
    _MOVE_USES,
)
USES_PINNED = Obstacle(
    "is not eligible to import: it uses {name}, a static that is marked `used`",
    "make {name} not `static`, or remove its `used`",
)
USES_SECTIONED = Obstacle(
    "is not eligible to import: it uses {name}, a static that has a `section`",
    "make {name} not `static`, or remove its `section`",
)
ASSEMBLY_BESIDE_PINNED = Obstacle(
    "is not eligible to import: it has inline assembly, "
    "which might name {name}, a static that is marked `used`",
    "make {name} not `static`, or move the assembly into " + _APART,
)
COMPUTED_GOTO = Obstacle(
    "is not eligible to import: it has a computed `goto`",
    f"move any computed `goto` or assembly into {_APART}",
)

# In PostgreSQL's installed bitcode
STALE_INDEX = Obstacle(
    "has {size} instructions in {member}, but the index is stale: it says {listed}, "
    "which is over the limit of {limit}",
    REBUILD_INDEX,
)
OUTSIDE_LIBDIR = Obstacle(
    "has the `probin` `{probin}`, and the server looks for bitcode only under `$libdir/`",
    "create the function `AS '$libdir/{library}'`; set `module_pathname` in the control file",
)
SUFFIXED = Obstacle(
    "has the `probin` `$libdir/{extension}`, and there is no `{extension}.index.bc`",
    "create the function `AS '$libdir/{library}'`",
)
NO_FOLDER = Obstacle(
    "is not defined in {searched}, and the extension `{extension}` has no folder",
    "install its bitcode; PGXS does when the server has `--with-llvm`",
)
NO_INDEX = Obstacle(
    "is in the extension `{extension}`, which has no index, `{extension}.index.bc`", REBUILD_INDEX
)
NOT_LISTED = Obstacle(
    "is not listed in the index {index}, though {member} defines it",
    f"{REBUILD_INDEX}. That leaves out a file with no ThinLTO summary, "
    "which `opt -module-summary` adds",
)
