"""A plan as `run` takes it: checked, its variables substituted, its paths found.

These are plain frozen values. `Origin`s say where the plan asks for each thing; a plan made in code
leaves them out. Moving a line changes no result, so they are no part of `==` or `repr`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from linkplan.diagnostics import Diagnostic, Place
from linkplan.link.options import LinkOptions
from linkplan.passes.scheduling.schedule import Schedule
from linkplan.target.attributes import Attributes
from linkplan.toolchain.plugin_options import CodegenOptions

DEFAULT_OUTPUT_FOLDER = "linkplan-out"
EXCERPT_WIDTH = 160
OUTPUT_FORMATS = ("ll", "bc", "o", "s", "ptx", "h")
GENERATED_FORMATS = ("o", "s", "ptx")


class Origin(NamedTuple):
    """A place in the plan, and the line that is there."""

    place: Place | None = None
    excerpt: str = ""

    def locate(self, diagnostic: Diagnostic) -> Diagnostic:
        """`diagnostic`, moved here."""
        return diagnostic._replace(place=self.place, excerpt=self.excerpt)


NOWHERE = Origin()


@dataclass(frozen=True)
class File:
    """One `.ll` or `.bc` file, kept whole."""

    path: Path
    origin: Origin = field(default=NOWHERE, compare=False, repr=False)


@dataclass(frozen=True)
class Files:
    """What llvm-link gives for these files and whole archives."""

    paths: tuple[Path, ...]
    origin: Origin = field(default=NOWHERE, compare=False, repr=False)


@dataclass(frozen=True)
class InlineIR:
    """IR text in the plan. `origin` is at its first character, also in a `|` block."""

    text: str
    origin: Origin = field(default=NOWHERE, compare=False, repr=False)


@dataclass(frozen=True)
class Compile:
    """Sources for clang, which runs in the plan's folder."""

    paths: tuple[Path, ...]
    flags: tuple[str, ...] = ()
    origin: Origin = field(default=NOWHERE, compare=False, repr=False)


@dataclass(frozen=True)
class CompileCommands:
    """The entries of a `compile_commands.json`, each with `flags` after its own."""

    path: Path
    flags: tuple[str, ...] = ()
    origin: Origin = field(default=NOWHERE, compare=False, repr=False)
    entries: tuple[str, ...] = ()  # globs that choose among them; without any, all are taken


Content = File | Files | InlineIR | Compile | CompileCommands


@dataclass(frozen=True)
class ModulePlan:
    """A module's value is its content, then `attributes`, the edges into it, and `schedule`."""

    name: str
    content: Content | None = None  # None for an empty destination
    options: LinkOptions = field(default_factory=LinkOptions)  # for content of several inputs
    attributes: Attributes | None = None
    schedule: Schedule | None = None
    # Found while planning and named by an expectation: the module fails with them, unbuilt.
    errors: tuple[Diagnostic, ...] = ()
    depends: tuple[Path, ...] = ()  # files that its tools read, and that nothing else names
    origin: Origin = field(default=NOWHERE, compare=False, repr=False)
    attributes_origin: Origin = field(default=NOWHERE, compare=False, repr=False)
    pipeline_origin: Origin = field(default=NOWHERE, compare=False, repr=False)


@dataclass(frozen=True)
class LibraryPlan:
    name: str
    kind: Literal["dir", "files", "archive"]
    paths: tuple[Path, ...]  # just one, unless `kind` is "files"
    origin: Origin = field(default=NOWHERE, compare=False, repr=False)


@dataclass(frozen=True)
class ImportOptions:
    policy: str = "postgres"
    budget: int = 150
    decay: float = 0.5


@dataclass(frozen=True)
class Edge:
    number: int  # its place in the plan's list, from 1; edges that `when` disables leave gaps
    sources: tuple[str, ...]  # modules and libraries
    destination: str
    kind: Literal["clone-into", "link", "import", "builtin"] = "clone-into"
    options: LinkOptions = field(default_factory=LinkOptions)  # `import`: only `target_mismatch`
    importing: ImportOptions = ImportOptions()
    origin: Origin = field(default=NOWHERE, compare=False, repr=False)


@dataclass(frozen=True)
class Output:
    module: str
    file: Path  # relative to the output folder
    format: str = "ll"  # of OUTPUT_FORMATS
    codegen: CodegenOptions = field(default_factory=CodegenOptions)
    origin: Origin = field(default=NOWHERE, compare=False, repr=False)
    depends: tuple[Path, ...] = ()  # as a module's


@dataclass(frozen=True)
class Report:
    """Combinations that name the same `file` share one report."""

    file: Path  # relative to the output folder
    template: Path | None = None  # without one, the extension picks a built-in template
    origin: Origin = field(default=NOWHERE, compare=False, repr=False)


@dataclass(frozen=True)
class Expectation:
    """One claim. An entry of `expect` with several keys gives one for each."""

    kind: Literal[
        "defines", "declares", "absent", "allow-undefined", "schedule", "check", "diagnostic"
    ]
    module: str = ""  # may be "" only for "diagnostic"
    names: tuple[str, ...] = ()  # symbol patterns, or the passes of "schedule"
    text: str = ""  # the lines of "check" (`origin` is at the first), or the diagnostic's code
    origin: Origin = field(default=NOWHERE, compare=False, repr=False)

    def foresees(self, diagnostic: Diagnostic) -> bool:
        is_same_code = self.kind == "diagnostic" and self.text == diagnostic.code
        return is_same_code and self.module in ("", diagnostic.module)


@dataclass(frozen=True)
class Plan:
    """One combination of the matrix. Every module in it is to be built, and there is no cycle."""

    modules: Mapping[str, ModulePlan]  # in the plan's order
    edges: tuple[Edge, ...] = ()
    outputs: tuple[Output, ...] = ()
    libraries: Mapping[str, LibraryPlan] = field(default_factory=dict)
    reports: tuple[Report, ...] = ()
    expectations: tuple[Expectation, ...] = ()
    llvm: int | None = None
    context: Literal["isolated", "shared"] = "isolated"
    combination: Mapping[str, str] = field(default_factory=dict)  # axis -> value
    folder: Path = Path()  # the plan's own; input paths already start with it
    warnings: tuple[Diagnostic, ...] = ()  # about the plan file; its first combination has them


@dataclass(frozen=True)
class PlanFile:
    name: str
    plans: tuple[Plan, ...]
    description: str = ""
    files_read: tuple[Path, ...] = ()  # the plan itself and its "@FILE" lists
    folders_searched: tuple[Path, ...] = ()  # where its globs found files
