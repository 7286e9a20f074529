"""Removing debug information."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from linkplan.ir.grammar.metadata import parse_node
from linkplan.ir.grammar.symbols import parse_attachments
from linkplan.ir.input_file import InputFile, is_debug_list
from linkplan.ir.metadata.nodes import node_kind, node_text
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


def strip_debug(module: Module) -> Module:
    file = InputFile.of(module)
    return without_debug_info(file).module() if file.has_debug_info else module


def without_debug_info(file: InputFile) -> InputFile:
    """As LLVM does, this leaves the module flags and the declarations of debug intrinsics."""
    if not file.has_debug_info:
        return file
    nodes = file.metadata
    named = {name: each for name, each in file.named_metadata.items() if not is_debug_list(name)}
    return (
        replace(file, named_metadata=named)
        .with_headers(_stripped_header)
        .with_bodies(partial(_stripped_body, nodes))
        .with_nodes(lambda name, _: _without_locations(nodes, name))
    )


def without_compile_units(module: Module) -> Module:
    """Turns compile units, and the scopes and locations inside them, into empty nodes.

    Other metadata may still lead to a compile unit, which LLVM refuses once it is unlisted.
    """

    def emptied(node: str) -> str:
        kind = node_kind(node)
        is_defined = kind in _DEFINED_IN_A_UNIT and node.startswith("distinct")
        return "!{}" if is_defined or kind in _INSIDE_A_UNIT else node

    return replace(module, metadata={name: emptied(node) for name, node in module.metadata.items()})


def _stripped_header(symbol: Symbol) -> Symbol:
    if "!dbg" not in symbol.attachments:
        return symbol
    kept = [f"{kind} {node}" for kind, node in parse_attachments(symbol) if kind != "!dbg"]
    return symbol._replace(attachments=" ".join(kept))


def _stripped_body(nodes: Mapping[str, str], symbol: Symbol) -> str:
    if symbol.kind != "function" or "!" not in symbol.body:
        return symbol.body
    # Every link asks `has_debug_info`, and few go on to open a body.
    from linkplan.ir.body.function import DEBUG, with_attachments
    from linkplan.ir.body.writer import rewritten_body

    def stripped(instruction: "Instruction") -> str:
        if instruction.opcode == DEBUG:
            return ""
        text, attachments = instruction.split_attachments()
        for kind in _DEBUG_ATTACHMENTS:
            attachments.pop(kind, None)
        if "!llvm.loop" in attachments and _holds_only_locations(nodes, attachments["!llvm.loop"]):
            del attachments["!llvm.loop"]
        return with_attachments(text, attachments) if attachments else text

    return rewritten_body(symbol, stripped)


def _without_locations(nodes: Mapping[str, str], name: str) -> str:
    """The text of a node. If it is a plain one, such as a loop's, it loses its source locations."""
    text = node_text(nodes, name)
    node = parse_node(text) if text.startswith("distinct !{") else None
    if node is None:
        return text
    kept = (
        each for each in node.operands if node_kind(node_text(nodes, str(each))) != "DILocation"
    )
    return str(node._replace(operands=tuple(kept)))


def _holds_only_locations(nodes: Mapping[str, str], loop: str) -> bool:
    return _without_locations(nodes, loop) == f"distinct !{{{loop}}}" != nodes[loop]
