"""Fills the holes of sections (`bitcode/sections.py`), in the writer's two phases.

While symbols are encoded, each hole is resolved: the names in it become those of the output. When
bits are emitted, it is replaced by the number that it then stands for.
"""

import marshal
from collections.abc import Mapping
from itertools import filterfalse
from typing import NamedTuple

from linkplan.bitcode.writing import tokens
from linkplan.bitcode.writing.bits import Block, vbr6
from linkplan.bitcode.writing.constants import Constants
from linkplan.bitcode.writing.encoding import Encoding
from linkplan.bitcode.writing.functions import function_block
from linkplan.bitcode.writing.layouts import number_bits
from linkplan.bitcode.writing.pools import Constant, Pool
from linkplan.bitcode.writing.spelling import Spelling
from linkplan.bitcode.writing.tokens import Token
from linkplan.ir.scanning.references import substitute
from linkplan.ir.template import Section
from linkplan.ir.types import parse_type
from linkplan.memo import Memo


class ResolvedHoles:
    """Those of one input file, as far as one batch of symbols has them."""

    def __init__(self, encoding: Encoding, constants: Constants, names: Mapping[str, str]) -> None:
        self._encoding, self._constants, self._names = encoding, constants, names
        self.tokens: dict[str, Token] = {}
        self.constants: dict[str, Constant] = {}  # their tokens are 0 until `number_constants`

    def add(self, section: Section) -> None:
        for hole in filterfalse(self.tokens.__contains__, section.holes):
            self.tokens[hole] = self._resolved(hole)

    def number_constants(self, pool: Pool) -> None:
        self.tokens.update((hole, pool.ids[constant]) for hole, constant in self.constants.items())

    def _resolved(self, hole: str) -> Token:
        encoding, kind = self._encoding, hole[0]
        if kind == tokens.VALUE:
            type, _, text = hole[1:].partition("\0")
            text = self._names[text] if text[0] == "@" else self._renamed(text)
            if text in encoding.symbol_ids:
                return encoding.symbol_ids[text]
            type = encoding.type(parse_type(self._renamed(type)))
            self.constants[hole] = self._constants.written(type, text)
            return 0
        token = self._renamed(hole) if tokens.has_names(hole) else hole
        if kind == tokens.TYPE and "*" in token and not encoding.typed_pointers:
            return encoding.type(parse_type(token[1:]))
        return token

    def _renamed(self, text: str) -> str:
        return substitute(text, self._names.__getitem__)


class RelocatedBody(NamedTuple):
    symbol_id: int
    name: str
    attachments: list[Token]  # the record of the function's own
    holes: dict[str, Token]  # shared with the other bodies from its input file


class Filler:
    """What one process keeps from one section to the next."""

    def __init__(self, spelling: Spelling, first_local: int) -> None:
        self._spelling, self._first_local = spelling, first_local
        self._bits: Memo[Token, str] = Memo(self._plain_bits)
        self._holes: dict[str, Token] = {}
        self._numbers: dict[str, int] = {}

    def block(self, body: RelocatedBody, section: Section, batch: Spelling) -> Block:
        """All its tokens are bits. `batch` knows the IDs of the batch's constants."""
        if body.holes is not self._holes:
            self._holes = body.holes
            self._numbers = {hole: batch.number(token) for hole, token in body.holes.items()}
            numbers = map(number_bits.__getitem__, self._numbers.values())
            self._bits.update(zip(self._numbers, numbers, strict=True))
        block_count, runs, distances = marshal.loads(section.records)
        bits = [list(map(self._bits.__getitem__, run)) for run in runs]
        instructions, first, ids = bits[2], self._first_local, self._numbers
        for position, depth, hole, scale in distances:
            instructions[position] = number_bits[(first + depth - ids[hole]) * scale & 0xFFFFFFFF]
        bits[-1][:0] = map(self._spelling.__getitem__, body.attachments)
        joined: list[list[Token]] = [["".join(run)] if run else [] for run in bits]
        return function_block(block_count, *joined)

    def _plain_bits(self, token: Token) -> str:
        if isinstance(token, str):
            return token
        return vbr6(token if token >= 0 else self._first_local + ~token)
