"""The records of variables, functions, aliases and ifuncs, as Symbols."""

from collections.abc import Iterator
from functools import cache

from linkplan.bitcode.reading.constants import Value
from linkplan.bitcode.reading.faults import FAULTS, Malformed, refuse_fields_past
from linkplan.bitcode.reading.fields import (
    ALIGNMENTS,
    LINKAGE_NAMES,
    calling_convention,
    optional_word,
    set_bits,
    word,
)
from linkplan.bitcode.reading.function import Functions
from linkplan.bitcode.reading.metadata import MetadataScope
from linkplan.bitcode.reading.tables import Header, Tables
from linkplan.bitcode.reading.upgrades import with_three_fields
from linkplan.bitcode.records import ModuleCode, Record
from linkplan.diagnostics import Place
from linkplan.ir.module import LOCAL_LINKAGES, Symbol
from linkplan.ir.names import escape
from linkplan.ir.tables import keywords
from linkplan.ir.types import Type
from linkplan.memo import Memo

_SIZES = {
    ModuleCode.VARIABLE: 21,
    ModuleCode.FUNCTION: 22,
    ModuleCode.ALIAS: 14,
    ModuleCode.IFUNC: 11,
}
_FUNCTION_ADDRESS_SPACE = 19
_NOT_EXPRESSIONS = ("@", "null", "undef", "poison", "dso_local_equivalent", "no_cfi", "ptrauth")


def symbol_values(tables: Tables, header: Header) -> Iterator[Value]:
    def pointer(key: tuple[int, int]) -> Type:
        return tables.type_table.pointer(tables.types[key[0]], key[1])

    keys = [
        (record[3], _function_space(tables, record))
        if record[0] == ModuleCode.FUNCTION
        else (record[3], record[4] >> 2 if record[0] == ModuleCode.VARIABLE else record[4])
        for record in header.symbols
    ]
    return zip(map(Memo(pointer).__getitem__, keys), header.names, strict=True)


class SymbolDecoder:
    """Call it with a name, for that symbol's header."""

    def __init__(
        self, tables: Tables, header: Header, functions: Functions, metadata: MetadataScope
    ) -> None:
        self._tables = tables
        self._header = header
        self._functions = functions
        self._metadata = metadata
        self._origin = Place(tables.faults.name)

    def __call__(self, name: str) -> Symbol:
        value_id = self._header.value_ids[name]
        record = self._header.symbols[value_id]
        try:
            pairs = self._metadata.of_globals.get(value_id)
            attachments = self._metadata.attachments(pairs) if pairs else ""
            if record[0] == ModuleCode.FUNCTION:
                return self._function(name, value_id, record, attachments)
            if record[0] == ModuleCode.VARIABLE:
                return self._variable(name, record, attachments)
            return self._indirect(name, record, attachments)
        except FAULTS as fault:
            raise self._tables.faults.error_for(fault) from fault

    def _variable(self, name: str, record: Record, attachments: str) -> Symbol:
        (
            _, _, _, type_id, packed, initializer, linkage_code, alignment, section,
            visibility_code, thread_local, unnamed_addr, externally_initialized, dll_storage,
            comdat, attributes, dso_local, partition, partition_size, sanitizer, code_model,
        ) = _padded(record)  # fmt: skip
        tables, header = self._tables, self._header
        linkage, visibility, storage, says_local = _binding(
            linkage_code, visibility_code, dll_storage, dso_local
        )
        extras = [f'code_model "{word(keywords.CODE_MODELS, code_model)}"'] if code_model else []
        if sanitizer:
            extras += set_bits(keywords.SANITIZER_FLAGS, sanitizer)
        content = "" if initializer else None
        if initializer and (linkage == "appending" or tables.values.is_small(initializer - 1)):
            content = tables.values.text(initializer - 1)
        symbol = Symbol(
            name,
            "variable",
            self._origin,
            content,
            tables.types[type_id].text,
            linkage,
            says_local,
            visibility,
            storage,
            thread_local=optional_word(keywords.THREAD_LOCAL, thread_local),
            unnamed_addr=optional_word(keywords.UNNAMED_ADDR, unnamed_addr),
            address_space=packed >> 2 or None,
            externally_initialized=bool(externally_initialized),
            constant=bool(packed & 1),
            attributes=tables.attributes.lists[attributes].function[1:],
            section=header.sections[section],
            partition=self._quoted(partition, partition_size) if partition_size else "",
            comdat=header.comdat_names[comdat],
            alignment=ALIGNMENTS[alignment],
            extras=", ".join(extras),
            attachments=attachments,
        )
        return (
            with_three_fields(symbol, tables.types[type_id]) if linkage == "appending" else symbol
        )

    def _function(self, name: str, value_id: int, record: Record, attachments: str) -> Symbol:
        (
            _, _, _, type_id, convention, declares, linkage_code, attributes_id, alignment, section,
            visibility_code, collector, unnamed_addr, prologue, dll_storage, comdat, prefix,
            personality, dso_local, _, partition, partition_size,
        ) = _padded(record)  # fmt: skip
        tables, header = self._tables, self._header
        linkage, visibility, storage, says_local = _binding(
            linkage_code, visibility_code, dll_storage, dso_local
        )
        signature = tables.types[type_id]
        if signature.kind != "function":
            raise Malformed("a function has no function type")
        attributes = tables.attributes.lists[attributes_id]
        if tables.needs_upgrades:
            attributes = attributes.for_convention(convention)
        group = attributes.function[1:]
        if group and name.startswith("@llvm."):
            group = tables.attributes.of_intrinsic(group)
        parameters = [
            type.text + attributes.on_parameter(index, type)
            for index, type in enumerate(signature.parts[1:])
        ]
        body = None if declares else self._functions.of_value(value_id)
        if body:
            parameters = list(map("{} {}".format, parameters, body.argument_names()))
        elif upgrade := tables.old_intrinsics.get(name):
            parameters = upgrade.parameters(parameters)
        if signature.is_variadic:
            parameters.append("...")
        extras = [f"gc {header.collectors[collector]}"] if collector else []
        if prefix or prologue or personality:
            operands = {"prefix": prefix, "prologue": prologue, "personality": personality}
            extras += [f"{key} {tables.values.typed(n - 1)}" for key, n in operands.items() if n]
        result, space = signature.parts[0], _function_space(tables, record)
        head = calling_convention(convention, tables.version) + attributes.on_result(result)
        return Symbol(
            name,
            "function",
            self._origin,
            None if declares else "",
            f"{head} {result.text}"[1:],
            linkage,
            says_local,
            visibility,
            storage,
            unnamed_addr=optional_word(keywords.UNNAMED_ADDR, unnamed_addr),
            address_space=space if space or tables.program_space else None,
            parameters=", ".join(parameters),
            attributes=group,
            section=header.sections[section],
            partition=self._quoted(partition, partition_size) if partition_size else "",
            comdat=header.comdat_names[comdat],
            alignment=ALIGNMENTS[alignment],
            extras=" ".join(extras),
            attachments=body.attachments() if body else attachments,
        )

    def _indirect(self, name: str, record: Record, attachments: str) -> Symbol:
        record = _padded(record)
        code, _, _, type_id, _, target, linkage_code, visibility_code = record[:8]
        is_alias = code == ModuleCode.ALIAS
        dll_storage, thread_local, unnamed_addr = record[8:11] if is_alias else (0, 0, 0)
        dso_local, partition, partition_size = record[-3:]
        linkage, visibility, storage, says_local = _binding(
            linkage_code, visibility_code, dll_storage, dso_local
        )
        pointer, text = self._tables.values[target]
        return Symbol(
            name,
            "alias" if is_alias else "ifunc",
            self._origin,
            content=f"{pointer.text} {text}" if text.startswith(_NOT_EXPRESSIONS) else text,
            type=self._tables.types[type_id].text,
            linkage=linkage,
            dso_local=says_local,
            visibility=visibility,
            dll_storage=storage,
            thread_local=optional_word(keywords.THREAD_LOCAL, thread_local),
            unnamed_addr=optional_word(keywords.UNNAMED_ADDR, unnamed_addr),
            partition=self._quoted(partition, partition_size) if partition_size else "",
            attachments=attachments,
        )

    def _quoted(self, offset: int, size: int) -> str:
        return f'"{escape(self._header.string(offset, size))}"'


def _function_space(tables: Tables, record: Record) -> int:
    is_stated = len(record) > _FUNCTION_ADDRESS_SPACE
    return record[_FUNCTION_ADDRESS_SPACE] if is_stated else tables.program_space


def _padded(record: Record) -> Record:
    size = _SIZES[record[0]]
    if len(record) > size:
        refuse_fields_past(size, record, "symbol record")
    return record[:size] + (0,) * (size - len(record))


@cache
def _binding(
    linkage_code: int, visibility_code: int, dll_storage: int, dso_local: int
) -> tuple[str, str, str, bool]:
    """The first three as words, and whether `dso_local` is printed, not being implied."""
    linkage = LINKAGE_NAMES[linkage_code]
    if linkage in LOCAL_LINKAGES:  # LLVM once let these have the others too, to no effect
        return linkage, "", "", False
    visibility = optional_word(keywords.VISIBILITIES, visibility_code)
    says_local = bool(dso_local) and not (visibility and linkage != "extern_weak")
    return linkage, visibility, optional_word(keywords.DLL_STORAGE, dll_storage), says_local
