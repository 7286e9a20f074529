"""What LLVM 12 and earlier wrote in another way, where a link with newer modules would go wrong.

An intrinsic that has kept its name and changed its parameters is such a case. One that has only
been renamed is not, and is left to the LLVM that reads the result.
"""

from typing import NamedTuple

from linkplan.bitcode.reading.faults import Unknown
from linkplan.ir.module import Symbol
from linkplan.ir.scanning.syntax import split_commas
from linkplan.ir.types import Type, braced

Argument = tuple[str, str]  # its type and attributes, with a space after them, and its value

_STRUCTOR_LISTS = ("@llvm.global_ctors", "@llvm.global_dtors")


class OldIntrinsic(NamedTuple):
    prefix: str
    arity: int  # as it was
    dropped: int | None = None  # the index of a parameter that has gone
    aligned: int = 0  # how many leading pointers now have that argument as their alignment
    added: tuple[Argument, ...] = ()

    def parameters(self, old: list[str]) -> list[str]:
        kept = [text for index, text in enumerate(old) if index != self.dropped]
        return kept + [type.rstrip() for type, _ in self.added]

    def arguments(self, old: list[Argument]) -> list[Argument]:
        kept = list(old)
        dropped = "0" if self.dropped is None else kept.pop(self.dropped)[1]
        if dropped != "0":
            if not self.aligned or not dropped.isdecimal():
                raise Unknown(f"argument `{dropped}` of the old `{self.prefix[1:].rstrip('.')}`")
            for index, (type, value) in enumerate(kept[: self.aligned]):
                kept[index] = type if " align " in type else f"{type}align {dropped} ", value
        return kept + list(self.added)


_FALSE, _NULL = ("i1 ", "false"), ("i8* ", "null")
_OLD_INTRINSICS = (
    OldIntrinsic("@llvm.memcpy.p", 5, dropped=3, aligned=2),
    OldIntrinsic("@llvm.memmove.p", 5, dropped=3, aligned=2),
    OldIntrinsic("@llvm.memset.p", 5, dropped=3, aligned=1),
    OldIntrinsic("@llvm.dbg.value", 4, dropped=1),
    OldIntrinsic("@llvm.objectsize.", 2, added=(_FALSE, _FALSE)),
    OldIntrinsic("@llvm.objectsize.", 3, added=(_FALSE,)),
    OldIntrinsic("@llvm.var.annotation", 4, added=(_NULL,)),
    OldIntrinsic("@llvm.ptr.annotation.", 4, added=(_NULL,)),
)


def old_intrinsic(name: str, signature: Type) -> OldIntrinsic | None:
    arity = len(signature.parts) - 1
    fitting = (old for old in _OLD_INTRINSICS if old.arity == arity and name.startswith(old.prefix))
    return next(fitting, None)


def with_three_fields(symbol: Symbol, type: Type) -> Symbol:
    """An entry in the list of constructors or destructors could once lack its last field."""
    if symbol.name not in _STRUCTOR_LISTS or len(type.parts[0].parts) != 2:
        return symbol
    old = type.parts[0]
    entry = braced(", ".join([*(field.text for field in old.parts), "i8*"]), is_packed=False)
    content = symbol.content
    if symbol.body.startswith("["):
        values = (each.removeprefix(old.text) for each in split_commas(symbol.body[1:-1]))
        content = f"[{', '.join(entry + _with_null_field(value) for value in values)}]"
    return symbol._replace(type=f"[{type.length} x {entry}]", content=content)


def _with_null_field(struct: str) -> str:
    return f"{struct[:-2]}, i8* null }}" if struct.endswith(" }") else struct
