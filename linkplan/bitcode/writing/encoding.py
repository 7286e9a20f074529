"""What all encoding shares: the module, its kind of pointers, the LLVM that it needs, and errors.

Each record is written in the oldest form that holds it, since every later LLVM reads that too.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import TypeVar

from linkplan.bitcode.writing import tokens
from linkplan.diagnostics import Diagnostic, LinkplanError, Place
from linkplan.ir import types
from linkplan.ir.cursor import Mistake
from linkplan.ir.grammar.result_types import result_type
from linkplan.ir.grammar.symbols import parse_target
from linkplan.ir.grammar.values import Operation, Value
from linkplan.ir.layout import Layout
from linkplan.ir.metadata.nodes import wide_enumerators
from linkplan.ir.module import Module
from linkplan.ir.scanning.references import symbol_references
from linkplan.ir.tables.keywords import (
    CURRENT,
    OLDEST,
    OPAQUE_POINTERS_SINCE,
    TARGET_TYPES_SINCE,
    Enumeration,
)
from linkplan.ir.tables.opcodes import FAST_MATH, OPCODES, PREDICATES
from linkplan.ir.types import Type, parse_type
from linkplan.memo import Memo
from linkplan.verify.context import Context, NotKnown, not_known, with_opaque_pointers
from linkplan.verify.verifier import Fault, Verifier

Item = TypeVar("Item")
Result = TypeVar("Result")

_FEWEST_BATCHES_FOR_WORKERS = 4
_LARGE_ALIGNMENT, _LARGE_ALIGNMENTS_SINCE = 1 << 30, 14

# `fast` stands for all the others, and LLVM no longer writes its own bit.
_ALL_FAST_MATH = sum(1 << code for name, code in FAST_MATH.codes.items() if name != "fast")


class TooNew(Mistake):
    """The LLVM that was asked for lacks this."""


class UnknownSyntax(LinkplanError):
    """Either a mistake, or the syntax of an LLVM that is later than the tables."""


class Encoding:
    def __init__(self, layout: Layout, llvm: int | None, jobs: int) -> None:
        self.layout, self._jobs = layout, jobs
        self.module = module = layout.headers()
        self.llvm = llvm  # the one that was asked for
        is_old = (module.version or 0) < OPAQUE_POINTERS_SINCE
        self.typed_pointers = is_old if module.typed_pointers is None else module.typed_pointers
        # Later LLVMs take text whose pointees disagree. Its records are sound as soon as the table
        # of types has opaque pointers, so encoding notes the first disagreement and goes on.
        self.may_turn_opaque = (llvm or module.version or CURRENT) >= OPAQUE_POINTERS_SINCE
        self.disagreement: Mistake | None = None  # until `placing_errors` has placed it
        self.ill_typed: Diagnostic | None = None
        self.context = Context(module)
        self.symbol_ids = {name: number for number, name in enumerate(module.symbols)}
        # The first and the last LLVM that have all that this process has encoded.
        self.since, self.until = OLDEST, CURRENT
        self.address_types: Memo[str, Type] = Memo(self._address_type)
        self.named_types: dict[str, Type] = {}  # by token
        self._type_tokens: dict[str, str] = {}

    @cached_property
    def enumerator_widths(self) -> dict[tuple[str | None, str | None], int]:
        return wide_enumerators(self.module.metadata)

    def map(self, work: Callable[[Item], Result], batches: Sequence[Item]) -> list[Result]:
        """On workers, if the batches are enough. What they change of `self` is then lost."""
        if self._jobs == 1 or len(batches) < _FEWEST_BATCHES_FOR_WORKERS:
            return list(map(work, batches))
        from linkplan.workers import map_on_workers

        return map_on_workers(work, batches, self._jobs)

    def need(self, since: int, what: str) -> None:
        """Notes that the bitcode holds `what`, which LLVM `since` is the first to read."""
        if since > self.since:
            if self.llvm and since > self.llvm:
                raise TooNew(f"{what} needs LLVM {since} or later", 0)
            self.since = since

    def code(self, words: Enumeration, word: str) -> int:
        """The number that stands for a keyword, and 0 for no keyword."""
        if not word:
            return 0
        if word not in words.words:
            raise not_known(word)
        _, code, since, _ = words.words[word]
        self.need(since, f"the {words.what} `{word}`")
        return code

    def bits(self, words: Enumeration, flags: Iterable[str]) -> int:
        """A mask of the `flags` that are in `words`, where a word's code is its bit's number."""
        return sum({1 << self.code(words, flag) for flag in flags if flag in words.words})

    def alignment(self, size: int) -> int:
        """Its logarithm plus one, and 0 for none."""
        if size >= _LARGE_ALIGNMENT:
            self.need(_LARGE_ALIGNMENTS_SINCE, f"the alignment {size}")
        return size.bit_length()

    def type(self, type: Type) -> str:
        """Checks the type, and gives its token."""
        token = self._type_tokens.get(type.text)
        if token is None:
            self.context.types.check(type)
            written = type if self.typed_pointers else with_opaque_pointers(type)
            self._admit(written)
            token = self._type_tokens[type.text] = tokens.TYPE + written.text
            self.named_types[token] = written
        return token

    def pointer(self, pointee: Type, address_space: int) -> Type:
        return types.pointer(address_space, pointee if self.typed_pointers else None)

    def result_type(self, operation: Operation) -> Type:
        return result_type(operation, self.module.types, typed_pointers=self.typed_pointers)

    def expect(self, found: Type, wanted: Type) -> None:
        """The verifier's rules leave pointees out of account, and so this has to compare them."""
        if self.typed_pointers and found.text != wanted.text:
            message = f"expected the type `{wanted.text[:60]}`, found `{found.text[:60]}`"
            self.disagree(Mistake(message, 0))

    def expect_pointee(self, pointer: Type, wanted: Type) -> None:
        pointer = pointer.scalar
        if self.typed_pointers and not (pointer.parts and pointer.parts[0].text == wanted.text):
            message = f"`{pointer.text[:60]}` does not point to `{wanted.text[:60]}`"
            self.disagree(Mistake(message, 0))

    def disagree(self, mistake: Mistake) -> None:
        """Notes a mistake that opaque pointers would cure, or raises it if they are too new."""
        if not self.may_turn_opaque:
            raise mistake
        if not self.ill_typed:
            self.disagreement = self.disagreement or mistake

    def turn_opaque(self) -> None:
        """From here on, pointers are written as opaque. Only the table of types is still to do."""
        self.typed_pointers = False
        self._type_tokens.clear()

    def with_its_type(self, target: Value) -> Value:
        """Adds the type to an alias's target. The text leaves it out before an expression."""
        expression = target.expression
        return target._replace(type=self.result_type(expression)) if expression else target

    def _admit(self, type: Type) -> None:
        """Notes which LLVM a type and its parts need."""
        if type.kind == "pointer" and not type.parts:
            if self.typed_pointers:
                self.disagree(Mistake("it has both typed pointers and `ptr`", 0))
            self.need(OPAQUE_POINTERS_SINCE, "the type `ptr`")
        elif type.kind == "target":
            self.need(TARGET_TYPES_SINCE, f"the type `{type.text[:60]}`")
        elif type.kind == "named" and type.text not in self.module.types:
            raise KeyError(type.text)
        elif type.kind == "array" and type.length and type.parts[0].is_scalable:
            self.need(18, "an array of scalable vectors")
        elif type.kind == "vector" and type.length and type.parts[0].kind == "target":
            self.need(21, "a vector of a target's type")
        for part in type.parts:
            self.type(part)

    def _address_type(self, name: str) -> Type:
        symbol = self.module.symbols[name]
        if symbol.kind in ("alias", "ifunc"):
            space = self.with_its_type(parse_target(symbol)).type.address_space
        else:
            space = self.context.address_space(symbol)
        if not self.typed_pointers:
            return types.pointer(space)
        return types.pointer(space, parse_type(symbol.value_type))


def flag_fields(operation: Operation, encoding: Encoding) -> list[int]:
    """The field for an operation's flags, in a list that is empty if that field would be 0."""
    if not operation.flags:
        return []
    bits = encoding.bits(OPCODES[operation.opcode].flags, operation.flags)
    return [_ALL_FAST_MATH] if "fast" in operation.flags else [bits] if bits else []


def operator_fields(operation: Operation, encoding: Encoding) -> list[int]:
    """The number of an operator, a cast or a comparison's predicate, and then any flags."""
    opcode, operator = operation.opcode, OPCODES[operation.opcode].operator
    if opcode in PREDICATES:
        operator = encoding.code(PREDICATES[opcode], operation.variant)
    return [operator, *flag_fields(operation, encoding)]


@contextmanager
def placing_errors(subject: str, encoding: Encoding) -> Iterator[None]:
    """Turns mistakes into errors at their file and line. `subject` names a symbol, type or node."""
    try:
        yield
    except KeyError:
        module = encoding.layout.module()
        if dangling := Verifier(open_ended=True).dangling(module):
            raise LinkplanError(*(_placed(fault, module) for fault in dangling)) from None
        raise
    except Mistake as mistake:
        raise _error(mistake, subject, encoding) from None
    except LinkplanError as failed:
        module = encoding.module
        origin = module.symbols[subject].origin if subject in module.symbols else Place(module.name)
        placed = (found._replace(place=found.place or origin) for found in failed.diagnostics)
        raise type(failed)(*placed) from None
    if disagreement := encoding.disagreement:
        encoding.disagreement = None
        encoding.ill_typed = _error(disagreement, subject, encoding).diagnostics[0]


def _error(mistake: Mistake, subject: str, encoding: Encoding) -> LinkplanError:
    """If the verifier sees a fault too, this raises that one, whose line is more exact."""
    module = encoding.layout.module()
    for open_ended, kind in ((True, LinkplanError), (False, UnknownSyntax)):
        faults = _faults_of(subject, module, open_ended=open_ended)
        if errors := [_placed(fault, module) for fault in faults if fault.severity == "error"]:
            raise kind(*errors) from None
    body = module.symbols[subject].body if subject in module.symbols else ""
    offset = mistake.offset or max(body.find(mistake.token), 0)
    fault = Fault(subject[:60], mistake.message, body.count("\n", 0, offset))
    if isinstance(mistake, TooNew):
        advice = f"remove `llvm: {encoding.llvm}` from the plan, or raise it"
        message = f"{mistake.message}, and the bitcode is for LLVM {encoding.llvm}"
        fault = fault._replace(message=message, code="tool-too-old", help=advice)
    kind = UnknownSyntax if isinstance(mistake, NotKnown) else LinkplanError
    return kind(_placed(fault, module))


def _faults_of(subject: str, module: Module, *, open_ended: bool) -> list[Fault]:
    """A symbol's rules open its attribute groups, so those come first."""
    symbol = module.symbols.get(subject)
    groups = symbol_references(symbol, "#") if symbol else ()
    return Verifier(open_ended=open_ended).faults_of([*groups, subject], module)


def _placed(fault: Fault, module: Module) -> Diagnostic:
    found = fault.diagnostic(module)
    if found.place and found.place.line and fault.lines:
        return found._replace(place=found.place._replace(line=found.place.line + fault.lines))
    return found
