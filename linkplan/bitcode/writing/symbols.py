"""Drafts a batch of symbols: their records, the constants that those use, and their bodies."""

import pickle
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

from linkplan.bitcode.records import MetadataCode, ModuleCode
from linkplan.bitcode.writing import novelties, tokens
from linkplan.bitcode.writing.attributes import Attributes
from linkplan.bitcode.writing.calls import convention_number
from linkplan.bitcode.writing.constants import Constants
from linkplan.bitcode.writing.encoding import Encoding
from linkplan.bitcode.writing.faults import blaming
from linkplan.bitcode.writing.functions import DraftedBody, Functions
from linkplan.bitcode.writing.layouts import ATTACHMENTS, METADATA, MODULE, ValueId
from linkplan.bitcode.writing.node_fields import metadata_token
from linkplan.bitcode.writing.pools import Constant, Pool, with_parts
from linkplan.bitcode.writing.relocation import RelocatedBody, ResolvedHoles
from linkplan.bitcode.writing.strings import StringTable
from linkplan.bitcode.writing.tokens import PROVISIONAL, Token
from linkplan.ir.cursor import Mistake
from linkplan.ir.grammar.symbols import (
    Extras,
    Signature,
    read_attachments,
    read_extras,
    read_signature,
    read_target,
    signature_text,
)
from linkplan.ir.layout import Relocation
from linkplan.ir.module import Symbol
from linkplan.ir.tables import keywords
from linkplan.ir.template import Section, Template
from linkplan.ir.types import parse_type
from linkplan.memo import Memo
from linkplan.verify.context import parsed
from linkplan.verify.symbols import SymbolRules

_NO_EXTRAS = Extras(None, {}, "", ())
_NO_RELOCATION = Relocation(Template.of(""), {})
_HAS_VALUE_TYPE = 2  # beside a variable's `constant`
_FEWEST_MODIFIERS = 5  # of a variable


class _Use(NamedTuple):
    """A field that holds a constant's ID, plus one where 0 stands for none."""

    constant: Constant
    plus: int = 1


_Field = Token | _Use


class Batch(NamedTuple):
    records: list[Token]
    constants: list[Token]
    constant_count: int
    attachments: list[Token]  # records for the module's block of metadata
    # A list of `DraftedBody`. As objects, their millions of tokens would burden the parent.
    pickled_bodies: bytes
    block_uses: list[tuple[int, int]]  # a function, and another that takes an address in it
    mentions: Counter[str]
    versions: tuple[int, int]  # the first and the last LLVM that hold it, or narrower


class Symbols:
    def __init__(self, encoding: Encoding, strings: StringTable, constants: Constants) -> None:
        self._encoding, self._strings = encoding, strings
        self._constants, self._attributes = constants, Attributes(encoding)
        self._functions = Functions(encoding, self._constants, self._attributes)
        self._rules = SymbolRules(encoding.context)
        # Many symbols have these in common.
        self._variable_modifiers: dict[tuple[object, ...], list[Token]] = {}
        self._signatures: Memo[str, Signature] = Memo(partial(parsed, read_signature))

    def draft(self, symbols: Sequence[Symbol]) -> Batch:
        encoding = self._encoding
        headers: list[tuple[int, list[_Field]]] = []
        attachments: list[Token] = []
        bodies: list[DraftedBody | RelocatedBody] = []
        holes: dict[int, ResolvedHoles] = {}  # by the identity of an input's map of names
        for symbol in symbols:
            with blaming(symbol.name, encoding):
                section, names, _ = encoding.layout.relocations.get(symbol.name, _NO_RELOCATION)
                if not isinstance(section, Section):
                    symbol = encoding.layout.definition(symbol)
                code, fields = self._header(symbol)
                headers.append((code, [*self._strings.name(symbol.name), *fields]))
                for message in self._rules.faults(symbol):
                    raise Mistake(message, 0)
                symbol_id = encoding.symbol_ids[symbol.name]
                attached = self._attachments(symbol) if symbol.attachments else []
                if symbol.kind != "function" or symbol.is_declaration:
                    if attached:
                        owned: list[Token] = [symbol_id, *attached]
                        attachments += METADATA.record(MetadataCode.GLOBAL_ATTACHMENT, owned)
                    continue
                attached = attached and ATTACHMENTS.drafted(MetadataCode.ATTACHMENT, attached)
                if not isinstance(section, Section):
                    bodies.append(self._functions.draft(symbol, attached))
                    continue
                if id(names) not in holes:
                    holes[id(names)] = ResolvedHoles(encoding, self._constants, names)
                holes[id(names)].add(section)
                bodies.append(
                    RelocatedBody(symbol_id, symbol.name, attached, holes[id(names)].tokens)
                )

        used = [one.constant for _, fields in headers for one in fields if isinstance(one, _Use)]
        used += [one for each in holes.values() for one in each.constants.values()]
        pool = Pool(with_parts(used), PROVISIONAL)
        for each in holes.values():
            each.number_constants(pool)
        records: list[Token] = []
        for code, fields in headers:
            records += MODULE.drafted(code, [_numbered(field, pool) for field in fields])
        drafted = [body for body in bodies if isinstance(body, DraftedBody)]
        runs: list[Iterable[Token]] = [records, pool.records, attachments]
        runs += [run for body in drafted for run in body.block.runs()]
        runs += [body.attachments for body in bodies if isinstance(body, RelocatedBody)]
        runs += [each.tokens.values() for each in holes.values()]
        return Batch(
            records=records,
            constants=pool.records,
            constant_count=pool.count,
            attachments=attachments,
            pickled_bodies=pickle.dumps(bodies),
            block_uses=[(owner, one.symbol_id) for one in drafted for owner in one.block_owners],
            mentions=tokens.mentions(runs),
            versions=(encoding.since, encoding.until),
        )

    def _header(self, symbol: Symbol) -> tuple[int, list[_Field]]:
        """Its record, but for its name."""
        if symbol.kind == "function":
            return ModuleCode.FUNCTION, self._function(symbol)
        if symbol.kind == "variable":
            return ModuleCode.VARIABLE, self._variable(symbol)
        return ModuleCode.ALIAS if symbol.kind == "alias" else ModuleCode.IFUNC, self._alias(symbol)

    def _variable(self, variable: Symbol) -> list[_Field]:
        type, modifiers = self._encoding.type(parse_type(variable.type)), variable.modifiers
        if modifiers not in self._variable_modifiers:
            self._variable_modifiers[modifiers] = self._modifiers_of(variable)
        return [
            type,
            (variable.address_space or 0) << 2 | _HAS_VALUE_TYPE | variable.constant,
            0 if variable.is_declaration else _Use(self._constants.written(type, variable.body)),
            *self._variable_modifiers[modifiers],
        ]

    def _modifiers_of(self, variable: Symbol) -> list[Token]:
        code, attributes = self._encoding.code, self._attributes
        extras = parsed(read_extras, variable.extras) if variable.extras else _NO_EXTRAS
        fields = [
            code(keywords.LINKAGES, variable.linkage),
            self._encoding.alignment(variable.alignment),
            _named(tokens.SECTION, variable.section),
            code(keywords.VISIBILITIES, variable.visibility),
            code(keywords.THREAD_LOCAL, variable.thread_local),
            code(keywords.UNNAMED_ADDR, variable.unnamed_addr),
            int(variable.externally_initialized),
            code(keywords.DLL_STORAGE, variable.dll_storage),
            _named(tokens.COMDAT, variable.comdat),
            attributes.list_of(attributes.opened[variable.attributes]),
            int(variable.dso_local or variable.is_implicitly_dso_local),
            *self._strings.string(variable.partition),
            self._encoding.bits(keywords.SANITIZER_FLAGS, extras.sanitizer_flags),
            code(keywords.CODE_MODELS, extras.code_model),
        ]
        while len(fields) > _FEWEST_MODIFIERS and not fields[-1]:
            fields.pop()
        return fields

    def _function(self, function: Symbol) -> list[_Field]:
        encoding, code = self._encoding, self._encoding.code
        signature = self._signatures[signature_text(function)]
        if function.is_intrinsic:
            encoding.need_all(novelties.of_intrinsic(function, signature))
        extras = parsed(read_extras, function.extras) if function.extras else _NO_EXTRAS
        uses = {key: _Use(self._constants.checked(one)) for key, one in extras.constants.items()}
        # Its alignment may be written among its attributes.
        attributes = {one.name: one for one in self._attributes.opened[function.attributes]}
        aligned = attributes.pop("align", None)
        alignment = (aligned and aligned.number) or function.alignment
        return [
            encoding.type(signature.type),
            convention_number(signature.convention, encoding),
            int(function.is_declaration),
            code(keywords.LINKAGES, function.linkage),
            self._attributes.list_of(
                list(attributes.values()), signature.result_attributes, signature.parameters
            ),
            encoding.alignment(alignment),
            _named(tokens.SECTION, function.section),
            code(keywords.VISIBILITIES, function.visibility),
            0 if extras.gc is None else f'{tokens.COLLECTOR}"{extras.gc}"',
            code(keywords.UNNAMED_ADDR, function.unnamed_addr),
            uses.get("prologue", 0),
            code(keywords.DLL_STORAGE, function.dll_storage),
            _named(tokens.COMDAT, function.comdat),
            uses.get("prefix", 0),
            uses.get("personality", 0),
            int(function.dso_local or function.is_implicitly_dso_local),
            encoding.context.address_space(function),
            *self._strings.string(function.partition),
        ]

    def _alias(self, alias: Symbol) -> list[_Field]:
        """Or an ifunc."""
        encoding, code, type = self._encoding, self._encoding.code, parse_type(alias.type)
        target = encoding.with_its_type(parsed(read_target, alias.body))
        fields: list[_Field] = [
            encoding.type(type),
            target.type.address_space,
            _Use(self._constants.checked(target), plus=0),
            code(keywords.LINKAGES, alias.linkage),
            code(keywords.VISIBILITIES, alias.visibility),
        ]
        if alias.kind == "alias":
            encoding.expect_pointee(target.type, type)
            fields += [
                code(keywords.DLL_STORAGE, alias.dll_storage),
                code(keywords.THREAD_LOCAL, alias.thread_local),
                code(keywords.UNNAMED_ADDR, alias.unnamed_addr),
            ]
        dso_local = alias.dso_local or alias.is_implicitly_dso_local
        return [*fields, int(dso_local), *self._strings.string(alias.partition)]

    def _attachments(self, symbol: Symbol) -> list[Token]:
        fields: list[Token] = []
        for kind, node in parsed(read_attachments, symbol.attachments):
            fields += tokens.ATTACHMENT_KIND + kind, tokens.METADATA_ID + metadata_token(node)
        return fields


def _named(kind: str, name: str) -> Token:
    return kind + name if name and name != '""' else 0


def _numbered(field: _Field, pool: Pool) -> Token | ValueId:
    return ValueId(pool.ids[field.constant] + field.plus) if isinstance(field, _Use) else field
