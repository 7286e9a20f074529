"""The journal of a whole run: all that a report may show."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from linkplan.diagnostics import Diagnostic, Place, each_mistake_once, error
from linkplan.journal.events import Event


class SymbolSurvey(NamedTuple):
    size: int  # 0 for a declaration
    debug_size: int  # its debug records and locations, and the nodes that only it leads to
    retained_size: int  # its own size, and that of all that it alone keeps alive
    users: tuple[str, ...]  # the other symbols that mention it
    # Why `globaldce` would keep it. The next three are all "" if it would not.
    root_reason: str  # a clause that can follow "because", if it stays even with no user
    kept_by: str  # otherwise, the symbol before it on a shortest chain from a root
    retained_by: str  # and the nearest symbol that every such chain passes, if there is one
    input: str  # the file, archive member or compiled source that it came from
    source: str  # `file.c:12`, if debug info says


class InputSurvey(NamedTuple):
    """What is left of one file, archive member or compiled source."""

    name: str
    definitions: int
    size: int
    debug_size: int  # that of its symbols, and the nodes that only they share


class Survey(NamedTuple):
    """What a finished module is made of: how large each part is, and what keeps it there.

    A size is bytes of IR text, as the module is written, with debug info counted apart. Names are
    plain. Surveying reads every body, so it is done only for a report or a question that needs it.
    """

    symbols: Mapping[str, SymbolSurvey]  # in the module's order
    inputs: tuple[InputSurvey, ...]  # the largest first
    shared_debug_size: int  # of the nodes that belong to no one input

    @property
    def size(self) -> int:
        return sum(each.size for each in self.inputs)

    @property
    def debug_size(self) -> int:
        return self.shared_debug_size + sum(each.debug_size for each in self.inputs)

    def largest(self) -> list[str]:
        """The definitions, those that keep the most alive first."""
        defined = (name for name, each in self.symbols.items() if each.size)
        return sorted(defined, key=lambda name: -self.symbols[name].retained_size)


class Edit(NamedTuple):
    """One line of a diff.

    A line with the mark " " reads the same in both modules. The edits after it show the constant,
    type or metadata node that it mentions and that has changed.
    """

    mark: Literal["-", "+", " "]
    text: str


class Difference(NamedTuple):
    change: Literal["added", "removed", "changed"]
    kind: str  # a symbol's kind, "declaration", or "module" for what belongs to no symbol
    name: str
    edits: tuple[Edit, ...]  # all the lines of a symbol that was added or removed


class SymbolRecord(NamedTuple):
    """A symbol of a finished module."""

    name: str
    kind: str
    linkage: str
    defined: bool
    origin: str


class EdgeRecord(NamedTuple):
    number: int  # the `edge` of events
    kind: str
    sources: tuple[str, ...]
    destination: str
    options: str  # in words; "" if it has none
    place: Place | None


class OutputRecord(NamedTuple):
    module: str  # of an archive, the first module or library in it
    file: str  # relative to the output folder
    size: int


class ExpectationRecord(NamedTuple):
    module: str
    description: str
    held: bool
    detail: str  # why it did not hold
    place: Place | None
    excerpt: str = ""  # the plan's line at `place`


class StepRecord(NamedTuple):
    """Why a step ran, or did not. This depends on the cache, so report files leave it out."""

    name: str
    ran: bool
    reason: str


class ToolRecord(NamedTuple):
    """One of LLVM's programs that had a part in the results, which may have come from the cache."""

    program: str
    version: int
    path: str


@dataclass
class ModuleRecord:
    """What became of one module of the plan."""

    name: str
    status: Literal["built", "failed", "skipped"]
    inputs: list[str] = field(default_factory=list)
    symbols: list[SymbolRecord] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    pass_seconds: list[float] = field(default_factory=list)
    survey: Survey | None = None  # only where a report or a question asked for it
    # How its IR differs from that of the first run that built it. Only an HTML report asks.
    differences: list[Difference] = field(default_factory=list)
    undefined: list[str] = field(default_factory=list)  # what must be defined elsewhere


@dataclass
class Run:
    """One combination of the matrix; a plan without a matrix has one, with no `combination`."""

    combination: dict[str, str] = field(default_factory=dict)
    modules: dict[str, ModuleRecord] = field(default_factory=dict)
    libraries: list[str] = field(default_factory=list)
    edges: list[EdgeRecord] = field(default_factory=list)
    outputs: list[OutputRecord] = field(default_factory=list)
    expectations: list[ExpectationRecord] = field(default_factory=list)
    diagnostics: list[Diagnostic] = field(default_factory=list)  # those that nothing expected
    expected_diagnostics: list[Diagnostic] = field(default_factory=list)
    archives: dict[str, tuple[str, ...]] = field(default_factory=dict)  # what is in each, by file

    def sources_of(self, output: OutputRecord) -> tuple[str, ...]:
        """Its module, or all the modules and libraries in an archive. An `embed` has none."""
        return self.archives.get(output.file, (output.module,) if output.module else ())

    @property
    def succeeded(self) -> bool:
        no_error = all(found.severity != "error" for found in self.diagnostics)
        return no_error and all(expectation.held for expectation in self.expectations)


@dataclass
class Journal:
    """A run for each combination of the matrix, and the steps that they shared."""

    name: str
    description: str = ""
    runs: list[Run] = field(default_factory=list)
    steps: list[StepRecord] = field(default_factory=list)
    tools: list[ToolRecord] = field(default_factory=list)

    @property
    def succeeded(self) -> bool:
        return all(run.succeeded for run in self.runs)

    def problems(self) -> list[Diagnostic]:
        """Each unexpected diagnostic and failed expectation once, with the runs that had it."""
        where: dict[Diagnostic, list[Run]] = {}
        for run in self.runs:
            failed = [_as_error(claim) for claim in run.expectations if not claim.held]
            for problem in dict.fromkeys(run.diagnostics + failed):
                where.setdefault(problem, []).append(run)
        return each_mistake_once(
            problem if len(runs) == len(self.runs) else _only_in(runs, problem)
            for problem, runs in where.items()
        )


def combination_text(combination: Mapping[str, str]) -> str:
    """A combination of the matrix, as `--set` would spell it: `cpu=haswell, math=fast`."""
    return ", ".join(f"{axis}={value}" for axis, value in combination.items())


def combination_suffix(combination: Mapping[str, str]) -> str:
    """What follows the name of a step or a test case. Without a matrix, nothing does."""
    return f" [{combination_text(combination)}]" if combination else ""


def _as_error(claim: ExpectationRecord) -> Diagnostic:
    subject = f"`{claim.module}`" if claim.module else "the run"
    message = f"expected: {subject} {claim.description}"
    found = error(
        "expectation-failed", message, claim.place, notes=[claim.detail], excerpt=claim.excerpt
    )
    return found._replace(module=claim.module)


def _only_in(runs: list[Run], problem: Diagnostic) -> Diagnostic:
    settings = combination_text(runs[0].combination)
    others = f", and in {len(runs) - 1} more" if len(runs) > 1 else ""
    return problem._replace(notes=(*problem.notes, f"with {settings}{others}"))
