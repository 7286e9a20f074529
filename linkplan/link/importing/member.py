"""What the import policy needs to know of one source module, worked out once and only as asked."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from linkplan.ir.attributes import attribute_list
from linkplan.ir.body.reader import instruction_count
from linkplan.ir.debug import strip_debug
from linkplan.ir.flags import MODULE_FLAGS
from linkplan.ir.module import INTERPOSABLE_LINKAGES, Module, Symbol
from linkplan.ir.names import plain
from linkplan.ir.references import references

_CONSTANT_COST = 5
# A module may rely on another's copy of these. Any other must be copied along.
_ONLY_REFERRED_TO = ("external", "available_externally")


class Needs(NamedTuple):
    """What a function brings with it, apart from what its callees do."""

    cost: int  # of its instructions and the constants that are copied
    constants: tuple[str, ...]
    functions: tuple[Symbol, ...]  # in order of first use, intrinsics aside
    obstacle: str  # a clause without its subject, such as "is noinline"; "" if there is none


class StudiedMember:
    def __init__(self, module: Module) -> None:
        self.module = module
        self._sizes: dict[str, int] = {}
        self._needs: dict[str, Needs] = {}

    @cached_property
    def copyable(self) -> Module:
        """The module without what an import leaves behind: debug info, and what is module-wide."""
        module = strip_debug(self.module)
        flags = {
            name: nodes for name, nodes in module.named_metadata.items() if name == MODULE_FLAGS
        }
        return replace(module, asm=(), named_metadata=flags)

    def size(self, function: str) -> int:
        if function not in self._sizes:
            self._sizes[function] = instruction_count(self.module.symbols[function])
        return self._sizes[function]

    def needs(self, function: str) -> Needs:
        if function not in self._needs:
            self._needs[function] = self._examine(self.module.symbols[function])
        return self._needs[function]

    def _examine(self, function: Symbol) -> Needs:
        if obstacle := self._own_obstacle(function):
            return Needs(0, (), (), obstacle)
        constants, functions = [], []
        for used in self._mentioned(function):
            if obstacle := _obstacle_in(used):
                return Needs(self.size(function.name), (), (), obstacle)
            if used.kind == "function":
                functions.append(used)
            elif used.kind == "variable" and used.linkage not in _ONLY_REFERRED_TO:
                constants.append(used.name)
        cost = self.size(function.name) + _CONSTANT_COST * len(constants)
        return Needs(cost, tuple(constants), tuple(functions), "")

    def _own_obstacle(self, function: Symbol) -> str:
        if function.linkage in INTERPOSABLE_LINKAGES:
            return f"is {function.linkage}, so another definition may replace it"
        if function.linkage == "available_externally":
            return "is available_externally, and so only a copy itself"
        if "noinline" in attribute_list(self.module.attribute_groups, function.attributes):
            return "is noinline"
        return ""

    def _mentioned(self, function: Symbol) -> Iterator[Symbol]:
        """Once each, through the initializers of variables, depth first."""
        waiting = references(f"{function.body} {function.extras}", "@")[::-1]
        seen = set()
        while waiting:
            used = self.module.symbols[waiting.pop()]
            if used.name not in seen and not used.is_reserved:
                seen.add(used.name)
                yield used
                if used.kind == "variable":
                    waiting += references(used.body, "@")[::-1]


def _obstacle_in(used: Symbol) -> str:
    name = f"`{plain(used.name)}`"
    if used.kind == "function":
        return ""
    if used.thread_local:
        return f"uses the thread-local variable {name}"
    if used.linkage in _ONLY_REFERRED_TO:
        return ""
    if used.kind != "variable":
        return f"uses the {used.linkage} {used.kind} {name}, which cannot be copied"
    if not used.constant:
        return f"uses the mutable variable {name}, and a copy would split its state"
    return ""
