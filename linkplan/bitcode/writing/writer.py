"""Encodes a module's symbols, numbers what they mention, and emits it all as one file.

This package's docstring explains those stages. A *run* is a list of tokens.
"""

import pickle
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import accumulate
from operator import call
from typing import Any, NamedTuple

from linkplan.bitcode.blocks import MAGIC, TOP_LEVEL_WIDTH, BlockId
from linkplan.bitcode.records import (
    NAMES_IN_STRING_TABLE,
    TABLE_BLOB,
    IdentificationCode,
    ModuleCode,
)
from linkplan.bitcode.writing import tokens
from linkplan.bitcode.writing.attributes import AttributeEncoder
from linkplan.bitcode.writing.bitstream import (
    CONSTANTS,
    MODULE,
    Abbreviations,
    BitWriter,
    EncodedBlock,
    Packed,
    Token,
    block_info,
    packed,
)
from linkplan.bitcode.writing.constants import Constants
from linkplan.bitcode.writing.encoding import Encoding, placing_errors
from linkplan.bitcode.writing.functions import with_block_users
from linkplan.bitcode.writing.metadata import MetadataEncoder, node_bits
from linkplan.bitcode.writing.relocation import Filler, Relocated
from linkplan.bitcode.writing.symbols import Batch, BatchEncoder, Contents
from linkplan.bitcode.writing.tables import NameTables, NumberedTypes, StringTable
from linkplan.bitcode.writing.tokens import Emitter
from linkplan.diagnostics import Diagnostic, Place, failure, warning
from linkplan.ir.layout import Layout
from linkplan.ir.metadata.flags import Behaviour, module_flags
from linkplan.ir.module import Module, Symbol
from linkplan.ir.names import unescape
from linkplan.ir.tables.keywords import OPAQUE_POINTERS_SINCE
from linkplan.regexes import regex

# Batches do not depend on the number of workers, and so neither do the bytes.
_SYMBOLS_A_BATCH = 512
_LARGE_SHARE = 32  # a large module gets about this many batches, since each resolves holes anew
_SYMBOLS_A_BODY = 16  # a function with a body counts for this many
_BLOCK_USERS_SINCE = 15
_FLAGGED_POINTERS = regex(r"(?:^|-)(p[ue][^-]*)")


class Bitcode(NamedTuple):
    content: bytes
    version: int  # of the LLVM that it is for
    warnings: tuple[Diagnostic, ...] = ()


class _Emitted(NamedTuple):
    """The bits of one batch of symbols, for each of the four places where they go in the file."""

    records: Packed
    constants: Packed
    attachments: Packed
    bodies: bytes


def write_bitcode(module: Module | Layout, llvm: int | None = None, jobs: int = 1) -> Bitcode:
    """Writes bitcode for LLVM `llvm`, or else for the oldest LLVM that can express the module.

    That is never an LLVM older than the module's inputs.
    Raises `UnknownSyntax` for a keyword that `ir/tables/` lacks.
    """
    layout = module if isinstance(module, Layout) else Layout.assemble(module, {})
    encoding = Encoding(layout, llvm, jobs)
    headers = encoding.module
    strings = StringTable(headers)
    with placing_errors(headers.name, encoding):
        _need_for_settings(headers, encoding)
        constants = Constants(encoding)
        addresses = constants.blocks.shared_records()
    encoder = BatchEncoder(encoding, strings, constants)
    batches = encoding.map(encoder.encode, _symbol_batches(headers))
    mentions = tokens.mentions([addresses])
    for batch in batches:
        mentions.update(batch.mentions)
        encoding.ill_typed = encoding.ill_typed or batch.ill_typed

    # Each of these tables may mention what a later one numbers, so their order matters.
    metadata = MetadataEncoder(encoding, constants, mentions)
    lists = tokens.of_kind(tokens.ATTRIBUTES, mentions)
    with placing_errors(headers.name, encoding):  # those of a section are encoded only now
        attribute_blocks, attribute_numbers = AttributeEncoder(encoding).tables(lists)
    mentions.update(tokens.mentions(run for block in attribute_blocks for run in block.runs()))
    types = NumberedTypes(encoding, mentions)
    names = NameTables(encoding, strings, mentions)
    version = _version(encoding, batches)

    numbers = metadata.numbers | attribute_numbers | types.numbers | names.numbers
    emitter_from = partial(Emitter, numbers, metadata.count)
    # Values are numbered so: symbols, shared block addresses, the constants of each batch, those
    # of the metadata, and then a function's own.
    first = len(headers.symbols) + len(constants.blocks.shared_ids)
    firsts = list(accumulate((batch.constant_count for batch in batches), initial=first))
    users: dict[str, list[int]] = {}
    for owner, user in [use for batch in batches for use in batch.block_uses]:
        users.setdefault(owner, []).append(encoding.symbol_ids[user])
    filler = Filler(layout, emitter_from(firsts[-1] + metadata.constants.count))
    emit = partial(_emit, filler, users if version >= _BLOCK_USERS_SINCE else {})
    tasks: list[Callable[[], Any]]
    tasks = [partial(emit, batch, emitter_from(firsts[at])) for at, batch in enumerate(batches)]
    tasks += [partial(node_bits, each, filler.in_functions) for each in metadata.encoded_nodes]
    results = encoding.map(call, tasks)
    emitted: list[_Emitted] = results[: len(batches)]

    contents = MODULE.block(
        [*MODULE.record(ModuleCode.VERSION, [NAMES_IN_STRING_TABLE])],
        block_info(llvm or version),
        types.block(),
        *attribute_blocks,
        [*_settings(headers), *names.module_records],
        *(one.records for one in emitted),
        CONSTANTS.block(addresses, *(one.constants for one in emitted), metadata.constants.records),
        *names.blocks,
        metadata.block(results[len(batches) :], (one.attachments for one in emitted)),
        *(one.bodies for one in emitted),
    )
    table = Abbreviations(BlockId.STRING_TABLE)
    blob = table.blob(TABLE_BLOB, (), strings.content())
    out = BitWriter()
    for block in (_identification(version), contents, table.block(*blob)):
        out.add_block(block, TOP_LEVEL_WIDTH, emitter_from(firsts[-1]).__getitem__)
    return Bitcode(MAGIC + out.aligned(), version, _warnings(encoding.ill_typed, version))


def _emit(
    filler: Filler, block_users: Mapping[str, list[int]], batch: Batch, in_batch: Emitter
) -> _Emitted:
    def bits(run: list[Token]) -> Packed:
        return packed("".join(map(in_batch.__getitem__, run)))

    contents: Contents = pickle.loads(batch.contents)
    constants, bodies, first = BitWriter(), BitWriter(), in_batch.first_value
    for variable in contents.initializers:
        first = filler.initializer(variable, in_batch, first, constants)
    constants.add(bits(contents.constants))
    for body in contents.bodies:
        emit: Callable[[Token], str]
        if isinstance(body, Relocated):
            block, emit = filler.function(body, in_batch), str
        else:
            block, emit = body.block, filler.in_functions.__getitem__
        if body.name in block_users:
            block = with_block_users(block, block_users[body.name])
        bodies.add_block(block, MODULE.width, emit)
    records, attachments = bits(contents.records), bits(contents.attachments)
    return _Emitted(records, constants.packed(), attachments, bytes(bodies.aligned()))


def _warnings(ill_typed: Diagnostic | None, version: int) -> tuple[Diagnostic, ...]:
    if not ill_typed:
        return ()
    note = f"so the bitcode has opaque pointers, and is for LLVM {version} or later"
    return (warning("ill-typed-pointers", ill_typed.message, ill_typed.place, notes=[note]),)


def _need_for_settings(module: Module, encoding: Encoding) -> None:
    if found := _FLAGGED_POINTERS.search(module.datalayout):
        encoding.need(22, f"the part `{found[1]}` of the data layout")
    if any(flag.behaviour == Behaviour.MIN for flag in module_flags(module)):
        encoding.need(15, f"a module flag with the behaviour {Behaviour.MIN.value}")


def _version(encoding: Encoding, batches: Sequence[Batch]) -> int:
    module, llvm = encoding.module, encoding.llvm
    since = max(encoding.since, module.version or 0, *(batch.versions[0] for batch in batches))
    until = min([encoding.until, *(batch.versions[1] for batch in batches)])
    if not encoding.typed_pointers:
        since = max(since, OPAQUE_POINTERS_SINCE)
    if llvm is not None and since > llvm:
        raise failure(
            "tool-too-old",
            f"`{module.name}` has an input of LLVM {since}, and the bitcode is for LLVM {llvm}",
            help=f"remove `llvm: {llvm}` from the plan, or raise it to {since}",
        )
    if since > until:
        message = f"it needs LLVM {since}, and has a constant expression that only {until} can hold"
        raise failure("invalid-ir", message, Place(module.name))
    # A later LLVM still reads a construct that it has dropped, if the bitcode claims to be older.
    return min(llvm or since, until)


def _identification(version: int) -> EncodedBlock:
    block = Abbreviations(BlockId.IDENTIFICATION)
    producer = block.text(IdentificationCode.PRODUCER, f"LLVM{version}.0.0 (linkplan)")
    return block.block([*producer, *block.record(IdentificationCode.EPOCH, [0])])


def _settings(module: Module) -> list[Token]:
    texts = {
        ModuleCode.TRIPLE: module.triple,
        ModuleCode.DATALAYOUT: module.datalayout,
        ModuleCode.ASM: "".join([line.removesuffix("\\0A") + "\n" for line in module.asm if line]),
        ModuleCode.SOURCE_FILENAME: module.source_filename,
    }
    given = {code: unescape(text) for code, text in texts.items() if text}
    return [bits for code, raw in given.items() for bits in MODULE.text(code, raw)]


def _symbol_batches(module: Module) -> list[list[Symbol]]:
    batches: list[list[Symbol]] = []
    room, size = 0, max(_SYMBOLS_A_BATCH, len(module.symbols) // _LARGE_SHARE)
    for symbol in module.symbols.values():
        if room <= 0:
            batches.append([])
            room = size
        batches[-1].append(symbol)
        room -= _SYMBOLS_A_BODY if symbol.kind == "function" and not symbol.is_declaration else 1
    return batches
