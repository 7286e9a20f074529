"""From calls of debug intrinsics to debug records. No LLVM reads a module that has both.

call void @llvm.dbg.value(metadata i32 %x, metadata !5, metadata !DIExpression()), !dbg !9
#dbg_value(i32 %x, !5, !DIExpression(), !9)
"""

from dataclasses import replace

from linkplan.ir.module import Module
from linkplan.load.dialects.calls import Call, replace_calls

_PREFIX = "@llvm.dbg."
_INTRINSICS = tuple(_PREFIX + kind for kind in ("declare", "value", "assign", "label"))


def calls_debug_intrinsics(module: Module) -> bool:
    return any(name in module.symbols for name in _INTRINSICS)


def with_debug_records(module: Module) -> Module:
    symbols = {
        name: symbol._replace(content=replace_calls(symbol.body, _PREFIX, _record))
        if symbol.kind == "function" and not symbol.is_declaration
        else symbol
        for name, symbol in module.symbols.items()
        if name not in _INTRINSICS
    }
    return replace(module, symbols=symbols)


def _record(call: Call) -> str:
    if "!dbg" not in call.attachments:
        return ""  # without a location it describes nothing, and LLVM would discard it
    operands = [argument.removeprefix("metadata").strip() for argument in call.arguments]
    listed = ", ".join([*operands, call.attachments["!dbg"]])
    return f"#dbg_{call.callee.removeprefix(_PREFIX)}({listed})"
