"""What a plan writes: the entries of `outputs` and `reports`."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePath

from linkplan.diagnostics import LinkplanError, error
from linkplan.globs import is_file
from linkplan.graphs import reached_from
from linkplan.plan.edges import Names
from linkplan.plan.inputs import InputFinder, text_from, words, written_file
from linkplan.plan.model import (
    CODE_FORMATS,
    GENERATED_FOLDER,
    OUTPUT_FORMATS,
    Edge,
    ModulePlan,
    Output,
    Plan,
    Report,
    c_name,
    edges_into,
    with_sources,
)
from linkplan.plan.nodes import Findings, YamlNode, listing, where
from linkplan.regexes import regex
from linkplan.report.formats import EXTENSIONS
from linkplan.toolchain.plugin_options import (
    CodegenOptions,
    asks_to_optimise,
    parse_plugin_options,
    why_without_effect,
)

_FOR_CODE = (
    CODE_FORMATS,
    "are for generated code",
    "to record a target in the IR, use the module's `attributes`",
)
# For each key that only some formats have a use for: those formats, its purpose, and advice.
_KEYS_FOR_FORMATS = {
    "plugin-opts": _FOR_CODE,
    "flags": _FOR_CODE,
    "name": (("h", "template"), "is for the array of a .h or a template", ""),
    "embed": (("h", "template"), "is for the array of a .h or a template", ""),
}
_SIZE = regex(r"(?P<number>[0-9]{1,15}(\.[0-9]+)?) *(?P<unit>[a-z]*)")
_BYTES_IN = {
    "": 1, "b": 1, "kb": 10**3, "mb": 10**6, "gb": 10**9, "kib": 2**10, "mib": 2**20, "gib": 2**30
}  # fmt: skip


def read_output(node: YamlNode, names: Names, inputs: InputFinder) -> Output | None:
    """None if `when` disables it. The patterns of an archive's `module` are replaced in `node`."""
    extension = PurePath(node.get("file", "")).suffix[1:]
    kind = "template" if node.child("template") else OUTPUT_FORMATS.get(extension, "")
    sources = _sources(node, kind, names)
    file = written_file(node.child("file")) if node.get("when", True) else None
    if file is None:
        return None
    if not kind:
        message = f"the extension of `{text_from(file)}` names no output format"
        advice = f"use {listing([f'.{known}' for known in OUTPUT_FORMATS])}, or give a `template`"
        node.value["file"].error("unknown-output-format", message, help=advice)
    for key, (kinds, purpose, advice) in _KEYS_FOR_FORMATS.items():
        if kind and kind not in kinds and node.get(key):
            subject = "template" if kind == "template" else f".{extension}"
            message = f"`{key}` {purpose}, and would do nothing to a {subject}"
            node.value[key].label.error("conflicting-keys", message, help=advice)
    module = sources[0] if sources else ""
    with node.findings.about(module):
        codegen = _codegen(node, inputs)
        template = _template(node, inputs, is_output=True)
        return Output(
            module,
            file,
            kind,
            codegen,
            node.origin,
            inputs.depends(node, codegen.flags),
            members=sources if kind == "a" else (),
            name=_array_name(node, file, kind),
            template=template,
            max_size=_max_size(node),
            embedded=inputs.file(node.value["embed"]) if node.get("embed") is not None else None,
        )


def _sources(output: YamlNode, kind: str, names: Names) -> tuple[str, ...]:
    node, embed = output.child("module"), output.child("embed")
    if node and embed:
        embed.label.error("conflicting-keys", "`module` and `embed` exclude each other")
    elif not (node or embed or output.damaged):
        output.error("missing-key", "an output needs `module` or `embed`")
    # If the file's name is damaged, the output may be meant as an archive.
    if node and (kind == "a" or output.value.get("file", node).damaged):
        is_enabled = output.get("when", True)
        output.value["module"] = names.expand_patterns(node, is_enabled=is_enabled)
        return tuple(dict.fromkeys(filter(None, map(names.source, output.each("module")))))
    items = output.each("module")
    if node and (len(items) > 1 or any(map(names.is_pattern, items))):
        message = "only an archive, .a or .bca, holds several modules"
        advice = "to join them, link them into an empty module"
        node.error("conflicting-keys", message, help=advice)
        return ()
    return tuple(map(names.module, items))


def _array_name(output: YamlNode, file: Path, kind: str) -> str:
    if kind not in ("h", "template"):
        return ""
    name: str = output.get("name") or c_name(text_from(file.stem))
    if kind == "h" and name != c_name(name):
        output.value["name"].error("invalid-value", f"`{name}` is not a name in C")
    return name


def _max_size(output: YamlNode) -> int | None:
    text = output.get("max-size")
    if text is None:
        return None
    size = _SIZE.fullmatch(text.strip().lower())
    if size and size["unit"] in _BYTES_IN:
        return round(float(size["number"]) * _BYTES_IN[size["unit"]])
    advice = "write bytes, or a number with kB, MB, GB (powers of 1000) or KiB, MiB, GiB (of 1024)"
    output.value["max-size"].error("invalid-value", f"`{text}` is not a size", help=advice)
    return None


def read_report(node: YamlNode, inputs: InputFinder) -> Report | None:
    file = written_file(node.child("file"))
    template = _template(node, inputs, is_output=False)
    if file and not (template or file.suffix.lower() in EXTENSIONS or node.damaged):
        message = f"the extension of `{text_from(file)}` names no built-in report"
        advice = f"use {listing(EXTENSIONS)}, or give a `template`"
        node.value["file"].error("unknown-report-format", message, help=advice)
    return Report(file, template, node.origin) if file else None


def _template(parent: YamlNode, inputs: InputFinder, is_output: bool) -> Path | None:
    """A generated template cannot be checked until the run has made it."""
    if parent.get("template") is None:
        return None
    from linkplan.report.custom import check_template

    template, embeds = inputs.file(parent.value["template"]), bool(parent.child("embed"))
    use = template, is_output, embeds
    try:
        if use not in inputs.checked_templates and is_file(template):
            check_template(template, is_output=is_output, embeds=embeds)
            inputs.checked_templates.add(use)
    except LinkplanError as failed:
        parent.value["template"].report(*failed.diagnostics)
    return template


def written_once(plans: Iterable[Plan], findings: Findings) -> list[Plan]:
    """Leaves an output that several runs make in the same way to the first of them.

    Any other file that is written twice, or is the folder of another, is an error.
    """
    writers: dict[Path, tuple[Output | Report, Plan]] = {}
    result = []
    for plan in plans:
        files: set[Path] = set()
        repeated: set[Path] = set()
        written: list[Output | Report] = [*plan.outputs, *plan.reports]
        for item in written:
            first, first_plan = writers.setdefault(item.file, (item, plan))
            if item.file in files:
                _report_clash(item, first, {}, findings)
            elif first_plan is not plan and _is_same(item, plan, first, first_plan):
                repeated.add(item.file)
            elif first_plan is not plan:
                _report_clash(item, first, plan.combination, findings)
            files.add(item.file)
        outputs = tuple(output for output in plan.outputs if output.file not in repeated)
        result.append(plan._replace(outputs=outputs))
    for file, (item, _) in writers.items():
        for folder in filter(writers.__contains__, file.parents):
            place = where(writers[folder][0].origin, item.origin)
            message = f"`{text_from(folder)}` is a file {place}, and a folder here"
            findings.add(error("output-clash", message), item.origin)
    return result


def _is_same(item: Output | Report, plan: Plan, other: Output | Report, other_plan: Plan) -> bool:
    if isinstance(item, Report):
        return item == other
    return item == other and _what_builds(item, plan) == _what_builds(item, other_plan)


def _what_builds(output: Output, plan: Plan) -> object:
    """All that the content of `output` depends on, as a value to compare."""
    into = edges_into(edge._replace(number=0) for edge in plan.edges)
    names = with_sources(output.sources, plan.edges)
    parts = {name: (plan.modules.get(name), plan.libraries.get(name), into[name]) for name in names}
    return parts, plan.llvm, GENERATED_FOLDER in repr((output, parts)) and plan.generated


def _report_clash(
    item: Output | Report, first: Output | Report, axes: Mapping[str, str], findings: Findings
) -> None:
    message = f"`{text_from(item.file)}` is written twice"
    advice = f"it is also written {where(first.origin, item.origin)}"
    if first.origin.place == item.origin.place and axes:
        message += ", by different combinations of the matrix"
        variables = "-".join(f"$({axis})" for axis in axes)
        advice = f"put `{variables}` in its name, or limit it with `when`"
    findings.add(error("output-clash", message, help=advice), item.origin)


def _codegen(output: YamlNode, inputs: InputFinder) -> CodegenOptions:
    understood = []
    for word, place in _plugin_words(output):
        if reason := why_without_effect(word):
            place.warn("no-effect", f"`{word}` has no effect here", help=reason)
        try:
            parse_plugin_options([word])
            understood.append(word)
        except LinkplanError as failed:
            place.report(*failed.diagnostics)
    return parse_plugin_options(understood)._replace(flags=inputs.tool_flags(output))


def check_levels(
    outputs: Mapping[YamlNode, Output], modules: Mapping[str, ModulePlan], edges: Iterable[Edge]
) -> None:
    """Warns of an `O2` that is relied on to optimise the IR, as it does in a linker."""
    optimised = _reached_by_opt(modules, edges)
    for node, output in outputs.items():
        if not output.is_code or output.module not in modules or output.module in optimised:
            continue
        for word, place in _plugin_words(node):
            if not asks_to_optimise(word):
                continue
            message = f"`{word}` only tunes code generation; in a linker it would optimise the IR"
            advice = f'end the pipeline of `{output.module}` with `{{opt: "lto<{word[-2:]}>"}}`'
            with place.findings.about(output.module):
                place.warn("no-effect", message, help=advice)


def _plugin_words(output: YamlNode) -> list[tuple[str, YamlNode]]:
    places = {item.value: item for item in output.each("plugin-opts")}
    return [
        (word, places.get(word, output.value["plugin-opts"]))
        for word in words(output, "plugin-opts")
    ]


def _reached_by_opt(modules: Mapping[str, ModulePlan], edges: Iterable[Edge]) -> set[str]:
    """The modules that run opt, and those that their code is linked into."""
    users = defaultdict(list)
    for edge in edges:
        for source in edge.sources:
            users[source].append(edge.destination)
    optimised = (name for name, one in modules.items() if one.runs_opt)
    return reached_from(optimised, users.__getitem__)
