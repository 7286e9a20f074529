"""The rules that tie debug information to functions. LLVM drops all of it if one is broken."""

import re
from collections.abc import Iterator

from linkplan.ir.body.calls import callee_of
from linkplan.ir.body.function import Function
from linkplan.ir.metadata import Node, node_text, open_node
from linkplan.ir.module import Module, Symbol
from linkplan.ir.names import plain

_LOCATION = re.compile(r"!dbg\s*(![0-9]+)")


class DebugInfoRules:
    def __init__(self, module: Module) -> None:
        self._module = module
        self._units = set(module.named_metadata.get("!llvm.dbg.cu", ()))
        self._owners: dict[str, str] = {}  # functions, by subprogram
        self._subprograms: dict[str, str] = {}  # by the locations and scopes in them

    def header_faults(self, symbol: Symbol) -> Iterator[str]:
        subprogram = _subprogram_of(symbol)
        if not subprogram:
            return
        node = self._open(subprogram)
        if node.kind != "DISubprogram" or not node.distinct:
            yield "its `!dbg` is not a distinct DISubprogram"
        elif (unit := node.field("unit")) and unit not in self._units:
            yield "its compile unit is not listed in `!llvm.dbg.cu`"
        if (owner := self._owners.setdefault(subprogram, symbol.name)) != symbol.name:
            yield f"its DISubprogram also describes `{plain(owner)}`"

    def body_faults(self, function: Function) -> Iterator[str]:
        subprogram = _subprogram_of(function.symbol)
        if not subprogram:
            return
        for location in dict.fromkeys(_LOCATION.findall(function.symbol.body)):
            if self._subprogram_around(location) != subprogram:
                yield "an instruction's `!dbg` location is in another function"
        for instruction in function.instructions():
            if instruction.opcode in ("call", "invoke") and "!dbg" not in instruction.text:
                callee = self._module.symbols.get(callee_of(instruction.text))
                if callee and _subprogram_of(callee) and callee.linkage not in ("weak", "linkonce"):
                    yield f"its call of `{plain(callee.name)}` has no `!dbg` location"

    def _subprogram_around(self, name: str) -> str:
        """Goes out through inlined calls, then through scopes. A cycle ends in ""."""
        path = []
        while name not in self._subprograms:
            node = self._open(name)
            is_end = node.kind == "DISubprogram"
            self._subprograms[name] = name if is_end else ""
            path.append(name)
            outer = [node.field("inlinedAt"), node.field("scope")] if node.kind else []
            if not is_end:
                name = next((one for one in outer if one and one != "null"), name)
        self._subprograms.update(dict.fromkeys(path, self._subprograms[name]))
        return self._subprograms[name]

    def _open(self, operand: str) -> Node:
        return open_node(node_text(self._module.metadata, operand)) or Node(False, "", ())


def _subprogram_of(symbol: Symbol) -> str:
    is_defined_function = symbol.kind == "function" and not symbol.is_declaration
    found = _LOCATION.search(symbol.attachments) if is_defined_function else None
    return found[1] if found else ""
