"""Walks over text token by token, and says where it stops being what was expected."""

from collections.abc import Container, Iterator
from itertools import accumulate
from typing import NoReturn

from linkplan.diagnostics import LinkplanError, error, failure
from linkplan.ir.names import shown
from linkplan.ir.scanning.syntax import MAX_NESTING, TOKEN, bracket_end
from linkplan.regexes import regex

_TOKENS = regex(f"({TOKEN.pattern})")
_MOST_DIGITS = 20


class Mistake(LinkplanError):
    """A fault at `offset` in some text. `token` is the word at fault, if it could be a keyword."""

    def __init__(self, message: str, offset: int, token: str = "") -> None:
        super().__init__(error("invalid-ir", shown(message)))
        self.message, self.offset, self.token = shown(message), offset, token

    def __reduce__(self) -> tuple[type[LinkplanError], tuple[object, ...]]:
        return LinkplanError, self.diagnostics


class Cursor:
    """A position in a text's tokens. `token` is the next one, and "" at the end."""

    __slots__ = ("_bounds", "_depth", "_index", "_tokens", "new_words", "text", "token")

    def __init__(self, text: str) -> None:
        gaps_and_tokens = [*_TOKENS.split(text), "", "", ""]
        self.text = text
        self._tokens = gaps_and_tokens[1::2]
        self._bounds = list(accumulate(map(len, gaps_and_tokens)))  # each token's start and end
        self._index = self._depth = 0
        self.token = self._tokens[0]
        # Keywords that no table has, with their offsets. A later LLVM may have printed them.
        self.new_words: list[tuple[str, int]] = []

    @property
    def offset(self) -> int:
        """Where the next token starts."""
        return self._bounds[2 * self._index]

    @property
    def following(self) -> str:
        """The token after the next one."""
        return self._tokens[self._index + 1]

    @property
    def starts_line(self) -> bool:
        return "\n" in self.text[self._bounds[2 * self._index - 1] : self.offset]

    def since(self, start: int) -> str:
        """The text from `start` to the end of the last token that was taken."""
        return self.text[start : self._bounds[2 * self._index - 1]]

    def take(self) -> str:
        token = self.token
        if token:
            self._index += 1
            self.token = self._tokens[self._index]
        return token

    def accept(self, token: str) -> bool:
        if self.token != token:
            return False
        self._index += 1
        self.token = self._tokens[self._index]
        return True

    def expect(self, token: str) -> None:
        if self.token != token:
            self.expected(f"`{token}`")
        self._index += 1
        self.token = self._tokens[self._index]

    def one_of(self, words: Container[str], what: str) -> str:
        if self.token not in words:
            self.expected(what)
        return self.take()

    def number(self, what: str, bits: int = 64) -> int:
        token = self.token
        if not token.isdecimal() or len(token) > _MOST_DIGITS or int(token) >> bits:
            self.expected(f"{what} of up to {bits} bits" if token.isdecimal() else what)
        return int(self.take())

    def string(self, what: str) -> str:
        """Takes a string, and returns it without its quotes but still escaped."""
        if self.token[:1] != '"' or len(self.token) < 2:
            self.expected(what)
        return self.take()[1:-1]

    def take_new_word(self) -> str:
        """Takes a keyword that no table has, with its arguments if a `(` follows it at once."""
        start = self.offset
        self.new_words.append((self.token, start))
        end = start + len(self.take())
        if self.token == "(" and self.offset == end:
            end = bracket_end(self.text, end)
            while self.token and self.offset < end:
                self.take()
        return self.since(start)

    def items(self, closing: str) -> Iterator[None]:
        """Yields before each item of a comma-separated list, and at the end takes `closing`."""
        self.descend()
        if self.token != closing:
            yield
            while self.accept(","):
                yield
        if self.token != closing:
            self.expected(f"`,` or `{closing}`" if closing else "`,`")
        self.take()
        self.ascend()

    def descend(self) -> None:
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise failure("limit-exceeded", f"brackets are nested more than {MAX_NESTING} deep")

    def ascend(self) -> None:
        self._depth -= 1

    def finish(self) -> None:
        if self.token:
            raise Mistake(f"`{self.token[:40]}` cannot stand here", self.offset, self.token)

    def expected(self, what: str) -> NoReturn:
        found = f", found `{self.token[:40]}`" if self.token else " before the end"
        # If a line ends too early, the fault is there, and not on the next.
        is_cut_short = self._index and (self.starts_line or not self.token)
        offset = self._bounds[2 * self._index - 1] if is_cut_short else self.offset
        is_label = self.token and self.following == ":"
        raise Mistake(f"expected {what}{found}", offset, "" if is_label else self.token)
