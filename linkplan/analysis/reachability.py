"""Which symbols a module needs. Only the names in their text are read: nothing is opened."""

from collections.abc import Iterable

from linkplan.analysis.assembly import (
    all_inline_asm_mentions,
    defined_in_assembly,
    inline_asm_mentions,
    named_in_asm,
)
from linkplan.graphs import reached_from
from linkplan.ir.attributes import stack_probe
from linkplan.ir.constants import Aliases
from linkplan.ir.grammar.symbols import parse_attachments
from linkplan.ir.metadata.nodes import node_text
from linkplan.ir.module import DISCARDABLE_LINKAGES, Module, Symbol, TopLevel
from linkplan.ir.names import VERBATIM, label_prefix, other_spelling
from linkplan.ir.scanning.references import references, symbol_references

# Code generation turns these into a link between sections, or a relocation.
_USING_ATTACHMENTS = ("!associated", "!implicit.ref")


def roots(module: Module) -> dict[str, str]:
    """The symbols that must stay even if nothing here uses them, each with the reason."""
    in_assembly = named_in_asm(module)
    reasons = {}
    for name, symbol in module.symbols.items():
        if not symbol.is_declaration and symbol.linkage not in DISCARDABLE_LINKAGES:
            user = "the code generator reads it" if symbol.is_reserved else "other code may use it"
            reasons[name] = f"it is {symbol.linkage}, so {user}"
        elif name in in_assembly:
            reasons[name] = "the module's assembly names it"
    return reasons


def with_all_they_use(module: Module, names: Iterable[str]) -> set[str]:
    symbols, comdats = module.symbols, comdat_members(module)

    def needs(name: str) -> list[str]:
        symbol = symbols[name]
        # The system's linker keeps or discards a comdat whole.
        return [*uses_of(module, symbol), *comdats.pop(symbol.comdat, ())]

    return reached_from(names, needs)


def uses_of(module: Module, symbol: Symbol) -> list[str]:
    """The module's symbols that this one needs, once each."""
    used = [*symbol_references(symbol, "@"), *used_by_name(module, symbol)]
    if any(kind in symbol.attachments for kind in _USING_ATTACHMENTS):
        for kind, node in parse_attachments(symbol):
            if kind in _USING_ATTACHMENTS:
                used += references(node_text(module.metadata, str(node)), "@")
    return [name for name in dict.fromkeys(used) if name in module.symbols]


def used_by_name(module: TopLevel, symbol: Symbol) -> list[str]:
    """What its code needs by a name in the object file, to which no reference in the IR leads.

    The module need not even declare these.
    """
    if symbol.is_declaration:  # `@"\\01_f"` and `@f` may be one symbol
        other = other_spelling(symbol.name, label_prefix(module.datalayout, module.triple))
        return [other] if other and other in module.symbols else []
    probe = stack_probe(module, symbol)
    return [*inline_asm_mentions(module, symbol), *([probe] if probe else [])]


def all_used_by_name(module: Module) -> set[str]:
    """The symbols that must keep their names: what `used_by_name` gives for any symbol, and what
    the module's assembly names. Asking symbol by symbol would take several times as long."""
    symbols = module.symbols
    names = {*_stack_probes(module), *all_inline_asm_mentions(module)}
    if any(name.startswith(VERBATIM) for name in symbols):  # or else none has two spellings
        declarations = (symbol for symbol in symbols.values() if symbol.is_declaration)
        names.update(name for symbol in declarations for name in used_by_name(module, symbol))
    return named_in_asm(module) | (names & symbols.keys())


def undefined_names(module: TopLevel) -> list[str]:
    """What must be defined elsewhere, but for intrinsics."""
    symbols, in_assembly = module.symbols, defined_in_assembly(module)
    declared = [name for name, s in symbols.items() if s.is_declaration and not s.is_reserved]
    undeclared = [probe for probe in _stack_probes(module) if probe not in symbols]
    return [name for name in (*declared, *undeclared) if name not in in_assembly]


def _stack_probes(module: TopLevel) -> Iterable[str]:
    """Those of its definitions, once each. Thousands of them share a few attribute groups."""
    samples = {s.attributes: s for s in module.symbols.values() if not s.is_declaration}
    return dict.fromkeys(filter(None, (stack_probe(module, s) for s in samples.values())))


def comdat_members(module: Module) -> dict[str, list[str]]:
    """An alias is in the comdat of what it stands for, through any chain of aliases."""
    members: dict[str, list[str]] = {}
    aliases = Aliases(module)
    for name, symbol in module.symbols.items():
        if comdat := (aliases.base(name) if symbol.kind == "alias" else symbol).comdat:
            members.setdefault(comdat, []).append(name)
    return members
