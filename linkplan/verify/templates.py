"""Each distinct line of a module's functions, parsed and checked once.

The grammar is too slow for a million instructions, but most of them differ only in the names of
their locals and nodes. A *template* is a line with holes for those (`lines.py`), and says what the
rules of a whole function (`bodies.py`) need to know about each hole.

Many templates still differ only in their constants, as the calls of one function do. Each of those
is derived from a *general* template, which has a local in the place of every constant:

    %7 = add i32 %n, 1        the line
    % = add i32 %, 1          its template
    % = add i32 %, %          the general template
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import compress
from typing import NamedTuple

from linkplan.ir.cursor import Cursor, Mistake
from linkplan.ir.grammar.bodies import Statement, read_body, spell_label
from linkplan.ir.grammar.metadata import is_reference
from linkplan.ir.grammar.results import result_type
from linkplan.ir.grammar.values import Operation
from linkplan.ir.names import BARE_CHARACTER
from linkplan.ir.tables.opcodes import DEBUG_RECORDS, TERMINATORS
from linkplan.ir.types import VOID, Type
from linkplan.memo import Memo
from linkplan.regexes import regex
from linkplan.verify.attachments import Carrier, carrier_of
from linkplan.verify.context import Context, parsed, require
from linkplan.verify.instructions import check_instruction
from linkplan.verify.lines import LOCAL_HOLE, NODE_HOLE, split_operands, with_numbered_holes
from linkplan.verify.verdicts import Verdicts

# What a line is, as one letter, so that a pattern can check a whole function.
LABEL, PHI, INSTRUCTION, TERMINATOR, DEBUG_RECORD = "L", "P", "I", "T", "D"
_KINDS = {
    "phi": PHI,
    **dict.fromkeys(TERMINATORS, TERMINATOR),
    **dict.fromkeys(DEBUG_RECORDS, DEBUG_RECORD),
}
# What the local in a hole is to its instruction. A phi's `INCOMING` value precedes its `SOURCE`.
RESULT, OPERAND, SUCCESSOR, INCOMING, SOURCE, IN_METADATA = "r", "o", "b", "i", "s", "m"

_BARE_LABEL = regex(rf"({BARE_CHARACTER}+): *")
# Most calls are met once, and what is common is soon derived again. General templates are all kept.
MOST_TEMPLATES = 8000


class Template(NamedTuple):
    text: str
    # For each hole of a local: its role, as a letter, and the type that it must have.
    roles: str = ""
    types: Sequence[str] = ()
    kind: str = ""  # a blank line has none
    label: str = ""
    opcode: str = ""
    result: str = ""  # its type, if it has one
    returned: str = ""  # the type that a `ret` gives back
    # For each hole of a node: how it is attached, or None if it is not an attachment.
    carriers: Sequence[Carrier | None] = ()
    has_attachment_in_place: bool = False  # such as `!range !{i8 0, i8 2}`
    is_call_without_location: bool = False


class General(NamedTuple):
    template: Template
    types: Sequence[Type]  # for each hole of a local


class Templates(dict[str, Template]):
    """By their text. Looking up a line that breaks a rule raises `Mistake`."""

    def __init__(
        self, context: Context, check_constant: Callable[[Type, str], object], typed_pointers: bool
    ) -> None:
        """`check_constant` is given each constant that fills a hole of a general template."""
        self.context, self._check_constant = context, check_constant
        self._typed_pointers, self._verdicts = typed_pointers, Verdicts(context)
        self._general: Memo[str, General | None] = Memo(self._if_sound)

    def __missing__(self, text: str) -> Template:
        if len(self) == MOST_TEMPLATES:
            self.clear()
        if label := _BARE_LABEL.fullmatch(text):
            template = Template(text, kind=LABEL, label=spell_label(label[1]))
        else:
            general_text, operands = split_operands(text)
            if general := self._general[general_text]:
                template = self._derived(text, general, operands)
            else:
                template = self._checked(text).template
        self[text] = template
        return template

    def is_general(self, text: str) -> bool:
        """Whether templates can be derived from this text, which `split_operands` gave."""
        return self._general[text] is not None

    def _if_sound(self, text: str) -> General | None:
        """Some operands must be constants, and what looked like one may be no operand at all."""
        try:
            subject = "a line", self._typed_pointers
            return self._verdicts.of(subject, text, lambda: self._checked(text))
        except Mistake:
            return None

    def _derived(self, text: str, general: General, operands: list[str]) -> Template:
        """`operands` are what the text has in each hole of the general template."""
        template = general.template
        if operands.count(LOCAL_HOLE) == len(operands):
            return Template(text, *template[1:])  # it may have been checked under other names
        is_local = list(map(LOCAL_HOLE.__eq__, operands))
        require(is_local[0] or not template.result, "the name of a result is a local's")
        for type, operand in zip(general.types, operands, strict=True):
            if operand != LOCAL_HOLE:
                self._check_constant(type, operand)
        roles = "".join(compress(template.roles, is_local))
        return Template(text, roles, list(compress(template.types, is_local)), *template[3:])

    def _checked(self, text: str) -> General:
        statement = statement_of(text)
        if statement is None:
            return General(Template(text), ())
        name, operation, _ = statement
        if operation is None:
            return General(Template(text, kind=LABEL, label=name), ())
        require(bool(name) == operation.has_result, "just what has a result has a name")
        result = VOID
        holes: dict[str, tuple[str, Type]] = {}
        for use in check_instruction(operation, self.context, self._typed_pointers):
            holes[use.text] = IN_METADATA, use.type
        for use in operation.operands:
            if use.kind == "local":
                type = holes[use.text][1]
                holes[use.text] = _role(operation, type), type
        if name:
            structs = self.context.module.types
            result = result_type(operation, structs, typed_pointers=self._typed_pointers)
            holes[name] = RESULT, result
        require(len(holes) == text.count(LOCAL_HOLE), "a local stands where none can")
        in_order = [holes[f"%{hole}"] for hole in range(len(holes))]
        types = [type for _, type in in_order]

        carriers: list[Carrier | None] = [None] * text.count(NODE_HOLE)
        is_in_place = False
        for kind, node in operation.attachments:
            if is_reference(node):
                carriers[int(str(node)[1:])] = carrier_of(kind, operation, self.context)
            else:
                is_in_place = True
        returned = operation.operands[0].type if operation.operands else VOID
        template = Template(
            text,
            roles="".join([role for role, _ in in_order]),
            types=[type.text for type in types],
            kind=_KINDS.get(operation.opcode, INSTRUCTION),
            opcode=operation.opcode,
            result=result.text if name else "",
            returned=returned.text if operation.opcode == "ret" else "",
            carriers=carriers,
            has_attachment_in_place=is_in_place,
            is_call_without_location=bool(operation.call and not operation.attachment("!dbg")),
        )
        return General(template, types)


@lru_cache(maxsize=1 << 10)  # the bitcode writer asks for what has just been checked
def statement_of(text: str) -> Statement | None:
    """A template's text, parsed with numbered holes. None for a blank line."""
    statements = parsed(_all_statements, with_numbered_holes(text))
    require(len(statements) < 2, "a line has several statements")
    return statements[0] if statements else None


def _all_statements(cursor: Cursor) -> list[Statement]:
    return list(read_body(cursor))


def _role(operation: Operation, type: Type) -> str:
    if operation.opcode == "phi":
        return SOURCE if type.kind == "label" else INCOMING
    return SUCCESSOR if type.kind == "label" and operation.opcode in TERMINATORS else OPERAND
