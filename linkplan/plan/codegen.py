"""An output's `plugin-opts` and `flags`, and the words among them that do less than they say."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from linkplan.diagnostics import LinkplanError, warning
from linkplan.graphs import reached_from
from linkplan.plan.inputs import Inputs, words
from linkplan.plan.model import GENERATED_FORMATS, Edge, ModulePlan, Output
from linkplan.plan.nodes import Findings, Node
from linkplan.toolchain.plugin_options import (
    CodegenOptions,
    asks_to_optimise,
    parse_plugin_options,
    why_without_effect,
)


def read_codegen(output: Node, inputs: Inputs, findings: Findings) -> CodegenOptions:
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
    outputs: Mapping[Node, Output],
    modules: Mapping[str, ModulePlan],
    edges: Iterable[Edge],
    findings: Findings,
) -> None:
    """Warns of an `O2` that is relied on to optimise the IR, as it does in a linker."""
    levels = [
        (output, word, place)
        for node, output in outputs.items()
        if output.format in GENERATED_FORMATS and output.module in modules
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


def _plugin_words(output: Node, findings: Findings) -> list[tuple[str, Node]]:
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
    optimised = (name for name, one in modules.items() if one.schedule and one.schedule.needs_tools)
    return reached_from(optimised, users.__getitem__)
