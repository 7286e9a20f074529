"""The rules of `call`, `invoke` and `callbr`."""

from linkplan.ir.cursor import Mistake
from linkplan.ir.grammar.values import Assembly, Call, Operation
from linkplan.ir.module import Symbol
from linkplan.ir.types import Type, pointer
from linkplan.verify.attributes import check_attributes
from linkplan.verify.context import Context, require
from linkplan.verify.types import same

_STATEPOINT = "@llvm.experimental.gc.statepoint"
_RESHAPED = "@llvm.lifetime."  # LLVM 22 drops their size on reading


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


def _check_intrinsic(intrinsic: Symbol, call: Call, context: Context, offset: int) -> None:
    """Its own signature is not known here, but its calls must agree with its declaration."""
    declared = context.signature(intrinsic)
    if not same(declared.type, call.signature):
        raise Mistake(f"`{intrinsic.name}` is declared as a `{declared.type.text[:80]}`", offset)
    for parameter, argument in zip(declared.parameters, call.arguments, strict=False):
        is_immediate = any(attribute.name == "immarg" for attribute in parameter.attributes)
        if is_immediate and argument.kind == "local" and not intrinsic.name.startswith(_RESHAPED):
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
