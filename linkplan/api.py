"""linkplan for programs: import from a library that stays loaded, or run a plan.

Everything here raises LinkplanError for bad input, and nothing prints.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import cast

from linkplan.diagnostics import Diagnostic, LinkplanError
from linkplan.ir.module import Module
from linkplan.ir.writer import module_text
from linkplan.journal.events import ImportVerdict
from linkplan.journal.log import Log
from linkplan.journal.record import Journal
from linkplan.link.importing.edge import import_definitions
from linkplan.link.linker import Linker
from linkplan.load.dialects.harmonize import harmonize
from linkplan.load.libraries import ModuleLibrary as Library
from linkplan.load.libraries import files_library, folder_library
from linkplan.load.modules import load_file, load_module
from linkplan.toolchain.tools import Toolchain

__all__ = [
    "Diagnostic",
    "ImportVerdict",
    "Imported",
    "Journal",
    "Library",
    "LinkplanError",
    "Module",
    "import_into",
    "module_text",
    "open_library",
    "parse_module",
    "read_module",
    "run_plan",
]

AnyPath = str | PathLike[str]


@dataclass(frozen=True)
class Imported:
    """A destination after an import, and the verdict on every candidate."""

    module: Module
    verdicts: tuple[ImportVerdict, ...]
    warnings: tuple[Diagnostic, ...]


def read_module(path: AnyPath) -> Module:
    """A `.ll` or `.bc` file, told apart by its content."""
    return load_file(Path(path))


def parse_module(content: str | bytes, name: str = "<memory>") -> Module:
    """IR text or bitcode. `name` is what diagnostics call it."""
    data = content.encode(errors="surrogateescape") if isinstance(content, str) else content
    return load_module(data, name)


def open_library(path: AnyPath, *more: AnyPath) -> Library:
    """One folder, or archives and modules in search order. It keeps all that it comes to read."""
    first = Path(path)
    if first.is_dir() and not more:
        library = folder_library(first.name, first)
    else:
        library = files_library(first.name, {str(each): Path(each) for each in (path, *more)})
    library.samples()  # so that a damaged file is reported now, and not by the first import
    return library


def import_into(
    destination: Module, *sources: Library | Module, budget: int = 150, decay: float = 0.5
) -> Imported:
    """What an `import` edge gives. Neither `destination` nor any source is changed."""
    log = Log()
    first, *others = harmonize([destination, *sources], Toolchain.from_environment(), log)
    linker = Linker(cast(Module, first), log)
    import_definitions(linker, others, budget, decay)
    module = linker.finish()
    verdicts = tuple(event for event in log.events if isinstance(event, ImportVerdict))
    return Imported(module, verdicts, tuple(log.warnings))


def run_plan(
    plan: AnyPath,
    *,
    out_dir: AnyPath | None = None,
    settings: Mapping[str, str] | None = None,
    reports: Iterable[AnyPath] = (),
    cache_dir: AnyPath | None = None,
    jobs: int = 1,
    tools: bool = True,
    dry_run: bool = False,
) -> Journal:
    """As `linkplan run`, but with no cache and no workers unless they are asked for.

    A failed link or expectation is not raised: see `Journal.succeeded` and `Journal.problems()`.
    """
    from linkplan.plan.loader import load_plan
    from linkplan.run.executor import execute
    from linkplan.run.options import RunOptions

    options = RunOptions(
        out_dir=None if out_dir is None else Path(out_dir),
        jobs=jobs,
        cache_dir=None if cache_dir is None else Path(cache_dir),
        reports=tuple(map(Path, reports)),
        dry_run=dry_run,
        tools=tools,
    )
    return execute(load_plan(Path(plan), settings or {}), options)
