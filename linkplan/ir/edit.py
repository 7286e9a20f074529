"""Whole-module changes that keep every reference valid. Each returns a new module."""

from collections.abc import Callable, Collection, Container, Mapping
from dataclasses import replace

from linkplan.ir.grammar.metadata import parse_metadata
from linkplan.ir.grammar.result_types import result_type
from linkplan.ir.grammar.symbols import parse_attachments, parse_extras, parse_target
from linkplan.ir.grammar.values import Metadata, Node
from linkplan.ir.module import Module, Symbol
from linkplan.ir.names import NAME, STRING
from linkplan.ir.scanning.references import rebind, references, rewrite_symbol
from linkplan.ir.scanning.syntax import BLOCK_ADDRESS
from linkplan.ir.types import parse_type, pointer_to
from linkplan.regexes import regex

_PARAMETER_NAME = regex(rf"\s*%{NAME}|({STRING})")
# What a declaration may not have.
_DEFINITION_ATTACHMENTS = ("!dbg", "!prof")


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
    """Deletes symbols that no other uses. Where metadata mentions one, it gets `null`."""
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
            return symbol.with_content(without_block_addresses(symbol.body, gone, pointer))
        return symbol

    return replace(module, symbols={name: without_body(s) for name, s in module.symbols.items()})


def without_comdats(module: Module, names: Container[str]) -> Module:
    """Deletes these comdats. Their members stay, each by itself."""
    symbols = {
        name: symbol._replace(comdat="") if symbol.comdat and symbol.comdat in names else symbol
        for name, symbol in module.symbols.items()
    }
    comdats = {name: kind for name, kind in module.comdats.items() if name not in names}
    return replace(module, symbols=symbols, comdats=comdats)


def as_declaration(symbol: Symbol) -> Symbol:
    """An external declaration that can stand wherever `symbol` is used."""
    if symbol.is_declaration:
        return symbol
    declaration = symbol._replace(content=None, linkage="external", comdat="")
    if symbol.kind == "variable":
        return declaration
    if symbol.kind == "function":
        attachments = parse_attachments(symbol) if symbol.attachments else ()
        kept = (
            f"{kind} {node}" for kind, node in attachments if kind not in _DEFINITION_ATTACHMENTS
        )
        collector = parse_extras(symbol).gc if symbol.extras else None
        return declaration._replace(
            parameters=_PARAMETER_NAME.sub(r"\1", symbol.parameters),
            extras="" if collector is None else f'gc "{collector}"',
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
    """Replaces each `blockaddress` in one of `functions` as LLVM does once the body is gone."""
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
    return str(_without_globals(parse_metadata(node), gone))


def _without_globals(metadata: Metadata, gone: Container[str]) -> Metadata:
    if not isinstance(metadata, Node):
        return "null" if any(name in gone for name in references(str(metadata), "@")) else metadata
    return metadata._replace(
        operands=tuple(_without_globals(one, gone) for one in metadata.operands),
        fields={name: _without_globals(one, gone) for name, one in metadata.fields.items()},
    )


def _alias_address_space(alias: Symbol) -> int:
    """The address space of an alias's target, whose type a cast or getelementptr may omit."""
    if "addrspace" not in alias.body:
        return 0
    target = parse_target(alias)
    if target.expression:
        return result_type(target.expression, {}, typed_pointers=False).address_space
    return target.type.address_space
