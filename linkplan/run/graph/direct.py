"""A file read as a link reads it, for commands that look at files without linking them."""

from pathlib import Path
from typing import cast

from linkplan.plan.model import Plan
from linkplan.run.graph.inputs import Inputs
from linkplan.run.options import Direct, RunOptions
from linkplan.run.scheduling.watcher import Watcher
from linkplan.run.steps.reading import OnDisk


def pieces_in(path: Path, direct: Direct | None = None) -> list[tuple[str, bytes]]:
    """The name and content of the file, or of each member of an archive."""
    inputs = Inputs(Watcher(Path(), lambda _: ()), RunOptions(), direct, needs_versions=False)
    return [
        (name, content.read(name) if isinstance(content, OnDisk) else cast(bytes, content))
        for name, content, *_ in inputs.open(path, Plan({}), unpacks_archive=True).pieces
    ]
