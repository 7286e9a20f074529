"""The numbers of constants. Each gets one in every function or batch of symbols that uses it."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, count
from operator import attrgetter

from linkplan.bitcode.records import ConstantCode
from linkplan.bitcode.writing.bitstream import CONSTANTS, Token
from linkplan.bitcode.writing.encoding import Encoding, blaming
from linkplan.diagnostics import LinkplanError
from linkplan.ir.cursor import Mistake
from linkplan.ir.module import Module
from linkplan.ir.scanning.syntax import BLOCK_ADDRESS
from linkplan.ir.types import integer
from linkplan.memo import Memo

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


class BlockAddresses:
    """A `blockaddress` that another function takes is a constant of the module, numbered after
    the symbols. A linker that has moved the block's function away could not make a second one."""

    def __init__(self, encoding: Encoding) -> None:
        self._encoding = encoding
        self._numbers: Memo[str, dict[str, int]] = Memo(self._number_blocks)
        foreign = dict.fromkeys(_taken_by_other_functions(encoding.module))
        shared = [(owner, block) for owner, block in foreign if self._numbers[owner].get(block)]
        self.shared_ids = dict(zip(shared, count(len(encoding.module.symbols))))

    def fields(self, function: str, block: str, offset: int = 0) -> list[Token]:
        """Of its record."""
        encoding, number = self._encoding, self._numbers[function].get(block)
        if number is None:
            raise Mistake(f"`{function}` has no block `{block}`", offset)
        if number == 0:
            raise Mistake(f"`{block}` is the entry of `{function}`, and so has no address", offset)
        type = encoding.type(encoding.address_types[function])
        return [type, encoding.symbol_ids[function], number]

    def shared_records(self) -> list[Token]:
        encoding, records = self._encoding, list[Token]()
        for function, block in self.shared_ids:
            type = encoding.pointer(integer(8), encoding.address_types[function].address_space)
            records += CONSTANTS.record(ConstantCode.SET_TYPE, [encoding.type(type)])
            records += CONSTANTS.record(ConstantCode.BLOCKADDRESS, self.fields(function, block))
        return records

    def _number_blocks(self, name: str) -> dict[str, int]:
        function = self._encoding.module.symbols.get(name)
        if function is None or function.kind != "function" or function.is_declaration:
            return {}
        if (section := self._encoding.layout.section(name)) and section.labels:
            return dict(zip(section.labels, count()))
        from linkplan.ir.body.reader import open_function

        try:
            return dict(
                zip(open_function(self._encoding.layout.definition(function)).blocks, count())
            )
        except LinkplanError as failed:
            with blaming(name, self._encoding):
                raise Mistake(failed.diagnostics[0].message, 0) from None


def _taken_by_other_functions(module: Module) -> Iterator[tuple[str, str]]:
    for user in module.symbols.values():
        if user.kind == "function" and "blockaddress" in user.body:
            found = BLOCK_ADDRESS.findall(user.body)
            yield from (pair for pair in found if pair[0] not in ("", user.name))
