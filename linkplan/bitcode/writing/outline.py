"""A function as a list of shapes, with a number for each of its values and blocks.

All is done on whole lists, which spares a Python step for each line.
"""

from collections.abc import Iterable
from itertools import chain, count

from linkplan.bitcode.writing.pools import Pool
from linkplan.bitcode.writing.shapes import Shape, Shapes
from linkplan.bitcode.writing.tokens import PROVISIONAL
from linkplan.ir.cursor import Mistake
from linkplan.verify.bodies import Body
from linkplan.verify.lines import DEBUG_RECORD, LABEL, CheckedLine

# With the places of its first local and its first node.
Line = tuple[CheckedLine, Shape, int, int]


class Outline:
    def __init__(self, body: Body, known: Shapes) -> None:
        self._body, self.labels, self.nodes = body, body.labels, body.nodes
        self._shapes: list[Shape] = []
        try:
            self._shapes += map(known.__getitem__, body.columns.text)
        except Mistake as mistake:
            mistake.offset = body.offset(len(self._shapes))
            raise

        constants = chain.from_iterable([shape.constants for shape in self._shapes])
        self.constants = Pool(constants, PROVISIONAL + len(body.parameters))
        self.first_result = PROVISIONAL + len(body.parameters) + self.constants.count
        self.values = dict(zip(body.parameters, count(PROVISIONAL)))
        self.values.update(zip(body.results, count(self.first_result)))
        numbers_by_name = dict(zip(self.labels, count())) | self.values
        self.operands = list(map(numbers_by_name.__getitem__, body.locals))

    def lines(self) -> Iterable[Line]:
        """A debug record follows the instruction that it stood before."""
        body = self._body
        lines = zip(body.lines, self._shapes, body.local_starts, body.node_starts, strict=False)
        if DEBUG_RECORD not in body.kinds:
            return lines
        ordered: list[Line] = []
        first_waiting = 0
        for line in lines:
            if line[0].kind == DEBUG_RECORD:
                ordered.append(line)
            elif line[0].kind != LABEL:
                ordered.insert(first_waiting, line)
                first_waiting = len(ordered)
        return ordered
