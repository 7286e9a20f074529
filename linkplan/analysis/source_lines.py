"""Where in the source code a symbol was defined, as far as its debug info says."""

import posixpath
from dataclasses import replace
from functools import cache

from linkplan.diagnostics import Place
from linkplan.ir.grammar.metadata import parse_node
from linkplan.ir.grammar.symbols import parse_attachments
from linkplan.ir.grammar.values import Node
from linkplan.ir.input_file import InputFile
from linkplan.ir.metadata.nodes import node_text
from linkplan.ir.module import Module, Symbol
from linkplan.ir.names import unquote

# Every unit that includes a header has its own copy of a definition, so an origin names both.
_IN_HEADER = ", in "


def source_place(module: Module | InputFile, symbol: Symbol) -> Place | None:
    file, line = _file_and_line(module, symbol) or ("null", 0)
    node = _node(module, file)
    return Place(posixpath.normpath(_text(node, "filename")), line) if node else None


def with_source_origins(file: InputFile, source: str) -> InputFile:
    """For IR that was just compiled from `source`, whose own lines nobody sees.

    A symbol's line is looked up in the debug info when the symbol is first asked for.
    """

    @cache
    def shown(operand: str) -> str:
        units = file.named_metadata.get("!llvm.dbg.cu", ())
        own = {_path(_child(file, _node(file, unit), "file")) for unit in units}
        if not (header := _node(file, operand)) or _path(header) in own:
            return source
        return f"{source}{_IN_HEADER}{posixpath.normpath(_text(header, 'filename'))}"

    def with_origin(symbol: Symbol) -> Symbol:
        found = _file_and_line(file, symbol)
        return symbol._replace(origin=Place(shown(found[0]), found[1]) if found else Place(source))

    placed = file.with_headers(with_origin)
    return replace(placed, index=placed.symbols, origins={"": Place(source)})


def input_of(symbol: Symbol) -> str:
    """The file, archive member or compiled source that it came from."""
    return symbol.origin.file.partition(_IN_HEADER)[0]


def _file_and_line(module: Module | InputFile, symbol: Symbol) -> tuple[str, int] | None:
    """The DIFile and the line in a definition's DISubprogram or DIGlobalVariable."""
    if symbol.is_declaration or not symbol.attachments:
        return None
    attached = next((node for kind, node in parse_attachments(symbol) if kind == "!dbg"), "null")
    node = _node(module, str(attached))
    node = _child(module, node, "var") or node
    file, line = map(node.field, ("file", "line")) if node else (None, None)
    return (file, int(line)) if file and line and line.isdigit() else None


def _node(module: Module | InputFile, operand: str) -> Node | None:
    return parse_node(node_text(module.metadata, operand))


def _child(module: Module | InputFile, node: Node | None, field: str) -> Node | None:
    return _node(module, node.field(field) or "null") if node else None


def _text(node: Node, field: str) -> str:
    return unquote(node.field(field) or '""')


def _path(file: Node | None) -> str:
    parts = (_text(file, "directory"), _text(file, "filename")) if file else ("",)
    return posixpath.normpath(posixpath.join(*parts))
