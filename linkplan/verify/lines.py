"""Takes the names out of a function's lines, with no Python step for each.

`%7 = load i32, ptr %p, !dbg !12` leaves the template `% = load i32, ptr %, !dbg \\1`.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import compress, count
from typing import NamedTuple

from linkplan.ir.cursor import Cursor, Mistake
from linkplan.ir.grammar.bodies import Statement, read_body, result_type, spell_label
from linkplan.ir.grammar.metadata import is_reference
from linkplan.ir.grammar.values import Call, Node, Operation, Value
from linkplan.ir.names import BARE_CHARACTER, NAME, STRING
from linkplan.ir.scanning.references import is_quoted
from linkplan.ir.tables.opcodes import DEBUG_RECORDS, TERMINATORS
from linkplan.ir.types import VOID, Type, pointer
from linkplan.memo import Memo
from linkplan.regexes import regex
from linkplan.verify.attachments import Carrier, carrier_of
from linkplan.verify.calls import callee_type, check_call
from linkplan.verify.context import Context, Verdicts, parsed, require
from linkplan.verify.operations import check_metadata, check_operation, check_value

LOCAL_HOLE, NODE_HOLE = "%", "\1"

_LOCAL = regex(f"(%{NAME}?)")
_UNQUOTED_LOCAL = regex(f"(%{BARE_CHARACTER}*+)")  # which is found a third sooner
_NODE = regex("(![0-9]+)")
# Before a blank line, and where LLVM breaks a `switch`, an `invoke` or a `landingpad`.
_NEEDLESS_BREAK = regex(r"\n(?=\n|    [ i]|  \])")
# The sigils in these start no name of the function's own.
_LOCAL_OR_LITERAL = regex(rf"%{NAME}|({STRING}|blockaddress\s*\((?:{STRING}|[^)])*)")
# What looks like a hole or a constant operand. The grammar has the last word on each.
_PARENTHESES = r"\((?:[^()%]++|\([^()%]*+\))*+\)"
_SYMBOLIC = rf"@{NAME}|null(?=[,)]|$)|(?:getelementptr inbounds|bitcast) {_PARENTHESES}"
_NUMBER = r"(?<!align )-?[0-9]++(?=[,)]|$)"
_OPERAND = regex(rf"(%|(?<= )(?:{_SYMBOLIC}|{_NUMBER}))")
_OPERAND_OF_GEP = regex(rf"(%|(?<= )(?:{_SYMBOLIC}|(?<!i32 ){_NUMBER}))")  # no struct's index
_NEEDS_ITS_CONSTANTS = regex('@"?llvm[.]|#dbg_|metadata |switch |\2|\3')
_MASKED, _UNMASKED = str.maketrans("%!", "\2\3"), str.maketrans("\2\3", "%!")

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
MOST_LINES = 8000

# For each operand: `v` for a value or other metadata, and `n` for a node.
_RECORD_OPERANDS = {"#dbg_label": "nn", "#dbg_assign": "vnnnvnn"}


class Lines(NamedTuple):
    templates: list[str]
    locals: list[str]
    nodes: list[str]


def split_lines(body: str) -> Lines:
    if "blockaddress" in body or is_quoted("%", body) or is_quoted("!", body):
        body = _LOCAL_OR_LITERAL.sub(lambda one: one[0].translate(_MASKED if one[1] else {}), body)
    local = _LOCAL if '"' in body else _UNQUOTED_LOCAL
    around_locals = local.split(_NEEDLESS_BREAK.sub("", body))
    around_nodes = _NODE.split(LOCAL_HOLE.join(around_locals[::2]))
    templates = NODE_HOLE.join(around_nodes[::2]).split("\n")
    return Lines(templates, around_locals[1::2], around_nodes[1::2])


def split_operands(template: str) -> tuple[str, list[str]]:
    """The template with a hole for each constant too, and what it had in each hole."""
    if _NEEDS_ITS_CONSTANTS.search(template):
        return template, []
    pieces = (_OPERAND_OF_GEP if "= getelementptr" in template else _OPERAND).split(template)
    return LOCAL_HOLE.join(pieces[::2]), pieces[1::2]


def with_numbered_holes(template: str) -> str:
    """Text that the grammar reads: its locals are `%0`, `%1`..., and its nodes `!0`, `!1`..."""
    return with_holes_filled(template, map("%{}".format, count()), map("!{}".format, count()))


def with_holes_filled(template: str, locals: Iterable[str], nodes: Iterable[str]) -> str:
    for hole, names in ((LOCAL_HOLE, locals), (NODE_HOLE, nodes)):
        if hole in template:
            first, *rest = template.split(hole)
            template = first + "".join(
                [name + text for text, name in zip(rest, names, strict=False)]
            )
    return template.translate(_UNMASKED) if "\2" in template or "\3" in template else template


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
    # For each hole of a node: how it is attached, or None if it is not an attachment.
    carriers: Sequence[Carrier | None] = ()
    has_attachment_in_place: bool = False  # such as `!range !{i8 0, i8 2}`
    is_call_without_location: bool = False


class General(NamedTuple):
    template: CheckedLine
    types: Sequence[Type]  # for each hole of a local


class CheckedLines(dict[str, CheckedLine]):
    """By their text. Looking up a line that breaks a rule raises `Mistake`."""

    def __init__(
        self, context: Context, check_constant: Callable[[Type, str], object], typed_pointers: bool
    ) -> None:
        """`check_constant` is given each constant that fills a hole of a general template."""
        self.context, self._check_constant = context, check_constant
        self._typed_pointers, self._verdicts = typed_pointers, Verdicts(context)
        self._general: Memo[str, General | None] = Memo(self._if_sound)

    def __missing__(self, text: str) -> CheckedLine:
        if len(self) == MOST_LINES:
            self.clear()
        if label := _BARE_LABEL.fullmatch(text):
            template = CheckedLine(text, kind=LABEL, label=spell_label(label[1]))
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

    def _derived(self, text: str, general: General, operands: list[str]) -> CheckedLine:
        """`operands` are what the text has in each hole of the general template."""
        template = general.template
        if operands.count(LOCAL_HOLE) == len(operands):
            return CheckedLine(text, *template[1:])  # it may have been checked under other names
        is_local = list(map(LOCAL_HOLE.__eq__, operands))
        require(is_local[0] or not template.result, "the name of a result is a local's")
        for type, operand in zip(general.types, operands, strict=True):
            if operand != LOCAL_HOLE:
                self._check_constant(type, operand)
        roles = "".join(compress(template.roles, is_local))
        return CheckedLine(text, roles, list(compress(template.types, is_local)), *template[3:])

    def _checked(self, text: str) -> General:
        statement = statement_of(text)
        if statement is None:
            return General(CheckedLine(text), ())
        name, operation, _ = statement
        if operation is None:
            return General(CheckedLine(text, kind=LABEL, label=name), ())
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
        template = CheckedLine(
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


def check_instruction(
    operation: Operation, context: Context, typed_pointers: bool = False
) -> list[Value]:
    """Returns the locals that it uses, those inside metadata too.

    Whether an attachment suits it is for `check_attachment`, since a template lacks the node.
    """
    used: list[Value] = []
    operands, call = operation.operands, operation.call
    if call:
        check_call(operation, call, context)
        operands = _ordinary_operands(operation, call, context, typed_pointers)
    elif operation.opcode in DEBUG_RECORDS:
        _check_debug_record(operation)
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


def _ordinary_operands(
    operation: Operation, call: Call, context: Context, typed_pointers: bool
) -> tuple[Value, ...]:
    """Only a callee can be assembly. Only it, or what a bundle names, can be an intrinsic."""
    operands = operation.operands[1:]
    if call.bundles:  # as in Objective-C's `"clang.arc.attachedcall"(ptr @llvm.objc.retain...)`
        bundled = (operand for bundle in call.bundles for operand in bundle.operands)
        exempt = {operand.start for operand in bundled if context.is_intrinsic(operand)}
        operands = tuple(operand for operand in operands if operand.start not in exempt)
    if call.callee.assembly or context.is_intrinsic(call.callee):
        return operands
    space = callee_type(operation, context).address_space
    type = pointer(space, call.signature if typed_pointers else None)
    return (*operands, call.callee._replace(type=type))


def _check_debug_record(record: Operation) -> None:
    wanted = _RECORD_OPERANDS.get(record.opcode, "vnnn")
    if len(record.operands) != len(wanted) or record.attachments:
        raise Mistake(f"`{record.opcode}` has {len(wanted)} operands", record.start)
    for operand, kind in zip(record.operands, wanted, strict=True):
        if kind == "n" and not (
            is_reference(operand.metadata) or isinstance(operand.metadata, Node)
        ):
            raise Mistake(f"`{operand.text[:40]}` is not a metadata node", operand.start)
