"""Checks of what a program hands to the API, so that a mistake is named where it is made."""

from collections.abc import Collection, Iterable, Mapping
from math import isfinite
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from types import UnionType
from typing import TypeVar

from linkplan.diagnostics import did_you_mean, failure
from linkplan.ir.module import Module
from linkplan.load.libraries import ModuleLibrary

Item = TypeVar("Item")

_HOW_TO_GET_A_MODULE = (
    "`parse_module` makes one from text or bitcode, and `read_module` from a file"
)


def expect(name: str, value: object, kind: type | UnionType, wanted: str, hint: str = "") -> None:
    if not isinstance(value, kind):
        given = type(value).__qualname__
        if type(value).__module__.startswith("llvmlite"):
            given, hint = f"llvmlite's {given}", "give `linkplan.parse_module(str(module))`"
        elif isinstance(getattr(value, "module", None), Module):
            hint = "give its `.module`"
        raise TypeError(f"`{name}` must be {wanted}, not {given}" + (hint and f"; {hint}"))


def expect_flag(name: str, value: object) -> None:
    """Text is refused, since `"no"` would count as true."""
    expect(name, value, Integral | None, "True or False")


def expect_amount(name: str, value: float) -> None:
    expect(name, value, Real, "a number")
    if not isfinite(value):
        raise failure("invalid-value", f"`{name}` cannot be {value}", help="give a finite number")


def expect_module(name: str, value: object) -> None:
    expect(name, value, Module, "a linkplan Module", _HOW_TO_GET_A_MODULE)


def expect_sources(sources: tuple[object, ...]) -> None:
    for source in sources:
        is_many = isinstance(source, list | tuple)
        hint = "unpack it with `*`" if is_many else f"{_HOW_TO_GET_A_MODULE}; see `open_library`"
        expect("sources", source, Module | ModuleLibrary, "linkplan Modules or Libraries", hint)


def expect_choice(name: str, value: str, choices: Collection[str]) -> None:
    listed = ", ".join(f"`{choice}`" for choice in choices)
    expect(name, value, str, f"one of {listed}")
    if value not in choices:
        advice = did_you_mean(value, choices) or f"use one of {listed}"
        raise failure("invalid-value", f"`{name}` cannot be `{value}`", help=advice)


def expect_text_keys(name: str, value: object) -> None:
    """In a mapping and in those that it holds. Any other value passes."""
    for key, inner in value.items() if isinstance(value, Mapping) else ():
        expect(name, key, str, "keyed by text")
        expect_text_keys(name, inner)


def path_of(name: str, value: str | PathLike[str]) -> Path:
    expect(name, value, str | PathLike, "a path")
    return Path(value)


def items_of(name: str, values: Iterable[Item], kind: type | UnionType, wanted: str) -> list[Item]:
    """Text is refused, though it can be iterated: it would be taken letter by letter."""
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise TypeError(f"`{name}` must be a list of {wanted}, not {type(values).__qualname__}")
    items = list(values)
    for item in items:
        expect(name, item, kind, f"a list of {wanted}")
    return items
