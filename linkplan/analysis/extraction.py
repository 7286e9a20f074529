"""A part of a module that is a valid module by itself, as llvm-extract makes one."""

from collections.abc import Collection, Container, Iterable
from dataclasses import replace

from linkplan.analysis.reachability import uses_of, with_all_they_use
from linkplan.diagnostics import failure
from linkplan.graphs import reached_from
from linkplan.ir.edit import as_declaration, remove_symbols
from linkplan.ir.grammar.metadata import parse_node
from linkplan.ir.grammar.values import Node
from linkplan.ir.metadata.nodes import MetadataBuilder, node_text
from linkplan.ir.module import Module, Symbol
from linkplan.ir.names import plain
from linkplan.ir.scanning.references import references, symbol_references
from linkplan.ir.scanning.syntax import BLOCK_ADDRESS

_UNITS = "!llvm.dbg.cu"
_KEPT_IF_UNUSED = {"linkonce": "weak", "linkonce_odr": "weak_odr"}


def extract(module: Module, names: Collection[str], *, recursive: bool = False) -> Module:
    """These definitions, in linkages that no later link or pass discards."""
    part = keep_only(module, with_all_they_use(module, names) if recursive else names)
    visible = {name: _visible(part.symbols[name]) for name in names}
    return replace(part, symbols={**part.symbols, **visible}, asm=())


def delete(module: Module, names: Collection[str]) -> Module:
    """All but these definitions. It links with what `extract` gives for them, so none is local."""
    symbols = {
        name: _declared(symbol) if name in names else _visible(symbol)
        for name, symbol in module.symbols.items()
    }
    for name, symbol in symbols.items():
        if needed := next((one for one in _needed_as_definitions(symbol) if one in names), None):
            raise failure(
                "invalid-ir",
                f"`{plain(name)}` needs the definition of `{plain(needed)}`, not a declaration",
                symbol.origin,
                help=f"delete `{plain(name)}` too",
            )
    used = {used for symbol in symbols.values() for used in symbol_references(symbol, "@")}
    unused = [name for name, each in symbols.items() if each.is_declaration and name not in used]
    return _without_dead_debug_info(remove_symbols(replace(module, symbols=symbols), unused))


def keep_only(module: Module, names: Iterable[str]) -> Module:
    """These symbols as they are, and declarations of what they use."""
    kept = reached_from(names, lambda name: _needed_as_definitions(module.symbols[name]))
    used = {used for name in kept for used in uses_of(module, module.symbols[name])}
    symbols = {
        name: symbol if name in kept or name not in used else _declared(symbol)
        for name, symbol in module.symbols.items()
    }
    part = remove_symbols(replace(module, symbols=symbols), symbols.keys() - kept - used)
    return _without_dead_debug_info(part)


def _needed_as_definitions(symbol: Symbol) -> list[str]:
    """An alias, an ifunc and a `blockaddress` cannot refer to declarations."""
    if symbol.kind in ("alias", "ifunc"):
        return references(symbol.body, "@")
    found = BLOCK_ADDRESS.findall(symbol.body) if "blockaddress" in symbol.body else ()
    return [function for function, _ in found if function]


def _declared(symbol: Symbol) -> Symbol:
    return symbol if symbol.is_declaration else as_declaration(_visible(symbol))


def _visible(symbol: Symbol) -> Symbol:
    """In a linkage that other modules can refer to, and that is not discarded if unused."""
    if symbol.is_local:
        return symbol._replace(linkage="external", visibility="hidden")
    return symbol._replace(linkage=_KEPT_IF_UNUSED.get(symbol.linkage, symbol.linkage))


def _without_dead_debug_info(module: Module) -> Module:
    """Compile units list only the variables that are left, and a unit that nothing needs goes."""
    if _UNITS not in module.named_metadata:
        return module
    mentioned = {node for each in module.symbols.values() for node in symbol_references(each, "!")}
    metadata = MetadataBuilder(module.metadata)
    owners = {
        unit for unit in module.named_metadata[_UNITS] if _keep_variables(unit, mentioned, metadata)
    }
    lists = {name: nodes for name, nodes in module.named_metadata.items() if name != _UNITS}
    listed = references(" ".join(map(" ".join, lists.values())), "!")
    live = reached_from(
        [*mentioned, *owners, *listed], lambda node: references(metadata.nodes[node], "!")
    )
    if units := tuple(unit for unit in module.named_metadata[_UNITS] if unit in live):
        lists = {_UNITS: units, **lists}
    return replace(module, metadata=metadata.nodes, named_metadata=lists)


def _keep_variables(unit: str, wanted: Container[str], metadata: MetadataBuilder) -> bool:
    """Leaves only `wanted` on the unit's list of variables, and says whether any is left."""
    node = parse_node(metadata.nodes[unit])
    if node is None:
        return False
    listed = references(node_text(metadata.nodes, node.field("globals") or ""), "!")
    left = tuple(variable for variable in listed if variable in wanted)
    shorter = metadata.add(str(Node(False, "", left, {}))) if left else None
    metadata.nodes[unit] = str(node.with_field("globals", shorter))
    return bool(left)
