"""Which runs a plan has, from its `matrix` and from `--set`."""

import math
from collections.abc import Mapping
from contextlib import suppress
from itertools import product
from typing import NamedTuple

from linkplan.diagnostics import LinkplanError, Place, error, warning
from linkplan.host import split_command_line
from linkplan.plan import limits
from linkplan.plan.axes import Axis, Choice, definitions, read_axis, setters
from linkplan.plan.document import parse_document
from linkplan.plan.inputs import InputFinder
from linkplan.plan.nodes import Findings, YamlNode, listing
from linkplan.plan.variables import Variables
from linkplan.plan.writing import literal


class Settings:
    """The values of `--set`. Each replaces the value that a `vars` gives its variable."""

    def __init__(self, given: Mapping[str, object], findings: Findings) -> None:
        self.given = given
        self.known: dict[str, None] = {}  # the plan's variables, as far as it has been read
        self._findings = findings

    def applied_to(self, declared: Mapping[str, YamlNode]) -> dict[str, YamlNode]:
        self.known |= dict.fromkeys(declared)
        result = dict(declared)
        for name in self.given.keys() & declared.keys():
            node = declared[name]
            is_list = Variables(self._findings).within(declared).is_list(node)
            value = self.value(name, is_list=is_list)
            result[name] = node.holding(
                literal(value)
                if isinstance(value, str)
                else [node.holding(literal(item)) for item in value]
            )
        return result

    def value(self, name: str, *, is_list: bool = False) -> str | list[str]:
        """`[a, b]` is a list. If the variable `is_list`, other text is split as a shell would."""
        given = self.given[name]
        if isinstance(given, list | tuple):
            return list(map(str, given))
        text, problem = str(given), ""
        if text.strip().startswith("[") and text.strip().endswith("]"):
            if (items := _flow_list(text)) is not None:
                return items
            problem = "it is not a YAML list of texts"
        if not is_list:
            return text
        if not problem:
            try:
                return split_command_line(text)
            except ValueError as wrong:
                problem = str(wrong).lower()
        advice = """write `[a, "b,c"]` or `a "b c"`, and quote all of it for your shell"""
        self._report("invalid-value", f"--set cannot make a list for `{name}`: {problem}", advice)
        return []

    def check_all_used(self) -> None:
        for name in (name for name in self.given if name not in self.known):
            advice = self._findings.suggest(name, self.known)
            message = f"--set names `{name}`, which is not a variable of this plan"
            advice = advice or "declare it under `vars`, with a default"
            self._report("undefined-variable", message, advice)

    def _report(self, code: str, message: str, advice: str) -> None:
        place = Place(self._findings.file)
        self._findings.diagnostics.append(error(code, message, place, help=advice))


def _flow_list(text: str) -> list[str] | None:
    findings = Findings("--set")
    with suppress(LinkplanError):
        items = parse_document(text.strip(), findings).plain()
        is_list = isinstance(items, list) and all(isinstance(item, str) for item in items)
        return items if is_list and not findings.diagnostics else None
    return None


class Combination(NamedTuple):
    labels: dict[str, str]  # axis -> value
    variables: Variables  # those that the axes set


def written_axes(matrix: YamlNode) -> dict[str, YamlNode]:
    return {name: node for name, node in matrix.as_mapping().items() if name != "exclude"}


def combinations(
    matrix: YamlNode, declared: Mapping[str, YamlNode], settings: Settings, inputs: InputFinder
) -> list[Combination]:
    """`declared` are the plan's `vars`, before `--set` is applied."""
    findings, defaults = inputs.findings, settings.applied_to(declared)
    outside = Variables(findings).within(defaults)
    axes = {
        name: read_axis(name, node, outside, inputs, findings)
        for name, node in written_axes(matrix).items()
    }
    for name, axis in axes.items():
        if not axis.choices:  # one run with a blank value still finds the plan's other errors
            axis.choices.append({name: matrix.value[name].refused()})
            if not axis.is_broken:
                message = f"the axis `{name}` has no value"
                findings.add(error("empty-matrix", message), matrix.value[name])
    set_by = setters(axes.values())
    settings.known |= dict.fromkeys(set_by)
    for name in settings.given:
        for owner in set_by.get(name, ()):
            axes[owner] = _pinned(axes[owner], name, declared.get(name), settings, findings)

    _check_size(math.prod(len(axis.choices) for axis in axes.values()), matrix, findings)
    possible = dict.fromkeys(set_by) | {name: axis.spelled_out for name, axis in axes.items()}
    found = []
    for choices in product(*(axis.choices for axis in axes.values())):
        values = definitions(dict(zip(axes, choices, strict=True)), set_by)
        own = Variables(findings).within(values, possible)
        variables = own.with_defaults(defaults)
        if not variables.satisfy_any(matrix.each("exclude")):
            found.append(Combination({axis: variables.text_of(axis) for axis in axes}, own))
    if not found and not matrix.damaged:
        message = "`exclude` leaves no combination" + " that --set allows" * bool(settings.given)
        findings.add(error("empty-matrix", message), matrix.label)
    return found


def _pinned(
    axis: Axis, name: str, default: YamlNode | None, settings: Settings, findings: Findings
) -> Axis:
    """`axis` with only the choices in which the variable `name` has a value that was set."""
    given = settings.value(name)
    wanted = [given] if isinstance(given, str) else list(dict.fromkeys(given))
    choices = [({name: default} if default else {}) | choice for choice in axis.choices]
    kept = [one for value in wanted for one in _having(choices, name, value, findings)]
    if name == axis.name and axis.spelled_out is not None:
        axis = axis._replace(spelled_out={**axis.spelled_out, **dict.fromkeys(wanted)})
    return axis._replace(choices=kept or choices)


def _having(choices: list[Choice], name: str, value: str, findings: Findings) -> list[Choice]:
    """The choices in which `name` is `value`. An axis of plain texts can be given a new one."""
    having = [choice for choice in choices if name in choice] or choices
    if matching := [one for one in having if name in one and one[name].value == value]:
        return matching
    first = having[0].get(name) or next(iter(having[0].values()))
    listed = [one[name].value for one in having if name in one and isinstance(one[name].value, str)]
    message = f"--set gives `{name}` the value `{value}`, which the matrix does not list"
    advice = f"it lists {listing(dict.fromkeys(listed))}" if listed else ""
    if any(len(choice) > 1 for choice in choices):  # the other keys would have no value
        findings.add(error("unknown-axis-value", message, help=advice), first)
        return []
    findings.add(warning("unknown-axis-value", message, help=advice), first)
    return [{name: first.holding(literal(value))}]


def _check_size(count: int, matrix: YamlNode, findings: Findings) -> None:
    size = findings.values
    if count > limits.COMBINATIONS:
        message = f"the matrix has more than {limits.COMBINATIONS:,} combinations"
    elif count * size > limits.MATRIX_VALUES:
        message = (
            f"{count:,} combinations of a plan of {size:,} values"
            f" make more than {limits.MATRIX_VALUES:,}"
        )
    else:
        return
    advice = "split the plan, or pin an axis with --set"
    findings.stop(error("limit-exceeded", message, help=advice), matrix.label)
