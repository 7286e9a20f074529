"""Which runs a plan has, from the axes of its `matrix` and from `--set`. Loops have axes too.

Each value of an axis sets some variables. For an axis `x`:

    a text                    x
    {name: n, bits: 32}       x (here n), x.name, x.bits, name, bits
    a match of {files: ...}   x, x.stem, x.name, x.dir
"""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import product
from pathlib import PurePath
from typing import NamedTuple

from linkplan.diagnostics import LinkplanError, Place, error
from linkplan.host import split_command_line
from linkplan.plan import limits
from linkplan.plan.document import parse_document
from linkplan.plan.inputs import InputFinder
from linkplan.plan.nodes import Findings, YamlNode, listing
from linkplan.plan.variables import Variables, VariableValue, check_names
from linkplan.plan.writing import literal, literal_path

# One value of an axis, as the variables that it sets. The axis's own name is one of them.
AxisChoice = dict[str, YamlNode]

_FILE_PARTS = ("stem", "name", "dir")


class Axis(NamedTuple):
    name: str
    choices: list[AxisChoice]
    is_broken: bool  # an error has been reported, so some choices may be missing
    # Its values, if the plan spells them all out. `when` and `exclude` are checked against them.
    spelled_out: Mapping[str, None] | None


def read_axis(name: str, node: YamlNode, variables: Variables, inputs: InputFinder) -> Axis:
    reported = len(node.findings.diagnostics)
    if isinstance(node.value, dict):
        choices = list(_files(name, variables.substitute(node), inputs))
    else:
        values = (one for item in node.as_list() for one in _values(item, variables, inputs))
        choices = _distinct(name, values)
    check_names({key: value for choice in choices for key, value in choice.items()})
    listed = dict.fromkeys(choice[name].value or "" for choice in choices)
    texts = [*listed, *(item.value for item in node.as_list() if isinstance(item.value, str))]
    is_spelled_out = not isinstance(node.value, dict) and not any(
        "$(" in text or text.startswith("@") for text in texts
    )
    is_broken = node.damaged or node.findings.has_error_after(reported)
    return Axis(name, choices, is_broken, listed if is_spelled_out else None)


def _files(axis: str, node: YamlNode, inputs: InputFinder) -> Iterator[AxisChoice]:
    if node.damaged or node.get("files") is None:
        return
    for file in dict.fromkeys(inputs.files(node.value["files"], inputs.folders(node))):
        path = PurePath(inputs.relative(file))
        parts = zip(_FILE_PARTS, (path.stem, path.name, path.parent), strict=True)
        yield {axis: node.holding(literal_path(path))} | {
            f"{axis}.{part}": node.holding(literal(text)) for part, text in parts
        }


def _values(item: YamlNode, variables: Variables, inputs: InputFinder) -> Iterator[YamlNode]:
    """The values that one item of an axis stands for: a list variable and "@FILE" give many."""
    if not isinstance(item.value, str):
        yield item
    elif item.value.startswith("@") or variables.is_list(item):
        listed = inputs.names(variables.substitute(item))
        yield from (item.holding(literal(text)) for text in listed)
    else:
        yield item  # substituted where it is used, so that it may name other axes


def _distinct(axis: str, values: Iterable[YamlNode]) -> list[AxisChoice]:
    """A choice for each value. A value that is listed twice is an error."""
    choices: dict[str, AxisChoice] = {}
    for value in values:
        keys = value.as_mapping()
        texts = {key: node for key, node in keys.items() if isinstance(node.value, str)}
        # For a mapping, `$(axis)` is its name, or its first text, or else its number.
        shown = texts.get(axis) or texts.get("name") or next(iter(texts.values()), None)
        if isinstance(value.value, dict):
            shown = shown or value.holding(str(len(choices) + 1))
        choice = keys | {f"{axis}.{key}": node for key, node in keys.items()}
        choice[axis] = shown or value
        content = repr({name: [item.value for item in choice[name].as_list()] for name in choice})
        if content in choices:
            message = f"the axis `{axis}` has the value `{choice[axis].value}` twice"
            value.error("invalid-value", message)
        choices[content] = choice
    return list(choices.values())


def names_set_by(axes: Mapping[str, YamlNode]) -> set[str]:
    """The variables that these axes set, which can be told without expanding them."""
    names = set(axes)
    for axis, node in axes.items():
        if isinstance(node.value, dict):
            names.update(f"{axis}.{part}" for part in _FILE_PARTS)
        else:
            keys = {key for value in node.as_list() for key in value.as_mapping()}
            names.update(keys, (f"{axis}.{key}" for key in keys))
    return names


def setters(axes: Collection[Axis]) -> dict[str, list[str]]:
    """For each variable, the axes that set it. An axis's own name belongs to it alone."""
    found: dict[str, list[str]] = {}
    pairs = ((name, axis.name) for axis in axes for choice in axis.choices for name in choice)
    for name, axis_name in dict.fromkeys(pairs):
        found.setdefault(name, []).append(axis_name)
    return found | {axis.name: [axis.name] for axis in axes}


def definitions(
    chosen: Mapping[str, AxisChoice], set_by: Mapping[str, list[str]]
) -> dict[str, VariableValue]:
    """The variables of one combination. A key that several axes have is an error to use."""
    result: dict[str, VariableValue] = {}
    for axis, choice in chosen.items():
        for name, node in choice.items():
            if set_by[name] == [axis]:
                result[name] = node
            elif axis in set_by[name]:
                message = f"the axes {listing(set_by[name], 'and')} each set `{name}`"
                advice = f"write {listing([f'$({one}.{name})' for one in set_by[name]])}"
                result[name] = error("duplicate-name", message, help=advice)
    return result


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
            is_list = Variables().within(declared).is_list(node)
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
    values: dict[str, str]  # by axis
    variables: Variables  # those that the axes set


def combinations(
    matrix: YamlNode, declared: Mapping[str, YamlNode], settings: Settings, inputs: InputFinder
) -> list[Combination]:
    """`declared` are the plan's `vars`, before `--set` is applied."""
    defaults = settings.applied_to(declared)
    outside = Variables().within(defaults)
    axes = {
        name: read_axis(name, node, outside, inputs)
        for name, node in matrix.without("exclude").as_mapping().items()
    }
    for name, axis in axes.items():
        if not axis.choices:  # one run with a blank value still finds the plan's other errors
            axis.choices.append({name: matrix.value[name].refused()})
            if not axis.is_broken:
                matrix.value[name].error("empty-matrix", f"the axis `{name}` has no value")
    set_by = setters(axes.values())
    settings.known |= dict.fromkeys(set_by)
    for name in settings.given:
        for owner in set_by.get(name, ()):
            axes[owner] = _pinned(axes[owner], name, declared.get(name), settings)

    _check_size(math.prod(len(axis.choices) for axis in axes.values()), matrix)
    possible = dict.fromkeys(set_by) | {name: axis.spelled_out for name, axis in axes.items()}
    found = []
    for choices in product(*(axis.choices for axis in axes.values())):
        values = definitions(dict(zip(axes, choices, strict=True)), set_by)
        own = Variables().within(values, possible)
        variables = own.with_defaults(defaults)
        if not variables.satisfy_any(matrix.each("exclude")):
            found.append(Combination({axis: variables.text_of(axis) for axis in axes}, own))
    if not found and not matrix.damaged:
        message = "`exclude` leaves no combination" + " that --set allows" * bool(settings.given)
        matrix.label.error("empty-matrix", message)
    return found


def _pinned(axis: Axis, name: str, default: YamlNode | None, settings: Settings) -> Axis:
    """`axis` with only the choices in which the variable `name` has a value that was set."""
    given = settings.value(name)
    wanted = [given] if isinstance(given, str) else list(dict.fromkeys(given))
    choices = [({name: default} if default else {}) | choice for choice in axis.choices]
    kept = [one for value in wanted for one in _choices_with(choices, name, value)]
    if name == axis.name and axis.spelled_out is not None:
        axis = axis._replace(spelled_out={**axis.spelled_out, **dict.fromkeys(wanted)})
    return axis._replace(choices=kept or choices)


def _choices_with(choices: list[AxisChoice], name: str, value: str) -> list[AxisChoice]:
    """The choices in which `name` is `value`. An axis of plain texts can be given a new one."""
    having = [choice for choice in choices if name in choice] or choices
    if matching := [one for one in having if name in one and one[name].value == value]:
        return matching
    first = having[0].get(name) or next(iter(having[0].values()))
    listed = [one[name].value for one in having if name in one and isinstance(one[name].value, str)]
    message = f"--set gives `{name}` the value `{value}`, which the matrix does not list"
    advice = f"it lists {listing(dict.fromkeys(listed))}" if listed else ""
    if any(len(choice) > 1 for choice in choices):  # the other keys would have no value
        first.error("unknown-axis-value", message, help=advice)
        return []
    first.warn("unknown-axis-value", message, help=advice)
    return [{name: first.holding(literal(value))}]


def _check_size(count: int, matrix: YamlNode) -> None:
    size = matrix.findings.values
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
    matrix.label.fatal("limit-exceeded", message, help=advice)
