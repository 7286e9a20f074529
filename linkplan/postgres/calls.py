"""What a function still calls once it is inlined, on the paths that do not just raise an error.

`numeric_mul` is inlined, but its work is in `numeric_mul_opt_error`, which is not. The optimised
module has that call, and no longer says where it came from. So the function's own body is followed,
through each callee that was inlined too, up to the calls that the optimised module still has.
"""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

from linkplan.graphs import predecessors_in, reached_from
from linkplan.ir.body.function import Block
from linkplan.ir.body.reader import open_function
from linkplan.ir.module import Module, Symbol
from linkplan.ir.names import plain, spell, stem
from linkplan.ir.scanning.references import references
from linkplan.ir.tables.opcodes import CALLS
from linkplan.passes.inlining.remarks import is_compiled
from linkplan.postgres.installation import open_file

# A block that calls one of these only reports. Unlike `ereport(ERROR)`, it may go on to return.
_REPORTING = frozenset({"@errfinish", "@errsave_start"})


class Callees(NamedTuple):
    called: dict[str, bool]  # each with whether it is called on every path
    inlined: set[str]


class OptimizedQuery:
    def __init__(self, optimized: Module, sources: Mapping[str, str]) -> None:
        """`sources` has the path of the member that each imported function came from."""
        self._sources = sources
        self._open = cache(lambda member: open_file(Path(member)))
        self._called = {
            stem(plain(name))  # the link may have renamed a static
            for function in optimized.symbols.values()
            if function.kind == "function" and is_compiled(function)
            for name in _ordinary_calls(function, with_arguments=False)
        }

    def callees(self, function: str, member: str) -> Callees:
        found = Callees({}, set())
        waiting = [(member, spell("@", function), True)]
        seen = set(waiting)
        for member, name, is_always in waiting:  # which grows
            file = self._open(member)
            for callee, on_every_path in _ordinary_calls(
                file.definition(file.symbols[name])
            ).items():
                symbol, called = file.symbols[callee], plain(callee)
                always = is_always and on_every_path
                source = member if symbol.is_local else self._sources.get(called)
                if symbol.kind == "variable" or symbol.is_reserved:
                    continue
                if stem(called) in self._called:
                    found.called[called] = always or found.called.get(called, False)
                elif source and symbol.kind == "function" and (source, callee, always) not in seen:
                    found.inlined.add(called)
                    seen.add((source, callee, always))
                    waiting.append((source, callee, always))
        return found


def _ordinary_calls(function: Symbol, *, with_arguments: bool = True) -> dict[str, bool]:
    """What it calls on the way to a `ret`, each with whether every such path calls it.

    A function that is passed as an argument counts, since that is how `DirectFunctionCall` works.
    """
    opened = open_function(function)
    calls = {label: _calls(block, with_arguments) for label, block in opened.blocks.items()}
    quiet = {label for label, names in calls.items() if _REPORTING.isdisjoint(names)}
    successors = {label: quiet.intersection(opened.blocks[label].successors) for label in quiet}
    exits = {label for label in quiet if opened.blocks[label].terminator.opcode == "ret"}
    start = {opened.entry.label} & quiet
    ordinary = reached_from(start, successors.__getitem__)
    ordinary &= reached_from(exits, predecessors_in(successors).__getitem__)

    def is_unavoidable(name: str) -> bool:
        others = {label for label in ordinary if name not in calls[label]}
        return exits.isdisjoint(reached_from(start & others, lambda at: successors[at] & others))

    names = dict.fromkeys(name for label in calls if label in ordinary for name in calls[label])
    return {name: with_arguments and is_unavoidable(name) for name in names}


def _calls(block: Block, with_arguments: bool) -> list[str]:
    return [
        name
        for instruction in block.instructions
        if instruction.opcode in CALLS
        for name in references(
            instruction.text if with_arguments else instruction.call.callee.text, "@"
        )
    ]
