"""Encodes a batch of symbols: their records, the constants that those use, and their bodies."""

import pickle
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from operator import itemgetter
from typing import NamedTuple

from linkplan.bitcode.layouts import SYMBOL_FIELDS, SYMBOL_KINDS
from linkplan.bitcode.records import MetadataCode, VariableFlag
from linkplan.bitcode.writing import tokens
from linkplan.bitcode.writing.attributes import AttributeEncoder
from linkplan.bitcode.writing.bitstream import ATTACHMENTS, METADATA, MODULE, Token, ValueId
from linkplan.bitcode.writing.constants import Constant, ConstantPool, Constants, with_parts
from linkplan.bitcode.writing.encoding import Encoding, placing_errors
from linkplan.bitcode.writing.functions import EncodedBody, FunctionEncoder
from linkplan.bitcode.writing.instructions import convention_number
from linkplan.bitcode.writing.nodes import metadata_token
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
from linkplan.ir.names import plain
from linkplan.ir.tables import keywords
from linkplan.ir.tables.intrinsics import UNALIGNED_MASKED_SINCE, intrinsic_since, masked_pointer
from linkplan.ir.template import Section
from linkplan.ir.types import parse_type
from linkplan.memo import Memo
from linkplan.regexes import regex
from linkplan.verify.context import parsed
from linkplan.verify.symbols import SymbolRules

_NO_EXTRAS = Extras(None, {}, "", ())
_CODES = {kind: code for code, kind in SYMBOL_KINDS.items()}
_IN_ORDER = {code: itemgetter(*names[1:]) for code, names in SYMBOL_FIELDS.items()}
_FEWEST_OF_A_VARIABLE = 10  # any fields that are 0 at the end of its record are left out
# Its name ends in the type of the file name's pointer too.
_OVERLOADED_ANNOTATION = regex(r"@llvm\.(?:ptr\.)?annotation\.\w+\.p")


class _Use(NamedTuple):
    """A field that holds a constant's ID, plus one where 0 stands for none."""

    constant: Constant
    plus: int = 1


_Field = Token | ValueId | _Use
_Fields = dict[str, _Field]  # by their names in `SYMBOL_FIELDS`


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
    versions: tuple[int, int]  # the first and the last LLVM that read all its process has encoded
    ill_typed: Diagnostic | None


class BatchEncoder:
    def __init__(self, encoding: Encoding, strings: StringTable, constants: Constants) -> None:
        self._encoding, self._strings, self._constants = encoding, strings, constants
        self._attributes = AttributeEncoder(encoding)
        self._functions = FunctionEncoder(encoding, constants, self._attributes)
        self._rules = SymbolRules(encoding.context)
        # Many symbols have these in common.
        self._variable_modifiers: dict[tuple[object, ...], _Fields] = {}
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
        pool = ConstantPool(with_parts(used), self._next_constant)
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
        with placing_errors(name, encoding):
            if not (section := encoding.layout.section(name)):
                symbol = encoding.layout.definition(symbol)
            if symbol.kind == "variable":
                fields = self._variable(symbol, section)
            elif symbol.kind == "function":
                fields = self._function(symbol)
            else:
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
                record = METADATA.record(MetadataCode.GLOBAL_ATTACHMENT, owned)
                self._contents.attachments.extend(record)
        fields["name"], fields["name_size"] = self._strings.name(name)
        listed = list(_IN_ORDER[_CODES[symbol.kind]](fields))
        while symbol.kind == "variable" and len(listed) > _FEWEST_OF_A_VARIABLE and not listed[-1]:
            listed.pop()
        return _CODES[symbol.kind], listed

    def _resolved(self, name: str, section: Section) -> dict[str, Token]:
        names = self._encoding.layout.deferred_bodies[name].names
        if id(names) not in self._holes:
            self._holes[id(names)] = ResolvedHoles(self._encoding, self._constants, names)
        self._holes[id(names)].add(section)
        return self._holes[id(names)].tokens

    def _common(self, symbol: Symbol, alignment: int = 0) -> _Fields:
        """The fields that several kinds of symbol have."""
        code = self._encoding.code
        partition, partition_size = self._strings.string(symbol.partition)
        return {
            "linkage": code(keywords.LINKAGES, symbol.linkage),
            "visibility": code(keywords.VISIBILITIES, symbol.visibility),
            "dll_storage": code(keywords.DLL_STORAGE, symbol.dll_storage),
            "thread_local": code(keywords.THREAD_LOCAL, symbol.thread_local),
            "unnamed_addr": code(keywords.UNNAMED_ADDR, symbol.unnamed_addr),
            "dso_local": int(symbol.dso_local or symbol.is_implicitly_dso_local),
            "alignment": self._encoding.alignment(alignment or symbol.alignment),
            "section": _named(tokens.SECTION, symbol.section),
            "comdat": _named(tokens.COMDAT, symbol.comdat),
            "partition": partition,
            "partition_size": partition_size,
        }

    def _variable(self, variable: Symbol, section: Section | None) -> _Fields:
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
        return {**self._variable_modifiers[modifiers], "type": type, "initializer": initializer}

    def _modifiers_of(self, variable: Symbol) -> _Fields:
        extras = parsed(read_extras, variable.extras) if variable.extras else _NO_EXTRAS
        flags = VariableFlag.EXPLICIT_TYPE | VariableFlag.CONSTANT * variable.constant
        return self._common(variable) | {
            "flags": (variable.address_space or 0) << VariableFlag.BITS | flags,
            "externally_initialized": int(variable.externally_initialized),
            "attributes": self._attributes.list_of(self._attributes.opened[variable.attributes]),
            "sanitizer": self._encoding.bits(keywords.SANITIZER_FLAGS, extras.sanitizer_flags),
            "code_model": self._encoding.code(keywords.CODE_MODELS, extras.code_model),
        }

    def _function(self, function: Symbol) -> _Fields:
        encoding, signature = self._encoding, self._signatures[signature_text(function)]
        if function.is_intrinsic:
            _need_intrinsic(function.name, signature, encoding)
        extras = parsed(read_extras, function.extras) if function.extras else _NO_EXTRAS
        uses = {key: _Use(self._constants.checked(one)) for key, one in extras.constants.items()}
        attributes = {one.name: one for one in self._attributes.opened[function.attributes]}
        aligned = attributes.pop("align", None)  # its alignment may be written among them
        return self._common(function, (aligned and aligned.number) or 0) | {
            "type": encoding.type(signature.type),
            "convention": convention_number(signature.convention, encoding),
            "is_declaration": int(function.is_declaration),
            "attributes": self._attributes.list_of(
                list(attributes.values()), signature.result_attributes, signature.parameters
            ),
            "collector": 0 if extras.gc is None else f'{tokens.COLLECTOR}"{extras.gc}"',
            "prologue": uses.get("prologue", 0),
            "prefix": uses.get("prefix", 0),
            "personality": uses.get("personality", 0),
            "address_space": encoding.context.address_space(function),
        }

    def _alias(self, alias: Symbol) -> _Fields:
        """For an alias or an ifunc."""
        encoding, type = self._encoding, parse_type(alias.type)
        target = encoding.with_its_type(parsed(read_target, alias.body))
        fields: _Fields = self._common(alias) | {
            "type": encoding.type(type),
            "address_space": target.type.address_space,
            "target": _Use(self._constants.checked(target), plus=0),
        }
        if alias.kind == "alias":
            encoding.expect_pointee(target.type, type)
        return fields

    def _attachments(self, symbol: Symbol) -> list[Token]:
        fields: list[Token] = []
        for kind, node in parsed(read_attachments, symbol.attachments):
            fields += tokens.ATTACHMENT_KIND + kind, tokens.METADATA_ID + metadata_token(node)
        return fields


def _need_intrinsic(name: str, signature: Signature, encoding: Encoding) -> None:
    encoding.need(intrinsic_since(name), f"the intrinsic `{plain(name)}`")
    if _OVERLOADED_ANNOTATION.match(name):
        encoding.need(16, f"the intrinsic `{plain(name)}`")
    if masked_pointer(name) is not None and len(signature.parameters) == 3:
        encoding.need(UNALIGNED_MASKED_SINCE, f"`{plain(name)}` without an alignment argument")


def _named(kind: str, name: str) -> Token:
    return kind + name if name and name != '""' else 0
