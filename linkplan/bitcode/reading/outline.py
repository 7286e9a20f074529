"""A first pass over a function, which names every value and block before any is mentioned."""

from collections.abc import Iterable
from itertools import count

from linkplan.bitcode.layouts import signature_index
from linkplan.bitcode.reading.abbreviations import Record
from linkplan.bitcode.reading.faults import Malformed, Unknown
from linkplan.bitcode.reading.operands import characters
from linkplan.bitcode.records import CallFlag, FunctionCode, NameCode
from linkplan.ir.names import spell_bytes
from linkplan.ir.tables import opcodes
from linkplan.ir.types import Type


def _records(names: Iterable[str]) -> frozenset[int]:
    return frozenset(opcodes.OPCODES[name].record for name in names)


_DEBUG_RECORDS = _records(opcodes.DEBUG_RECORDS) | {FunctionCode.DBG_PLAIN_VALUE}
_TERMINATORS = _records(opcodes.TERMINATORS & opcodes.WITHOUT_RESULT)
TERMINATORS = _records(opcodes.TERMINATORS)
_WITHOUT_RESULT = _records(opcodes.WITHOUT_RESULT - opcodes.TERMINATORS - opcodes.DEBUG_RECORDS) | {
    FunctionCode.STORE_ATOMIC
}
_WITH_RESULT = _records(
    opcodes.OPCODES.keys() - opcodes.WITHOUT_RESULT - opcodes.TERMINATORS - opcodes.CALLS
) | {FunctionCode.LOAD_ATOMIC, FunctionCode.UNTYPED_ATOMICRMW}


class LocalNames:
    """The names that a function's values and blocks were given, and numbers for the others."""

    def __init__(self, records: Iterable[Record], first_argument: int, arguments: int) -> None:
        self.of_values: dict[int, str] = {}
        self.of_blocks: dict[int, str] = {}
        for record in records:
            if record[0] not in (NameCode.VALUE, NameCode.BLOCK):
                raise Unknown(f"value name record {record[0]}")
            names = self.of_values if record[0] == NameCode.VALUE else self.of_blocks
            names[record[1]] = spell_bytes("%", characters(record[2:]))
        self.numbers = count()
        self.arguments = [
            self.of_values.get(value_id) or f"%{next(self.numbers)}"
            for value_id in range(first_argument, first_argument + arguments)
        ]


class Outline:
    """Instructions are counted from 0. What rides on one is kept apart, with that number."""

    def __init__(
        self, records: list[Record], types: list[Type], names: LocalNames, first_result: int
    ) -> None:
        self.first_result = first_result
        self.is_entry_named = 0 in names.of_blocks
        self.instructions: list[Record] = []
        self.results: list[str] = []  # the names of values from `first_result` on
        self.labels: list[str] = []
        self.block_starts = [0]
        self.locations: list[tuple[int, Record]] = []
        # These two also hold the id that their operands are relative to.
        self.bundles: list[tuple[int, int, Record]] = []
        self.debug_records: list[tuple[int, int, Record]] = []

        instructions, results, labels = self.instructions, self.results, self.labels
        locations = self.locations
        value_names, block_names, number = names.of_values, names.of_blocks, next(names.numbers)
        labels.append(block_names.get(0) or f"%{number}")
        number += 0 not in block_names
        for record in records:
            code = record[0]
            if code in _WITH_RESULT:
                if not value_names:  # by far the commonest case
                    instructions.append(record)
                    results.append(f"%{number}")
                    number += 1
                    continue
                has_result, ends_block = True, False
            elif code in _TERMINATORS:
                has_result, ends_block = False, True
            elif code == FunctionCode.LOCATION:
                locations.append((len(instructions) - 1, record))
                continue
            elif code == FunctionCode.CALL:
                signature = types[record[4] if record[2] & CallFlag.FAST_MATH else record[3]]
                has_result, ends_block = signature.parts[0].kind != "void", False
            elif code in _DEBUG_RECORDS:
                next_id = first_result + len(results)
                self.debug_records.append((len(instructions) - 1, next_id, record))
                continue
            elif code in _WITHOUT_RESULT:
                has_result = ends_block = False
            elif code in (FunctionCode.INVOKE, FunctionCode.CALLBR):
                signature = types[record[signature_index(record)]]
                has_result, ends_block = signature.parts[0].kind != "void", True
            elif code == FunctionCode.CATCHSWITCH:
                has_result = ends_block = True
            else:
                self._set_aside(record)
                continue
            instructions.append(record)
            if has_result:
                if value_names and (name := value_names.get(first_result + len(results))):
                    results.append(name)
                else:
                    results.append(f"%{number}")
                    number += 1
            if ends_block:
                self.block_starts.append(len(instructions))
                if block_names and (name := block_names.get(len(labels))):
                    labels.append(name)
                else:
                    labels.append(f"%{number}")
                    number += 1
        labels.pop()  # no block follows the last terminator
        if self.block_starts.pop() != len(instructions) or not labels:
            raise Malformed("a function ends in the middle of a block")
        if records[0] != (FunctionCode.DECLARE_BLOCKS, len(labels)):
            raise Malformed("a function does not have as many blocks as it says")

    def _set_aside(self, record: Record) -> None:
        code, following = record[0], len(self.instructions)
        if code == FunctionCode.SAME_LOCATION:
            self.locations.append((following - 1, self.locations[-1][1]))
        elif code == FunctionCode.BUNDLE:
            self.bundles.append((following, self.first_result + len(self.results), record))
        elif code not in (FunctionCode.DECLARE_BLOCKS, FunctionCode.BLOCKADDRESS_USERS):
            raise Unknown(f"instruction record {code}")
