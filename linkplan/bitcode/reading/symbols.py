"""The records of variables, functions, aliases and ifuncs, as Symbols."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cache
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
from linkplan.bitcode.reading.function import Functions
from linkplan.bitcode.reading.metadata import MetadataScope
from linkplan.bitcode.reading.tables import Tables
from linkplan.bitcode.reading.upgrades import with_three_fields
from linkplan.bitcode.records import VariableFlag
from linkplan.diagnostics import Place
from linkplan.ir.module import LOCAL_LINKAGES, Symbol
from linkplan.ir.names import escape
from linkplan.ir.tables import keywords
from linkplan.ir.types import Type

_NOT_EXPRESSIONS = ("@", "null", "undef", "poison", "dso_local_equivalent", "no_cfi", "ptrauth")


class SymbolDecoder:
    """Call it with a name, for that symbol's header."""

    def __init__(self, tables: Tables, functions: Functions, metadata: MetadataScope) -> None:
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
        kind, field_names = SYMBOL_KINDS[record[0]], SYMBOL_FIELDS[record[0]]
        refuse_fields_past(len(field_names), record, "symbol record")
        field = defaultdict(int, zip(field_names, record, strict=False))
        type = self._tables.types[field["type"]]
        linkage, visibility, dll_storage, dso_local = _binding(
            field["linkage"], field["visibility"], field["dll_storage"], field["dso_local"]
        )
        if kind == "function":
            own = self._function(name, value_id, type, field)
        else:
            own = self._variable(type, field) if kind == "variable" else self._alias(type, field)
        if pairs := self._metadata.of_globals.get(value_id):
            own.setdefault("attachments", " ".join(self._metadata.attachments(pairs)))
        if size := field["partition_size"]:
            own["partition"] = f'"{escape(module.string(field["partition"], size))}"'
        symbol = Symbol(
            name,
            kind,
            self._origin,
            linkage=linkage,
            dso_local=dso_local,
            visibility=visibility,
            dll_storage=dll_storage,
            thread_local=optional_word(keywords.THREAD_LOCAL, field["thread_local"]),
            unnamed_addr=optional_word(keywords.UNNAMED_ADDR, field["unnamed_addr"]),
            section=module.sections[field["section"]],
            comdat=module.comdat_names[field["comdat"]],
            alignment=ALIGNMENTS[field["alignment"]],
            **own,
        )
        is_array = kind == "variable" and linkage == "appending"
        return with_three_fields(symbol, type) if is_array else symbol

    # Each of these gives the fields of the `Symbol` that depend on its kind.

    def _variable(self, type: Type, field: Mapping[str, int]) -> dict[str, Any]:
        values, content, extras = self._tables.values, None, []
        if initializer := field["initializer"]:
            is_appending = LINKAGE_NAMES[field["linkage"]] == "appending"
            is_in_header = is_appending or values.is_small(initializer - 1)
            content = values.text(initializer - 1) if is_in_header else ""
        if code_model := field["code_model"]:
            extras.append(f'code_model "{word(keywords.CODE_MODELS, code_model)}"')
        if sanitizer := field["sanitizer"]:
            extras += set_bits(keywords.SANITIZER_FLAGS, sanitizer)
        return {
            "content": content,
            "type": type.text,
            "address_space": field["flags"] >> VariableFlag.BITS or None,
            "externally_initialized": bool(field["externally_initialized"]),
            "constant": bool(field["flags"] & VariableFlag.CONSTANT),
            "attributes": self._tables.attributes.lists[field["attributes"]].function[1:],
            "extras": ", ".join(extras),
        }

    def _function(
        self, name: str, value_id: int, signature: Type, field: Mapping[str, int]
    ) -> dict[str, Any]:
        if signature.kind != "function":
            raise Malformed("a function has no function type")
        tables, convention, result = self._tables, field["convention"], signature.parts[0]
        attributes = tables.attributes.lists[field["attributes"]]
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
        if not field["is_declaration"]:
            body = self._functions.of_value(value_id)
            parameters = list(map("{} {}".format, parameters, body.argument_names()))
            of_body = {"content": "", "attachments": body.attachments()}
        elif upgrade := tables.old_intrinsics.get(name):
            parameters = upgrade.parameters(parameters)
        if signature.is_variadic:
            parameters.append("...")

        collector = field["collector"]
        extras = [f"gc {tables.module.collectors[collector]}"] if collector else []
        for key in ("prefix", "prologue", "personality"):
            if field[key]:
                extras.append(f"{key} {tables.values.typed(field[key] - 1)}")
        head = calling_convention(convention, tables.version) + attributes.on_result(result)
        space = tables.values.type_of(value_id).address_space
        return of_body | {
            "type": f"{head} {result.text}"[1:],
            "address_space": space if space or tables.program_space else None,
            "parameters": ", ".join(parameters),
            "attributes": group,
            "extras": " ".join(extras),
        }

    def _alias(self, type: Type, field: Mapping[str, int]) -> dict[str, Any]:
        """For an alias or an ifunc. A target that is an expression is written without its type."""
        pointer, text = self._tables.values[field["target"]]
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
