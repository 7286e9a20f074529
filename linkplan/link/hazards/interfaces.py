"""What a caller and its callee must agree on.

What C allows, or what only looks different in the IR, is no disagreement: a declaration without a
prototype, the names of structs, and what pointers point at.
"""

from linkplan.ir.grammar.symbols import parse_signature
from linkplan.ir.module import Module, Symbol
from linkplan.ir.names import shown
from linkplan.ir.syntax import MAX_NESTING
from linkplan.ir.types import Type
from linkplan.link.hazards import PASSED_IN_MEMORY


class Interface:
    def __init__(self, function: Symbol, module: Module) -> None:
        signature = parse_signature(function)
        self.convention = signature.convention or "ccc"
        self._type, self._structs = signature.type, module.types
        self._in_memory = {
            number: attribute.name
            for number, parameter in enumerate(signature.parameters, 1)
            for attribute in parameter.attributes
            if attribute.name in PASSED_IN_MEMORY
        }

    def __str__(self) -> str:
        marks = (f", {name} on parameter {number}" for number, name in self._in_memory.items())
        return shown(self._type.text) + "".join(marks)

    def fits(self, definition: "Interface") -> bool:
        ours, theirs = self._type, definition._type
        hidden_results = list(self._in_memory.values()).count("sret")
        if ours.is_variadic and len(ours.parts) == 1 + hidden_results:  # `int f();` is `i32 (...)`
            ours, theirs = ours.parts[0], theirs.parts[0]
        elif self._in_memory != definition._in_memory:
            return False
        return self._is_alike(ours, definition, theirs, 0)

    def _is_alike(self, ours: Type, other: "Interface", theirs: Type, depth: int) -> bool:
        ours, theirs = ours.opened(self._structs), theirs.opened(other._structs)
        if "named" in (ours.kind, theirs.kind) or depth > MAX_NESTING:  # opaque, so unknown
            return True
        if _shape(ours) != _shape(theirs):
            return False
        if ours.kind == "pointer":
            return True
        if not ours.parts or len(ours.parts) != len(theirs.parts):
            return ours == theirs
        pairs = dict.fromkeys(zip(ours.parts, theirs.parts, strict=True))
        return all(self._is_alike(first, other, second, depth + 1) for first, second in pairs)


def _shape(of: Type) -> tuple[object, ...]:
    return of.kind, of.length, of.address_space, of.is_packed, of.is_scalable, of.is_variadic
