"""Upgrades the debug info of a `using` inside a function.

LLVM 17 moved it from the compile unit to the subprogram, and upgrades only bitcode. Text with the
old form passes the verifier, and then crashes llc.
"""

from collections.abc import Mapping
from dataclasses import replace

from linkplan.ir.grammar.metadata import parse_node
from linkplan.ir.metadata.nodes import MetadataBuilder, node_kind, node_text, operands_of
from linkplan.ir.module import Module, TopLevel
from linkplan.ir.scanning.syntax import field
from linkplan.ir.tables.keywords import RETAINED_IMPORTS_SINCE


def lists_local_imports(module: TopLevel) -> bool:
    """Whether a compile unit has a function's import, which is the old form."""
    nodes, units = module.metadata, module.named_metadata.get("!llvm.dbg.cu", ())
    lists = {field(node_text(nodes, unit), "imports") for unit in units} - {""}
    imports = {each for listed in lists for each in operands_of(nodes, listed)}
    return any(_function_of(nodes, each) for each in imports)


def with_retained_imports(module: Module) -> Module:
    nodes, lists = module.metadata, dict[tuple[str, str], list[str]]()
    for unit in module.named_metadata.get("!llvm.dbg.cu", ()):
        owners = {each: _function_of(nodes, each) for each in _listed(nodes, unit, "imports")}
        if unit in nodes and any(owners.values()):
            lists[unit, "imports"] = [each for each, owner in owners.items() if not owner]
            for each in filter(owners.__getitem__, owners):
                key = owners[each], "retainedNodes"
                lists.setdefault(key, _listed(nodes, *key)).append(each)
    table = MetadataBuilder(nodes)
    for (name, label), operands in lists.items():
        if node := parse_node(nodes[name]):
            listed = table.add(f"!{{{', '.join(operands)}}}")
            table.nodes[name] = str(node.with_field(label, listed))
    version = max(module.version or 0, RETAINED_IMPORTS_SINCE)
    return replace(module, metadata=table.nodes, version=version)


def _listed(nodes: Mapping[str, str], name: str, label: str) -> list[str]:
    listed = field(node_text(nodes, name), label)
    return list(operands_of(nodes, listed)) if listed else []


def _function_of(nodes: Mapping[str, str], entity: str) -> str:
    """The subprogram around an imported entity, or ""."""
    scope, passed = field(node_text(nodes, entity), "scope"), set()
    while scope in nodes and scope not in passed:
        kind = node_kind(nodes[scope])
        if not kind.startswith("DILexicalBlock"):
            return scope if kind == "DISubprogram" else ""
        passed.add(scope)
        scope = field(nodes[scope], "scope")
    return ""
