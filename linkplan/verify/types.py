"""Which types there can be, and when two are the same."""

from collections.abc import Mapping
from functools import lru_cache

from linkplan.ir.contents.layout import held_by_value
from linkplan.ir.cursor import Mistake
from linkplan.ir.types import Type

_NOT_DATA = ("void", "label", "metadata", "function", "token")


def same(first: Type, second: Type) -> bool:
    """Pointees don't count, since a newer LLVM reads `i8*` as `ptr`."""
    return first.text == second.text or _shape(first) == _shape(second)


@lru_cache(maxsize=1 << 12)
def _shape(type: Type) -> object:
    if type.kind == "pointer":
        return type.address_space
    if type.kind == "target" or not type.parts:
        return type.text
    marks = type.is_packed, type.is_scalable, type.is_variadic
    return type.kind, type.length, marks, *map(_shape, type.parts)


def expect_type(found: Type, wanted: Type, offset: int) -> None:
    if not same(found, wanted):
        message = f"expected the type `{wanted.text[:60]}`, found `{found.text[:60]}`"
        raise Mistake(message, offset)


class TypeRules:
    def __init__(self, structs: Mapping[str, str]) -> None:
        self._structs = structs
        self._sound: set[str] = set()
        self._sized: dict[str, bool] = {}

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
        return all(map(self._struct_has_size, held_by_value(type)))

    def _struct_has_size(self, name: str) -> bool:
        """Without recursion, since structs can nest to any depth."""
        pending = [(name, False)]
        while pending:
            current, has_members_done = pending.pop()
            body = Type("named", current).opened(self._structs)
            if has_members_done:
                self._sized[current] = all(map(self._sized.get, held_by_value(body)))
            elif current not in self._sized:
                self._sized[current] = False  # until it is done, so a cycle has no size
                pending += [(current, True), *((member, False) for member in held_by_value(body))]
        return self._sized[name]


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
