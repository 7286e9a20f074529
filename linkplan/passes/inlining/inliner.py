"""Decides on each call, callees before their callers.

So a callee is judged, and copied, with its own calls already inlined, and no copy is looked at
again. In a cycle of calls, one callee is not finished when its call is judged, and that call stays.
"""

import re
from typing import NamedTuple

from linkplan.diagnostics import LinkplanError, failure
from linkplan.graphs import on_cycles, postorder
from linkplan.ir.attributes import Attributes, open_groups
from linkplan.ir.body.addresses import pin_blocks
from linkplan.ir.body.errors import blaming
from linkplan.ir.body.function import Function, Instruction
from linkplan.ir.body.reader import open_function
from linkplan.ir.body.writer import close_function
from linkplan.ir.constants import pointee
from linkplan.ir.grammar.attributes import parse_attributes
from linkplan.ir.grammar.values import Call
from linkplan.ir.module import Module, Symbol
from linkplan.ir.names import NAME, plain
from linkplan.ir.scanning.references import references
from linkplan.journal.events import InlineVerdict
from linkplan.journal.log import Log
from linkplan.passes.inlining.attributes import merged_attributes
from linkplan.passes.inlining.callee import Callee
from linkplan.passes.inlining.caller import CallerWriter
from linkplan.passes.inlining.legality import (
    Site,
    definition_obstacle,
    personality_of,
    site_obstacle,
)
from linkplan.passes.inlining.splicing import Splice
from linkplan.passes.inlining.workspace import Workspace
from linkplan.target.compatibility import inlining_obstacle
from linkplan.target.missing_features import missing_feature_error, unsupported_intrinsics

# Inlining can double a module at each level of calls. It may copy this many instructions, and one
# more for each few characters of the module.
MIN_BUDGET = 500_000
CHARACTERS_PER_COPY = 8

_FORCED = "alwaysinline"
_CALLED = re.compile(rf"(@{NAME})\s*\(")


class Verdict(NamedTuple):
    inlined: bool
    reason: str


def inline_calls(module: Module, threshold: int | None, log: Log) -> Module:
    """Without a `threshold`, only the calls that are `alwaysinline` are looked at."""
    return _Inliner(module, threshold, log).run()


class _Inliner:
    def __init__(self, module: Module, threshold: int | None, log: Log) -> None:
        module, self._address_taken = pin_blocks(module)
        self._workspace, self._threshold, self._log = Workspace(module), threshold, log
        self._symbols = self._workspace.symbols
        self._finished: dict[str, Callee] = {}
        size = sum(len(symbol.body) for symbol in self._symbols.values())
        self._budget = MIN_BUDGET + size // CHARACTERS_PER_COPY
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
        called = [
            name for name in dict.fromkeys(_CALLED.findall(caller.body)) if name in self._symbols
        ]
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

    def _attributes_at(self, call: Call) -> Attributes:
        """Its attributes, apart from its callee's."""
        return open_groups(call.attributes, self._workspace.groups.groups)

    def _inline_into(self, caller: Function) -> None:
        name = caller.symbol.name
        with blaming(caller.symbol):
            writer, changed = CallerWriter(caller), False
            for block in caller.blocks.values():
                for instruction in writer.begin(block):
                    if site := self._accepted_site(caller, instruction):
                        Splice(site, writer, self._workspace).write()
                        self._update_header(caller, site.callee)
                        changed = True
                    else:
                        writer.current.instructions.append(instruction)
            if changed:
                writer.finish()
                self._symbols[name] = close_function(caller)

    def _accepted_site(self, caller: Function, instruction: Instruction) -> Site | None:
        """Judges the instruction if it is a call to look at, and records the verdict."""
        if instruction.opcode not in ("call", "invoke"):
            return None
        symbol = self._symbols.get(pointee(instruction.call.callee.text) or "")
        if symbol is None or symbol.is_reserved:
            return None
        forced = self._is_forced(symbol.attributes) or _FORCED in self._attributes_at(
            instruction.call
        )
        if not forced and self._threshold is None:
            return None
        inlined, reason = self._judge(caller, instruction, symbol, forced=forced)
        self._log.record(
            InlineVerdict(plain(caller.symbol.name), plain(symbol.name), inlined, reason)
        )
        return Site(caller, instruction, self._finished[symbol.name]) if inlined else None

    def _judge(
        self, caller: Function, instruction: Instruction, symbol: Symbol, *, forced: bool
    ) -> Verdict:
        if obstacle := self._early_obstacle(caller, instruction.call, symbol, forced=forced):
            return Verdict(False, obstacle)
        callee = self._finished[symbol.name]
        size = f"the callee has {callee.size} instruction{'s' * (callee.size != 1)}"
        if not forced and self._is_too_large(callee):
            return Verdict(False, f"{size}, over the threshold of {self._threshold}")
        site = Site(caller, instruction, callee)
        if obstacle := site_obstacle(site, self._workspace, forced=forced):
            return Verdict(False, obstacle)
        if obstacle := inlining_obstacle(self._workspace.module, caller.symbol, symbol):
            if not forced:
                return Verdict(False, obstacle)
            self._check_intrinsics(caller.symbol, symbol)
        if not self._spend(callee, forced=forced):
            return Verdict(False, f"the pass has copied its limit of {self._budget:,} instructions")
        if forced:
            marked = "call" if _FORCED in self._attributes_at(instruction.call) else "callee"
            return Verdict(True, f"the {marked} is `{_FORCED}`")
        return Verdict(True, f"{size}, within the threshold of {self._threshold}")

    def _early_obstacle(self, caller: Function, call: Call, symbol: Symbol, *, forced: bool) -> str:
        """What rules the call out without a look inside the callee."""
        attributes = self._workspace.attributes
        if obstacle := definition_obstacle(symbol, self._workspace):
            return obstacle
        if call.callee.text != symbol.name:
            return "the call goes through a cast"
        if "noinline" in self._attributes_at(call):
            return "the call is `noinline`"
        if not forced and "noinline" in attributes(symbol):
            return "the callee is `noinline`"
        if not forced and "optnone" in attributes(caller.symbol):
            return "the caller is `optnone`"
        if symbol.name in self._address_taken:
            return "the address of a block of the callee is taken"
        return "" if symbol.name in self._finished else "the call is recursive"

    def _check_intrinsics(self, caller: Symbol, callee: Symbol) -> None:
        """`alwaysinline` overrides features, but no code can be generated for such an intrinsic."""
        cause = (
            f"the call comes from `{plain(callee.name)}` ({callee.origin}), which is `{_FORCED}`"
        )
        errors = [
            missing_feature_error(
                caller,
                intrinsic,
                feature,
                cause,
                f"add `+{feature}` to the caller's `target-features`",
            )
            for intrinsic, feature in unsupported_intrinsics(
                self._workspace.module, caller, callee.body
            )
        ]
        if errors:
            raise LinkplanError(*errors)

    def _spend(self, callee: Callee, *, forced: bool) -> bool:
        """A new metadata node costs as much as a copied instruction."""
        if self._copied + callee.size + len(self._workspace.metadata.nodes) <= self._limit:
            self._copied += callee.size
            return True
        if forced:
            message = f"inlining would copy more than {self._budget:,} instructions in all"
            raise failure("limit-exceeded", message, help=f"remove `{_FORCED}` from some functions")
        return False

    def _update_header(self, caller: Function, callee: Callee) -> None:
        """The caller's attributes and personality must now suit the callee's code too."""
        symbol = caller.symbol
        attributes = self._workspace.attributes(symbol)
        merged = merged_attributes(attributes, callee.attributes)
        if merged != attributes:
            group = self._workspace.groups.add(one.text for one in merged.values())
            symbol = symbol._replace(attributes=group)
        if callee.needs_personality and not personality_of(symbol):
            symbol = symbol._replace(
                extras=f"{symbol.extras} {personality_of(callee.symbol)}".lstrip()
            )
        caller.symbol = symbol
