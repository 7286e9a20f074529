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
# The other kinds of state, each with the directives that set it.
_STATES = {
    **dict.fromkeys((".intel_syntax", ".att_syntax"), "syntax"),
    **dict.fromkeys((".code16", ".code16gcc", ".code32", ".code64"), "mode"),
}
_FOR_INSTRUCTIONS = ("syntax", "mode", "options")
_DEFINES_ONCE = (".equiv", ".lcomm")
_ASSIGNS = (".set", ".equ")  # again and again, if it likes
_EXPORTS = (".globl", ".global", ".weak")
# A section in a group, or with a unique number, is another section of that name.
_SECTION_WITH_FLAGS = re.compile(r'\.(?:push)?section\s+"?([\w.$]+)"?\s*,\s*"([awx]+)"[^,]*,?[^,]*')
_EMITS_DATA = re.compile(r"\.(?:\d?byte|short|[hx]?word|int|long|quad|asci[iz]|string|incbin|zero)")


@dataclass
class Outline:
    definitions: dict[tuple[str, str], None] = field(default_factory=dict)  # kind and name
    # The kinds of state, such as "section" and "syntax", that it uses before it has set them.
    relies_on: set[str] = field(default_factory=set)
    # The directive that is in force at its end, for each kind that it sets; "" is the default.
    leaves: dict[str, str] = field(default_factory=dict)
    section_flags: dict[str, str] = field(default_factory=dict)  # such as "aw", where it gives any


def outline(lines: Iterable[str], mode: str = "") -> Outline:
    """`mode` is the directive for the target's usual mode, such as `.code64`."""
    statements = list(_outer_statements(lines))
    found, sections = Outline(_definitions(statements)), _Sections()
    pushed_options = 0
    for word, statement in statements:
        is_instruction = word[0] != "." and word[-1] != ":" and "=" not in statement
        emits = is_instruction or word[-1] == ":" or _EMITS_DATA.fullmatch(word)
        if emits and sections.current is None:
            found.relies_on.add("section")
        if is_instruction:
            found.relies_on.update(kind for kind in _FOR_INSTRUCTIONS if kind not in found.leaves)
        elif word in _STATES:
            found.leaves[_STATES[word]] = "" if word in (".att_syntax", mode) else word
        elif word == ".option":  # RISC-V's
            change = {"push": 1, "pop": -1}.get(_operands(statement)[0], 0)
            pushed_options += change
            if not (change or pushed_options):
                found.leaves["options"] = statement
        else:
            sections.follow(word, statement)
            if section := _SECTION_WITH_FLAGS.fullmatch(statement):
                found.section_flags[section[1]] = "".join(sorted(section[2]))
    if sections.current is not None:
        found.leaves["section"] = sections.current
    return found


class _Sections:
    """Follows changes of section.

    A section is the directive that chose it: "" for text, and None for the one at the start.
    """

    def __init__(self) -> None:
        self.current: str | None = None
        self._previous: str | None = None
        self._pushed: list[tuple[str | None, str | None]] = []

    def follow(self, word: str, statement: str) -> None:
        if word == ".pushsection":
            self._pushed.append((self._previous, self.current))
        if word in _SECTIONS or word == ".pushsection":
            self._previous = self.current
            self.current = "" if _TEXT_SECTION.fullmatch(statement) else statement
        elif word == ".popsection" and self._pushed:
            self._previous, self.current = self._pushed.pop()
        elif word == ".previous":
            self._previous, self.current = self.current, self._previous


def _definitions(statements: list[tuple[str, str]]) -> dict[tuple[str, str], None]:
    exported = {name for word, text in statements if word in _EXPORTS for name in _operands(text)}
    definitions: dict[tuple[str, str], None] = {}
    for word, statement in statements:
        if word[-1] == ":" and not word[:-1].isdigit():
            definitions["symbol", statement[:-1].strip('"')] = None
        elif word in _DEFINES_ONCE or (word in _ASSIGNS and _operands(statement)[0] in exported):
            definitions["symbol", _operands(statement)[0]] = None
        elif word == ".macro":
            definitions["macro", _operands(statement)[0]] = None
        elif word == ".purgem":
            definitions.pop(("macro", _operands(statement)[0]), None)
    return definitions


def _operands(statement: str) -> list[str]:
    """What follows the first word: at least one operand, which may be ""."""
    return [word.strip('"') for word in re.split(r"[\s,]+", statement)[1:]] or [""]


def _outer_statements(lines: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each statement with its first word. A label is one, and a block gives only its first."""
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
