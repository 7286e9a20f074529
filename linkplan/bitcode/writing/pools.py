"""Drafted constants. Each gets a number in every function or batch that uses it."""

from collections.abc import Iterable, Sequence
from itertools import chain, count
from operator import attrgetter

from linkplan.bitcode.records import ConstantCode
from linkplan.bitcode.writing.layouts import CONSTANTS
from linkplan.bitcode.writing.tokens import Token

(_SET_TYPE, _) = CONSTANTS.record(ConstantCode.SET_TYPE, ["its type"])
_within, _depth, _rank = map(attrgetter, ("within", "depth", "rank"))


class Constant:
    """What a record defines, or without one what has its ID from the start, as a symbol does."""

    __slots__ = ("depth", "rank", "record", "symbol_id", "type", "within")

    def __init__(self, type: str, record: "Sequence[str | Constant]", symbol_id: int = -1) -> None:
        self.type = type
        self.record = record
        self.symbol_id = symbol_id
        self.within: tuple[Constant, ...] = ()  # all that it is made of, at any depth
        self.depth: int = bool(record)
        if len(record) > 1 and (parts := [part for part in record if isinstance(part, Constant)]):
            self.within = tuple(dict.fromkeys(chain(parts, *map(_within, parts))))
            self.depth += max(1, *map(_depth, parts))
        self.rank = chr(self.depth) + type  # parts come first, and like types together


class Pool:
    """The constants that one function or batch uses, which must be listed with all their parts."""

    def __init__(self, constants: Iterable[Constant], first_id: int) -> None:
        ranked = sorted(dict.fromkeys(constants), key=_rank)
        self.ids = ids = {one: one.symbol_id for one in ranked if not one.record}
        defined = ranked[len(ids) :]
        self.count = len(defined)
        ids.update(zip(defined, count(first_id)))
        self.records: list[Token] = []
        type = ""
        for constant in defined:
            if constant.type != type:
                type = constant.type
                self.records += _SET_TYPE, type
            for piece in constant.record:
                self.records.append(piece if isinstance(piece, str) else ids[piece])


def with_parts(constants: Iterable[Constant]) -> list[Constant]:
    return [one for constant in constants for one in (*constant.within, constant)]
