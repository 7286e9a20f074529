"""Reads what the reader leaves as text: bodies, initializers, attributes and metadata nodes.

It follows LLVM's grammar, and checks that each value is used as the type that it has. Text that
LLVM printed may come from a version that is not known here, and is then `is_open`: a part that has
a keyword which no known LLVM has is not judged.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from linkplan.diagnostics import LinkplanError, did_you_mean
from linkplan.ir.body.function import Function
from linkplan.ir.body.reader import open_function
from linkplan.ir.body.results import result_type
from linkplan.ir.module import Module, Symbol
from linkplan.ir.names import is_numbered
from linkplan.ir.types import Type, parse_type
from linkplan.passes.verification import vocabulary
from linkplan.passes.verification.bodies import body_faults
from linkplan.passes.verification.cursor import Mistake
from linkplan.passes.verification.instructions import InstructionGrammar
from linkplan.passes.verification.operands import QUOTED, Operands, Use, erased


class Fault(NamedTuple):
    code: str
    message: str
    lines: int = 0  # how far below the start of its function it is
    help: str = ""


class Grammar:
    """Each method gives the first fault, if there is one."""

    def __init__(self, module: Module, *, is_open: bool) -> None:
        self._types, self._is_open = module.types, is_open

    def node(self, text: str) -> Fault | None:
        return self._first((text, Operands.node))

    def attribute_group(self, text: str) -> Fault | None:
        return self._first((text, Operands.attributes))

    def symbol(self, symbol: Symbol) -> Fault | None:
        is_function = symbol.kind == "function"
        fault = self._first(
            (symbol.attributes, Operands.attributes),
            (symbol.attachments, _attachments),
            (symbol.extras, _function_extras if is_function else _variable_extras),
        )
        if is_function:
            header = (symbol.type, Operands.result), (symbol.parameters, _parameters)
            fault = fault or self._first(*header)
            if fault or symbol.is_declaration:
                return fault
            return self._judged(symbol.body, partial(self._read_body, symbol))
        if symbol.kind == "variable":
            return fault or self._first((symbol.body, lambda o: o.value(parse_type(symbol.type))))
        return fault or self._first((symbol.body, _target))

    def _first(self, *parts: tuple[str, Callable[[Operands], object]]) -> Fault | None:
        faults = (
            self._judged(text, partial(self._read, text, rule)) for text, rule in parts if text
        )
        return next(filter(None, faults), None)

    def _read(self, text: str, rule: Callable[[Operands], object]) -> None:
        operands = Operands(self._types, text, is_open=self._is_open)
        rule(operands)
        operands.finish()
        _check_uses(operands.uses, {})

    def _read_body(self, symbol: Symbol) -> None:
        function = open_function(symbol)
        self._check_instructions(function)
        for message in body_faults(function):
            raise Mistake(message, 0)

    def _check_instructions(self, function: Function) -> None:
        body, end, uses = function.symbol.body, 0, []
        returned = parse_type(function.symbol.value_type).parts[0]
        defined = {one.name: parse_type(one.type) for one in function.parameters}
        defined |= dict.fromkeys(function.blocks, parse_type("label"))
        for instruction in function.instructions():
            start = body.index(instruction.text, end)
            end = start + len(instruction.text)
            grammar = InstructionGrammar(self._types, body, start, end, is_open=self._is_open)
            grammar.instruction(returned)
            uses += grammar.uses
            if instruction.name:
                defined[instruction.name] = parse_type(
                    result_type(instruction, self._types, typed_pointers=False)
                )
        _check_uses(uses, defined)
        for earlier, later in _out_of_order(function.defined_names()):
            raise Mistake(f"`{later}` must have a higher number than `{earlier}` before it", 0)

    def _judged(self, text: str, read: Callable[[], None]) -> Fault | None:
        try:
            read()
        except Mistake as mistake:
            lines = text.count("\n", 0, mistake.offset)
            fault = Fault("invalid-ir", mistake.message, lines, _advice(mistake.token))
        except LinkplanError as refusal:
            found = refusal.diagnostics[0]
            # What opening a function says starts with the function's name.
            message = found.message.partition("`: ")[2] if found.place else found.message
            fault = Fault(found.code, message)
        else:
            return None
        return None if self._is_open and vocabulary.has_new_word(text) else fault


def _advice(token: str) -> str:
    if not vocabulary.is_new_word(token):
        return ""
    return did_you_mean(token, sorted(vocabulary.WORDS)) or (
        "if this is a newer LLVM's keyword, start the file with `; ModuleID`, as LLVM does"
    )


def _check_uses(uses: list[Use], defined: dict[str, Type]) -> None:
    for name, type, offset in uses:
        if name not in defined:
            raise Mistake(f"`{name}` is used but not defined", offset)
        if erased(defined[name]) != erased(type):
            raise Mistake(
                f"`{name}` has the type `{defined[name].text}`, not `{type.text}`", offset
            )


def _out_of_order(names: list[str]) -> Iterator[tuple[str, str]]:
    numbered = [name for name in names if is_numbered(name)]
    pairs = pairwise(numbered)
    return (pair for pair in pairs if (len(pair[0]), pair[0]) >= (len(pair[1]), pair[1]))


def _parameters(operands: Operands) -> None:
    for _ in operands.items(""):
        if not operands.accept("..."):
            operands.require(operands.type().text != "void", "a parameter cannot be `void`")
            operands.attributes()
            if operands.token[:1] == "%":
                operands.take()


def _attachments(operands: Operands) -> None:
    while operands.token:
        operands.attachment()


def _function_extras(operands: Operands) -> None:
    while keyword := operands.take():
        operands.matching(QUOTED, "a string") if keyword == "gc" else operands.typed()


def _variable_extras(operands: Operands) -> None:
    for _ in operands.items(""):
        operands.one_of(vocabulary.VARIABLE_PROPERTIES, "a property of a variable")
        operands.attributes()


def _target(operands: Operands) -> None:
    operands.typed() if operands.is_type() else operands.expression()
