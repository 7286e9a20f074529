"""Which runs a plan has, and the variables of each: `vars`, `matrix` and `--set` together."""

import math
import re
from collections.abc import Mapping
from itertools import product
from typing import NamedTuple

from linkplan.diagnostics import Place, error, warning
from linkplan.plan import limits
from linkplan.plan.nodes import Findings, Node, listing
from linkplan.plan.variables import NAME, Variables
from linkplan.plan.writing import literal

# One value of an axis: the variables that it sets, the axis's own name among them.
_Choice = dict[str, Node]


class Combination(NamedTuple):
    labels: dict[str, str]  # axis -> value
    variables: Variables


def combinations(plan: Node, overrides: Mapping[str, str], findings: Findings) -> list[Combination]:
    defaults = dict(plan.entries("vars"))
    matrix = plan.child("matrix") or plan.refused()
    axes = {
        axis: _choices(axis, node, findings)
        for axis, node in plan.entries("matrix")
        if axis != "exclude"
    }
    owners = _owners(axes, findings)
    known = dict.fromkeys((*defaults, *owners))
    _check_names(
        {**defaults, **{name: axes[axis][0][axis] for name, axis in owners.items()}}, findings
    )
    _check_conditions(plan, known, _axis_values(axes), overrides, findings)
    for name, value in overrides.items():
        if name not in known:
            advice = findings.suggest(name, known) or "declare it under `vars`, with a default"
            message = f"--set names `{name}`, which is not a variable of this plan"
            place = Place(findings.file)
            findings.diagnostics.append(error("undefined-variable", message, place, help=advice))
        elif name in owners:
            default = {name: defaults[name]} if name in defaults else {}
            choices = [default | choice for choice in axes[owners[name]]]
            axes[owners[name]] = _pin(choices, name, value, findings)
        else:
            defaults[name] = defaults[name].holding(literal(value))

    _check_size(math.prod(map(len, axes.values())), matrix, findings)
    found, exclusions = [], matrix.each("exclude")
    for chosen in product(*axes.values()):
        values = defaults | {name: node for choice in chosen for name, node in choice.items()}
        variables = Variables(values, known, findings)
        if not any(variables.satisfy(condition) for condition in exclusions):
            labels = {axis: variables.text_of(axis) for axis in axes}
            found.append(Combination(labels, variables))
    if not found and not matrix.damaged:
        message = "`exclude` leaves no combination" + " that --set allows" * bool(overrides)
        findings.add(error("empty-matrix", message), matrix.label)
    return found


def _choices(axis: str, values: Node, findings: Findings) -> list[_Choice]:
    choices: dict[str, _Choice] = {}
    for value in values.as_list():
        choice = dict(value.value) if isinstance(value.value, dict) else {axis: value}
        texts = {name: node for name, node in choice.items() if isinstance(node.value, str)}
        label = texts.get(axis) or texts.get("name") or next(iter(texts.values()), None)
        choice[axis] = label or value.holding(str(len(choices) + 1))
        content = repr({name: [item.value for item in choice[name].as_list()] for name in choice})
        if content in choices:
            findings.add(error("invalid-value", f"the axis `{axis}` has this value twice"), value)
        choices[content] = choice
    return list(choices.values()) or [{axis: values.refused()}]


def _owners(axes: Mapping[str, list[_Choice]], findings: Findings) -> dict[str, str]:
    """The axis that sets each variable."""
    owners = {axis: axis for axis in axes}
    for axis, choices in axes.items():
        for name, node in (entry for choice in choices for entry in choice.items()):
            if owners.setdefault(name, axis) != axis:
                message = f"both of the axes `{owners[name]}` and `{axis}` set `{name}`"
                findings.add(error("duplicate-name", message), node.label)
    return owners


def _check_names(variables: Mapping[str, Node], findings: Findings) -> None:
    for name, node in variables.items():
        if not re.fullmatch(NAME, name):
            advice = "use letters, digits, `_`, `-` and `.`"
            diagnostic = error("invalid-value", f"`{name}` cannot name a variable", help=advice)
            findings.add(diagnostic, node.label)


def _axis_values(axes: Mapping[str, list[_Choice]]) -> dict[str, dict[str, None]]:
    return {
        axis: dict.fromkeys(choice[axis].value or "" for choice in choices)
        for axis, choices in axes.items()
        if not any("$(" in (choice[axis].value or "") for choice in choices)
    }


def _check_conditions(
    plan: Node,
    known: Mapping[str, None],
    axis_values: Mapping[str, Mapping[str, None]],
    overrides: Mapping[str, str],
    findings: Findings,
) -> None:
    """A misspelled `when` or `exclude` would otherwise just never hold."""
    items = (item for section in ("edges", "outputs", "expect") for item in plan.each(section))
    conditions = [when for item in items for when in item.each("when")]
    conditions += (plan.child("matrix") or plan.refused()).each("exclude")
    for name, wanted in (entry for one in conditions for entry in one.as_mapping().items()):
        if name not in known:
            message = f"there is no variable or matrix axis `{name}`"
            advice = findings.suggest(name, known)
            findings.add(error("undefined-variable", message, help=advice), wanted.label)
        for value in wanted.as_list() if name in axis_values else ():
            is_possible = value.value in axis_values[name] or value.value == overrides.get(name)
            if not is_possible and "$(" not in value.value:
                message = f"the axis `{name}` is never `{value.value}`"
                advice = f"it is {listing(axis_values[name])}"
                findings.add(warning("unknown-axis-value", message, help=advice), value)


def _pin(choices: list[_Choice], name: str, value: str, findings: Findings) -> list[_Choice]:
    having = [choice for choice in choices if name in choice] or choices
    if matching := [one for one in having if name in one and one[name].value == value]:
        return matching
    first = having[0].get(name) or next(iter(having[0].values()))
    listed = [one[name].value for one in having if name in one and isinstance(one[name].value, str)]
    message = f"--set gives `{name}` the value `{value}`, which the matrix does not list"
    advice = f"it lists {listing(dict.fromkeys(listed))}" if listed else ""
    if any(len(choice) > 1 for choice in choices):  # the other keys would have no value
        findings.add(error("unknown-axis-value", message, help=advice), first)
        return choices
    findings.add(warning("unknown-axis-value", message, help=advice), first)
    return [{name: first.holding(literal(value))}]


def _check_size(count: int, matrix: Node, findings: Findings) -> None:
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
