"""Why each step ran. The cache remembers what each was last made from, to name what changed."""

import marshal

from linkplan.journal.record import StepRecord
from linkplan.run.scheduling.cache import Cache, key_of
from linkplan.run.scheduling.step import Step

_DIGITS_KEPT = 12


class History:
    def __init__(self, cache: Cache, plan_identity: object) -> None:
        self._cache = cache
        self._key = key_of("history", plan_identity)
        stored = cache.get(self._key)
        self._before: dict[str, dict[str, str]] = marshal.loads(stored) if stored else {}
        self._now: dict[str, dict[str, str]] = {}

    def ran(self, step: Step, known_reason: str) -> StepRecord:
        reason = self._reason(step)
        return StepRecord(step.label, True, known_reason or reason)

    def reused(self, step: Step) -> StepRecord:
        self._remember(step)
        return StepRecord(step.label, False, "its result is in the cache")

    def save(self) -> None:
        if any(self._before.get(name) != now for name, now in self._now.items()):
            self._cache.put(self._key, marshal.dumps(self._before | self._now))

    def _remember(self, step: Step) -> dict[str, str]:
        now = {what: found[:_DIGITS_KEPT] for what, found in step.ingredients.items()}
        self._now[step.label] = now
        return now

    def _reason(self, step: Step) -> str:
        if not self._cache.enabled:
            return "the cache is off"
        before, now = self._before.get(step.label), self._remember(step)
        if before is None:
            return "it has not run before"
        changes = [
            f"{what} {_change(before.get(what), now.get(what))}"
            for what in now | before
            if before.get(what) != now.get(what)
        ]
        if not changes:
            same_order = list(before) == list(now)
            return (
                "its file or cache entry is missing" if same_order else "its inputs changed order"
            )
        others = len(changes) - 1
        return changes[0] + (f", and {others} more" if others else "")


def _change(before: str | None, now: str | None) -> str:
    return "is new" if before is None else "is gone" if now is None else "changed"
