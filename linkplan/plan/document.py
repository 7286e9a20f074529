"""Parses YAML into nodes with positions. Every scalar stays text; the schema converts it later.

The nodes are put together from the parser's events rather than by `yaml.compose`, whose C code
recurses, and so crashes on deep nesting before any limit could be checked.
"""

import codecs
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from linkplan.diagnostics import LinkplanError, Place, error, failure
from linkplan.plan import limits, yaml_traps
from linkplan.plan.nodes import Findings, YamlNode, YamlSource

_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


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
    source = YamlSource(file or findings.file, text.split("\n"), notes)
    findings.sources[source.file] = source
    composer = _Composer(source, findings)
    try:
        for event in yaml.parse(text, _Loader):
            composer.take(event)
    except yaml.YAMLError as failed:
        explained = yaml_traps.explain_syntax_error(failed, text, source)
        raise LinkplanError(*findings.take(), explained) from None
    return composer.root


@dataclass(slots=True)
class _Unfinished:
    """A list or mapping whose end has not come yet."""

    node: YamlNode
    anchor: str | None
    values_before: int
    characters_before: int
    height: int = 1
    key: YamlNode | None = None  # read, and waiting for its value
    merges: tuple[YamlNode, ...] = ()


@dataclass(slots=True)
class _Anchor:
    node: YamlNode
    values: int
    characters: int
    height: int


class _Composer:
    def __init__(self, source: YamlSource, findings: Findings) -> None:
        self.source, self.findings = source, findings
        self.root = YamlNode(None, source, 1, 1)
        self.open: list[_Unfinished] = []
        self.anchors: dict[str, _Anchor] = {}

    def take(self, event: Any) -> None:
        kind = type(event)
        if kind is yaml.ScalarEvent:
            self._scalar(event)
        elif kind is yaml.MappingStartEvent:
            self._start(event, {})
        elif kind is yaml.SequenceStartEvent:
            self._start(event, [])
        elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
            self._end()
        elif kind is yaml.AliasEvent:
            self._alias(event)

    def _node(self, event: Any, value: object) -> YamlNode:
        node = YamlNode(value, self.source, event.start_mark.line + 1, event.start_mark.column + 1)
        if event.tag and not event.tag.startswith("tag:yaml.org,2002:"):
            self.findings.add(yaml_traps.unquoted(event.tag, "a YAML tag"), node)
            node.damaged = True
        self.findings.expand(1, 0, node)
        return node

    def _scalar(self, event: Any) -> None:
        node = self._node(event, event.value if event.value or event.style else None)
        node.style = event.style or (">" if event.end_mark.line >= node.line else "")
        self.findings.characters += len(event.value)
        if event.anchor:
            self.anchors[event.anchor] = _Anchor(node, 1, len(event.value), 0)
        self._attach(node, 0)

    def _start(self, event: Any, empty: object) -> None:
        before = self.findings.values, self.findings.characters
        node = self._node(event, empty)
        node.style = "[" if event.flow_style else ""
        self.findings.values += 1  # its end takes as long to read as a scalar
        self._check_depth(1, node)
        self.open.append(_Unfinished(node, event.anchor, *before))

    def _end(self) -> None:
        ended = self.open.pop()
        if ended.node.style == "[":
            yaml_traps.check_commas(ended.node, self.findings)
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
            self.findings.add(yaml_traps.unquoted(f"*{event.anchor}", what), here)
            self._attach(here, 0)
            return
        self._check_depth(anchored.height, here)
        self.findings.expand(anchored.values, anchored.characters, here)
        node = anchored.node.holding(anchored.node.value)
        node.key = None
        self._attach(node, anchored.height)

    def _attach(self, node: YamlNode, height: int) -> None:
        if not self.open:
            if self.root.value is not None and node.value is not None:
                message = "a second YAML document starts here, and a plan is just one"
                self.findings.stop(
                    error("yaml-syntax", message, help="remove the `---` above"), node
                )
            self.root = node if self.root.value is None else self.root
            return
        parent = self.open[-1]
        if height >= parent.height:
            parent.height = height + 1
        if type(parent.node.value) is list:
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
            self.findings.add(error("yaml-syntax", "a key must be text", help=advice), key)
            parent.node.damaged = True
        elif key.value == "<<" and not key.style:
            parent.merges += tuple(node.value if isinstance(node.value, list) else [node])
        elif key.value in entries:
            first = f"first on line {entries[key.value].key.line}"
            message = f"the key `{key.value}` is given twice"
            advice = "remove one, or join their values"
            self.findings.add(error("duplicate-key", message, notes=[first], help=advice), key)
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
                self.findings.add(error("yaml-syntax", message), source)
        mapping.value = merged | mapping.value

    def _check_depth(self, more: int, node: YamlNode) -> None:
        if len(self.open) + more > limits.NESTING:
            self.findings.stop(yaml_traps.too_deep(), node)
