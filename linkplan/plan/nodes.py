"""The values of a plan file with their positions, and the list of what is wrong with them."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NoReturn

from linkplan.diagnostics import Diagnostic, LinkplanError, Place, did_you_mean, error
from linkplan.plan import limits
from linkplan.plan.model import EXCERPT_WIDTH, Origin

SUGGESTION_BUDGET = 200_000  # names compared, in all, so that many typos in a huge plan stay quick


@dataclass(slots=True, eq=False)
class Node:
    """A scalar, a list of nodes, or a mapping from text to nodes. None is a value left blank."""

    value: Any
    line: int
    column: int
    key: "Node | None" = None  # in a mapping, where its key is
    style: str = ""  # YAML's mark: a quote, `|`, `>` for any folded lines, `[` for any brackets
    damaged: bool = False  # it, or a part of it, was refused: nothing more is to be said of it

    def holding(self, value: object) -> "Node":
        """Another value at the same position."""
        return Node(value, self.line, self.column, self.key, self.style, self.damaged)

    def refused(self) -> "Node":
        return Node(None, self.line, self.column, self.key, damaged=True)

    def child(self, key: str) -> "Node | None":
        return self.value.get(key) if isinstance(self.value, dict) else None

    def get(self, key: str, default: Any = None) -> Any:
        """The value under `key`, if it is there and was not refused."""
        child = self.child(key)
        return default if child is None or child.value is None else child.value

    def each(self, key: str) -> list["Node"]:
        """The items of the list under `key`; a lone value is a list of one."""
        child = self.child(key)
        return child.as_list() if child else []

    def as_list(self) -> list["Node"]:
        items = self.value if isinstance(self.value, list) else [self]
        return [item for item in items if item.value is not None]

    def as_mapping(self) -> dict[str, "Node"]:
        return self.value if isinstance(self.value, dict) else {}

    def texts(self, key: str) -> tuple[str, ...]:
        return tuple(item.value for item in self.each(key))

    def entries(self, key: str) -> Iterator[tuple[str, "Node"]]:
        """The entries of the mapping under `key`."""
        child = self.child(key)
        return iter(child.as_mapping().items() if child else ())

    @property
    def label(self) -> "Node":
        """Where a message about the whole entry belongs."""
        return self.key or self


@dataclass
class Findings:
    """Collects the diagnostics of one plan file, so that one run shows them all."""

    file: str
    lines: list[str] = field(default_factory=list)
    diagnostics: list[Diagnostic] = field(default_factory=list)
    module: str = ""  # the module that they are about, for now
    values: int = 0  # how large the plan is, as far as it has been expanded
    characters: int = 0
    _suggestion_budget: int = SUGGESTION_BUDGET

    def origin(self, node: Node) -> Origin:
        return self.origin_at(node.line, node.column)

    def origin_at(self, line: int, column: int) -> Origin:
        text = self.lines[line - 1] if 0 < line <= len(self.lines) else ""
        if len(text) > EXCERPT_WIDTH:
            start = max(0, column - EXCERPT_WIDTH // 2)
            end = start + EXCERPT_WIDTH
            text = "..." * (start > 0) + text[start:end] + "..." * (end < len(text))
        return Origin(Place(self.file, line, column), text)

    def origin_of_text(self, node: Node) -> Origin:
        """Where a scalar's first character is: in a `|` block, that is on the next line."""
        if node.style != "|":
            return self.origin_at(node.line, node.column + (node.style in ("'", '"')))
        following = (self.lines[index] for index in range(node.line, len(self.lines)))
        first = next((line for line in following if line.strip()), "")
        return self.origin_at(node.line + 1, len(first) - len(first.lstrip(" ")) + 1)

    def add(self, diagnostic: Diagnostic, at: Node | Origin) -> None:
        origin = self.origin(at) if isinstance(at, Node) else at
        self.diagnostics.append(origin.locate(diagnostic)._replace(module=self.module))

    def include(self, diagnostics: Iterable[Diagnostic], at: Node) -> None:
        """Adds what a lower layer found. Those that have no place go `at` this node."""
        for found in diagnostics:
            if found.place is None:
                self.add(found, at)
            elif found.place.file == self.file:
                self.add(found, self.origin_at(found.place.line, found.place.column))
            else:
                self.add(found, Origin(found.place, found.excerpt))

    @contextmanager
    def about(self, module: str) -> Iterator[None]:
        self.module = module
        yield
        self.module = ""

    def stop(self, diagnostic: Diagnostic, at: Node) -> NoReturn:
        """For an error that leaves nothing more to check."""
        self.add(diagnostic, at)
        raise LinkplanError(*dict.fromkeys(self.take()))

    def expand(self, values: int, characters: int, at: Node) -> None:
        """Counts what an alias, variable, list, glob or pipeline stands for, before the copy."""
        self.values += values
        self.characters += characters
        if self.values > limits.VALUES or self.characters > limits.EXPANDED_CHARACTERS:
            message = (
                f"expanded, the plan has more than {limits.VALUES:,} values"
                f" or {limits.EXPANDED_CHARACTERS >> 20} MiB of text"
            )
            self.stop(error("limit-exceeded", message), at)

    @property
    def can_suggest(self) -> bool:
        return self._suggestion_budget >= 0

    def suggest(self, name: str, candidates: Collection[str]) -> str:
        self._suggestion_budget -= len(candidates)
        is_affordable = self.can_suggest and len(name) <= EXCERPT_WIDTH
        return did_you_mean(name, candidates) if is_affordable else ""

    def take(self) -> list[Diagnostic]:
        """What was found since the last call."""
        taken, self.diagnostics = self.diagnostics, []
        return taken


def identity(diagnostic: Diagnostic) -> tuple[str, str, Place | None]:
    """What makes two diagnostics the same to a reader."""
    return diagnostic.code, diagnostic.message, diagnostic.place


def listing(names: Collection[str], last: str = "or") -> str:
    """Names for a message: "`a`, `b` or `c`"."""
    quoted = [f"`{name}`" for name in names]
    if len(quoted) > 20:
        quoted[19:] = [f"{len(quoted) - 19} more"]
    return f" {last} ".join(filter(None, [", ".join(quoted[:-1]), *quoted[-1:]]))
