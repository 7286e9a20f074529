"""Where in the source code a symbol was defined, as far as its debug info says."""

import posixpath
from dataclasses import replace

from linkplan.diagnostics import Place
from linkplan.ir.grammar.metadata import parse_node
from linkplan.ir.grammar.symbols import parse_attachments
from linkplan.ir.grammar.values import Node
from linkplan.ir.metadata.table import node_text
from linkplan.ir.module import Module, Symbol
from linkplan.ir.names import unquote

# Every unit that includes a header has its own copy of a definition, so an origin names both.
_IN_HEADER = ", in "


def source_place(module: Module, symbol: Symbol) -> Place | None:
    described = _description(module, symbol)
    file, line = _child(module, described, "file"), described and described.field("line")
    if not (file and line and line.isdigit()):
        return None
    return Place(posixpath.normpath(_text(file, "filename")), int(line))


def with_source_origins(module: Module, source: str) -> Module:
    """For a module that was just compiled from `source`. Nobody sees the lines of its IR."""
    units = module.named_metadata.get("!llvm.dbg.cu", ())
    own_files = {_path(_child(module, _node(module, unit), "file")) for unit in units}

    def origin(symbol: Symbol) -> Place:
        place = source_place(module, symbol)
        if place is None:
            return Place(source)
        if _path(_child(module, _description(module, symbol), "file")) in own_files:
            return Place(source, place.line)
        return Place(f"{source}{_IN_HEADER}{place.file}", place.line)

    symbols = {name: each._replace(origin=origin(each)) for name, each in module.symbols.items()}
    return replace(module, symbols=symbols, origins=dict.fromkeys(module.origins, Place(source)))


def input_of(symbol: Symbol) -> str:
    """The file, archive member or compiled source that it came from."""
    return symbol.origin.file.partition(_IN_HEADER)[0]


def _description(module: Module, symbol: Symbol) -> Node | None:
    """A definition's DISubprogram or DIGlobalVariable."""
    if symbol.is_declaration or not symbol.attachments:
        return None
    for kind, attached in parse_attachments(symbol):
        if kind == "!dbg":
            node = _node(module, str(attached))
            return _child(module, node, "var") or node
    return None


def _node(module: Module, operand: str) -> Node | None:
    return parse_node(node_text(module.metadata, operand))


def _child(module: Module, node: Node | None, field: str) -> Node | None:
    return _node(module, node.field(field) or "null") if node else None


def _text(node: Node, field: str) -> str:
    return unquote(node.field(field) or '""')


def _path(file: Node | None) -> str:
    parts = (_text(file, "directory"), _text(file, "filename")) if file else ("",)
    return posixpath.normpath(posixpath.join(*parts))
