"""What assembly defines and uses, and the state in which it finds and leaves the assembler.

This knows directives and labels, but no instruction set. It takes no definition from macros,
repeats and conditions, so it may miss one but does not invent one.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from linkplan.ir.names import unescape

_STRING_OR_COMMENT = r'("(?:[^"\\\n]|\\.)*")|/\*(?s:.*?)\*/|(?://|(?<!\S)[#@](?!\S)|^\s*#%s).*'
_X86 = re.compile(r"x86|amd64|i[3-6]86|$")  # without a triple, the likeliest target
# What else starts a comment, by the start of the triple.
_COMMENTS = {
    r"x86|amd64|i[3-6]86|riscv|mips|p(ower)?pc|s390|loongarch|wasm": "#",
    r"(arm64|aarch64)\w*-apple|avr|amdgcn|msp430": ";",
    r"arm(?!64)|thumb": "@",
    r"sparc": "!",
}
_STATEMENT = re.compile(r'(?:"(?:[^"\\\n]|\\.)*"|[^;\n])+')
_LABEL = re.compile(r'\s*([\w.$]+|"[^"]*"):(?!:)')
_OPENS_BLOCK = re.compile(r"\.(?:if\w*|macro|rept?|irpc?|amdgpu_metadata)")
_CLOSES_BLOCK = (".endif", ".endm", ".endmacro", ".endr", ".end_amdgpu_metadata")
_TEXT_SECTION = re.compile(r'\.text|\.section\s+"?(?:\.text|__TEXT\s*,\s*__text)"?\s*(?:,.*)?')
_SECTION = re.compile(r"\.(?:(?:push)?section|text|(?:ro|t)?data|t?bss|const|cstring)")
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
_TAKES_SYMBOLS = re.compile(
    r"\.(?:\d?byte|short|[dhx]?word|int|long|quad|dc\.\w|rva|secrel32|set|equ|equiv|weakref"
    r"|globa?l|weak|hidden|protected|symver|cfi_personality|indirect_symbol)"
)
_PREFIXES = re.compile(r"\A(?:(?:lock|rep\w*|notrack|data\d+|addr32|rex\w*|[c-gs]s|\{\w+\})\s+)*")
_OPERAND = re.compile(r'"([^"]+)"|(?<![\w.%@\\])([A-Za-z_.][\w.$]*+)(?!\\)')
_RELOCATION = re.compile(r":\w+:")  # ARM's `:lo12:name`
# Outside AT&T syntax, a register or a keyword looks like a symbol. These show that it is none.
_DIRECT_BRANCH = re.compile(r"b|bl|call|tail|j|jal|brasl")
_TAKES_ADDRESS = re.compile(r"(?:adrp?|l?la|larl|jmp|blx)\s|.*(?::\w+:|%\w+\(|=|\brip\b)")
_REGISTER_OR_KEYWORD = re.compile(
    r"[a-z]{1,3}\d{1,2}(?:\.\w+)?|[re]?(?:[a-d]x|[sd]i|[sbi]p)|[a-d][lh]|r\d+[dwb]|lr|pc|ra"
    r"|[fgt]p|zero|[wx]zr|byte|\w*word|ptr|offset",
    re.IGNORECASE,
)


@dataclass
class ParsedAssembly:
    definitions: dict[str, None] = field(default_factory=dict)  # of symbols
    exported: set[str] = field(default_factory=set)
    weak: set[str] = field(default_factory=set)
    # The words in its operands, each with whether it is certainly a symbol that must be defined.
    uses: dict[str, bool] = field(default_factory=dict)
    macros: dict[str, str] = field(default_factory=dict)  # the text of those that it leaves defined
    purged_macros: set[str] = field(default_factory=set)
    # The kinds of state, such as "section" and "syntax", that it uses before it has set them.
    relies_on: set[str] = field(default_factory=set)
    # The directive that is in force at its end, for each kind that it sets; "" is the default.
    leaves: dict[str, str] = field(default_factory=dict)
    section_flags: dict[str, str] = field(default_factory=dict)  # such as "aw", where it gives any


class _Statement(NamedTuple):
    word: str  # the first, in lower case. A label is a statement of its own, with its colon
    text: str
    is_nested: bool  # in a macro, a repeat or a condition


def usual_mode(triple: str) -> str:
    return ".code32" if re.match("i[3-6]86", triple) else ".code64"


def parse_assembly(lines: Iterable[str], triple: str) -> ParsedAssembly:
    found, statements = ParsedAssembly(), list(_statements(lines, triple))
    _find_definitions(found, statements)
    _find_uses(found, statements, is_x86=bool(_X86.match(triple)))
    _follow_state(found, statements, usual_mode(triple))
    if triple.startswith("nvptx"):  # a label in PTX belongs to the braces around it
        found.definitions.clear()
    return found


def _follow_state(found: ParsedAssembly, statements: list[_Statement], mode: str) -> None:
    sections = _Sections()
    pushed_options = 0
    for word, statement, is_nested in statements:
        if is_nested:
            continue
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
        if _SECTION.fullmatch(word):
            self._previous = self.current
            self.current = "" if _TEXT_SECTION.fullmatch(statement) else statement
        elif word == ".popsection" and self._pushed:
            self._previous, self.current = self._pushed.pop()
        elif word == ".previous":
            self._previous, self.current = self.current, self._previous


def _find_definitions(found: ParsedAssembly, statements: list[_Statement]) -> None:
    found.exported = {
        name for word, text, _ in statements if word in _EXPORTS for name in _operands(text)
    }
    found.weak = {n for word, text, _ in statements if word == ".weak" for n in _operands(text)}
    macro = None
    for word, statement, is_nested in statements:
        if is_nested:
            if macro:
                found.macros[macro] += "\n" + " ".join(statement.split())
            continue
        name, macro = _operands(statement)[0], None
        if word[-1] == ":" and not word[:-1].isdigit():
            found.definitions[statement[:-1].strip('"')] = None
        elif word in _DEFINES_ONCE or (word in _ASSIGNS and name in found.exported):
            found.definitions[name] = None
        elif word == ".macro":
            macro, found.macros[name] = name, " ".join(statement.split())
        elif word == ".purgem":
            found.macros.pop(name, None)
            found.purged_macros.add(name)


def _find_uses(found: ParsedAssembly, statements: list[_Statement], *, is_x86: bool) -> None:
    is_att, unsure = is_x86, set()
    for word, statement, is_nested in statements:
        if word in (".intel_syntax", ".att_syntax"):
            is_att = is_x86 and word == ".att_syntax"
        if word[-1] == ":":
            unsure.add(statement[:-1])
            continue
        if word in (*_ASSIGNS, ".weak", ".weakref", ".comm"):
            unsure.update(_operands(statement)[: None if word.startswith(".weak") else 1])
        if word[0] == "." and not _TAKES_SYMBOLS.fullmatch(word):
            continue
        mnemonic, *rest = _PREFIXES.sub("", statement, count=1).split(None, 1)
        operands = "".join(rest).split(",")[0] if word == ".symver" else "".join(rest)
        for quoted, bare in _OPERAND.findall(_RELOCATION.sub(" ", operands)):
            is_symbol = (
                is_att
                or word[0] == "."
                or (not is_x86 and _DIRECT_BRANCH.fullmatch(mnemonic) and bare == operands)
                or (
                    (_DIRECT_BRANCH.fullmatch(mnemonic) or _TAKES_ADDRESS.match(statement))
                    and not _REGISTER_OR_KEYWORD.fullmatch(bare)
                )
            )
            # A macro can do anything with its arguments, and a condition may not hold.
            is_sure = bool(is_symbol) and not is_nested and mnemonic not in found.macros
            if (name := quoted or bare) != ".":
                found.uses[name] = is_sure or found.uses.get(name, False)
    found.uses.update(dict.fromkeys(unsure & found.uses.keys(), False))


def _operands(statement: str) -> list[str]:
    """What follows the first word: at least one operand, which may be ""."""
    return [word.strip('"') for word in re.split(r"[\s,]+", statement)[1:]] or [""]


def _statements(lines: Iterable[str], triple: str) -> Iterator[_Statement]:
    comment = next((f"|{mark}" for start, mark in _COMMENTS.items() if re.match(start, triple)), "")
    text = unescape("\n".join(lines))
    text = re.sub(_STRING_OR_COMMENT % comment, r"\1", text, flags=re.MULTILINE)
    depth = 0
    for line in _STATEMENT.findall(text):
        statements, position = [], 0
        while label := _LABEL.match(line, position):
            statements.append(label[0].strip())
            position = label.end()
        for statement in filter(None, [*statements, line[position:].strip()]):
            word = statement if statement in statements else statement.split()[0].lower()
            yield _Statement(word, statement, depth > 0)
            if _OPENS_BLOCK.fullmatch(word):
                depth += 1
            elif word in _CLOSES_BLOCK:
                depth = max(depth - 1, 0)
