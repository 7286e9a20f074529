"""Which types there can be, and when two are the same."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from linkplan.ir import types
from linkplan.ir.cursor import Mistake
from linkplan.ir.data_layout import held_by_value
from linkplan.ir.types import OPAQUE, Type, parse_type

_NOT_DATA = ("void", "label", "metadata", "function", "token")


class IllTyped(Mistake):
    """It would be sound if pointers were opaque."""


def same(first: Type, second: Type) -> bool:
    """Pointees don't count, since a newer LLVM reads `i8*` as `ptr`."""
    return first.text == second.text or with_opaque_pointers(first) == with_opaque_pointers(second)


@lru_cache(maxsize=1 << 12)
def with_opaque_pointers(type: Type) -> Type:
    if "*" not in type.text or type.kind in ("named", "target"):
        return type
    if type.kind == "pointer":
        return types.pointer(type.address_space)
    first, *rest = parts = [with_opaque_pointers(part) for part in type.parts]
    match type.kind:
        case "array":
            return types.array(first, type.length)
        case "vector":
            return type.with_scalar(first)
        case "struct":
            return types.struct(parts, type.is_packed)
    return types.function(first, rest, type.is_variadic)


def expect_type(found: Type, wanted: Type, offset: int) -> None:
    if not same(found, wanted):
        message = f"expected the type `{wanted.text[:60]}`, found `{found.text[:60]}`"
        raise Mistake(message, offset)


class _Struct(NamedTuple):
    has_size: bool
    digest: int  # of its body, and of the bodies of the structs that it holds


class TypeRules:
    def __init__(self, structs: Mapping[str, str]) -> None:
        self._structs = structs
        self._sound: set[str] = set()
        self._structs_seen: dict[str, _Struct] = {}

    def check(self, type: Type, offset: int = 0) -> None:
        if type.parts and type.text not in self._sound:
            for position, part in enumerate(type.parts):
                if not _can_hold(type, part, position):
                    raise Mistake(f"`{type.text[:60]}` cannot hold a `{part.text[:60]}`", offset)
                self.check(part, offset)
            if type.kind == "vector" and not 0 < type.length < 1 << 32:
                raise Mistake(f"a vector cannot have {type.length} elements", offset)
            self._sound.add(type.text)

    def has_size(self, type: Type) -> bool:
        """Not if it is or holds an opaque struct, or a struct that holds itself."""
        if type.kind in _NOT_DATA:
            return False
        return all(self._struct(name).has_size for name in held_by_value(type))

    def digest(self, name: str) -> int:
        """Equal for structs that no rule can tell apart."""
        return self._struct(name).digest

    def _struct(self, name: str) -> _Struct:
        """Without recursion, since structs can nest to any depth."""
        seen, pending = self._structs_seen, [(name, False)]
        while pending:
            current, has_members_done = pending.pop()
            body = self._structs.get(current, OPAQUE)
            if has_members_done:
                members = [seen[member] for member in _members(body)]
                has_size = body != OPAQUE and all(member.has_size for member in members)
                seen[current] = _Struct(has_size, hash((body, *members)))
            elif current not in seen:
                seen[current] = _Struct(False, hash(body))  # until it is done: a cycle has no size
                pending += [(current, True), *((member, False) for member in _members(body))]
        return seen[name]


@lru_cache(maxsize=1 << 12)
def _members(body: str) -> list[str]:
    return [] if body == OPAQUE else held_by_value(parse_type(body))


def _can_hold(outer: Type, part: Type, position: int) -> bool:
    match outer.kind:
        case "vector":
            return part.kind in ("integer", "float", "pointer", "target")
        case "pointer":
            return part.kind not in ("void", "label", "metadata") and part.text != "ptr"
        case "function" if position == 0:
            return part.kind not in ("function", "label", "metadata")
        case "function":
            return part.kind not in ("void", "function")
    return outer.kind == "target" or part.kind not in _NOT_DATA
