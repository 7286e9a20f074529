"""From the paths on a command line to plans."""

import argparse
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from linkplan.diagnostics import LinkplanError, Place, failure
from linkplan.host import quoted_argument
from linkplan.plan.inputs import text_from
from linkplan.plan.loader import load_plan
from linkplan.plan.model import PlanFile
from linkplan.plan.schema import Store


def load(path: Path, arguments: argparse.Namespace, store: Store | None = None) -> PlanFile:
    """The plan, with what `--set` says, and `--update` if the command has that."""
    updates = getattr(arguments, "update", False)
    with reading_plan(path):
        return load_plan(path, dict(arguments.settings), store, updates_exports=updates)


def is_named_like_ir(path: Path) -> bool:
    return path.suffix in (".ll", ".bc")


@contextmanager
def reading_plan(path: Path) -> Iterator[None]:
    """If `path` is no plan at all, the error says what to type."""
    place = Place(text_from(path))
    if path.is_dir():
        if plans := sorted(path.glob("*.plan.yaml")):
            advice = f"did you mean `{text_from(plans[0])}`?"
        else:
            advice = f"`linkplan init {quoted_argument(place.file)}` writes one for the IR in it"
        raise failure("unreadable-input", "this is a folder, not a plan", place, help=advice)
    try:
        yield
    except LinkplanError:
        if not (is_named_like_ir(path) and path.exists()):
            raise
        message = "this is named like LLVM IR, and is no plan"
        advice = "`linkplan link` takes IR files, and `linkplan init` writes a plan for them"
        raise failure("yaml-syntax", message, place, help=advice) from None


def plans_below(paths: Iterable[Path]) -> list[Path]:
    """Each file as it is, and for each folder every *.plan.yaml in or below it."""
    plans = []
    for path in paths:
        found = sorted(path.rglob("*.plan.yaml")) if path.is_dir() else [path]
        if not found:
            raise failure("no-match", "there is no *.plan.yaml below this folder", Place(str(path)))
        plans += found
    return list(dict.fromkeys(plans))
