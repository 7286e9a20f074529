"""The JSON Schema of plans, and what the jsonschema library finds wrong with a value.

Importing jsonschema is a large part of a run that has nothing else to do. Its answers depend only
on the schema and the value, so they are kept between runs, and only a new question imports it.
"""

import json
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from linkplan.plan.nodes import YamlNode

if TYPE_CHECKING:
    from jsonschema import ValidationError

Schema = dict[str, Any]

_TEXT = '"text"'
WRONG_FORM = "form"  # not a keyword: the value is none of the things that may stand there
_FORM_KEYWORDS = ("type", "enum", "pattern")
_ABOUT_PARTS = ("items", "additionalProperties", "description", "examples", "$defs")


class Complaint(NamedTuple):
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
def known_keys() -> frozenset[str]:
    """Every key that the schema names. It treats all others alike."""
    keys: set[str] = set()

    def note_keys(schema: Schema) -> Schema:
        keys.update(schema.get("properties", ()))
        return schema

    json.loads(schema_text(), object_hook=note_keys)
    return frozenset(keys)


class Outline:
    """A plan's structure as JSON, in which every scalar is alike and nothing is said twice.

        modules: {a: a.ll, b: b.ll, c: c.ll, d: {}}
        {"modules": {"#0": "text", "#1": "text", "#2": {}}}

    jsonschema validates this, and so takes as long for 100,000 modules as for three. Where it
    objects to "text", the schema wants a number, a switch or a certain word, and is then asked
    about the real scalar.
    """

    def __init__(self, root: YamlNode) -> None:
        # For each list and mapping, the index or key of what stands for each child, in order.
        self.places: dict[YamlNode, list[int] | list[str]] = {}
        self._known_keys = known_keys()
        self.json = self._of(root)

    def _of(self, node: YamlNode) -> str:
        if isinstance(node.value, dict):
            return self._of_mapping(node)
        if isinstance(node.value, list):
            indices: dict[str, int] = {}
            items = map(self._of, node.value)
            self.places[node] = [indices.setdefault(item, len(indices)) for item in items]
            return f"[{','.join(indices)}]"
        return "null" if node.value is None else _TEXT

    def _of_mapping(self, node: YamlNode) -> str:
        places: list[str] = []
        numbers: dict[str, int] = {}
        entries = {}
        for key, child in node.value.items():
            part = self._of(child)
            if key not in self._known_keys:
                # The first stands only for itself, so that several entries never look like one.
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
            yield Complaint(list(error.absolute_path), WRONG_FORM, allowed)
        elif error.validator == "anyOf":
            choices = groupby(error.context, lambda inner: inner.relative_schema_path[0])
            for choice in (list(group) for _, group in choices):
                if not any(not inner.relative_path and _other_forms(inner) for inner in choice):
                    yield from _complaints(choice)
        else:
            yield Complaint(list(error.absolute_path), str(error.validator), [_own(error.schema)])


def _other_forms(error: "ValidationError") -> list[Schema]:
    """The forms (scalar, list or mapping) that are allowed, if the value has none of them."""
    if error.validator in _FORM_KEYWORDS:
        return [_own(error.schema)]
    forms = [[] if inner.relative_path else _other_forms(inner) for inner in error.context]
    # A `pattern` only tells editors of `$(name)`, which linkplan substitutes first.
    allowed = [form for some in forms for form in some if "pattern" not in form]
    return allowed if all(forms) else []


def _own(schema: Any) -> Schema:
    own = {keyword: value for keyword, value in schema.items() if keyword not in _ABOUT_PARTS}
    return own | {"properties": dict.fromkeys(schema.get("properties", ()), True)}
