"""From calls of debug intrinsics to debug records. No LLVM reads a module that has both.

call void @llvm.dbg.value(metadata i32 %x, metadata !5, metadata !DIExpression()), !dbg !9
#dbg_value(i32 %x, !5, !DIExpression(), !9)
"""

from linkplan.diagnostics import failure
from linkplan.ir.module import Module, Symbol
from linkplan.ir.names import plain
from linkplan.ir.references import references
from linkplan.load.dialects.calls import Call, replace_calls
from linkplan.load.dialects.lazily import with_bodies, with_names

_PREFIX = "@llvm.dbg."
_INTRINSICS = tuple(_PREFIX + kind for kind in ("declare", "value", "assign", "label"))


def calls_debug_intrinsics(module: Module) -> bool:
    return any(name in module.symbols for name in _INTRINSICS)


def with_debug_records(module: Module) -> Module:
    return with_bodies(with_names(module, dict.fromkeys(_INTRINSICS)), _upgraded)


def _upgraded(symbol: Symbol) -> str:
    body = replace_calls(symbol.body, _PREFIX, _record)
    if _PREFIX in body and not set(_INTRINSICS).isdisjoint(references(body, "@")):
        message = f"`{plain(symbol.name)}` mentions a debug intrinsic outside a well-formed call"
        raise failure("invalid-ir", message, symbol.origin)
    return body


def _record(call: Call) -> str:
    if "!dbg" not in call.attachments:
        return ""  # without a location it describes nothing, and LLVM would discard it
    operands = [argument.removeprefix("metadata").strip() for argument in call.arguments]
    listed = ", ".join([*operands, call.attachments["!dbg"]])
    return f"#dbg_{call.callee.removeprefix(_PREFIX)}({listed})"
