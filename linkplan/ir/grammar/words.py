"""Which keywords there are, so that one of a later LLVM can be told from a misplaced one."""

from collections.abc import Container

from linkplan.ir.cursor import Cursor
from linkplan.ir.tables import keywords, opcodes
from linkplan.ir.tables.attributes import ATTRIBUTES
from linkplan.ir.tables.enumeration import Enumeration
from linkplan.ir.types import ONE_WORD_TYPES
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


def is_new_word(token: str) -> bool:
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
