"""Checks a plan's nodes against the JSON Schema, and words each error for the plan's author.

Text that the schema wants as a number or a switch is converted. A part that the schema refuses is
replaced by a blank that is marked as damaged, and the rest goes on to the other checks. So one run
finds every error, and none twice.
"""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from linkplan.diagnostics import Diagnostic, error
from linkplan.plan.nodes import Findings, YamlNode, listing
from linkplan.plan.schema import WRONG_FORM, Complaint, Outline, Schema, Validator
from linkplan.regexes import regex

INCLUDED_FILE: Schema = {"$ref": "#/$defs/included"}

_SWITCHES = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_INTEGER = regex(r"[-+]?[0-9]{1,18}")
_NUMBER = regex(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_FORMS: dict[type, str] = {dict: "a mapping", list: "a list", str: "text"}
_IN_WORDS = {"boolean": "true or false", "integer": "a whole number", "number": "a number"}


class Forms(NamedTuple):
    """The schema of each form that may stand at one place; empty for one that may not."""

    scalar: Schema
    array: Schema
    mapping: Schema

    @classmethod
    def among(cls, allowed: list[Schema]) -> "Forms":
        by_type = {str(schema.get("type")): schema for schema in allowed}
        array, mapping = by_type.pop("array", {}), by_type.pop("object", {})
        return cls(next(iter(by_type.values()), {}), array, mapping)

    def __str__(self) -> str:
        words = _describe_scalar(self.scalar), "a list", "a mapping"
        return " or ".join(word for word, schema in zip(words, self, strict=True) if schema)


@dataclass
class _Complaints:
    """The complaints about one place in the outline, by keyword, and about its parts."""

    outline: Outline
    own: dict[str, list[Schema]] = field(default_factory=dict)
    parts: "dict[str | int, _Complaints]" = field(default_factory=dict)

    @cached_property
    def forms(self) -> Forms:
        return Forms.among(self.own[WRONG_FORM])

    def add(self, complaint: Complaint) -> None:
        place = self
        for step in complaint.path:
            place = place.parts.setdefault(step, _Complaints(self.outline))
        place.own[complaint.keyword] = complaint.allowed

    def of_children(self, node: YamlNode) -> "Iterator[_Complaints | None]":
        return map(self.parts.get, self.outline.places[node])


@dataclass
class Conformer:
    validator: Validator
    findings: Findings
    awaits_variables: bool  # text with `$(` in it is then left for a later pass

    def conform(self, file: YamlNode, schema: Schema | None = None) -> YamlNode:
        """`schema` is INCLUDED_FILE for such a file, and None for a plan."""
        if isinstance(file.value, dict):  # `x-` keys are a home for anchors, and may hold anything
            file = file.holding({k: v for k, v in file.value.items() if not k.startswith("x-")})
        return self._validated(file, schema, "an included file" if schema else "a plan")

    def _validated(self, node: YamlNode, schema: Schema | None, what: str) -> YamlNode:
        complaints = _Complaints(Outline(node))
        for complaint in self.validator.complaints(complaints.outline.json, schema):
            complaints.add(complaint)
        return self._node(node, complaints, what)

    def _node(self, node: YamlNode, complaints: _Complaints | None, what: str) -> YamlNode:
        """`what` is how messages speak of `node`."""
        if complaints is None:
            return _with_damage_of_parts(node)
        if WRONG_FORM in complaints.own:
            return self._of_other_form(node, complaints.forms, what)
        if "minItems" in complaints.own or "minProperties" in complaints.own:
            return self._refuse(node, error("invalid-value", f"{what} is empty"))
        if isinstance(node.value, dict):
            return self._mapping(node, complaints, what)
        if isinstance(node.value, list):
            each = f"an item of {what}"
            items = zip(node.value, complaints.of_children(node), strict=True)
            node = node.holding([self._node(item, its_own, each) for item, its_own in items])
            node.damaged |= any(item.damaged for item in node.value)
        return node

    def _of_other_form(self, node: YamlNode, forms: Forms, what: str) -> YamlNode:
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
        return self._refuse(node, _wrong_form(node, forms, what))

    def _scalar(self, node: YamlNode, schema: Schema, what: str) -> YamlNode:
        converted = _convert(node.value, schema.get("type"))
        if self.validator.complaints(json.dumps(converted), schema):
            return self._refuse(node, _wrong_scalar(node, schema, what, self.findings))
        return node.holding(converted)

    def _blank(self, node: YamlNode, forms: Forms, what: str) -> YamlNode:
        if forms.scalar:
            return self._refuse(node, _no_value(node, forms, what))
        empty = node.holding([] if forms.array else {})  # a section whose lines are commented out
        return self._validated(empty, forms.array or forms.mapping, what)

    def _mapping(self, node: YamlNode, complaints: _Complaints, what: str) -> YamlNode:
        result = node.holding({})
        closed = complaints.own.get("additionalProperties")
        for (key, child), its_own in zip(
            node.value.items(), complaints.of_children(node), strict=True
        ):
            if closed and key not in closed[0]["properties"]:
                unknown = _unknown_key(key, closed[0]["properties"], what, self.findings)
                self.findings.add(unknown, child.label)
                result.damaged = True
            elif child.value is None and not child.damaged and _may_be_blank(key, node):
                result.value[key] = child.holding("")
            else:
                result.value[key] = child = self._node(child, its_own, f"`{key}`")
                result.damaged |= child.damaged
        for schema in complaints.own.get("required", ()):
            result.damaged |= self._report_missing(node, schema, what)
        return result

    def _report_missing(self, node: YamlNode, schema: Schema, what: str) -> bool:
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

    def _refuse(self, node: YamlNode, diagnostic: Diagnostic) -> YamlNode:
        if not node.damaged:
            self.findings.add(diagnostic, node if node.value is not None else node.label)
        return node.refused()


def _with_damage_of_parts(node: YamlNode) -> YamlNode:
    """Reading the YAML, or substituting variables, may have refused a part already."""
    if isinstance(node.value, dict | list):
        for part in node.value.values() if isinstance(node.value, dict) else node.value:
            node.damaged |= _with_damage_of_parts(part).damaged
    return node


def _may_be_blank(key: str, parent: YamlNode) -> bool:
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


def _wrong_form(node: YamlNode, forms: Forms, what: str) -> Diagnostic:
    found = _FORMS[type(node.value)]
    advice = ""
    if found == "a mapping" and forms.scalar:
        advice = "text that has `: ` in it, or starts with `{`, needs quotes or a `|` block"
    elif found == "a mapping" and forms.array:
        advice = "start each item with `- `"
    elif found == "a list" and forms.mapping:
        advice = "write `key: value`, with no `-` before it"
        if (keys := forms.mapping["properties"]) and node.style == "[":
            advice = f"name what the list is for, as in `{{{next(iter(keys))}: [...]}}`"
    elif (required := forms.mapping.get("required")) and node.key is None:
        advice = f"write {{{', '.join(f'{key}: ...' for key in required)}}}"
    return error("invalid-value", f"{what} must be {forms}, not {found}", help=advice)


def _wrong_scalar(node: YamlNode, schema: Schema, what: str, findings: Findings) -> Diagnostic:
    message = f"{what} must be {_describe_scalar(schema)}, not `{node.value}`"
    advice = findings.suggest(node.value.lower(), schema.get("enum", ()))
    return error("invalid-value", message, help=advice)


def _no_value(node: YamlNode, forms: Forms, what: str) -> Diagnostic:
    advice = "a `#` after a space starts a comment, unless it is in quotes"
    if ":" in (node.key.value if node.key else ""):
        advice = "put a space after the colon"
    elif "file" in forms.mapping.get("properties", ()):
        advice = "give it a path, or write `{}` for an empty module"
    elif "#" not in node.origin.excerpt:
        advice = f"it must be {forms}"
    return error("invalid-value", f"{what} has no value", help=advice)


def _unknown_key(key: str, keys: Collection[str], what: str, findings: Findings) -> Diagnostic:
    if "\xa0" in key:
        advice = "it has a no-break space in it: type an ordinary one"
    elif key.partition(":")[0] in keys:
        advice = "put a space after the colon"
    else:
        advice = findings.suggest(key.lower(), keys) or f"it takes {listing(keys, 'and')}"
    return error("unknown-key", f"{what} has no key `{key}`", help=advice)


def _describe_scalar(schema: Schema) -> str:
    if "enum" in schema:
        return listing(schema["enum"])
    if "minimum" in schema and schema["minimum"] == schema.get("maximum"):
        return str(schema["minimum"])
    bounds = {"from": schema.get("minimum"), "to": schema.get("maximum")}
    limits = [f"{word} {bound:,}" for word, bound in bounds.items() if bound is not None]
    return " ".join([_IN_WORDS.get(str(schema.get("type")), "text"), *limits])
