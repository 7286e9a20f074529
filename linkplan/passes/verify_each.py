"""`--verify-each`: after every pass, is the IR valid, and did the contract tell the truth?"""

from collections.abc import Callable, Iterator

from linkplan.analysis.control_flow import ControlFlow
from linkplan.diagnostics import LinkplanError, failure
from linkplan.ir.body.errors import blaming
from linkplan.ir.body.function import Function
from linkplan.ir.body.reader import open_function
from linkplan.ir.module import Module, Symbol
from linkplan.ir.names import plain
from linkplan.passes.builtin.lcssa import lcssa_violation
from linkplan.passes.builtin.stack_protector import stack_guard_violation
from linkplan.passes.properties import CFG, LCSSA, PROPERTIES, STACK_PROTECTED
from linkplan.passes.schedule import ScheduledPass
from linkplan.verify.verifier import Verifier

# Each says what is wrong with a function, or "".
_CHECKS: dict[str, Callable[[Function, Module], str]] = {
    LCSSA: lcssa_violation,
    STACK_PROTECTED: stack_guard_violation,
}

Violations = Iterator[tuple[Symbol, str]]


class ClaimChecker:
    def __init__(self, module: Module) -> None:
        self._verifier = Verifier(open_ended=True)
        self._verify(module, "found before the first pass")

    def check(self, step: ScheduledPass, before: Module, after: Module) -> None:
        self._verify(after, f"found after the pass `{step.name}`")
        preserved = step.contract.preserved(tuple(PROPERTIES))
        if CFG in preserved:
            _check_claim(step, "preserves", CFG, _changed_graphs(before, after))
        for name in _CHECKS:
            if name in step.contract.establishes:
                _check_claim(step, "establishes", name, _violations(name, after))
            elif name in preserved and after is not before and not any(_violations(name, before)):
                _check_claim(step, "preserves", name, _violations(name, after))

    def _verify(self, module: Module, when: str) -> None:
        if faults := self._verifier.errors(module):
            raise LinkplanError(*(fault._replace(notes=(*fault.notes, when)) for fault in faults))


def _check_claim(step: ScheduledPass, verb: str, name: str, violations: Violations) -> None:
    """Raises for the first violation, if there is one."""
    for symbol, violation in violations:
        raise failure(
            "broken-contract",
            f"the pass `{step.name}` says that it {verb} `{name}`, but it does not",
            step.place,
            notes=[f"in function `{plain(symbol.name)}` ({symbol.origin}): {violation}"],
            help=f"take `{name}` out of its `{verb}`",
        )


def _violations(name: str, module: Module) -> Violations:
    for symbol in _functions(module):
        with blaming(symbol):
            violation = _CHECKS[name](open_function(symbol), module)
        if violation:
            yield symbol, violation


def _changed_graphs(before: Module, after: Module) -> Violations:
    for old in _functions(before):
        new = after.symbols.get(old.name)
        is_same_function = new and new.origin == old.origin and not new.is_declaration
        if new and is_same_function and new.body != old.body and _graph(new) != _graph(old):
            yield new, "its blocks or the branches between them changed"


def _graph(symbol: Symbol) -> tuple[int, list[list[int]]]:
    """A function's control flow, whatever its blocks are called and however they are laid out."""
    flow = ControlFlow(open_function(symbol))
    numbers = {label: number for number, label in enumerate(flow.reachable())}
    edges = [[numbers[successor] for successor in flow.successors[label]] for label in numbers]
    return len(flow.successors), edges


def _functions(module: Module) -> Iterator[Symbol]:
    return (s for s in module.symbols.values() if s.kind == "function" and not s.is_declaration)
