"""Merges equal constants, where no program can tell.

Each constant is visited after those that it points to, which are merged by then. So one sweep also
merges tables of equal strings, tables of those, and so on.
"""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace

from linkplan.analysis.interposition import Interposition
from linkplan.analysis.reachability import all_used_by_name
from linkplan.graphs import postorder
from linkplan.ir.attributes import attribute_list
from linkplan.ir.constants import used_symbols
from linkplan.ir.data_layout import DataLayout
from linkplan.ir.edit import rename_symbols
from linkplan.ir.grammar.symbols import parse_attachments
from linkplan.ir.module import Module, Symbol
from linkplan.ir.names import plain
from linkplan.ir.scanning.references import rebind, references
from linkplan.passes.base import ModuleContext, ModulePass
from linkplan.passes.properties import BODY_PROPERTIES, Contract
from linkplan.target.sections import DATA_MARKER

# LLVM aligns a global that is larger than this many bytes, and states no alignment, to as many.
_LARGE_GLOBAL = 16


@dataclass
class _Equals:
    """Equal constants. At most one has an address that matters, and that one survives."""

    members: list[Symbol] = field(default_factory=list)
    significant: Symbol | None = None  # the one whose address matters


@dataclass(frozen=True)
class ConstMerge(ModulePass):
    name = "constmerge"
    contract = Contract(preserves=BODY_PROPERTIES)

    def run(self, module: Module, context: ModuleContext) -> Module:
        layout = DataLayout(module.datalayout, module.types)
        symbols, renames = dict(module.symbols), {}
        for equals in _find_equals(module):
            survivor = equals.significant or equals.members[0]
            symbols[survivor.name] = _merged(survivor, equals.members, layout)
            for member in equals.members:
                if member is not survivor:
                    renames[symbols.pop(member.name).name] = survivor.name
                    reason = f"`constmerge` merged it into the equal `{plain(survivor.name)}`"
                    context.record_dropped(member, reason)
        return rename_symbols(replace(module, symbols=symbols), renames)


def _find_equals(module: Module) -> list[_Equals]:
    must_stay = used_symbols(module) | all_used_by_name(module)
    interposition = Interposition(module)
    constants = {
        name: symbol
        for name, symbol in module.symbols.items()
        if _is_candidate(symbol) and name not in must_stay
        if not interposition.why_replaceable(symbol)
    }
    pointees = {
        name: [other for other in references(constant.body, "@") if other in constants]
        for name, constant in constants.items()
    }
    by_value: dict[Hashable, _Equals] = {}
    first_equal: dict[str, str] = {}
    for name in postorder(constants, pointees):
        constant = constants[name]
        value = rebind(constant.body, first_equal) if pointees[name] else constant.body
        attributes = frozenset(attribute_list(module.attribute_groups, constant.attributes))
        key = constant.type, value, constant.partition, constant.extras, attributes - {DATA_MARKER}
        equals = by_value.setdefault(key, _Equals())
        if not constant.is_local or constant.unnamed_addr != "unnamed_addr":
            if equals.significant:
                continue
            equals.significant = constant
        equals.members.append(constant)
        first_equal[name] = equals.members[0].name
    return [equals for equals in by_value.values() if len(equals.members) > 1]


def _is_candidate(symbol: Symbol) -> bool:
    is_final = not symbol.is_declaration and (symbol.is_local or symbol.linkage == "external")
    is_placed = symbol.section or symbol.comdat or symbol.thread_local or symbol.address_space
    return (
        symbol.constant
        and is_final
        and not (is_placed or symbol.externally_initialized or symbol.is_reserved)
        and (not symbol.attachments or all(kind == "!dbg" for kind, _ in parse_attachments(symbol)))
    )


def _merged(survivor: Symbol, members: list[Symbol], layout: DataLayout) -> Symbol:
    """The survivor takes the strictest alignment among them, and the debug information of each."""
    alignments = {member.alignment for member in members}
    if 0 in alignments and len(alignments) > 1:
        alignments.add(layout.alignment(survivor.type, preferred=True))
        if layout.size(survivor.type) > _LARGE_GLOBAL:
            alignments.add(_LARGE_GLOBAL)
    attachments = " ".join(member.attachments for member in members if member.attachments)
    return survivor._replace(alignment=max(alignments), attachments=attachments)
