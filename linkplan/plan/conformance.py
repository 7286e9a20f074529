"""Checks nodes against the schema's shapes, and converts their text to numbers and switches.

A part that is refused becomes a damaged blank, and the rest goes on to the semantic checks: so one
run finds every error, and none twice.
"""

import math
import re
from dataclasses import dataclass

from linkplan.diagnostics import Diagnostic, error
from linkplan.plan.nodes import Findings, Node, listing
from linkplan.plan.schema import Scalar, Shape, plan_shape

_SWITCHES = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_INTEGER = re.compile(r"[-+]?[0-9]{1,18}")
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_FORMS: dict[type, str] = {dict: "a mapping", list: "a list", str: "text"}
_IN_WORDS = {
    "string": "text",
    "boolean": "true or false",
    "integer": "a whole number",
    "number": "a number",
}


@dataclass
class Conformer:
    findings: Findings
    awaits_variables: bool  # text with `$(` in it is then left for a later pass

    def conform(self, node: Node, shape: Shape, what: str = "a plan") -> Node:
        """`what` is how messages speak of `node`."""
        value = node.value
        if isinstance(value, str):
            if self.awaits_variables and "$(" in value and (shape.scalar or shape.items):
                return node
            if shape.scalar:
                return self._scalar(node, shape.scalar, what)
        elif isinstance(value, dict):
            if shape.keys is not None:
                return self._mapping(node, shape, what)
        elif isinstance(value, list):
            if shape.items:
                return self._list(node, shape.items, shape.may_be_empty, what)
        elif value is None and not node.damaged:
            return self._blank(node, shape, what)
        else:
            return node  # converted or refused by an earlier pass
        return node if shape.is_free else self._refuse(node, _wrong_shape(node, shape, what))

    def _scalar(self, node: Node, scalar: Scalar, what: str) -> Node:
        text = node.value
        if scalar.choices and text not in scalar.choices:
            advice = self.findings.suggest(text.lower(), scalar.choices)
            message = f"{what} must be {listing(scalar.choices)}, not `{text}`"
            return self._refuse(node, error("invalid-value", message, help=advice))
        if scalar.type == "string":
            return node
        converted = _convert(text.strip(), scalar.type)
        if converted is None or not scalar.minimum <= converted <= scalar.maximum:
            message = f"{what} must be {_describe_scalar(scalar)}, not `{text}`"
            return self._refuse(node, error("invalid-value", message))
        return node.holding(converted)

    def _list(self, node: Node, items: Shape, may_be_empty: bool, what: str) -> Node:
        if not (node.value or may_be_empty):
            return self._refuse(node, error("invalid-value", f"{what} is empty"))
        each = f"an item of {what}"
        result = node.holding([self.conform(item, items, each) for item in node.value])
        result.damaged |= any(item.damaged for item in result.value)
        return result

    def _mapping(self, node: Node, shape: Shape, what: str) -> Node:
        if not (node.value or shape.may_be_empty or node.damaged):
            return self._refuse(node, error("invalid-value", f"{what} is empty"))
        if shape.has_one_key and len(node.value) > 1:
            message = f"{what} names one pass, and this has {listing(node.value, 'and')}"
            advice = "indent a pass's options further than its name, and start each pass with `-`"
            return self._refuse(node, error("invalid-value", message, help=advice))
        keys, result = shape.keys or {}, node.holding({})
        for key, child in node.value.items():
            if inner := keys.get(key, shape.other_keys):
                if child.value is None and not child.damaged and _may_be_blank(key, node):
                    child = child.holding("")
                result.value[key] = child = self.conform(child, inner, f"`{key}`")
                result.damaged |= child.damaged
            elif not (key.startswith("x-") and shape is plan_shape()):  # a home for anchors
                self.findings.add(self._unknown_key(key, keys, what), child.label)
                result.damaged = True
        for key in shape.required:
            if key not in node.value and not self._is_excused(key, node, keys):
                advice = "start the plan with `version: 1`" if key == "version" else ""
                diagnostic = error("missing-key", f"{what} needs `{key}`", help=advice)
                self.findings.add(diagnostic, node.label)
                result.damaged = True
        return result

    def _is_excused(self, missing: str, node: Node, keys: dict[str, Shape]) -> bool:
        """Whether the key is there but misspelled or unreadable, which is reported already."""
        unknown = [key for key in node.value if key not in keys]
        return node.damaged or bool(self.findings.suggest(missing, unknown))

    def _unknown_key(self, key: str, keys: dict[str, Shape], what: str) -> Diagnostic:
        if "\xa0" in key:
            advice = "it has a no-break space in it: type an ordinary one"
        elif key.partition(":")[0] in keys:
            advice = "put a space after the colon"
        else:
            advice = self.findings.suggest(key.lower(), keys) or f"it takes {listing(keys, 'and')}"
        return error("unknown-key", f"{what} has no key `{key}`", help=advice)

    def _blank(self, node: Node, shape: Shape, what: str) -> Node:
        if shape.is_free:
            return node
        if not shape.scalar:  # a section whose every line is commented out
            return self.conform(node.holding([] if shape.items else {}), shape, what)
        advice = "a `#` after a space starts a comment, unless it is in quotes"
        if ":" in (node.key.value if node.key else ""):
            advice = "put a space after the colon"
        elif shape.keys and shape.may_be_empty:
            advice = "give it a path, or write `{}` for an empty module"
        elif "#" not in self.findings.origin(node).excerpt:
            advice = f"it must be {_describe(shape)}"
        return self._refuse(node, error("invalid-value", f"{what} has no value", help=advice))

    def _refuse(self, node: Node, diagnostic: Diagnostic) -> Node:
        if not node.damaged:
            self.findings.add(diagnostic, node if node.value is not None else node.label)
        return node.refused()


def _may_be_blank(key: str, parent: Node) -> bool:
    """Whether nothing can only mean the empty text here."""
    return key == "description" or (parent.key is not None and parent.key.value == "vars")


def _convert(text: str, kind: str) -> float | None:
    if kind == "boolean":
        return _SWITCHES.get(text.lower())
    if kind == "integer":
        return int(text) if _INTEGER.fullmatch(text) else None
    return float(text) if _NUMBER.fullmatch(text) else None


def _wrong_shape(node: Node, shape: Shape, what: str) -> Diagnostic:
    found = _FORMS[type(node.value)]
    advice = ""
    if found == "a mapping" and shape.scalar:
        advice = "text that has `: ` in it, or starts with `{`, needs quotes or a `|` block"
    elif found == "a mapping" and shape.items:
        advice = "start each item with `- `"
    elif found == "a list" and shape.keys is not None:
        advice = "write `key: value`, with no `-` before it"
        if shape.keys and node.style == "[":
            advice = f"name what the list is for, as in `{{{next(iter(shape.keys))}: [...]}}`"
    elif shape.required and node.key is None:
        advice = f"write {{{', '.join(f'{key}: ...' for key in shape.required)}}}"
    return error("invalid-value", f"{what} must be {_describe(shape)}, not {found}", help=advice)


def _describe(shape: Shape) -> str:
    forms = [_describe_scalar(shape.scalar)] if shape.scalar else []
    forms += ["a list"] * bool(shape.items) + ["a mapping"] * (shape.keys is not None)
    return " or ".join(forms)


def _describe_scalar(scalar: Scalar) -> str:
    if scalar.choices:
        return listing(scalar.choices)
    if scalar.minimum == scalar.maximum:
        return str(scalar.minimum)
    bounds = {"from": scalar.minimum, "to": scalar.maximum}
    limits = [f"{word} {bound:,}" for word, bound in bounds.items() if math.isfinite(bound)]
    return " ".join([_IN_WORDS[scalar.type], *limits])
