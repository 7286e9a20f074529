"""A module's table of metadata nodes, each of which is decoded when it is first looked up."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import filterfalse

from linkplan.bitcode.reading.debug_info import word_names
from linkplan.bitcode.reading.function import FunctionBlocks
from linkplan.bitcode.reading.metadata import MetadataScope
from linkplan.bitcode.reading.tables import Tables
from linkplan.bitcode.records import Record
from linkplan.ir.metadata.nodes import Nodes
from linkplan.ir.scanning.references import SEPARATOR
from linkplan.ir.tables import dwarf
from linkplan.ir.tables.debug_info import NODE_KINDS

_COMPOSITE = NODE_KINDS["DICompositeType"]
_TAG, _FLAGS, _IDENTIFIER = (_COMPOSITE.fields[n].position for n in ("tag", "flags", "identifier"))
_ONLY_DECLARES = dwarf.FLAGS.codes["DIFlagFwdDecl"]


class BitcodeNodes(Nodes):
    """Iterating decodes all the function bodies."""

    def __init__(self, tables: Tables, module: MetadataScope, functions: FunctionBlocks) -> None:
        super().__init__()
        self._tables = tables
        self._module = module
        self._functions = functions
        self._met = module.met
        self._locations = module.locations  # those of the bodies that are decoded so far, marked
        self._looked_up: dict[str, str] = {}

    def __getitem__(self, name: str) -> str:
        if name not in self._looked_up:
            self._looked_up[name] = self.marked([name])[0].replace(SEPARATOR, "")
        return self._looked_up[name]

    def __iter__(self) -> Iterator[str]:
        with self._tables.faults:
            names = self._module.names()
        yield from names
        for function in self._functions:
            function()
            yield from function.metadata.names()
            yield from function.location_names()

    def table(self) -> dict[str, str]:
        names = list(self)
        texts = (text.replace(SEPARATOR, "") for text in self.marked(names))
        return dict(zip(names, texts, strict=True))

    def _names_so_far(self) -> list[str]:
        self.templates.update(self._locations)  # most nodes of a body, and never a debug type
        with self._tables.faults:
            scopes = [self._module, *(function.metadata for function in self._functions)]
            return [name for scope in scopes for name in scope.names()]

    def marked(self, names: Sequence[str]) -> list[str]:
        known, met, find = self._locations.get, self._met, self._find
        texts = []
        with self._tables.faults:
            for name in names:
                if not (text := known(name)):
                    # To let go of each record at once keeps the memory in use small, and so quick.
                    found = met.pop(name, None) or find(name)
                    text = found[0].node_text(found[1]) if found else known(name, "")
                texts.append(text)
        if not all(texts):
            raise KeyError(names[texts.index("")])
        return texts

    def possible_types(self) -> list[str]:
        with self._tables.faults:
            scopes = [self._module, *(function.loaded_metadata() for function in self._functions)]
            return [name for scope in scopes for name in scope.names_with_code(_COMPOSITE.code)]

    def type_keys(self, names: Sequence[str]) -> dict[str, str]:
        """From the records alone, since most of a C++ file's types lose to an earlier file's."""
        keys, met, composite = {}, self._met.get, _COMPOSITE.code
        with self._tables.faults:
            for name in filterfalse(self._locations.__contains__, names):
                found = met(name) or self._find(name)
                if not found or found[1][0] != composite:
                    continue
                scope, record = found
                if record[_IDENTIFIER]:
                    tag = word_names(dwarf.TAGS, scope.version)[record[_TAG]]
                    prefix = "?" if record[_FLAGS] & _ONLY_DECLARES else ""
                    keys[name] = f"{prefix}{tag} {scope.strings[record[_IDENTIFIER]]}"
        return keys

    def _find(self, name: str) -> tuple[MetadataScope, Record] | None:
        """A node that nothing decoded so far has mentioned."""
        if name[:1] != "!" or not name[1:].isdecimal():
            return None
        scope, number = self._module, int(name[1:])
        with self._tables.faults:
            if index := bisect_right(self._functions.first_numbers, number):
                function = self._functions[index - 1]
                scope = function.loaded_metadata()
                if number >= scope.next_number:  # it may be the location of an instruction
                    function()
            return scope.node(number)
