"""The rules of debug information: what each kind of node holds, and how nodes fit functions.

A fault in a node is an error. If `DebugInfoRules` finds one, LLVM only drops the debug information.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import compress, count

from linkplan.analysis.interposition import Interposition
from linkplan.ir.cursor import Mistake
from linkplan.ir.grammar.fields import expression_numbers, field_value, subprogram_flags
from linkplan.ir.grammar.metadata import parse_metadata
from linkplan.ir.grammar.symbols import parse_signature, subprogram_of
from linkplan.ir.grammar.values import Metadata, Node, Value
from linkplan.ir.metadata.nodes import node_kind, node_text
from linkplan.ir.module import Symbol
from linkplan.ir.names import plain
from linkplan.ir.scanning.references import references
from linkplan.ir.scanning.syntax import field
from linkplan.ir.tables import dwarf
from linkplan.ir.tables.debug_info import NODE_KINDS, NodeKind
from linkplan.regexes import regex
from linkplan.verify.bodies import Body
from linkplan.verify.context import Context, NotKnown, require, same
from linkplan.verify.lines import DEBUG_RECORD, PHI

_LIKE_AN_ENUMERATOR = regex(r"[A-Z]\w*")
_ALWAYS_DISTINCT = ("DICompileUnit", "DIAssignID")


class DebugInfoRules:
    def __init__(self, context: Context) -> None:
        self._context, self._nodes = context, context.module.metadata
        self._units = set(context.module.named_metadata.get("!llvm.dbg.cu", ()))
        self._owners: dict[str, str] = {}  # functions, by subprogram
        self._subprograms: dict[str, str] = {}  # by the locations and scopes in them

    @cached_property
    def _interposition(self) -> Interposition:
        return Interposition(self._context.module)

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

    def nested_definitions(self, nodes: Iterable[str]) -> Iterator[str]:
        """The subprograms that define a method in its type, with no declaration between them.

        A link merges the types that have one identifier, and so could move such a definition into
        another compile unit. llvm-link refuses that since LLVM 17, which has no typed pointers.
        """
        for name in () if self._context.module.typed_pointers else nodes:
            text = self._nodes[name]
            if not text.startswith("distinct") or node_kind(text) != "DISubprogram":
                continue
            scope = node_text(self._nodes, _reference(text, "scope"))
            is_identified = field(scope, "identifier") not in ("", '""')
            if is_identified and _reference(text, "unit") and not _reference(text, "declaration"):
                yield name

    def body_faults(self, body: Body) -> Iterator[Mistake]:
        if (line := body.kinds.find(DEBUG_RECORD + PHI)) >= 0:
            yield body.mistake("a debug record stands before a phi", line)
        subprogram = subprogram_of(body.function)
        if not subprogram:
            return
        for location, line in self._locations(body):
            if self._subprogram_around(str(location)) != subprogram:
                yield body.mistake("an instruction's debug location is in another function", line)
                return
        for line in compress(count(), body.columns.is_call_without_location):
            if not any(map(self._can_be_inlined, references(body.lines[line].text, "@"))):
                continue
            call = body.operation(line).call
            if call and self._can_be_inlined(callee := call.callee.text):
                declared = parse_signature(self._context.module.symbols[callee])
                if same(declared.type, call.signature):
                    message = f"its call of `{plain(callee)}` has no `!dbg` location"
                    yield body.mistake(message, line)
                    return

    def _locations(self, body: Body) -> Iterator[tuple[Metadata, int]]:
        """Those of the instructions and of the loops, each with its line."""
        for site, node, line in body.attachments:
            if site.kind == "!dbg":
                yield node, line
            elif site.kind == "!llvm.loop" and (loop := self._context.node(node)):
                for operand in loop.operands[1:]:
                    if node_kind(node_text(self._nodes, str(operand))) == "DILocation":
                        yield operand, line

    def _can_be_inlined(self, name: str) -> bool:
        """Only a function with debug info counts: its inlined locations refer to the call's."""
        callee = self._context.module.symbols.get(name)
        return bool(
            callee and subprogram_of(callee) and not self._interposition.why_replaceable(callee)
        )

    def _subprogram_around(self, node: str) -> str:
        """Goes out through inlined calls, then through scopes. A cycle ends in ""."""
        path = []
        while node not in self._subprograms:
            text = node_text(self._nodes, node)
            is_end = node_kind(text) == "DISubprogram"
            self._subprograms[node] = node if is_end else ""
            path.append(node)
            if not is_end:
                node = _reference(text, "inlinedAt") or _reference(text, "scope") or node
        subprogram = self._subprograms[node]
        self._subprograms.update(dict.fromkeys(path, subprogram))
        return subprogram


def _reference(node: str, name: str) -> str:
    """The node that is in this field, or "" for none."""
    value = field(node, name)
    return "" if value == "null" else value


def check_debug_node(node: Node, offset: int) -> None:
    try:
        _check_specialized(node)
    except Mistake as mistake:
        is_new = isinstance(mistake, NotKnown) or _LIKE_AN_ENUMERATOR.fullmatch(mistake.token)
        raise (NotKnown if is_new else Mistake)(mistake.message, offset, mistake.token) from None


def _check_specialized(node: Node) -> None:
    if node.kind not in NODE_KINDS:
        raise NotKnown(f"`!{node.kind[:40]}` is not a kind of metadata node", 0, node.kind)
    if node.kind == "DIExpression":
        expression_numbers(node)
    elif node.kind == "DIArgList":
        require(all(isinstance(one, Value) for one in node.operands), "it lists only values")
    elif node.operands:
        raise Mistake(f"`!{node.kind}` has no operands", 0)
    _check_fields(node, NODE_KINDS[node.kind])
    fields = node.fields
    if node.kind in _ALWAYS_DISTINCT or _defines_subprogram(node):
        require(node.distinct, f"this `!{node.kind}` must be `distinct`")
    if node.kind == "DIFile":
        is_whole = ("checksum" in fields) == ("checksumkind" in fields)
        require(is_whole, "`checksum` and `checksumkind` go together")
    elif node.kind == "DICompileUnit":
        has_language = ("language" in fields) != ("sourceLanguageName" in fields)
        require(has_language, "it needs either `language` or `sourceLanguageName`")
    elif node.kind == "DIEnumerator" and fields.get("isUnsigned") == "true":
        require(str(fields["value"])[0] != "-", "an unsigned enumerator cannot be negative")


def _check_fields(node: Node, kind: NodeKind) -> None:
    for name, written in node.fields.items():
        if name not in kind.fields:
            raise NotKnown(f"`!{kind.name}` has no field `{name[:40]}`", 0, name)
        field_value(kind.fields[name], written)
    for name, row in kind.fields.items():
        if row.required and name not in node.fields:
            raise Mistake(f"`!{kind.name}` needs the field `{name}`", 0)


def _defines_subprogram(node: Node) -> bool:
    definition = dwarf.SUBPROGRAM_FLAGS.codes["DISPFlagDefinition"]
    return node.kind == "DISubprogram" and bool(subprogram_flags(node) & definition)
