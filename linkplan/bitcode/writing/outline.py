"""A function as a list of shapes, with a number for each of its values and blocks.

All is done on whole lists, which spares a Python step for each line.
"""

from bisect import bisect
from collections.abc import Iterable
from itertools import accumulate, chain, compress, count, repeat
from typing import Any

from linkplan.bitcode.writing.encoding import Encoding, IllTyped
from linkplan.bitcode.writing.lines import Lines, split_lines
from linkplan.bitcode.writing.pools import Pool
from linkplan.bitcode.writing.shapes import DEBUG_RECORD, INSTRUCTION_KINDS, LABEL, Shape, Shapes
from linkplan.bitcode.writing.tokens import PROVISIONAL
from linkplan.ir import types
from linkplan.ir.cursor import Mistake
from linkplan.ir.grammar.bodies import parse_body, with_implicit_names
from linkplan.ir.grammar.symbols import Signature
from linkplan.ir.names import is_numbered
from linkplan.ir.scanning.syntax import squeeze
from linkplan.regexes import regex

# In the letters of `shapes.py`. Only the first block may lack its label.
_WELL_FORMED = regex(r"L?P*+[ID]*+T(?:LP*+[ID]*+T)*+")

Line = tuple[Shape, int, int]  # with the places of its first local and its first node


def outline_of(body: str, signature: Signature, shapes: Shapes, encoding: Encoding) -> "Outline":
    """A mistake has its offset in `body`, or 0."""
    try:
        return Outline(split_lines(body), signature, shapes, encoding)
    except Mistake:
        pass  # perhaps it is only not laid out as LLVM prints
    _, statements = with_implicit_names(signature.parameters, parse_body(body))
    lines = []
    for name, operation, start in statements:
        text = f"{name[1:]}:" if operation is None else squeeze(operation.text)
        lines.append(f"{name} = {text}" if name and operation else text)
        try:
            shapes[split_lines(lines[-1]).skeletons[0]]
        except Mistake as mistake:
            mistake.offset = start
            raise
    try:
        return Outline(split_lines("\n".join(lines)), signature, shapes, encoding)
    except Mistake as mistake:
        mistake.offset = statements[mistake.offset].start if statements else 0
        raise


class Outline:
    """The `offset` of a mistake that it raises is the index of a line."""

    def __init__(
        self, lines: Lines, signature: Signature, known: Shapes, encoding: Encoding
    ) -> None:
        self._shapes = list(map(known.__getitem__, lines.skeletons))
        self.nodes = lines.nodes
        columns: Any = Shape._make(zip(*self._shapes, strict=True))  # each field has every line's
        self._kinds = "".join(columns.kind)
        self._local_starts = [0, *accumulate(map(len, columns.local_types))]
        self._node_starts = [0, *accumulate(columns.node_count)]
        if not _WELL_FORMED.fullmatch(self._kinds) or self._node_starts[-1] != len(lines.nodes):
            raise Mistake("its blocks are not well formed", 0)

        parameters, _ = with_implicit_names(signature.parameters, ())
        results = list(map(lines.locals.__getitem__, compress(self._local_starts, columns.result)))
        self.labels: list[str] = list(filter(None, columns.label))
        if self._kinds[0] != LABEL:
            numbers = [int(name[1:]) for name in parameters if is_numbered(name)]
            self.labels.insert(0, f"%{max(numbers, default=-1) + 1}")

        constants = chain.from_iterable(columns.constants)
        self.constants = Pool(constants, PROVISIONAL + len(parameters))
        self.first_result = PROVISIONAL + len(parameters) + self.constants.count
        self.values = dict(zip(parameters, count(PROVISIONAL)))
        self.values.update(zip(results, count(self.first_result)))

        type_of = dict(zip(self.labels, repeat(encoding.type(types.LABEL))))
        type_of.update(zip(parameters, map(encoding.type, signature.type.parts[1:]), strict=True))
        type_of.update(zip(results, filter(None, columns.result), strict=True))
        if len(type_of) != len(self.labels) + len(parameters) + len(results):
            raise Mistake("a name is defined twice", 0)
        found_types = list(map(type_of.get, lines.locals))
        wanted_types = list(chain.from_iterable(columns.local_types))
        if found_types != wanted_types:
            raise self._first_misfit(lines.locals, found_types, wanted_types, encoding)
        result = encoding.type(signature.type.parts[0])
        for wrong in sorted(set(columns.returned) - {"", result}):
            raise _misfit("ret", wrong, result, columns.returned.index(wrong), encoding)

        numbers_by_name = dict(zip(self.labels, count())) | self.values
        self.operands = list(map(numbers_by_name.__getitem__, lines.locals))

    def _first_misfit(
        self, names: list[str], found: list[str | None], wanted: list[str], encoding: Encoding
    ) -> Mistake:
        for at, (name, actual, expected) in enumerate(zip(names, found, wanted, strict=False)):
            if actual != expected:
                return _misfit(name, actual, expected, bisect(self._local_starts, at) - 1, encoding)
        return Mistake("a local stands where none can", 0)

    def lines(self) -> Iterable[Line]:
        """A debug record follows the instruction that it stood before."""
        lines = zip(self._shapes, self._local_starts, self._node_starts, strict=False)
        if DEBUG_RECORD not in self._kinds:
            return lines
        ordered: list[Line] = []
        first_waiting = 0
        for line in lines:
            if line[0].kind == DEBUG_RECORD:
                ordered.append(line)
            elif line[0].kind in INSTRUCTION_KINDS:
                ordered.insert(first_waiting, line)
                first_waiting = len(ordered)
        return ordered


def _misfit(name: str, found: str | None, wanted: str, line: int, encoding: Encoding) -> Mistake:
    if found is None:
        return Mistake(f"`{name}` is used but not defined", line, name)
    kind = IllTyped if encoding.typed_pointers else Mistake
    return kind(f"`{name}` has the type `{found[1:61]}`, not `{wanted[1:61]}`", line, name)
