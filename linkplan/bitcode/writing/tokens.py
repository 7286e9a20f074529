"""What a draft is made of.

A token is a string of bits, a number, or the name of something that has no number yet. The last
two are spelled in chunks of six bits. A name starts with a letter that says what it is, such as
`Ti32` for a type. Metadata strings and nodes are their own names: `"x"`, `!7`, `!DIExpression()`.

How many values the module has is not known while drafting. So the values of a function, and the
constants of a batch of symbols, count from PROVISIONAL. An operand that comes out anywhere near
that is corrected when it is spelled, and other large numbers must be drafted as bits.
"""

from collections import Counter
from collections.abc import Iterable
from itertools import chain

Token = str | int

PROVISIONAL = 1 << 29

TYPE, ATTRIBUTES, COMDAT, SECTION, COLLECTOR = "T", "A", "C", "S", "G"
ATTACHMENT_KIND, BUNDLE_TAG, SYNC_SCOPE = "K", "B", "Y"
# The name of metadata stands for its ID plus one, which leaves 0 for null.
METADATA_VALUE = "V"  # `Vi32 1`
LOCAL_METADATA = "L"  # `L0` is the first that a function has to itself
METADATA_ID = "="  # `=!7` is the ID itself
METADATA_DISTANCE = "-"  # `-536870915 !7` is how far that value ID is past the ID of `!7`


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
