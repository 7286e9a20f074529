"""Compares two modules: their symbols, the order within their sections, and their properties.

Within a symbol, one new instruction renumbers all the values after it. So lines are first aligned
with their values blanked out. That says which old value is which new one, and an aligned line has
changed only if it then uses another value than before.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from difflib import SequenceMatcher
from typing import Literal, NamedTuple

from linkplan.analysis.assembly import defined_in_assembly
from linkplan.comparison.canonical import CanonicalLine
from linkplan.comparison.matching import Side, match
from linkplan.ir.input_file import InputFile
from linkplan.ir.module import Module, Symbol
from linkplan.ir.names import plain, shown
from linkplan.ir.scanning.instructions import local_names
from linkplan.ir.scanning.references import references
from linkplan.journal.events import Log
from linkplan.journal.record import Difference, Edit
from linkplan.load.dialects.dialect import dialect_of
from linkplan.load.dialects.flags import with_minimum_flags
from linkplan.load.dialects.harmonize import Harmonizer
from linkplan.load.dialects.pointers import with_opaque_pointers

# The properties whose order matters. The entries of other named metadata may come in any order.
_ORDERED = ("asm", "!llvm.linker.options", "!llvm.dependent-libraries")
# The properties in which it makes no difference how often an entry occurs.
_SETS = ("unused constants", "unused intrinsics", "!llvm.ident")
# In more lines than this, frequent ones are not used to align the others, which is much quicker.
_MOST_ALIGNED_EXACTLY = 3000

_Pair = tuple[str, str]  # a name or a text of the old module, and its counterpart in the new one


class _Hunk(NamedTuple):
    is_aligned: bool
    old: list[CanonicalLine]
    new: list[CanonicalLine]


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
    harmonizer = Harmonizer([before, after], Log())
    old, new = (
        Side(_as_llvm_reads(harmonizer.file(file)), debug_info=debug_info, keep_names=only or ())
        for file in (before, after)
    )
    comparison = _Comparison(old, new)
    if only is None:
        properties = comparison.of_properties(old.properties | new.properties)
        return [*properties, *comparison.of_section_order(), *comparison.of_symbols(None)]
    in_assembly = {*defined_in_assembly(old.module), *defined_in_assembly(new.module)}
    titles = [] if in_assembly.isdisjoint(only) else ["asm"]
    return [*comparison.of_properties(titles), *comparison.of_symbols(only)]


def _as_llvm_reads(file: InputFile) -> Module:
    """A file that a person wrote may mix old syntax with new, which an upgrade leaves alone."""
    if file.typed_pointers is False:
        file = with_opaque_pointers(file)
    return (with_minimum_flags(file) if dialect_of(file).minimum_flags else file).module()


class _Comparison:
    def __init__(self, old: Side, new: Side) -> None:
        self._old, self._new = old, new
        self._pairs = match(old, new)
        # The `distinct !{...}` nodes that have been seen to correspond, in both directions.
        self._new_nodes: dict[str, str] = {}
        self._old_nodes: dict[str, str] = {}
        self._free_of_conflict: set[_Pair] = set()

    def of_symbols(self, only: Collection[str] | None) -> Iterator[Difference]:
        old, new = self._old, self._new

        def is_wanted(name: str) -> bool:
            return only is None or name in only

        paired = set(self._pairs.values())
        removed = [name for name in old.symbols if name not in self._pairs]
        added = [name for name in new.symbols if name not in paired]
        yield from (_whole("removed", old, name) for name in filter(is_wanted, removed))
        yield from (_whole("added", new, name) for name in filter(is_wanted, added))
        for was in old.symbols:
            now = self._pairs.get(was)
            if now is None or not (is_wanted(was) or is_wanted(now)):
                continue
            before, after = old.text(was), new.text(now)
            # Most symbols are equal down to the names of their values, and need no alignment.
            if old.key(before) == new.key(after) and not self._identity_conflict(before, after):
                continue
            yield from self._changed(
                _kind(new.symbols[now]), plain(now), old.lines[was], new.lines[now]
            )

    def of_properties(self, titles: Iterable[str]) -> Iterator[Difference]:
        old, new = self._old, self._new
        for title in titles:
            before, after = old.properties.get(title, []), new.properties.get(title, [])
            if title not in _ORDERED:
                in_old, in_new = Counter(map(old.key, before)), Counter(map(new.key, after))
                before = _surplus(old, before, in_new, title)
                after = _surplus(new, after, in_old, title)
            yield from self._changed(
                "module", title, [*map(CanonicalLine, before)], [*map(CanonicalLine, after)]
            )

    def of_section_order(self) -> Iterator[Difference]:
        """A program can walk a named section from `__start_NAME`, so its order is behaviour."""
        new_sections = self._new.sections()
        for section, before in self._old.sections().items():
            after = new_sections.get(section, [])
            in_both = {self._pairs.get(name) for name in before}.intersection(after)
            old_lines = [CanonicalLine(name) for name in before if self._pairs.get(name) in in_both]
            new_lines = [CanonicalLine(name) for name in after if name in in_both]
            yield from self._changed("module", f"order in section {section}", old_lines, new_lines)

    def _changed(
        self, kind: str, name: str, old: list[CanonicalLine], new: list[CanonicalLine]
    ) -> list[Difference]:
        """One difference, or none if the lines mean the same."""
        edits = tuple(Edit(mark, shown(text)) for mark, text in self._edits(old, new))
        return [Difference("changed", kind, name, edits)] if edits else []

    def _edits(
        self, old_lines: list[CanonicalLine], new_lines: list[CanonicalLine]
    ) -> Iterator[Edit]:
        old, new = self._old, self._new
        hunks = self._hunks(old_lines, new_lines)
        new_names = _new_names(hunks)
        if old_lines and new_lines:  # parameters go by position, however the lines were aligned
            new_names.update(zip(old_lines[0].defines, new_lines[0].defines, strict=False))
        in_old = {number for text, _ in old_lines for number in old.classes_in(text)}
        in_new = {number for text, _ in new_lines for number in new.classes_in(text)}
        explained: set[_Pair] = set()
        for is_aligned, removed, added in hunks:
            if not is_aligned:
                yield from (Edit("-", text) for text in _with_constants(old, removed, in_new))
                yield from (Edit("+", text) for text in _with_constants(new, added, in_old))
                continue
            for (before, _), (after, _) in zip(removed, added, strict=True):
                renamed = [new_names.get(name, name) for name in local_names(before)]
                if renamed != local_names(after):
                    yield from (Edit("-", before), Edit("+", after))
                elif causes := self._causes(before, after, explained):
                    yield Edit(" ", after)
                    for was, now in causes:
                        yield from (Edit("-", was), Edit("+", now))

    def _hunks(self, old_lines: list[CanonicalLine], new_lines: list[CanonicalLine]) -> list[_Hunk]:
        before = [self._old.template(line.text) for line in old_lines]
        after = [self._new.template(line.text) for line in new_lines]
        if before == after:
            return [_Hunk(True, old_lines, new_lines)]
        matcher = SequenceMatcher(None, before, after, autojunk=len(after) > _MOST_ALIGNED_EXACTLY)
        return [
            _Hunk(kind == "equal", old_lines[old_start:old_end], new_lines[new_start:new_end])
            for kind, old_start, old_end, new_start, new_end in matcher.get_opcodes()
        ]

    def _causes(self, before: str, after: str, explained: set[_Pair]) -> list[_Pair]:
        """The definitions that make two lines differ although they read the same.

        Names that are in `explained` are skipped, and the others are added to it.
        """
        old, new = self._old, self._new
        if old.classes_in(before) == new.classes_in(after):
            nodes = self._identity_conflict(before, after)
            return [(old.text(nodes[0]), new.text(nodes[1]))] if nodes else []
        causes, pending = [], [(before, after)]
        while pending:
            before, after = pending.pop()
            if old.template(before) != new.template(after):
                causes.append((before, after))
                continue
            for was, now in zip(old.anonymous_in(before), new.anonymous_in(after), strict=True):
                if old.classes[was] != new.classes[now] and (was, now) not in explained:
                    explained.add((was, now))
                    pending.append((old.text(was), new.text(now)))
        return causes

    def _identity_conflict(self, before: str, after: str) -> _Pair | None:
        """Two nodes that correspond in these equal texts, though one had another partner before.

        Alias scopes, access groups and private type ids all read `distinct !{...}`. Their contents
        are equal, yet it matters which instructions share one. So each old one may stand for just
        one new one.
        """
        visited: set[_Pair] = set()
        pending = _node_pairs(before, after)
        while pending:
            was, now = pair = pending.pop()
            if pair in self._free_of_conflict or pair in visited:
                continue
            text = self._old.text(was)
            if text.startswith(f"{was} = distinct !{{"):
                if self._new_nodes.get(was, now) != now or self._old_nodes.get(now, was) != was:
                    return pair
                self._new_nodes[was], self._old_nodes[now] = now, was
            elif not text.startswith(f"{was} = !{{"):
                continue
            visited.add(pair)
            pending += _node_pairs(text, self._new.text(now))
        self._free_of_conflict |= visited
        return None


def _node_pairs(before: str, after: str) -> list[_Pair]:
    return list(zip(references(before, "!"), references(after, "!"), strict=True))


def _new_names(hunks: list[_Hunk]) -> dict[str, str | None]:
    """For each old value and block, the new one that is defined in its place, if any."""
    new_names: dict[str, str | None] = {}
    for hunk in hunks:
        new_names |= dict.fromkeys(name for line in hunk.old for name in line.defines)
        # Where lines were replaced by more or fewer, the last is most likely the result of both.
        for before, after in zip(hunk.old[::-1], hunk.new[::-1], strict=False):
            new_names.update(zip(before.defines, after.defines, strict=False))
    return new_names


def _with_constants(
    side: Side, lines: list[CanonicalLine], on_other_side: Collection[int]
) -> list[str]:
    """`@.str.7` tells a reader nothing, so a constant that only this side uses is shown too."""
    texts = [text for text, _ in lines]
    names = dict.fromkeys(name for text in texts for name in side.anonymous_in(text))
    own = (name for name in names if side.classes[name] not in on_other_side)
    return texts + [side.text(name) for name in own if name in side.constants]


def _whole(change: Literal["added", "removed"], side: Side, name: str) -> Difference:
    texts = _with_constants(side, side.lines[name], on_other_side=())
    edits = tuple(Edit("+" if change == "added" else "-", shown(text)) for text in texts)
    return Difference(change, _kind(side.symbols[name]), plain(name), edits)


def _kind(symbol: Symbol) -> str:
    return "declaration" if symbol.is_declaration else symbol.kind


def _surplus(side: Side, entries: list[str], on_other_side: Counter[str], title: str) -> list[str]:
    """The entries that are left when each of the other side's has cancelled an equal one."""
    left = []
    for entry in entries:
        if not on_other_side[key := side.key(entry)]:
            left.append(entry)
        elif title not in _SETS:
            on_other_side[key] -= 1
    return left
