"""Joins the two modules that `-fsplit-lto-unit` writes for one source file.

The first half has all the functions. The second has the variables with `!type` metadata, mostly
vtables, and each declares what it uses of the other. They cannot be linked as two inputs: an inline
virtual function looks unused in the first half, and would be dropped before its vtable came.

The rest of the second half only repeats the first: copies of functions for devirtualization, lists
such as `!cfi.functions` and `@llvm.used`, and the module flags.
"""

from dataclasses import replace
from functools import cache

from linkplan.ir.edit import pointer_type_of
from linkplan.ir.metadata.nodes import MetadataBuilder
from linkplan.ir.module import Module
from linkplan.ir.names import is_numbered
from linkplan.ir.scanning.references import rewrite_symbol, substitute, with_casts_outside


def rejoined(first: Module, second: Module) -> Module:
    symbols = dict(first.symbols)
    metadata = MetadataBuilder(first.metadata)
    types, groups = dict(first.types), dict(first.attribute_groups)
    waiting: list[tuple[dict[str, str], str, str]] = []  # a table, a new name, and its old text

    @cache
    def in_first(name: str) -> str:
        """What a name of the second half becomes. Only numbers differ between the two."""
        if name[0] == "!":
            table, new, text = metadata.nodes, metadata.reserve(), second.metadata[name]
        elif name[0] == "#":
            table, new, text = groups, _next_number("#", groups), second.attribute_groups[name]
        elif name[0] == "§" and (is_numbered(name) or name not in types):
            new = _next_number("§", types) if is_numbered(name) else name
            table, text = types, second.types[name]
        else:
            return _as_declared(name, first, second) if name[0] == "@" else name
        table[new] = ""
        waiting.append((table, new, text))
        return new

    def rewrite(text: str) -> str:
        return with_casts_outside(substitute(text, in_first))

    for name, symbol in second.symbols.items():
        is_moved = symbol.kind != "function" and not symbol.is_declaration
        if (is_moved or name not in symbols) and not symbol.is_reserved:
            symbols[name] = rewrite_symbol(symbol, rewrite)
    while waiting:
        table, name, text = waiting.pop()
        table[name] = rewrite(text)
    return replace(
        first,
        types=types,
        comdats={**first.comdats, **second.comdats},
        symbols=symbols,
        attribute_groups=groups,
        metadata=metadata.nodes,
    )


def _as_declared(name: str, first: Module, second: Module) -> str:
    """With typed pointers, casts a function to `void ()`, as the second half declares them all."""
    function = first.symbols.get(name)
    if not first.typed_pointers or function is None or function.kind != "function":
        return name
    actual = pointer_type_of(function, first)
    declared = pointer_type_of(second.symbols[name], second)
    return name if actual == declared else f"bitcast ({actual} {name} to {declared})"


def _next_number(sigil: str, table: dict[str, str]) -> str:
    last = max((int(name[1:]) for name in table if is_numbered(name)), default=-1)
    return f"{sigil}{last + 1}"
