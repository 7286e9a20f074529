"""Parses and checks each distinct line of a module's functions once.

The grammar is too slow for a million instructions, but most of them differ only in their operands.
So a line is made more general in two steps, and only the last form is parsed:

    %7 = add i32 %n, 1, !dbg !9     the line as it is written
    % = add i32 %, 1, !dbg !        each name of a local or a node is taken out, and leaves a *hole*
    % = add i32 %, %, !dbg !        the *general* line, which has holes for its constants too

A constant can stand wherever a local can, so it remains only to check `i32 1` by itself. The result
is a `CheckedLine`, which says what the rules of a whole function (`bodies.py`) need to know about
each hole.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import count, filterfalse
from typing import NamedTuple

from linkplan.ir.grammar.metadata import is_reference
from linkplan.ir.grammar.result_types import result_type
from linkplan.ir.grammar.symbols import Statement, read_body, spell_label
from linkplan.ir.grammar.values import Operation, Value
from linkplan.ir.names import BARE_CHARACTER, NAME
from linkplan.ir.scanning.references import is_quoted
from linkplan.ir.scanning.syntax import STRING_OR_BLOCK_ADDRESS
from linkplan.ir.tables.opcodes import DEBUG_RECORDS, TERMINATORS
from linkplan.ir.types import VOID, Type
from linkplan.regexes import regex
from linkplan.verify.calls import check_call, ordinary_operands
from linkplan.verify.context import AttachmentSite, Context, parsed, require, with_opaque_pointers
from linkplan.verify.operations import (
    are_sound_constants,
    check_metadata,
    check_operation,
    check_value,
)

LOCAL_HOLE, NODE_HOLE = "%", "\1"

_LOCAL = regex(f"(%{NAME}?)")
_UNQUOTED_LOCAL = regex(f"(%{BARE_CHARACTER}*+)")  # a third quicker, where it is enough
_NODE = regex("(![0-9]+)")
# Before a blank line, and where LLVM breaks a `switch`, an `invoke` or a `landingpad`.
_NEEDLESS_BREAK = regex(r"\n(?=\n|    [ i]|  \])")
# A `%` or a `!` in a string or a `blockaddress` must not become a hole, and so is masked.
_LOCAL_OR_LITERAL = regex(rf"%{NAME}|({STRING_OR_BLOCK_ADDRESS})")
_MASKED, _UNMASKED = str.maketrans("%!", "\2\3"), str.maketrans("\2\3", "%!")
# What looks like a constant operand. After a wrong guess, the line is parsed with its constants.
_PARENTHESES = r"\((?:[^()%]++|\([^()%]*+\))*+\)"
_SYMBOLIC = rf"@{NAME}|(?:getelementptr inbounds|bitcast) {_PARENTHESES}"
_LITERAL = r"(?<!align )(?:-?[0-9]++|null|true|false)(?=[,)]|$)"
_CONSTANT = regex(rf" ({_SYMBOLIC}|{_LITERAL})")
_CONSTANT_IN_GEP = regex(rf" ({_SYMBOLIC}|(?<!i32 ){_LITERAL})")  # not the index of a member

# The kind of a line is one letter, so that one pattern can check the blocks of a whole function.
LABEL, PHI, INSTRUCTION, TERMINATOR, DEBUG_RECORD = "L", "P", "I", "T", "D"
_KINDS = {
    "phi": PHI,
    **dict.fromkeys(TERMINATORS, TERMINATOR),
    **dict.fromkeys(DEBUG_RECORDS, DEBUG_RECORD),
}
# The role of the local in a hole. A phi has pairs of an `INCOMING` value and its `SOURCE` block.
RESULT, OPERAND, SUCCESSOR, INCOMING, SOURCE, IN_METADATA = "r", "o", "b", "i", "s", "m"

_BARE_LABEL = regex(rf"({BARE_CHARACTER}+): *")
# A table of more lines is emptied, to bound its memory. The common lines soon come back.
MOST_LINES = 8000


def split_lines(body: str) -> tuple[list[str], list[str], list[str]]:
    """A body's lines with their holes, then the locals and the nodes that fill those, in order."""
    if "blockaddress" in body or is_quoted("%", body) or is_quoted("!", body):
        body = _LOCAL_OR_LITERAL.sub(lambda one: one[0].translate(_MASKED if one[1] else {}), body)
    local = _LOCAL if '"' in body else _UNQUOTED_LOCAL
    around_locals = local.split(_NEEDLESS_BREAK.sub("", body))
    around_nodes = _NODE.split(LOCAL_HOLE.join(around_locals[::2]))
    texts = NODE_HOLE.join(around_nodes[::2]).split("\n")
    return texts, around_locals[1::2], around_nodes[1::2]


@lru_cache(maxsize=1 << 10)  # the bitcode writer asks for what has just been checked
def split_operands(text: str) -> tuple[str, list[str]]:
    """The general line, and for each of its operands the constant in `text`, or `LOCAL_HOLE`.

    Intrinsics, debug records and `switch` have rules about their constants, and so keep them.
    So does a line in which `split_lines` masked a sigil.
    """
    if "llvm." in text or "#dbg_" in text or "switch " in text or "\2" in text or "\3" in text:
        pieces = [text]
    else:
        pieces = (_CONSTANT_IN_GEP if "= getelementptr" in text else _CONSTANT).split(text)
    operands = [LOCAL_HOLE] * pieces[0].count(LOCAL_HOLE)
    for at in range(1, len(pieces), 2):
        operands.append(pieces[at])
        operands += LOCAL_HOLE * pieces[at + 1].count(LOCAL_HOLE)
    return f" {LOCAL_HOLE}".join(pieces[::2]), operands


def with_holes_filled(text: str, locals: Iterable[str], nodes: Iterable[str]) -> str:
    for hole, names in ((LOCAL_HOLE, locals), (NODE_HOLE, nodes)):
        if hole in text:
            first, *rest = text.split(hole)
            text = first + "".join([name + after for after, name in zip(rest, names, strict=False)])
    return text.translate(_UNMASKED) if "\2" in text or "\3" in text else text


class CheckedLine(NamedTuple):
    text: str
    # For each hole of a local: its role, as a letter, and the type that it must have.
    roles: str = ""
    types: Sequence[str] = ()
    kind: str = ""  # a blank line has none
    label: str = ""
    opcode: str = ""
    result: str = ""  # its type, if it has one
    returned: str = ""  # the type that a `ret` gives back
    # For each hole of a node: where it is attached, or None if it is an operand.
    sites: Sequence[AttachmentSite | None] = ()
    has_attachment_in_place: bool = False  # such as `!range !{i8 0, i8 2}`
    is_call_without_location: bool = False


class CheckedLines:
    """The lines of one module that have been found sound.

    Without `typed_pointers`, every pointer's type is given as `ptr`. Without `constants_too`, the
    caller checks the constants that general lines leave out.
    """

    def __init__(
        self, context: Context, *, typed_pointers: bool, constants_too: bool = True
    ) -> None:
        self.context, self.typed_pointers = context, typed_pointers
        self._constants_too = constants_too
        self._lines: dict[str, CheckedLine] = {}
        self._generals: dict[str, CheckedLine | None] = {}  # None if it breaks a rule
        # A sound line that names no symbol, struct or group is sound in the next module too.
        self._shared = context.verdicts.table(("a whole line", typed_pointers, constants_too))

    def of(self, texts: list[str]) -> list[CheckedLine]:
        """Raises `Mistake` if one of the lines breaks a rule."""
        if len(self._lines) > MOST_LINES:
            self._lines.clear()
            self._generals.clear()
            self._shared.clear()
        new = []
        for text in dict.fromkeys(filterfalse(self._lines.__contains__, texts)):
            if text in self._shared:
                self._lines[text] = self._shared[text]
            else:
                new.append(text)
        for text, line in self._from_generals(new).items():
            self._lines[text] = line
            if "@" not in text and "§" not in text and "#" not in text:
                self._shared[text] = line
        return list(map(self._lines.__getitem__, texts))

    def is_general(self, text: str) -> bool:
        """Whether a general line from `split_operands` can stand for those that it came from."""
        self._check_generals([text])
        return self._generals[text] is not None

    def type_text(self, type: Type) -> str:
        return type.text if self.typed_pointers else with_opaque_pointers(type).text

    def _check_generals(self, texts: Iterable[str]) -> None:
        new = list(filterfalse(self._generals.__contains__, texts))
        checked = self.context.verdicts.of_each(("a line", self.typed_pointers), new, self._check)
        self._generals.update(zip(new, checked, strict=True))

    def _from_generals(self, texts: list[str]) -> dict[str, CheckedLine]:
        """Each line is its general line, less the holes in which it has constants."""
        split = list(map(split_operands, texts))
        self._check_generals([general_text for general_text, _ in split])
        lines, constants = {}, set()
        for text, (general_text, operands) in zip(texts, split, strict=True):
            general = self._generals[general_text]
            if general is None or (general.result and operands[0] != LOCAL_HOLE):
                # Some operands must be constants, and what looked like one may be no operand.
                lines[text] = self._check(text)
            elif general.text == text:
                lines[text] = general
            else:
                roles, types = "", []
                for hole, operand in enumerate(operands):
                    if operand == LOCAL_HOLE:
                        roles += general.roles[hole]
                        types.append(general.types[hole])
                    elif self._constants_too:  # any number suits a type if 0 does
                        constants.add(
                            f"{general.types[hole]} {0 if operand.isdecimal() else operand}"
                        )
                lines[text] = CheckedLine(text, roles, types, *general[3:])
        is_sound = all(are_sound_constants(list(constants), self.context))
        require(is_sound, "a constant does not fit its type")
        return lines

    def _check(self, text: str) -> CheckedLine:
        if label := _BARE_LABEL.fullmatch(text):
            return CheckedLine(text, kind=LABEL, label=spell_label(label[1]))
        statement = statement_of(text)
        if statement is None:
            return CheckedLine(text)
        name, operation, _ = statement
        if operation is None:
            return CheckedLine(text, kind=LABEL, label=name)
        require(bool(name) == operation.has_result, "only an instruction with a result has a name")

        used = check_instruction(operation, self.context, self.typed_pointers)
        holes = text.count(LOCAL_HOLE)
        require(len(used) + bool(name) == holes, "a local stands where none can")
        roles, types = [IN_METADATA] * holes, [""] * holes
        for use in used:
            types[int(use.text[1:])] = self.type_text(use.type)
        for use in operation.operands:
            if use.kind == "local":
                roles[int(use.text[1:])] = _role(operation, use.type)
        if name:
            structs = self.context.module.types
            result = result_type(operation, structs, typed_pointers=self.typed_pointers)
            roles[0], types[0] = RESULT, self.type_text(result)

        sites: list[AttachmentSite | None] = [None] * text.count(NODE_HOLE)
        is_in_place = False
        for kind, node in operation.attachments:
            if is_reference(node):
                sites[int(str(node)[1:])] = self.context.site(kind, operation)
            else:
                is_in_place = True
        returned = operation.operands[0].type if operation.operands else VOID
        return CheckedLine(
            text,
            "".join(roles),
            types,
            kind=_KINDS.get(operation.opcode, INSTRUCTION),
            opcode=operation.opcode,
            result=types[0] if name else "",
            returned=self.type_text(returned) if operation.opcode == "ret" else "",
            sites=sites,
            has_attachment_in_place=is_in_place,
            is_call_without_location=bool(operation.call and not operation.attachment("!dbg")),
        )


@lru_cache(maxsize=1 << 10)  # the bitcode writer asks for what has just been checked
def statement_of(text: str) -> Statement | None:
    """A line, parsed with `%0`, `%1`... and `!0`, `!1`... in its holes. None for a blank line."""
    locals = map("%{} ".format, count())  # a word may follow a quoted name with no space between
    statements = parsed(read_body, with_holes_filled(text, locals, map("!{}".format, count())))
    require(len(statements) < 2, "a line has several statements")
    return statements[0] if statements else None


def _role(operation: Operation, type: Type) -> str:
    if operation.opcode == "phi":
        return SOURCE if type.kind == "label" else INCOMING
    return SUCCESSOR if type.kind == "label" and operation.opcode in TERMINATORS else OPERAND


def check_instruction(
    operation: Operation, context: Context, typed_pointers: bool = False
) -> list[Value]:
    """Returns the locals that it uses, those inside metadata too.

    Whether an attachment suits it is for `check_attachment`, since a line has a hole for the node.
    """
    used: list[Value] = []
    operands = operation.operands
    if call := operation.call:
        check_call(operation, call, context)
        operands = ordinary_operands(operation, call, context, typed_pointers)
    for operand in operands:
        if operand.kind == "local":
            used.append(operand)
        elif operand.metadata:
            check_metadata(operand.metadata, context, operand.start, used)
        elif operand.kind != "integer":
            check_value(operand, context)
    check_operation(operation, context)
    for _, node in operation.attachments:
        check_metadata(node, context, operation.start)
    return used
