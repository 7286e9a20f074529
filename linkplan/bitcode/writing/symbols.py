"""Encodes a batch of symbols: their records, the constants that those use, and their bodies."""

import pickle
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

from linkplan.bitcode.records import MetadataCode, ModuleCode
from linkplan.bitcode.writing import minimum_versions, tokens
from linkplan.bitcode.writing.attributes import Attributes
from linkplan.bitcode.writing.bitstream import ATTACHMENTS, METADATA, MODULE, Token, ValueId
from linkplan.bitcode.writing.constants import Constants
from linkplan.bitcode.writing.encoding import Encoding, blaming
from linkplan.bitcode.writing.functions import EncodedBody, Functions
from linkplan.bitcode.writing.instructions import convention_number
from linkplan.bitcode.writing.nodes import metadata_token
from linkplan.bitcode.writing.pools import Constant, Pool, with_parts
from linkplan.bitcode.writing.relocation import Relocated, ResolvedHoles
from linkplan.bitcode.writing.tables import StringTable
from linkplan.bitcode.writing.tokens import PROVISIONAL
from linkplan.diagnostics import Diagnostic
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
from linkplan.ir.module import Symbol
from linkplan.ir.tables import keywords
from linkplan.ir.template import Section
from linkplan.ir.types import parse_type
from linkplan.memo import Memo
from linkplan.verify.context import parsed
from linkplan.verify.symbols import SymbolRules

_NO_EXTRAS = Extras(None, {}, "", ())
_HAS_VALUE_TYPE = 2  # beside a variable's `constant`
_FEWEST_MODIFIERS = 5  # of a variable


class _Use(NamedTuple):
    """A field that holds a constant's ID, plus one where 0 stands for none."""

    constant: Constant
    plus: int = 1


_Field = Token | ValueId | _Use


class Contents(NamedTuple):
    """The tokens of a batch."""

    records: list[Token]
    initializers: list[Relocated]  # their constants are numbered first
    constants: list[Token]
    attachments: list[Token]  # records for the module's block of metadata
    bodies: list[EncodedBody | Relocated]


class Batch(NamedTuple):
    contents: bytes  # pickled, since their millions of objects would burden the parent process
    constant_count: int
    block_uses: list[tuple[str, str]]  # a function, and another that takes an address in it
    mentions: Counter[str]
    versions: tuple[int, int]  # the first and the last LLVM that hold it, or narrower
    ill_typed: Diagnostic | None


class Symbols:
    def __init__(self, encoding: Encoding, strings: StringTable, constants: Constants) -> None:
        self._encoding, self._strings = encoding, strings
        self._constants, self._attributes = constants, Attributes(encoding)
        self._functions = Functions(encoding, self._constants, self._attributes)
        self._rules = SymbolRules(encoding.context)
        # Many symbols have these in common.
        self._variable_modifiers: dict[tuple[object, ...], list[Token]] = {}
        self._signatures: Memo[str, Signature] = Memo(partial(parsed, read_signature))
        # These belong to the batch that is being encoded.
        self._contents = Contents([], [], [], [], [])
        self._holes: dict[int, ResolvedHoles] = {}  # by the identity of an input's map of names
        self._next_constant = PROVISIONAL

    def encode(self, symbols: Sequence[Symbol]) -> Batch:
        encoding, contents = self._encoding, Contents([], [], [], [], [])
        self._contents, self._holes, self._next_constant = contents, {}, PROVISIONAL
        headers = list(map(self._add, symbols))

        used = [one.constant for _, fields in headers for one in fields if type(one) is _Use]
        used += [one for each in self._holes.values() for one in each.constants.values()]
        pool = Pool(with_parts(used), self._next_constant)
        contents.constants.extend(pool.records)
        for each in self._holes.values():
            each.number_constants(pool)
        for code, fields in headers:
            numbered = [
                ValueId(pool.ids[one.constant] + one.plus) if isinstance(one, _Use) else one
                for one in fields
            ]
            contents.records.extend(MODULE.encoded(code, numbered))

        runs: list[Iterable[Token]] = [contents.records, pool.records, contents.attachments]
        runs += [each.tokens.values() for each in self._holes.values()]
        block_uses: list[tuple[str, str]] = []
        for body in contents.bodies:
            if isinstance(body, Relocated):
                runs.append(body.attachments)
            else:
                runs += body.block.runs()
                block_uses += [(owner, body.name) for owner in body.block_owners]
        return Batch(
            pickle.dumps(contents),
            self._next_constant + pool.count - PROVISIONAL,
            block_uses,
            tokens.mentions(runs),
            (encoding.since, encoding.until),
            encoding.ill_typed,
        )

    def _add(self, symbol: Symbol) -> tuple[int, list[_Field]]:
        """Adds its content and attachments to the batch, and gives its record."""
        encoding, name = self._encoding, symbol.name
        with blaming(name, encoding):
            if not (section := encoding.layout.section(name)):
                symbol = encoding.layout.definition(symbol)
            if symbol.kind == "function":
                code, fields = ModuleCode.FUNCTION, self._function(symbol)
            elif symbol.kind == "variable":
                code, fields = ModuleCode.VARIABLE, self._variable(symbol, section)
            else:
                code = ModuleCode.ALIAS if symbol.kind == "alias" else ModuleCode.IFUNC
                fields = self._alias(symbol)
            for message in self._rules.faults(symbol):
                raise Mistake(message, 0)
            attached = self._attachments(symbol) if symbol.attachments else []
            if symbol.kind == "function" and not symbol.is_declaration:
                own = attached and ATTACHMENTS.encoded(MetadataCode.ATTACHMENT, attached)
                self._contents.bodies.append(
                    Relocated(name, self._resolved(name, section), own)
                    if section
                    else self._functions.encode(symbol, own)
                )
            elif attached:
                owned: list[Token] = [encoding.symbol_ids[name], *attached]
                self._contents.attachments.extend(
                    METADATA.record(MetadataCode.GLOBAL_ATTACHMENT, owned)
                )
        return code, [*self._strings.name(name), *fields]

    def _resolved(self, name: str, section: Section) -> dict[str, Token]:
        names = self._encoding.layout.relocations[name].names
        if id(names) not in self._holes:
            self._holes[id(names)] = ResolvedHoles(self._encoding, self._constants, names)
        self._holes[id(names)].add(section)
        return self._holes[id(names)].tokens

    def _variable(self, variable: Symbol, section: Section | None) -> list[_Field]:
        type, modifiers = self._encoding.type(parse_type(variable.type)), variable.modifiers
        if modifiers not in self._variable_modifiers:
            self._variable_modifiers[modifiers] = self._modifiers_of(variable)
        initializer: _Field = 0
        if section:
            holes = self._resolved(variable.name, section)
            self._contents.initializers.append(Relocated(variable.name, holes))
            self._next_constant += section.constant_count
            initializer = ValueId(self._next_constant)  # one more than that of its last constant
        elif not variable.is_declaration:
            initializer = _Use(self._constants.written(type, variable.body))
        packed = (variable.address_space or 0) << 2 | _HAS_VALUE_TYPE | variable.constant
        return [type, packed, initializer, *self._variable_modifiers[modifiers]]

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
            encoding.need_all(minimum_versions.of_intrinsic(function, signature))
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
