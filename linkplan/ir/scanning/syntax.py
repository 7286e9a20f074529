"""Where a bracket, a list item, an attachment or a type ends, found without parsing it."""

import re
from functools import cache, lru_cache

from linkplan.diagnostics import failure
from linkplan.ir.names import NAME, STRING
from linkplan.ir.tables.keywords import WORD_TYPES
from linkplan.regexes import regex

MAX_NESTING = 200
TOKEN = regex(rf"[@%§$]{NAME}|[!c]?{STRING}|[0-9]+(?=x\W)|[!#^]?[-+a-zA-Z0-9_$.\\]+|\S")
OPENING, CLOSING = "([{<", ")]}>"

_SPACE_OR_STRING = regex(rf"({STRING})|\s+")
_ATTACHMENT = regex(r"![-\w$.\\]+ ?(?:![0-9]+|(!\w* ?)(?=[({]))")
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
        mark = text[found.start()]
        if mark in OPENING:
            depth += 1
            if depth > MAX_NESTING:
                raise failure("limit-exceeded", f"brackets are nested more than {MAX_NESTING} deep")
        elif mark in CLOSING:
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
        mark = text[found.start()]
        if mark in OPENING:
            depth += 1
        elif mark in CLOSING:
            depth -= 1
        elif mark == "," and not depth:
            items.append(text[start : found.start()].strip())
            start = found.end()
    return [*items, text[start:].strip()]


def split_attachments(text: str) -> list[str]:
    """`!dbg !3 !type !{i64 0}` as `!dbg !3` and `!type !{i64 0}`."""
    attachments, position = [], 0
    while found := _ATTACHMENT.search(text, position):
        position = max(bracket_end(text, found.end()), found.end()) if found[1] else found.end()
        attachments.append(text[found.start() : position])
    return attachments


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
