"""What a caller and its callee must agree on.

What C allows, or what only looks different in the IR, is no disagreement: a declaration without a
prototype, the names of structs, and what pointers point at.
"""

from contextlib import suppress

from linkplan.diagnostics import LinkplanError
from linkplan.ir.grammar.symbols import parse_signature
from linkplan.ir.grammar.values import Attribute
from linkplan.ir.module import Symbol
from linkplan.ir.names import shown
from linkplan.ir.scanning.syntax import MAX_NESTING
from linkplan.ir.types import Type
from linkplan.link.destination import Arrival
from linkplan.link.hazards import PASSED_ELSEWHERE


class Interface:
    def __init__(self, function: Symbol, arrival: Arrival) -> None:
        signature = parse_signature(function)
        self.convention = signature.convention or "ccc"
        self._type, self._structs = signature.type, arrival.module.types
        self._passing = [
            (number, _described(attribute, arrival))
            for number, parameter in enumerate(signature.parameters, 1)
            for attribute in parameter.attributes
            if attribute.name in PASSED_ELSEWHERE
        ]

    def __str__(self) -> str:
        marks = (f", {name} on parameter {number}" for number, name in self._passing)
        return shown(self._type.text) + "".join(marks)

    @property
    def may_stand_for_anything(self) -> bool:
        """To take only an address, C programs and clang itself declare `void ()` or `T (...)`."""
        result, *parameters = self._type.parts
        return not parameters and (self._type.is_variadic or result.kind == "void")

    def fits(self, definition: "Interface") -> bool:
        ours, theirs = self._type, definition._type
        hidden_results = sum(name == "sret" for _, name in self._passing)
        if ours.is_variadic and len(ours.parts) == 1 + hidden_results:  # `int f();` is `i32 (...)`
            ours, theirs = ours.parts[0], theirs.parts[0]
        elif sorted(self._passing) != sorted(definition._passing):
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


def _described(attribute: Attribute, arrival: Arrival) -> str:
    """Of a struct that is copied to the stack, only the size counts."""
    if attribute.name == "byval" and attribute.type:
        with suppress(LinkplanError):  # it has no size, which is for the verifier to say
            return f"byval of {arrival.layout.size(attribute.type.text)} bytes"
    return attribute.name


def _shape(of: Type) -> tuple[object, ...]:
    return of.kind, of.length, of.address_space, of.is_packed, of.is_scalable, of.is_variadic
