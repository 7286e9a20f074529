"""Declares the intrinsics that a file calls without a declaration, as LLVM 19 and later allow.

Such a file may call one name with several types, as in `@llvm.umax(i8 1, i8 2)` and
`@llvm.umax(i16 1, i16 2)`. The first type keeps the name, and each other gets a suffix that lists
its types. LLVM puts the exact suffixes on every declared intrinsic as it reads a module.
"""

from collections.abc import Collection
from dataclasses import replace

from linkplan.ir.body.errors import blaming
from linkplan.ir.grammar.symbols import parse_body
from linkplan.ir.module import Module, Symbol
from linkplan.ir.types import Type


def with_intrinsics_declared(module: Module, missing: Collection[str]) -> Module:
    """Each of the `missing` names gets a declaration, unless nothing calls it."""
    symbols = dict(module.symbols)
    for function in module.symbols.values():
        body = function.body
        if function.kind != "function" or not any(name in body for name in missing):
            continue
        with blaming(function):
            statements = parse_body(body)
        pieces, copied_to = list[str](), 0
        for _, operation, start in statements:
            call = operation.call if operation else None
            if call is None or call.callee.text not in missing:
                continue
            place = function.origin._replace(line=function.origin.line + body.count("\n", 0, start))
            result, parameters = call.signature.result_and_parameters
            implied = Symbol(
                call.callee.text, "function", place, type=result, parameters=parameters
            )
            while symbols.setdefault(implied.name, implied).value_type != implied.value_type:
                implied = implied.called(implied.name + _suffix(call.signature))
            pieces += body[copied_to : call.callee.start], implied.name
            copied_to = call.callee.end
        symbols[function.name] = function._replace(content="".join(pieces) + body[copied_to:])
    return replace(module, symbols=symbols)


def _suffix(signature: Type) -> str:
    return (
        "".join(
            dict.fromkeys(f".{_mangled(part)}" for part in signature.parts if part.kind != "void")
        )
        or ".void"
    )


def _mangled(type: Type) -> str:
    match type.kind:
        case "integer":
            return type.text
        case "float":
            return f"f{type.width}"
        case "pointer":
            return f"p{type.address_space}"
        case "vector":
            return f"{'nx' * type.is_scalable}v{type.length}{_mangled(type.scalar)}"
    return type.kind
