"""The records of variables, functions, aliases and ifuncs, as Symbols."""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

from linkplan.bitcode.reading import keywords
from linkplan.bitcode.reading.abbreviations import Record
from linkplan.bitcode.reading.faults import Malformed, known, refuse_fields_past
from linkplan.bitcode.reading.function import Function
from linkplan.bitcode.reading.metadata import MetadataScope
from linkplan.bitcode.reading.tables import Tables
from linkplan.bitcode.reading.types import Type
from linkplan.diagnostics import Place
from linkplan.ir.module import LOCAL_LINKAGES, Symbol
from linkplan.ir.names import escape, spell_bytes

VARIABLE, FUNCTION, ALIAS, IFUNC = 7, 8, 14, 18
PRINTED_ORDER = {VARIABLE: 0, ALIAS: 1, IFUNC: 2, FUNCTION: 3}

_SIZES = {VARIABLE: 21, FUNCTION: 22, ALIAS: 14, IFUNC: 11}
_NOT_EXPRESSIONS = ("@", "null", "undef", "poison", "dso_local_equivalent", "no_cfi", "ptrauth")


class Strings(NamedTuple):
    """What symbols refer to. Index 0 of each list is "", for none."""

    table: str
    sections: list[str]
    collectors: list[str]
    comdats: list[str]

    def at(self, offset: int, size: int) -> str:
        if offset + size > len(self.table):
            raise Malformed("a name lies outside the string table")
        return self.table[offset : offset + size]

    def quoted(self, offset: int, size: int) -> str:
        return f'"{escape(self.at(offset, size))}"' if size else ""


class SymbolRecords:
    """They are the module's first values, in the order of their records."""

    def __init__(self, tables: Tables, records: list[Record], strings: Strings) -> None:
        self._tables = tables
        self._strings = strings
        self._origin = Place(tables.faults.name)
        self._records = list(map(_padded, records))
        self._order = sorted(range(len(records)), key=lambda at: PRINTED_ORDER[records[at][0]])
        self._names = [""] * len(records)
        unnamed = count()
        for value_id in self._order:
            raw = strings.at(*records[value_id][1:3])
            self._names[value_id] = spell_bytes("@", raw) if raw else f"@{next(unnamed)}"
        if len(set(self._names)) != len(records):
            raise Malformed("two symbols have one name")

    def values(self) -> Iterator[tuple[Type, str]]:
        tables = self._tables
        for record, name in zip(self._records, self._names, strict=True):
            code = record[0]
            space = record[4] >> 2 if code == VARIABLE else record[19 if code == FUNCTION else 4]
            yield tables.type_table.pointer(tables.types[record[3]], space), name

    def defined_functions(self) -> dict[int, Type]:
        """By value id, in the order of their blocks."""
        return {
            value_id: self._tables.types[record[3]]
            for value_id, record in enumerate(self._records)
            if record[0] == FUNCTION and not record[5]
        }

    def symbols(self, bodies: dict[int, Function], metadata: MetadataScope) -> dict[str, Symbol]:
        symbols = {}
        for value_id in self._order:
            record, name = self._records[value_id], self._names[value_id]
            pairs = metadata.of_globals.get(value_id)
            attached = metadata.attachments(pairs) if pairs else ""
            if record[0] == FUNCTION:
                symbols[name] = self._function(name, record, bodies.get(value_id), attached)
            elif record[0] == VARIABLE:
                symbols[name] = self._variable(name, record, attached)
            else:
                symbols[name] = self._indirect(name, record, attached)
        return symbols

    def _variable(self, name: str, record: Record, attachments: str) -> Symbol:
        (
            _, _, _, type_id, packed, initializer, linkage_code, alignment, section,
            visibility_code, thread_local, unnamed_addr, externally_initialized, dll_storage,
            comdat, attributes, dso_local, partition, partition_size, sanitizer, code_model,
        ) = record  # fmt: skip
        tables, strings = self._tables, self._strings
        linkage, visibility, says_local = _binding(linkage_code, visibility_code, dso_local)
        extras = []
        if code_model:
            extras.append(f'code_model "{known(keywords.CODE_MODELS, code_model, "code model")}"')
        if sanitizer:
            extras += keywords.set_bits(sanitizer, keywords.SANITIZER_FLAGS, "sanitizer flags")
        return Symbol(
            name,
            "variable",
            self._origin,
            content=tables.values[initializer - 1][1] if initializer else None,
            type=tables.types[type_id].text,
            linkage=linkage,
            dso_local=says_local,
            visibility=visibility,
            dll_storage=keywords.DLL_STORAGE[dll_storage],
            thread_local=keywords.THREAD_LOCAL[thread_local],
            unnamed_addr=keywords.UNNAMED_ADDR[unnamed_addr],
            address_space=packed >> 2 or None,
            externally_initialized=bool(externally_initialized),
            constant=bool(packed & 1),
            attributes=tables.attributes.lists[attributes].function[1:],
            section=strings.sections[section],
            partition=strings.quoted(partition, partition_size),
            comdat=strings.comdats[comdat],
            alignment=keywords.ALIGNMENTS[alignment],
            extras=", ".join(extras),
            attachments=attachments,
        )

    def _function(
        self, name: str, record: Record, body: Function | None, attachments: str
    ) -> Symbol:
        (
            _, _, _, type_id, convention, _, linkage_code, attributes_id, alignment, section,
            visibility_code, collector, unnamed_addr, prologue, dll_storage, comdat, prefix,
            personality, dso_local, space, partition, partition_size,
        ) = record  # fmt: skip
        tables, strings = self._tables, self._strings
        linkage, visibility, says_local = _binding(linkage_code, visibility_code, dso_local)
        signature = tables.types[type_id]
        if signature.kind != "function":
            raise Malformed("a function has no function type")
        attributes, result, by_position = tables.attributes.lists[attributes_id]
        group = attributes.lstrip()
        if group and name.startswith("@llvm."):
            group = tables.attributes.of_intrinsic(group)
        parameters = [
            type.text + by_position.get(index, "") for index, type in enumerate(signature.parts[1:])
        ]
        if body:
            parameters = list(map("{} {}".format, parameters, body.argument_names()))
        if signature.flag:
            parameters.append("...")
        extras = [f"gc {strings.collectors[collector]}"] if collector else []
        if prefix or prologue or personality:
            operands = {"prefix": prefix, "prologue": prologue, "personality": personality}
            extras += [f"{word} {tables.values.typed(n - 1)}" for word, n in operands.items() if n]
        head = keywords.calling_convention(convention, tables.version) + result
        return Symbol(
            name,
            "function",
            self._origin,
            content=body,
            type=f"{head} {signature.parts[0].text}"[1:],
            linkage=linkage,
            dso_local=says_local,
            visibility=visibility,
            dll_storage=keywords.DLL_STORAGE[dll_storage],
            unnamed_addr=keywords.UNNAMED_ADDR[unnamed_addr],
            address_space=space if space or tables.program_space else None,
            parameters=", ".join(parameters),
            attributes=group,
            section=strings.sections[section],
            partition=strings.quoted(partition, partition_size),
            comdat=strings.comdats[comdat],
            alignment=keywords.ALIGNMENTS[alignment],
            extras=" ".join(extras),
            attachments=body.attachments() if body else attachments,
        )

    def _indirect(self, name: str, record: Record, attachments: str) -> Symbol:
        code, _, _, type_id, _, target, linkage_code, visibility_code = record[:8]
        dll_storage, thread_local, unnamed_addr = record[8:11] if code == ALIAS else (0, 0, 0)
        dso_local, partition, partition_size = record[-3:]
        linkage, visibility, says_local = _binding(linkage_code, visibility_code, dso_local)
        pointer, text = self._tables.values[target]
        return Symbol(
            name,
            "alias" if code == ALIAS else "ifunc",
            self._origin,
            content=f"{pointer.text} {text}" if text.startswith(_NOT_EXPRESSIONS) else text,
            type=self._tables.types[type_id].text,
            linkage=linkage,
            dso_local=says_local,
            visibility=visibility,
            dll_storage=keywords.DLL_STORAGE[dll_storage],
            thread_local=keywords.THREAD_LOCAL[thread_local],
            unnamed_addr=keywords.UNNAMED_ADDR[unnamed_addr],
            partition=self._strings.quoted(partition, partition_size),
            attachments=attachments,
        )


def _padded(record: Record) -> Record:
    size = _SIZES[record[0]]
    if len(record) > size:
        refuse_fields_past(size, record, "symbol record")
    return record[:size] + (0,) * (size - len(record))


def _binding(linkage_code: int, visibility_code: int, dso_local: int) -> tuple[str, str, bool]:
    """The linkage, the visibility, and whether `dso_local` is printed, not being implied."""
    linkage = known(keywords.LINKAGES, linkage_code, "linkage")
    visibility = keywords.VISIBILITIES[visibility_code]
    implied = linkage in LOCAL_LINKAGES or (visibility and linkage != "extern_weak")
    return linkage, visibility, bool(dso_local) and not implied
