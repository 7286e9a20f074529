"""Whole-module changes that keep every reference valid. Each returns a new module."""

import re
from collections.abc import Callable, Collection, Container, Mapping
from dataclasses import replace

from linkplan.ir.module import Module, Symbol
from linkplan.ir.names import NAME, STRING
from linkplan.ir.references import rebind, references, rewrite_symbol
from linkplan.ir.syntax import split_attachments, split_commas
from linkplan.ir.types import parse_type, pointer_to, split_type

# The function and the block of a `blockaddress`, or else a string, which is to be skipped.
BLOCK_ADDRESS = re.compile(rf"blockaddress\s*\(\s*(@{NAME})\s*,\s*(%{NAME})\s*\)|{STRING}")
_FIELD_NAME = re.compile(r"(?:\w+: ?)?")
_GARBAGE_COLLECTOR = re.compile(rf"(?:gc ?{STRING})?")
# What a declaration may not have.
_DEFINITION_ATTACHMENTS = ("!dbg ", "!prof ")


def rewrite_module(module: Module, rewrite: Callable[[str], str]) -> Module:
    """`module` with all of its texts rewritten. The names of its entities stay."""
    return replace(
        module,
        types={name: rewrite(body) for name, body in module.types.items()},
        symbols={name: rewrite_symbol(s, rewrite) for name, s in module.symbols.items()},
        attribute_groups={name: rewrite(text) for name, text in module.attribute_groups.items()},
        metadata={name: rewrite(node) for name, node in module.metadata.items()},
    )


def rename_symbols(module: Module, renames: Mapping[str, str]) -> Module:
    """All renames happen at once. The new names must be free. Comdats keep their names."""
    if not renames:
        return module

    def rewrite(text: str) -> str:
        mentions = "@" in text and not renames.keys().isdisjoint(references(text, "@"))
        return rebind(text, renames) if mentions else text

    module = rewrite_module(module, rewrite)
    renamed = (s._replace(name=renames.get(name, name)) for name, s in module.symbols.items())
    return replace(module, symbols={symbol.name: symbol for symbol in renamed})


def remove_symbols(module: Module, names: Collection[str]) -> Module:
    """No remaining symbol may use them. Where metadata mentions one, it says `null` instead."""
    if not names:
        return module
    gone = set(names)
    symbols = {name: symbol for name, symbol in module.symbols.items() if name not in gone}
    metadata = {name: without_globals(node, gone) for name, node in module.metadata.items()}
    return replace(module, symbols=symbols, metadata=metadata)


def remove_bodies(module: Module, names: Collection[str]) -> Module:
    """Turns these definitions into declarations."""
    gone = set(names)

    def without_body(symbol: Symbol) -> Symbol:
        if symbol.name in gone:
            return as_declaration(symbol)
        if "blockaddress" in symbol.body:
            pointer = "i8*" if module.typed_pointers else "ptr"
            return symbol._replace(content=without_block_addresses(symbol.body, gone, pointer))
        return symbol

    return replace(module, symbols={name: without_body(s) for name, s in module.symbols.items()})


def as_declaration(symbol: Symbol) -> Symbol:
    """An external declaration that can stand wherever `symbol` is used."""
    if symbol.is_declaration:
        return symbol
    declaration = symbol._replace(content=None, linkage="external", comdat="")
    if symbol.kind == "variable":
        return declaration
    if symbol.kind == "function":
        attachments = split_attachments(symbol.attachments)
        kept = (item for item in attachments if not item.startswith(_DEFINITION_ATTACHMENTS))
        collector = _GARBAGE_COLLECTOR.match(symbol.extras)
        return declaration._replace(
            parameters=", ".join(map(without_parameter_name, split_commas(symbol.parameters))),
            extras=collector[0] if collector else "",
            attachments=" ".join(kept),
        )
    declaration = declaration._replace(address_space=_alias_address_space(symbol) or None)
    called = parse_type(symbol.type)
    if called.kind != "function":
        return declaration._replace(kind="variable")
    result, parameters = called.result_and_parameters
    return declaration._replace(kind="function", type=result, parameters=parameters)


def address_space_of(symbol: Symbol, program_space: int = 0) -> int:
    """`program_space` is the data layout's, which a function is in unless it says otherwise."""
    if symbol.address_space is not None:
        return symbol.address_space
    if symbol.kind == "variable":
        return 0
    return program_space if symbol.kind == "function" else _alias_address_space(symbol)


def pointer_type_of(symbol: Symbol, module: Module) -> str:
    """The type of `symbol` as a value: `ptr`, or `i32 (i8)*` with typed pointers."""
    typed = module.typed_pointers is not False
    return pointer_to(symbol.value_type, address_space_of(symbol), typed=typed)


def without_block_addresses(text: str, functions: Container[str], pointer: str) -> str:
    """What LLVM leaves of a `blockaddress` once the function's body is gone."""
    return BLOCK_ADDRESS.sub(
        lambda found: (
            f"inttoptr (i32 1 to {pointer})" if found[1] and found[1] in functions else found[0]
        ),
        text,
    )


def without_globals(node: str, gone: Container[str]) -> str:
    """A metadata node in which each operand that mentions one of these globals is `null`."""
    if "@" not in node or not any(name in gone for name in references(node, "@")):
        return node
    start = min(node.index(bracket) for bracket in "({" if bracket in node) + 1
    operands = []
    for operand in split_commas(node[start:-1]):
        label = _FIELD_NAME.match(operand)
        field, value = (operand[: label.end()], operand[label.end() :]) if label else ("", operand)
        if value.startswith("!"):
            value = without_globals(value, gone)
        elif any(name in gone for name in references(value, "@")):
            value = "null"
        operands.append(field + value)
    return f"{node[:start]}{', '.join(operands)}{node[-1]}"


def without_parameter_name(parameter: str) -> str:
    return re.sub(rf"\s*%{NAME}$", "", parameter)


def _alias_address_space(alias: Symbol) -> int:
    """That of its target, whose type is missing in front of a cast or a getelementptr."""
    target = alias.body
    if "addrspace" not in target:
        return 0
    written, _ = split_type(target)
    if not written:
        operands = split_commas(target[target.index("(") + 1 : -1])
        is_cast = len(operands) == 1
        written = operands[0].rpartition(" to ")[2] if is_cast else split_type(operands[1])[0]
    return parse_type(written).address_space
