"""The attributes of functions and variables, which text spreads over groups such as `#0`."""

from collections.abc import Callable, Iterable, Mapping

from linkplan.ir.grammar.attributes import parse_attributes
from linkplan.ir.grammar.values import Attribute, Call
from linkplan.ir.module import Symbol, TopLevel
from linkplan.ir.names import escape, raw_name, spell_bytes, unescape
from linkplan.ir.scanning.references import references
from linkplan.regexes import regex

_PROBE_STACK = regex(r'"probe-stack"\s*=\s*"([^"]+)"')

# By name: a keyword such as `uwtable`, or a key with its quotes, such as `"target-cpu"`.
AttributesByName = dict[str, Attribute]


def attributes_of(symbol: Symbol, module: TopLevel) -> AttributesByName:
    return open_groups(parse_attributes(symbol.attributes), module.attribute_groups)


def call_attributes(call: Call, module: TopLevel) -> AttributesByName:
    """The function attributes that hold for a call: its callee's, and its own."""
    callee = module.symbols.get(call.callee.text)
    inherited = attributes_of(callee, module) if callee and callee.kind == "function" else {}
    return inherited | open_groups(call.attributes, module.attribute_groups)


def open_groups(attributes: Iterable[Attribute], groups: Mapping[str, str]) -> AttributesByName:
    return {
        member.name: member
        for one in attributes
        for member in (parse_attributes(groups[one.name]) if one.name[0] == "#" else (one,))
    }


def attribute_list(groups: Mapping[str, str], text: str) -> list[str]:
    """Each attribute in `text` and in its groups: `nounwind`, `uwtable(sync)`, `"k"="v"`."""
    return [one.text for one in open_groups(parse_attributes(text), groups).values()]


def attribute_key(attribute: str) -> str:
    """`uwtable` for `uwtable(sync)`, and `"key"` for `"key"="value"`."""
    return parse_attributes(attribute)[0].name


def attribute_value(attributes: Iterable[str], key: str) -> str | None:
    """The value of a string attribute such as `target-cpu`, unquoted, or None if it is absent."""
    quoted = f'"{key}"'
    matching = [item for item in attributes if item.startswith(quoted)]
    return parse_attributes(matching[-1])[0].string if matching else None


def spelled(attribute: Attribute, *, in_group: bool) -> str:
    """One attribute has two spellings: `alignstack=8` in a group, and `alignstack(8)` outside."""
    if attribute.name != "alignstack":
        return attribute.text
    return f"alignstack={attribute.number}" if in_group else f"alignstack({attribute.number})"


def stack_probe(module: TopLevel, function: Symbol) -> str | None:
    """The function that the prologue of `function` calls if its frame is large, if any."""
    groups = map(module.attribute_groups.__getitem__, references(function.attributes, "#"))
    return _probe_in(" ".join([function.attributes, *groups]))


def with_stack_probe(attributes: str, new_name: Callable[[str], str]) -> str:
    """The attributes, with the function that `"probe-stack"` names given its new name."""
    if not (probe := _probe_in(attributes)):
        return attributes
    renamed = f'"probe-stack"="{escape(raw_name(new_name(probe)))}"'
    return _PROBE_STACK.sub(lambda _: renamed, attributes)


def _probe_in(attributes: str) -> str | None:
    found = _PROBE_STACK.search(attributes) if '"probe-stack"' in attributes else None
    return spell_bytes("@", unescape(found[1])) if found and found[1] != "inline-asm" else None


class AttributeGroups:
    """A module's attribute groups with more added. `groups` is the new table."""

    def __init__(self, existing: Mapping[str, str]) -> None:
        self.groups = dict(existing)
        self._names = {text: name for name, text in self.groups.items()}
        self._next_number = max((int(name[1:]) for name in self.groups), default=-1) + 1

    def add(self, attributes: Iterable[str]) -> str:
        """The name of a group with just these attributes, or "" for none."""
        parsed = (one for text in attributes for one in parse_attributes(text))
        return self.add_text(" ".join([spelled(one, in_group=True) for one in parsed]))

    def add_text(self, text: str) -> str:
        if text and text not in self._names:
            self._names[text] = f"#{self._next_number}"
            self.groups[self._names[text]] = text
            self._next_number += 1
        return text and self._names[text]
