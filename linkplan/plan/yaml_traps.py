"""Where YAML reads a linker's vocabulary as its own syntax, and how to tell the user so.

`*_init`, `@main`, `%struct.a` and `!llvm.ident` start with characters that YAML reserves, and
inside `[...]` or `{...}` the commas of `function(sroa,gvn)` and `+avx2,+fma` silently end a value.
"""

import math
import re
from collections.abc import Sequence
from itertools import pairwise

import yaml

from linkplan.diagnostics import Diagnostic, error
from linkplan.plan import limits
from linkplan.plan.nodes import Findings, YamlNode, YamlSource
from linkplan.regexes import regex

_RESERVED_WORD = regex(r"[*@%&!`][^\s,\]}]*")
_BARE_BLOCK_KEY = regex(r" +(- )?(ir|check): *")
_PASTED = regex("^```|(?:^ *|[:-])\xa0")
_FLAG_WITH_LIST = regex(r"-(W[alp]$|.*=)")  # -Wl,a  -fsanitize=a,b


def unquoted(word: str, meaning: str) -> Diagnostic:
    advice = f'quote it: "{word}"'
    if word[0] == "@" or (word[0] == "!" and "*" not in word):
        advice += f"; but the names of symbols and metadata are written without `{word[0]}`"
    return error("yaml-syntax", f"unquoted, `{word}` is {meaning}", help=advice)


def too_deep() -> Diagnostic:
    return error("limit-exceeded", f"lists and mappings are nested more than {limits.NESTING} deep")


def explain_syntax_error(failed: yaml.YAMLError, text: str, source: YamlSource) -> Diagnostic:
    if not isinstance(failed, yaml.MarkedYAMLError) or failed.problem_mark is None:
        return _explain_character(text, source)
    mark = failed.problem_mark
    start = failed.context_mark or mark
    if "nesting" in (failed.problem or ""):  # libyaml scans ahead, and has a limit of its own
        return source.origin_at(mark.line + 1, mark.column + 1).locate(too_deep())
    if pasted := _pasted_by_mistake(source, mark.line):
        return pasted
    if key_line := _block_without_bar(source.lines, mark.line):
        message = "the lines below this key are read as YAML, not as text"
        diagnostic = error("yaml-syntax", message, help="write `|` after the colon")
        return source.origin_at(key_line, 1).locate(diagnostic)
    for suspect in (start, mark):
        word = _RESERVED_WORD.match(_rest_of_line(source, suspect.line, suspect.column))
        if word and "scanning" in (failed.context or ""):
            origin = source.origin_at(suspect.line + 1, suspect.column + 1)
            return origin.locate(unquoted(word[0], "not text to YAML"))
    notes = [f"{failed.context}, from line {start.line + 1}"] if failed.context else []
    advice = _advice(failed, _rest_of_line(source, mark.line, 0))
    if not _rest_of_line(source, mark.line, 0).strip():
        mark = start
    diagnostic = error("yaml-syntax", str(failed.problem), notes=notes, help=advice)
    return source.origin_at(mark.line + 1, mark.column + 1).locate(diagnostic)


def _pasted_by_mistake(source: YamlSource, index: int) -> Diagnostic | None:
    """What a copy from a web page leaves on the line that failed, or on the one before it."""
    for number in (index + 1, max(index, 1)):
        if found := _PASTED.search(_rest_of_line(source, number - 1, 0)):
            message, advice = "this is a no-break space", "type an ordinary space in its place"
            if found[0] == "```":
                message, advice = "this is a Markdown fence", "remove the line"
            origin = source.origin_at(number, found.end() if found[0] != "```" else 1)
            return origin.locate(error("yaml-syntax", message, help=advice))
    return None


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


def _rest_of_line(source: YamlSource, line: int, column: int) -> str:
    return source.lines[line][column:] if line < len(source.lines) else ""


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


def check_commas(collection: YamlNode, findings: Findings) -> None:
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
            findings.add(error("yaml-syntax", message, help=advice), before)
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


def check_not_folded(node: YamlNode, findings: Findings) -> None:
    """An IR comment or a FileCheck directive would swallow the lines that were joined to it."""
    if node.style == ">" and (";" in node.value or node.value.count("CHECK") > 1):
        advice = "write them as a `|` block, which keeps them apart"
        findings.add(error("yaml-syntax", "YAML joins these lines into one", help=advice), node)
