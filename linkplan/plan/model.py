"""A plan as `run` takes it: checked, its variables substituted, its paths found.

These are plain frozen values. `Origin`s say where the plan asks for each thing; a plan made in code
leaves them out.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Literal, NamedTuple

from linkplan.diagnostics import Diagnostic, Place
from linkplan.link.options import LinkOptions
from linkplan.toolchain.plugin_options import CodegenOptions

if TYPE_CHECKING:
    from linkplan.passes.schedule import Schedule
    from linkplan.target.attributes import Attributes

EXCERPT_WIDTH = 160
# The format for each extension of an output.
OUTPUT_FORMATS = {
    "ll": "ll", "bc": "bc", "o": "o", "obj": "o", "s": "s", "ptx": "ptx", "h": "h", "a": "a",
    "bca": "a",
}  # fmt: skip
CODE_FORMATS = ("o", "s", "ptx")
# Only a run knows where generated files go. Until then, paths and flags have this placeholder.
GENERATED_FOLDER = "$(generated)"
INLINING_CLAIMS = ("imported", "not-imported", "inlined", "not-inlined")


class Origin(NamedTuple):
    """A place in the plan, the line that is there, and the includes and loops that led to it."""

    place: Place | None = None
    excerpt: str = ""
    notes: tuple[str, ...] = ()

    # Moving a line changes no result. So all origins are equal, and have the same `repr`, which
    # goes into the cache's keys. To tell two apart, compare their places.
    def __eq__(self, other: object) -> bool:
        return isinstance(other, Origin)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return 0

    def __repr__(self) -> str:
        return "Origin(...)"

    def locate(self, diagnostic: Diagnostic) -> Diagnostic:
        """`diagnostic`, moved here."""
        notes = tuple(note for note in self.notes if note not in diagnostic.notes)
        return diagnostic._replace(
            place=self.place, excerpt=self.excerpt, notes=diagnostic.notes + notes
        )


NOWHERE = Origin()


class File(NamedTuple):
    """One `.ll` or `.bc` file, kept whole."""

    path: Path
    origin: Origin = NOWHERE


class Files(NamedTuple):
    """What llvm-link gives for these files and whole archives."""

    paths: tuple[Path, ...]
    origin: Origin = NOWHERE


class InlineIR(NamedTuple):
    """IR text in the plan. `origin` is at its first character, also in a `|` block."""

    text: str
    origin: Origin = NOWHERE


class Compile(NamedTuple):
    """Sources for clang, which runs in the plan's folder."""

    paths: tuple[Path, ...]
    flags: tuple[str, ...] = ()
    origin: Origin = NOWHERE
    file_flags: tuple[tuple[str, ...], ...] = ()  # none, or what each of `paths` adds to `flags`

    def sources(self) -> Iterator[tuple[Path, tuple[str, ...]]]:
        """Each source with all of its flags."""
        for index, path in enumerate(self.paths):
            yield path, self.flags + (self.file_flags[index] if self.file_flags else ())


class CompileCommands(NamedTuple):
    """The entries of a `compile_commands.json`, each with `flags` after its own."""

    path: Path
    flags: tuple[str, ...] = ()
    origin: Origin = NOWHERE
    entries: tuple[str, ...] = ()  # globs that choose among them; without any, all are taken
    file_flags: tuple[tuple[str, tuple[str, ...]], ...] = ()  # such globs, each with more flags


Content = File | Files | InlineIR | Compile | CompileCommands


class ModulePlan(NamedTuple):
    """A module's value is its content, then `attributes`, the edges into it, and `schedule`."""

    name: str
    content: Content | None = None  # None for an empty destination
    options: LinkOptions = LinkOptions()  # for content of several inputs
    attributes: "Attributes | None" = None
    schedule: "Schedule | None" = None
    # Errors in the plan that an expectation names. The module is not built, and fails with them.
    errors: tuple[Diagnostic, ...] = ()
    depends: tuple[Path, ...] = ()  # files that its tools read, and that nothing else names
    origin: Origin = NOWHERE
    attributes_origin: Origin = NOWHERE
    pipeline_origin: Origin = NOWHERE
    image: str = ""  # which to take from a file that has code for several targets

    @property
    def files(self) -> tuple[Path, ...]:
        """The paths that its `file` or `files` names."""
        if isinstance(self.content, File):
            return (self.content.path,)
        return self.content.paths if isinstance(self.content, Files) else ()

    @property
    def runs_opt(self) -> bool:
        return bool(self.schedule and self.schedule.needs_tools)


class LibraryPlan(NamedTuple):
    name: str
    kind: Literal["dir", "files", "archive", "compile"]
    paths: tuple[Path, ...]  # one for "dir" and "archive", and none for "compile"
    origin: Origin = NOWHERE
    # Members of a "dir", by their paths from it, each with the file that is read in its place.
    replaced: tuple[tuple[str, Path], ...] = ()
    image: str = ""  # as a module's
    content: Compile | CompileCommands | None = None  # for "compile": each source is a member
    depends: tuple[Path, ...] = ()  # as a module's


class GeneratedFile(NamedTuple):
    """The standard output of `command`, which starts in the plan's folder, or else `text`."""

    file: Path  # relative to GENERATED_FOLDER
    command: tuple[str, ...]
    depends: tuple[Path, ...] = ()  # those that the plan lists, and those that the command names
    origin: Origin = NOWHERE
    text: str = ""


class ImportOptions(NamedTuple):
    policy: str = "postgres"
    budget: int = 150
    decay: float = 0.5
    fixed_wrapper: bool = False


class Edge(NamedTuple):
    number: int  # its place in the plan's list, from 1; edges that `when` disables leave gaps
    sources: tuple[str, ...]  # modules and libraries
    destination: str
    kind: Literal["clone-into", "link", "import", "builtin"] = "clone-into"
    options: LinkOptions = LinkOptions()  # an `import` uses only `target_mismatch`
    importing: ImportOptions = ImportOptions()
    origin: Origin = NOWHERE


class Output(NamedTuple):
    module: str  # of an archive, the first of `members`; "" if the output embeds a file
    file: Path  # relative to the output folder
    format: str = "ll"  # of OUTPUT_FORMATS, or "template"
    codegen: CodegenOptions = CodegenOptions()
    origin: Origin = NOWHERE
    depends: tuple[Path, ...] = ()  # as a module's
    members: tuple[str, ...] = ()  # the modules and libraries in an archive
    name: str = ""  # of a C array, or for the template
    template: Path | None = None
    max_size: int | None = None  # in bytes
    embedded: Path | None = None  # the file whose bytes stand in for a module's bitcode

    @property
    def sources(self) -> tuple[str, ...]:
        """The modules and libraries that it is made of."""
        return () if self.embedded else self.members or (self.module,)

    @property
    def is_code(self) -> bool:
        """Whether it is an object or assembly, which clang or llc generates."""
        return self.format in CODE_FORMATS


class Report(NamedTuple):
    """Combinations that name the same `file` share one report."""

    file: Path  # relative to the output folder
    template: Path | None = None  # without one, the extension picks a built-in template
    origin: Origin = NOWHERE


class Expectation(NamedTuple):
    """One claim. An entry of `expect` with several keys gives one for each."""

    kind: Literal[
        "defines",
        "declares",
        "absent",
        "exports",
        "allow-undefined",
        "imported",
        "not-imported",
        "inlined",
        "not-inlined",
        "schedule",
        "check",
        "diagnostic",
    ]
    module: str = ""  # may be "" only for "diagnostic"
    names: tuple[str, ...] = ()  # symbol patterns, or the passes of "schedule"
    text: str = ""  # the lines of "check" (`origin` is at the first), or the diagnostic's code
    origin: Origin = NOWHERE
    list_file: Path | None = None  # the last "@FILE" of "exports", which `test --update` rewrites

    def foresees(self, diagnostic: Diagnostic) -> bool:
        is_same_code = self.kind == "diagnostic" and self.text == diagnostic.code
        return is_same_code and self.module in ("", diagnostic.module)


class Plan(NamedTuple):
    """One combination of the matrix. Every module in it is to be built, and there is no cycle."""

    modules: Mapping[str, ModulePlan]  # in the plan's order
    edges: tuple[Edge, ...] = ()
    outputs: tuple[Output, ...] = ()
    libraries: Mapping[str, LibraryPlan] = MappingProxyType({})
    reports: tuple[Report, ...] = ()
    expectations: tuple[Expectation, ...] = ()
    llvm: int | None = None
    context: Literal["isolated", "shared"] = "isolated"
    combination: Mapping[str, str] = MappingProxyType({})  # axis -> value
    folder: Path = Path()  # the plan's own; input paths already start with it
    warnings: tuple[Diagnostic, ...] = ()  # about the plan file, so only its first run has any
    generated: tuple[GeneratedFile, ...] = ()
    generated_folder: Path | None = None  # once a run has made those files
    part_of: "Plan | None" = None  # the whole plan, if only some of its outputs are asked for


class PlanFile(NamedTuple):
    name: str
    plans: tuple[Plan, ...]
    description: str = ""
    files_read: tuple[Path, ...] = ()  # the plan itself, its includes and its "@FILE" lists
    folders_searched: tuple[Path, ...] = ()  # where a new file could match one of its globs


def edges_into(edges: Iterable[Edge]) -> Mapping[str, list[Edge]]:
    """The edges by their destinations. Any other name gives an empty list."""
    grouped = defaultdict(list)
    for edge in edges:
        grouped[edge.destination].append(edge)
    return grouped


def source_names(plan: Plan) -> dict[str, list[str]]:
    """For each module, the modules that its edges read."""
    sources: dict[str, list[str]] = {name: [] for name in plan.modules}
    for edge in plan.edges:
        sources[edge.destination] += [name for name in edge.sources if name in plan.modules]
    return sources


def with_sources(names: Iterable[str], edges: Iterable[Edge]) -> set[str]:
    """These names, and those of all that the edges bring into them, directly or not."""
    from linkplan.graphs import reached_from

    into = edges_into(edges)
    return reached_from(names, lambda name: (each for edge in into[name] for each in edge.sources))


def linked_into(module: str, plan: Plan) -> list[str]:
    """`module`, and the modules and libraries that are linked into it, in the plan's order."""
    # What a `builtin` edge brings is part of the compiled sources.
    linked = with_sources([module], (edge for edge in plan.edges if edge.kind != "builtin"))
    return [name for name in (*plan.modules, *plan.libraries) if name in linked]


def edge_sources(plan: Plan) -> set[str]:
    """The modules and libraries that any edge reads."""
    return {name for edge in plan.edges for name in edge.sources}


def used_whole(plan: Plan) -> set[str]:
    """The modules whose every definition is needed: by an output, a `check` or an edge."""
    names = {name for output in plan.outputs for name in output.sources}
    names |= {claim.module for claim in plan.expectations if claim.kind == "check"}
    for edge in plan.edges:
        if edge.kind != "import" and not edge.options.only_needed and edge.options.symbols is None:
            names.update(edge.sources)
    return names


def only_relocated(plan: Plan) -> set[str]:
    """The modules whose inputs go straight into a link that is written only as bitcode.

    Nothing then needs the text of their functions, so bitcode inputs are best read as sections.
    """
    as_bitcode, as_text = set(), {one.module for one in plan.expectations if one.kind == "check"}
    for output in plan.outputs:
        if output.format in ("bc", "h") and output.max_size is None:
            as_bitcode.add(output.module)
        else:
            as_text.update(output.sources)
    for name, module in plan.modules.items():
        if module.attributes or (module.schedule and not module.schedule.needs_only_headers):
            as_text.add(name)

    sources, destinations = edge_sources(plan), {edge.destination for edge in plan.edges}
    unlinked = {name for name, one in plan.modules.items() if _is_one_file(one)} - destinations
    final_links = as_bitcode - as_text - sources - unlinked
    for edge in plan.edges:
        if edge.destination not in final_links or edge.kind in ("import", "builtin"):
            as_text.update(edge.sources)
    their_sources = (sources & unlinked) - as_text
    return final_links | {name for name in their_sources if not plan.modules[name].schedule}


def _is_one_file(module: ModulePlan) -> bool:
    content = module.content
    return isinstance(content, File) or (isinstance(content, Compile) and not content.paths[1:])


def c_name(name: str) -> str:
    """`name` as an identifier in C."""
    return re.sub(r"\W|^(?=\d)", "_", name, flags=re.ASCII)


def unquoted_name(name: str) -> str:
    """`name` with `_` for each character that could mean something in a plan or a shell."""
    return re.sub(r"[^\w.-]|^[.-]", "_", name, flags=re.ASCII) or "_"
