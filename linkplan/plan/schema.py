"""The JSON Schema of plans, as shapes that a node can be checked against and converted by.

A general validator takes values that YAML has already typed, and by then `3.10` is 3.1. So the
schema is applied here, to text. It keeps to a few keywords, and its `anyOf`s only ever choose
between a scalar, a list and a mapping; the tests hold this reading to the jsonschema library's.
"""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

_VARIABLE = {"$ref": "#/$defs/variable"}  # only for editors: linkplan substitutes first


@dataclass
class Scalar:
    type: str = "string"
    choices: tuple[str, ...] = ()
    minimum: float = -math.inf
    maximum: float = math.inf


@dataclass
class Shape:
    """What may stand at one place. With no scalar, list or mapping allowed, anything may."""

    scalar: Scalar | None = None
    items: "Shape | None" = None
    keys: "dict[str, Shape] | None" = None
    other_keys: "Shape | None" = None
    required: list[str] = field(default_factory=list)
    may_be_empty: bool = True
    has_one_key: bool = False

    @property
    def is_free(self) -> bool:
        return not self.scalar and not self.items and self.keys is None


def schema_text() -> str:
    return (Path(__file__).parents[1] / "schemas" / "plan.schema.json").read_text("utf-8")


@cache
def plan_shape() -> Shape:
    schema = json.loads(schema_text())
    return _shape(schema, schema["$defs"])


def _shape(schema: Mapping[str, Any], definitions: Mapping[str, Any]) -> Shape:
    shape = Shape()
    alternatives = [schema]
    while alternatives:
        one = alternatives.pop()
        if "$ref" in one:
            alternatives.append(definitions[one["$ref"].removeprefix("#/$defs/")])
        elif "anyOf" in one:
            alternatives += [choice for choice in one["anyOf"] if choice != _VARIABLE]
        elif one.get("type") == "array":
            shape.items = _shape(one["items"], definitions)
            shape.may_be_empty = not one.get("minItems")
        elif one.get("type") == "object":
            properties, others = one.get("properties", {}), one["additionalProperties"]
            shape.keys = {key: _shape(value, definitions) for key, value in properties.items()}
            shape.other_keys = _shape(others, definitions) if others else None
            shape.required = one.get("required", [])
            shape.may_be_empty = not one.get("minProperties")
            shape.has_one_key = one.get("maxProperties") == 1
        elif "enum" in one:
            shape.scalar = Scalar(choices=tuple(one["enum"]))
        elif "type" in one:
            kind = one["type"] if isinstance(one["type"], str) else "string"
            bounds = one.get("minimum", -math.inf), one.get("maximum", math.inf)
            shape.scalar = Scalar(kind, (), *bounds)
    return shape
