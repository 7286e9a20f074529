"""The Plan that a `linkplan link` command line stands for, and its YAML for `--emit-plan`."""

import argparse
import os
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from linkplan.cli.console import misuse, output_path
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


def plan_of(arguments: argparse.Namespace) -> Plan:
    flagged = _AS_LLVM_LINK._replace(
        only_needed=arguments.only_needed,
        linkage="internal" if arguments.internalize else None,
        undefined=tuple(arguments.u),
    )
    plan = (_manual if arguments.manual else _as_llvm_link)(arguments, flagged)
    modules = {name: each._replace(image=arguments.image) for name, each in plan.modules.items()}
    return plan._replace(modules=modules)


def _as_llvm_link(arguments: argparse.Namespace, flagged: LinkOptions) -> Plan:
    """Every file goes into an empty module. The first input and the first override get no flag."""
    if arguments.moves or arguments.output_file or arguments.clone:
        raise misuse("-link, -clone, -clone-into and -output-file need -manual")
    unflagged = _AS_LLVM_LINK._replace(undefined=flagged.undefined)
    files = [(path, flagged if n else unflagged) for n, path in enumerate(arguments.inputs)]
    for n, path in enumerate(arguments.override):
        files.append((path, (flagged if n else unflagged)._replace(duplicates="override")))
    # The files that need no option are the module's own content. Each of the others has an edge.
    own = tuple(path for path, options in files if options == _AS_LLVM_LINK)
    first = ModulePlan(_DESTINATION, Files(own), _AS_LLVM_LINK) if own else ModulePlan(_DESTINATION)
    modules, edges = {_DESTINATION: first}, []
    for number, (path, options) in enumerate(files[len(own) :], 1):
        name = unquoted_name(path.name)
        while name in modules:
            name += f"-{number}"
        modules[name] = _module(name, path)
        edges.append(Edge(number, (name,), _DESTINATION, "link", options))
    output = Output(_DESTINATION, arguments.o or STANDARD_STREAM, "ll" if arguments.S else "bc")
    return Plan(modules, tuple(edges), (output,))


def _manual(arguments: argparse.Namespace, flagged: LinkOptions) -> Plan:
    """The flags apply to every edge."""
    if arguments.o or arguments.override or not arguments.output_file:
        raise misuse("-manual takes -output-file MODULE:FILE, and neither -o nor -override")
    modules: dict[str, ModulePlan] = {}
    for path in arguments.inputs:
        if path.stem in modules:
            raise misuse(f"two inputs would both be the module `{path.stem}`; rename one")
        modules[path.stem] = _module(path.stem, path)
    edges = tuple(
        Edge(number, (source,), destination, "clone-into" if arguments.clone else kind, flagged)
        for number, (kind, destination, source) in enumerate(arguments.moves, 1)
    )
    outputs = (
        _output(name, output_path(file), arguments.S) for name, file in arguments.output_file
    )
    plan = Plan(modules, edges, tuple(outputs))
    _check(plan)
    return plan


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


def plan_text(plan: Plan) -> str:
    """`plan` as a file for the current folder."""
    from linkplan.plan.writing import listed_path, literal_plan, plan_yaml
    from linkplan.run.records import chosen_options

    modules: dict[str, object] = {}
    for name, module in plan.modules.items():
        image = {"image": module.image} if module.image else {}
        if isinstance(module.content, File):
            file = str(module.content.path)
            modules[name] = {"file": file, **image} if image else file
        elif module.content:
            files = list(map(listed_path, module.files))
            modules[name] = {"files": files, **image, **chosen_options(module.options)}
        else:
            modules[name] = {}
    edges = [
        {"kind": edge.kind, "from": edge.sources[0], "to": edge.destination}
        | chosen_options(edge.options)
        for edge in plan.edges
    ]
    outputs = [{"module": one.module, "file": _output_file(one)} for one in plan.outputs]
    document = {"version": 1, "modules": modules, "edges": edges, "outputs": outputs}
    return plan_yaml(literal_plan({key: value for key, value in document.items() if value}))


def _output_file(output: Output) -> str:
    """A plan's output stays in its output folder, and its extension says its format."""
    file = Path("linked") if output.file == STANDARD_STREAM else Path(os.path.normpath(output.file))
    if file.is_absolute() or ".." in file.parts:
        file = Path(file.name)
    return str(file.with_suffix(f".{output.format}"))
