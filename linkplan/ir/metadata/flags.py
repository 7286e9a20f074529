"""Module flags: the operands of `!llvm.module.flags`."""

from collections.abc import Iterable
from dataclasses import replace
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from linkplan.diagnostics import Place, failure
from linkplan.ir.metadata.nodes import MetadataBuilder, node_text, operands_of
from linkplan.ir.module import Module, TopLevel
from linkplan.ir.names import shown
from linkplan.regexes import regex

MODULE_FLAGS = "!llvm.module.flags"
DEBUG_INFO_VERSION = '!"Debug Info Version"'
# The flags that mean nothing without debug info.
DEBUG_FLAGS = (
    DEBUG_INFO_VERSION,
    '!"Dwarf Version"',
    '!"DWARF64"',
    '!"CodeView"',
    '!"debug-info-assignment-tracking"',
)

_INTEGER = regex(r"i[0-9]+ (-?[0-9]{1,40}|true|false)")


class Behaviour(IntEnum):
    """How two modules' values for one flag are merged."""

    ERROR = 1
    WARNING = 2
    REQUIRE = 3
    OVERRIDE = 4
    APPEND = 5
    APPEND_UNIQUE = 6
    MAX = 7
    MIN = 8


class Flag(NamedTuple):
    behaviour: Behaviour
    key: str  # `!"PIC Level"`
    value: str  # a metadata operand: `i32 2`, `!"text"`, `!7`

    @property
    def text(self) -> str:
        return f"!{{i32 {self.behaviour.value}, {self.key}, {self.value}}}"


def module_flags(module: TopLevel) -> list[Flag]:
    flags = []
    for name in module.named_metadata.get(MODULE_FLAGS, ()):
        text = node_text(module.metadata, name)
        if (flag := _as_flag(text)) is None:
            message = (
                f"the module flag `{shown(text)}` is not a behaviour from 1 to 8, "
                "a name and a value"
            )
            raise failure("invalid-ir", message, Place(module.name))
        flags.append(flag)
    return flags


def integer_flag(module: TopLevel, key: str) -> int | None:
    return next((integer_value(f.value) for f in module_flags(module) if f.key == key), None)


def with_flags(module: Module, flags: Iterable[Flag]) -> Module:
    """`module` with these flags instead of its own."""
    builder = MetadataBuilder(module.metadata)
    named = {**module.named_metadata, MODULE_FLAGS: tuple(builder.add(f.text) for f in flags)}
    if not named[MODULE_FLAGS]:
        del named[MODULE_FLAGS]
    return replace(module, metadata=builder.nodes, named_metadata=named)


@lru_cache(maxsize=256)
def _as_flag(node: str) -> Flag | None:
    """Parses a flag's node. It is cached, as the modules of a build have much the same flags."""
    operands = operands_of({}, node)
    behaviour = integer_value(operands[0]) if len(operands) == 3 else None
    if behaviour is None or behaviour not in list(Behaviour) or operands[1][:2] != '!"':
        return None
    return Flag(Behaviour(behaviour), operands[1], operands[2])


def integer_value(operand: str) -> int | None:
    found = _INTEGER.fullmatch(operand)
    return found and int(found[1].replace("true", "1").replace("false", "0"))
