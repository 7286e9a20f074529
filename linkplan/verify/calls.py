"""The rules of calls, and of the attributes that calls and functions have."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

from linkplan.ir.attributes import AttributesByName, open_groups
from linkplan.ir.cursor import Mistake
from linkplan.ir.grammar.attributes import NO_SECOND_SIZE
from linkplan.ir.grammar.symbols import parse_signature
from linkplan.ir.grammar.values import Assembly, Attribute, Call, Operation, Value
from linkplan.ir.module import Symbol
from linkplan.ir.tables.attributes import ATTRIBUTES, FUNCTION, PARAMETER, RESULT, Suits
from linkplan.ir.types import Type, pointer
from linkplan.verify.context import Context, require, same
from linkplan.verify.operations import holds_floats

_STATEPOINT = "@llvm.experimental.gc.statepoint"
_LIFETIME_MARKERS = "@llvm.lifetime."  # LLVM 22 drops their size on reading

_PLACES = {FUNCTION: "a function", PARAMETER: "a parameter", RESULT: "a result"}
# At most one from each set.
_EXCLUSIVE_ON_VALUES = (
    {"byval", "inalloca", "preallocated", "nest", "byref", "sret"},
    {"byval", "inalloca", "preallocated", "nest", "byref", "inreg"},
    {"readnone", "readonly", "writeonly"},
    {"readnone", "readonly", "writable"},
    {"zeroext", "signext", "noext"},
    {"inalloca", "readonly"},
    {"sret", "returned"},
)
_EXCLUSIVE_ON_FUNCTIONS = (
    {"noinline", "alwaysinline"},
    {"optnone", "optsize"},
    {"optnone", "minsize"},
    {"optdebug", "optnone"},
    {"optdebug", "optsize"},
    {"optdebug", "minsize"},
)
_ONCE_IN_A_SIGNATURE = ("sret", "returned", "nest", "swiftself", "swiftasync", "swifterror")
_BOOLEAN = ("", "true", "false")
_STRING_VALUES = {
    '"frame-pointer"': ("all", "non-leaf", "non-leaf-no-reserve", "none", "reserved"),
    '"sign-return-address"': ("none", "all", "non-leaf"),
    '"sign-return-address-key"': ("a_key", "b_key"),
    '"less-precise-fpmad"': _BOOLEAN,
    '"no-infs-fp-math"': _BOOLEAN,
    '"no-nans-fp-math"': _BOOLEAN,
    '"no-signed-zeros-fp-math"': _BOOLEAN,
    '"no-jump-tables"': _BOOLEAN,
}


def callee_type(operation: Operation, context: Context) -> Type:
    space = operation.address_space
    return pointer(context.layout.program_address_space if space is None else space)


def check_call(operation: Operation, call: Call, context: Context) -> None:
    signature, start = call.signature, operation.start
    context.types.check(signature, start)
    result, *wanted = signature.parts
    given = call.arguments[: len(wanted)] if signature.is_variadic else call.arguments
    if len(given) != len(wanted) or not all(map(same, (one.type for one in given), wanted)):
        raise Mistake(f"these are not the arguments of a `{signature.text[:80]}`", start)
    check_attributes(
        call.attributes,
        call.result_attributes,
        result,
        call.arguments,
        context,
        start,
        is_statepoint=call.callee.text.startswith(_STATEPOINT),
    )
    symbol = context.module.symbols.get(call.callee.text)
    if call.callee.assembly:
        _check_assembly(call.callee.assembly, call, start)
    elif symbol and symbol.is_intrinsic:
        _check_intrinsic(symbol, call, context, start)
    elif any(type.kind == "metadata" for type in wanted):
        raise Mistake("only an intrinsic takes metadata", start)


def ordinary_operands(
    operation: Operation, call: Call, context: Context, typed_pointers: bool
) -> tuple[Value, ...]:
    """The operands of a call that must also pass as those of any other instruction.

    That leaves out a callee that is assembly or an intrinsic, and an intrinsic in a bundle.
    """
    operands = operation.operands[1:]
    if call.bundles:  # as in Objective-C's `"clang.arc.attachedcall"(ptr @llvm.objc.retain...)`
        bundled = (operand for bundle in call.bundles for operand in bundle.operands)
        exempt = {operand.start for operand in bundled if context.is_intrinsic(operand)}
        operands = tuple(operand for operand in operands if operand.start not in exempt)
    callee = call.callee
    if callee.assembly or context.is_intrinsic(callee):
        return operands
    space = callee_type(operation, context).address_space
    type = pointer(space, call.signature if typed_pointers else None)
    return (*operands, callee._replace(type=type))


def _check_intrinsic(intrinsic: Symbol, call: Call, context: Context, offset: int) -> None:
    """Its own signature is not known here, but its calls must agree with its declaration."""
    declared = parse_signature(intrinsic)
    if not same(declared.type, call.signature):
        raise Mistake(f"`{intrinsic.name}` is declared as a `{declared.type.text[:80]}`", offset)
    if intrinsic.name.startswith(_LIFETIME_MARKERS):
        return
    for parameter, argument in zip(declared.parameters, call.arguments, strict=False):
        is_immediate = any(attribute.name == "immarg" for attribute in parameter.attributes)
        if is_immediate and argument.kind == "local":
            raise Mistake(f"`{argument.text}` stands where a constant must", argument.start)


def _check_assembly(assembly: Assembly, call: Call, offset: int) -> None:
    constraints = assembly.constraints.split(",") if assembly.constraints else []
    outputs = [one for one in constraints if one[:1] == "=" and one[1:2] != "*"]
    arguments = [one for one in constraints if one[:1] not in "~!" and one not in outputs]
    message = f"its constraints are for {len(arguments)} arguments, not {len(call.arguments)}"
    require(len(arguments) == len(call.arguments), message, offset)
    result = call.signature.parts[0]
    results = {"void": 0, "struct": len(result.parts), "named": len(outputs)}.get(result.kind, 1)
    message = f"its constraints are for {len(outputs)} results, not {results}"
    require(results == len(outputs), message, offset)


def check_place(attributes: Iterable[Attribute], place: int, offset: int = 0) -> None:
    for attribute in attributes:
        row = ATTRIBUTES.get(attribute.name)
        places = row.places if row else FUNCTION if attribute.name[0] == "#" else place
        if not places & place:
            raise Mistake(f"`{attribute.name}` does not apply to {_PLACES[place]}", offset)


def check_attributes(
    of_function: tuple[Attribute, ...],
    of_result: Sequence[Attribute],
    result: Type,
    parameters: Sequence[Value],
    context: Context,
    offset: int = 0,
    *,
    is_statepoint: bool = False,
) -> None:
    """All those of a function, or of a call. A statepoint passes on the arguments of another."""
    if of_function:
        by_name = open_groups(of_function, context.module.attribute_groups)
        _check_function(by_name, parameters, offset)
    if of_result:
        _check_value(of_result, RESULT, result, context, offset)
    names: list[str] = []
    for position, parameter in enumerate(parameters):
        if not parameter.attributes:
            continue
        type, own = parameter.type, {attribute.name for attribute in parameter.attributes}
        _check_value(parameter.attributes, PARAMETER, type, context, offset)
        if "sret" in own and not is_statepoint:
            require(position < 2, "`sret` is on the first or the second parameter", offset)
        if "returned" in own:
            is_alike = (result.kind, result.width) == (type.kind, type.width)
            require(is_alike, "a `returned` parameter has the result's type", offset)
        names += own
    for name in filter(names.__contains__, _ONCE_IN_A_SIGNATURE):
        require(names.count(name) == 1, f"only one parameter can be `{name}`", offset)


def _check_function(by_name: AttributesByName, parameters: Sequence[Value], offset: int) -> None:
    check_place(by_name.values(), FUNCTION, offset)
    _check_exclusive(set(by_name), _EXCLUSIVE_ON_FUNCTIONS, offset)
    require("optnone" not in by_name or "noinline" in by_name, "`optnone` needs `noinline`", offset)
    for key in by_name.keys() & _STRING_VALUES:
        value = by_name[key].string
        require(value in _STRING_VALUES[key], f'`{key}` cannot be "{value}"', offset)
    if "allocsize" in by_name:
        size, count = divmod(by_name["allocsize"].number or 0, 1 << 32)
        for index in (size,) if count == NO_SECOND_SIZE else (size, count):
            is_integer = index < len(parameters) and parameters[index].type.kind == "integer"
            require(is_integer, f"`allocsize` needs parameter {index} to be an integer", offset)
        require(size != count, "`allocsize` names one parameter twice", offset)


def _check_value(
    attributes: Sequence[Attribute], place: int, type: Type, context: Context, offset: int
) -> None:
    check_place(attributes, place, offset)
    for attribute in attributes:
        row = ATTRIBUTES.get(attribute.name)
        if row and not (_suits(row.suits, type) or _is_dropped_on_reading(attribute, context)):
            raise Mistake(f"`{attribute.name}` does not apply to `{type.text[:60]}`", offset)
        if attribute.type or attribute.name == "initializes":
            _check_argument(attribute, type, context, offset)
    if len(attributes) > 1:
        _check_exclusive({one.name for one in attributes}, _EXCLUSIVE_ON_VALUES, offset)


def _is_dropped_on_reading(attribute: Attribute, context: Context) -> bool:
    """Before LLVM 15 these could be on any type. Later ones drop them where they do not suit."""
    return attribute.name in ("align", "nest") and context.version < 15


def _suits(suits: Suits, type: Type) -> bool:
    if suits == "floats":
        return holds_floats(type)
    if suits.endswith("s"):
        return type.scalar.kind == suits[:-1]
    return type.kind == suits if suits else type.kind != "void"


def _check_argument(attribute: Attribute, type: Type, context: Context, offset: int) -> None:
    name, argument = attribute.name, attribute.type
    if argument is None:
        bounds = [bound for pair in attribute.ranges for bound in pair]
        is_ordered = bounds and all(low < high for low, high in pairwise(bounds))
        require(is_ordered, f"the ranges of `{name}` must rise, and not touch", offset)
    elif name == "range":
        require(argument == type.scalar, f"a range of `{argument}` is on a `{type}`", offset)
        [(low, high)], limit = attribute.ranges, 1 << argument.width
        fits = all(-limit <= 2 * end < 2 * limit for end in (low, high))
        require(fits, "its range is too wide", offset)
        require((low - high) % limit or not low, "its range is empty or full", offset)
    elif name != "elementtype":
        context.types.check(argument, offset)
        context.types.check_size(argument, offset)


def _check_exclusive(names: set[str], groups: Sequence[set[str]], offset: int) -> None:
    for group in groups:
        if len(names & group) > 1:
            first, second, *_ = sorted(names & group)
            raise Mistake(f"it cannot be both `{first}` and `{second}`", offset)
