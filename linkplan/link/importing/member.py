"""What the import policy needs to know of one source module, worked out once and only as asked."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from linkplan.analysis.assembly import has_inline_asm
from linkplan.analysis.reachability import used_by_name
from linkplan.ir.attributes import attribute_list
from linkplan.ir.body.reader import instruction_count, open_function
from linkplan.ir.constants import USED_ARRAYS
from linkplan.ir.input_file import InputFile
from linkplan.ir.metadata.flags import MODULE_FLAGS
from linkplan.ir.metadata.stripping import without_debug_info
from linkplan.ir.module import INTERPOSABLE_LINKAGES, LINKONCE_LINKAGES, Symbol
from linkplan.ir.scanning.references import references
from linkplan.link.importing import obstacles
from linkplan.link.importing.obstacles import Obstacle

_CONSTANT_COST = 5
_LAST_TO_IMPORT_LOCAL_IFUNCS = 16  # of those checked; LLVM 19 marks their users as not eligible
# A module may rely on another's copy of these. Any other must be copied along.
_ONLY_REFERRED_TO = ("external", "available_externally")


@dataclass
class Closure:
    """A function with the local ones that it leads to, as far as the first obstacle."""

    cost: int = 0
    companions: dict[str, None] = field(default_factory=dict)  # local functions and constants
    externals: list[tuple[str, int]] = field(default_factory=list)  # and how many calls away
    obstacle: Obstacle | None = None
    path: tuple[str, ...] = ()  # the callees that lead to the obstacle


class _Needs(NamedTuple):
    """What must be copied with one function, not counting what its callees need."""

    cost: int  # of its instructions and the constants that are copied
    constants: tuple[str, ...]
    functions: tuple[Symbol, ...]  # in order of first use, intrinsics aside
    obstacle: Obstacle | None


class MemberAnalysis:
    def __init__(self, module: InputFile) -> None:
        self.module = module
        self._sizes: dict[str, int] = {}
        self._needs: dict[str, _Needs] = {}
        self._closures: dict[str, Closure] = {}

    @cached_property
    def copyable(self) -> InputFile:
        """The module without debug info, assembly, or any named metadata but its flags."""
        module = without_debug_info(self.module)
        flags = {
            name: nodes for name, nodes in module.named_metadata.items() if name == MODULE_FLAGS
        }
        return replace(module, asm=(), named_metadata=flags)

    def size(self, function: str) -> int:
        if function not in self._sizes:
            self._sizes[function] = instruction_count(self._definition(function))
        return self._sizes[function]

    def closure(self, function: str) -> Closure:
        if function not in self._closures:
            self._closures[function] = self._walk(function)
        return self._closures[function]

    def why_not_eligible(self, function: str) -> Obstacle | None:
        """Why ThinLTO's summary would call the function not eligible to import, if it would."""
        symbols, symbol = self.module.symbols, self._definition(function)
        arrays = (symbols[name] for name in USED_ARRAYS if name in symbols)
        kept = [name for array in arrays for name in references(array.body, "@")]
        pinned = [name for name in kept if symbols[name].is_local]  # these cannot be renamed
        marks_ifuncs = (self.module.version or 0) > _LAST_TO_IMPORT_LOCAL_IFUNCS
        for used in map(symbols.__getitem__, references(symbol.body, "@")):
            if used.name in pinned:
                return obstacles.USES_PINNED.of(used)
            if used.is_local and used.section:
                return obstacles.USES_SECTIONED.of(used)
            if used.is_local and used.kind == "ifunc" and marks_ifuncs:
                return obstacles.LOCAL_IFUNC.of(used)
        if pinned and has_inline_asm(symbol):
            return obstacles.ASSEMBLY_BESIDE_PINNED.of(symbols[pinned[0]])
        if any(each.opcode == "indirectbr" for each in open_function(symbol).instructions()):
            return obstacles.COMPUTED_GOTO
        return None

    def _definition(self, name: str) -> Symbol:
        return self.module.definition(self.module.symbols[name])

    def _walk(self, function: str) -> Closure:
        """Walks the callees depth first, in a loop: a chain may be deeper than Python's stack."""
        closure, seen = Closure(), set[str]()
        chain, waiting = list[str](), [iter([self.module.symbols[function]])]
        while waiting and not closure.obstacle:
            callee = next(waiting[-1], None)
            if callee is None:
                del waiting[-1], chain[-1:]
                continue
            if callee.name in seen:
                continue
            seen.add(callee.name)
            if chain and callee.linkage == "external":
                closure.externals.append((callee.name, len(chain)))
                continue
            if callee.name not in self._needs:
                self._needs[callee.name] = self._examine(callee)
            needs = self._needs[callee.name]
            closure.cost += needs.cost
            closure.companions |= dict.fromkeys([callee.name, *needs.constants])
            closure.obstacle = needs.obstacle
            chain.append(callee.name)
            waiting.append(iter(needs.functions))
        del closure.companions[function]
        closure.path = tuple(chain[1:])
        return closure

    def _examine(self, function: Symbol) -> _Needs:
        if obstacle := self._own_obstacle(function):
            return _Needs(0, (), (), obstacle)
        constants, functions = [], []
        for used in self._mentioned(function):
            if obstacle := _obstacle_in(used) or self._obstacle_behind(used):
                return _Needs(self.size(function.name), (), (), obstacle)
            if used.kind == "function":
                functions.append(used)
            elif used.kind == "variable" and used.linkage not in _ONLY_REFERRED_TO:
                constants.append(used.name)
        cost = self.size(function.name) + _CONSTANT_COST * len(constants)
        return _Needs(cost, tuple(constants), tuple(functions), None)

    def _obstacle_behind(self, used: Symbol) -> Obstacle | None:
        """A local alias or ifunc is copied with its target, even if that is external.

        The server does not ask whether such a target may be copied. Here it must be safe to.
        """
        if used.kind in ("alias", "ifunc") and used.is_local:
            symbols = self.module.symbols
            for target in (symbols[name] for name in references(self.module.body(used), "@")):
                is_resolver = used.kind == "ifunc" and target.kind == "function"
                if not target.is_local and (not is_resolver or self.closure(target.name).obstacle):
                    return obstacles.UNCOPYABLE.of(used)
        return None

    def _own_obstacle(self, function: Symbol) -> Obstacle | None:
        if function.linkage in INTERPOSABLE_LINKAGES:
            return obstacles.INTERPOSABLE.of(function)
        if function.linkage == "available_externally":
            return obstacles.ONLY_A_COPY
        if "noinline" in attribute_list(self.module.attribute_groups, function.attributes):
            obstacle = obstacles.LOCAL_NOINLINE if function.is_local else obstacles.NOINLINE
            return obstacle.of(function)
        return None

    def _mentioned(self, function: Symbol) -> Iterator[Symbol]:
        """Each global that the function uses, also through initializers, aliases and ifuncs."""
        symbols, function = self.module.symbols, self.module.definition(function)
        by_name = [name for name in used_by_name(self.module, function) if name in symbols]
        waiting = [*references(f"{function.body} {function.extras}", "@"), *by_name][::-1]
        seen = set()
        while waiting:
            used = symbols[waiting.pop()]
            if used.name not in seen and not used.is_reserved:
                seen.add(used.name)
                yield used
                if used.kind != "function":
                    waiting += references(self.module.body(used), "@")[::-1]


def _obstacle_in(used: Symbol) -> Obstacle | None:
    if used.kind == "function":
        return None
    if used.thread_local:
        return obstacles.THREAD_LOCAL.of(used)
    if used.linkage in _ONLY_REFERRED_TO:
        return None
    if used.kind == "variable":
        return None if used.constant else obstacles.MUTABLE.of(used)
    # An alias or an ifunc that is not local is only declared, but no linkonce one need exist.
    return obstacles.UNCOPYABLE.of(used) if used.linkage in LINKONCE_LINKAGES else None
