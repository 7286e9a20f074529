"""Drafts a module, numbers what the drafts name, and spells them as one file."""

import pickle
from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate
from typing import NamedTuple, TypeVar, cast

from linkplan.bitcode.blocks import MAGIC, BlockId
from linkplan.bitcode.records import TABLE_BLOB, IdentificationCode, ModuleCode
from linkplan.bitcode.writing import novelties, tokens
from linkplan.bitcode.writing.attributes import Attributes
from linkplan.bitcode.writing.bits import Block, pack
from linkplan.bitcode.writing.constants import Constants
from linkplan.bitcode.writing.encoding import Encoding
from linkplan.bitcode.writing.faults import NeedsOpaquePointers, blaming
from linkplan.bitcode.writing.functions import DraftedBody, with_block_users
from linkplan.bitcode.writing.layouts import CONSTANTS, MODULE, Layouts, block_info
from linkplan.bitcode.writing.metadata import MetadataTable
from linkplan.bitcode.writing.names import NameTables
from linkplan.bitcode.writing.node_fields import LONGER_ANNOTATED_TYPES_SINCE
from linkplan.bitcode.writing.relocation import Filler
from linkplan.bitcode.writing.spelling import Spelling
from linkplan.bitcode.writing.strings import StringTable
from linkplan.bitcode.writing.symbols import Batch, Symbols
from linkplan.bitcode.writing.tokens import Token
from linkplan.bitcode.writing.types import TypeTable
from linkplan.diagnostics import Diagnostic, Place, failure, warning
from linkplan.ir.layout import Layout
from linkplan.ir.module import Module, Symbol
from linkplan.ir.names import unescape
from linkplan.ir.tables.keywords import OPAQUE_POINTERS_SINCE
from linkplan.ir.template import Section

Item = TypeVar("Item")
Result = TypeVar("Result")

# Batches do not depend on the number of workers, and so neither do the bytes.
_SYMBOLS_A_BATCH, _NODES_A_BATCH = 512, 4000
_SYMBOLS_A_BODY = 16  # a function with a body counts for this many
_FEWEST_BATCHES_FOR_WORKERS = 4
_BLOCK_USERS_SINCE = 15
_TOP_WIDTH = 2  # of the numbers that start the file's own blocks
_MODULE_FORMAT = 2  # operands are relative, and names are in a string table


class Bitcode(NamedTuple):
    content: bytes
    version: int  # of the LLVM that it is for
    warnings: tuple[Diagnostic, ...] = ()


class _Spelled(NamedTuple):
    """A batch: three runs of bits, and its functions' blocks."""

    records: str
    constants: str
    attachments: str
    bodies: bytes


def write_bitcode(module: Module | Layout, llvm: int | None = None, jobs: int = 1) -> Bitcode:
    """For LLVM `llvm`, or else the oldest that holds the module and is no older than it.

    Raises `UnknownSyntax` for a keyword that the tables lack.
    """
    module = module if isinstance(module, Layout) else Layout.assemble(module, {})
    may_be_typed = (module.version or 0) < OPAQUE_POINTERS_SINCE
    is_typed = may_be_typed if module.typed_pointers is None else module.typed_pointers
    try:
        return _for_its_reader(module, llvm, jobs, typed_pointers=is_typed)
    except NeedsOpaquePointers as disagreement:
        if (llvm or module.version or OPAQUE_POINTERS_SINCE) < OPAQUE_POINTERS_SINCE:
            raise
        fault = disagreement.diagnostics[0]
    bitcode = _for_its_reader(module, llvm, jobs, typed_pointers=False)
    note = f"so the bitcode has opaque pointers, and is for LLVM {bitcode.version} or later"
    notice = warning("ill-typed-pointers", fault.message, fault.place, notes=[note])
    return bitcode._replace(warnings=(notice,))


def _for_its_reader(
    module: Layout, llvm: int | None, jobs: int, *, typed_pointers: bool
) -> Bitcode:
    """One record has no form that all LLVMs read, and only writing tells which LLVM it is for."""
    encoding = Encoding(module, llvm, typed_pointers=typed_pointers)
    bitcode = _write(encoding, jobs)
    is_later = encoding.oldest_reader < LONGER_ANNOTATED_TYPES_SINCE <= bitcode.version
    if is_later and any("annotations:" in node for node in encoding.module.metadata.values()):
        later = Encoding(module, llvm, typed_pointers=typed_pointers, at_least=bitcode.version)
        return _write(later, jobs)
    return bitcode


def _write(encoding: Encoding, jobs: int) -> Bitcode:
    module = encoding.module
    strings = StringTable(module)
    symbols = list(module.symbols.values())
    with blaming(module.name, encoding):
        encoding.need_all(novelties.of_module(module))
        constants = Constants(encoding)
        addresses = constants.blocks.shared_records()
    draft = Symbols(encoding, strings, constants).draft
    batches = _map(draft, _symbol_batches(symbols), jobs)
    mentions = tokens.mentions([addresses])
    for batch in batches:
        mentions.update(batch.mentions)

    # Each of these may mention what the next defines.
    in_batches = partial(_in_batches, _NODES_A_BATCH, jobs)
    metadata = MetadataTable(encoding, constants, mentions, in_batches)
    lists = tokens.of_kind(tokens.ATTRIBUTES, mentions)
    attribute_blocks, attribute_numbers = Attributes(encoding).tables(lists)
    mentions.update(tokens.mentions(run for block in attribute_blocks for run in block.runs()))
    types = TypeTable(encoding, mentions)
    names = NameTables(encoding, strings, mentions)
    version = _version(encoding, batches)

    numbers = metadata.numbers | attribute_numbers | types.numbers | names.numbers
    first = len(symbols) + len(constants.blocks.shared_ids)
    firsts = list(accumulate((batch.constant_count for batch in batches), initial=first))
    spelling_from = partial(Spelling, numbers, metadata.count)
    first_local = firsts[-1] + metadata.constants.count
    in_functions = spelling_from(first_local)
    filler = Filler(in_functions, first_local)
    users = _block_users(batches) if version >= _BLOCK_USERS_SINCE else {}

    def spell_batch(at: int) -> _Spelled:
        batch, own = batches[at], spelling_from(firsts[at])
        runs = batch.records, batch.constants, batch.attachments
        records, constants, attachments = ("".join(map(own.__getitem__, run)) for run in runs)
        bodies = []
        for body in pickle.loads(batch.pickled_bodies):
            spell: Callable[[Token], str] = in_functions.__getitem__
            if isinstance(body, DraftedBody):
                block = body.block
            else:
                section = cast(Section, encoding.layout.relocations[body.name].template)
                block, spell = filler.block(body, section, own), str
            if body.symbol_id in users:
                block = with_block_users(block, users[body.symbol_id])
            bodies.append(pack(block, MODULE.width, spell))
        return _Spelled(records, constants, attachments, b"".join(bodies))

    spelled = _map(spell_batch, range(len(batches)), jobs)
    contents = MODULE.block(
        [*MODULE.record(ModuleCode.VERSION, [_MODULE_FORMAT])],
        block_info(),
        types.block(),
        *attribute_blocks,
        [*_settings(module), *names.module_records, *(one.records for one in spelled)],
        CONSTANTS.block(
            [*addresses, *(one.constants for one in spelled), *metadata.constants.records]
        ),
        *names.blocks,
        metadata.block([one.attachments for one in spelled]),
        *(one.bodies for one in spelled),
    )
    table = Layouts(BlockId.STRING_TABLE)
    blocks = (
        _identification(version),
        contents,
        table.block(*table.blob(TABLE_BLOB, (), strings.content())),
    )
    spell = spelling_from(firsts[-1]).__getitem__
    return Bitcode(MAGIC + b"".join(pack(block, _TOP_WIDTH, spell) for block in blocks), version)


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
    # What LLVM has retired it still takes from the bitcode of a version that had it.
    return min(llvm or since, until)


def _block_users(batches: Sequence[Batch]) -> dict[int, list[int]]:
    users: dict[int, list[int]] = {}
    for batch in batches:
        for owner, user in batch.block_uses:
            users.setdefault(owner, []).append(user)
    return users


def _identification(version: int) -> Block:
    layouts = Layouts(BlockId.IDENTIFICATION)
    producer = layouts.text(IdentificationCode.PRODUCER, f"LLVM{version}.0.0 (linkplan)")
    return layouts.block([*producer, *layouts.record(IdentificationCode.EPOCH, [0])])


def _settings(module: Module) -> list[Token]:
    texts = {
        ModuleCode.TRIPLE: module.triple,
        ModuleCode.DATALAYOUT: module.datalayout,
        ModuleCode.ASM: "".join([line.removesuffix("\\0A") + "\n" for line in module.asm if line]),
        ModuleCode.SOURCE_FILENAME: module.source_filename,
    }
    given = {code: unescape(text) for code, text in texts.items() if text}
    return [bits for code, raw in given.items() for bits in MODULE.text(code, raw)]


def _symbol_batches(symbols: Sequence[Symbol]) -> list[list[Symbol]]:
    batches: list[list[Symbol]] = []
    room = 0
    for symbol in symbols:
        if room <= 0:
            batches.append([])
            room = _SYMBOLS_A_BATCH
        batches[-1].append(symbol)
        room -= _SYMBOLS_A_BODY if symbol.kind == "function" and not symbol.is_declaration else 1
    return batches


def _in_batches(
    size: int, jobs: int, work: Callable[[Sequence[Item]], Result], items: Sequence[Item]
) -> list[Result]:
    return _map(work, [items[start : start + size] for start in range(0, len(items), size)], jobs)


def _map(work: Callable[[Item], Result], batches: Sequence[Item], jobs: int) -> list[Result]:
    if jobs == 1 or len(batches) < _FEWEST_BATCHES_FOR_WORKERS:
        return list(map(work, batches))
    from linkplan.workers import map_on_workers

    return map_on_workers(work, batches, jobs)
