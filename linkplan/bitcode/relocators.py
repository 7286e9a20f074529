"""Compiles each layout of record (`layouts.py`) to a function that adds it to a section.

A loop over the letters would be several times slower. A `load`, which is `tTnn`, gives:

    def relocate(record, body):
        stack = body.stack
        _, field1, field2, field3, field4 = record
        value1 = stack[-field1]
        key = "20 tTnn", value1[0].text, field2, field3, field4
        result = body.results.get(key) or body.check(key, record, [value1])
        own = "00100", field1, body.types[field2], width3[field3], width1[field4]
        ...

Its `body` is a `FunctionSection` of `sections.py`. `key` has all that decides whether the
instruction is well typed, so each key is checked once. `own` are the record's tokens.
"""

from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from typing import Any

from linkplan.bitcode import layouts
from linkplan.bitcode.reading.faults import TooLarge
from linkplan.bitcode.reading.frame import absolute
from linkplan.bitcode.records import Record
from linkplan.bitcode.writing.bitstream import FUNCTION, Abbreviations, fixed
from linkplan.ir.types import VOID
from linkplan.memo import Memo

Relocator = Callable[[Record, Any], None]

NO_RESULT = VOID, ""
_UNROLLED = 12  # fields. The rest get a loop if they only repeat one of these pairs:
_LOOPED = ("ab", "aa", "nn")
_MOST_FIELDS = 20_000  # a longer record would take too long to compile

# The source of the compiled functions, by a field's letter. `#` stands for the field's number.
# First, what the field adds to the key.
_KEYS = dict.fromkeys("nTAY", "field#") | dict.fromkeys("vt", "value#[0].text")
_KEYS["a"] = "*map(str, body.file.tables.values[field#])"
# Then the field's token, unless that is the field itself.
_TOKENS = {
    "a": "body.value(field#)",
    "b": "body.blocks[field#]",
    "T": "body.types[field#]",
    "A": "body.file.attributes[field#]",
    "M": "body.metadata(field#)",
    "D": "body.nodes[field#]",
    "S": "body.scopes[field#]",
    "N": "field# and body.scopes[field#]",
    "B": "body.file.tags[field#]",
    "K": "body.file.kinds[field#]",
    "Y": "body.file.sync_scopes[field#]",
}
# Last, the `Distance` of an operand that lies outside the function. `AT` is its token's position.
_DISTANCES = dict.fromkeys(
    "vt",
    "if field# > depth: body.distances.append"
    "((AT, depth, body.file.values[len(stack) - 1 - field#], 1))",
) | {"m": "body.distances.append((AT, depth, body.metadata(absolute(len(stack) - 1, field#)), 1))"}


@lru_cache(maxsize=2048)
def relocator(block: Abbreviations, code: int, letters: str, abbreviated: bool = True) -> Relocator:
    """The function for records that have this code, and fields with these letters.

    If that function raises a LookupError it has changed nothing, and so another can be tried.
    """
    unrolled = letters[: _UNROLLED + len(letters) % 2]
    rest = letters[len(unrolled) :]
    if rest[:2] not in _LOOPED or rest.replace(rest[:2], ""):
        unrolled, rest = letters, ""
    if len(unrolled) > _MOST_FIELDS:
        raise TooLarge("record")
    form = layouts.FORMS.get(code) if block is FUNCTION else None  # None if it is no instruction
    numbers = range(1, len(unrolled) + 1)
    values = [number for number in numbers if letters[number - 1] in "vt"]

    def source(table: dict[str, str], number: int, otherwise: str = "") -> str:
        return table.get(letters[number - 1], otherwise).replace("#", str(number))

    lines = ["def relocate(record, body):", "stack, tokens = body.stack, body.tokens"]
    lines.append(f"_, {_each('field{}', numbers)}{'*rest' if rest else ''} = record")
    lines += [f"value{number} = stack[-field{number}]" for number in values]
    if form:
        key = [repr(f"{code} {unrolled}"), *filter(None, (source(_KEYS, n) for n in numbers))]
        if form == "getelementptr":  # its type depends on the indices into structs
            key += [f"value{number}[1]" for number in values if number > 4]
        if form == "ret":
            key.append("body.returns")
        if rest:  # the key leaves those fields out, so it must never be found again
            key.append("object()")
        operands = "None" if "f" in letters.lower() else f"[{_each('value{}', values)}]"
        lines.append(f"key = {_each('{}', key)}")
        lines.append(f"result = body.results.get(key) or body.check(key, record, {operands})")

    pieces, distances, fields = list[str](), list[str](), iter(numbers)
    for piece in block.arrangement(code, len(letters), abbreviated)[: -len(rest) or None]:
        if isinstance(piece, str):
            pieces.append(repr(piece))
            continue
        token = source(_TOKENS, number := next(fields), "field#")
        distances.append(source(_DISTANCES, number).replace("AT", f"len(tokens) + {len(pieces)}"))
        pieces.append(f"width{piece}[{token}]" if piece else token)
    if rest:
        pair = len(unrolled) + 1, len(unrolled) + 2
        both = _each("{}", [source(_TOKENS, number, "field#") for number in pair])
        loop = f"for {_each('field{}', pair)} in zip(rest[::2], rest[1::2])"
        pieces.append(f"*[token {loop} for token in ({both})]")
    lines.append(f"own = {_each('{}', pieces)}")
    if values:  # in the order of the text, in which a `store` has its address last
        is_store = form in ("store", "atomic store")
        lines.append(f"body.operands += {_each('value{}[1]', values[:: -1 if is_store else 1])}")
    if any(distances):
        lines += "depth = len(stack) - body.first_local", *filter(None, distances)
    lines.append("tokens += own")
    if form:
        lines.append("if result is not NO_RESULT: stack.append(result)")
    namespace = _NAMESPACE.copy()
    exec("\n ".join(lines), namespace)
    compiled: Relocator = namespace["relocate"]
    return compiled


def _each(pattern: str, items: Iterable[object]) -> str:
    """The source of a tuple, without its parentheses."""
    return "".join([f"{pattern.format(item)}, " for item in items])


def _in_width(width: int, number: int) -> str:
    if number >> width:
        raise KeyError(number)
    return fixed(number, width)


_NAMESPACE: dict[str, Any] = {"absolute": absolute, "NO_RESULT": NO_RESULT}
_NAMESPACE |= {f"width{width}": Memo(partial(_in_width, width)) for width in range(1, 17)}
