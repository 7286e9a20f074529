"""Local names to be replaced, gathered for one sweep over a function."""


class Replacements:
    """A replacement may later be replaced in turn."""

    def __init__(self) -> None:
        self._values: dict[str, str] = {}

    def add(self, name: str, value: str) -> None:
        # Only code that never runs can define a value as itself.
        self._values[name] = "poison" if self.resolve(value) == name else value

    def resolve(self, value: str) -> str:
        """What now stands for a value or a label."""
        if value not in self._values:
            return value
        path = []
        while value in self._values:
            path.append(value)
            value = self._values[value]
        for name in path:
            self._values[name] = value
        return value

    def resolved(self) -> dict[str, str]:
        return {name: self.resolve(name) for name in self._values}
