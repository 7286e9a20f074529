"""A module's table of metadata nodes, each of which is decoded when it is first looked up."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping

from linkplan.bitcode.reading.abbreviations import Record
from linkplan.bitcode.reading.debug_fields import word_names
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
        self._texts = tables.node_texts

    def __getitem__(self, name: str) -> str:
        text = self._texts.get(name)
        if text is None:
            with self._tables.lock, self._tables.faults:
                scope, record = self._find(name)
                text = scope.spell(record) if record else self._texts.get(name)
            if text is None:
                raise KeyError(name)
            self._texts[name] = text
        return text

    def __iter__(self) -> Iterator[str]:
        with self._tables.lock, self._tables.faults:
            numbers = list(self._module.numbers())
        yield from (f"!{number}" for number in numbers)
        for function in self._functions:
            function()
            yield from (f"!{number}" for number in function.metadata.numbers())
            yield from function.location_names()

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __bool__(self) -> bool:
        return bool(self._module.named) or any(True for _ in self)

    def odr_key(self, name: str) -> str:
        """A debug type's tag and identifier, after a `?` if it is only declared. Otherwise "".

        That decides which of a type's copies a link keeps, and takes none of its text.
        """
        with self._tables.lock, self._tables.faults:
            scope, record = self._find(name)
            if not record or record[0] != _COMPOSITE.code or not record[_IDENTIFIER]:
                return ""
            tag = word_names(dwarf.TAGS, scope.version)[record[_TAG]]
            mark = "?" if record[_FLAGS] & _ONLY_DECLARES else ""
            return f"{mark}{tag} {scope.strings[record[_IDENTIFIER]]}"

    def _find(self, name: str) -> tuple[MetadataScope, Record | None]:
        scope, digits = self._module, name[1:]
        if name[:1] != "!" or not digits.isdecimal():
            return scope, None
        number = int(digits)
        if index := bisect_right(self._functions.first_numbers, number):
            function = self._functions[index - 1]
            function()
            scope = function.metadata
        return scope, scope.record_of(number)
