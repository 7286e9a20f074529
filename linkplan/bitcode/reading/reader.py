"""Reads a bitcode file's top level now, and leaves its function bodies and metadata for later."""

import re

from linkplan.bitcode.blocks import BlockId
from linkplan.bitcode.reading import keywords
from linkplan.bitcode.reading.abbreviations import Record
from linkplan.bitcode.reading.container import Container
from linkplan.bitcode.reading.faults import Malformed, Unknown, known
from linkplan.bitcode.reading.function import Function
from linkplan.bitcode.reading.metadata import Metadata, MetadataScope
from linkplan.bitcode.reading.stream import characters
from linkplan.bitcode.reading.symbols import PRINTED_ORDER, Strings, SymbolRecords
from linkplan.bitcode.reading.tables import Tables
from linkplan.diagnostics import Place, failure
from linkplan.ir.module import Module
from linkplan.ir.names import escape, spell_bytes

PRODUCERS = range(13, 23)

_VERSION, _TRIPLE, _LAYOUT, _ASM, _SECTION = 1, 2, 3, 4, 5
_COLLECTOR, _COMDAT, _NAMES_OFFSET, _SOURCE_FILENAME, _HASH = 11, 12, 13, 16, 17
_SET_TYPE = 1

_X86 = re.compile(r"(?:x86_64|amd64|i[3-9]86)")
_OLD_X86_LAYOUT = re.compile(r"^e-m:[a-z](?:-p:32:32)?(?=-[if]64:)")
_X86_ADDRESS_SPACES = "-p270:32:32-p271:32:32-p272:64:64"


def producer_version(data: bytes, name: str) -> int:
    """The major version of the LLVM that wrote the file, which need not be one that we read."""
    container = Container(data, name)
    with container.faults:
        return container.identify()


def read_bitcode(data: bytes, name: str) -> Module:
    """The module in its producer's dialect. Bodies and metadata may raise LinkplanError later."""
    container = Container(data, name)
    with container.faults:
        if container.is_index():
            return Module(name)
        version = container.identify()
        if version not in PRODUCERS:
            raise failure(
                "unsupported-bitcode",
                f"this bitcode was written by {container.faults.producer}, and linkplan reads"
                f" that of LLVM {PRODUCERS[0]} to {PRODUCERS[-1]}",
                Place(name),
                help=f"turn it into text with `llvm-dis-{max(version, PRODUCERS[0])}`,"
                " and link the text",
            )
        return _read_module(container, version)


def _read_module(container: Container, version: int) -> Module:
    contents = container.stream.read(container.module())
    header = _Header(contents.records, container.table(BlockId.STRING_TABLE).decode("latin-1"))
    bodies: dict[int, Function] = {}
    layout = _upgraded_layout(header.text(_LAYOUT), header.text(_TRIPLE), version)
    tables = Tables(
        container, contents, version, layout, lambda function, block: bodies[function].labels[block]
    )
    symbols = SymbolRecords(tables, header.symbols, header.strings)
    tables.values.stack.extend(symbols.values())

    metadata = MetadataScope(tables)
    if len(tables.blocks(BlockId.METADATA)) > 1:
        raise Unknown("second block of module metadata")
    for block in tables.blocks(BlockId.METADATA):
        metadata.load(container.stream.read(block, contents))

    # A `blockaddress` among the constants needs its function, which needs only their count.
    constants = tables.records(BlockId.CONSTANTS, contents)
    value_count = len(header.symbols) + sum(record[0] != _SET_TYPE for record in constants)
    defined, blocks = symbols.defined_functions(), tables.blocks(BlockId.FUNCTION)
    if len(defined) != len(blocks):
        raise Malformed(f"it defines {len(defined)} functions and has {len(blocks)} bodies")
    for (value_id, signature), block in zip(defined.items(), blocks, strict=True):
        bodies[value_id] = Function(tables, metadata, block, signature, value_count)
    tables.values.add_constants(constants)

    assembly = header.raw.get(_ASM, "")
    return Module(
        name=container.faults.name,
        source_filename=header.text(_SOURCE_FILENAME),
        triple=header.text(_TRIPLE),
        datalayout=layout,
        asm=tuple(map(escape, assembly.removesuffix("\n").split("\n"))) if assembly else (),
        types=tables.type_table.definitions,
        comdats=header.comdats,
        symbols=symbols.symbols(bodies, metadata),
        attribute_groups=tables.attributes.function_groups,
        metadata=Metadata(tables, metadata, [(body.metadata, body) for body in bodies.values()]),
        named_metadata={
            name: tuple(map(metadata.node_operand, ids)) for name, ids in metadata.named.items()
        },
        typed_pointers=tables.type_table.typed_pointers,
        version=version,
    )


def _upgraded_layout(layout: str, triple: str, version: int) -> str:
    """An old `llvm-as` keeps an outdated x86 layout as typed, and its `llvm-dis` updates it."""
    if version > 16 or not _X86.match(triple):
        return layout
    if _X86_ADDRESS_SPACES not in layout:
        layout = _OLD_X86_LAYOUT.sub(rf"\g<0>{_X86_ADDRESS_SPACES}", layout)
    if version > 13 and triple.startswith("i") and triple.endswith(("msvc", "win32", "windows")):
        layout = layout.replace("-f80:32-", "-f80:128-")
    return layout


class _Header:
    """The module block's own records, sorted by what they are."""

    def __init__(self, records: list[Record], string_table: str) -> None:
        self.raw: dict[int, str] = {}
        self.symbols: list[Record] = []
        self.comdats: dict[str, str] = {}
        self.strings = strings = Strings(string_table, [""], [""], [""])
        for record in records:
            code = record[0]
            if code in PRINTED_ORDER:
                self.symbols.append(record)
            elif code == _COMDAT:
                name = spell_bytes("$", strings.at(record[1], record[2]))
                self.comdats[name] = known(keywords.COMDAT_KINDS, record[3], "comdat kind")
                strings.comdats.append(name)
            elif code in (_TRIPLE, _LAYOUT, _ASM, _SOURCE_FILENAME):
                self.raw[code] = characters(record[1:])
            elif code in (_SECTION, _COLLECTOR):
                names = strings.sections if code == _SECTION else strings.collectors
                names.append(f'"{escape(characters(record[1:]))}"')
            elif code == _VERSION:
                if record[1] != 2:
                    raise Unknown(f"module format {record[1]}")
            elif code not in (_NAMES_OFFSET, _HASH):
                raise Unknown(f"module record {code}")

    def text(self, code: int) -> str:
        return escape(self.raw.get(code, ""))
