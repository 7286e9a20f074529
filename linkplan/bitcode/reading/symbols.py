"""The records of variables, functions, aliases and ifuncs, as Symbols."""

from functools import cache
from types import SimpleNamespace
from typing import Any

from linkplan.bitcode.layouts import SYMBOL_FIELDS, SYMBOL_KINDS
from linkplan.bitcode.reading.faults import FAULTS, Malformed, refuse_fields_past
from linkplan.bitcode.reading.fields import (
    ALIGNMENTS,
    LINKAGE_NAMES,
    calling_convention,
    optional_word,
    set_bits,
    word,
)
from linkplan.bitcode.reading.function import FunctionBlocks
from linkplan.bitcode.reading.metadata import MetadataScope
from linkplan.bitcode.reading.tables import Tables
from linkplan.bitcode.reading.upgrades import with_three_fields
from linkplan.bitcode.records import Record, VariableFlag
from linkplan.diagnostics import Place
from linkplan.ir.module import LOCAL_LINKAGES, Symbol
from linkplan.ir.names import escape
from linkplan.ir.tables import keywords
from linkplan.ir.types import Type

_NOT_EXPRESSIONS = ("@", "null", "undef", "poison", "dso_local_equivalent", "no_cfi", "ptrauth")

# For each kind of record, the position of each field. A record is padded with zeros, and the last
# of those stands for any field that its kind lacks, such as a function's `thread_local`.
_LACKING = {name: -1 for names in SYMBOL_FIELDS.values() for name in names}
_PADDING = (0,) * len(_LACKING)
_POSITIONS = {
    code: SimpleNamespace(**_LACKING | {name: position for position, name in enumerate(names)})
    for code, names in SYMBOL_FIELDS.items()
}


class SymbolDecoder:
    """Call it with a name, for that symbol's header."""

    def __init__(self, tables: Tables, functions: FunctionBlocks, metadata: MetadataScope) -> None:
        self._tables = tables
        self._functions = functions
        self._metadata = metadata
        self._origin = Place(tables.faults.name)

    def __call__(self, name: str) -> Symbol:
        value_id = self._tables.module.value_ids[name]
        try:
            return self._symbol(name, value_id)
        except FAULTS as fault:
            raise self._tables.faults.error_for(fault) from fault

    def _symbol(self, name: str, value_id: int) -> Symbol:
        module = self._tables.module
        record = module.symbols[value_id]
        kind, at = SYMBOL_KINDS[record[0]], _POSITIONS[record[0]]
        if len(record) > (size := len(SYMBOL_FIELDS[record[0]])):
            refuse_fields_past(size, record, "symbol record")
        record += _PADDING
        type = self._tables.types[record[at.type]]
        linkage, visibility, dll_storage, dso_local = _binding(
            record[at.linkage], record[at.visibility], record[at.dll_storage], record[at.dso_local]
        )
        if kind == "function":
            own = self._function(name, value_id, type, record, at)
        elif kind == "variable":
            own = self._variable(type, record, at)
        else:
            own = self._alias(type, record, at)
        if pairs := self._metadata.of_globals.get(value_id):
            own.setdefault("attachments", " ".join(self._metadata.attachments(pairs)))
        if record[at.partition_size]:
            partition = module.string(record[at.partition], record[at.partition_size])
            own["partition"] = f'"{escape(partition)}"'
        symbol = Symbol(
            name,
            kind,
            self._origin,
            linkage=linkage,
            dso_local=dso_local,
            visibility=visibility,
            dll_storage=dll_storage,
            thread_local=optional_word(keywords.THREAD_LOCAL, record[at.thread_local]),
            unnamed_addr=optional_word(keywords.UNNAMED_ADDR, record[at.unnamed_addr]),
            section=module.sections[record[at.section]],
            comdat=module.comdat_names[record[at.comdat]],
            alignment=ALIGNMENTS[record[at.alignment]],
            **own,
        )
        is_array = kind == "variable" and linkage == "appending"
        return with_three_fields(symbol, type) if is_array else symbol

    # Each of these gives the fields of the `Symbol` that depend on its kind.

    def _variable(self, type: Type, record: Record, at: SimpleNamespace) -> dict[str, Any]:
        values, content, extras = self._tables.values, None, []
        if initializer := record[at.initializer]:
            is_appending = LINKAGE_NAMES[record[at.linkage]] == "appending"
            is_in_header = is_appending or values.is_small(initializer - 1)
            content = values.text(initializer - 1) if is_in_header else ""
        if code_model := record[at.code_model]:
            extras.append(f'code_model "{word(keywords.CODE_MODELS, code_model)}"')
        if sanitizer := record[at.sanitizer]:
            extras += set_bits(keywords.SANITIZER_FLAGS, sanitizer)
        return {
            "content": content,
            "type": type.text,
            "address_space": record[at.flags] >> VariableFlag.BITS or None,
            "externally_initialized": bool(record[at.externally_initialized]),
            "constant": bool(record[at.flags] & VariableFlag.CONSTANT),
            "attributes": self._tables.attributes.lists[record[at.attributes]].function[1:],
            "extras": ", ".join(extras),
        }

    def _function(
        self, name: str, value_id: int, signature: Type, record: Record, at: SimpleNamespace
    ) -> dict[str, Any]:
        if signature.kind != "function":
            raise Malformed("a function has no function type")
        tables, convention, result = self._tables, record[at.convention], signature.parts[0]
        attributes = tables.attributes.lists[record[at.attributes]]
        if tables.needs_upgrades:
            attributes = attributes.for_convention(convention)
        group = attributes.function[1:]
        if group and name.startswith("@llvm."):
            group = tables.attributes.on_intrinsic[group]

        parameters = [
            type.text + attributes.on_parameter(index, type)
            for index, type in enumerate(signature.parts[1:])
        ]
        of_body = {}
        if not record[at.is_declaration]:
            body = self._functions.of_value(value_id)
            parameters = list(map("{} {}".format, parameters, body.argument_names()))
            of_body = {"content": "", "attachments": body.attachments()}
        elif upgrade := tables.old_intrinsics.get(name):
            parameters = upgrade.parameters(parameters)
        if signature.is_variadic:
            parameters.append("...")

        collector = record[at.collector]
        extras = [f"gc {tables.module.collectors[collector]}"] if collector else []
        constants = {"prefix": at.prefix, "prologue": at.prologue, "personality": at.personality}
        for keyword, position in constants.items():
            if record[position]:
                extras.append(f"{keyword} {tables.values.typed(record[position] - 1)}")
        head = calling_convention(convention, tables.version) + attributes.on_result(result)
        space = tables.values.type_of(value_id).address_space
        return of_body | {
            "type": f"{head} {result.text}"[1:],
            "address_space": space if space or tables.program_space else None,
            "parameters": ", ".join(parameters),
            "attributes": group,
            "extras": " ".join(extras),
        }

    def _alias(self, type: Type, record: Record, at: SimpleNamespace) -> dict[str, Any]:
        """For an alias or an ifunc. A target that is an expression is written without its type."""
        pointer, text = self._tables.values[record[at.target]]
        content = f"{pointer.text} {text}" if text.startswith(_NOT_EXPRESSIONS) else text
        return {"content": content, "type": type.text}


@cache
def _binding(
    linkage_code: int, visibility_code: int, dll_storage: int, dso_local: int
) -> tuple[str, str, str, bool]:
    """The first three as words, and whether to print `dso_local`: not where they imply it."""
    linkage = LINKAGE_NAMES[linkage_code]
    if linkage in LOCAL_LINKAGES:  # LLVM once let these have the others too, to no effect
        return linkage, "", "", False
    visibility = optional_word(keywords.VISIBILITIES, visibility_code)
    says_local = bool(dso_local) and not (visibility and linkage != "extern_weak")
    return linkage, visibility, optional_word(keywords.DLL_STORAGE, dll_storage), says_local
