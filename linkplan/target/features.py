"""CPUs and features, with implication.

A function's features start as its CPU's. Then `target-features` applies in order: `+avx2` turns
on all that `avx2` implies, and `-avx` turns off all that implies `avx`. For a target without a
table nothing implies anything, and so features compare as plain sets.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from linkplan.ir.attributes import attribute_list, attribute_value
from linkplan.ir.module import Module, Symbol
from linkplan.target.triple import architecture

_FAMILIES = {
    **dict.fromkeys(("x86_64", "x86_64h", "i386"), "x86"),
    **dict.fromkeys(("aarch64", "aarch64_be", "aarch64_32", "arm64e"), "aarch64"),
}


class Processor(NamedTuple):
    """A function's `target-cpu`, `tune-cpu` and `target-features`, as written."""

    cpu: str = ""
    tune_cpu: str = ""
    features: tuple[str, ...] = ()


class FeatureTable:
    def __init__(self, family: str = "", baseline: tuple[str, ...] = ()) -> None:
        self.family = family
        self._baseline = baseline
        rows: dict[str, dict[str, list[str]]] = {"feature": {}, "cpu": {}, "tune": {}, "inline": {}}
        for kind, name, *implies in table_rows(family) if family else ():
            rows[kind][name] = rows[kind][implies[1]] if implies[:1] == ["like"] else implies
        self.features, self.cpus, self._tunings = rows["feature"], rows["cpu"], rows["tune"]
        self.ignored_by_inliner = frozenset(rows["inline"].get("ignores", ()))
        self.inverted_by_inliner = frozenset(rows["inline"].get("inverts", ()))
        self.enabled = cache(self._enabled)
        self._implied = cache(self._find_implied)

    def _enabled(self, processor: Processor, *, tuned: bool = False) -> frozenset[str]:
        """The features that are on; with `tuned`, also those that only steer optimisation."""
        listed = self.cpus.get(processor.cpu, self.cpus.get("generic", []))
        if tuned:
            listed = [*listed, *self._tunings.get(self._tuned_for(processor), ())]
        enabled: set[str] = set()
        for feature in (*(f"+{name}" for name in (*listed, *self._baseline)), *processor.features):
            if feature.startswith("-"):
                enabled = {name for name in enabled if feature[1:] not in self._implied(name)}
            else:
                enabled |= self._implied(feature.removeprefix("+"))
        return frozenset(enabled)

    def strongest(self, features: Iterable[str]) -> list[str]:
        """These features, sorted, without those that another of them implies."""
        names = set(features)
        return sorted(names.difference(*(self._implied(name) - {name} for name in names)))

    def overlay(self, processor: Processor, added: tuple[str, ...]) -> tuple[str, ...]:
        """The list with `added` laid over it, less the entries that this made untrue."""
        both = (*processor.features, *added)
        appended = tuple(dict.fromkeys(both[::-1]))[::-1]  # of equal entries, the last
        enabled = self.enabled(processor._replace(features=both))
        tidy = tuple(entry for entry in appended if (entry[1:] in enabled) == (entry[0] == "+"))
        # An entry that is gone may have implied something that is still on.
        return tidy if self.enabled(processor._replace(features=tidy)) == enabled else appended

    def _find_implied(self, feature: str) -> frozenset[str]:
        return frozenset({feature}).union(*map(self._implied, self.features.get(feature, ())))

    def _tuned_for(self, processor: Processor) -> str:
        if processor.tune_cpu or self.family != "x86":
            return processor.tune_cpu or processor.cpu or "generic"
        return {"": "i586", "x86-64": "generic"}.get(processor.cpu, processor.cpu)


@cache
def feature_table(triple: str) -> FeatureTable:
    name = architecture(triple)
    return FeatureTable(_FAMILIES.get(name, ""), ("sse2",) if name.startswith("x86_64") else ())


def table_rows(name: str) -> Iterator[list[str]]:
    text = (Path(__file__).parent / "tables" / f"{name}.txt").read_text(encoding="ascii")
    return (line.split() for line in text.splitlines() if not line.startswith("#"))


def processor_of(module: Module, function: Symbol) -> Processor:
    return processor_in(attribute_list(module.attribute_groups, function.attributes))


def processor_in(attributes: Sequence[str]) -> Processor:
    cpu, tune_cpu, features = (
        attribute_value(attributes, key) or ""
        for key in ("target-cpu", "tune-cpu", "target-features")
    )
    return Processor(cpu, tune_cpu, tuple(filter(None, features.split(","))))
