"""A module's table of metadata nodes, each of which is decoded when it is first looked up."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping

from linkplan.bitcode.reading.abbreviations import Record
from linkplan.bitcode.reading.debug_fields import word_names
from linkplan.bitcode.reading.faults import FAULTS
from linkplan.bitcode.reading.function import Functions
from linkplan.bitcode.reading.metadata import MetadataScope
from linkplan.bitcode.reading.tables import Tables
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
        if text := self._texts.get(name):
            return text
        found = self._met.get(name) or self._find(name)
        if found is None:
            return self._texts[name]  # a debug location, now that its function is decoded
        try:
            text = self._texts[name] = found[0].spell(found[1])
        except FAULTS as fault:
            raise self._tables.faults.error_for(fault) from fault
        return text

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

    def decoded_locations(self) -> dict[str, str]:
        """Those of the bodies that are decoded so far. They are most of the nodes."""
        return {name: text for name, text in self._texts.items() if text.startswith("!DILocation")}

    def odr_key(self, name: str) -> str:
        """A debug type's tag and identifier, after a `?` if it is only declared. Otherwise "".

        That decides which of a type's copies a link keeps, and takes none of its text.
        """
        found = self._met.get(name) or (name not in self._texts and self._find(name))
        if not found or found[1][0] != _COMPOSITE.code:
            return ""
        scope, record = found
        with self._tables.faults:
            if not record[_IDENTIFIER]:
                return ""
            tag = word_names(dwarf.TAGS, scope.version)[record[_TAG]]
            mark = "?" if record[_FLAGS] & _ONLY_DECLARES else ""
            return f"{mark}{tag} {scope.strings[record[_IDENTIFIER]]}"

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
