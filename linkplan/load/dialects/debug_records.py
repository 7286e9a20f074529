"""From calls of debug intrinsics to debug records. No LLVM reads a module that has both.

call void @llvm.dbg.value(metadata i32 %x, metadata !5, metadata !DIExpression()), !dbg !9
#dbg_value(i32 %x, !5, !DIExpression(), !9)
"""

from linkplan.diagnostics import failure
from linkplan.ir.body.function import Instruction
from linkplan.ir.module import Symbol
from linkplan.ir.names import plain
from linkplan.ir.scanning.references import references
from linkplan.ir.tables.opcodes import DEBUG_INTRINSICS, DEBUG_PREFIX
from linkplan.load.dialects.calls import instructions_of, replace_calls


def with_records(function: Symbol) -> str:
    body = replace_calls(function, instructions_of(function), DEBUG_PREFIX, _record)
    if DEBUG_PREFIX in body and not DEBUG_INTRINSICS.keys().isdisjoint(references(body, "@")):
        message = f"`{plain(function.name)}` mentions a debug intrinsic outside a well-formed call"
        raise failure("invalid-ir", message, function.origin)
    return body


def _record(old: Instruction) -> str:
    location, record = old.operation.attachment("!dbg"), DEBUG_INTRINSICS.get(old.call.callee.text)
    if not record:
        return old.text
    if not location:
        return ""  # it then describes nothing, and LLVM would discard it
    return f"{record}({', '.join([*(one.text for one in old.call.arguments), str(location)])})"
