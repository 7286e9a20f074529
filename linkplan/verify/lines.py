"""Parses and checks each distinct line of a module's functions once.

The grammar is too slow for a million instructions, but most of them differ only in the names of
their locals and nodes. So those names are taken out, and leave *holes*. A `CheckedLine` says what
the rules of a whole function (`bodies.py`) need to know about each hole.

Many lines still differ only in their constants, as the calls of one function do. A constant can
stand wherever a local can, so the grammar reads only their *general* line:

    %7 = add i32 %n, 1        the line as it is written
    % = add i32 %, 1          with holes for its names
    % = add i32 %, %          the general line; `i32 1` is checked by itself
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import compress, count, filterfalse
from operator import not_
from typing import TYPE_CHECKING, NamedTuple

from linkplan.ir.cursor import Cursor, Mistake
from linkplan.ir.grammar.metadata import is_reference
from linkplan.ir.grammar.operations import result_type
from linkplan.ir.grammar.symbols import Statement, read_body, spell_label
from linkplan.ir.grammar.values import Call, Node, Operation, Value
from linkplan.ir.names import BARE_CHARACTER, NAME
from linkplan.ir.scanning.references import is_quoted
from linkplan.ir.scanning.syntax import STRING_OR_BLOCK_ADDRESS
from linkplan.ir.tables.opcodes import DEBUG_RECORDS, TERMINATORS
from linkplan.ir.types import VOID, Type, pointer
from linkplan.regexes import regex
from linkplan.verify.calls import callee_type, check_call
from linkplan.verify.context import Context, parsed, require, with_opaque_pointers
from linkplan.verify.operations import (
    are_sound_constants,
    check_metadata,
    check_operation,
    check_value,
)

if TYPE_CHECKING:
    from linkplan.verify.attachments import Carrier

LOCAL_HOLE, NODE_HOLE, _CONSTANT_HOLE = "%", "\1", "\4"

_LOCAL = regex(f"(%{NAME}?)")
_UNQUOTED_LOCAL = regex(f"(%{BARE_CHARACTER}*+)")  # which is found a third sooner
_NODE = regex("(![0-9]+)")
# Before a blank line, and where LLVM breaks a `switch`, an `invoke` or a `landingpad`.
_NEEDLESS_BREAK = regex(r"\n(?=\n|    [ i]|  \])")
# The sigils in these start no name of the function's own.
_LOCAL_OR_LITERAL = regex(rf"%{NAME}|({STRING_OR_BLOCK_ADDRESS})")
# What looks like a constant operand. The grammar has the last word on each.
_PARENTHESES = r"\((?:[^()%]++|\([^()%]*+\))*+\)"
_SYMBOLIC = rf"@{NAME}|(?:getelementptr inbounds|bitcast) {_PARENTHESES}"
_LITERAL = r"(?<!align )(?:-?[0-9]++|null|true|false)(?=[,)]|$)"
_CONSTANT = regex(rf" ({_SYMBOLIC}|{_LITERAL})")
_CONSTANT_IN_GEP = regex(rf" ({_SYMBOLIC}|(?<!i32 ){_LITERAL})")  # not the index of a member
_HOLE = regex(f"[{LOCAL_HOLE}{_CONSTANT_HOLE}]")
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
# Lines with their constants are many, and those that are common are soon made again.
MOST_LINES = 8000

# For each operand: `v` for a value or other metadata, and `n` for a node.
_RECORD_OPERANDS = {"#dbg_label": "nn", "#dbg_assign": "vnnnvnn"}


class Lines(NamedTuple):
    """A body's lines with their holes, and the names that fill those, in order."""

    texts: list[str]
    locals: list[str]
    nodes: list[str]


def split_lines(body: str) -> Lines:
    if "blockaddress" in body or is_quoted("%", body) or is_quoted("!", body):
        body = _LOCAL_OR_LITERAL.sub(lambda one: one[0].translate(_MASKED if one[1] else {}), body)
    local = _LOCAL if '"' in body else _UNQUOTED_LOCAL
    around_locals = local.split(_NEEDLESS_BREAK.sub("", body))
    around_nodes = _NODE.split(LOCAL_HOLE.join(around_locals[::2]))
    texts = NODE_HOLE.join(around_nodes[::2]).split("\n")
    return Lines(texts, around_locals[1::2], around_nodes[1::2])


def _split_constants(text: str) -> tuple[str, list[str]]:
    """The line with a hole for each constant too, and those constants.

    Intrinsics, debug records and `switch` have rules about their constants, and so keep them.
    So does a line in which `split_lines` masked a sigil.
    """
    if "llvm." in text or "#dbg_" in text or "switch " in text or "\2" in text or "\3" in text:
        return text, []
    pieces = (_CONSTANT_IN_GEP if "= getelementptr" in text else _CONSTANT).split(text)
    return f" {_CONSTANT_HOLE}".join(pieces[::2]), pieces[1::2]


def split_operands(text: str) -> tuple[str, list[str]]:
    """The general line, and what `text` has in each of its holes for locals."""
    text, constants = _split_constants(text)
    rest = iter(constants)
    operands = [hole if hole == LOCAL_HOLE else next(rest) for hole in _HOLE.findall(text)]
    return text.replace(_CONSTANT_HOLE, LOCAL_HOLE), operands


def with_numbered_holes(text: str) -> str:
    """Text that the grammar reads: its locals are `%0`, `%1`..., and its nodes `!0`, `!1`..."""
    return with_holes_filled(text, map("%{}".format, count()), map("!{}".format, count()))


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
    # For each hole of a node: how it is attached, or None if it is not an attachment.
    carriers: Sequence["Carrier | None"] = ()
    has_attachment_in_place: bool = False  # such as `!range !{i8 0, i8 2}`
    is_call_without_location: bool = False


class _General(NamedTuple):
    """What holds for all the lines that differ only in their constants."""

    line: CheckedLine
    constant_types: Sequence[str] = ()


class CheckedLines:
    def __init__(
        self, context: Context, *, typed_pointers: bool, constants_too: bool = True
    ) -> None:
        """Without `typed_pointers`, every pointer's type is given as `ptr`. Without
        `constants_too`, the caller checks the constants that general lines leave out."""
        self.context, self.typed_pointers = context, typed_pointers
        self._constants_too = constants_too
        self._lines: dict[str, CheckedLine] = {}

    def of(self, texts: list[str]) -> list[CheckedLine]:
        """Raises `Mistake` if one of the lines breaks a rule."""
        if len(self._lines) > MOST_LINES:
            self._lines.clear()
        if new := list(dict.fromkeys(filterfalse(self._lines.__contains__, texts))):
            self._lines.update(self._check_together(new))
        return list(map(self._lines.__getitem__, texts))

    def is_general(self, text: str) -> bool:
        """Whether a general line from `split_operands` can stand for those that it came from."""
        return self._generals([text])[0] is not None

    def type_text(self, type: Type) -> str:
        return type.text if self.typed_pointers else with_opaque_pointers(type).text

    def _check_together(self, texts: list[str]) -> dict[str, CheckedLine]:
        split = list(map(_split_constants, texts))
        generals = self._generals([text for text, _ in split])
        lines, typed_constants = {}, []
        for text, (_, constants), general in zip(texts, split, generals, strict=True):
            if general is None:
                # Some operands must be constants, and what looked like one may be no operand.
                general, constants = self._generals([text])[0] or _General(self._check(text)), []
            lines[text] = CheckedLine._make((text, *general.line[1:]))
            if constants and self._constants_too:
                typed_constants += [
                    f"{type} {'0' if constant.isdecimal() else constant}"
                    for type, constant in zip(general.constant_types, constants, strict=True)
                ]
        is_sound = all(are_sound_constants(list(set(typed_constants)), self.context))
        require(is_sound, "a constant does not fit its type")
        return lines

    def _generals(self, texts: list[str]) -> list[_General | None]:
        """None for a line that breaks a rule when its constants are taken for locals."""
        return self.context.verdicts.of_each(("a line", self.typed_pointers), texts, self._general)

    def _general(self, text: str) -> _General | None:
        if _CONSTANT_HOLE not in text:
            return _General(self._check(text))
        [general] = self._generals([text.replace(_CONSTANT_HOLE, LOCAL_HOLE)])
        is_local = [hole == LOCAL_HOLE for hole in _HOLE.findall(text)]
        if general is None or (general.line.result and not is_local[0]):
            return None
        line = general.line
        roles, types = "".join(compress(line.roles, is_local)), [*compress(line.types, is_local)]
        constant_types = [*compress(line.types, map(not_, is_local))]
        return _General(CheckedLine(text, roles, types, *line[3:]), constant_types)

    def _check(self, text: str) -> CheckedLine:
        if label := _BARE_LABEL.fullmatch(text):
            return CheckedLine(text, kind=LABEL, label=spell_label(label[1]))
        statement = statement_of(text)
        if statement is None:
            return CheckedLine(text)
        name, operation, _ = statement
        if operation is None:
            return CheckedLine(text, kind=LABEL, label=name)
        require(bool(name) == operation.has_result, "just what has a result has a name")
        holes: dict[str, tuple[str, str]] = {}  # the role and the type of each
        for use in check_instruction(operation, self.context, self.typed_pointers):
            holes[use.text] = IN_METADATA, self.type_text(use.type)
        for use in operation.operands:
            if use.kind == "local":
                holes[use.text] = _role(operation, use.type), holes[use.text][1]
        if name:
            structs = self.context.module.types
            result = result_type(operation, structs, typed_pointers=self.typed_pointers)
            holes[name] = RESULT, self.type_text(result)
        require(len(holes) == text.count(LOCAL_HOLE), "a local stands where none can")
        in_order = [holes[f"%{hole}"] for hole in range(len(holes))]

        carriers: list[Carrier | None] = [None] * text.count(NODE_HOLE)
        is_in_place = False
        for kind, node in operation.attachments:
            from linkplan.verify.attachments import carrier_of

            if is_reference(node):
                carriers[int(str(node)[1:])] = carrier_of(kind, operation, self.context)
            else:
                is_in_place = True
        returned = operation.operands[0].type if operation.operands else VOID
        return CheckedLine(
            text,
            roles="".join([role for role, _ in in_order]),
            types=[type for _, type in in_order],
            kind=_KINDS.get(operation.opcode, INSTRUCTION),
            opcode=operation.opcode,
            result=holes[name][1] if name else "",
            returned=self.type_text(returned) if operation.opcode == "ret" else "",
            carriers=carriers,
            has_attachment_in_place=is_in_place,
            is_call_without_location=bool(operation.call and not operation.attachment("!dbg")),
        )


@lru_cache(maxsize=1 << 10)  # the bitcode writer asks for what has just been checked
def statement_of(text: str) -> Statement | None:
    """A line, parsed with numbered holes. None for a blank line."""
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

    Whether an attachment suits it is for `check_attachment`, since a line has a hole for the node.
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
