"""The rules that tie debug information to functions. LLVM drops all of it if one is broken."""

from collections.abc import Iterator
from itertools import compress, count

from linkplan.ir.contents.metadata import node_kind, node_text
from linkplan.ir.cursor import Mistake
from linkplan.ir.grammar.metadata import parse_metadata
from linkplan.ir.grammar.symbols import subprogram_of
from linkplan.ir.grammar.values import Metadata
from linkplan.ir.module import Symbol
from linkplan.ir.names import plain
from linkplan.ir.scanning.references import references
from linkplan.verify.bodies import Body
from linkplan.verify.context import Context


class DebugInfoRules:
    def __init__(self, context: Context) -> None:
        self._context, self._nodes = context, context.module.metadata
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

    def body_faults(self, body: Body) -> Iterator[Mistake]:
        subprogram = subprogram_of(body.function)
        if not subprogram:
            return
        for location, line in self._locations(body):
            if self._subprogram_around(location) != subprogram:
                yield body.mistake("an instruction's `!dbg` location is in another function", line)
                return
        for line in compress(count(), body.columns.is_call_without_location):
            if any(map(self._needs_location, references(body.lines[line].text, "@"))):
                call = body.operation(line).call
                if call and self._needs_location(callee := call.callee.text):
                    yield body.mistake(
                        f"its call of `{plain(callee)}` has no `!dbg` location", line
                    )
                    return

    def _locations(self, body: Body) -> Iterator[tuple[Metadata, int]]:
        """Those of the instructions and of the loops, each with its line."""
        for carrier, node, line in body.attachments:
            if carrier and carrier.kind == "!dbg":
                yield node, line
            elif carrier and carrier.kind == "!llvm.loop" and (loop := self._context.node(node)):
                for operand in loop.operands[1:]:
                    if node_kind(node_text(self._nodes, str(operand))) == "DILocation":
                        yield operand, line

    def _needs_location(self, name: str) -> bool:
        """A call of this symbol could be inlined, and its locations then need one to refer to."""
        callee = self._context.module.symbols.get(name)
        return bool(callee and subprogram_of(callee) and callee.linkage not in ("weak", "linkonce"))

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
