"""From typed pointers to opaque ones: `i8* (i32)*` and `§list addrspace(1)*` become `ptr`s."""

import re
from dataclasses import replace
from itertools import islice

from linkplan.diagnostics import Place, failure
from linkplan.ir.cursor import Cursor
from linkplan.ir.input_file import InputFile
from linkplan.ir.module import RESERVED, Symbol
from linkplan.ir.names import NAME, STRING, plain
from linkplan.ir.scanning.references import rebind, references
from linkplan.ir.scanning.syntax import CLOSING, OPENING, TOKEN
from linkplan.ir.types import pointer_to, read_address_space, starts_type
from linkplan.regexes import regex

_POINTLESS_CAST = regex(rf"{STRING}|(?<=ptr )bitcast \(ptr (@{NAME}) to ptr\)")
_POINTEE_IN_NAME = regex(r'(?<=\.)((?:(?:nx)?v\d+)?p\d+)[a-zA-Z][^."]*')


def with_opaque_pointers(module: InputFile) -> InputFile:
    reserved = (module.symbols[name] for name in module.symbols if name.startswith(RESERVED))
    renames = {s.name: new for s in reserved if (new := _intrinsic_name(s)) != s.name}

    def rewrite(text: str) -> str:
        text = _without_pointees(text, module.name) if "*" in text else text
        return rebind(text, renames) if "llvm." in text else text

    # Intrinsics that differed only in a pointee end as one declaration.
    upgraded = module.with_declarations_renamed(renames).with_text(rewrite)
    return replace(upgraded, typed_pointers=False)


def _without_pointees(text: str, file: str) -> str:
    """One scan, which knows at each `*` where the type before it began."""
    pointers: list[tuple[int, int, str]] = []
    type_start, outer_starts, space, follows_type = 0, list[int](), 0, False
    tokens = TOKEN.finditer(text)
    for found in tokens:
        token = found[0]
        if token == "addrspace":
            space = read_address_space(Cursor(token + "".join(one[0] for one in islice(tokens, 3))))
            continue
        if token == "*":
            if not follows_type:
                raise failure("invalid-ir", "a `*` follows something that is no type", Place(file))
            while pointers and pointers[-1][0] >= type_start:
                pointers.pop()
            pointers.append((type_start, found.end(), pointer_to("", space, typed=False)))
        elif token in OPENING:
            # A function type begins with its result; any other begins with its bracket.
            outer_starts.append(type_start if token == "(" else found.start())
            follows_type = False
        elif token in CLOSING and outer_starts:
            type_start, follows_type = outer_starts.pop(), True
        elif follows_type := starts_type(token):
            type_start = found.start()
        space = 0
    parts, position = list[str](), 0
    for start, end, opaque in pointers:
        is_glued = text[end : end + 1].isalnum() or text.startswith(("%", "@"), end)
        parts += text[position:start], opaque + " " * is_glued
        position = end
    text = "".join([*parts, text[position:]])
    return _POINTLESS_CAST.sub(lambda found: found[1] or found[0], text)


def _intrinsic_name(intrinsic: Symbol) -> str:
    """`llvm.memcpy.p0i8.p0i8.i64` becomes `llvm.memcpy.p0.p0.i64`."""
    if intrinsic.kind != "function":
        return intrinsic.name
    # A struct's name may have dots of its own, so those that are spelled are hidden first.
    structs = sorted(map(plain, references(intrinsic.value_type, "§")), key=len, reverse=True)
    name = intrinsic.name
    for struct in structs:
        name = name.replace(f"s_{struct}", f"s_{struct}".replace(".", "\0"))
    name = _POINTEE_IN_NAME.sub(r"\1", name).replace("\0", ".")
    return re.sub(r'^@"([\w.]+)"$', r"@\1", name)
