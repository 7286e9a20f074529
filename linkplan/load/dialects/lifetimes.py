"""Since LLVM 22 a lifetime marker has no size, and must name an `alloca` itself, not a cast."""

import re

from linkplan.ir.module import Module, Symbol
from linkplan.ir.names import NAME
from linkplan.ir.syntax import split_commas
from linkplan.ir.types import split_type
from linkplan.load.dialects.calls import Call, replace_calls
from linkplan.load.dialects.lazily import with_bodies, with_symbols

_PREFIX = "@llvm.lifetime."
_POINTER = r"ptr(?: addrspace\(\d+\))?"
_ALLOCA = re.compile(rf"(%{NAME})\s*=\s*alloca\b")
_SAME_ADDRESS = re.compile(
    rf"(%{NAME})\s*=\s*(?:bitcast {_POINTER} (%{NAME}) to\b"
    rf"|getelementptr [^=\n]*?, {_POINTER} (%{NAME})(?:, i\d+ 0\b)*+(?!, [^!]))"
)


def with_sizeless_lifetimes(module: Module) -> Module:
    return with_bodies(with_symbols(module, _without_size), _upgraded)


def _without_size(symbol: Symbol) -> Symbol:
    if not symbol.name.startswith(_PREFIX):
        return symbol
    return symbol._replace(parameters=", ".join(split_commas(symbol.parameters)[-1:]))


def _upgraded(symbol: Symbol) -> str:
    body = symbol.body
    if symbol.kind != "function" or _PREFIX not in body:
        return body
    allocas = {name: name for name in _ALLOCA.findall(body)}
    for name, cast, indexed in _SAME_ADDRESS.findall(body):
        if alloca := allocas.get(cast or indexed):
            allocas[name] = alloca
    untraced = []

    def marker(call: Call) -> str:
        pointer_type, rest = split_type("".join(call.arguments[-1:]))
        pointer = re.search(rf"%{NAME}$", rest)
        if not pointer or pointer[0] not in allocas:
            untraced.append(call)
            return ""
        attachments = "".join(f", {kind} {node}" for kind, node in call.attachments.items())
        return f"call void {call.callee}({pointer_type} {allocas[pointer[0]]}){attachments}"

    upgraded = replace_calls(body, _PREFIX, marker)
    # To lose a start and keep its end would be wrong. To lose all markers only costs stack.
    return replace_calls(body, _PREFIX, lambda _: "") if untraced else upgraded
