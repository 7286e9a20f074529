"""Maps each source's struct types to the destination's.

Two structs merge when they are isomorphic, and either share a *stem*, which is the name without
`.N`, or stand at the same place in the two types of a linked symbol. An opaque struct matches any
body. Equal layout alone never merges.

    destination   %list = type { %item*, %list* }     %item = type opaque
    source        %list.3 = type { %item*, %list.3* } %item = type { i32 }

To match `%list.3` with `%list`, assume that they match and walk both: the cycle leads back to
the assumption, and `%item` matches an opaque struct. The walk succeeds, so both pairs merge, and
the destination's `%item` gets a body. The source's types are only ever read.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter
from typing import Literal, NamedTuple

from linkplan.diagnostics import failure
from linkplan.ir.data_layout import held_by_value
from linkplan.ir.names import TYPE_SIGIL, UniqueNames, is_numbered, plain, shown, stem
from linkplan.ir.scanning.references import split_at
from linkplan.ir.types import OPAQUE, parse_type
from linkplan.journal.events import Log, TypeMapped

# A bound keeps thousands of structs of one name linear. A missed merge only leaves one more type.
_MOST_CANDIDATES = 48
_MOST_NOTES = 10

_BY_NAME = "they have one name and the same structure"


class Provenance(NamedTuple):
    """The source that a struct came from; "" for the destination's own content."""

    source: str
    edge: int | None


@dataclass(slots=True, eq=False, repr=False)
class Struct:
    """A struct type of the destination."""

    name: str
    stem: str
    provenance: Provenance
    first_name: str  # its name in the source that it came from, without the sigil
    format: str | None = None  # its body with `%s` for each member; None until it is known
    members: list["Struct"] = field(default_factory=list)

    @property
    def body(self) -> str:
        return (self.format or OPAQUE) % tuple([member.name for member in self.members])


class StructTable:
    """The destination's structs, indexed for finding a match."""

    def __init__(self) -> None:
        self.structs: dict[str, Struct] = {}
        self.by_stem: dict[str, Struct] = {}
        self.by_format: dict[tuple[str, str], list[Struct]] = defaultdict(list)
        self.by_members: dict[tuple[str | Struct, ...], Struct] = {}
        self.completers: dict[str, str] = {}  # the source that gave each opaque struct its body
        self._names = UniqueNames(self.structs)

    def add(self, wanted: str, provenance: Provenance) -> Struct:
        name = self._names.fresh(wanted)
        struct = self.structs[name] = Struct(name, _stem(wanted), provenance, plain(wanted))
        self.by_stem.setdefault(struct.stem, struct)
        return struct

    def bodies(self, used: set[str]) -> dict[str, str]:
        """The bodies of the structs named in `used`, and of all the structs that they mention."""
        reached = [self.structs[name] for name in used]
        kept = set(reached)
        for struct in reached:
            reached += set(struct.members) - kept
            kept.update(struct.members)
        return {name: struct.body for name, struct in self.structs.items() if struct in kept}

    def refuse_self_containment(self) -> None:
        """Raises if a struct now contains itself, as when each of two sources holds by value a
        struct that only the other defines."""
        held: dict[str, list[str]] = {}
        pending = list(self.completers)
        for name in pending:
            if name not in held:
                body = self.structs[name].body
                held[name] = held_by_value(parse_type(body)) if TYPE_SIGIL in body else []
                pending += held[name]
        try:
            TopologicalSorter(held).prepare()
        except CycleError as found:
            cycle = [self.structs[name] for name in found.args[1][1:]]
            notes = [
                f"`{plain(each.name)}` is `{shown(each.body)}` in {source or 'the destination'}"
                for each in cycle[:_MOST_NOTES]
                for source in [self.completers.get(each.name, each.provenance.source)]
            ]
            message = f"once linked, the struct `{plain(cycle[0].name)}` would contain itself"
            advice = "these are different types with one name: rename one of them"
            raise failure("recursive-struct", message, notes=notes, help=advice) from None

    def define(self, struct: Struct, format: str, members: list[Struct]) -> None:
        struct.format, struct.members = format, members
        self.by_format[struct.stem, format].append(struct)
        self.by_members.setdefault((struct.stem, format, *members), struct)


class StructMap:
    """Maps one source's structs to the destination's."""

    def __init__(
        self, table: StructTable, types: Mapping[str, str], provenance: Provenance, log: Log
    ) -> None:
        self._table, self._types, self._provenance, self._log = table, types, provenance, log
        self.mapped: dict[str, Struct] = {}
        self._unmatched: set[str] = set()  # structs that merge with none of the same stem
        self._mismatches: set[tuple[str, Struct]] = set()
        self._pending: list[tuple[str, bool]] = []  # a struct, and whether its members are done

    def map_unchanged(self) -> None:
        """Adds every struct under its own name. This is for the destination's own content."""
        self.mapped = {name: self._table.add(name, self._provenance) for name in self._types}
        for name, body in self._types.items():
            format, members = _split_type(body)
            self._table.define(self.mapped[name], format, [self.mapped[each] for each in members])

    def is_mapped(self, type_text: str) -> bool:
        """Whether all the structs that the type mentions are mapped."""
        return all(map(self.mapped.__contains__, _split_type(type_text)[1]))

    def unify(self, our_type: str, their_type: str, theirs: "StructMap", symbol: str) -> None:
        """Merges the structs that correspond in two types of one symbol, if all of them can."""
        our_format, our_names = _split_type(our_type)
        their_format, their_names = _split_type(their_type)
        if our_format != their_format:  # perhaps only in their spacing
            our_format, their_format = (
                _split_type(parse_type(t).text)[0] for t in (our_type, their_type)
            )
        if our_format == their_format:
            theirs.map_structs(their_names)
            pairs = zip(our_names, map(theirs.mapped.__getitem__, their_names), strict=True)
            reason = f"they meet in the type of `{plain(symbol)}`"
            self._merge(self._match(pairs, same_names=False), reason)
            self.map_structs(())  # maps the members of any opaque struct that now has a body

    def map_structs(self, names: Iterable[str]) -> None:
        """Maps these structs, and all that they mention."""
        self._pending += reversed([(name, False) for name in names if name not in self.mapped])
        while self._pending:
            name, members_are_done = self._pending.pop()
            if members_are_done:
                self._create(name)
            elif not (name in self.mapped or name in self._unmatched or self._merge_by_name(name)):
                self._unmatched.add(name)
                self._define_after_members(name)

    def name_of(self, name: str) -> str:
        if name not in self.mapped:
            self.map_structs([name])
        return self.mapped[name].name

    def in_destination(self, type_text: str) -> str:
        if TYPE_SIGIL not in type_text:
            return type_text
        format, names = _split_type(type_text)
        return format % tuple(map(self.name_of, names))

    def _merge_by_name(self, name: str) -> bool:
        table, base, format = self._table, _stem(name), _split_type(self._types[name])[0]
        if base not in table.by_stem:
            return False
        if format == OPAQUE:
            candidates = [table.by_stem[base]]
        else:
            candidates = table.by_format.get((base, format), [])[:_MOST_CANDIDATES]
            candidates += table.by_format.get((base, OPAQUE), [])[:1]
        matches = (self._match([(name, struct)], same_names=True) for struct in candidates)
        return self._merge(next(filter(None, matches), None), _BY_NAME)

    def _merge(self, matches: dict[str, Struct] | None, reason: str) -> bool:
        if matches is None:
            return False
        self.mapped.update(matches)
        for name, struct in matches.items():
            completes = struct.format == OPAQUE and self._types[name] != OPAQUE
            self._record("completed" if completes else "merged", name, struct, reason)
            if completes:
                self._table.by_format[struct.stem, OPAQUE].remove(struct)
                self._table.completers[struct.name] = self._provenance.source
                struct.format = None
                self._define_after_members(name)
        return True

    def _define_after_members(self, name: str) -> None:
        self._pending.append((name, True))
        self._pending += [(member, False) for member in reversed(_split_type(self._types[name])[1])]

    def _match(
        self, pairs: Iterable[tuple[str, Struct]], *, same_names: bool
    ) -> dict[str, Struct] | None:
        """All the pairs that must merge if `pairs` are to merge, or None if some pair cannot."""
        mapped, types = self.mapped, self._types
        assumed: dict[str, Struct] = {}
        completed: set[Struct] = set()
        parents: dict[str, str | None] = {}
        # The members of each assumed pair, with that pair's name.
        pending: list[tuple[Iterable[tuple[str, Struct]], str | None]] = [(pairs, None)]
        for members, parent in pending:
            for name, struct in members:
                known = mapped.get(name) or assumed.get(name)
                if known is struct:
                    continue
                format, names = _split_type(types[name])
                if (
                    known
                    or (same_names and _stem(name) != struct.stem)
                    or name in self._unmatched
                    or (name, struct) in self._mismatches
                ):
                    self._note_mismatch(parent, parents, assumed)
                    return None
                assumed[name], parents[name] = struct, parent
                if format == OPAQUE:
                    continue
                if format == struct.format:
                    pending.append((zip(names, struct.members), name))  # noqa: B905 (speed)
                elif struct.format == OPAQUE and struct not in completed:
                    completed.add(struct)
                else:
                    self._note_mismatch(parent, parents, assumed)
                    return None
        return assumed

    def _note_mismatch(
        self, name: str | None, parents: dict[str, str | None], assumed: dict[str, Struct]
    ) -> None:
        """Remembers that the pairs which led to a mismatch cannot merge either."""
        while name is not None:
            self._mismatches.add((name, assumed[name]))
            name = parents[name]

    def _create(self, name: str) -> None:
        format, names = _split_type(self._types[name])
        # A member that is still unmapped leads back here; it gets its name now and its body later.
        members = [self.mapped.get(member) or self._add(member) for member in names]
        twin = self._table.by_members.get((_stem(name), format, *members))
        if twin and twin.format == format and name not in self.mapped:
            self.mapped[name] = twin
            self._record("merged", name, twin, _BY_NAME)
        else:
            self._table.define(self.mapped.get(name) or self._add(name), format, members)

    def _add(self, name: str) -> Struct:
        struct = self.mapped[name] = self._table.add(name, self._provenance)
        if struct.name != name:
            self._record("renamed", name, struct, "a different type has its name")
        return struct

    def _record(
        self, action: Literal["merged", "completed", "renamed"], name: str, to: Struct, reason: str
    ) -> None:
        if not self._log.keeps_events:
            return
        names = plain(name), plain(to.name)
        fields = action, *names, *self._provenance, reason, *to.provenance, to.first_name
        self._log.events.append(TypeMapped._make(fields))


@lru_cache(maxsize=1 << 15)
def _split_type(type_text: str) -> tuple[str, tuple[str, ...]]:
    """Splits `{ §a*, i8 }` into the format `{ %s*, i8 }` and the structs that it mentions."""
    parts = split_at(type_text, TYPE_SIGIL)
    names = tuple([part for part in parts[1::2] if part[0] == TYPE_SIGIL])
    format = ["%s" if part[:1] == TYPE_SIGIL else part.replace("%", "%%") for part in parts]
    return "".join(format), names


@lru_cache(maxsize=1 << 14)
def _stem(name: str) -> str:
    """Unnamed structs all count as having one name."""
    return TYPE_SIGIL if is_numbered(name) else stem(name)
