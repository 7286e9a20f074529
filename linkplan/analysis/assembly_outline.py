"""What a module's assembly defines, and the state in which it finds and leaves the assembler.

This reads directives and labels, not instructions. It does not look into macros, repeats and
conditions, so it may miss a definition but does not invent one.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from linkplan.ir.names import unescape

_STRING_OR_COMMENT = re.compile(
    r'("(?:[^"\\\n]|\\.)*")|/\*(?s:.*?)\*/|(?://|(?<!\S)[#@](?!\S)|^\s*#).*', re.MULTILINE
)
_STATEMENT = re.compile(r'(?:"(?:[^"\\\n]|\\.)*"|[^;\n])+')
_LABEL = re.compile(r'\s*([\w.$]+|"[^"]*"):(?!:)')
_OPENS_BLOCK = re.compile(r"\.(?:if\w*|macro|rept?|irpc?)")
_CLOSES_BLOCK = (".endif", ".endm", ".endmacro", ".endr")
_TEXT_SECTION = re.compile(r'\.text|\.section\s+"?(?:\.text|__TEXT\s*,\s*__text)"?\s*(?:,.*)?')
_SECTIONS = (
    ".section",
    ".text",
    ".data",
    ".bss",
    ".rodata",
    ".tdata",
    ".tbss",
    ".const",
    ".cstring",
)
_SYNTAXES = {".intel_syntax": ".intel_syntax", ".att_syntax": ""}
_EMITS_DATA = re.compile(r"\.(?:\d?byte|short|[hx]?word|int|long|quad|asci[iz]|string|incbin|zero)")


@dataclass
class Outline:
    definitions: dict[tuple[str, str], None] = field(default_factory=dict)  # kind and name
    # The kinds of state, "section" and "syntax", that it uses before it has set them.
    relies_on: set[str] = field(default_factory=set)
    # The directive that is in force at its end, for each kind that it sets; "" is the default.
    leaves: dict[str, str] = field(default_factory=dict)


def outline(lines: Iterable[str]) -> Outline:
    found = Outline()
    section: str | None = None  # None while it is the one that the assembly started in
    previous: str | None = None
    pushed: list[tuple[str | None, str | None]] = []
    for word, statement in _outer_statements(lines):
        is_instruction = word[0] != "." and word[-1] != ":" and "=" not in statement
        if section is None and (is_instruction or word[-1] == ":" or _EMITS_DATA.fullmatch(word)):
            found.relies_on.add("section")
        if is_instruction and "syntax" not in found.leaves:
            found.relies_on.add("syntax")
        if word[-1] == ":" and not word[:-1].isdigit():
            found.definitions["symbol", statement[:-1].strip('"')] = None
        elif word in (".macro", ".purgem"):
            macro = "macro", re.split(r"[\s,]+", f"{statement} ")[1]
            found.definitions[macro] = None
            if word == ".purgem":
                del found.definitions[macro]
        elif word in _SECTIONS or word == ".pushsection":
            pushed += [(previous, section)] if word == ".pushsection" else []
            previous, section = section, "" if _TEXT_SECTION.fullmatch(statement) else statement
        elif word == ".popsection" and pushed:
            previous, section = pushed.pop()
        elif word == ".previous":
            previous, section = section, previous
        elif word in _SYNTAXES:
            found.leaves["syntax"] = _SYNTAXES[word]
    if section is not None:
        found.leaves["section"] = section
    return found


def _outer_statements(lines: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each with its first word. A label is a statement, and of a block only its first line."""
    text = _STRING_OR_COMMENT.sub(lambda found: found[1] or "", unescape("\n".join(lines)))
    depth = 0
    for line in _STATEMENT.findall(text):
        statements, position = [], 0
        while label := _LABEL.match(line, position):
            statements.append(label[0].strip())
            position = label.end()
        for statement in filter(None, [*statements, line[position:].strip()]):
            word = statement if statement in statements else statement.split()[0].lower()
            if not depth:
                yield word, statement
            if _OPENS_BLOCK.fullmatch(word):
                depth += 1
            elif word in _CLOSES_BLOCK:
                depth = max(depth - 1, 0)
