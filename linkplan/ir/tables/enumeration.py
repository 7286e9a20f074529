"""A set of keywords that bitcode stores as numbers."""

from typing import NamedTuple

OLDEST = 13  # the oldest LLVM whose text is read and written
NEWEST = 22  # the newest LLVM that the tables describe
CURRENT = 999  # the last version of what no LLVM has retired


class Word(NamedTuple):
    name: str
    code: int
    since: int = OLDEST
    until: int = CURRENT


class Enumeration:
    """Made from a list of names, whose codes count up from 0 or from the last number in the list.

    In `8 fastcc coldcc 12 webkit_jscc<=17 21 preserve_nonecc>=19`, `coldcc` is 9, LLVM 17 is the
    last to have `webkit_jscc`, and LLVM 19 the first to have `preserve_nonecc`.
    """

    def __init__(self, what: str, listed: str, *, prefix: str = "", since: int = OLDEST) -> None:
        self.what = what  # for messages
        self.words: dict[str, Word] = {}
        code = 0
        for entry in listed.split():
            if entry[0].isdigit():
                code = int(entry, 0)
                continue
            entry, _, last = entry.partition("<=")
            name, _, first = entry.partition(">=")
            name = prefix + name
            self.words[name] = Word(name, code, int(first or since), int(last or CURRENT))
            code += 1
        self.codes = {name: word.code for name, word in self.words.items()}
        self.names = {code: name for name, code in self.codes.items()}  # of two, the later

    def __contains__(self, name: object) -> bool:
        return name in self.words

    def name_in(self, version: int, code: int) -> str | None:
        """What that LLVM calls the code, if it has a name for it."""
        words = (word for word in self.words.values() if word.code == code)
        return next((word.name for word in words if word.since <= version <= word.until), None)
