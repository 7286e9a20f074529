"""From tokens to bits, once every name has its number."""

from linkplan.bitcode.writing import tokens
from linkplan.bitcode.writing.bits import vbr6
from linkplan.bitcode.writing.tokens import PROVISIONAL, Token


class Spelling(dict[Token, str]):
    """The bits of each token, for a draft whose provisional values start at `first_value`."""

    def __init__(self, numbers: dict[str, int], metadata_count: int, first_value: int) -> None:
        self._numbers = numbers
        self._metadata_count = metadata_count
        self._excess = PROVISIONAL - first_value

    def __missing__(self, token: Token) -> str:
        is_bits = isinstance(token, str) and token[:1] in "01"
        bits = self[token] = str(token) if is_bits else vbr6(self.number(token))
        return bits

    def number(self, name: Token) -> int:
        if isinstance(name, int):
            # A phi's operand is doubled, and so holds the excess twice.
            return name - (name + PROVISIONAL // 2) // PROVISIONAL * self._excess
        match name[0]:
            case tokens.METADATA_ID:
                return self.number(name[1:]) - 1
            case tokens.LOCAL_METADATA:
                return self._metadata_count + int(name[1:]) + 1
            case tokens.METADATA_DISTANCE:
                value_id, _, metadata = name[1:].partition(" ")
                return (int(value_id) - self._excess - self.number(metadata) + 1) % (1 << 32)
        return self._numbers[name]
