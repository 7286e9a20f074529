"""Tries smaller and smaller cases, and keeps each that still fails."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import PurePosixPath
from typing import TypeVar

from linkplan.diagnostics import LinkplanError
from linkplan.ir.names import plain
from linkplan.ir.text.writer import module_text
from linkplan.load.modules import load_module
from linkplan.reduction.case import Case, CaseFolder
from linkplan.reduction.shrinking import (
    SHRINKERS,
    Shrinker,
    addresses,
    with_inputs,
    without_entries,
)
from linkplan.reduction.trials import Trial

Item = TypeVar("Item")

_DEEPEST_ENTRY = 7  # modules, NAME, pipeline, a step, its pass, an option, one of its names


class Reducer:
    """`best` is the smallest case so far, whenever the work is stopped."""

    def __init__(
        self,
        failing: Case,
        trial: Trial,
        scratch: CaseFolder,
        progress: Callable[[Case, int], None],
    ) -> None:
        self.best, self.trials = failing, 1
        self._trial, self._scratch, self._progress = trial, scratch, progress
        self._rejected: set[int] = set()

    def run(self) -> None:
        """Until nothing more can go: one removal often allows another that was tried before it."""
        before = None
        while self.best != before:
            before = self.best
            self._shrink_inputs()
            for depth in range(1, _DEEPEST_ENTRY + 1):
                self._shrink_entries(depth)
            for shrinker in SHRINKERS:
                for position in range(len(self.best.inputs)):
                    # An input that cannot be read stays whole. It may well be the failure.
                    with suppress(LinkplanError):
                        self._shrink_module(position, shrinker)

    def _shrink_inputs(self) -> None:
        case, mentioned = self.best, self._mentioned()
        minimise(
            case.inputs,
            lambda kept: self._accepts(with_inputs(case, kept)),
            lambda each: PurePosixPath(each.path).name in mentioned,
        )

    def _shrink_entries(self, depth: int) -> None:
        case = self.best
        entries = list(addresses(case.document, depth))
        minimise(entries, lambda kept: self._accepts(without_entries(case, {*entries} - {*kept})))

    def _shrink_module(self, position: int, shrinker: Shrinker) -> None:
        given, mentioned = self.best.inputs[position], self._mentioned()
        module = load_module(given.content, given.path, checked=False)
        path = str(PurePosixPath(given.path).with_suffix(".ll"))  # what is left is written as text

        def fails_with(kept: list[str]) -> bool:
            text = module_text(shrinker.keeping(module, set(kept)).called(path))
            inputs = list(self.best.inputs)
            inputs[position] = given._replace(path=path, content=text.encode("latin-1"))
            return self._accepts(self.best._replace(inputs=tuple(inputs)))

        minimise(shrinker.parts(module), fails_with, lambda part: plain(part) in mentioned)

    def _mentioned(self) -> set[str]:
        return set(re.findall(r"[-\w$.?@]+", self._trial.evidence))

    def _accepts(self, case: Case) -> bool:
        if case == self.best:
            return True
        identity = hash((case.plan_text(), case.inputs))
        if identity in self._rejected:
            return False
        self._scratch.write(case)
        if still_fails := self._trial.fails(self._scratch.plan):
            self.best = case
        else:
            self._rejected.add(identity)
        self.trials += 1
        self._progress(self.best, self.trials)
        return still_fails


def minimise(
    items: Sequence[Item],
    fails_with: Callable[[list[Item]], bool],
    is_suspect: Callable[[Item], bool] = lambda _: False,
) -> None:
    """Calls `fails_with` on smaller and smaller subsets. The last that it accepts is the result.

    This is delta debugging, by halves. The suspects are tried by themselves first. If they are
    enough, one trial does most of the work.
    """
    kept = list(items)
    suspects = list(filter(is_suspect, kept))
    if 0 < len(suspects) < len(kept) and fails_with(suspects):
        kept = suspects
    length = len(kept)
    while length:
        start = 0
        while start < len(kept):
            rest = kept[:start] + kept[start + length :]
            if fails_with(rest):
                kept = rest
            else:
                start += length
        length = min((length + 1) // 2, len(kept)) if length > 1 else 0
