"""Parses YAML into nodes with positions. Every scalar stays text; the schema converts it later.

The nodes are put together from the parser's events rather than by `yaml.compose`, whose C code
recurses, and so crashes on deep nesting before any limit could be checked.

YAML reads much of a linker's vocabulary as its own syntax. `*_init`, `@main`, `%struct.a` and
`!llvm.ident` start with characters that it reserves, and inside `[...]` or `{...}` the commas of
`function(sroa,gvn)` and `+avx2,+fma` silently end a value. Each such trap gets an error that names
the cause.
"""

import codecs
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from linkplan.diagnostics import Diagnostic, LinkplanError, Place, error, failure
from linkplan.plan import limits
from linkplan.plan.nodes import Findings, YamlNode, YamlSource
from linkplan.regexes import regex

_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_TOO_DEEP = f"lists and mappings are nested more than {limits.NESTING} deep"

_RESERVED_WORD = regex(r"[*@%&!`][^\s,\]}]*")
_BARE_BLOCK_KEY = regex(r" +(- )?(ir|check): *")
_NO_BREAK_SPACE = regex("(?:^ *|[:-])\xa0")
_FLAG_WITH_LIST = regex(r"-(W[alp]$|.*=)")  # -Wl,a  -fsanitize=a,b


def read_text(path: Path, shown: str) -> str:
    """A plan or a list of names, with `\\n` line ends. As in YAML, UTF-16 has a byte order mark."""
    try:
        with path.open("rb") as file:
            data = file.read(limits.PLAN_BYTES + 1)
    except OSError as failed:
        message = f"cannot read this file: {failed.strerror}"
        raise failure("unreadable-input", message, Place(shown)) from None
    if len(data) > limits.PLAN_BYTES:
        message = f"this file is larger than {limits.PLAN_BYTES >> 20} MiB"
        raise failure("limit-exceeded", message, Place(shown))
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if is_wide else "utf-8-sig")
    except UnicodeDecodeError as failed:
        place = Place(shown, data.count(b"\n", 0, failed.start) + 1)
        message = f"the byte 0x{failed.object[failed.start]:02X} is not {failed.encoding.upper()}"
        raise failure("yaml-syntax", message, place, help="save the file as UTF-8") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def parse_document(
    text: str, findings: Findings, file: str = "", notes: tuple[str, ...] = ()
) -> YamlNode:
    """`file` and `notes` are for an included file: its name, and how it came to be read."""
    source = YamlSource(file or findings.file, text.split("\n"), findings, notes)
    findings.sources[source.file] = source
    composer = _Composer(source)
    try:
        for event in yaml.parse(text, _Loader):
            composer.take(event)
    except yaml.YAMLError as failed:
        explained = _explain_syntax_error(failed, text, source)
        raise LinkplanError(*findings.take(), explained) from None
    return composer.root


@dataclass(slots=True)
class _Unfinished:
    """A list or mapping whose end has not come yet."""

    node: YamlNode
    anchor: str | None
    values_before: int
    characters_before: int
    height: int = 1  # how deep lists and mappings are nested in it, itself included
    key: YamlNode | None = None  # read, and waiting for its value
    merges: tuple[YamlNode, ...] = ()  # the values of its `<<` keys


class _Anchor(NamedTuple):
    """A node with an `&anchor`, and what each alias of it adds to the plan's size and nesting."""

    node: YamlNode
    values: int
    characters: int
    height: int


class _Composer:
    def __init__(self, source: YamlSource) -> None:
        self.source, self.findings = source, source.findings
        self.root = YamlNode(None, source, 1, 1)
        self.open: list[_Unfinished] = []
        self.anchors: dict[str, _Anchor] = {}

    def take(self, event: Any) -> None:
        match event:
            case yaml.ScalarEvent():
                self._scalar(event)
            case yaml.CollectionStartEvent():
                self._start(event)
            case yaml.CollectionEndEvent():
                self._end()
            case yaml.AliasEvent():
                self._alias(event)

    def _node(self, event: Any, value: object) -> YamlNode:
        node = YamlNode(value, self.source, event.start_mark.line + 1, event.start_mark.column + 1)
        if event.tag and not event.tag.startswith("tag:yaml.org,2002:"):
            node.report(_unquoted(event.tag, "a YAML tag"))
            node.damaged = True
        node.add_to_size(1)
        return node

    def _scalar(self, event: Any) -> None:
        node = self._node(event, event.value if event.value or event.style else None)
        node.style = event.style or (">" if event.end_mark.line >= node.line else "")
        self.findings.characters += len(event.value)
        if event.anchor:
            self.anchors[event.anchor] = _Anchor(node, 1, len(event.value), 0)
        self._attach(node, 0)

    def _start(self, event: Any) -> None:
        before = self.findings.values, self.findings.characters
        node = self._node(event, {} if isinstance(event, yaml.MappingStartEvent) else [])
        node.style = "[" if event.flow_style else ""
        self.findings.values += 1  # its end takes as long to read as a scalar
        self._check_depth(1, node)
        self.open.append(_Unfinished(node, event.anchor, *before))

    def _end(self) -> None:
        ended = self.open.pop()
        if ended.node.style == "[":
            _check_commas(ended.node)
        if ended.merges:
            self._merge(ended.node, ended.merges)
        if ended.anchor:
            values = self.findings.values - ended.values_before
            characters = self.findings.characters - ended.characters_before
            self.anchors[ended.anchor] = _Anchor(ended.node, values, characters, ended.height)
        self._attach(ended.node, ended.height)

    def _alias(self, event: Any) -> None:
        mark = event.start_mark
        here = YamlNode(None, self.source, mark.line + 1, mark.column + 1, damaged=True)
        anchored = self.anchors.get(event.anchor)
        if anchored is None:
            what = "a YAML alias, and no such anchor is complete before it"
            here.report(_unquoted(f"*{event.anchor}", what))
            self._attach(here, 0)
            return
        self._check_depth(anchored.height, here)
        here.add_to_size(anchored.values, anchored.characters)
        node = anchored.node.holding(anchored.node.value)
        node.key = None
        self._attach(node, anchored.height)

    def _attach(self, node: YamlNode, height: int) -> None:
        if not self.open:
            if self.root.value is not None and node.value is not None:
                message = "a second YAML document starts here, and a plan is just one"
                node.fatal("yaml-syntax", message, help="remove the `---` above")
            self.root = node if self.root.value is None else self.root
            return
        parent = self.open[-1]
        parent.height = max(parent.height, height + 1)
        if isinstance(parent.node.value, list):
            parent.node.value.append(node)
        elif parent.key is None:
            parent.key = node
        else:
            node.key, parent.key = parent.key, None
            self._add_entry(parent, node.key, node)

    def _add_entry(self, parent: _Unfinished, key: YamlNode, node: YamlNode) -> None:
        entries = parent.node.value
        if key.damaged:
            parent.node.damaged = True
        elif not isinstance(key.value, str):
            advice = "variables are written `$(name)`; text with `{` or `[` needs quotes"
            key.error("yaml-syntax", "a key must be text", help=advice)
            parent.node.damaged = True
        elif key.value == "<<" and not key.style:
            parent.merges += tuple(node.value if isinstance(node.value, list) else [node])
        elif key.value in entries:
            first = f"first on line {entries[key.value].key.line}"
            message = f"the key `{key.value}` is given twice"
            advice = "remove one, or join their values"
            key.error("duplicate-key", message, notes=[first], help=advice)
        else:
            entries[key.value] = node

    def _merge(self, mapping: YamlNode, sources: tuple[YamlNode, ...]) -> None:
        merged: dict[str, YamlNode] = {}
        for source in sources:
            if isinstance(source.value, dict):
                for key, node in source.value.items():
                    merged.setdefault(key, node)
                continue
            mapping.damaged = True
            if not source.damaged:
                message = "`<<` merges mappings, and this is not one"
                source.error("yaml-syntax", message)
        mapping.value = merged | mapping.value

    def _check_depth(self, more: int, node: YamlNode) -> None:
        if len(self.open) + more > limits.NESTING:
            node.fatal("limit-exceeded", _TOO_DEEP)


def _unquoted(word: str, meaning: str) -> Diagnostic:
    advice = f'quote it: "{word}"'
    if word[0] == "@" or (word[0] == "!" and "*" not in word):
        advice += f"; but the names of symbols and metadata are written without `{word[0]}`"
    return error("yaml-syntax", f"unquoted, `{word}` is {meaning}", help=advice)


def _explain_syntax_error(failed: yaml.YAMLError, text: str, source: YamlSource) -> Diagnostic:
    if not isinstance(failed, yaml.MarkedYAMLError) or failed.problem_mark is None:
        return _explain_character(text, source)

    def at(line: int, column: int, diagnostic: Diagnostic) -> Diagnostic:
        return source.origin_at(line + 1, column + 1).locate(diagnostic)  # YAML counts from 0

    mark = failed.problem_mark
    start = failed.context_mark or mark
    if "nesting" in (failed.problem or ""):  # libyaml scans ahead, and has a limit of its own
        return at(mark.line, mark.column, error("limit-exceeded", _TOO_DEEP))
    for line in (mark.line, max(mark.line - 1, 0)):  # a copy from a web page brings these along
        if _line(source, line).startswith("```"):
            message, advice = "this is a Markdown fence", "remove the line"
            return at(line, 0, error("yaml-syntax", message, help=advice))
        if space := _NO_BREAK_SPACE.search(_line(source, line)):
            message, advice = "this is a no-break space", "type an ordinary space in its place"
            return at(line, space.end() - 1, error("yaml-syntax", message, help=advice))
    if key_line := _block_without_bar(source.lines, mark.line):
        message = "the lines below this key are read as YAML, not as text"
        return at(key_line - 1, 0, error("yaml-syntax", message, help="write `|` after the colon"))
    for suspect in (start, mark):
        word = _RESERVED_WORD.match(_line(source, suspect.line), suspect.column)
        if word and "scanning" in (failed.context or ""):
            return at(suspect.line, suspect.column, _unquoted(word[0], "not text to YAML"))
    notes = [f"{failed.context}, from line {start.line + 1}"] if failed.context else []
    advice = _advice(failed, _line(source, mark.line))
    if not _line(source, mark.line).strip():
        mark = start
    diagnostic = error("yaml-syntax", str(failed.problem), notes=notes, help=advice)
    return at(mark.line, mark.column, diagnostic)


def _block_without_bar(lines: Sequence[str], index: int) -> int:
    """The number of the line with a bare `ir:` or `check:` that `lines[index]` is under, or 0."""
    indent = math.inf
    for number in range(min(index + 1, len(lines)), 0, -1):
        line = lines[number - 1]
        own_indent = len(line) - len(line.lstrip())
        if line.strip() and own_indent < indent:
            if number <= index and _BARE_BLOCK_KEY.fullmatch(line):
                return number
            indent = own_indent
    return 0


def _line(source: YamlSource, index: int) -> str:
    return source.lines[index] if index < len(source.lines) else ""


def _advice(failed: yaml.MarkedYAMLError, line: str) -> str:
    problem, context = failed.problem or "", failed.context or ""
    if re.match(r" *\t", line):
        return "this line is indented with a tab; YAML takes only spaces"
    if "escape" in problem or "hexdecimal" in problem:
        return "in \"double quotes\" a backslash is an escape: use 'single quotes'"
    if "quoted scalar" in context:
        return "a quote is not closed"
    if "mapping values" in problem:
        return "check the indentation; text that has `: ` in it needs quotes, or a `|` block"
    if "flow" in context:
        return "close the bracket; inside one, quote text that has any of `,[]{}:?` in it"
    return "check the indentation, and that each key has `: ` after it"


def _explain_character(text: str, source: YamlSource) -> Diagnostic:
    found = yaml.reader.Reader.NON_PRINTABLE.search(text)
    offset = found.start() if found else 0
    message = f"the character U+{ord(text[offset]):04X} is not allowed in YAML"
    advice = "a plan is text: UTF-8, or UTF-16 with a byte order mark"
    line, column = text.count("\n", 0, offset) + 1, offset - text.rfind("\n", 0, offset)
    return source.origin_at(line, column).locate(error("yaml-syntax", message, help=advice))


def _check_commas(collection: YamlNode) -> None:
    """Reports a comma in `[...]` or `{...}` that ends a value in its middle."""
    is_list = isinstance(collection.value, list)
    for before, after in pairwise(collection.value if is_list else collection.value.values()):
        if not _is_plain(before):
            continue
        if is_list:
            is_split = _splits_item(before, after)
        else:
            is_split = after.value is None and _lacks_colon(after)
        if is_split:
            message = f"the comma after `{before.value}` ends the value there"
            advice = 'quote the whole value, commas and all: "a,b"'
            before.error("yaml-syntax", message, help=advice)
            collection.damaged = True
            collection.value = [] if is_list else {}
            return


def _is_plain(node: YamlNode) -> bool:
    return isinstance(node.value, str) and not node.style


def _splits_item(before: YamlNode, after: YamlNode) -> bool:
    text = before.value
    if text.count("(") > text.count(")") or text.count("<") > text.count(">"):
        return True
    is_adjacent = (after.line, after.column) == (before.line, before.column + len(text) + 1)
    if not (is_adjacent and _is_plain(after) and _FLAG_WITH_LIST.match(text)):
        return False
    return text.startswith("-W") or not after.value.startswith("-")


def _lacks_colon(entry: YamlNode) -> bool:
    key, lines = entry.label, entry.source.lines
    if not _is_plain(key) or entry.damaged or ":" in key.value or key.line > len(lines):
        return False
    end = key.column - 1 + len(key.value)
    return not lines[key.line - 1][end : end + 80].lstrip().startswith(":")


def check_not_folded(node: YamlNode) -> None:
    """An IR comment or a FileCheck directive would swallow the lines that were joined to it."""
    if node.style == ">" and (";" in node.value or node.value.count("CHECK") > 1):
        advice = "write them as a `|` block, which keeps them apart"
        node.error("yaml-syntax", "YAML joins these lines into one", help=advice)
