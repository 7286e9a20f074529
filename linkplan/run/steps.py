"""Why each step ran. The cache remembers what each was last made from, to name what changed."""

import marshal
from collections.abc import Mapping, Set

from linkplan.journal.record import StepRecord
from linkplan.run.cache import Cache, key_of

# What a step is made from: a digest under words that can precede "changed".
Ingredients = Mapping[str, str]

_DIGITS_KEPT = 12


class Steps:
    def __init__(self, cache: Cache, plan_identity: object) -> None:
        self._records: list[StepRecord] = []
        self._cache = cache
        self._key = key_of("steps", plan_identity)
        stored = cache.get(self._key)
        self._before: dict[str, dict[str, str]] = marshal.loads(stored) if stored else {}
        self._now: dict[str, dict[str, str]] = {}

    def ran(self, name: str, ingredients: Ingredients, known_reason: str = "") -> None:
        reason = self._reason(name, ingredients)
        self._records.append(StepRecord(name, True, known_reason or reason))

    def reused(self, name: str, ingredients: Ingredients) -> None:
        self._remember(name, ingredients)
        self._records.append(StepRecord(name, False, "its result is in the cache"))

    def forget(self, names: Set[str]) -> None:
        """These were due, but a failure came before their turn."""
        self._records = [step for step in self._records if step.name not in names]

    def ordered(self) -> list[StepRecord]:
        """In the order of the work: outputs are looked up first, but written last."""
        return sorted(self._records, key=lambda step: step.name.startswith("write "))

    def save(self) -> None:
        if any(self._before.get(name) != now for name, now in self._now.items()):
            self._cache.put(self._key, marshal.dumps(self._before | self._now))

    def _remember(self, name: str, ingredients: Ingredients) -> dict[str, str]:
        self._now[name] = {what: found[:_DIGITS_KEPT] for what, found in ingredients.items()}
        return self._now[name]

    def _reason(self, name: str, ingredients: Ingredients) -> str:
        if not self._cache.enabled:
            return "the cache is off"
        before, now = self._before.get(name), self._remember(name, ingredients)
        if before is None:
            return "it has not run before"
        changes = [
            f"{what} {_change(before.get(what), now.get(what))}"
            for what in now | before
            if before.get(what) != now.get(what)
        ]
        if not changes:
            same_order = list(before) == list(now)
            return "its result is not at hand" if same_order else "its inputs changed order"
        others = len(changes) - 1
        return changes[0] + (f", and {others} more" if others else "")


def _change(before: str | None, now: str | None) -> str:
    return "is new" if before is None else "is gone" if now is None else "changed"
