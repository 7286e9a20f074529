"""The string table, which holds the names of symbols, comdats and partitions."""

from linkplan.ir.module import Module
from linkplan.ir.names import is_numbered, raw_name, unescape


class StringTable:
    def __init__(self, module: Module) -> None:
        self._offsets: dict[str, int] = {"": 0}
        self._size = 0
        for symbol in module.symbols.values():
            self.name(symbol.name)
            if symbol.comdat:
                self.name(symbol.comdat)
            if symbol.partition:
                self.string(symbol.partition)

    def name(self, name: str) -> tuple[int, int]:
        """Its offset and size."""
        return self._span("" if name[0] == "@" and is_numbered(name) else raw_name(name))

    def string(self, quoted: str) -> tuple[int, int]:
        return self._span(unescape(quoted[1:-1]))

    def content(self) -> bytes:
        return "".join(self._offsets).encode("latin-1")

    def _span(self, raw: str) -> tuple[int, int]:
        if raw not in self._offsets:
            self._offsets[raw] = self._size
            self._size += len(raw)
        return self._offsets[raw], len(raw)
