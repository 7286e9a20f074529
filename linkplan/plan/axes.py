"""The axes of `matrix` and of a loop's `in`, and the variables that each of their values sets.

For an axis `x`:

    a text                    x
    {name: n, bits: 32}       x (here n), x.name, x.bits, name, bits
    a match of {files: ...}   x, x.stem, x.name, x.dir
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import PurePath
from typing import NamedTuple

from linkplan.diagnostics import error
from linkplan.plan.inputs import InputFinder
from linkplan.plan.nodes import Findings, YamlNode, listing
from linkplan.plan.variables import Definition, Variables, check_names
from linkplan.plan.writing import literal, literal_path

# One value of an axis, as the variables that it sets. The axis's own name is one of them.
Choice = dict[str, YamlNode]

_FILE_PARTS = ("stem", "name", "dir")


class Axis(NamedTuple):
    name: str
    choices: list[Choice]
    is_broken: bool  # an error has been reported, so some choices may be missing
    # Its values, if the plan spells them all out. `when` and `exclude` are checked against them.
    spelled_out: Mapping[str, None] | None


def read_axis(
    name: str, node: YamlNode, variables: Variables, inputs: InputFinder, findings: Findings
) -> Axis:
    reported = len(findings.diagnostics)
    if isinstance(node.value, dict):
        choices = list(_files(name, variables.substitute(node), inputs))
    else:
        values = (one for item in node.as_list() for one in _values(item, variables, inputs))
        choices = _distinct(name, values, findings)
    check_names({key: value for choice in choices for key, value in choice.items()}, findings)
    labels = dict.fromkeys(choice[name].value or "" for choice in choices)
    texts = [*labels, *(item.value for item in node.as_list() if isinstance(item.value, str))]
    is_spelled_out = not isinstance(node.value, dict) and not any(
        "$(" in text or text.startswith("@") for text in texts
    )
    is_broken = node.damaged or findings.has_error_after(reported)
    return Axis(name, choices, is_broken, labels if is_spelled_out else None)


def _files(axis: str, node: YamlNode, inputs: InputFinder) -> Iterator[Choice]:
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


def _distinct(axis: str, values: Iterable[YamlNode], findings: Findings) -> list[Choice]:
    choices: dict[str, Choice] = {}
    for value in values:
        keys = value.as_mapping()
        texts = {key: node for key, node in keys.items() if isinstance(node.value, str)}
        label = texts.get(axis) or texts.get("name") or next(iter(texts.values()), None)
        if isinstance(value.value, dict):
            label = label or value.holding(str(len(choices) + 1))
        choice = keys | {f"{axis}.{key}": node for key, node in keys.items()}
        choice[axis] = label or value
        content = repr({name: [item.value for item in choice[name].as_list()] for name in choice})
        if content in choices:
            message = f"the axis `{axis}` has the value `{choice[axis].value}` twice"
            findings.add(error("invalid-value", message), value)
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
    chosen: Mapping[str, Choice], set_by: Mapping[str, list[str]]
) -> dict[str, Definition]:
    """The variables of one combination. A key that several axes have is an error to use."""
    result: dict[str, Definition] = {}
    for axis, choice in chosen.items():
        for name, node in choice.items():
            if set_by[name] == [axis]:
                result[name] = node
            elif axis in set_by[name]:
                message = f"the axes {listing(set_by[name], 'and')} each set `{name}`"
                advice = f"write {listing([f'$({one}.{name})' for one in set_by[name]])}"
                result[name] = error("duplicate-name", message, help=advice)
    return result
