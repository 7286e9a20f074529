"""The claim `exports`, and the new text of its list for `linkplan test --update`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from linkplan.diagnostics import Place, failure
from linkplan.ir.module import LOCAL_LINKAGES
from linkplan.journal.record import Journal, ModuleRecord
from linkplan.patterns import NamePatterns, matching
from linkplan.plan.document import read_text
from linkplan.plan.model import PlanFile

_NOT_EXPORTED = LOCAL_LINKAGES | {"available_externally"}  # an object file defines none of these
_SPECIAL_AT_START = "@!# \t"  # of a line in a list


class Difference(NamedTuple):
    leaked: list[str]  # exported, and not in the list
    missing: list[str]  # the list's names and patterns that match no export


def difference(patterns: Sequence[str], module: ModuleRecord) -> Difference:
    exported = dict.fromkeys(
        symbol.name
        for symbol in module.symbols
        if symbol.defined and symbol.linkage not in _NOT_EXPORTED
        if not symbol.name.startswith("llvm.")
    )
    listed = NamePatterns(patterns)
    return Difference(
        sorted(name for name in exported if name not in listed),
        [pattern for pattern in listed.wanted if not matching(pattern, exported)],
    )


def updated_lists(plan_file: PlanFile, journal: Journal) -> Iterator[tuple[Path, str]]:
    """Each "@FILE" of `exports` that is out of date, with the text that makes its claims hold.

    A list that belongs to a module which was not built stays as it is.
    """
    differences: dict[Path, list[Difference | None]] = {}
    for plan, run in zip(plan_file.plans, journal.runs, strict=True):
        for claim in plan.expectations:
            if claim.list_file:
                module = run.modules[claim.module]
                found = difference(claim.names, module) if module.status == "built" else None
                differences.setdefault(claim.list_file, []).append(found)
    for path, (first, *others) in differences.items():
        if first is None or None in others:
            continue
        if any(other != first for other in others):
            message = "modules or runs with different exports share this list"
            advice = "give each a list of its own, with a variable in its name"
            raise failure("expectation-failed", message, Place(str(path)), help=advice)
        if not path.exists():
            yield path, _updated([], first)
        elif first.leaked or first.missing:
            lines = read_text(path, str(path)).splitlines(keepends=True)
            if (text := _updated([line.rstrip("\n") for line in lines], first)) != "".join(lines):
                yield path, text


def _updated(lines: list[str], change: Difference) -> str:
    """Comments and the patterns that still match stay. A sorted list stays sorted."""
    missing = set(change.missing)
    lines = [line for line in lines if line.strip() not in missing]
    # A line cannot start as `@f@8` does, so a pattern stands for such a name.
    new = [f"*{name[1:]}" if name[0] in _SPECIAL_AT_START else name for name in change.leaked]
    start = next((i for i, line in enumerate(lines) if line and line[0] != "#"), len(lines))
    header, names = lines[:start], lines[start:]
    is_sorted = names == sorted(names) and not any(line.startswith("!") for line in names)
    names = sorted(names + new) if is_sorted else names + new
    return "".join(f"{line}\n" for line in header + names)
