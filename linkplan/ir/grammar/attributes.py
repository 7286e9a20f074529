"""Keywords: flags, attributes and calling conventions, and how to tell one of a later LLVM."""

from collections.abc import Callable, Container
from functools import lru_cache

from linkplan.ir.cursor import Cursor, Mistake
from linkplan.ir.grammar.numbers import read_integer
from linkplan.ir.grammar.values import Attribute
from linkplan.ir.tables import attributes as table
from linkplan.ir.tables import keywords, opcodes
from linkplan.ir.tables.attributes import ATTRIBUTES
from linkplan.ir.tables.keywords import CALLING_CONVENTIONS, Enumeration
from linkplan.ir.types import ONE_WORD_TYPES, read_type
from linkplan.regexes import regex

_PUNCTUATING_WORDS = """
    addrspace asm atomic blockaddress caller catch cc cleanup distinct dso_local_equivalent filter
    from gc inrange no_cfi none null personality poison prefix prologue ptrauth riscv_vls_cc splat
    syncscope target to undef volatile vscale weak within x zeroinitializer
"""
KEYWORDS = frozenset(_PUNCTUATING_WORDS.split()).union(
    ONE_WORD_TYPES,
    ATTRIBUTES,
    opcodes.OPCODES,
    opcodes.ASM_FLAGS.words,
    opcodes.ATOMIC_OPERATIONS.words,
    opcodes.ORDERINGS.words,
    opcodes.TAIL_MARKERS.words,
    keywords.CALLING_CONVENTIONS.words,
    keywords.LINKAGES.words,
    *(row.flags.words for row in opcodes.OPCODES.values()),
    *(predicates.words for predicates in opcodes.PREDICATES.values()),
)

_LIKE_A_KEYWORD = regex(r"(?!(?:i|cc)[0-9]+$|[usf]0x)(?:[a-z]|#dbg_)[a-z0-9_]*")

MAX_ALIGNMENT = 1 << 32
NO_SECOND_SIZE = 0xFFFFFFFF  # in the pair of an `allocsize`

_WITHOUT_ARGUMENT = {
    name: Attribute(name, name) for name, row in ATTRIBUTES.items() if not row.argument
}


def is_new_word(token: str) -> bool:
    """Whether it looks like a keyword that the tables lack, as one of a later LLVM would."""
    return token not in KEYWORDS and _LIKE_A_KEYWORD.fullmatch(token) is not None


def read_flags(cursor: Cursor, allowed: Container[str]) -> tuple[str, ...]:
    flags: tuple[str, ...] = ()
    while cursor.token in allowed or (is_new_word(cursor.token) and not cursor.starts_line):
        flags += (cursor.take() if cursor.token in allowed else cursor.take_new_word(),)
    return flags


def read_word(cursor: Cursor, words: Enumeration) -> str:
    """One of `words`, or one that a later LLVM may have added to them."""
    if cursor.token not in words and is_new_word(cursor.token):
        return cursor.take_new_word()
    return cursor.one_of(words, f"{'an' if words.what[0] in 'aeiou' else 'a'} {words.what}")


@lru_cache(maxsize=4096)
def parse_attributes(text: str) -> tuple[Attribute, ...]:
    """Those of a group or a symbol. A group that the text names stays unopened."""
    cursor = Cursor(text.replace("\n", " "))
    attributes = read_attributes(cursor)
    cursor.finish()
    return attributes


def read_attributes(cursor: Cursor) -> tuple[Attribute, ...]:
    attributes: tuple[Attribute, ...] = ()
    while token := cursor.token:
        start = cursor.offset
        if token in _WITHOUT_ARGUMENT:
            attribute = _WITHOUT_ARGUMENT[cursor.take()]
        elif token in ATTRIBUTES:
            attribute = _ARGUMENTS[ATTRIBUTES[cursor.take()].argument](cursor, Attribute(token, ""))
            attribute = attribute._replace(text=cursor.since(start))
        elif token[0] == '"':
            cursor.string("an attribute")
            string = cursor.string("a string") if cursor.accept("=") else ""
            attribute = Attribute(token, cursor.since(start), string=string)
        elif token[0] == "#" and token[1:].isdecimal():
            attribute = Attribute(token, cursor.take())
        elif is_new_word(token) and not cursor.starts_line:
            attribute = Attribute(token, cursor.take_new_word())
        else:
            break
        attributes += (attribute,)
    return attributes


def read_convention(cursor: Cursor) -> str:
    """Spelled in one way: a keyword where LLVM has one, else `cc N`, and "" for C's."""
    start, token = cursor.offset, cursor.token
    if token in CALLING_CONVENTIONS:
        code = CALLING_CONVENTIONS.codes[cursor.take()]
    elif cursor.accept("cc"):
        code = cursor.number("a calling convention", bits=10)
    elif token[:2] == "cc" and token[2:].isdecimal() and len(token) < 7:
        code = int(cursor.take()[2:])
    elif cursor.accept("riscv_vls_cc"):
        width = _in_parentheses(cursor, _size) if cursor.token == "(" else 128
        if f"{token}({width})" not in CALLING_CONVENTIONS:
            raise Mistake(f"`{token}` has no width {width}", start)
        return f"{token}({width})"
    else:
        return ""
    return CALLING_CONVENTIONS.names.get(code, f"cc {code}") if code else ""


def convention_code(convention: str) -> int:
    if convention.startswith("cc "):
        return int(convention[3:])
    return CALLING_CONVENTIONS.codes[convention or "ccc"]


def read_alignment(cursor: Cursor) -> int:
    """After `align`."""
    offset = cursor.offset
    alignment = _in_parentheses(cursor, _size) if cursor.token == "(" else _size(cursor)
    if alignment.bit_count() != 1 or alignment > MAX_ALIGNMENT:
        raise Mistake(f"the alignment {alignment} is not a power of two up to 2^32", offset)
    return alignment


def _size(cursor: Cursor) -> int:
    return cursor.number("a size")


def _in_parentheses(cursor: Cursor, read: Callable[[Cursor], int]) -> int:
    cursor.expect("(")
    number = read(cursor)
    cursor.expect(")")
    return number


def _code(cursor: Cursor, words: Enumeration) -> int:
    return words.codes.get(read_word(cursor, words), 0)


def _alignment(cursor: Cursor, attribute: Attribute) -> Attribute:
    cursor.accept("=")  # as a group spells it
    return attribute._replace(number=read_alignment(cursor))


def _bytes(cursor: Cursor, attribute: Attribute) -> Attribute:
    offset = cursor.offset
    if not (size := _in_parentheses(cursor, _size)):
        raise Mistake(f"`{attribute.name}` needs at least one byte", offset)
    return attribute._replace(number=size)


def _type(cursor: Cursor, attribute: Attribute) -> Attribute:
    cursor.expect("(")
    type = read_type(cursor)
    cursor.expect(")")
    return attribute._replace(type=type)


def _bounds(cursor: Cursor) -> tuple[int, int]:
    low = read_integer(cursor)
    cursor.expect(",")
    high = read_integer(cursor)
    cursor.expect(")")
    return low, high


def _range(cursor: Cursor, attribute: Attribute) -> Attribute:
    cursor.expect("(")
    return attribute._replace(type=read_type(cursor), ranges=(_bounds(cursor),))


def _ranges(cursor: Cursor, attribute: Attribute) -> Attribute:
    cursor.expect("(")
    ranges = []
    for _ in cursor.items(")"):
        cursor.expect("(")
        ranges.append(_bounds(cursor))
    return attribute._replace(ranges=tuple(ranges))


def _pair(cursor: Cursor, attribute: Attribute) -> Attribute:
    cursor.expect("(")
    first = cursor.number("a number", bits=32)
    second = NO_SECOND_SIZE if attribute.name == "allocsize" else first
    if cursor.accept(","):
        second = cursor.number("a number", bits=32)
    cursor.expect(")")
    return attribute._replace(number=first << 32 | second)


def _unwind_table(cursor: Cursor, attribute: Attribute) -> Attribute:
    kind = table.UNWIND_TABLES.codes["async"]
    if cursor.token == "(":
        kind = _in_parentheses(cursor, lambda cursor: _code(cursor, table.UNWIND_TABLES))
    return attribute._replace(number=kind)


def _memory(cursor: Cursor, attribute: Attribute) -> Attribute:
    cursor.expect("(")
    if cursor.token == ")":
        cursor.expected("a kind of access")
    accesses = {"other": "none"}
    for _ in cursor.items(")"):
        location = "other"
        if cursor.following == ":":
            location = read_word(cursor, table.MEMORY_LOCATIONS)
            cursor.take()
        elif len(accesses) > 1:
            cursor.expected("a location, since the access without one must come first")
        accesses[location] = cursor.one_of(table.MEMORY_ACCESS, "a kind of access")
    return attribute._replace(accesses=accesses)


def _captures(cursor: Cursor, attribute: Attribute) -> Attribute:
    cursor.expect("(")
    if cursor.token == ")":
        cursor.expected("a capture")
    masks = [0]  # how it is captured otherwise, and then through the result
    for _ in cursor.items(")"):
        if len(masks) == 1 and cursor.accept("ret"):
            cursor.expect(":")
            masks.append(0)
        masks[-1] |= _code(cursor, table.CAPTURES)
    return attribute._replace(number=masks[0] << 4 | masks[-1])


def _float_classes(cursor: Cursor, attribute: Attribute) -> Attribute:
    cursor.expect("(")
    offset = cursor.offset
    mask = cursor.number("a mask", bits=10) if cursor.token.isdecimal() else 0
    while not cursor.accept(")"):
        mask |= table.FLOAT_CLASSES.codes[cursor.one_of(table.FLOAT_CLASSES, "a class or `)`")]
    if not mask:
        raise Mistake("`nofpclass` needs at least one class", offset)
    return attribute._replace(number=mask)


def _allocation_kinds(cursor: Cursor, attribute: Attribute) -> Attribute:
    cursor.expect("(")
    offset, mask = cursor.offset, 0
    for kind in cursor.string("a string").split(","):
        if kind not in table.ALLOCATION_KINDS:
            cursor.new_words.append((kind, offset))
        mask |= table.ALLOCATION_KINDS.codes.get(kind, 0)
    cursor.expect(")")
    return attribute._replace(number=mask)


_ARGUMENTS: dict[table.Argument, Callable[[Cursor, Attribute], Attribute]] = {
    "alignment": _alignment,
    "bytes": _bytes,
    "type": _type,
    "range": _range,
    "ranges": _ranges,
    "pair": _pair,
    "unwind table": _unwind_table,
    "memory": _memory,
    "captures": _captures,
    "float classes": _float_classes,
    "allocation kinds": _allocation_kinds,
}
