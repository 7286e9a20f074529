"""Walks over text token by token, and says where it stops being what was expected."""

import re
from collections.abc import Container, Iterator
from typing import NoReturn

from linkplan.diagnostics import failure
from linkplan.ir.names import shown
from linkplan.ir.syntax import MAX_NESTING, TOKEN, bracket_end
from linkplan.ir.types import Type, parse_type, type_end

_NEXT = re.compile(rf"\s*({TOKEN.pattern}|\Z)")


class Mistake(Exception):
    def __init__(self, message: str, offset: int, token: str = "") -> None:
        super().__init__(message)
        self.message, self.offset, self.token = shown(message), offset, token


class Cursor:
    """`token` is the next one, at `offset`; it is "" at the end."""

    def __init__(self, text: str, offset: int = 0, end: int | None = None) -> None:
        self._text, self._end = text, len(text) if end is None else end
        self._depth = 0
        self._move_to(offset)

    def take(self) -> str:
        token = self.token
        self._move_to(self.offset + len(token))
        return token

    def accept(self, token: str) -> bool:
        return self.token == token and bool(self.take())

    def expect(self, *tokens: str) -> None:
        for token in tokens:
            if not self.accept(token):
                self.expected(f"`{token}`")

    def one_of(self, words: Container[str], what: str) -> None:
        if self.token not in words:
            self.expected(what)
        self.take()

    def matching(self, pattern: re.Pattern[str], what: str) -> str:
        if not pattern.fullmatch(self.token):
            self.expected(what)
        return self.take()

    def skip(self, words: Container[str]) -> None:
        while self.token in words:
            self.take()

    def skip_group(self) -> None:
        """Over parentheses, if they come next."""
        if self.token == "(":
            end = bracket_end(self._text, self.offset)
            self.require(0 < end <= self._end, "this `(` is never closed")
            self._move_to(end)

    def items(self, closing: str) -> Iterator[None]:
        """Stops before each item of a comma-separated list, and ends past `closing`."""
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise failure("limit-exceeded", f"brackets are nested more than {MAX_NESTING} deep")
        if self.token != closing:
            yield
            while self.accept(","):
                yield
        if self.token != closing:
            self.expected(f"`,` or `{closing}`" if closing else "`,`")
        self.take()
        self._depth -= 1

    def after_comma(self) -> str:
        """The token after the `,` that comes next, or "" if none does."""
        found = self.token == "," and _NEXT.match(self._text, self.offset + 1, self._end)
        return found[1] if found else ""

    def is_label(self) -> bool:
        found = _NEXT.match(self._text, self.offset + len(self.token), self._end)
        return found is not None and found[1] == ":"

    def is_type(self) -> bool:
        return type_end(self._text, self.offset) > 0

    def type(self) -> Type:
        end = type_end(self._text, self.offset)
        if not 0 < end <= self._end:
            self.expected("a type")
        parsed = parse_type(self._text[self.offset : end])
        self._move_to(end)
        return parsed

    def finish(self) -> None:
        if self.token:
            raise Mistake(f"`{self.token[:40]}` cannot stand here", self.offset, self.token)

    def require(self, condition: object, message: str) -> None:
        if not condition:
            raise Mistake(message, self.offset)

    def expected(self, what: str) -> NoReturn:
        found = f", found `{self.token[:40]}`" if self.token else " before the end"
        raise Mistake(f"expected {what}{found}", self.offset, self.token)

    def _move_to(self, position: int) -> None:
        found = _NEXT.match(self._text, position, self._end)
        assert found  # anything that is not a space is a token
        self.token, self.offset = found[1], found.start(1)
