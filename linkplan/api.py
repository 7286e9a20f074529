"""linkplan for programs: link, import and run passes in memory, or run a plan.

Everything here raises LinkplanError for bad input and TypeError for a wrong kind of argument, and
nothing prints.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import get_args

from linkplan.arguments import (
    expect,
    expect_amount,
    expect_choice,
    expect_flag,
    expect_module,
    expect_sources,
    expect_text_keys,
    items_of,
    path_of,
)
from linkplan.diagnostics import Diagnostic, LinkplanError, failure
from linkplan.ir.input_file import InputFile
from linkplan.ir.module import Module
from linkplan.ir.text import writer
from linkplan.journal.events import Event, ImportVerdict, Log
from linkplan.journal.record import Journal
from linkplan.link.importing.edge import import_definitions
from linkplan.link.linker import Linker
from linkplan.link.options import (
    EDGE_LINKAGES,
    Ctors,
    Duplicates,
    LinkOptions,
    TakeMode,
    TargetMismatch,
)
from linkplan.load.formats import ImageChoice, read_input, unpack
from linkplan.load.libraries import ModuleLibrary as Library
from linkplan.load.libraries import files_library, folder_library
from linkplan.load.modules import load_module
from linkplan.toolchain.tools import Toolchain

__all__ = [
    "Diagnostic",
    "ImportVerdict",
    "Imported",
    "Journal",
    "Library",
    "LinkplanError",
    "Module",
    "Result",
    "import_into",
    "link_into",
    "module_bitcode",
    "module_text",
    "open_library",
    "parse_module",
    "read_module",
    "run_passes",
    "run_plan",
]

AnyPath = str | PathLike[str]
PipelineStep = str | Mapping[str, object]
_Content = str | bytes | bytearray | memoryview

_EDGE = 1  # the edge's number in the decisions of `link_into`


@dataclass(frozen=True)
class Imported:
    """A destination after an import, and the verdict on every candidate."""

    module: Module
    verdicts: tuple[ImportVerdict, ...]
    warnings: tuple[Diagnostic, ...]


@dataclass(frozen=True)
class Result:
    """A new module, and every decision that was made on the way to it."""

    module: Module
    decisions: tuple[Event, ...]
    warnings: tuple[Diagnostic, ...]


def read_module(path: AnyPath, *, verify: bool = True, image: str = "") -> Module:
    """IR, an object or an archive, told apart by content. Several modules are linked into one.

    `image` says which to take of a file with code for several targets, such as "gfx90a".
    """
    file = path_of("path", path)
    return _one_module(read_input(file), str(file), file.parent, verify, image)


def parse_module(
    content: str | bytes, name: str = "<memory>", *, verify: bool = True, image: str = ""
) -> Module:
    """IR text, bitcode or an object that embeds it. `name` is what diagnostics call it."""
    expect("content", content, _Content, "IR text or bitcode", "`read_module` reads a file")
    expect("name", name, str | PathLike, "text")
    data = content.encode(errors="surrogateescape") if isinstance(content, str) else bytes(content)
    return _one_module(data, str(name), None, verify, image)


def _one_module(content: bytes, name: str, folder: Path | None, verify: bool, image: str) -> Module:
    expect("image", image, str, "text")
    expect_flag("verify", verify)
    # As when LLVM reads it, text with broken debug info loses it. Nobody sees the warning.
    load = partial(load_module, checked=None if verify else False, warnings=[])
    members = unpack(content, name, folder, ImageChoice(image))
    modules = [load(member.content, member.name) for member in members]
    if len(modules) == 1:
        return modules[0].called(name)
    return link_into(Module(name), *modules).module


def module_text(module: Module) -> str:
    """The module as IR text."""
    expect_module("module", module)
    return writer.module_text(module)


def module_bitcode(module: Module, *, llvm: int | None = None) -> bytes:
    """The module as bitcode, for LLVM `llvm` or else for the oldest that can hold it."""
    from linkplan.toolchain.bitcode_file import bitcode_file

    expect_module("module", module)
    expect("llvm", llvm, int | None, "the major version of an LLVM")
    return bitcode_file(module, Toolchain.from_environment(llvm)).content


def open_library(path: AnyPath, *more: AnyPath) -> Library:
    """One folder, or archives and modules in search order. It keeps all that it comes to read."""
    first, *_ = [path_of("path", each) for each in (path, *more)]
    if first.is_dir() and not more:
        library = folder_library(first.name, first)
    else:
        library = files_library(first.name, {str(each): Path(each) for each in (path, *more)})
    library.samples()  # so that a damaged file is reported now, and not by the first import
    return library


def link_into(
    destination: Module,
    *sources: Library | Module,
    only_needed: bool = False,
    symbols: Iterable[str] | None = None,
    take: TakeMode = "symbols",
    linkage: str | None = None,
    duplicates: Duplicates = "error",
    target_mismatch: TargetMismatch = "error",
    ctors: Ctors = "keep",
) -> Result:
    """What an edge with these options gives. Neither `destination` nor any source is changed."""
    expect_flag("only_needed", only_needed)
    expect_choice("take", take, get_args(TakeMode))
    expect_choice("duplicates", duplicates, get_args(Duplicates))
    expect_choice("target_mismatch", target_mismatch, get_args(TargetMismatch))
    expect_choice("ctors", ctors, get_args(Ctors))
    if linkage is not None:
        expect_choice("linkage", linkage, EDGE_LINKAGES)
    options = LinkOptions(
        symbols=None if symbols is None else tuple(items_of("symbols", symbols, str, "names")),
        only_needed=only_needed,
        take=take,
        linkage=linkage,
        duplicates=duplicates,
        target_mismatch=target_mismatch,
        ctors=ctors,
    )
    log = Log()
    linker, given = _linker(destination, sources, log)
    linker.link(given, options, _EDGE)
    return Result(linker.finish().module(), tuple(log.events), tuple(log.warnings))


def import_into(
    destination: Module,
    *sources: Library | Module,
    budget: int = 150,
    decay: float = 0.5,
    target_mismatch: TargetMismatch = "error",
) -> Imported:
    """What an `import` edge gives. Neither `destination` nor any source is changed."""
    expect_amount("budget", budget)
    expect_amount("decay", decay)
    expect_choice("target_mismatch", target_mismatch, get_args(TargetMismatch))
    log = Log(keeps_events=False)  # only verdicts
    linker, given = _linker(destination, sources, log)
    import_definitions(linker, given, budget, decay, None, target_mismatch)
    module = linker.finish().module()
    verdicts = tuple(event for event in log.events if isinstance(event, ImportVerdict))
    return Imported(module, verdicts, tuple(log.warnings))


def _linker(
    destination: Module, sources: tuple[Library | Module, ...], log: Log
) -> tuple[Linker, list[InputFile | Library]]:
    """A linker for `destination`, and `sources` in the form that it takes."""
    expect_module("destination", destination)
    expect_sources(sources)
    given = [InputFile.of(each) if isinstance(each, Module) else each for each in sources]
    return Linker(InputFile.of(destination), given, log), given


def run_passes(module: Module, pipeline: PipelineStep | Iterable[PipelineStep]) -> Result:
    """`pipeline` is as in a plan: `["inline", {"internalize": {"keep": ["main"]}}]`."""
    from linkplan.passes.base import PassSettings
    from linkplan.passes.runner import run_pipeline
    from linkplan.passes.schedule import PipelineEntry
    from linkplan.passes.scheduler import PassScheduler

    expect_module("module", module)
    listed = [pipeline] if isinstance(pipeline, str | Mapping) else pipeline
    entries = []
    for step in items_of("pipeline", listed, str | Mapping, "names and {name: options} mappings"):
        named = {step: None} if isinstance(step, str) else step
        expect_text_keys("pipeline", named)
        if len(named) != 1:
            message = f"a step of a pipeline names one pass, and this has {len(named)}"
            raise failure("invalid-value", message, help="give each pass a mapping of its own")
        entries += [PipelineEntry(name, options) for name, options in named.items()]
    log = Log()
    schedule = PassScheduler().schedule(entries)
    result = run_pipeline(InputFile.of(module), schedule, log, PassSettings())
    return Result(result.module(), tuple(log.events), tuple(log.warnings))


def run_plan(
    plan: AnyPath | Mapping[str, object],
    *,
    out_dir: AnyPath | None = None,
    settings: Mapping[str, str] | None = None,
    reports: Iterable[AnyPath] = (),
    cache_dir: AnyPath | None = None,
    jobs: int = 1,
    tools: bool = True,
    dry_run: bool = False,
    verify: bool = True,
) -> Journal:
    """As `linkplan run`, but with no cache and no workers unless they are asked for.

    A mapping stands for a plan file in the current folder.
    A failed link or expectation is not raised: see `Journal.succeeded` and `Journal.problems()`.
    """
    from linkplan.plan.loader import load_plan, plan_from_mapping
    from linkplan.run.executor import execute
    from linkplan.run.options import RunOptions
    from linkplan.run.stopping import stop_reported

    expect("plan", plan, str | PathLike | Mapping, "a path or a mapping")
    expect("settings", settings, Mapping | None, "a mapping of names to values")
    expect_text_keys("settings", settings)
    expect("jobs", jobs, Integral, "a whole number")
    expect_flag("tools", tools)
    expect_flag("dry_run", dry_run)
    expect_flag("verify", verify)
    options = RunOptions(
        out_dir=None if out_dir is None else path_of("out_dir", out_dir),
        jobs=jobs,
        cache_dir=None if cache_dir is None else path_of("cache_dir", cache_dir),
        reports=tuple(map(Path, items_of("reports", reports, str | PathLike, "paths"))),
        dry_run=dry_run,
        disable_verify=not verify,
        tools=tools,
    )
    if isinstance(plan, Mapping):
        return execute(plan_from_mapping(plan, settings), options)
    with stop_reported(Path(plan), settings or {}, options):
        return execute(load_plan(Path(plan), settings), options)
