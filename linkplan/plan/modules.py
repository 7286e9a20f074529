"""The entries of `modules`, `libraries` and `generated`."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from linkplan.diagnostics import error
from linkplan.host import relative_path
from linkplan.link.options import LinkOptions
from linkplan.plan.graph import chain, cycles, read_options
from linkplan.plan.inputs import InputFinder, words, written_file
from linkplan.plan.model import (
    GENERATED_FOLDER,
    NOWHERE,
    Compile,
    CompileCommands,
    Content,
    File,
    Files,
    GeneratedFile,
    InlineIR,
    LibraryPlan,
    ModulePlan,
)
from linkplan.plan.nodes import Findings, YamlNode, listing
from linkplan.plan.yaml_traps import check_not_folded
from linkplan.toolchain.named_files import named_by_flags

if TYPE_CHECKING:
    from linkplan.passes.scheduling.schedule import Schedule
    from linkplan.plan.pipelines import Pipelines
    from linkplan.target.attributes import Attributes

_COMPILED = ("compile", "compile-commands")
_MODULE_CONTENTS = ("file", "files", "ir", *_COMPILED)
_LIBRARY_CONTENTS = ("dir", "files", "archive", *_COMPILED)
# The keys that only some kinds of content have a use for.
_KEYS_FOR_CONTENT = {
    "flags": _COMPILED,
    "file-flags": _COMPILED,
    "folders": ("files", "compile"),
    "image": ("file", "files", "dir", "archive"),
    "entries": ("compile-commands",),
    "duplicates": ("files", *_COMPILED),
    "target-mismatch": ("files", *_COMPILED),
    "replace": ("dir",),
}
_LINK_KEYS = ("duplicates", "target-mismatch")
_DEFAULT_OPTIONS = LinkOptions()


def read_module(
    name: str,
    node: YamlNode,
    inputs: InputFinder,
    pipelines: "Pipelines | None",
    findings: Findings,
) -> ModulePlan:
    origin = node.label.origin
    if isinstance(node.value, str):
        return ModulePlan(name, File(inputs.file(node), origin), _DEFAULT_OPTIONS, origin=origin)
    kind = _kind_of_content(node, "module", _MODULE_CONTENTS, findings)
    attributes, pipeline = node.child("attributes"), node.child("pipeline")
    schedule = pipelines.schedule(pipeline) if pipelines and pipeline else None
    return ModulePlan(
        name,
        _content(kind, node, inputs, findings) if kind else None,
        read_options(LinkOptions, node),
        _attributes(name, attributes, kind is None, findings)
        if attributes and not node.damaged
        else None,
        schedule,
        depends=depends(node, inputs, list(_opt_flags(schedule))),
        origin=origin,
        attributes_origin=attributes.label.origin if attributes else NOWHERE,
        pipeline_origin=pipeline.label.origin if pipeline else NOWHERE,
        image=node.get("image", ""),
    )


def read_library(name: str, node: YamlNode, inputs: InputFinder, findings: Findings) -> LibraryPlan:
    kind: Any = _kind_of_content(node, "library", _LIBRARY_CONTENTS, findings)
    origin = node.label.origin
    if kind is None:
        if not node.damaged:
            message = f"the library `{name}` needs {listing(_LIBRARY_CONTENTS)}"
            findings.add(error("missing-key", message), node.label)
        return LibraryPlan(name, "files", (), origin)
    if kind in _COMPILED:
        content = _compiled(kind, node, inputs, findings)
        files = depends(node, inputs, ())
        return LibraryPlan(name, "compile", (), origin, content=content, depends=files)
    if unused := node.child("depends"):
        message = f"`depends` is only for a library with {listing(_COMPILED)}"
        findings.add(error("conflicting-keys", message), unused.label)
    value, image = node.value[kind], node.get("image", "")
    if kind == "files":
        return LibraryPlan(name, kind, inputs.files(value, inputs.folders(node)), origin, (), image)
    path = inputs.directory(value) if kind == "dir" else inputs.file(value)
    replaced = []
    for member, file in node.get("replace", {}).items():
        original = inputs.file(file.label.holding(posixpath.normpath(f"{value.value}/{member}")))
        replaced.append((relative_path(original, path), inputs.file(file)))
    return LibraryPlan(name, kind, (path,), origin, tuple(replaced), image)


def read_generated(
    root: YamlNode, inputs: InputFinder, findings: Findings
) -> tuple[GeneratedFile, ...]:
    """From here on, `inputs` lets a path name any of these files."""
    entries: dict[Path, YamlNode] = {}
    for name, node in root.entries("generated"):
        file = written_file(node.label.holding(name), findings, is_generated=True)
        if file and entries.setdefault(file, node) is not node:
            findings.add(error("output-clash", f"`{name}` is generated twice"), node.label)
    inputs.generated = [inputs.folder / GENERATED_FOLDER / file for file in entries]
    generated = {}
    for path, (file, node) in zip(inputs.generated, entries.items(), strict=True):
        command = words(node, "run", findings)
        _check_generator(node, command, findings)
        read = tuple(dict.fromkeys(depends(node, inputs, command)))
        generated[path] = GeneratedFile(
            file, command, read, node.label.origin, node.get("text", "")
        )
    by_name = {inputs.relative(path): one for path, one in generated.items()}
    for names in cycles({name: map(inputs.relative, one.depends) for name, one in by_name.items()}):
        message = f"a generated file depends on itself: {chain(names)}"
        advice = "its program is to print it, and not to write it" if len(names) == 2 else ""
        findings.add(error("cycle", message, help=advice), by_name[names[0]].origin)
    return tuple(generated.values())


def _check_generator(node: YamlNode, command: Sequence[str], findings: Findings) -> None:
    if node.damaged:
        return
    if node.child("text"):
        for unused in filter(None, map(node.child, ("run", "depends"))):
            message = "a file with `text` runs no program, so it has no `run` or `depends`"
            findings.add(error("conflicting-keys", message), unused.label)
    elif not node.child("run"):
        findings.add(error("missing-key", "a generated file needs `run` or `text`"), node)
    elif not command:
        findings.add(error("invalid-value", "`run` names no program"), node.value["run"])


def _kind_of_content(
    node: YamlNode, what: str, kinds: tuple[str, ...], findings: Findings
) -> str | None:
    """The one of `kinds` that the module or library has. Its other keys must suit that."""
    given = [key for key in node.as_mapping() if key in kinds and node.get(key) is not None]
    if len(given) > 1:
        message = f"{listing(given, 'and')} exclude each other"
        advice = "give each a name of its own, and list them in an edge's `from`"
        findings.add(error("conflicting-keys", message, help=advice), node.value[given[1]].label)
    kind = given[0] if given else None
    for key, suited in _KEYS_FOR_CONTENT.items():
        if (child := node.child(key)) and kind not in suited and not node.damaged:
            message = (
                f"`{key}` is only for a {what} with {listing([k for k in suited if k in kinds])}"
            )
            advice = "for what edges bring in, put it on the edge" if key in _LINK_KEYS else ""
            findings.add(error("conflicting-keys", message, help=advice), child.label)
    return kind


def _content(kind: str, module: YamlNode, inputs: InputFinder, findings: Findings) -> Content:
    node = module.value[kind]
    match kind:
        case "file":
            return File(inputs.file(node), node.label.origin)
        case "files":
            return Files(inputs.files(node, inputs.folders(module)), node.label.origin)
        case "ir":
            check_not_folded(node, findings)
            return InlineIR(node.value, node.text_origin)
    return _compiled(kind, module, inputs, findings)


def _compiled(
    kind: str, module: YamlNode, inputs: InputFinder, findings: Findings
) -> Compile | CompileCommands:
    if kind == "compile":
        return _compile(module, inputs, findings)
    node = module.value[kind]
    entries = inputs.names(module.value["entries"]) if module.child("entries") else ()
    flags = words(module, "flags", findings)
    file_flags = tuple(_file_flags(module, findings).items())
    return CompileCommands(inputs.file(node), flags, node.label.origin, entries, file_flags)


def _file_flags(module: YamlNode, findings: Findings) -> dict[str, tuple[str, ...]]:
    globs = module.get("file-flags", {})
    return {glob: words(module.value["file-flags"], glob, findings) for glob in globs}


def _compile(module: YamlNode, inputs: InputFinder, findings: Findings) -> Compile:
    node, folders = module.value["compile"], inputs.folders(module)
    reported = len(findings.diagnostics)
    paths = inputs.files(node, folders)
    content = Compile(paths, words(module, "flags", findings), node.label.origin)
    if not module.get("file-flags"):
        return content
    is_complete = not node.damaged and len(findings.diagnostics) == reported
    added: dict[Path, tuple[str, ...]] = dict.fromkeys(paths, ())
    for glob, flags in _file_flags(module, findings).items():
        matches = list(filter(inputs.matcher(glob, folders), added))
        added |= {path: added[path] + flags for path in matches}
        if is_complete and not matches:
            message = f"`{glob}` matches none of the sources"
            notes = [f"the first is `{inputs.relative(path)}`" for path in paths[:1]]
            advice = "`*` stays within a folder; `**/` goes through subfolders"
            findings.add(
                error("no-match", message, notes=notes, help=advice),
                module.get("file-flags")[glob].label,
            )
    by_name = {inputs.relative(path): list(flags) for path, flags in added.items() if flags}
    inputs.expansions[module.value["file-flags"]] = by_name
    return content._replace(file_flags=tuple(added[path] for path in paths))


def depends(parent: YamlNode, inputs: InputFinder, flags: Sequence[str]) -> tuple[Path, ...]:
    """The files that `depends` lists, and those that a program's arguments, `flags`, name."""
    listed = inputs.files(parent.value["depends"]) if parent.get("depends") else ()
    if not flags:
        return listed
    line = " ".join(flags)
    generated = (
        path
        for path in (inputs.generated if GENERATED_FOLDER in line else ())
        if re.search(re.escape(inputs.relative(path)) + r"(?![\w./-])", line)
    )
    return (*listed, *named_by_flags(flags, inputs.folder), *generated)


def _opt_flags(schedule: "Schedule | None") -> Iterator[str]:
    for step in schedule.steps if schedule else ():
        for action in step.actions():
            yield from getattr(action, "flags", ()) if action.name == "opt" else ()


def _attributes(
    module: str, node: YamlNode, is_empty: bool, findings: Findings
) -> "Attributes | None":
    from linkplan.passes.options import fill_fields
    from linkplan.target.attributes import Attributes

    given = {key: child.value for key, child in node.as_mapping().items()}
    if "target-features" in given:
        given["target-features"] = node.texts("target-features")
    try:
        attributes = fill_fields(Attributes, given)
    except ValueError as wrong:
        findings.add(error("invalid-value", str(wrong)), node.child("target-features") or node)
        return None
    if is_empty and (unusable := attributes.symbol_settings()):
        message = (
            f"`{module}` is empty, so it has no functions or variables"
            f" of its own to take {listing(unusable, 'and')}"
        )
        advice = "to cover what edges bring in, use the pass: `pipeline: [{attributes: {...}}]`"
        findings.add(error("attributes-on-empty-module", message, help=advice), node.label)
    return attributes or None
