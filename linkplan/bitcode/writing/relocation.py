"""Fills the holes of sections (`bitcode/sections.py`), in the writer's two phases.

While symbols are encoded, each hole is resolved: the names in it become those of the output. When
bits are emitted, it is replaced by the number that it then stands for.
"""

import marshal
from collections.abc import Mapping, Sequence
from itertools import filterfalse
from typing import NamedTuple, cast

from linkplan.bitcode.writing import tokens
from linkplan.bitcode.writing.bitstream import (
    BitWriter,
    EncodedBlock,
    Token,
    number_bits,
    packed,
    vbr6,
)
from linkplan.bitcode.writing.constants import Constant, ConstantPool, Constants
from linkplan.bitcode.writing.encoding import Encoding
from linkplan.bitcode.writing.functions import function_block
from linkplan.bitcode.writing.tokens import Emitter
from linkplan.ir.layout import Layout
from linkplan.ir.scanning.references import substitute
from linkplan.ir.template import Section
from linkplan.ir.types import parse_type
from linkplan.memo import Memo


class ResolvedHoles:
    """The token that each hole becomes, for the sections of one input file in one batch."""

    def __init__(self, encoding: Encoding, constants: Constants, names: Mapping[str, str]) -> None:
        self._encoding, self._constants, self._names = encoding, constants, names
        self.tokens: dict[str, Token] = {}
        self.constants: dict[str, Constant] = {}  # their tokens are 0 until `number_constants`

    def add(self, section: Section) -> None:
        for hole in filterfalse(self.tokens.__contains__, section.holes):
            self.tokens[hole] = self._resolved(hole)

    def number_constants(self, pool: ConstantPool) -> None:
        self.tokens.update((hole, pool.ids[constant]) for hole, constant in self.constants.items())

    def _resolved(self, hole: str) -> Token:
        encoding = self._encoding
        if hole[0] == tokens.VALUE:
            type, _, text = hole[1:].partition("\0")
            text = self._names[text] if text[0] == "@" else self._renamed(text)
            if text in encoding.symbol_ids:
                return encoding.symbol_ids[text]
            type = encoding.type(parse_type(self._renamed(type)))
            self.constants[hole] = self._constants.written(type, text)
            return 0
        return self._renamed(hole) if tokens.has_names(hole) else hole

    def _renamed(self, text: str) -> str:
        return substitute(text, self._names.__getitem__)


class Relocated(NamedTuple):
    """A symbol that has a section."""

    name: str
    holes: dict[str, Token]  # shared with the other symbols from its input file
    attachments: Sequence[Token] = ()  # the record of those in a function's header


class Filler:
    """Emits sections. It keeps the bits of the holes for as long as the input file is the same."""

    def __init__(self, layout: Layout, in_functions: Emitter) -> None:
        self._layout, self.in_functions = layout, in_functions
        self._first_local = in_functions.first_value
        self._bits: Memo[Token, str] = Memo(self._plain_bits)
        self._holes: dict[str, Token] = {}  # those of the last section, and their numbers
        self._numbers: dict[str, int] = {}

    def function(self, symbol: Relocated, in_batch: Emitter) -> EncodedBlock:
        """A block whose tokens are all bits. `in_batch` knows the IDs of the batch's constants."""
        block_count, runs, distances = marshal.loads(self._enter(symbol, in_batch).records)
        bits = [list(map(self._bits.__getitem__, run)) for run in runs]
        instructions, first, ids = bits[2], self._first_local, self._numbers
        for position, depth, hole, scale in distances:
            instructions[position] = number_bits[(first + depth - ids[hole]) * scale & 0xFFFFFFFF]
        bits[-1][:0] = map(self.in_functions.__getitem__, symbol.attachments)
        joined: list[list[Token]] = [["".join(run)] if run else [] for run in bits]
        return function_block(block_count, joined)

    def initializer(self, symbol: Relocated, in_batch: Emitter, first: int, out: BitWriter) -> int:
        """Writes its constants, whose IDs start at `first`, and gives the ID that follows."""
        section, known = self._enter(symbol, in_batch), self._bits
        for run in marshal.loads(section.records):
            if isinstance(run, list):
                bits = [vbr6(first + ~t) if isinstance(t, int) else known.get(t) or t for t in run]
                run = packed("".join(bits))
            out.add(run)
        return first + section.constant_count

    def _enter(self, symbol: Relocated, in_batch: Emitter) -> Section:
        if symbol.holes is not self._holes:
            self._holes = symbol.holes
            self._numbers = {hole: in_batch.number(token) for hole, token in symbol.holes.items()}
            bits = map(number_bits.__getitem__, self._numbers.values())
            self._bits.update(zip(self._numbers, bits, strict=True))
        return cast(Section, self._layout.deferred_bodies[symbol.name].template)

    def _plain_bits(self, token: Token) -> str:
        if isinstance(token, str):
            return token
        return vbr6(token if token >= 0 else self._first_local + ~token)
