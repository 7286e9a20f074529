"""The symbols that assembly may name. To LLVM it is only text, so no reference leads to them."""

from collections.abc import Iterable
from enum import Enum
from functools import lru_cache

from linkplan.ir.module import Module, Symbol, TopLevel
from linkplan.ir.names import STRING, label_prefix, spell_bytes, unescape
from linkplan.regexes import regex

_INLINE_ASM = regex(rf"asm\s(?<![-\w$.]asm\s)([\sa-z]*)({STRING})")
_WORD = regex(r"(?<![\w.%])[A-Za-z_.][\w.$]*")
_TEMPLATE_OPERAND = regex(r"\$(?:(\$)|\d+|\{[^}]*\})")  # `$$`, `$0`, `${1:w}`, `${:uid}`
_PRIVATE_PREFIX = regex(r"\A(?:\.L|[Ll]_?)")


class Mention(Enum):
    USE = "use"
    POSSIBLE = "possible"  # the word may be a register or a keyword, or the reference is weak
    DEFINITION = "definition"


def has_inline_asm(function: Symbol) -> bool:
    return bool(_INLINE_ASM.search(function.body))


def assembly_text(module: TopLevel, functions: Iterable[Symbol] = ()) -> str:
    """The module's own assembly, and the inline assembly of `functions`."""
    inline = [text[1:-1] for function in functions for _, text in _inline_assembly(function)]
    return unescape("\n".join([*module.asm, *inline]))


def named_in_asm(module: TopLevel, functions: Iterable[Symbol] = ()) -> set[str]:
    """The module's symbols whose names occur anywhere in the assembly, and so must keep them."""
    words = set(_WORD.findall(assembly_text(module, functions)))
    names = {ir_name(word, module) for word in words}
    words |= {word.removeprefix("_") for word in words}  # Mach-O's prefix, if it has no triple
    return (names | {spell_bytes("@", word) for word in words}) & set(module.symbols)


def module_asm_mentions(module: TopLevel) -> dict[str, Mention]:
    """The symbols in its operands and labels, as IR would name them. The module may lack them."""
    return _mentions(module, module.asm)


def inline_asm_mentions(module: TopLevel, function: Symbol) -> dict[str, Mention]:
    """The same for the inline assembly of one function."""
    return _mentions(module, _as_lines(_inline_assembly(function)))


def all_inline_asm_mentions(module: Module) -> set[str]:
    """The names in the inline assembly of any function."""
    return {name for each in module.symbols.values() for name in inline_asm_mentions(module, each)}


def defined_in_assembly(module: TopLevel) -> dict[str, str]:
    """The linkage of each symbol that its module assembly exports, by the name that IR gives it."""
    if not module.asm:
        return {}
    from linkplan.analysis.assembly_parser import parse_assembly

    found = parse_assembly(module.asm, module.triple)
    return {
        ir_name(label, module): "weak" if label in found.weak else "external"
        for label in found.definitions
        if label in found.exported
    }


def ir_name(label: str, module: TopLevel) -> str:
    """What the module's IR calls, or would call, a symbol of its assembly: `@f` for `_f`."""
    prefix = label_prefix(module.datalayout, module.triple)
    verbatim = spell_bytes("@", f"\x01{label}")
    if verbatim in module.symbols:
        return verbatim
    bare = spell_bytes("@", _PRIVATE_PREFIX.sub("", label))
    if bare in module.symbols and module.symbols[bare].linkage == "private":
        return bare
    return spell_bytes("@", label[len(prefix) :]) if label.startswith(prefix) else verbatim


def _inline_assembly(function: Symbol) -> list[tuple[str, str]]:
    """The keywords and the quoted template of each statement."""
    may_have_some = function.kind == "function" and '"' in function.body
    return _INLINE_ASM.findall(function.body) if may_have_some else []


def _as_lines(statements: Iterable[tuple[str, str]]) -> list[str]:
    """As the assembler would get them, with a number for each operand."""
    lines: list[str] = []
    for flags, text in statements:
        syntax = ".intel_syntax" if "inteldialect" in flags else ".att_syntax"
        lines += syntax, _TEMPLATE_OPERAND.sub(lambda found: found[1] or "0", text[1:-1])
    return lines


def _mentions(module: TopLevel, lines: Iterable[str]) -> dict[str, Mention]:
    labels = _labels_in(tuple(lines), module.triple) if lines else {}
    return {ir_name(label, module): mention for label, mention in labels.items()}


@lru_cache(maxsize=256)
def _labels_in(lines: tuple[str, ...], triple: str) -> dict[str, Mention]:
    """Many functions have the same assembly, from one header."""
    from linkplan.analysis.assembly_parser import parse_assembly

    found = parse_assembly(lines, triple)
    labels = {word: Mention.USE if sure else Mention.POSSIBLE for word, sure in found.uses.items()}
    return labels | dict.fromkeys(found.definitions, Mention.DEFINITION)
