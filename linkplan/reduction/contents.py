"""What can be taken out of a module. Each way leaves valid IR valid."""

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import NamedTuple

from linkplan.analysis.extraction import keep_only
from linkplan.ir.metadata.flags import DEBUG_INFO_VERSION
from linkplan.ir.metadata.stripping import strip_debug, without_compile_units
from linkplan.ir.module import Module, Symbol


class Shrinker(NamedTuple):
    parts: Callable[[Module], list[str]]
    keeping: Callable[[Module, Collection[str]], Module]  # the module with only these parts


def _keeping_debug_info(module: Module, kept: Collection[str]) -> Module:
    return module if kept else without_compile_units(strip_debug(module))


def _keeping_assembly(module: Module, kept: Collection[str]) -> Module:
    return module if kept else replace(module, asm=())


def _listed_nodes(module: Module) -> list[str]:
    """Compile units go only with the rest of the debug info."""
    lists = module.named_metadata.items()
    return [f"{name} {node}" for name, nodes in lists for node in nodes if name != "!llvm.dbg.cu"]


def _keeping_listed_nodes(module: Module, kept: Collection[str]) -> Module:
    gone = set(_listed_nodes(module)).difference(kept)
    if "!llvm.dbg.cu" in module.named_metadata:
        gone = {each for each in gone if not _is_debug_version(module, each.split()[-1])}
    lists = {
        name: tuple(node for node in nodes if f"{name} {node}" not in gone)
        for name, nodes in module.named_metadata.items()
    }
    return replace(module, named_metadata={name: nodes for name, nodes in lists.items() if nodes})


def _is_debug_version(module: Module, node: str) -> bool:
    return DEBUG_INFO_VERSION in module.metadata.get(node, node)


def _bodies_to_stub(module: Module) -> list[str]:
    """A `blockaddress` needs its block, so where there is one, all bodies stay."""
    symbols = module.symbols.values()
    if any("blockaddress" in symbol.body for symbol in symbols):
        return []
    return [s.name for s in symbols if s.kind in ("function", "variable") and not s.is_declaration]


def _keeping_bodies(module: Module, kept: Collection[str]) -> Module:
    stubbed = set(_bodies_to_stub(module)).difference(kept)
    symbols = {name: _stub(s) if name in stubbed else s for name, s in module.symbols.items()}
    return replace(module, symbols=symbols)


def _stub(symbol: Symbol) -> Symbol:
    if symbol.kind == "function":
        return symbol._replace(content="\n  unreachable\n")
    return symbol if symbol.is_reserved else symbol._replace(content="zeroinitializer")


def _symbols_with_attributes(module: Module) -> list[str]:
    return [name for name, symbol in module.symbols.items() if symbol.attributes]


def _keeping_attributes(module: Module, kept: Collection[str]) -> Module:
    symbols = module.symbols.items()
    bare = {name: s if name in kept else s._replace(attributes="") for name, s in symbols}
    return replace(module, symbols=bare)


# Those that can take the most go first.
SHRINKERS = (
    Shrinker(lambda module: list(module.symbols), keep_only),
    Shrinker(lambda _: ["debug info"], _keeping_debug_info),
    Shrinker(_bodies_to_stub, _keeping_bodies),
    Shrinker(_symbols_with_attributes, _keeping_attributes),
    Shrinker(_listed_nodes, _keeping_listed_nodes),
    Shrinker(lambda _: ["assembly"], _keeping_assembly),
)
