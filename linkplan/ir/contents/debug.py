"""Removing debug information. Bodies that are not decoded yet stay so."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING

from linkplan.ir.contents.metadata import node_kind, node_text
from linkplan.ir.grammar.metadata import parse_node
from linkplan.ir.grammar.symbols import parse_attachments
from linkplan.ir.lazy import LazySymbols
from linkplan.ir.module import Module, Symbol

if TYPE_CHECKING:
    from linkplan.ir.body.function import Instruction

_DEBUG_ATTACHMENTS = ("!dbg", "!heapallocsite", "!DIAssignID")
# The kinds of node that lead to a compile unit: always, and when they are definitions.
_INSIDE_A_UNIT = frozenset(
    "DILocation DILexicalBlock DILexicalBlockFile DILocalVariable DILabel"
    " DIGlobalVariableExpression".split()
)
_DEFINED_IN_A_UNIT = ("DICompileUnit", "DISubprogram", "DIGlobalVariable")


def has_debug_info(module: Module) -> bool:
    """Decodes nothing."""
    nodes = module.metadata.values() if isinstance(module.metadata, dict) else ()
    symbols = () if isinstance(module.symbols, LazySymbols) else module.symbols.values()
    return (
        any(map(_is_debug_list, module.named_metadata))
        or any("!DI" in node for node in nodes)
        or any("!dbg" in symbol.attachments for symbol in symbols)
        or "@llvm.dbg." in "".join(module.symbols)
    )


def strip_debug(module: Module) -> Module:
    """As LLVM does, this leaves the module flags and the declarations of debug intrinsics."""
    if not has_debug_info(module):
        return module
    metadata = _WithoutLocations(module.metadata)
    return replace(
        module,
        symbols={name: _strip_symbol(s, metadata) for name, s in module.symbols.items()},
        metadata=metadata,
        named_metadata={k: v for k, v in module.named_metadata.items() if not _is_debug_list(k)},
    )


def without_compile_units(module: Module) -> Module:
    """Other metadata may still lead to a compile unit, which LLVM refuses once it is unlisted."""
    return replace(module, metadata=_WithoutUnits(module.metadata))


def _is_debug_list(name: str) -> bool:
    return name.startswith("!llvm.dbg.") or name == "!llvm.gcov"


def _strip_symbol(symbol: Symbol, metadata: "_WithoutLocations") -> Symbol:
    if "!dbg" in symbol.attachments:
        kept = [f"{kind} {node}" for kind, node in parse_attachments(symbol) if kind != "!dbg"]
        symbol = symbol._replace(attachments=" ".join(kept))
    if symbol.kind != "function" or symbol.is_declaration:
        return symbol
    strip = partial(_strip_body, symbol, metadata)
    return symbol._replace(content=cache(strip) if callable(symbol.content) else strip())


def _strip_body(function: Symbol, metadata: "_WithoutLocations") -> str:
    # Every link asks `has_debug_info`, and few go on to open a body.
    from linkplan.ir.body.function import DEBUG, with_attachments
    from linkplan.ir.body.writer import rewritten_body

    def stripped(instruction: "Instruction") -> str:
        if instruction.opcode == DEBUG:
            return ""
        text, attachments = instruction.split_attachments()
        for kind in _DEBUG_ATTACHMENTS:
            attachments.pop(kind, None)
        if "!llvm.loop" in attachments and metadata.held_only_locations(attachments["!llvm.loop"]):
            del attachments["!llvm.loop"]
        return with_attachments(text, attachments) if attachments else text

    return rewritten_body(function, stripped) if "!" in function.body else function.body


class _View(Mapping[str, str]):
    def __init__(self, nodes: Mapping[str, str]) -> None:
        self._nodes = nodes

    def __iter__(self) -> Iterator[str]:
        return iter(self._nodes)

    def __len__(self) -> int:
        return len(self._nodes)


class _WithoutUnits(_View):
    """Compile units, and the scopes and locations inside them, are empty nodes."""

    def __getitem__(self, name: str) -> str:
        text = self._nodes[name]
        kind = node_kind(text)
        is_defined = kind in _DEFINED_IN_A_UNIT and text.startswith("distinct")
        return "!{}" if is_defined or kind in _INSIDE_A_UNIT else text


class _WithoutLocations(_View):
    """Plain nodes, such as a loop's, have lost their source locations."""

    def __getitem__(self, name: str) -> str:
        text = self._nodes[name]
        node = parse_node(text) if text.startswith("distinct !{") else None
        if node is None:
            return text
        kept = (operand for operand in node.operands if not self._is_location(str(operand)))
        return str(node._replace(operands=tuple(kept)))

    def held_only_locations(self, loop: str) -> bool:
        return node_text(self, loop) == f"distinct !{{{loop}}}" != self._nodes[loop]

    def _is_location(self, operand: str) -> bool:
        return node_kind(node_text(self._nodes, operand)) == "DILocation"
