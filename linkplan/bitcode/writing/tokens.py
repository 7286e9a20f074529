"""What encoded records are made of, and how that becomes bits.

A token is a string of bits, a number, or the name of something that has no number yet. The last
two are emitted in chunks of six bits. A name starts with a letter that says what it is, such as
`Ti32` for a type. Metadata strings and nodes are their own names: `"x"`, `!7`, `!DIExpression()`.

How many values the module has is not known while text is encoded. So the values of a function, and
the constants of a batch of symbols, count from PROVISIONAL. An operand that comes out anywhere near
that is corrected when it is emitted, and other large numbers must be encoded as bits.

In a section every number means itself, and `~n` is the ID of the section's own value number n.
"""

from collections import Counter
from collections.abc import Iterable
from itertools import chain

from linkplan.bitcode.writing.bitstream import Token, vbr6
from linkplan.ir.types import Type

# In a section, an operand that counts back out of the function: where its token is, how many values
# the function has so far, the hole that it leads to, and 2 if it is stored with a sign or else 1.
Distance = tuple[int, int, str, int]

PROVISIONAL = 1 << 29

TYPE, ATTRIBUTES, COMDAT, SECTION, COLLECTOR = "T", "A", "C", "S", "G"
ATTACHMENT_KIND, BUNDLE_TAG, SYNC_SCOPE = "K", "B", "Y"
VALUE = "W"  # only in sections: a symbol or a constant of the module, and its type
# The name of metadata stands for its ID plus one, which leaves 0 for null.
METADATA_VALUE = "V"  # `Vi32 1`
LOCAL_METADATA = "L"  # `L0` is the first that a function has to itself
METADATA_ID = "="  # `=!7` is the ID itself
METADATA_DISTANCE = "-"  # `-536870915 !7` is how far that value ID is past the ID of `!7`


def value(type: Type, text: str) -> str:
    return f"{VALUE}{type.text}\0{text}"


def attribute_list(groups: Iterable[tuple[int, str]]) -> str:
    """The token of a list, from each position and the text of its attributes; "" if it has none."""
    lines = [f"{position} {text}" for position, text in groups if text]
    return ATTRIBUTES + "\0".join(lines) if lines else ""


def has_names(token: str) -> bool:
    """Whether what follows its letter is IR, which may mention symbols, types and so on."""
    return token[0] not in (ATTACHMENT_KIND, BUNDLE_TAG, SYNC_SCOPE)


def mentions(runs: Iterable[Iterable[Token]]) -> Counter[str]:
    """How often each name is used, in the order of first use."""
    names: Counter[str] = Counter()
    for token, count in Counter(chain.from_iterable(runs)).items():
        if isinstance(token, int) or token[0] in "01":
            continue
        if token[0] == METADATA_DISTANCE:
            token = token.partition(" ")[2]
        names[token.removeprefix(METADATA_ID)] += count
    return names


def of_kind(kind: str, names: Iterable[str]) -> list[str]:
    return [name for name in names if name[0] == kind]


class Emitter(dict[Token, str]):
    """The bits of each token, once every name has its number.

    The provisional values turn out to start at `first_value`.
    """

    def __init__(self, numbers: dict[str, int], metadata_count: int, first_value: int) -> None:
        self._numbers = numbers
        self._metadata_count = metadata_count
        self.first_value = first_value
        self._excess = PROVISIONAL - first_value

    def __missing__(self, token: Token) -> str:
        is_bits = isinstance(token, str) and token[:1] in "01"
        bits = self[token] = str(token) if is_bits else vbr6(self.number(token))
        return bits

    def number(self, name: Token) -> int:
        if isinstance(name, int):
            # A phi's operand is doubled, and so holds the excess twice.
            return name - (name + PROVISIONAL // 2) // PROVISIONAL * self._excess
        if name[0] == METADATA_ID:
            return self.number(name[1:]) - 1
        if name[0] == LOCAL_METADATA:
            return self._metadata_count + int(name[1:]) + 1
        if name[0] == METADATA_DISTANCE:
            value_id, _, metadata = name[1:].partition(" ")
            return (int(value_id) - self._excess - self.number(metadata) + 1) % (1 << 32)
        return self._numbers[name]
