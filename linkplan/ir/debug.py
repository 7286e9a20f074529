"""Removing debug information. Bodies that are not decoded yet stay so."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache, partial

from linkplan.ir.metadata import node_text, open_node
from linkplan.ir.module import Module, Symbol
from linkplan.ir.names import STRING
from linkplan.ir.syntax import bracket_end, split_attachments

_DEBUG_ATTACHMENTS = r"!(?:dbg|heapallocsite|DIAssignID)\b"
_DEBUG_IN_BODY = re.compile(
    rf"{STRING}|(?P<attachment>,\s*{_DEBUG_ATTACHMENTS}\s*)(?=!)|,\s*!llvm\.loop\s*(?P<loop>![0-9]+)"
    r'|(?P<call>\n?[ \t]*+(?:#dbg_\w+|(?:tail\s+)?call\s[^"@=(\n]*(?:addrspace\(\d+\)[^"@=(\n]*)?'
    r"@llvm\.dbg\.(?:declare|value|addr|label|assign))\s*)(?=\()"
)
_INSIDE_A_UNIT = re.compile(
    r"distinct ?!DI(?:CompileUnit|Subprogram|GlobalVariable)\b"
    r"|(?:distinct ?)?!DI(?:Location|Lexical|LocalVariable|Label|GlobalVariableExpression)"
)
_NODE = re.compile(r"![0-9]+|(!\w*\s*)(?=[({])")
_AFTER_CALL = re.compile(r"(?:[ \t]+(?:#[0-9]+|nounwind))*")
_NEXT_ATTACHMENT = re.compile(r"\s*,\s*![\w.]+\s*(?=!)")


def has_debug_info(module: Module) -> bool:
    """Decodes nothing."""
    nodes = module.metadata.values() if isinstance(module.metadata, dict) else ()
    return (
        any(map(_is_debug_list, module.named_metadata))
        or any("!DI" in node for node in nodes)
        or any("!dbg" in s.attachments or "@llvm.dbg." in s.name for s in module.symbols.values())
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
    if symbol.attachments:
        kept = [a for a in split_attachments(symbol.attachments) if not re.match(r"!dbg\b", a)]
        symbol = symbol._replace(attachments=" ".join(kept))
    if symbol.kind != "function" or symbol.is_declaration:
        return symbol
    strip = partial(_strip_body, symbol, metadata)
    return symbol._replace(content=cache(strip) if callable(symbol.content) else strip())


def _strip_body(function: Symbol, metadata: "_WithoutLocations") -> str:
    body, kept, start, position = function.body, [], 0, 0
    while found := _DEBUG_IN_BODY.search(body, position):
        position = found.end()
        if found["attachment"]:
            position = _node_end(body, position)
        elif found["call"]:
            position = _call_end(body, position)
        elif not (found["loop"] and metadata.held_only_locations(found["loop"])):
            continue
        kept.append(body[start : found.start()])
        start = position
    return "".join([*kept, body[start:]])


def _call_end(body: str, arguments: int) -> int:
    after = _AFTER_CALL.match(body, max(bracket_end(body, arguments), arguments))
    position = after.end() if after else arguments
    while attachment := _NEXT_ATTACHMENT.match(body, position):
        position = _node_end(body, attachment.end())
    return position


def _node_end(body: str, start: int) -> int:
    node = _NODE.match(body, start)
    if not node:
        return start
    return max(bracket_end(body, node.end()), node.end()) if node[1] else node.end()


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
        return "!{}" if _INSIDE_A_UNIT.match(text) else text


class _WithoutLocations(_View):
    """Plain nodes, such as a loop's, have lost their source locations."""

    def __getitem__(self, name: str) -> str:
        text = self._nodes[name]
        node = open_node(text) if text.startswith("distinct !{") else None
        if node is None:
            return text
        kept = (operand for operand in node.operands if not self._is_location(operand))
        return node._replace(operands=tuple(kept)).text

    def held_only_locations(self, loop: str) -> bool:
        return self[loop] == f"distinct !{{{loop}}}" and self[loop] != self._nodes[loop]

    def _is_location(self, operand: str) -> bool:
        return node_text(self._nodes, operand).removeprefix("distinct ").startswith("!DILocation")
