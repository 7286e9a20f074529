"""What older LLVMs wrote in another way, where a link with newer modules would go wrong.

An intrinsic that has kept its name and changed its parameters is such a case. One that has only
been renamed is not, and is left to the LLVM that reads the result.
"""

from itertools import count
from typing import NamedTuple

from linkplan.bitcode.layouts import SYMBOL_KINDS
from linkplan.bitcode.reading.faults import Unknown
from linkplan.bitcode.reading.fields import characters
from linkplan.bitcode.records import ModuleCode, NameCode, Record
from linkplan.ir.module import Symbol
from linkplan.ir.scanning.syntax import split_commas
from linkplan.ir.types import Type, braced
from linkplan.regexes import regex

CallArgument = tuple[str, str]  # its type and attributes, with a space after them, and its value

_STRUCTOR_LISTS = ("@llvm.global_ctors", "@llvm.global_dtors")
_X86 = regex(r"(?:x86_64|amd64|i[3-9]86)")
_OLD_X86_LAYOUT = regex(r"^e-m:[a-z](?:-p:32:32)?(?=-[if]64:)")
_X86_ADDRESS_SPACES = "-p270:32:32-p271:32:32-p272:64:64"


def with_string_table(
    records: list[Record], name_records: list[Record]
) -> tuple[list[Record], str]:
    """An older module's records as LLVM 5 would write them, and the string table for those."""
    names = {}
    for record in name_records:
        if record[0] not in (NameCode.VALUE, NameCode.FUNCTION):
            raise Unknown(f"symbol name record {record[0]}")
        names[record[1]] = characters(record[2 if record[0] == NameCode.VALUE else 3 :])
    upgraded, table, size, value_ids = [], [], 0, count()
    for record in records:
        if record[0] == ModuleCode.COMDAT:
            name, fields = characters(record[3:]), record[1:2]
        elif record[0] in SYMBOL_KINDS:
            name, fields = names.get(next(value_ids), ""), record[1:]
        else:
            upgraded.append(record)
            continue
        upgraded.append((record[0], size, len(name), *fields))
        table.append(name)
        size += len(name)
    return upgraded, "".join(table)


def upgraded_layout(layout: str, triple: str, version: int) -> str:
    """An old `llvm-as` keeps an outdated x86 layout as typed, and its `llvm-dis` updates it."""
    if version > 16 or not _X86.match(triple):
        return layout
    if _X86_ADDRESS_SPACES not in layout:
        layout = _OLD_X86_LAYOUT.sub(rf"\g<0>{_X86_ADDRESS_SPACES}", layout)
    if version > 13 and triple.startswith("i") and triple.endswith(("msvc", "win32", "windows")):
        layout = layout.replace("-f80:32-", "-f80:128-")
    return layout


class OldIntrinsic(NamedTuple):
    prefix: str
    arity: int  # as it was
    dropped: int | None = None  # the index of a parameter that has gone
    aligned: int = 0  # how many leading pointers now have that argument as their alignment
    added: tuple[CallArgument, ...] = ()

    def parameters(self, old: list[str]) -> list[str]:
        kept = [text for index, text in enumerate(old) if index != self.dropped]
        return kept + [type.rstrip() for type, _ in self.added]

    def arguments(self, old: list[CallArgument]) -> list[CallArgument]:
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
