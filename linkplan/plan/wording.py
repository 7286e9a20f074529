"""The messages for values that the schema refuses, each with advice for its likely cause."""

from collections.abc import Collection
from typing import NamedTuple

from linkplan.diagnostics import Diagnostic, error
from linkplan.plan.nodes import Findings, Node, listing
from linkplan.plan.schema import Schema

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


def wrong_form(node: Node, forms: Forms, what: str) -> Diagnostic:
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


def wrong_scalar(node: Node, schema: Schema, what: str, findings: Findings) -> Diagnostic:
    message = f"{what} must be {_describe_scalar(schema)}, not `{node.value}`"
    advice = findings.suggest(node.value.lower(), schema.get("enum", ()))
    return error("invalid-value", message, help=advice)


def no_value(node: Node, forms: Forms, what: str, findings: Findings) -> Diagnostic:
    advice = "a `#` after a space starts a comment, unless it is in quotes"
    if ":" in (node.key.value if node.key else ""):
        advice = "put a space after the colon"
    elif "file" in forms.mapping.get("properties", ()):
        advice = "give it a path, or write `{}` for an empty module"
    elif "#" not in findings.origin(node).excerpt:
        advice = f"it must be {forms}"
    return error("invalid-value", f"{what} has no value", help=advice)


def unknown_key(key: str, keys: Collection[str], what: str, findings: Findings) -> Diagnostic:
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
