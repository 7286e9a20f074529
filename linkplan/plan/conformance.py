"""Takes jsonschema's complaints about a plan's outline back to the plan's own nodes.

Text that the schema wants as a number or a switch is converted. A part that is refused becomes a
damaged blank, and the rest goes on to the semantic checks: so one run finds every error, and none
twice.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from linkplan.diagnostics import Diagnostic, error
from linkplan.plan import wording
from linkplan.plan.nodes import Findings, Node, listing
from linkplan.plan.outline import Outline
from linkplan.plan.schema import WRONG_FORM, Complaint, Schema, Validator
from linkplan.plan.wording import Forms
from linkplan.regexes import regex

_SWITCHES = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_INTEGER = regex(r"[-+]?[0-9]{1,18}")
_NUMBER = regex(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")


@dataclass
class _Faults:
    """The complaints about one place in the outline, by keyword, and about its parts."""

    outline: Outline
    own: dict[str, list[Schema]] = field(default_factory=dict)
    parts: "dict[str | int, _Faults]" = field(default_factory=dict)

    @cached_property
    def forms(self) -> Forms:
        return Forms.among(self.own[WRONG_FORM])

    def add(self, complaint: Complaint) -> None:
        place = self
        for step in complaint.path:
            place = place.parts.setdefault(step, _Faults(self.outline))
        place.own[complaint.keyword] = complaint.allowed

    def of_children(self, node: Node) -> "Iterator[_Faults | None]":
        return map(self.parts.get, self.outline.places[node])


@dataclass
class Conformer:
    validator: Validator
    findings: Findings
    awaits_variables: bool  # text with `$(` in it is then left for a later pass

    def conform(self, plan: Node) -> Node:
        # `x-` keys are a home for anchors, and may hold anything.
        plan = plan.holding({k: v for k, v in plan.value.items() if not k.startswith("x-")})
        return self._validated(plan, None, "a plan")

    def _validated(self, node: Node, schema: Schema | None, what: str) -> Node:
        faults = _Faults(Outline(node))
        for complaint in self.validator.complaints(faults.outline.json, schema):
            faults.add(complaint)
        return self._node(node, faults, what)

    def _node(self, node: Node, faults: _Faults | None, what: str) -> Node:
        """`what` is how messages speak of `node`."""
        if faults is None:
            return _with_damage_of_parts(node)
        if WRONG_FORM in faults.own:
            return self._of_other_form(node, faults.forms, what)
        if "minItems" in faults.own or "minProperties" in faults.own:
            return self._refuse(node, error("invalid-value", f"{what} is empty"))
        if "maxProperties" in faults.own:
            message = f"{what} names one pass, and this has {listing(node.value, 'and')}"
            advice = "indent a pass's options further than its name, and start each pass with `-`"
            return self._refuse(node, error("invalid-value", message, help=advice))
        if isinstance(node.value, dict):
            return self._mapping(node, faults, what)
        if isinstance(node.value, list):
            each = f"an item of {what}"
            items = zip(node.value, faults.of_children(node), strict=True)
            node = node.holding([self._node(item, its_own, each) for item, its_own in items])
            node.damaged |= any(item.damaged for item in node.value)
        return node

    def _of_other_form(self, node: Node, forms: Forms, what: str) -> Node:
        value = node.value
        if value is None and not node.damaged:
            return self._blank(node, forms, what)
        if not isinstance(value, str | list | dict):
            return node  # converted or refused by an earlier pass
        if isinstance(value, str):
            if self.awaits_variables and "$(" in value and (forms.scalar or forms.array):
                return node
            if forms.scalar:
                return self._scalar(node, forms.scalar, what)
        return self._refuse(node, wording.wrong_form(node, forms, what))

    def _scalar(self, node: Node, schema: Schema, what: str) -> Node:
        converted = _convert(node.value, schema.get("type"))
        if self.validator.complaints(json.dumps(converted), schema):
            return self._refuse(node, wording.wrong_scalar(node, schema, what, self.findings))
        return node.holding(converted)

    def _blank(self, node: Node, forms: Forms, what: str) -> Node:
        if forms.scalar:
            return self._refuse(node, wording.no_value(node, forms, what, self.findings))
        empty = node.holding([] if forms.array else {})  # a section whose lines are commented out
        return self._validated(empty, forms.array or forms.mapping, what)

    def _mapping(self, node: Node, faults: _Faults, what: str) -> Node:
        result = node.holding({})
        closed = faults.own.get("additionalProperties")
        for (key, child), its_own in zip(node.value.items(), faults.of_children(node), strict=True):
            if closed and key not in closed[0]["properties"]:
                unknown = wording.unknown_key(key, closed[0]["properties"], what, self.findings)
                self.findings.add(unknown, child.label)
                result.damaged = True
            elif child.value is None and not child.damaged and _may_be_blank(key, node):
                result.value[key] = child.holding("")
            else:
                result.value[key] = child = self._node(child, its_own, f"`{key}`")
                result.damaged |= child.damaged
        for schema in faults.own.get("required", ()):
            result.damaged |= self._report_missing(node, schema, what)
        return result

    def _report_missing(self, node: Node, schema: Schema, what: str) -> bool:
        """Passes over a key that is there but misspelled or unreadable, and so is reported."""
        unknown = [key for key in node.value if key not in schema["properties"]]
        missing = [
            key
            for key in schema["required"]
            if not (key in node.value or node.damaged or self.findings.suggest(key, unknown))
        ]
        for key in missing:
            advice = "start the plan with `version: 1`" if key == "version" else ""
            self.findings.add(
                error("missing-key", f"{what} needs `{key}`", help=advice), node.label
            )
        return bool(missing)

    def _refuse(self, node: Node, diagnostic: Diagnostic) -> Node:
        if not node.damaged:
            self.findings.add(diagnostic, node if node.value is not None else node.label)
        return node.refused()


def _with_damage_of_parts(node: Node) -> Node:
    """Reading the YAML, or substituting variables, may have refused a part already."""
    if isinstance(node.value, dict | list):
        for part in node.value.values() if isinstance(node.value, dict) else node.value:
            node.damaged |= _with_damage_of_parts(part).damaged
    return node


def _may_be_blank(key: str, parent: Node) -> bool:
    """Whether a key with no value plainly stands for the empty text here."""
    if parent.key is None:
        return key == "description"
    return bool(parent.key.value == "vars")


def _convert(text: str, kind: object) -> object:
    """`text` as a value of this JSON type, or unchanged if it spells none."""
    word = text.strip()
    if kind == "boolean":
        return _SWITCHES.get(word.lower(), text)
    if kind == "integer" and _INTEGER.fullmatch(word):
        return int(word)
    return float(word) if kind == "number" and _NUMBER.fullmatch(word) else text
