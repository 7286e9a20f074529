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
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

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
    try:
        return _Composer(text, source).root()
    except yaml.YAMLError as failed:
        raise LinkplanError(*findings.take(), _explain_syntax_error(failed, text, source)) from None


class _Composer:
    """Makes nodes of the parser's events. `depth` counts the lists and mappings around a node."""

    def __init__(self, text: str, source: YamlSource) -> None:
        self._events, self._source = yaml.parse(text, _Loader), source
        self._anchors: dict[str, YamlNode] = {}

    def root(self) -> YamlNode:
        root = YamlNode(None, self._source, 1, 1)
        for document in self._nodes(0):
            if root.value is None:
                root = document
            elif document.value is not None:
                message = "a second YAML document starts here, and a plan is just one"
                document.fatal("yaml-syntax", message, help="remove the `---` above")
        return root

    def _nodes(self, depth: int) -> Iterator[YamlNode]:
        """Those up to the end of the innermost list or mapping, or else of the file."""
        for event in self._events:
            if isinstance(event, yaml.CollectionEndEvent):
                return
            if isinstance(event, yaml.NodeEvent):
                yield self._node(event, depth)

    def _node(self, event: Any, depth: int) -> YamlNode:
        node = YamlNode(None, self._source, event.start_mark.line + 1, event.start_mark.column + 1)
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event.anchor or "", node, depth)
        if event.tag and not event.tag.startswith("tag:yaml.org,2002:"):
            node.report(_unquoted(event.tag, "a YAML tag"))
            node.damaged = True
        if isinstance(event, yaml.ScalarEvent):
            node.value = event.value if event.value or event.style else None
            is_folded = event.end_mark is not None and event.end_mark.line >= node.line
            node.style = event.style or (">" if is_folded else "")
            node.add_to_size(1, len(event.value))
        else:
            node.style = "[" if event.flow_style else ""
            _count_collection(node, depth)
            if isinstance(event, yaml.SequenceStartEvent):
                node.value = list(self._nodes(depth + 1))
                _check_commas(node)
            else:
                _fill_mapping(node, self._nodes(depth + 1))
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _alias(self, anchor: str, here: YamlNode, depth: int) -> YamlNode:
        if anchor not in self._anchors:
            what = "a YAML alias, and no such anchor is complete before it"
            here.report(_unquoted(f"*{anchor}", what))
            return here.refused()
        _count_again(self._anchors[anchor], here, depth)
        return replace(self._anchors[anchor], key=None)


def _fill_mapping(mapping: YamlNode, keys_and_values: Iterator[YamlNode]) -> None:
    mapping.value = {}
    to_merge: list[YamlNode] = []
    for key in keys_and_values:
        node = next(keys_and_values)
        node.key = key
        if key.damaged:
            mapping.damaged = True
        elif not isinstance(key.value, str):
            advice = "variables are written `$(name)`; text with `{` or `[` needs quotes"
            key.error("yaml-syntax", "a key must be text", help=advice)
            mapping.damaged = True
        elif key.value == "<<" and not key.style:
            to_merge += node.value if isinstance(node.value, list) else [node]
        elif (first := mapping.value.setdefault(key.value, node)) is not node:
            message = f"the key `{key.value}` is given twice"
            notes, advice = [f"first on line {first.key.line}"], "remove one, or join their values"
            key.error("duplicate-key", message, notes=notes, help=advice)
    _check_commas(mapping)
    merged: dict[str, YamlNode] = {}
    for other in to_merge:
        merged |= {key: node for key, node in other.as_mapping().items() if key not in merged}
        if not isinstance(other.value, dict):
            mapping.damaged = True
            if not other.damaged:
                other.error("yaml-syntax", "`<<` merges mappings, and this is not one")
    mapping.value = merged | mapping.value


def _count_collection(at: YamlNode, depth: int) -> None:
    at.add_to_size(2)  # its end takes as long to read as a scalar
    if depth >= limits.NESTING:
        at.fatal("limit-exceeded", _TOO_DEEP)


def _count_again(node: YamlNode, alias: YamlNode, depth: int) -> None:
    """An alias counts towards the limits as a copy of its anchor's `node` would."""
    if not isinstance(node.value, dict | list):
        alias.add_to_size(1, len(node.value or ""))
        return
    _count_collection(alias, depth)
    alias.add_to_size(len(node.as_mapping()), sum(map(len, node.as_mapping())))  # the keys
    for part in node.value.values() if isinstance(node.value, dict) else node.value:
        _count_again(part, alias, depth + 1)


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
    if collection.style != "[":
        return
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
