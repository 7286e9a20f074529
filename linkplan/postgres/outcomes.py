"""What the JIT does with each function that a query calls: import it, inline it, or neither.

An inlined function may be a thin shell. `numeric_mul` is inlined, but its work is in
`numeric_mul_opt_error`, which is not. The optimised module has that call, and no longer says where
it came from. So the function's own body is followed, through each callee that was inlined too, up
to the calls that the optimised module still has. Paths that only raise an error do not count.

LLVM may inline a callee into one function and not into another. Its remarks tell those apart.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

from linkplan.graphs import predecessors_in, reached_from
from linkplan.ir.body.reader import open_function
from linkplan.ir.module import Module, Symbol
from linkplan.ir.names import plain, spell, stem
from linkplan.ir.scanning.references import references
from linkplan.ir.tables.opcodes import CALLS
from linkplan.journal.events import ImportVerdict, InlineVerdict
from linkplan.journal.record import ModuleRecord
from linkplan.link.importing.search_path import c_function
from linkplan.passes.inlining.remarks import CONFLICTING_WRAPPER
from linkplan.postgres.installation import open_file

# How it is known what is inlined: from the server's optimised dump, from `opt`, from the fact that
# no extension's function ever is, or not at all.
InliningStatus = Literal["seen", "predicted", "never", "unknown"]

_BEHIND_A_WRAPPER = "still called: its wrapper has conflicting attributes"
_NOT_TRIED = "the server does not try to import it"
# A block that calls one of these only reports. Unlike `ereport(ERROR)`, it may go on to return.
_REPORTING = frozenset({"@errfinish", "@errsave_start"})


class RemainingCall(NamedTuple):
    """A call that an inlined function leaves in the query."""

    function: str
    always: bool
    reason: str
    cure: str


class JitOutcome(NamedTuple):
    """What the JIT does with one function that a query calls."""

    imported: bool
    inlined: bool | None  # None if it is not known
    reason: str = ""
    cure: str = ""
    calls: tuple[RemainingCall, ...] = ()
    inlined_callees: frozenset[str] = frozenset()

    @property
    def verdicts(self) -> tuple[object, ...]:
        """A what-if shows a row if these differ. Of the reasons, only the wrapper counts."""
        called = frozenset(call.function for call in self.calls)
        return self.imported, self.inlined, called, self.reason.endswith(CONFLICTING_WRAPPER)

    @property
    def rank(self) -> tuple[bool, bool]:
        return self.imported, bool(self.inlined)


JitOutcomes = Mapping[str, JitOutcome]  # of one query, by symbol


def outcomes_in(
    module: ModuleRecord, inlining: InliningStatus, optimized: Module | None
) -> dict[str, JitOutcome]:
    """Without the `optimized` module, it is not known what an inlined function still calls."""
    imports = {each.symbol: each for each in module.events if isinstance(each, ImportVerdict)}
    calls = [each for each in module.events if isinstance(each, InlineVerdict)]
    refusals: dict[str, str] = {}  # for each callee, why a call was first refused, or ""
    for call in calls:
        refusals[call.callee] = refusals.get(call.callee) or ("" if call.inlined else call.reason)
    query = optimized and _OptimizedQuery(optimized, imports, calls)

    def remaining_call(name: str, always: bool) -> RemainingCall:
        verdict = imports.get(name)
        refusal = next((why for of, why in refusals.items() if why and stem(of) == stem(name)), "")
        if verdict and verdict.verdict != "imported" and not refusal:
            return RemainingCall(name, always, verdict.reason, verdict.cure)
        return RemainingCall(name, always, refusal or _NOT_TRIED, "")

    def outcome(verdict: ImportVerdict) -> JitOutcome:
        symbol = verdict.symbol
        if verdict.verdict != "imported":
            return JitOutcome(False, False, verdict.reason, verdict.cure)
        if inlining == "unknown":
            return JitOutcome(True, None)
        if inlining == "never":
            return JitOutcome(True, False, _BEHIND_A_WRAPPER)
        if symbol not in refusals:
            return JitOutcome(True, True, "no call of it is left to inline")
        if refusals[symbol]:
            return JitOutcome(True, False, f"still called: {refusals[symbol]}")
        if not query:
            return JitOutcome(True, True)
        called, inlined = query.callees(c_function(symbol), verdict.source)
        remaining = [remaining_call(name, always) for name, always in called.items()]
        remaining.sort(key=lambda call: not call.always)
        return JitOutcome(True, True, calls=tuple(remaining), inlined_callees=frozenset(inlined))

    return {symbol: outcome(each) for symbol, each in imports.items() if not each.asked_by}


class _OptimizedQuery:
    """It compares names without their suffixes, since the link may have renamed a static."""

    def __init__(
        self,
        optimized: Module,
        imports: Mapping[str, ImportVerdict],
        calls: Sequence[InlineVerdict],
    ) -> None:
        self._members = {  # the file that each imported function came from
            c_function(symbol): each.source
            for symbol, each in imports.items()
            if each.verdict == "imported"
        }
        self._open = cache(lambda member: open_file(Path(member)))
        self._inlined = Counter((stem(c.caller), stem(c.callee)) for c in calls if c.inlined)
        self._called = {
            stem(plain(name))
            for function in optimized.symbols.values()
            if function.kind == "function" and function.is_emitted
            for name in _OrdinaryPaths(function, with_arguments=False).calls
        }

    def callees(self, function: str, member: str) -> tuple[dict[str, bool], set[str]]:
        """Those that it still calls, each with whether it always does, and those inlined too."""
        called: dict[str, bool] = {}
        inlined = set()
        waiting = [(member, spell("@", function), True)]
        for member, caller, is_always in waiting:  # the list grows during the loop
            file = self._open(member)
            paths = _OrdinaryPaths(file.definition(file.symbols[caller]), with_arguments=True)
            for callee, count in paths.calls.items():
                symbol, name = file.symbols[callee], plain(callee)
                if symbol.kind == "variable" or symbol.is_reserved:
                    continue
                always = is_always and paths.always_call(callee)
                source = member if symbol.is_local else self._members.get(name)
                is_inlined_here = self._inlined[stem(plain(caller)), stem(name)] >= count
                if stem(name) in self._called and not is_inlined_here:
                    called[name] = always or called.get(name, False)
                elif source and symbol.kind == "function":
                    inlined.add(name)
                    if (source, callee, always) not in waiting:
                        waiting.append((source, callee, always))
        return called, inlined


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
