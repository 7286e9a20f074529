"""Where a bracket, a list item, an attachment, a type or a field ends, found without parsing."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache

from linkplan.diagnostics import failure
from linkplan.ir.names import NAME, STRING
from linkplan.ir.tables.keywords import WORD_TYPES
from linkplan.regexes import regex

MAX_NESTING = 200
_WORD_CHARACTER = r"[-+a-zA-Z0-9_$.\\]"
# The first line only puts the commonest tokens first, which halves the time.
TOKEN = regex(
    rf"(?=\S)(?:[abd-z]{_WORD_CHARACTER}*+|[,*()=]"
    rf"|[@%§$]{NAME}|[!c]?{STRING}|[0-9]+(?=x\W)|[!#^]?{_WORD_CHARACTER}+|\S)"
)
OPENING, CLOSING = "([{<", ")]}>"

_BLOCK_ADDRESS = r"blockaddress\s*\(\s*{}\s*,\s*{}\s*\)"
# The function and the block of a `blockaddress`, or else a string, which is to be skipped.
BLOCK_ADDRESS = regex(_BLOCK_ADDRESS.format(f"(@{NAME})", f"([%§]{NAME})") + f"|{STRING}")
# Where a `%` starts none of a function's own names.
STRING_OR_BLOCK_ADDRESS = f"{STRING}|" + _BLOCK_ADDRESS.format(f"@{NAME}", f"%{NAME}")

_SPACE_OR_STRING = regex(rf"({STRING})|\s+")
ATTACHMENT_KIND = r"![-a-zA-Z$._\\][-\w$.\\]*"
_ATTACHMENT = regex(rf"\s*({ATTACHMENT_KIND}\s*(?:![0-9]+|(!\w*\s*)(?=[({{])))")
_BRACKET = regex(rf"{STRING}|[][(){{}}<>]")
_BRACKET_OR_COMMA = regex(rf"{STRING}|[][(){{}}<>,]")

_SIMPLE = rf"(?:i\d+|ptr|{'|'.join(WORD_TYPES.words)})(?![-\w$.])"
_LEAF = regex(rf"§{NAME}|{_SIMPLE}")
_SUFFIX = regex(r"\s*(?:\*|addrspace\s*\([^)]*\)|(?=\())")
_TYPE_START = regex(rf"{STRING}|\(|(?<![-\w$.%@])(?:{_SIMPLE}|target\b)|[§[{{<]")
_PLAIN_TYPE = rf"(?:§{NAME}|{_SIMPLE})\**+(?!\s*(?:[(*]|addrspace))"
_HAS_SPACED_TYPE = regex(r'[([{<"]| \*|\*[^*, ]|[^ ]%|, ?(?:,|$)')
_LEADING_PLAIN_TYPE = regex(_PLAIN_TYPE)

_FIELD_VALUE = regex(rf" ?({STRING}|[^,)]*)")

# This matches no module flag, since the reader must note a flag's line.
_PRINTED_NODE = regex(
    r"\n(![0-9]++) = ((?:distinct )?"
    r'(?:!DI\w++\((?:[^()"\n\t]++|"[^"]*+"|\([^()"\n\t]*+\))*+\)'
    r'|!\{(?! ?i32 [0-9] ?, ?!")(?:[^{}"\n\t]++|"[^"]*+")*+\}))(?=\n!)'
)
# These cut a one-line header into its own parts (name, parameters, string) and the text that many
# headers share. They know no keywords: the reader parses each shared text once.
_BARE_SYMBOL = r"@[-a-zA-Z._][-a-zA-Z._0-9]*+"
_SHARED = r'[^"\n!${]{0,200}+'
PRINTED_FUNCTION = regex(
    rf'\n*+(?:declare|(?P<is_defined>define)) (?P<before>[^@"\n!]*+)(?P<name>{_BARE_SYMBOL})'
    r'\((?P<parameters>(?:[^()\n"]++|\([^()\n"]*+\))*+)\)'
    rf"(?P<after>{_SHARED})(?(is_defined)(?=\{{)|(?=\n\n++de[cf]))"
)
PRINTED_VARIABLE = regex(
    rf"\n?(?P<name>{_BARE_SYMBOL})(?P<before> = {_SHARED})(?P<string>{STRING})?"
    rf"(?P<after>{_SHARED})(?=\n@)"
)


def tokens(text: str) -> list[str]:
    return TOKEN.findall(text)


def has_keyword(text: str, pattern: str) -> bool:
    """Whether `pattern` starts at a keyword, as opposed to inside a name or a string."""
    if not re.search(pattern, text):  # many times quicker than the scan below
        return False
    found = re.finditer(rf"{STRING}|(?<![-\w$.@%§!])(?P<word>{pattern})", text)
    return any(match["word"] for match in found)


def squeeze(text: str) -> str:
    """`text` on one line, with single spaces outside its strings."""
    if "\n" in text or "\t" in text or "  " in text:
        text = _SPACE_OR_STRING.sub(lambda found: found[1] or " ", text)
    return text.strip()


def bracket_end(text: str, start: int) -> int:
    """The index just past the bracket that closes the one at `start`, or -1 if none does."""
    if text[start] in OPENING and (found := _shallow_group(text[start]).match(text, start)):
        return found.end()
    depth = 0
    for found in _BRACKET.finditer(text, start):
        character = text[found.start()]
        if character in OPENING:
            depth += 1
            if depth > MAX_NESTING:
                raise failure("limit-exceeded", f"brackets are nested more than {MAX_NESTING} deep")
        elif character in CLOSING:
            depth -= 1
            if not depth:
                return found.end()
    return -1


@cache
def _shallow_group(opening: str) -> re.Pattern[str]:
    """Matches a bracketed group of ordinary depth without a Python step for each bracket."""
    left, right = re.escape(opening), re.escape(CLOSING[OPENING.index(opening)])
    group = rf'{left}(?:[^{left}{right}"]++|{STRING})*+{right}'
    for _ in range(4):
        group = rf'{left}(?:[^{left}{right}"]++|{STRING}|{group})*+{right}'
    return re.compile(group)


def split_commas(text: str) -> list[str]:
    """The stripped items of a comma-separated list; none for blank text."""
    if not _BRACKET.search(text):
        return [item.strip() for item in text.split(",")] if text.strip() else []
    items, depth, start = [], 0, 0
    for found in _BRACKET_OR_COMMA.finditer(text):
        character = text[found.start()]
        if character in OPENING:
            depth += 1
        elif character in CLOSING:
            depth -= 1
        elif character == "," and not depth:
            items.append(text[start : found.start()].strip())
            start = found.end()
    return [*items, text[start:].strip()]


def scan_attachments(text: str, position: int = 0) -> tuple[list[str], int]:
    """A symbol's attachments, such as `!dbg !3` and `!type !{i64 0}`, and where they end."""
    attachments = []
    while found := _ATTACHMENT.match(text, position):
        end = bracket_end(text, found.end()) if found[2] else found.end()
        if end < 0:
            break
        attachments.append(text[found.start(1) : end])
        position = end
    return attachments, position


def type_end(text: str, start: int = 0) -> int:
    """The index just past the type that begins at `start`, or -1 if none does."""
    if found := _LEADING_PLAIN_TYPE.match(text, start):
        return found.end()
    if found := _LEAF.match(text, start):
        end = found.end()
    elif text.startswith(("[", "{", "<", "target(", "target ("), start):
        end = bracket_end(text, start)
    else:
        return -1
    while end > 0 and (suffix := _SUFFIX.match(text, end)):
        end = suffix.end() if suffix[0].strip() else bracket_end(text, suffix.end())
    return end


def _leading_type(parameter: str) -> str:
    """`i32` for `i32 noundef %x`. What starts with no type, such as `...`, stays whole."""
    end = type_end(parameter)
    return parameter[:end] if end > 0 else parameter


def type_start(text: str) -> int:
    """Where the type begins, after keywords and attributes as in `fastcc range(i8 0, 2) i8`."""
    position = 0
    while position >= 0 and (found := _TYPE_START.search(text, position)):
        if found[0] == "(":
            position = bracket_end(text, found.start())
        elif found[0][0] == '"':
            position = found.end()
        else:
            return found.start()
    return -1


@lru_cache(maxsize=1 << 15)
def function_type(result: str, parameters: str) -> str:
    """The type of a function with this header text, attributes and names left out."""
    if _HAS_SPACED_TYPE.search(parameters):
        listed = ", ".join(map(_leading_type, split_commas(parameters)))
    else:
        listed = ", ".join([item.split(None, 1)[0] for item in parameters.split(",") if item])
    return f"{result[type_start(result) :]} ({listed})"


def field(node: str, name: str) -> str:
    """The text of a debug node's field, or "" if it has none."""
    label = f"{name}:"
    at = node.find(label)
    if at >= 0 and (node.count("!DI") > 1 or "!{" in node):  # the field may be an inner node's
        from linkplan.ir.grammar.metadata import parse_node

        parsed = parse_node(node)
        return (parsed and parsed.field(name)) or ""
    while at >= 0:
        is_in_string = node.count('"', 0, at) % 2
        if node[at - 1] in "(, " and not is_in_string:
            value = _FIELD_VALUE.match(node, at + len(label))
            return value[1].rstrip() if value else ""
        at = node.find(label, at + 1)
    return ""


def printed_nodes(text: str, position: int) -> Iterator[tuple[str, str, int]]:
    """Yields the name, text and end of each node from here on that is as LLVM prints it."""
    while (found := _PRINTED_NODE.match(text, position)) and "  " not in (node := found[2]):
        position = found.end()
        yield found[1], node, position
