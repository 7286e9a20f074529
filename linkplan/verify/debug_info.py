"""The rules that tie debug information to functions. LLVM drops all of it if one is broken."""

from collections.abc import Iterable, Iterator

from linkplan.ir.grammar.metadata import parse_metadata
from linkplan.ir.grammar.symbols import subprogram_of
from linkplan.ir.grammar.values import Metadata, Operation
from linkplan.ir.module import Symbol
from linkplan.ir.names import plain
from linkplan.verify.context import Context


class DebugInfoRules:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._units = set(context.module.named_metadata.get("!llvm.dbg.cu", ()))
        self._owners: dict[str, str] = {}  # functions, by subprogram
        self._subprograms: dict[str, str] = {}  # by the locations and scopes in them

    def header_faults(self, symbol: Symbol) -> Iterator[str]:
        subprogram = subprogram_of(symbol)
        if not subprogram:
            return
        node = self._context.node(parse_metadata(subprogram))
        if not node or node.kind != "DISubprogram" or not node.distinct:
            yield "its `!dbg` is not a distinct DISubprogram"
        elif (unit := node.field("unit")) and unit not in self._units:
            yield "its compile unit is not listed in `!llvm.dbg.cu`"
        if (owner := self._owners.setdefault(subprogram, symbol.name)) != symbol.name:
            yield f"its DISubprogram also describes `{plain(owner)}`"

    def body_faults(self, function: Symbol, operations: Iterable[Operation]) -> Iterator[str]:
        subprogram = subprogram_of(function)
        for operation in operations if subprogram else ():
            if location := operation.attachment("!dbg"):
                if self._subprogram_around(location) != subprogram:
                    yield "an instruction's `!dbg` location is in another function"
            elif operation.call:
                callee = self._context.module.symbols.get(operation.call.callee.text)
                if callee and subprogram_of(callee) and callee.linkage not in ("weak", "linkonce"):
                    yield f"its call of `{plain(callee.name)}` has no `!dbg` location"

    def _subprogram_around(self, metadata: Metadata) -> str:
        """Goes out through inlined calls, then through scopes. A cycle ends in ""."""
        path = []
        while (name := str(metadata)) not in self._subprograms:
            node = self._context.node(metadata)
            is_end = node is not None and node.kind == "DISubprogram"
            self._subprograms[name] = name if is_end else ""
            path.append(name)
            if node and not is_end:
                outer = node.fields.get("inlinedAt", "null")
                metadata = node.fields.get("scope", metadata) if outer == "null" else outer
        self._subprograms.update(dict.fromkeys(path, self._subprograms[name]))
        return self._subprograms[name]
