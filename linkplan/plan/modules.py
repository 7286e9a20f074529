"""The entries of `modules`, `libraries` and `generated`."""

import posixpath
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from linkplan.host import relative_path
from linkplan.link.options import LinkOptions
from linkplan.plan.document import check_not_folded
from linkplan.plan.edges import cycles, read_options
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
from linkplan.plan.nodes import YamlNode, chain, listing

if TYPE_CHECKING:
    from linkplan.passes.schedule import Schedule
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


def read_module_plan(
    name: str, node: YamlNode, inputs: InputFinder, pipelines: "Pipelines | None"
) -> ModulePlan:
    origin = node.label.origin
    if isinstance(node.value, str):
        return ModulePlan(name, File(inputs.file(node), origin), origin=origin)
    kind = _kind_of_content(node, "module", _MODULE_CONTENTS)
    attributes, pipeline = node.child("attributes"), node.child("pipeline")
    schedule = pipelines.schedule(pipeline) if pipelines and pipeline else None
    return ModulePlan(
        name,
        _content(kind, node, inputs) if kind else None,
        read_options(LinkOptions, node),
        None if node.damaged else _attributes(name, attributes, is_empty=kind is None),
        schedule,
        depends=inputs.depends(node, list(_opt_flags(schedule))),
        origin=origin,
        attributes_origin=attributes.label.origin if attributes else NOWHERE,
        pipeline_origin=pipeline.label.origin if pipeline else NOWHERE,
        image=node.get("image", ""),
    )


def read_library(name: str, node: YamlNode, inputs: InputFinder) -> LibraryPlan:
    kind: Any = _kind_of_content(node, "library", _LIBRARY_CONTENTS)
    origin = node.label.origin
    if kind is None:
        if not node.damaged:
            message = f"the library `{name}` needs {listing(_LIBRARY_CONTENTS)}"
            node.label.error("missing-key", message)
        return LibraryPlan(name, "files", (), origin)
    if kind in _COMPILED:
        content, depends = _compiled(kind, node, inputs), inputs.depends(node)
        return LibraryPlan(name, "compile", (), origin, content=content, depends=depends)
    if unused := node.child("depends"):
        message = f"`depends` is only for a library with {listing(_COMPILED)}"
        unused.label.error("conflicting-keys", message)
    value, image = node.value[kind], node.get("image", "")
    if kind == "files":
        return LibraryPlan(name, kind, inputs.files(value, inputs.folders(node)), origin, (), image)
    path = inputs.directory(value) if kind == "dir" else inputs.file(value)
    replaced = []
    for member, file in node.entries("replace").items():
        if file.value is None:
            continue  # the schema has refused it
        original = inputs.file(file.label.holding(posixpath.normpath(f"{value.value}/{member}")))
        replaced.append((relative_path(original, path), inputs.file(file)))
    return LibraryPlan(name, kind, (path,), origin, tuple(replaced), image)


def read_generated(root: YamlNode, inputs: InputFinder) -> tuple[GeneratedFile, ...]:
    """From here on, `inputs` lets a path name any of these files."""
    entries: dict[Path, YamlNode] = {}
    for name, node in root.entries("generated").items():
        file = written_file(node.label.holding(name), is_generated=True)
        if file and entries.setdefault(file, node) is not node:
            node.label.error("output-clash", f"`{name}` is generated twice")
    inputs.generated = [inputs.folder / GENERATED_FOLDER / file for file in entries]
    generated = {}
    for path, (file, node) in zip(inputs.generated, entries.items(), strict=True):
        command, origin = words(node, "run"), node.label.origin
        _check_generator(node, command)
        read = tuple(dict.fromkeys(inputs.depends(node, command)))
        name = inputs.relative(path)
        generated[name] = GeneratedFile(file, command, read, origin, node.get("text", ""))
    uses = {name: map(inputs.relative, one.depends) for name, one in generated.items()}
    for names in cycles(uses):
        message = f"a generated file depends on itself: {chain(names)}"
        advice = "its program is to print it, and not to write it" if len(names) == 2 else ""
        entries[generated[names[0]].file].label.error("cycle", message, help=advice)
    return tuple(generated.values())


def _check_generator(node: YamlNode, command: Sequence[str]) -> None:
    if node.damaged:
        return
    if node.child("text"):
        for unused in filter(None, map(node.child, ("run", "depends"))):
            message = "a file with `text` runs no program, so it has no `run` or `depends`"
            unused.label.error("conflicting-keys", message)
    elif not node.child("run"):
        node.error("missing-key", "a generated file needs `run` or `text`")
    elif not command:
        node.value["run"].error("invalid-value", "`run` names no program")


def _kind_of_content(node: YamlNode, what: str, kinds: tuple[str, ...]) -> str | None:
    """The one of `kinds` that the module or library has. Its other keys must suit that."""
    given = [key for key in node.as_mapping() if key in kinds and node.get(key) is not None]
    if len(given) > 1:
        message = f"{listing(given, 'and')} exclude each other"
        advice = "give each a name of its own, and list them in an edge's `from`"
        node.value[given[1]].label.error("conflicting-keys", message, help=advice)
    kind = given[0] if given else None
    for key, suited in _KEYS_FOR_CONTENT.items():
        if (child := node.child(key)) and kind not in suited and not node.damaged:
            possible = listing([one for one in suited if one in kinds])
            message = f"`{key}` is only for a {what} with {possible}"
            advice = "for what edges bring in, put it on the edge" if key in _LINK_KEYS else ""
            child.label.error("conflicting-keys", message, help=advice)
    return kind


def _content(kind: str, module: YamlNode, inputs: InputFinder) -> Content:
    node = module.value[kind]
    match kind:
        case "file":
            return File(inputs.file(node), node.label.origin)
        case "files":
            return Files(inputs.files(node, inputs.folders(module)), node.label.origin)
        case "ir":
            check_not_folded(node)
            return InlineIR(node.value, node.text_origin)
    return _compiled(kind, module, inputs)


def _compiled(kind: str, module: YamlNode, inputs: InputFinder) -> Compile | CompileCommands:
    if kind == "compile":
        return _compile(module, inputs)
    node = module.value[kind]
    entries = inputs.names(module.value["entries"]) if module.child("entries") else ()
    flags = words(module, "flags")
    file_flags = tuple(_file_flags(module).items())
    return CompileCommands(inputs.file(node), flags, node.label.origin, entries, file_flags)


def _file_flags(module: YamlNode) -> dict[str, tuple[str, ...]]:
    return {glob: words(module.value["file-flags"], glob) for glob in module.entries("file-flags")}


def _compile(module: YamlNode, inputs: InputFinder) -> Compile:
    node, folders = module.value["compile"], inputs.folders(module)
    reported = len(node.findings.diagnostics)
    paths = inputs.files(node, folders)
    content = Compile(paths, words(module, "flags"), node.label.origin)
    if not module.get("file-flags"):
        return content
    is_complete = not node.damaged and len(node.findings.diagnostics) == reported
    added: dict[Path, tuple[str, ...]] = dict.fromkeys(paths, ())
    for glob, flags in _file_flags(module).items():
        matches = list(filter(inputs.matcher(glob, folders), added))
        added |= {path: added[path] + flags for path in matches}
        if is_complete and not matches:
            message = f"`{glob}` matches none of the sources"
            notes = [f"the first is `{inputs.relative(path)}`" for path in paths[:1]]
            advice = "`*` stays within a folder; `**/` goes through subfolders"
            label = module.entries("file-flags")[glob].label
            label.error("no-match", message, notes=notes, help=advice)
    by_name = {inputs.relative(path): list(flags) for path, flags in added.items() if flags}
    inputs.expansions[module.value["file-flags"]] = by_name
    return content._replace(file_flags=tuple(added[path] for path in paths))


def _opt_flags(schedule: "Schedule | None") -> Iterator[str]:
    for step in schedule.steps if schedule else ():
        for action in step.actions():
            yield from getattr(action, "flags", ()) if action.name == "opt" else ()


def _attributes(module: str, node: YamlNode | None, *, is_empty: bool) -> "Attributes | None":
    if node is None:
        return None
    from linkplan.passes.options import fill_fields
    from linkplan.target.attributes import Attributes

    given = {key: child.value for key, child in node.as_mapping().items()}
    if "target-features" in given:
        given["target-features"] = node.texts("target-features")
    try:
        attributes = fill_fields(Attributes, given)
    except ValueError as wrong:
        (node.child("target-features") or node).error("invalid-value", str(wrong))
        return None
    if is_empty and (unusable := attributes.symbol_settings()):
        message = (
            f"`{module}` is empty, so it has no functions or variables"
            f" of its own to take {listing(unusable, 'and')}"
        )
        advice = "to cover what edges bring in, use the pass: `pipeline: [{attributes: {...}}]`"
        node.label.error("attributes-on-empty-module", message, help=advice)
    return attributes or None
