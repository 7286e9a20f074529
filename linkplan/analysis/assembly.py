"""The symbols that assembly may name. To LLVM it is only text, so no reference leads to them."""

from collections.abc import Iterable

from linkplan.ir.module import Module, Symbol
from linkplan.ir.names import STRING, spell_bytes, unescape
from linkplan.regexes import regex

_INLINE_ASM = regex(rf"asm\s(?<![-\w$.]asm\s)[\sa-z]*({STRING})")
_WORD = regex(r"(?<![\w.%])[A-Za-z_.][\w.$]*")


def has_inline_asm(function: Symbol) -> bool:
    return bool(_INLINE_ASM.search(function.body))


def assembly_text(module: Module, functions: Iterable[Symbol] = ()) -> str:
    """The module's own assembly, and the inline assembly of `functions`."""
    bodies = (function.body for function in functions if function.kind == "function")
    inline = [text[1:-1] for body in bodies if '"' in body for text in _INLINE_ASM.findall(body)]
    return unescape("\n".join([*module.asm, *inline]))


def named_in_asm(module: Module, functions: Iterable[Symbol] = ()) -> set[str]:
    words = set(_WORD.findall(assembly_text(module, functions)))
    words |= {word.removeprefix("_") for word in words}  # Mach-O's prefix
    return {spell_bytes("@", word) for word in words} & module.symbols.keys()
