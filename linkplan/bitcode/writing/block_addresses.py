"""`blockaddress` constants, by which one function can refer into another's body."""

from collections.abc import Iterator
from itertools import count

from linkplan.bitcode.records import ConstantCode
from linkplan.bitcode.writing.encoding import Encoding
from linkplan.bitcode.writing.faults import blaming
from linkplan.bitcode.writing.layouts import CONSTANTS
from linkplan.bitcode.writing.tokens import Token
from linkplan.diagnostics import LinkplanError
from linkplan.ir.cursor import Mistake
from linkplan.ir.edit import BLOCK_ADDRESS
from linkplan.ir.module import Module
from linkplan.ir.types import integer
from linkplan.memo import Memo


class BlockAddresses:
    """An address that another function takes is a constant of the module, numbered after the
    symbols. A linker that has moved the block's function away could not make a second one."""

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
