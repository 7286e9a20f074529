"""Merges module flags, each by the behaviour that it names."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from linkplan.diagnostics import Place, error, failure, warning
from linkplan.ir.grammar.metadata import parse_node
from linkplan.ir.input_file import InputFile
from linkplan.ir.metadata.flags import MODULE_FLAGS, Behaviour, Flag, integer_value, module_flags
from linkplan.ir.metadata.nodes import node_text, operands_of
from linkplan.ir.names import shown, unquote
from linkplan.ir.scanning.syntax import MAX_NESTING
from linkplan.link.destination import Destination, Input

_EXTREMES = {Behaviour.MAX: max, Behaviour.MIN: min}
_WIDEST_INTEGER = 128
_LISTS = (Behaviour.APPEND, Behaviour.APPEND_UNIQUE)


class Operand(NamedTuple):
    """A metadata operand, with the input whose names it uses."""

    input: Input
    text: str

    @property
    def identity(self) -> str:
        """A text that is equal for operands that LLVM would take for the same."""
        return _identity(self.input.file.metadata, self.text, {}, 0)

    def __str__(self) -> str:
        return shown(node_text(self.input.file.metadata, self.text))

    def items(self) -> list["Operand"]:
        listed = operands_of(self.input.file.metadata, self.text)
        return [Operand(self.input, item) for item in listed]


@dataclass(eq=False, repr=False)
class MergedFlag:
    """A module flag of the destination, merged from the sources so far."""

    behaviour: Behaviour
    key: str
    value: Operand
    origin: Place
    # Replaces `value` once lists have been joined. Keyed by identity if unique, else by position.
    items: dict[str | int, Operand] | None = None

    def __str__(self) -> str:
        behaviour = self.behaviour.name.lower().replace("_", "-")
        return (
            f"{self.origin} has `{self.value}`, with behaviour {self.behaviour.value} ({behaviour})"
        )

    def append(self, listed: Operand) -> None:
        items = self.items = self.items or {}
        is_unique = self.behaviour == Behaviour.APPEND_UNIQUE
        for item in listed.items():
            items.setdefault(item.identity if is_unique else len(items), item)

    def moved(self, move: Callable[[Input, str], str], add_list: Callable[[str], str]) -> Flag:
        """The flag with the destination's names. `add_list` adds a node for the joined lists."""
        if self.items is None:
            return Flag(self.behaviour, self.key, move(*self.value))
        listed = ", ".join(move(*item) for item in self.items.values())
        return Flag(self.behaviour, self.key, add_list(f"!{{{listed}}}"))


class FlagMerger:
    def __init__(self, destination: Destination) -> None:
        self._destination = destination
        self.flags: dict[str, MergedFlag] = {}  # by key; a `require` flag by its value
        self._last: object = None  # the `_plain_flags` of the latest module
        self._merged_cleanly = False  # whether those gave no warning and no error

    def merge(self, input: Input) -> None:
        module = input.file
        # The modules of one build mostly have the same flags, and then nothing can change.
        last, self._last = self._last, _plain_flags(module)
        if last and last == self._last and self._merged_cleanly:
            return
        problems = len(self._destination.log.warnings), len(self._destination.errors)
        self._merge(input)
        self._merged_cleanly = problems == (
            len(self._destination.log.warnings),
            len(self._destination.errors),
        )

    def _merge(self, input: Input) -> None:
        module = input.file
        incoming = [
            MergedFlag(behaviour, key, Operand(input, value), module.origin_of(key))
            for behaviour, key, value in _checked_flags(module)
        ]
        if MODULE_FLAGS not in module.named_metadata:  # an empty list would lower `min` flags
            return
        in_both = self.flags.keys() & {flag.key for flag in incoming} if self.flags else None
        for flag in incoming:
            key = flag.value.identity if flag.behaviour == Behaviour.REQUIRE else flag.key
            first = self.flags.setdefault(key, flag)
            if first is not flag and flag.behaviour != Behaviour.REQUIRE:
                self.flags[key] = self._merged(first, flag)
        for key, flag in self.flags.items():
            if flag.behaviour == Behaviour.REQUIRE:
                self._check_requirement(flag)
            elif flag.behaviour == Behaviour.MIN and in_both is not None and key not in in_both:
                # A module without the flag has its least value.
                flag.value = Operand(input, f"{flag.value.text.split()[0]} 0")

    def _merged(self, first: MergedFlag, second: MergedFlag) -> MergedFlag:
        behaviours = {first.behaviour, second.behaviour}
        differ = first.value.identity != second.value.identity
        if Behaviour.OVERRIDE in behaviours:
            if differ and len(behaviours) == 1:
                self._refuse(first, second, "overrides with two different values")
            return first if first.behaviour == Behaviour.OVERRIDE else second
        extreme = next((each for each in _EXTREMES if each in behaviours), None)
        if len(behaviours) > 1 and behaviours != {extreme, Behaviour.WARNING}:
            self._refuse(first, second, "has two different merge behaviours")
        elif differ and Behaviour.ERROR in behaviours:
            self._refuse(first, second, "has two different values")
        elif differ and Behaviour.WARNING in behaviours:
            message = f"the module flag `{unquote(first.key[1:])}` has two different values"
            notes = str(first), str(second)
            self._destination.log.warn(
                warning("module-flag-mismatch", message, second.origin, notes=notes)
            )
        if extreme:
            pick = _EXTREMES[extreme]
            best = pick(first, second, key=lambda flag: _unsigned(flag.value.text))
            return replace(best, behaviour=extreme)
        if first.behaviour in _LISTS:
            if first.items is None:
                first.append(first.value)
            first.append(second.value)
        return first

    def _check_requirement(self, requirement: MergedFlag) -> None:
        pair = requirement.value.items()
        flag = self.flags.get(pair[0].text)
        if flag is None or flag.value.identity != pair[1].identity:
            self._destination.errors.append(
                error(
                    "module-flag-conflict",
                    f"the module flag `{unquote(pair[0].text[1:])}` must be `{pair[1]}`",
                    requirement.origin,
                    notes=[f"{requirement.origin} requires it", str(flag or "no module sets it")],
                )
            )

    def _refuse(self, first: MergedFlag, second: MergedFlag, problem: str) -> None:
        name = unquote(first.key[1:])
        cure = "`strip-debug` or " * ("Debug" in name or "Dwarf" in name)
        self._destination.errors.append(
            error(
                "module-flag-conflict",
                f"the module flag `{name}` {problem}",
                second.origin,
                notes=[str(first), str(second)],
                help=f'rebuild one module, or give it a pipeline with {cure}`drop: ["{name}"]`',
            )
        )


def _plain_flags(module: InputFile) -> object:
    """The text of the module's flags if all their values are integers, or else None."""
    nodes = [
        node_text(module.metadata, name) for name in module.named_metadata.get(MODULE_FLAGS, ())
    ]
    is_plain = nodes and all(node.count("!") == 2 for node in nodes)  # its own, and its key's
    return nodes if is_plain else None


def _unsigned(operand: str) -> int:
    width = min(int(operand.split()[0][1:]), _WIDEST_INTEGER)
    return (integer_value(operand) or 0) % (1 << width)


def _identity(metadata: Mapping[str, str], operand: str, known: dict[str, str], depth: int) -> str:
    if integer_value(operand) is not None:  # `i8 255` is `i8 -1`
        return f"{operand.split()[0]} {_unsigned(operand)}"
    if operand not in known:
        node = parse_node(node_text(metadata, operand))
        if node is None or depth > MAX_NESTING:
            return operand
        known[operand] = "a cycle"
        items = (*node.operands, *node.fields.values())
        parts = [_identity(metadata, str(item), known, depth + 1) for item in items]
        known[operand] = hashlib.sha256(repr([node.kind, *node.fields, parts]).encode()).hexdigest()
    return known[operand]


def _checked_flags(module: InputFile) -> list[Flag]:
    flags = module_flags(module)
    keys: set[str] = set()
    for flag in flags:
        is_requirement = flag.behaviour == Behaviour.REQUIRE
        is_repeated = flag.key in keys and not is_requirement
        if fault := "is set twice" if is_repeated else _value_fault(flag, module):
            message = f"the module flag `{unquote(flag.key[1:])}` {fault}"
            raise failure("invalid-ir", message, module.origin_of(flag.key))
        if not is_requirement:
            keys.add(flag.key)
    return flags


def _value_fault(flag: Flag, module: InputFile) -> str:
    match flag.behaviour:
        case Behaviour.MAX | Behaviour.MIN if integer_value(flag.value) is None:
            return f"merges by {flag.behaviour.name.lower()}, so its value must be an integer"
        case Behaviour.APPEND | Behaviour.APPEND_UNIQUE:
            is_list = parse_node(node_text(module.metadata, flag.value))
            return "" if is_list else "merges by appending, so its value must be a node"
        case Behaviour.REQUIRE:
            pair = operands_of(module.metadata, flag.value)
            is_pair = len(pair) == 2 and pair[0].startswith('!"')
            return "" if is_pair else "requires another, so its value must be a name and a value"
    return ""
