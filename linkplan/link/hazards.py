"""Warnings about a finished link that is valid IR, but probably not what was meant."""

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import chain, starmap

from linkplan.diagnostics import Diagnostic, LinkplanError, warning
from linkplan.ir.grammar.symbols import parse_signature
from linkplan.ir.grammar.values import Attribute
from linkplan.ir.module import Symbol
from linkplan.ir.names import plain, shown
from linkplan.ir.scanning.syntax import MAX_NESTING, function_type
from linkplan.ir.tables.keywords import CALLING_CONVENTIONS
from linkplan.ir.types import Type
from linkplan.link.destination import Destination, Entry, Input
from linkplan.link.resolution import gives_way

# With these, a parameter is not passed where its type alone would put it.
_PASSED_ELSEWHERE = ("byval", "sret", "inreg")


def hazards(destination: Destination) -> Iterator[Diagnostic]:
    yield from _dropped_linkonce(destination)
    yield from _strong_left_behind(destination)
    yield from _mismatched_calls(destination)


def _dropped_linkonce(destination: Destination) -> Iterator[Diagnostic]:
    """A linkonce definition that comes before its first use is left behind, as in llvm-link."""
    passed_over, entries = destination.passed_over, destination.entries
    missed = [n for n in passed_over if n in entries and entries[n].symbol.is_declaration]
    is_empty = all(entry.symbol.is_declaration for entry in entries.values())
    for name in missed or (list(passed_over)[:1] if is_empty else []):
        symbol = passed_over[name]
        outcome = "stays undefined" if missed else "was dropped, and the result defines nothing"
        yield warning(
            "linkonce-dropped",
            f"`{plain(name)}` {outcome}: nothing had used its {symbol.linkage} definition "
            "when that was linked",
            symbol.origin,
            help='link its module after those that use it, or ask for it with `symbols: ["*"]`',
        )


def _strong_left_behind(destination: Destination) -> Iterator[Diagnostic]:
    """As in llvm-link, `only-needed` keeps a weak definition though a source has a strong one."""
    for strong in chain.from_iterable(starmap(destination.strong_rivals, destination.unneeded)):
        entry = destination.entries[strong.name]
        # As it was written, since an edge's `linkage` may have changed it.
        kept = entry.input.file.symbols.get(entry.symbol.name)
        if kept and gives_way(kept):
            yield warning(
                "strong-left-behind",
                f"`{plain(strong.name)}` keeps its {kept.linkage} definition: "
                "`only-needed` leaves the strong one behind",
                strong.origin,
                notes=[f"{kept.linkage} in {kept.origin}, strong in {strong.origin}"],
                help="list it in the edge's `symbols`, or link its module whole",
            )


def _mismatched_calls(destination: Destination) -> Iterator[Diagnostic]:
    """The functions that one input declares in one way, and another defines in another.

    Such a call has undefined behaviour, and `-O2` may turn it into `unreachable`. There is one
    warning for each function, with the first input that disagrees.
    """
    reported: set[Entry] = set()
    agreed: dict[Entry, tuple[str, str]] = {}  # most inputs have a declaration from one header
    for input in destination.inputs:
        for name, entry in input.entries.items():
            if entry.input is input or entry.symbol.content is None or entry in reported:
                continue
            declared, defined = input.file.symbols[name], entry.symbol
            signature = declared.type, declared.parameters
            if declared.kind != "function" or agreed.get(entry) == signature:
                continue
            if defined.kind == "alias":
                defined = entry.input.aliases.target(defined)
            if _is_plainly_alike(declared, defined):
                agreed[entry] = signature
            elif found := _mismatch(declared, input, defined, entry.input):
                reported.add(entry)
                yield found


def _is_plainly_alike(declared: Symbol, defined: Symbol) -> bool:
    """A quick test that nearly every declaration passes, which saves parsing it."""
    if defined.kind != "function" or "byval" in defined.parameters:  # its size is not in the text
        return False
    return _abi_key(declared.type, declared.parameters) == _abi_key(
        defined.type, defined.parameters
    )


@lru_cache(maxsize=1 << 14)
def _abi_key(result: str, parameters: str) -> tuple[object, ...]:
    """The calling convention, the type, and the count of each of `_PASSED_ELSEWHERE`."""
    word = result.split(None, 1)[0]
    convention = result if word.startswith("cc") else word * (word in CALLING_CONVENTIONS)
    elsewhere = [parameters.count(f" {attribute}") for attribute in _PASSED_ELSEWHERE]
    return convention, function_type(result, parameters), elsewhere


def _mismatch(declared: Symbol, user: Input, defined: Symbol, owner: Input) -> Diagnostic | None:
    if defined.kind not in ("function", "variable"):
        return None  # an ifunc's convention and attributes are those of whatever it resolves to
    used = Interface(declared, user)
    if defined.kind == "variable":
        what, ours, theirs = "type", str(used), f"global {shown(defined.type)}"
    elif used.convention != (real := Interface(defined, owner)).convention:
        what, ours, theirs = "calling convention", used.convention, real.convention
    elif not used.fits(real):
        what, ours, theirs = "signature", str(used), str(real)
    else:
        return None
    name, kept = declared.name, (entry.symbol for entry in user.prevailing())
    if used.may_stand_for_anything:
        matters = any(f"{name}(" in user.file.body(symbol) for symbol in kept)
    else:
        matters = any(name in user.file.references(symbol) for symbol in kept)
    return _call_mismatch(what, declared, defined, ours, theirs) if matters else None


def _call_mismatch(
    what: str, declared: Symbol, defined: Symbol, used: str, real: str
) -> Diagnostic:
    return warning(
        "call-mismatch",
        f"`{plain(declared.name)}` is declared with one {what} and defined with another",
        declared.origin,
        notes=[f"{declared.origin} has `{used}`", f"{defined.origin} defines it with `{real}`"],
        help="make the declaration match; an optimiser may treat such a call as unreachable",
    )


class Interface:
    """What a caller and its callee must agree on.

    What C allows, or what only looks different in the IR, is no disagreement: a declaration without
    a prototype, the names of structs, and what pointers point at.
    """

    def __init__(self, function: Symbol, input: Input) -> None:
        signature = parse_signature(function)
        self.convention = signature.convention or "ccc"
        self._type, self._structs = signature.type, input.file.types
        self._passing = [
            (number, _described(attribute, input))
            for number, parameter in enumerate(signature.parameters, 1)
            for attribute in parameter.attributes
            if attribute.name in _PASSED_ELSEWHERE
        ]

    def __str__(self) -> str:
        passing = (f", {name} on parameter {number}" for number, name in self._passing)
        return shown(self._type.text) + "".join(passing)

    @property
    def may_stand_for_anything(self) -> bool:
        """Whether it is `void ()` or `T (...)`, as C and clang declare to take an address."""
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
        if _outermost_level(ours) != _outermost_level(theirs):
            return False
        if ours.kind == "pointer":
            return True
        if not ours.parts or len(ours.parts) != len(theirs.parts):
            return ours == theirs
        pairs = dict.fromkeys(zip(ours.parts, theirs.parts, strict=True))
        return all(self._is_alike(first, other, second, depth + 1) for first, second in pairs)


def _described(attribute: Attribute, input: Input) -> str:
    """The attribute's name, and for `byval` the size, which is all that counts of its type."""
    if attribute.name == "byval" and attribute.type:
        with suppress(LinkplanError):  # it has no size, which is for the verifier to say
            return f"byval of {input.data_layout.size(attribute.type.text)} bytes"
    return attribute.name


def _outermost_level(of: Type) -> tuple[object, ...]:
    return of.kind, of.length, of.address_space, of.is_packed, of.is_scalable, of.is_variadic
