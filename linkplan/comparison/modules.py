"""Compares two modules: their symbols, the order within their sections, and their properties."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import Literal

from linkplan.analysis.assembly import defined_in_assembly
from linkplan.comparison.canonical import CanonicalModule, Line, Parser
from linkplan.comparison.equivalence import Equivalence, Side
from linkplan.comparison.lines import edits, with_constants
from linkplan.comparison.pairing import pair_symbols
from linkplan.ir.input_file import InputFile
from linkplan.ir.module import Module, Symbol
from linkplan.ir.names import plain, shown
from linkplan.journal.log import Log
from linkplan.journal.record import Difference, Edit
from linkplan.load.dialects.dialect import dialect_of
from linkplan.load.dialects.flags import with_minimum_flags
from linkplan.load.dialects.harmonize import Harmonizer
from linkplan.load.dialects.pointers import with_opaque_pointers

# The properties whose order matters. The entries of other named metadata may come in any order.
_ORDERED = ("asm", "!llvm.linker.options", "!llvm.dependent-libraries")
# The properties in which it makes no difference how often an entry occurs.
_SETS = ("unused constants", "unused intrinsics", "!llvm.ident")


def differences(
    before: InputFile,
    after: InputFile,
    *,
    debug_info: bool = False,
    only: Collection[str] | None = None,
) -> list[Difference]:
    """With `only`, just the symbols that have these names in either module are compared.

    If module assembly defines one of them, all of that assembly is compared too.
    """
    harmonizer, parser = Harmonizer([before, after], Log()), Parser()
    old, new = (
        CanonicalModule(_as_llvm_reads(file), parser, debug_info=debug_info, keep_names=only or ())
        for file in map(harmonizer.file, (before, after))
    )
    sides = Side(old), Side(new)
    pairs = pair_symbols(*sides)
    equivalence = Equivalence(*sides)
    found = _symbol_differences(equivalence, pairs, only)
    if only is not None:
        in_assembly = {*defined_in_assembly(old.module), *defined_in_assembly(new.module)}
        titles = [] if in_assembly.isdisjoint(only) else ["asm"]
        return [*_property_differences(equivalence, titles), *found]
    properties = _property_differences(equivalence, old.properties | new.properties)
    return [*properties, *_order_differences(equivalence, pairs), *found]


def _as_llvm_reads(file: InputFile) -> Module:
    """A file that a person wrote may mix old syntax with new, which an upgrade leaves alone."""
    if file.typed_pointers is False:
        file = with_opaque_pointers(file)
    return (with_minimum_flags(file) if dialect_of(file).minimum_flags else file).module()


def _symbol_differences(
    equivalence: Equivalence, pairs: dict[str, str], only: Collection[str] | None
) -> Iterator[Difference]:
    old, new = equivalence.old, equivalence.new

    def wanted(names: Iterable[str]) -> Iterator[str]:
        return (name for name in names if only is None or name in only)

    paired = set(pairs.values())
    yield from (_whole("removed", old, n) for n in wanted(old.module.symbols) if n not in pairs)
    yield from (_whole("added", new, n) for n in wanted(new.module.symbols) if n not in paired)
    for was in old.module.symbols:
        if was not in pairs or not any(wanted([was, now := pairs[was]])):
            continue
        before, after = old.module.text(was), new.module.text(now)
        # Most symbols are equal down to the names of their values, and need no alignment.
        if old.key(before) == new.key(after) and not equivalence.identity_conflict(before, after):
            continue
        if changes := _edits(equivalence, old.module.lines[was], new.module.lines[now]):
            yield Difference("changed", _kind(new.module.symbols[now]), plain(now), changes)


def _whole(change: Literal["added", "removed"], side: Side, name: str) -> Difference:
    texts = with_constants(side, side.module.lines[name], set())
    lines = tuple(Edit("+" if change == "added" else "-", shown(text)) for text in texts)
    return Difference(change, _kind(side.module.symbols[name]), plain(name), lines)


def _kind(symbol: Symbol) -> str:
    return "declaration" if symbol.is_declaration else symbol.kind


def _edits(equivalence: Equivalence, old: list[Line], new: list[Line]) -> tuple[Edit, ...]:
    return tuple(Edit(mark, shown(text)) for mark, text in edits(equivalence, old, new))


def _property_differences(equivalence: Equivalence, titles: Iterable[str]) -> Iterator[Difference]:
    old, new = equivalence.old, equivalence.new
    for title in titles:
        before, after = (side.module.properties.get(title, []) for side in (old, new))
        if title not in _ORDERED:
            in_old, in_new = Counter(map(old.key, before)), Counter(map(new.key, after))
            before = _surplus(old, before, in_new, title)
            after = _surplus(new, after, in_old, title)
        if changes := _edits(equivalence, list(map(Line, before)), list(map(Line, after))):
            yield Difference("changed", "module", title, changes)


def _surplus(side: Side, entries: list[str], on_other_side: Counter[str], title: str) -> list[str]:
    """The entries that are left when each of the other side's has cancelled an equal one."""
    left = []
    for entry in entries:
        if not on_other_side[key := side.key(entry)]:
            left.append(entry)
        elif title not in _SETS:
            on_other_side[key] -= 1
    return left


def _order_differences(equivalence: Equivalence, pairs: dict[str, str]) -> Iterator[Difference]:
    """A program can walk a named section from `__start_NAME`, so its order is behaviour."""
    new_sections = equivalence.new.module.sections()
    for section, before in equivalence.old.module.sections().items():
        after = new_sections.get(section, [])
        in_both = {pairs.get(name) for name in before}.intersection(after)
        old_lines = [Line(name) for name in before if pairs.get(name) in in_both]
        new_lines = [Line(name) for name in after if name in in_both]
        if changes := _edits(equivalence, old_lines, new_lines):
            yield Difference("changed", "module", f"order in section {section}", changes)
