"""What a function still calls once it is inlined, on the paths that do not just raise an error.

`numeric_mul` is inlined, but its work is in `numeric_mul_opt_error`, which is not. The optimised
module has that call, and no longer says where it came from. So the function's own body is followed,
through each callee that was inlined too, up to the calls that the optimised module still has.

LLVM may inline a callee into one function and not into another. Its remarks tell those apart.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

from linkplan.graphs import predecessors_in, reached_from
from linkplan.ir.body.reader import open_function
from linkplan.ir.module import Module, Symbol
from linkplan.ir.names import plain, spell, stem
from linkplan.ir.scanning.references import references
from linkplan.ir.tables.opcodes import CALLS
from linkplan.journal.events import InlineVerdict
from linkplan.postgres.installation import open_file

# A block that calls one of these only reports. Unlike `ereport(ERROR)`, it may go on to return.
_REPORTING = frozenset({"@errfinish", "@errsave_start"})


class Callees(NamedTuple):
    called: dict[str, bool]  # each with whether it is called on every path
    inlined: set[str]


class OptimizedQuery:
    """It compares names without their suffixes, since the link may have renamed a static."""

    def __init__(
        self, optimized: Module, sources: Mapping[str, str], verdicts: Iterable[InlineVerdict]
    ) -> None:
        """`sources` has the path of the member that each imported function came from."""
        self._sources = sources
        self._open = cache(lambda member: open_file(Path(member)))
        self._inlined = Counter((stem(v.caller), stem(v.callee)) for v in verdicts if v.inlined)
        self._called = {
            stem(plain(name))
            for function in optimized.symbols.values()
            if function.kind == "function" and function.is_emitted
            for name in _OrdinaryPaths(function, with_arguments=False).calls
        }

    def callees(self, function: str, member: str) -> Callees:
        found = Callees({}, set())
        waiting = [(member, spell("@", function), True)]
        for member, caller, is_always in waiting:  # which grows
            file = self._open(member)
            paths = _OrdinaryPaths(file.definition(file.symbols[caller]), with_arguments=True)
            for callee, count in paths.calls.items():
                symbol, name = file.symbols[callee], plain(callee)
                if symbol.kind == "variable" or symbol.is_reserved:
                    continue
                always = is_always and paths.always_call(callee)
                source = member if symbol.is_local else self._sources.get(name)
                is_inlined_here = self._inlined[stem(plain(caller)), stem(name)] >= count
                if stem(name) in self._called and not is_inlined_here:
                    found.called[name] = always or found.called.get(name, False)
                elif source and symbol.kind == "function":
                    found.inlined.add(name)
                    if (source, callee, always) not in waiting:
                        waiting.append((source, callee, always))
        return found


class _OrdinaryPaths:
    """The paths through a function that end in a `ret` and report no error.

    With `with_arguments`, a function that is passed to another counts as called, since that is how
    `DirectFunctionCall` works.
    """

    def __init__(self, function: Symbol, *, with_arguments: bool) -> None:
        opened = open_function(function)
        calls = {
            label: [
                name
                for each in block.instructions
                if each.opcode in CALLS
                for name in references(each.text if with_arguments else each.call.callee.text, "@")
            ]
            for label, block in opened.blocks.items()
        }
        quiet = {label for label, names in calls.items() if _REPORTING.isdisjoint(names)}
        self._successors = {at: quiet.intersection(opened.blocks[at].successors) for at in quiet}
        self._entry = {opened.entry.label} & quiet
        self._exits = {at for at in quiet if opened.blocks[at].terminator.opcode == "ret"}
        ordinary = reached_from(self._entry, self._successors.__getitem__)
        ordinary &= reached_from(self._exits, predecessors_in(self._successors).__getitem__)
        self._calls_in = {label: names for label, names in calls.items() if label in ordinary}
        self.calls = Counter(name for names in self._calls_in.values() for name in names)

    def always_call(self, callee: str) -> bool:
        others = {label for label, names in self._calls_in.items() if callee not in names}
        avoiding = reached_from(self._entry & others, lambda at: self._successors[at] & others)
        return self._exits.isdisjoint(avoiding)
