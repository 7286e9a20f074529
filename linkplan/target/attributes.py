"""A plan's `attributes`: target settings, and function attributes such as `frame-pointer=all`.

They are written into a module's own symbols, and so survive any link.
"""

import re
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from linkplan.diagnostics import Diagnostic, did_you_mean, failure, warning
from linkplan.ir.attributes import AttributeGroups, attribute_key, attribute_list
from linkplan.ir.cursor import Mistake
from linkplan.ir.grammar.attributes import parse_attributes
from linkplan.ir.module import Module, Symbol
from linkplan.ir.names import plain, quote
from linkplan.ir.tables.attributes import ATTRIBUTES, FUNCTION, STACK_GUARDS
from linkplan.journal.events import Log, TargetSetting
from linkplan.regexes import regex
from linkplan.target.data_layout import layout_fault
from linkplan.target.features import feature_table, processor_in
from linkplan.target.missing_features import check_feature_loss
from linkplan.target.sections import DATA_MARKER, FUNCTION_MARKER, why_no_sections
from linkplan.target.settings import symbols_by_setting

# A symbol's new attributes, given those that it has.
AttributeEdit = Callable[[list[str]], list[str]]

_FEATURE = regex(r"[-+]\w[-\w.]*", re.ASCII)
# These stand only on a call, or are written apart from the attributes.
_NOT_FOR_PLANS = ("align", "builtin", "coro_elide_safe", "preallocated")
_KEYWORDS = {
    name: row
    for name, row in ATTRIBUTES.items()
    if row.places & FUNCTION and name not in _NOT_FOR_PLANS
}
_KEYWORD = regex(r'(\w+)(\((?:[\w ,:]+|"[\w,]+")\))?', re.ASCII)
_EXCLUSIVE = [
    {"alwaysinline", "noinline"},
    {"alwaysinline", "optnone"},
    {"optnone", "optsize"},
    {"optnone", "minsize"},
    {"optnone", "optdebug"},
    {"hot", "cold"},
    set(STACK_GUARDS),
    {"readnone", "readonly", "writeonly"},
]


@dataclass(frozen=True)
class Attributes:
    """None leaves a setting as the IR has it."""

    triple: str | None = None
    datalayout: str | None = None
    target_cpu: str | None = None
    tune_cpu: str | None = None
    target_features: tuple[str, ...] = ()
    function_sections: bool | None = None
    data_sections: bool | None = None

    def __post_init__(self) -> None:
        # An item may be a whole list in LLVM's own spelling, `+avx2,+fma`.
        features = tuple(word.strip() for item in self.target_features for word in item.split(","))
        object.__setattr__(self, "target_features", tuple(filter(None, features)))
        if fault := layout_fault(self.datalayout or ""):
            raise ValueError(fault)
        for feature in self.target_features:
            if not _FEATURE.fullmatch(feature):
                message = f"the feature `{feature}` must be a name with `+` or `-` before it"
                raise ValueError(message)

    def __bool__(self) -> bool:
        return self != Attributes()

    def symbol_settings(self) -> list[str]:
        """The settings that it makes for functions and variables, by their names in a plan."""
        values = {
            "target-cpu": self.target_cpu,
            "tune-cpu": self.tune_cpu,
            "target-features": self.target_features or None,
            "function-sections": self.function_sections,
            "data-sections": self.data_sections,
        }
        return [setting for setting, value in values.items() if value is not None]


def apply_attributes(module: Module, attributes: Attributes, log: Log, came_from: str) -> Module:
    """`came_from` is for messages and the journal, as in "the `attributes` of `b`"."""
    result = write_attributes(module, attributes, module.symbols, log, came_from)
    check_feature_loss(module, result, log, came_from)
    return result


def write_attributes(
    module: Module, attributes: Attributes, names: Container[str], log: Log, came_from: str
) -> Module:
    """Writes them into the definitions among `names`, whatever features that takes away."""
    module = _retarget(module, attributes, log, came_from)
    if not (made := attributes.symbol_settings()):
        return module
    log.warnings += _warnings(module.triple, attributes)
    chosen = [
        symbol
        for symbol in module.symbols.values()
        if symbol.name in names and not symbol.is_declaration and not symbol.is_reserved
    ]
    functions = (symbol for symbol in chosen if symbol.kind == "function")
    result = edit_attributes(module, functions, partial(_for_function, attributes, module.triple))
    variables = (symbol for symbol in chosen if symbol.kind == "variable")
    mark = partial(_marked, marker=DATA_MARKER, wanted=attributes.data_sections)
    result = edit_attributes(result, variables, mark)
    changed = (result.symbols[symbol.name] for symbol in chosen)
    for (setting, value), symbols in symbols_by_setting(result, changed).items():
        if setting in made:
            names = tuple(plain(symbol.name) for symbol in symbols)
            log.record(TargetSetting(setting, value, came_from, names))
    return result


def edit_attributes(module: Module, chosen: Iterable[Symbol], edit: AttributeEdit) -> Module:
    groups, symbols = AttributeGroups(module.attribute_groups), dict(module.symbols)
    edited: dict[str, str] = {}  # thousands of symbols share a few groups
    for symbol in chosen:
        if symbol.attributes not in edited:
            old = attribute_list(module.attribute_groups, symbol.attributes)
            new = edit(old)
            edited[symbol.attributes] = symbol.attributes if new == old else groups.add(new)
        symbols[symbol.name] = symbol._replace(attributes=edited[symbol.attributes])
    return replace(module, symbols=symbols, attribute_groups=groups.groups)


def _retarget(module: Module, attributes: Attributes, log: Log, came_from: str) -> Module:
    for setting in ("triple", "datalayout"):
        if (value := getattr(attributes, setting)) is not None:
            log.record(TargetSetting(setting, value, came_from))
            origins = {key: place for key, place in module.origins.items() if key != setting}
            escaped: dict[str, Any] = {setting: quote(value)[1:-1]}
            module = replace(module, origins=origins, **escaped)
    return module


def _for_function(attributes: Attributes, triple: str, old: list[str]) -> list[str]:
    new = _marked(old, FUNCTION_MARKER, attributes.function_sections)
    new = _with_value(new, "target-cpu", attributes.target_cpu)
    new = _with_value(new, "tune-cpu", attributes.tune_cpu)
    if attributes.target_features:
        features = feature_table(triple).overlay(processor_in(new), attributes.target_features)
        new = _with_value(new, "target-features", ",".join(features))
    return new


def _with_value(attributes: list[str], key: str, value: str | None) -> list[str]:
    if value is None:
        return attributes
    others = [item for item in attributes if attribute_key(item) != quote(key)]
    return [*others, f"{quote(key)}={quote(value)}"] if value else others


def _marked(attributes: list[str], marker: str, wanted: bool | None) -> list[str]:
    if wanted is None:
        return attributes
    return [item for item in attributes if item != marker] + [marker] * wanted


def _warnings(triple: str, attributes: Attributes) -> Iterator[Diagnostic]:
    wants_sections = attributes.function_sections or attributes.data_sections
    if wants_sections and (reason := why_no_sections(triple)):
        message = f"`function-sections` and `data-sections` have no effect for {triple}"
        yield warning("no-effect", message, notes=[reason])
    table = feature_table(triple)
    if not table.family:
        return
    for cpu in dict.fromkeys(filter(None, (attributes.target_cpu, attributes.tune_cpu))):
        if cpu not in table.cpus:
            message = f"`{cpu}` is not a known CPU for {triple}"
            yield warning("unknown-cpu", message, help=did_you_mean(cpu.lower(), table.cpus))
    for feature in attributes.target_features:
        if feature[1:] not in table.features:
            hint = did_you_mean(feature.lower(), (feature[0] + name for name in table.features))
            message = f"`{feature}` is not a known feature for {triple}"
            yield warning("unknown-feature", message, help=hint)


def spell_attribute(written: str) -> str:
    """The attribute as the IR spells it. Raises ValueError for a keyword that LLVM lacks."""
    keyword = _KEYWORD.fullmatch(written)
    if keyword is None:
        key, equals, value = (part.strip().strip('"') for part in written.partition("="))
        if not key or "(" in key or key in _KEYWORDS:
            raise ValueError(f"`{written}` is neither `keyword`, `keyword(...)` nor `key=value`")
        return f"{quote(key)}={quote(value)}" if equals else quote(key)
    if keyword[1] not in _KEYWORDS:
        hint = did_you_mean(keyword[1], _KEYWORDS) or f"for a string one, write `{written}=`"
        raise ValueError(f"`{keyword[1]}` is not a function attribute; {hint}")
    try:
        parse_attributes(written)
    except Mistake as mistake:
        if _KEYWORDS[keyword[1]].argument and keyword[2]:
            raise ValueError(f"in `{written}`: {mistake.message}") from None
        raise ValueError(f"`{keyword[1]}` takes {'no ' if keyword[2] else ''}arguments") from None
    return written


def with_attribute(attributes: list[str], added: str) -> list[str]:
    """`added` displaces its earlier value, and what LLVM does not allow beside it."""
    key = attribute_key(added)
    displaced = {key}.union(*(group for group in _EXCLUSIVE if key in group))
    result = [*(item for item in attributes if attribute_key(item) not in displaced), added]
    return with_attribute(result, "noinline") if key == "optnone" else result


def check_version(attributes: Iterable[str], module: Module) -> None:
    """No LLVM reads typed pointers beside the newest keywords."""
    for attribute in attributes:
        first = row.since if (row := _KEYWORDS.get(attribute_key(attribute))) else 0
        if module.typed_pointers and first > 15:
            message = f"`{attribute}` is new in LLVM {first}, and this module has typed pointers"
            raise failure("invalid-pass-option", message)
