"""A table that fills itself."""

from collections.abc import Callable
from typing import TypeVar

Key = TypeVar("Key")
Result = TypeVar("Result")


class Memo(dict[Key, Result]):
    """`memo[key]` is `work_out(key)`, which is called once. After that it is a plain lookup."""

    __slots__ = ("_work_out",)

    def __init__(self, work_out: Callable[[Key], Result]) -> None:
        self._work_out = work_out

    def __missing__(self, key: Key) -> Result:
        result = self[key] = self._work_out(key)
        return result
