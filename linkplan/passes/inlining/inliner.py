"""Decides on each call, callees before their callers.

So a callee is judged, and copied, with its own calls already inlined, and no copy is looked at
again. In a cycle of calls, one callee is not finished when its call is judged, and that call stays.
"""

import re
from typing import NamedTuple

from linkplan.diagnostics import LinkplanError, failure
from linkplan.graphs import on_cycles, postorder
from linkplan.ir.attributes import open_groups
from linkplan.ir.body.errors import blaming
from linkplan.ir.body.function import Function, Instruction
from linkplan.ir.body.reader import open_function
from linkplan.ir.body.writer import close_function
from linkplan.ir.constants import pointee
from linkplan.ir.grammar.attributes import parse_attributes
from linkplan.ir.module import Module, Symbol
from linkplan.ir.names import NAME, plain
from linkplan.ir.scanning.references import references
from linkplan.journal.events import InlineVerdict, Log
from linkplan.passes.inlining.caller import CallerWriter
from linkplan.passes.inlining.legality import header_obstacle, site_obstacle
from linkplan.passes.inlining.splicing import Splice
from linkplan.passes.inlining.workspace import Callee, CallSite, Workspace
from linkplan.target.compatibility import inlining_obstacle
from linkplan.target.missing_features import missing_feature_errors, unsupported_intrinsics

# Inlining can double a module at each level of calls. It may copy this many instructions, and one
# more for each few characters of the module.
MIN_BUDGET = 500_000
CHARACTERS_PER_COPY = 8

_FORCED = "alwaysinline"
_CALLED = re.compile(rf"(@{NAME})\s*\(")


class _Verdict(NamedTuple):
    inlined: bool
    reason: str


def inline_calls(module: Module, threshold: int | None, log: Log) -> Module:
    """Without a `threshold`, only the calls that are `alwaysinline` are looked at."""
    return _Inliner(module, threshold, log).run()


class _Inliner:
    def __init__(self, module: Module, threshold: int | None, log: Log) -> None:
        self._workspace, self._threshold, self._log = Workspace(module), threshold, log
        self._symbols = self._workspace.symbols
        self._finished: dict[str, Callee] = {}
        size = sum(len(symbol.body) for symbol in self._symbols.values())
        self._budget = MIN_BUDGET + size // CHARACTERS_PER_COPY
        # `_spend` counts all the module's nodes, so those that it has already are allowed for.
        self._copied, self._limit = 0, self._budget + len(self._workspace.metadata.nodes)

    def run(self) -> Module:
        defined = {
            name: symbol
            for name, symbol in self._symbols.items()
            if symbol.kind == "function" and not symbol.is_declaration
        }
        callees = {name: self._callees(symbol) for name, symbol in defined.items()}
        self._workspace.recursive = on_cycles(
            {name: [one for one in callees[name] if one in defined] for name in defined}
        )
        # A callee that is too large as written is never copied, so it need not come before its
        # callers. That breaks the cycles through it, whose other calls can then be inlined.
        as_written = (Callee(symbol, self._workspace) for symbol in defined.values())
        self._finished = {one.symbol.name: one for one in as_written if self._is_too_large(one)}
        awaited = defined.keys() - self._finished.keys()
        graph = {name: [one for one in callees[name] if one in awaited] for name in defined}
        for name in postorder(defined, graph):
            if self._threshold is not None or callees[name]:
                self._inline_into(open_function(defined[name]))
            self._finished[name] = Callee(self._symbols[name], self._workspace)
        return self._workspace.module

    def _callees(self, caller: Symbol) -> list[str]:
        """What it calls, by a scan. Without a threshold, only what a forced call may reach."""
        names = dict.fromkeys(_CALLED.findall(caller.body))
        called = [name for name in names if name in self._symbols]
        if self._threshold is not None or _FORCED in caller.body:
            return called
        if any(map(self._is_forced, set(references(caller.body, "#")))):
            return called
        return [name for name in called if self._is_forced(self._symbols[name].attributes)]

    def _is_too_large(self, callee: Callee) -> bool:
        if self._threshold is None or _FORCED in callee.attributes:
            return False
        return callee.size > self._threshold

    def _is_forced(self, attributes: str) -> bool:
        return _FORCED in open_groups(parse_attributes(attributes), self._workspace.groups.groups)

    def _inline_into(self, caller: Function) -> None:
        name = caller.symbol.name
        with blaming(caller.symbol):
            writer, changed = CallerWriter(caller), False
            for block in caller.blocks.values():
                for instruction in writer.begin(block):
                    if site := self._accepted_site(caller, instruction):
                        Splice(site, writer, self._workspace).write()
                        changed = True
                    else:
                        writer.current.instructions.append(instruction)
            if changed:
                writer.finish()
                self._symbols[name] = close_function(caller)

    def _accepted_site(self, caller: Function, instruction: Instruction) -> CallSite | None:
        """Judges the instruction if it is a call to look at, and records the verdict."""
        if instruction.opcode not in ("call", "invoke"):
            return None
        symbol = self._symbols.get(pointee(instruction.call.callee.text) or "")
        if symbol is None or symbol.is_reserved:
            return None
        at_call = self._workspace.attributes_at(instruction.call)
        forced = _FORCED in at_call or _FORCED in self._workspace.attributes(symbol)
        if not forced and self._threshold is None:
            return None
        inlined, reason = self._judge(caller, instruction, symbol, forced=forced)
        names = plain(caller.symbol.name), plain(symbol.name)
        self._log.record(InlineVerdict(*names, inlined, reason))
        return CallSite(caller, instruction, self._finished[symbol.name]) if inlined else None

    def _judge(
        self, caller: Function, instruction: Instruction, symbol: Symbol, *, forced: bool
    ) -> _Verdict:
        call, workspace = instruction.call, self._workspace
        if obstacle := header_obstacle(caller.symbol, call, symbol, workspace, forced=forced):
            return _Verdict(False, obstacle)
        if symbol.name not in self._finished:
            return _Verdict(False, "the call is recursive")
        callee = self._finished[symbol.name]
        size = f"the callee has {callee.size} instruction{'s' * (callee.size != 1)}"
        if not forced and self._is_too_large(callee):
            return _Verdict(False, f"{size}, over the threshold of {self._threshold}")
        if obstacle := site_obstacle(
            CallSite(caller, instruction, callee), workspace, forced=forced
        ):
            return _Verdict(False, obstacle)
        if obstacle := inlining_obstacle(workspace.module, caller.symbol, symbol):
            if not forced:
                return _Verdict(False, obstacle)
            self._check_intrinsics(caller.symbol, symbol)
        if not self._spend(callee, forced=forced):
            return _Verdict(
                False, f"the pass has copied its limit of {self._budget:,} instructions"
            )
        if forced:
            marked = "call" if _FORCED in workspace.attributes_at(call) else "callee"
            return _Verdict(True, f"the {marked} is `{_FORCED}`")
        return _Verdict(True, f"{size}, within the threshold of {self._threshold}")

    def _check_intrinsics(self, caller: Symbol, callee: Symbol) -> None:
        """`alwaysinline` overrides features, but no code can be generated for such an intrinsic."""
        if unsupported := unsupported_intrinsics(self._workspace.module, caller, callee.body):
            source = f"`{plain(callee.name)}` ({callee.origin})"
            cause = f"the call comes from {source}, which is `{_FORCED}`"
            hint = "add `+{}` to the caller's `target-features`"
            raise LinkplanError(*missing_feature_errors(caller, unsupported, cause, hint))

    def _spend(self, callee: Callee, *, forced: bool) -> bool:
        """Says whether the budget allows a copy. A new node costs as much as an instruction."""
        if self._copied + callee.size + len(self._workspace.metadata.nodes) <= self._limit:
            self._copied += callee.size
            return True
        if forced:
            message = f"inlining would copy more than {self._budget:,} instructions in all"
            raise failure("limit-exceeded", message, help=f"remove `{_FORCED}` from some functions")
        return False
