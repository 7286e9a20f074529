"""The values of a plan with their positions, and the list of what is wrong with them.

A check reports a mistake on the node that has it, with `node.error(...)`, and goes on. So one run
shows all of a plan's mistakes.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple, NoReturn

from linkplan.diagnostics import Diagnostic, LinkplanError, Place, did_you_mean, error, warning
from linkplan.plan import limits
from linkplan.plan.model import EXCERPT_WIDTH, Origin

SUGGESTION_BUDGET = 200_000  # names compared, in all, so that many typos in a huge plan stay quick


class YamlSource(NamedTuple):
    """The file that a value was written in, and the includes and loops that led to it."""

    file: str
    lines: Sequence[str]
    findings: "Findings"  # where the diagnostics of its nodes go
    notes: tuple[str, ...] = ()  # such as "with bits=32", innermost first

    def origin_at(self, line: int, column: int) -> Origin:
        text = self.lines[line - 1] if 0 < line <= len(self.lines) else ""
        if len(text) > EXCERPT_WIDTH:
            start = max(0, column - EXCERPT_WIDTH // 2)
            end = start + EXCERPT_WIDTH
            text = "..." * (start > 0) + text[start:end] + "..." * (end < len(text))
        return Origin(Place(self.file, line, column), text, self.notes)


@dataclass(slots=True, eq=False)
class YamlNode:
    """A scalar, a list of nodes, or a mapping from text to nodes. None is a value left blank."""

    value: Any
    source: YamlSource
    line: int
    column: int
    key: "YamlNode | None" = None  # in a mapping, where its key is
    style: str = ""  # its quote, `|` for a block, `>` if its lines fold, or `[` if in brackets
    damaged: bool = False  # an error in it, or in a part of it, has been reported already

    def holding(self, value: object) -> "YamlNode":
        """A node with another value at the same position."""
        return YamlNode(
            value, self.source, self.line, self.column, self.key, self.style, self.damaged
        )

    def refused(self) -> "YamlNode":
        """A blank that takes the place of this node, once its error has been reported."""
        return YamlNode(None, self.source, self.line, self.column, self.key, damaged=True)

    def excused(self) -> "YamlNode":
        """This node, marked so that no later check complains of it or of its items."""
        is_list = isinstance(self.value, list)
        node = self.holding([item.excused() for item in self.value] if is_list else self.value)
        node.damaged = True
        return node

    def child(self, key: str) -> "YamlNode | None":
        return self.value.get(key) if isinstance(self.value, dict) else None

    def get(self, key: str, default: Any = None) -> Any:
        """The value under `key`, if it is there and was not refused."""
        child = self.child(key)
        return default if child is None or child.value is None else child.value

    def each(self, key: str) -> list["YamlNode"]:
        """The items of the list under `key`; a lone value is a list of one."""
        child = self.child(key)
        return child.as_list() if child else []

    def as_list(self) -> list["YamlNode"]:
        items = self.value if isinstance(self.value, list) else [self]
        return [item for item in items if item.value is not None]

    def as_mapping(self) -> dict[str, "YamlNode"]:
        return self.value if isinstance(self.value, dict) else {}

    def without(self, key: str) -> "YamlNode":
        return self.holding({name: one for name, one in self.as_mapping().items() if name != key})

    def texts(self, key: str) -> tuple[str, ...]:
        return tuple(item.value for item in self.each(key))

    def entries(self, key: str) -> dict[str, "YamlNode"]:
        """The mapping under `key`. It is empty if there is none."""
        child = self.child(key)
        return child.as_mapping() if child else {}

    def plain(self) -> Any:
        """The value as dicts, lists and scalars."""
        if isinstance(self.value, dict):
            return {key: child.plain() for key, child in self.value.items()}
        return [item.plain() for item in self.value] if isinstance(self.value, list) else self.value

    @property
    def label(self) -> "YamlNode":
        """Where a message about the whole entry belongs."""
        return self.key or self

    @property
    def origin(self) -> Origin:
        return self.source.origin_at(self.line, self.column)

    @property
    def text_origin(self) -> Origin:
        """Where a scalar's first character is: in a `|` block, that is on the next line."""
        if self.style != "|":
            return self.source.origin_at(self.line, self.column + (self.style in ("'", '"')))
        lines = self.source.lines
        following = (lines[index] for index in range(self.line, len(lines)))
        first = next((line for line in following if line.strip()), "")
        return self.source.origin_at(self.line + 1, len(first) - len(first.lstrip(" ")) + 1)

    @property
    def findings(self) -> "Findings":
        return self.source.findings

    def error(self, code: str, message: str, *, notes: Iterable[str] = (), help: str = "") -> None:
        self.report(error(code, message, notes=notes, help=help))

    def warn(self, code: str, message: str, *, help: str = "") -> None:
        self.report(warning(code, message, help=help))

    def fatal(self, code: str, message: str, *, help: str = "") -> NoReturn:
        """An error that leaves nothing more to check."""
        self.error(code, message, help=help)
        self.findings.stop()

    def report(self, *diagnostics: Diagnostic) -> None:
        """Those that have no place yet get this node's."""
        for found in diagnostics:
            if found.place is None:
                self.findings.add(found, self.origin)
                continue
            file, line, column = found.place
            source = self.source if file == self.source.file else self.findings.sources.get(file)
            origin = source.origin_at(line, column) if source else None
            self.findings.add(found, origin or Origin(found.place, found.excerpt))

    def add_to_size(self, values: int, characters: int = 0) -> None:
        """Counts what an alias, variable, loop, list, glob or pipeline adds to the plan here."""
        findings = self.source.findings
        findings.values += values
        findings.characters += characters
        if findings.values > limits.VALUES or findings.characters > limits.EXPANDED_CHARACTERS:
            message = (
                f"expanded, the plan has more than {limits.VALUES:,} values"
                f" or {limits.EXPANDED_CHARACTERS >> 20} MiB of text"
            )
            self.fatal("limit-exceeded", message)


@dataclass
class Findings:
    """The diagnostics of a plan so far, and the size that it has been expanded to."""

    file: str  # the plan that is run
    sources: dict[str, YamlSource] = field(default_factory=dict)  # that and the files it includes
    diagnostics: list[Diagnostic] = field(default_factory=list)
    module: str = ""  # the module that new diagnostics are about
    values: int = 0
    characters: int = 0
    suggestion_budget: int = SUGGESTION_BUDGET

    def add(self, diagnostic: Diagnostic, origin: Origin) -> None:
        self.diagnostics.append(origin.locate(diagnostic)._replace(module=self.module))

    @contextmanager
    def about(self, module: str) -> Iterator[None]:
        self.module = module
        yield
        self.module = ""

    @contextmanager
    def ignored(self) -> Iterator[None]:
        """Forgets the diagnostics that are added inside the `with`."""
        reported = len(self.diagnostics)
        yield
        del self.diagnostics[reported:]

    def suggest(self, name: str, candidates: Collection[str]) -> str:
        """As `did_you_mean`, until the budget is spent."""
        self.suggestion_budget -= len(candidates)
        is_affordable = self.suggestion_budget >= 0 and len(name) <= EXCERPT_WIDTH
        return did_you_mean(name, candidates) if is_affordable else ""

    def has_error_after(self, count: int) -> bool:
        """Whether an error has been added since there were `count` diagnostics."""
        return any(found.severity == "error" for found in self.diagnostics[count:])

    def take(self) -> list[Diagnostic]:
        """What was found since the last call."""
        taken, self.diagnostics = self.diagnostics, []
        return taken

    def stop(self) -> NoReturn:
        """Raises what has been found so far."""
        raise LinkplanError(*each_once(self.take()))


def identity(diagnostic: Diagnostic) -> tuple[str, str, Place | None]:
    """What makes two diagnostics the same to a reader."""
    return diagnostic.code, diagnostic.message, diagnostic.place


def each_once(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    """Keeps the first of those that are the same, as a loop or a matrix repeats them."""
    first: dict[object, Diagnostic] = {}
    for found in diagnostics:
        first.setdefault(identity(found), found)
    return list(first.values())


def where(other: Origin, here: Origin) -> str:
    """Names a second place, in a message that is shown at `here`: "on line 4, with x=a"."""
    place = other.place or Place("")
    is_same_file = here.place and here.place.file == place.file
    line = f"on line {place.line}" if is_same_file else f"at {place.file}:{place.line}"
    return ", ".join([line, *other.notes])


def listing(names: Collection[str], last: str = "or") -> str:
    """Names for a message: "`a`, `b` or `c`"."""
    quoted = [f"`{name}`" for name in names]
    if len(quoted) > 20:
        quoted[19:] = [f"{len(quoted) - 19} more"]
    return f" {last} ".join(filter(None, [", ".join(quoted[:-1]), *quoted[-1:]]))


def chain(names: Sequence[str]) -> str:
    """A cycle for a message: "a -> b -> a"."""
    shown = names if len(names) <= 12 else [*names[:6], f"({len(names) - 9:,} more)", *names[-3:]]
    return " -> ".join(shown)
