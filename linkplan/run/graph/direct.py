"""A file read as a link reads it, for commands that look at files without linking them."""

from pathlib import Path
from typing import cast

from linkplan.plan.model import Plan
from linkplan.run.graph.inputs import Inputs
from linkplan.run.options import Direct
from linkplan.run.scheduling.watcher import Watcher


def pieces_in(path: Path, direct: Direct | None = None) -> list[tuple[str, bytes]]:
    """The name and content of the file, or of each member of an archive."""
    # What is shipped is held as bytes, where a link would keep only the path.
    inputs = Inputs(Watcher(Path(), lambda _: ()), direct, is_cached=False, is_shipped=True)
    pieces = inputs.open(path, Plan({}), unpacks_archive=True).pieces
    return [(piece.name, cast(bytes, piece.content)) for piece in pieces]
