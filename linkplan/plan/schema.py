"""Checks a plan's nodes against its JSON Schema, and words each error for the plan's author.

Text that the schema wants as a number or a switch is converted. A part that the schema refuses is
replaced by a blank that is marked as damaged, and the rest goes on to the other checks. So one run
finds every error, and none twice.

Importing jsonschema is a large part of a run that has nothing else to do. Its answers depend only
on the schema and the value, so they are kept between runs, and only a new question imports it.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from linkplan.plan.nodes import YamlNode, listing
from linkplan.regexes import regex

if TYPE_CHECKING:
    from jsonschema import ValidationError

Schema = dict[str, Any]
_Path = tuple[str | int, ...]  # the keys and indexes that lead to a value

INCLUDED_FILE: Schema = {"$ref": "#/$defs/included"}

_WRONG_FORM = "form"  # not a keyword: the value is none of the things that may stand there
_FORM_KEYWORDS = ("type", "enum", "pattern")
_ABOUT_PARTS = ("items", "additionalProperties", "description", "examples", "$defs")
_SWITCHES = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_INTEGER = regex(r"[-+]?[0-9]{1,18}")
_NUMBER = regex(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_FORMS: dict[type, str] = {dict: "a mapping", list: "a list", str: "text"}
_IN_WORDS = {"boolean": "true or false", "integer": "a whole number", "number": "a number"}


class Complaint(NamedTuple):
    """One of jsonschema's errors, as plain data that can be stored."""

    path: list[str | int]
    keyword: str
    allowed: list[Schema]  # what may stand there, without the rules for its parts


class Store(Protocol):
    def get(self, key: str) -> bytes | None: ...
    def put(self, key: str, payload: bytes) -> None: ...


@cache
def schema_text() -> str:
    return (Path(__file__).parents[1] / "schemas" / "plan.schema.json").read_text("utf-8")


@cache
def _known_keys() -> frozenset[str]:
    """Every key that the schema names. It treats all others alike."""
    keys: set[str] = set()

    def note_keys(schema: Schema) -> Schema:
        keys.update(schema.get("properties", ()))
        return schema

    json.loads(schema_text(), object_hook=note_keys)
    return frozenset(keys)


class _Structure:
    """A plan as JSON in which every scalar is "text", and entries that look alike stand once.

        modules: {a: a.ll, b: b.ll, c: c.ll, d: {}}
        {"modules": {"#0": "text", "#1": "text", "#2": {}}}

    jsonschema validates this, and so takes as long for 100,000 modules as for three. Where it
    objects to "text", the schema wants a number, a switch or a certain word, and is then asked
    about the real scalar.
    """

    def __init__(self, root: YamlNode) -> None:
        # For each list and mapping: the index or key in the JSON that stands for each child.
        self.places: dict[YamlNode, Sequence[str | int]] = {}
        self.json = self._of(root)

    def _of(self, node: YamlNode) -> str:
        if isinstance(node.value, dict):
            return self._of_mapping(node)
        if isinstance(node.value, list):
            indices: dict[str, int] = {}
            items = map(self._of, node.value)
            self.places[node] = [indices.setdefault(item, len(indices)) for item in items]
            return f"[{','.join(indices)}]"
        return "null" if node.value is None else '"text"'

    def _of_mapping(self, node: YamlNode) -> str:
        places: list[str] = []
        numbers: dict[str, int] = {}
        entries = {}
        for key, child in node.value.items():
            part = self._of(child)
            if key not in _known_keys():
                # The first entry is #0 by itself, so that several entries never look like one.
                key = f"#{numbers.setdefault(part, len(numbers) + 1) if places else 0}"
            places.append(key)
            entries[key] = f'"{key}":{part}'
        self.places[node] = places
        return f"{{{','.join(entries.values())}}}"


class Validator:
    """Asks jsonschema each question once. `store` keeps the answers about the plan at `path`."""

    def __init__(self, store: Store | None = None, path: Path = Path()) -> None:
        self._store, self._key = store, ascii((path, schema_text()))
        self._stored = json.loads((store and store.get(self._key)) or "{}")
        self._answers: dict[str, list[Complaint]] = {}

    def complaints(self, value: str, schema: Schema | None = None) -> list[Complaint]:
        """What is wrong with the JSON text `value`, by the schema of plans or a part of it."""
        question = f"{schema} {value}"
        if question in self._answers:
            return self._answers[question]
        if question in self._stored:
            answer = [Complaint(*fields) for fields in self._stored[question]]
        else:
            from jsonschema import Draft202012Validator

            whole = Draft202012Validator(json.loads(schema_text()))
            validator = whole.evolve(schema=schema) if schema else whole  # `$ref`s still resolve
            answer = list(_complaints(validator.iter_errors(json.loads(value))))
        return self._answers.setdefault(question, answer)

    def save(self) -> None:
        if self._store and not self._answers.keys() <= self._stored.keys():
            self._store.put(self._key, json.dumps(self._answers).encode())


def _complaints(errors: Iterable["ValidationError"]) -> Iterator[Complaint]:
    """Of an `anyOf`, only the choice that has the value's form gives complaints."""
    for error in errors:
        if allowed := _other_forms(error):
            yield Complaint(list(error.absolute_path), _WRONG_FORM, allowed)
        elif error.validator == "anyOf":
            choices = groupby(error.context, lambda inner: inner.relative_schema_path[0])
            for choice in (list(group) for _, group in choices):
                if not any(not inner.relative_path and _other_forms(inner) for inner in choice):
                    yield from _complaints(choice)
        else:
            yield Complaint(
                list(error.absolute_path), str(error.validator), [_own_rules(error.schema)]
            )


def _other_forms(error: "ValidationError") -> list[Schema]:
    """The forms (scalar, list or mapping) that are allowed, if the value has none of them."""
    if error.validator in _FORM_KEYWORDS:
        return [_own_rules(error.schema)]
    forms = [[] if inner.relative_path else _other_forms(inner) for inner in error.context]
    # A `pattern` only tells editors of `$(name)`, which linkplan substitutes first.
    allowed = [form for some in forms for form in some if "pattern" not in form]
    return allowed if all(forms) else []


def _own_rules(schema: Any) -> Schema:
    """`schema` without the rules for its parts. Of its properties only the names stay."""
    own = {keyword: value for keyword, value in schema.items() if keyword not in _ABOUT_PARTS}
    return own | {"properties": dict.fromkeys(schema.get("properties", ()), True)}


class _Forms(NamedTuple):
    """The schema of each form that may stand at one place; empty for one that may not."""

    scalar: Schema
    array: Schema
    mapping: Schema

    @classmethod
    def among(cls, allowed: list[Schema]) -> "_Forms":
        by_type = {str(schema.get("type")): schema for schema in allowed}
        array, mapping = by_type.pop("array", {}), by_type.pop("object", {})
        return cls(next(iter(by_type.values()), {}), array, mapping)

    def __str__(self) -> str:
        words = _describe_scalar(self.scalar), "a list", "a mapping"
        return " or ".join(word for word, schema in zip(words, self, strict=True) if schema)


def conform(
    file: YamlNode, validator: Validator, schema: Schema | None = None, *, is_expanded: bool
) -> YamlNode:
    """A checked copy of `file`, in which an alias no longer shares its anchor's nodes.

    `schema` is INCLUDED_FILE for such a file, and None for a plan. Unless the file `is_expanded`,
    text with `$(` in it is left for a later call.
    """
    if isinstance(file.value, dict):  # `x-` keys are a home for anchors, and may hold anything
        file = file.holding({k: v for k, v in file.value.items() if not k.startswith("x-")})
    what = "an included file" if schema else "a plan"
    return _Conformer(file, validator, schema, is_expanded).conformed(file, (), what)


class _Conformer:
    """Takes the complaints about a value's structure back to its nodes.

    In each method, `place` is where the node is in the structure, and `what` is what messages
    call it.
    """

    def __init__(
        self, root: YamlNode, validator: Validator, schema: Schema | None, is_expanded: bool
    ) -> None:
        self._validator, self._is_expanded = validator, is_expanded
        self._structure = _Structure(root)
        self._complaints: dict[_Path, dict[str, list[Schema]]] = defaultdict(dict)  # by keyword
        for path, keyword, allowed in validator.complaints(self._structure.json, schema):
            self._complaints[tuple(path)][keyword] = allowed

    def conformed(self, node: YamlNode, place: _Path, what: str) -> YamlNode:
        complaints = self._complaints[place]
        if _WRONG_FORM in complaints:
            return self._of_other_form(node, _Forms.among(complaints[_WRONG_FORM]), what)
        if "minItems" in complaints or "minProperties" in complaints:
            return _refuse(node, f"{what} is empty")
        if isinstance(node.value, dict):
            return self._mapping(node, place, what)
        if not isinstance(node.value, list):
            return node.holding(node.value)
        each = f"an item of {what}"
        items = zip(node.value, self._structure.places[node], strict=True)
        result = node.holding([self.conformed(item, (*place, at), each) for item, at in items])
        result.damaged |= any(item.damaged for item in result.value)
        return result

    def _of_other_form(self, node: YamlNode, forms: _Forms, what: str) -> YamlNode:
        value = node.value
        if value is None and not node.damaged:
            return self._blank(node, forms, what)
        if not isinstance(value, str | list | dict):
            return node  # converted or refused by an earlier call
        if isinstance(value, str):
            if not self._is_expanded and "$(" in value and (forms.scalar or forms.array):
                return node
            if forms.scalar:
                return self._scalar(node, forms.scalar, what)
        message = f"{what} must be {forms}, not {_FORMS[type(value)]}"
        return _refuse(node, message, _advice_for_form(node, forms))

    def _scalar(self, node: YamlNode, schema: Schema, what: str) -> YamlNode:
        converted = _convert(node.value, schema.get("type"))
        if not self._validator.complaints(json.dumps(converted), schema):
            return node.holding(converted)
        message = f"{what} must be {_describe_scalar(schema)}, not `{node.value}`"
        advice = node.findings.suggest(node.value.lower(), schema.get("enum", ()))
        return _refuse(node, message, advice)

    def _blank(self, node: YamlNode, forms: _Forms, what: str) -> YamlNode:
        if forms.scalar:
            return _refuse(node, f"{what} has no value", _advice_for_blank(node, forms))
        empty = node.holding([] if forms.array else {})  # a section whose lines are commented out
        schema = forms.array or forms.mapping
        return _Conformer(empty, self._validator, schema, True).conformed(empty, (), what)

    def _mapping(self, node: YamlNode, place: _Path, what: str) -> YamlNode:
        result, complaints = node.holding({}), self._complaints[place]
        closed = complaints.get("additionalProperties")
        for (key, child), at in zip(node.value.items(), self._structure.places[node], strict=True):
            if closed and key not in closed[0]["properties"]:
                _report_unknown(key, child.label, closed[0]["properties"], what)
                result.damaged = True
            elif self._complaints[*place, at] and _is_empty_text(key, child, node):
                result.value[key] = child.holding("")
            else:
                result.value[key] = child = self.conformed(child, (*place, at), f"`{key}`")
                result.damaged |= child.damaged
        for schema in complaints.get("required", ()):
            for key in _missing_keys(node, schema):
                advice = "start the plan with `version: 1`" if key == "version" else ""
                node.label.error("missing-key", f"{what} needs `{key}`", help=advice)
                result.damaged = True
        return result


def _refuse(node: YamlNode, message: str, advice: str = "") -> YamlNode:
    if not node.damaged:
        (node.label if node.value is None else node).error("invalid-value", message, help=advice)
    return node.refused()


def _missing_keys(node: YamlNode, schema: Schema) -> list[str]:
    """A key that is there but misspelled or unreadable does not count, since it is reported."""
    unknown = [key for key in node.value if key not in schema["properties"]]
    return [
        key
        for key in schema["required"]
        if not (key in node.value or node.damaged or node.findings.suggest(key, unknown))
    ]


def _is_empty_text(key: str, node: YamlNode, parent: YamlNode) -> bool:
    """A variable or the plan's description may be left blank, and is then the empty text."""
    if node.value is not None or node.damaged:
        return False
    return bool(parent.key.value == "vars") if parent.key else key == "description"


def _convert(text: str, kind: object) -> object:
    """`text` as a value of this JSON type, or unchanged if it spells none."""
    word = text.strip()
    if kind == "boolean":
        return _SWITCHES.get(word.lower(), text)
    if kind == "integer" and _INTEGER.fullmatch(word):
        return int(word)
    return float(word) if kind == "number" and _NUMBER.fullmatch(word) else text


def _advice_for_form(node: YamlNode, forms: _Forms) -> str:
    if isinstance(node.value, dict) and forms.scalar:
        return "text that has `: ` in it, or starts with `{`, needs quotes or a `|` block"
    if isinstance(node.value, dict) and forms.array:
        return "start each item with `- `"
    if isinstance(node.value, list) and forms.mapping:
        if (keys := forms.mapping["properties"]) and node.style == "[":
            return f"name what the list is for, as in `{{{next(iter(keys))}: [...]}}`"
        return "write `key: value`, with no `-` before it"
    if (required := forms.mapping.get("required")) and node.key is None:
        return f"write {{{', '.join(f'{key}: ...' for key in required)}}}"
    return ""


def _advice_for_blank(node: YamlNode, forms: _Forms) -> str:
    if node.key and ":" in node.key.value:
        return "put a space after the colon"
    if "file" in forms.mapping.get("properties", ()):
        return "give it a path, or write `{}` for an empty module"
    if "#" in node.origin.excerpt:
        return "a `#` after a space starts a comment, unless it is in quotes"
    return f"it must be {forms}"


def _report_unknown(key: str, at: YamlNode, keys: Collection[str], what: str) -> None:
    if "\xa0" in key:
        advice = "it has a no-break space in it: type an ordinary one"
    elif key.partition(":")[0] in keys:
        advice = "put a space after the colon"
    else:
        advice = at.findings.suggest(key.lower(), keys) or f"it takes {listing(keys, 'and')}"
    at.error("unknown-key", f"{what} has no key `{key}`", help=advice)


def _describe_scalar(schema: Schema) -> str:
    if "enum" in schema:
        return listing(schema["enum"])
    if "minimum" in schema and schema["minimum"] == schema.get("maximum"):
        return str(schema["minimum"])
    bounds = {"from": schema.get("minimum"), "to": schema.get("maximum")}
    limits = [f"{word} {bound:,}" for word, bound in bounds.items() if bound is not None]
    return " ".join([_IN_WORDS.get(str(schema.get("type")), "text"), *limits])
