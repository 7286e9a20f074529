"""A module's table of metadata nodes, each of which is decoded when it is first looked up."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from itertools import filterfalse

from linkplan.bitcode.reading.abbreviations import Record
from linkplan.bitcode.reading.debug_fields import word_names
from linkplan.bitcode.reading.function import Functions
from linkplan.bitcode.reading.metadata import MetadataScope
from linkplan.bitcode.reading.tables import Tables
from linkplan.ir.scanning.references import SEPARATOR
from linkplan.ir.tables import dwarf
from linkplan.ir.tables.debug_info import NODE_KINDS

_COMPOSITE = NODE_KINDS["DICompositeType"]
_TAG, _FLAGS, _IDENTIFIER = (_COMPOSITE.fields[n].position for n in ("tag", "flags", "identifier"))
_ONLY_DECLARES = dwarf.FLAGS.codes["DIFlagFwdDecl"]


class Nodes(Mapping[str, str]):
    """Iterating decodes all the function bodies."""

    def __init__(self, tables: Tables, module: MetadataScope, functions: Functions) -> None:
        self._tables = tables
        self._module = module
        self._functions = functions
        self._met = tables.nodes_met
        self._texts = tables.node_texts

    def __getitem__(self, name: str) -> str:
        if name not in self._texts:
            self._texts[name] = self.marked_texts([name])[0]
        return self._texts[name].replace(SEPARATOR, "")

    def __iter__(self) -> Iterator[str]:
        with self._tables.faults:
            names = self._module.names()
        yield from names
        for function in self._functions:
            function()
            yield from function.metadata.names()
            yield from function.location_names()

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __bool__(self) -> bool:
        return bool(self._module.named) or any(True for _ in self)

    def marked_texts(self, names: Sequence[str]) -> list[str]:
        """With a separator on each side of each reference."""
        self._meet(names)
        met, known = self._met, self._texts.get
        with self._tables.faults:
            return [known(name) or MetadataScope.spell(*met[name]) for name in names]

    def odr_keys(self, names: Sequence[str]) -> dict[str, str]:
        """Of the debug types among these: tag and identifier, after a `?` if only declared.

        That decides which of a type's copies a link keeps, and takes none of its text.
        """
        self._meet(names)
        keys, met, composite = {}, self._met, _COMPOSITE.code
        with self._tables.faults:
            for name in [n for n in filter(met.__contains__, names) if met[n][1][0] == composite]:
                scope, record = met[name]
                if record[_IDENTIFIER]:
                    tag = word_names(dwarf.TAGS, scope.version)[record[_TAG]]
                    mark = "?" if record[_FLAGS] & _ONLY_DECLARES else ""
                    keys[name] = f"{mark}{tag} {scope.strings[record[_IDENTIFIER]]}"
        return keys

    def _meet(self, names: Sequence[str]) -> None:
        others = filterfalse(self._texts.__contains__, names)
        for name in filterfalse(self._met.__contains__, others):
            if not self._find(name) and name not in self._texts:
                raise KeyError(name)

    def _find(self, name: str) -> tuple[MetadataScope, Record] | None:
        """A node that nothing decoded so far has mentioned."""
        if name[:1] != "!" or not name[1:].isdecimal():
            return None
        scope, number = self._module, int(name[1:])
        with self._tables.faults:
            if index := bisect_right(self._functions.first_numbers, number):
                function = self._functions[index - 1]
                function()
                scope = function.metadata
            scope.meet(number)
        return self._met.get(name)
