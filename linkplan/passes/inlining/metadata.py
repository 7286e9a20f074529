"""The metadata of one inlined copy.

Most nodes are shared by all copies. A copy needs its own of these:

- Source locations, which gain the call as the end of their `inlinedAt` chain.
- Alias scopes, since what doesn't alias within one call may well alias across two.
- Loops and assignments, whose nodes are their identities.
"""

import re

from linkplan.ir.body.errors import malformed
from linkplan.ir.body.function import Instruction
from linkplan.ir.body.opcodes import DEBUG
from linkplan.ir.body.operands import split_attachments, with_attachments
from linkplan.ir.metadata import MetadataBuilder, Node, node_text, open_node
from linkplan.ir.module import Symbol
from linkplan.ir.syntax import split_commas

_SUBPROGRAM = re.compile(r"!dbg\s*(![0-9]+)")
_SCOPE_DECLARATION = re.compile(
    r"(@llvm\.experimental\.noalias\.scope\.decl\s*\(\s*metadata\s*)(![^)]+)"
)
_ASSIGNMENT_OPERAND = 3  # of `dbg.assign`


def subprogram_of(function: Symbol) -> str:
    found = _SUBPROGRAM.search(function.attachments)
    return found[1] if found else ""


class MetadataCopy:
    def __init__(
        self, builder: MetadataBuilder, caller: Symbol, callee: Symbol, location: str
    ) -> None:
        """`location` is the call's, if it has one."""
        self._builder = builder
        self._copies: dict[str, str] = {}
        self._call = ""  # stays so in a caller without debug info, where the callee's is dropped
        self.location = ""  # for instructions that stand for the call as a whole
        if scope := subprogram_of(caller):
            self.location = location or builder.add(f"!DILocation(line: 0, scope: {scope})")
            if subprogram_of(callee):
                self._call = builder.add(self._open(self.location)._replace(distinct=True).text)

    @property
    def keeps_debug_info(self) -> bool:
        return bool(self._call)

    def rewrite(self, instruction: Instruction) -> str:
        """The instruction's text, with this copy's metadata."""
        text = instruction.text
        if "!" not in text and not self.location:
            return text
        if text[0] == "#":
            return self._debug_operands(text, has_location=True)
        text, attachments = split_attachments(text)
        if "!" in text:
            if instruction.opcode == DEBUG:
                text = self._debug_operands(text, has_location=False)
            text = _SCOPE_DECLARATION.sub(lambda found: found[1] + self._scopes(found[2]), text)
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

    def _debug_operands(self, text: str, *, has_location: bool) -> str:
        opening, closing = text.find("("), text.rfind(")")
        operands = split_commas(text[opening + 1 : closing])
        if not 0 < opening < closing or not operands:
            raise malformed(text)
        if has_location:
            operands[-1] = self._location(operands[-1])
        if text[:opening].rstrip().endswith("assign") and len(operands) > _ASSIGNMENT_OPERAND:
            *type, identity = operands[_ASSIGNMENT_OPERAND].split()
            operands[_ASSIGNMENT_OPERAND] = " ".join([*type, self._assignment(identity)])
        return f"{text[: opening + 1]}{', '.join(operands)}{text[closing:]}"

    def _location(self, location: str) -> str:
        if not self._call:
            return ""
        chain: dict[str, Node] = {}
        outer: str | None = location
        while outer and outer != "null" and outer not in self._copies:
            if outer in chain:
                raise malformed(outer, "is inlined at itself")
            chain[outer] = self._open(outer)
            outer = chain[outer].field("inlinedAt")
        inlined_at = self._copies.get(outer or "", self._call)
        for name, node in reversed(chain.items()):
            inlined_at = self._builder.add(node.with_field("inlinedAt", inlined_at).text)
            self._copies[name] = inlined_at
        return inlined_at

    def _loop(self, loop: str) -> str:
        if loop not in self._copies:
            operands = [
                self._location(operand) if self._is_location(operand) else operand
                for operand in self._open(loop).operands[1:]
            ]
            self._add_identity(loop, [operand for operand in operands if operand])
        return self._copies[loop]

    def _scopes(self, scopes: str) -> str:
        return self._builder.add(
            Node(False, "", tuple(map(self._scope, self._open(scopes).operands))).text
        )

    def _scope(self, scope: str) -> str:
        if scope not in self._copies:
            operands = self._open(scope).operands
            if len(operands) < 2:
                raise malformed(scope, "is an alias scope without a domain")
            _, domain, *description = operands
            if domain not in self._copies:
                self._add_identity(domain, list(self._open(domain).operands[1:]))
            self._add_identity(scope, [self._copies[domain], *description])
        return self._copies[scope]

    def _assignment(self, identity: str) -> str:
        if identity not in self._copies:
            self._copies[identity] = self._builder.add("distinct !DIAssignID()")
        return self._copies[identity]

    def _add_identity(self, original: str, operands: list[str]) -> None:
        """Copies a node whose first operand is itself."""
        name = self._copies[original] = self._builder.reserve()
        self._builder.nodes[name] = Node(True, "", (name, *operands)).text

    def _is_location(self, operand: str) -> bool:
        text = node_text(self._builder.nodes, operand)
        return text.startswith(("!DILocation", "distinct !DILocation"))

    def _open(self, operand: str) -> Node:
        node = open_node(node_text(self._builder.nodes, operand))
        if node is None:
            raise malformed(operand, "is not a metadata node")
        return node
