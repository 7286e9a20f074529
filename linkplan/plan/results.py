"""What a plan writes and expects: the entries of `outputs`, `reports` and `expect`."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path, PurePath
from typing import Any

from linkplan.diagnostics import LinkplanError, code_pages, error, warning
from linkplan.globs import is_file
from linkplan.graphs import reached_from
from linkplan.plan.graph import Names
from linkplan.plan.inputs import InputFinder, path_from, text_from, words, written_file
from linkplan.plan.model import (
    CODE_FORMATS,
    GENERATED_FOLDER,
    INLINING_CLAIMS,
    OUTPUT_FORMATS,
    Edge,
    Expectation,
    ModulePlan,
    Output,
    Plan,
    Report,
    c_name,
    edges_into,
    with_sources,
)
from linkplan.plan.modules import depends
from linkplan.plan.nodes import Findings, YamlNode, listing, where
from linkplan.plan.yaml_traps import check_not_folded
from linkplan.regexes import regex
from linkplan.report.formats import EXTENSIONS
from linkplan.toolchain.plugin_options import (
    CodegenOptions,
    asks_to_optimise,
    parse_plugin_options,
    why_without_effect,
)

_SYMBOL_CLAIMS = ("defines", "declares", "absent", "allow-undefined", *INLINING_CLAIMS)
_CLAIMS = (*_SYMBOL_CLAIMS, "exports", "schedule", "check", "diagnostic")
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


def read_output(
    node: YamlNode, names: Names, inputs: InputFinder, findings: Findings
) -> Output | None:
    """None for one that `when` disables. An archive's patterns are replaced in `node` too."""
    extension = PurePath(node.get("file", "")).suffix[1:]
    kind = "template" if node.child("template") else OUTPUT_FORMATS.get(extension, "")
    sources = _sources(node, kind, names, findings)
    file = written_file(node.child("file"), findings) if node.get("when", True) else None
    if file is None:
        return None
    if not kind:
        message = f"the extension of `{text_from(file)}` names no output format"
        advice = f"use {listing([f'.{known}' for known in OUTPUT_FORMATS])}, or give a `template`"
        findings.add(error("unknown-output-format", message, help=advice), node.value["file"])
    for key, (kinds, purpose, advice) in _KEYS_FOR_FORMATS.items():
        if kind and kind not in kinds and node.get(key):
            subject = "template" if kind == "template" else f".{extension}"
            message = f"`{key}` {purpose}, and would do nothing to a {subject}"
            findings.add(error("conflicting-keys", message, help=advice), node.value[key].label)
    module = sources[0] if sources else ""
    with findings.about(module):
        codegen = read_codegen(node, inputs, findings)
        template = _template(node, inputs, findings, is_output=True)
        return Output(
            module,
            file,
            kind,
            codegen,
            node.origin,
            depends(node, inputs, codegen.flags),
            members=sources if kind == "a" else (),
            name=_array_name(node, file, kind, findings),
            template=template,
            max_size=_max_size(node, findings),
            embedded=inputs.file(node.value["embed"]) if node.get("embed") is not None else None,
        )


def _sources(output: YamlNode, kind: str, names: Names, findings: Findings) -> tuple[str, ...]:
    node, embed = output.child("module"), output.child("embed")
    if node and embed:
        message = "`module` and `embed` exclude each other"
        findings.add(error("conflicting-keys", message), embed.label)
    elif not (node or embed or output.damaged):
        findings.add(error("missing-key", "an output needs `module` or `embed`"), output)
    if node and (kind == "a" or output.value.get("file", node).damaged):
        is_enabled = output.get("when", True)
        output.value["module"] = names.expand_patterns(node, is_enabled=is_enabled)
        return tuple(dict.fromkeys(filter(None, map(names.source, output.each("module")))))
    items = output.each("module")
    if node and (len(items) > 1 or any(map(names.is_pattern, items))):
        message = "only an archive, .a or .bca, holds several modules"
        advice = "to join them, link them into an empty module"
        findings.add(error("conflicting-keys", message, help=advice), node)
        return ()
    return tuple(map(names.module, items))


def _array_name(output: YamlNode, file: Path, kind: str, findings: Findings) -> str:
    if kind not in ("h", "template"):
        return ""
    name: str = output.get("name") or c_name(text_from(file.stem))
    if kind == "h" and name != c_name(name):
        findings.add(error("invalid-value", f"`{name}` is not a name in C"), output.value["name"])
    return name


def _max_size(output: YamlNode, findings: Findings) -> int | None:
    text = output.get("max-size")
    if text is None:
        return None
    size = _SIZE.fullmatch(text.strip().lower())
    if size and size["unit"] in _BYTES_IN:
        return round(float(size["number"]) * _BYTES_IN[size["unit"]])
    advice = "write bytes, or a number with kB, MB, GB (powers of 1000) or KiB, MiB, GiB (of 1024)"
    diagnostic = error("invalid-value", f"`{text}` is not a size", help=advice)
    findings.add(diagnostic, output.value["max-size"])
    return None


def read_report(node: YamlNode, inputs: InputFinder, findings: Findings) -> Report | None:
    file = written_file(node.child("file"), findings)
    template = _template(node, inputs, findings, is_output=False)
    if file and not (template or file.suffix.lower() in EXTENSIONS or node.damaged):
        message = f"the extension of `{text_from(file)}` names no built-in report"
        advice = f"use {listing(EXTENSIONS)}, or give a `template`"
        findings.add(error("unknown-report-format", message, help=advice), node.value["file"])
    return Report(file, template, node.origin) if file else None


def _template(
    parent: YamlNode, inputs: InputFinder, findings: Findings, is_output: bool
) -> Path | None:
    """A generated template cannot be checked until the run has made it."""
    if parent.get("template") is None:
        return None
    from linkplan.report.custom import check_template

    template, embeds = inputs.file(parent.value["template"]), bool(parent.child("embed"))
    use = template, is_output, embeds
    try:
        if use not in inputs.sound_templates and is_file(template):
            check_template(template, is_output=is_output, embeds=embeds)
            inputs.sound_templates.add(use)
    except LinkplanError as failed:
        findings.include(failed.diagnostics, parent.value["template"])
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
    if item != other or isinstance(item, Report):
        return item == other
    return _what_builds(item, plan) == _what_builds(item, other_plan)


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


def read_expectations(
    node: YamlNode, names: Names, inputs: InputFinder, findings: Findings
) -> Iterator[Expectation]:
    module = names.module(node.child("module"))
    claims: list[Any] = [key for key in node.as_mapping() if key in _CLAIMS]
    if not claims and not node.damaged:
        findings.add(error("missing-key", f"an expectation needs {listing(_CLAIMS)}"), node)
    elif claims != ["diagnostic"] and not node.child("module") and not node.damaged:
        findings.add(error("missing-key", "this expectation needs `module`"), node)
    for kind in claims if node.get("when", True) else ():
        claim = node.value[kind]
        origin = claim.label.origin
        if claim.value is None:
            continue
        if kind in _SYMBOL_CLAIMS:
            yield Expectation(kind, module, inputs.names(claim), origin=origin)
        elif kind == "exports":
            yield _exports(module, claim, inputs)
        elif kind == "schedule":
            yield Expectation(kind, module, node.texts(kind), origin=origin)
        elif kind == "check":
            check_not_folded(claim, findings)
            yield Expectation(kind, module, text=claim.value, origin=claim.text_origin)
        else:
            _check_code(claim, findings)
            yield Expectation(kind, module, text=claim.value, origin=origin)


def _exports(module: str, claim: YamlNode, inputs: InputFinder) -> Expectation:
    items, path = claim.as_list(), None
    if files := [item for item in items if item.value.startswith("@")]:
        path = inputs.folder / path_from(files[-1].value[1:])
        if inputs.updates_exports and not os.path.lexists(path):
            items.remove(files[-1])
            claim = claim.holding(items)
    names = inputs.names(claim)
    return Expectation("exports", module, names, origin=claim.label.origin, list_file=path)


def _check_code(claim: YamlNode, findings: Findings) -> None:
    """Another package's pass may have its own codes, so only a likely typo is an error."""
    codes = code_pages()
    if claim.value in codes or claim.damaged:
        return
    message = f"linkplan has no diagnostic with the code `{claim.value}`"
    if advice := findings.suggest(claim.value, codes):
        findings.add(error("unknown-code", message, help=advice), claim)
    else:
        findings.add(warning("unknown-code", message, help="`linkplan explain` lists them"), claim)


def read_codegen(output: YamlNode, inputs: InputFinder, findings: Findings) -> CodegenOptions:
    understood = []
    for word, place in _plugin_words(output, findings):
        if reason := why_without_effect(word):
            findings.add(warning("no-effect", f"`{word}` has no effect here", help=reason), place)
        try:
            parse_plugin_options([word])
            understood.append(word)
        except LinkplanError as failed:
            findings.include(failed.diagnostics, place)
    return parse_plugin_options(understood)._replace(flags=inputs.tool_flags(output))


def check_levels(
    outputs: Mapping[YamlNode, Output],
    modules: Mapping[str, ModulePlan],
    edges: Iterable[Edge],
    findings: Findings,
) -> None:
    """Warns of an `O2` that is relied on to optimise the IR, as it does in a linker."""
    levels = [
        (output, word, place)
        for node, output in outputs.items()
        if output.is_code and output.module in modules
        for word, place in _plugin_words(node, findings)
        if asks_to_optimise(word)
    ]
    optimised = _reached_by_opt(modules, edges) if levels else set()
    for output, word, place in levels:
        if output.module not in optimised:
            message = f"`{word}` only tunes code generation; in a linker it would optimise the IR"
            advice = f'end the pipeline of `{output.module}` with `{{opt: "lto<{word[-2:]}>"}}`'
            with findings.about(output.module):
                findings.add(warning("no-effect", message, help=advice), place)


def _plugin_words(output: YamlNode, findings: Findings) -> list[tuple[str, YamlNode]]:
    places = {item.value: item for item in output.each("plugin-opts")}
    return [
        (word, places.get(word, output.value["plugin-opts"]))
        for word in words(output, "plugin-opts", findings)
    ]


def _reached_by_opt(modules: Mapping[str, ModulePlan], edges: Iterable[Edge]) -> set[str]:
    """The modules that run opt, and those that their code is linked into."""
    users = defaultdict(list)
    for edge in edges:
        for source in edge.sources:
            users[source].append(edge.destination)
    optimised = (name for name, one in modules.items() if one.runs_opt)
    return reached_from(optimised, users.__getitem__)
