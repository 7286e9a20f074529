"""The metadata of one inlined copy.

Most nodes are shared by all copies. A copy needs its own of these:

- Source locations, which gain the call as the end of their `inlinedAt` chain.
- Alias scopes, since what doesn't alias within one call may well alias across two.
- Loops and assignments, whose nodes are their identities.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from linkplan.ir.body.errors import malformed
from linkplan.ir.body.function import DEBUG, Instruction, with_attachments
from linkplan.ir.grammar.metadata import parse_node
from linkplan.ir.grammar.symbols import subprogram_of
from linkplan.ir.grammar.values import Metadata, Node, Value
from linkplan.ir.metadata.nodes import MetadataBuilder, node_kind, node_text
from linkplan.ir.module import Symbol

_SCOPE_DECLARATION = "@llvm.experimental.noalias.scope.decl"
_ASSIGNMENT_OPERAND = 3  # of `dbg.assign`


class _Location(NamedTuple):
    """The text of a source location, cut around the value of its `inlinedAt`."""

    before: str
    inlined_at: str  # "" if it has none
    after: str


@lru_cache(maxsize=1 << 14)
def _cut_location(text: str) -> _Location:
    """Every copy of a callee cuts the same locations. Caching saves a third of inlining's time."""
    node, hole = _node(text), "\0"
    before, _, after = str(node.with_field("inlinedAt", hole)).partition(hole)
    return _Location(before, (node.field("inlinedAt") or "").removesuffix("null"), after)


def _node(text: str) -> Node:
    if (node := parse_node(text)) is None:
        raise malformed(text, "is not a metadata node")
    return node


class MetadataCopy:
    def __init__(
        self, builder: MetadataBuilder, caller: Symbol, callee: Symbol, location: str
    ) -> None:
        """`location` is the call's, if it has one."""
        self._builder = builder
        self._copies: dict[str, str] = {}
        self._call = ""  # the `inlinedAt` of the copy; "" if the callee's debug info is dropped
        self.location = ""  # for instructions that stand for the call as a whole
        if scope := subprogram_of(caller):
            self.location = location or builder.add(f"!DILocation(line: 0, scope: {scope})")
            if subprogram_of(callee):
                self._call = builder.add(str(self._open(self.location)._replace(distinct=True)))

    @property
    def keeps_debug_info(self) -> bool:
        return bool(self._call)

    def rewrite(self, instruction: Instruction) -> str:
        """The instruction's text, with this copy's metadata."""
        if "!" not in instruction.text and not self.location:
            return instruction.text
        text, attachments = instruction.split_attachments()
        if "!" in text:
            operation = instruction.operation
            replaced = operation.with_operands(*self._operands(instruction))
            text = replaced.removesuffix(operation.text[len(text) :])
        if text[0] == "#":
            return text
        copied = {kind: self._attachment(kind, node) for kind, node in attachments.items()}
        # A call that could be inlined in turn must have a location.
        if not copied.get("!dbg") and (not self._call or instruction.opcode in ("call", "invoke")):
            copied["!dbg"] = "" if instruction.opcode in ("alloca", "phi") else self.location
        return with_attachments(text, {kind: node for kind, node in copied.items() if node})

    def _attachment(self, kind: str, node: str) -> str:
        """The node to attach instead, or "" for none."""
        if kind == "!dbg":
            return self._location(node)
        if kind in ("!alias.scope", "!noalias"):
            return self._scopes(node)
        if kind == "!llvm.loop":
            return self._loop(node)
        if kind == "!DIAssignID":
            return self._call and self._assignment(node)
        return node

    def _operands(self, instruction: Instruction) -> list[tuple[Value, str]]:
        """The metadata operands that a copy can't share, each with its replacement."""
        operation = instruction.operation
        call, replacements = operation.call, []
        name = call.callee.text if call else operation.opcode
        operands = call.arguments if call else operation.operands
        if name == _SCOPE_DECLARATION:
            return [(scopes, self._scopes(scopes.text)) for scopes in operands]
        if instruction.opcode != DEBUG:
            return []
        if name.endswith("assign") and len(operands) > _ASSIGNMENT_OPERAND:
            identity = operands[_ASSIGNMENT_OPERAND]
            replacements.append((identity, self._assignment(identity.text)))
        if operands and not call:  # a record's location is its last operand
            replacements.append((operands[-1], self._location(operands[-1].text)))
        return replacements

    def _location(self, location: str) -> str:
        if not self._call:
            return ""
        chain: dict[str, _Location] = {}
        outer = location
        while outer and outer not in self._copies:
            if outer in chain:
                raise malformed(outer, "is inlined at itself")
            chain[outer] = _cut_location(node_text(self._builder.nodes, outer))
            outer = chain[outer].inlined_at
        inlined_at = self._copies.get(outer, self._call)
        for name, (before, _, after) in reversed(chain.items()):
            inlined_at = self._copies[name] = self._builder.add(before + inlined_at + after)
        return inlined_at

    def _loop(self, loop: str) -> str:
        if loop not in self._copies:
            operands = [
                self._location(operand) if self._is_location(operand) else operand
                for operand in map(str, self._open(loop).operands[1:])
            ]
            self._add_identity(loop, [operand for operand in operands if operand])
        return self._copies[loop]

    def _scopes(self, scopes: str) -> str:
        copies = (self._scope(str(scope)) for scope in self._open(scopes).operands)
        return self._builder.add(str(Node(False, "", tuple(copies), {})))

    def _scope(self, scope: str) -> str:
        if scope not in self._copies:
            operands = self._open(scope).operands
            if len(operands) < 2:
                raise malformed(scope, "is an alias scope without a domain")
            _, domain, *description = map(str, operands)
            if domain not in self._copies:
                self._add_identity(domain, self._open(domain).operands[1:])
            self._add_identity(scope, [self._copies[domain], *description])
        return self._copies[scope]

    def _assignment(self, identity: str) -> str:
        if identity not in self._copies:
            self._copies[identity] = self._builder.add("distinct !DIAssignID()")
        return self._copies[identity]

    def _add_identity(self, original: str, operands: Sequence[Metadata]) -> None:
        """Copies a node whose first operand is itself."""
        name = self._copies[original] = self._builder.reserve()
        self._builder.nodes[name] = str(Node(True, "", (name, *operands), {}))

    def _is_location(self, operand: str) -> bool:
        return node_kind(node_text(self._builder.nodes, operand)) == "DILocation"

    def _open(self, operand: str) -> Node:
        return _node(node_text(self._builder.nodes, operand))
