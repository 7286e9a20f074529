"""Which types there can be, and when two are the same."""

from collections.abc import Mapping
from functools import lru_cache

from linkplan.ir import types
from linkplan.ir.contents.layout import held_by_value
from linkplan.ir.cursor import Mistake
from linkplan.ir.types import Type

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
