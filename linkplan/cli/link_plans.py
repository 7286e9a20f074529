"""The Plan that a `linkplan link` command line stands for."""

from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Literal, NamedTuple

from linkplan.cli.console import misuse
from linkplan.diagnostics import did_you_mean, failure
from linkplan.link.options import LinkOptions
from linkplan.load.formats import is_archive
from linkplan.plan.model import (
    OUTPUT_FORMATS,
    Edge,
    File,
    Files,
    ModulePlan,
    Output,
    Plan,
    source_names,
    unquoted_name,
)
from linkplan.run.options import STANDARD_STREAM

_DESTINATION = "llvm-link"
_AS_LLVM_LINK = LinkOptions(target_mismatch="warn")

MoveKind = Literal["link", "clone-into"]


class Move(NamedTuple):
    kind: MoveKind
    destination: str
    source: str


def llvm_link(
    inputs: Sequence[Path],
    overrides: Sequence[Path],
    output: Path,
    flagged: LinkOptions,
    *,
    as_text: bool,
) -> Plan:
    """Every file goes into an empty module. The first of each list is linked without the flags."""
    unflagged = _AS_LLVM_LINK._replace(undefined=flagged.undefined)
    together = inputs if flagged == _AS_LLVM_LINK else () if flagged.undefined else inputs[:1]
    apart = [(path, flagged if position else unflagged) for position, path in enumerate(inputs)]
    del apart[: len(together)]
    for position, path in enumerate(overrides):
        options = flagged if position else unflagged
        apart.append((path, options._replace(duplicates="override")))
    first = ModulePlan(_DESTINATION, Files(tuple(together)), _AS_LLVM_LINK)
    modules = {_DESTINATION: first if together else ModulePlan(_DESTINATION)}
    edges = []
    for number, (path, options) in enumerate(apart, 1):
        name = unquoted_name(path.name)
        while name in modules:
            name += f"-{number}"
        modules[name] = _module(name, path)
        edges.append(Edge(number, (name,), _DESTINATION, "link", options))
    return Plan(modules, tuple(edges), (Output(_DESTINATION, output, "ll" if as_text else "bc"),))


def manual(
    inputs: Sequence[Path],
    moves: Sequence[Move],
    outputs: Sequence[tuple[str, Path]],
    options: LinkOptions,
    *,
    as_text: bool,
) -> Plan:
    """The flags apply to every edge."""
    modules: dict[str, ModulePlan] = {}
    for path in inputs:
        if path.stem in modules:
            raise misuse(f"two inputs would both be the module `{path.stem}`; rename one")
        modules[path.stem] = _module(path.stem, path)
    edges = tuple(
        Edge(number, (move.source,), move.destination, move.kind, options)
        for number, move in enumerate(moves, 1)
    )
    written = tuple(_output(name, path, as_text) for name, path in outputs)
    plan = Plan(modules, edges, written)
    _check(plan)
    return plan


def with_flags(only_needed: bool, internalize: bool, undefined: Sequence[str]) -> LinkOptions:
    return _AS_LLVM_LINK._replace(
        only_needed=only_needed,
        linkage="internal" if internalize else None,
        undefined=tuple(undefined),
    )


def _module(name: str, path: Path) -> ModulePlan:
    # A pipe can be read only once, so it is taken for a module.
    if path != STANDARD_STREAM and path.is_file():
        with path.open("rb") as stream:
            if is_archive(stream.read(16)):
                return ModulePlan(name, Files((path,)), _AS_LLVM_LINK)
    return ModulePlan(name, File(path))


def _output(module: str, path: Path, as_text: bool) -> Output:
    kind = "ll" if as_text else OUTPUT_FORMATS.get(path.suffix[1:], "bc")
    return Output(module, path, kind, members=(module,) if kind == "a" else ())


def _check(plan: Plan) -> None:
    used_up: dict[str, str] = {}
    uses = [(edge.sources[0], edge) for edge in plan.edges]
    for name, edge in [*uses, *((output.module, None) for output in plan.outputs)]:
        for named in (name, edge.destination) if edge else (name,):
            if named not in plan.modules:
                advice = did_you_mean(named, plan.modules) or "a module is named after its file"
                raise failure("unknown-name", f"no input is the module `{named}`", help=advice)
        if name in used_up:
            message = f"`{name}` is used after `-link {used_up[name]}:{name}` used it up"
            raise failure("used-after-link", message, help="use -clone-into, or add -clone")
        if edge and edge.kind == "link":
            used_up[name] = edge.destination
    try:
        TopologicalSorter(source_names(plan)).prepare()
    except CycleError as cycle:
        raise failure("cycle", f"the links form a cycle: {' -> '.join(cycle.args[1])}") from None
