"""A file being read, and errors that point into it."""

from linkplan.diagnostics import LinkplanError, Place, failure
from linkplan.ir.names import shown

EXCERPT_LENGTH = 160


class Source:
    """The text at the current stage of reading. Every stage keeps the lines where they were."""

    def __init__(self, name: str, text: str) -> None:
        self.name = name
        self.text = text
        self._counted_to = 0
        self._line = 1

    def line_of(self, position: int) -> Place:
        """Cheap when positions are asked for in rising order."""
        if position < self._counted_to:
            self._counted_to, self._line = 0, 1
        self._line += self.text.count("\n", self._counted_to, position)
        self._counted_to = position
        return Place(self.name, self._line)

    def failure(self, code: str, message: str, position: int, help: str = "") -> LinkplanError:
        start = self.text.rfind("\n", 0, position) + 1
        place = self.line_of(position)._replace(column=position - start + 1)
        excerpt = shown(self.text[start : start + EXCERPT_LENGTH].partition("\n")[0])
        return failure(code, message, place, excerpt=excerpt, help=help)

    def expected(self, what: str, position: int) -> LinkplanError:
        rest = self.text[position:]
        found = rest.split(maxsplit=1)[:1]
        instead = f"`{shown(found[0][:40])}`" if found else "the end of the file"
        skipped = len(rest) - len(rest.lstrip()) if found else 0
        return self.failure("invalid-ir", f"expected {what}, found {instead}", position + skipped)
