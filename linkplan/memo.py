"""Tables that fill themselves."""

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import TypeVar

Key = TypeVar("Key")
Result = TypeVar("Result")


class Memo(dict[Key, Result]):
    """`memo[key]` is `compute(key)`, which is called once. After that it is a plain lookup."""

    __slots__ = ("_compute",)

    def __init__(self, compute: Callable[[Key], Result]) -> None:
        self._compute = compute

    def __missing__(self, key: Key) -> Result:
        result = self[key] = self._compute(key)
        return result


class LazyTable(Mapping[Key, Result]):
    """A memo whose keys are known beforehand, so that it can be searched and iterated."""

    def __init__(self, keys: Collection[Key], compute: Callable[[Key], Result]) -> None:
        self._keys, self._results = keys, Memo(compute)

    def __getitem__(self, key: Key) -> Result:
        if key not in self._keys:
            raise KeyError(key)
        return self._results[key]

    def __contains__(self, key: object) -> bool:
        return key in self._keys

    def __iter__(self) -> Iterator[Key]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)
