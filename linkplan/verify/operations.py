"""The rules of operands and operations: a constant fits its type, a symbol is used as the pointer
that it is, and each form of instruction or constant expression but `call` gets the types it takes.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import cycle

from linkplan.ir.cursor import Mistake
from linkplan.ir.grammar.constants import read_typed_value
from linkplan.ir.grammar.metadata import is_reference
from linkplan.ir.grammar.numbers import float_bits, integer_bits
from linkplan.ir.grammar.result_types import indexed_type, member_type
from linkplan.ir.grammar.values import Metadata, Node, Operation, Value
from linkplan.ir.names import unescape
from linkplan.ir.scanning.syntax import split_commas, type_end
from linkplan.ir.tables.opcodes import FAST_MATH, GEP_FLAGS, OPCODES
from linkplan.ir.types import BOOLEAN, VOID, Type, parse_type
from linkplan.regexes import regex
from linkplan.verify.context import Context, expect_type, parsed, require, same, without_pointees

_BRACKETS = {
    ("array", False): ("[", "]"),
    ("struct", False): ("{", "}"),
    ("struct", True): ("<{", "}>"),
}
_NUMBER = regex(r" -?[0-9]+(?=[],>]| })")
# Not an `i32`, which in a constant expression may be the index of a struct's member.
_NUMBER_BUT_NO_INDEX = regex(r" (?:(?<=i8 )|(?<=i16 )|(?<=i64 ))-?[0-9]+(?=[],>]| })")

_NARROWING, _WIDENING = ("trunc", "fptrunc"), ("zext", "sext", "fpext")
_FLOAT_UPDATES = ("fadd", "fsub", "fmax", "fmin", "fmaximum", "fminimum")
# For each ordering that the instruction has, what it cannot be.
_REFUSED_ORDERINGS: dict[str, list[tuple[str, ...]]] = {
    "load": [("release", "acq_rel")],
    "store": [("acquire", "acq_rel")],
    "fence": [("unordered", "monotonic")],
    "atomicrmw": [("unordered",)],
    "cmpxchg": [("unordered",), ("unordered", "release", "acq_rel")],
}
# For each operand of a debug record: `v` for a value or other metadata, and `n` for a node.
_RECORD_OPERANDS = {"#dbg_label": "nn", "#dbg_assign": "vnnnvnn"}


def are_sound_constants(texts: Sequence[str], context: Context) -> list[bool]:
    """Whether each is sound. A text starts with its type, as in `i32 1`."""
    is_sound = partial(_is_sound_constant, context)
    return list(map(bool, context.verdicts.of_each("a constant", texts, is_sound)))


def _is_sound_constant(context: Context, text: str) -> bool:
    """An aggregate is split without being parsed, so that equal elements are checked only once."""
    pending, leaves = [text], set()
    while pending:
        constant = pending.pop()
        if elements := _distinct_elements(constant, context):
            pending += elements
        else:
            leaves.add(constant)
    if text not in leaves:
        return all(are_sound_constants(list(leaves), context))
    check_constant(parsed(read_typed_value, text), context)
    return True


def _distinct_elements(text: str, context: Context) -> set[str]:
    """The elements of an array or a struct, with zero for each number that no rule looks at.

    The set is empty for any other constant, and if the number or the types of the elements are
    wrong. The caller then parses the whole text.
    """
    if not text.endswith(("]", "}", "}>")) or (end := type_end(text)) < 0:
        return set()
    type, value = parse_type(text[:end]).opened(context.module.types), text[end:].lstrip()
    opening, closing = _BRACKETS.get((type.kind, type.is_packed), ("", ""))
    if not (opening and value.startswith(opening) and value.endswith(closing)):
        return set()
    if '"' not in value:
        value = (_NUMBER_BUT_NO_INDEX if "(" in value else _NUMBER).sub(" 0", value)
    elements = split_commas(value[len(opening) : -len(closing)])
    if len(elements) != (type.length if type.kind == "array" else len(type.parts)):
        return set()
    typed = set(zip(elements, cycle([without_pointees(part.text) for part in type.parts])))
    is_well_typed = all(one[: type_end(one)] == wanted for one, wanted in typed)
    return {element for element, _ in typed} if is_well_typed else set()


def string_type(string: str) -> str:
    """`[2 x i8]` for `c"a\\00"`."""
    return f"[{len(unescape(string[2:-1]))} x i8]"


def check_constant(value: Value, context: Context) -> None:
    if value.kind in ("local", "asm"):
        raise Mistake(f"`{value.text[:40]}` is no constant", value.start)
    check_value(value, context)


def check_value(value: Value, context: Context) -> None:
    type = value.type
    context.types.check(type, value.start)
    match value.kind:
        case "global":
            _check_global(value, context)
        case "float":
            float_bits(value)
        case "string":
            if type.text != string_type(value.text):
                raise Mistake(f"this string is not a value of type `{type.text[:60]}`", value.start)
        case "aggregate":
            _check_aggregate(value, context)
        case "splat":
            expect_type(value.parts[0].type, type.scalar, value.start)
        case "blockaddress":
            function = context.module.symbols[value.parts[0].text]
            is_defined = function.kind == "function" and not function.is_declaration
            require(is_defined, "a `blockaddress` needs a function with a body", value.start)
            return
    if value.expression:
        check_expression(value.expression, context)
        expect_type(context.result_type(value.expression), type, value.start)
    for part in value.parts:
        check_constant(part, context)


def check_expression(expression: Operation, context: Context) -> None:
    last = OPCODES[expression.opcode].constant_until
    message = f"after LLVM {last}, `{expression.opcode}` cannot be a constant expression"
    require(context.version <= last, message, expression.start)
    for operand in expression.operands:
        check_constant(operand, context)
    check_operation(expression, context)


def _check_global(value: Value, context: Context) -> None:
    symbol = context.module.symbols[value.text]
    # An alias's address space is its target's, and is not written.
    if symbol.kind in ("function", "variable"):
        space = context.address_space(symbol)
        if space != value.type.address_space:
            message = f"`{value.text}` is in address space {space}, so it is no `{value.type}`"
            raise Mistake(message, value.start)
    require(not symbol.is_intrinsic, f"`{value.text}` can only be called", value.start)


def _check_aggregate(value: Value, context: Context) -> None:
    type, name = value.type.opened(context.module.types), value.type.text[:60]
    require(type.kind != "named", f"`{name}` is opaque, and so has no elements", value.start)
    is_struct = type.kind == "struct"
    if is_struct and type.is_packed != value.text.startswith("<"):
        raise Mistake(f"`{name}` is {'' if type.is_packed else 'not '}packed", value.start)
    length = len(type.parts) if is_struct else type.length
    if len(value.parts) != length:
        raise Mistake(f"`{name}` has {length} elements, not {len(value.parts)}", value.start)
    for position, part in enumerate(value.parts):
        expect_type(part.type, type.parts[position if is_struct else 0], part.start)


def check_metadata(
    metadata: Metadata, context: Context, offset: int = 0, used: list[Value] | None = None
) -> None:
    """Only an instruction's operand may name locals, and they are added to `used`."""
    if isinstance(metadata, Value):
        if metadata.kind == "local" and used is not None:
            used.append(metadata)
        elif not context.is_intrinsic(metadata):  # metadata does not take its address
            check_constant(metadata, context)
    elif isinstance(metadata, Node):
        used_within = used if metadata.kind == "DIArgList" else None
        for part in (*metadata.operands, *metadata.fields.values()):
            if not isinstance(part, str):
                check_metadata(part, context, offset, used_within)
        if metadata.kind:
            from linkplan.verify.debug_info import check_debug_node

            check_debug_node(metadata, offset)


def check_operation(operation: Operation, context: Context) -> None:
    row = OPCODES[operation.opcode]
    if operation.stated_type:
        context.types.check(operation.stated_type, operation.start)
    if row.takes:
        _works_on(operation, operation.operands[0].type, row.takes)
    if operation.flags:
        _check_flags(operation, context)
    if operation.orderings:
        _check_atomic(operation)
    if rule := _RULES.get(row.form):
        rule(operation, context)


def holds_floats(type: Type) -> bool:
    """Floats, in vectors, arrays or a struct of one kind of member."""
    while type.kind == "array" or (type.kind == "struct" and len(set(type.parts)) == 1):
        type = type.parts[0]
    return type.scalar.kind == "float"


def _works_on(operation: Operation, type: Type, *kinds: str, in_vectors: bool = True) -> None:
    if (type.scalar if in_vectors else type).kind not in kinds:
        raise Mistake(f"`{operation.opcode}` does not work on `{type.text[:60]}`", operation.start)


def _expect(value: Value, wanted: Type) -> None:
    expect_type(value.type, wanted, value.start)


def _expect_kind(value: Value, kind: str) -> None:
    if value.type.kind != kind:
        raise Mistake(f"`{value.type.text[:60]}` is not a type of {kind}", value.start)


def _stated(operation: Operation) -> Type:
    """For the instructions that always have one."""
    return operation.stated_type or VOID


def _check_flags(operation: Operation, context: Context) -> None:
    flags, row = operation.flags, OPCODES[operation.opcode]
    if row.flags is FAST_MATH and not row.takes and any(flag in FAST_MATH for flag in flags):
        message = "fast-math flags need a floating-point result"
        require(holds_floats(context.result_type(operation)), message, operation.start)
    may_repeat = row.flags is GEP_FLAGS
    once = [flag for flag in flags if flag not in FAST_MATH]
    require(may_repeat or len(set(once)) == len(once), "a flag is given twice", operation.start)


def _check_atomic(operation: Operation) -> None:
    opcode, start = operation.opcode, operation.start
    for ordering, refused in zip(operation.orderings, _REFUSED_ORDERINGS[opcode], strict=True):
        require(ordering not in refused, f"this `{opcode}` cannot be `{ordering}`", start)
    if opcode == "fence":
        return
    if "atomic" in operation.flags:
        require(operation.alignment, f"an atomic `{opcode}` needs an alignment", start)
    type = operation.stated_type or operation.operands[opcode != "store"].type
    if operation.variant in _FLOAT_UPDATES:
        _works_on(operation, type, "float")
    elif opcode == "cmpxchg":
        _works_on(operation, type, "integer", "pointer", in_vectors=False)
    elif operation.variant not in ("", "xchg"):
        _works_on(operation, type, "integer", in_vectors=False)
    else:
        _works_on(operation, type, "integer", "pointer", "float")
    if type.width and (type.width < 8 or type.width.bit_count() > 1):
        raise Mistake(f"`{type}` is not a power of two bytes wide, so cannot be atomic", start)


def _br(operation: Operation, context: Context) -> None:
    if len(operation.operands) > 1:
        _expect(operation.operands[0], BOOLEAN)


def _switch(operation: Operation, context: Context) -> None:
    condition, *cases = operation.operands[::2]
    _expect_kind(condition, "integer")
    seen = set()
    for case in cases:
        _expect(case, condition.type)
        if case.expression:  # LLVM may fold it to a number
            continue
        require(case.kind in ("integer", "zeroinitializer"), "a case is a number", case.start)
        number = integer_bits(case) if case.kind == "integer" else 0
        require(number not in seen, f"the case `{case.text[:40]}` is given twice", case.start)
        seen.add(number)


def _indirectbr(operation: Operation, context: Context) -> None:
    _expect_kind(operation.operands[0], "pointer")


def _catchswitch(operation: Operation, context: Context) -> None:
    handlers = len(operation.labels) - ("caller" not in operation.flags)
    require(handlers, "a `catchswitch` needs a handler", operation.start)


def _binary(operation: Operation, context: Context) -> None:
    left, right = operation.operands
    _expect(right, left.type)
    if operation.opcode == "icmp":
        _works_on(operation, left.type, "integer", "pointer")


def _element(operation: Operation, context: Context) -> None:
    vector, *inserted, index = operation.operands
    _expect_kind(vector, "vector")
    _expect_kind(index, "integer")
    for element in inserted:
        _expect(element, vector.type.scalar)


def _shufflevector(operation: Operation, context: Context) -> None:
    first, second, mask = operation.operands
    _expect_kind(first, "vector")
    _expect(second, first.type)
    is_mask = mask.type.kind == "vector" and mask.type.scalar.text == "i32" and mask.kind != "local"
    require(is_mask, "a mask is a constant vector of `i32`", mask.start)
    for lane in mask.parts:
        if lane.kind == "integer" and integer_bits(lane) >= 2 * first.type.length:
            raise Mistake(f"the two vectors have no lane {lane.text[:20]}", lane.start)


def _member(operation: Operation, context: Context) -> None:
    member = member_type(operation, context.module.types)
    for inserted in operation.operands[1:]:
        _expect(inserted, member)


def _alloca(operation: Operation, context: Context) -> None:
    context.types.check_size(_stated(operation), operation.start)
    for count in operation.operands:
        _expect_kind(count, "integer")


def _load(operation: Operation, context: Context) -> None:
    _expect_kind(operation.operands[0], "pointer")
    context.types.check_size(_stated(operation), operation.start)


def _store(operation: Operation, context: Context) -> None:
    _expect_kind(operation.operands[1], "pointer")
    context.types.check_size(operation.operands[0].type, operation.start)


def _atomic_update(operation: Operation, context: Context) -> None:
    address, first, *others = operation.operands
    _expect_kind(address, "pointer")
    for other in others:
        _expect(other, first.type)


def _getelementptr(operation: Operation, context: Context) -> None:
    base, *indices = operation.operands
    _works_on(operation, base.type, "pointer")
    for index in indices:
        require(index.type.scalar.kind == "integer", "an index is an integer", index.start)
    lanes = {one.type.length for one in operation.operands if one.type.kind == "vector"}
    require(len(lanes) < 2, "its vectors differ in length", operation.start)
    if indices:
        context.types.check_size(_stated(operation), operation.start)
    indexed_type(_stated(operation), indices, context.module.types)


def _cast(operation: Operation, context: Context) -> None:
    source, target = operation.operands[0].type, _stated(operation)
    if not can_cast(operation.opcode, source, target):
        message = f"`{operation.opcode}` cannot turn `{source.text[:60]}` into `{target.text[:60]}`"
        raise Mistake(message, operation.start)


def can_cast(opcode: str, source: Type, target: Type) -> bool:
    before, after = source.scalar, target.scalar
    if opcode == "bitcast":
        return _can_bitcast(source, target)
    if after.kind != OPCODES[opcode].gives or source.with_scalar(after) != target:
        return False
    if opcode == "addrspacecast":
        return before.address_space != after.address_space
    if opcode in _NARROWING:
        return before.width > after.width
    return opcode not in _WIDENING or before.width < after.width


def _can_bitcast(source: Type, target: Type) -> bool:
    before, after = source.scalar, target.scalar
    if "pointer" in (before.kind, after.kind):
        return same(before, after) and (source.length or 1) == (target.length or 1)
    if before.width and after.width:
        bits = before.width * (source.length or 1), source.is_scalable
        return bits == (after.width * (target.length or 1), target.is_scalable)
    return {source.kind, target.kind}.isdisjoint(("struct", "named", "array", "void", "function"))


def _phi(operation: Operation, context: Context) -> None:
    if _stated(operation).kind in ("void", "function", "token"):
        _works_on(operation, _stated(operation))


def _select(operation: Operation, context: Context) -> None:
    condition, first, second = operation.operands
    _expect(second, first.type)
    is_per_lane = condition.type.kind == "vector"
    _expect(condition, first.type.with_scalar(BOOLEAN) if is_per_lane else BOOLEAN)


def _landingpad(operation: Operation, context: Context) -> None:
    message = "a `landingpad` needs `cleanup` or a clause"
    require(operation.flags or operation.operands, message, operation.start)
    for clause in operation.operands:
        is_constant = clause.kind != "local" and clause.type.kind in ("pointer", "array")
        require(is_constant, "a clause is a constant pointer or array", clause.start)


def _debug_record(record: Operation, context: Context) -> None:
    wanted = _RECORD_OPERANDS.get(record.opcode, "vnnn")
    if len(record.operands) != len(wanted) or record.attachments:
        raise Mistake(f"`{record.opcode}` has {len(wanted)} operands", record.start)
    for operand, kind in zip(record.operands, wanted, strict=True):
        is_node = is_reference(operand.metadata) or isinstance(operand.metadata, Node)
        if kind == "n" and not is_node:
            raise Mistake(f"`{operand.text[:40]}` is not a metadata node", operand.start)


_RULES: dict[str, Callable[[Operation, Context], None]] = {
    "br": _br,
    "switch": _switch,
    "indirectbr": _indirectbr,
    "catchswitch": _catchswitch,
    "binary": _binary,
    "compare": _binary,
    "extractelement": _element,
    "insertelement": _element,
    "shufflevector": _shufflevector,
    "extractvalue": _member,
    "insertvalue": _member,
    "alloca": _alloca,
    "load": _load,
    "store": _store,
    "cmpxchg": _atomic_update,
    "atomicrmw": _atomic_update,
    "getelementptr": _getelementptr,
    "cast": _cast,
    "phi": _phi,
    "select": _select,
    "landingpad": _landingpad,
    "debug record": _debug_record,
}
