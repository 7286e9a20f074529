"""Layouts of debug info records that LLVM no longer writes, rearranged into today's.

Before LLVM 5, the graph of nodes had another shape too. Where that shows, the layout is unknown.
"""

from collections.abc import Callable, Mapping

from linkplan.bitcode.reading.abbreviations import Record
from linkplan.bitcode.reading.debug_fields import Printer, Scope, bound
from linkplan.bitcode.reading.faults import Unknown
from linkplan.bitcode.reading.operands import as_signed
from linkplan.ir.tables.debug_info import NODE_KINDS
from linkplan.ir.tables.dwarf import SUBPROGRAM_FLAGS

_NAMES = {kind.code: name for name, kind in NODE_KINDS.items()}
_DISTINCT = 1
_OLD_MAIN_FLAG = 1 << 21


def old_layout(
    layout: tuple[int, int, int], current: Mapping[tuple[int, int, int], Printer]
) -> Printer | None:
    """What prints records of this code, marks and length, unless the `current` printers do."""
    code, marks, length = layout
    name = _NAMES.get(code, "")
    if name == "DISubrange" and marks < 4:
        return _subrange
    if name == "DIGlobalVariableExpression":  # LLVM 5 has null for an empty expression
        spell = current[layout]
        return lambda record, scope: spell(record, scope).replace("null)", "!DIExpression())")
    if name not in _UPGRADES or not _UPGRADES[name][0](marks, length):
        return None
    upgrade = _UPGRADES[name][1]

    def spell_upgraded(old: Record, scope: Scope) -> str:
        record = upgrade(old)
        return current[code, record[1], len(record)](record, scope)

    return spell_upgraded


def _unrotated(operand: int) -> int:
    return ~(operand >> 1) if operand & 1 else operand >> 1


def _subrange(record: Record, scope: Scope) -> str:
    _, marks, count, lower = record
    shown = bound(scope.mentions[count]) if marks & 2 else as_signed(count)
    head = "distinct " * (marks & _DISTINCT)
    return f"{head}!DISubrange(count: {shown}, lowerBound: {_unrotated(lower)})"


def _enumerator(record: Record) -> Record:
    code, marks, operand, name = record
    value = _unrotated(operand)
    return code, marks | 4, 64, name, abs(value) << 1 | (value < 0)


def _compile_unit(record: Record) -> Record:
    if record[12]:
        raise Unknown("list of subprograms in `!DICompileUnit`")
    return record[0], _DISTINCT, *record[2:]


def _subprogram(record: Record) -> Record:
    """LLVM 8 packed four fields into `spFlags`, and LLVM 9 moved one more flag there."""
    bit = {name.removeprefix("DISPFlag"): mask for name, mask in SUBPROGRAM_FLAGS.codes.items()}
    code, marks, *names_and_type = record[:8]
    if marks & 4:
        line, containing, packed, index, flags, *rest = record[8:]
    else:
        is_local, is_definition, line, containing, virtuality, index, flags, *rest = record[8:]
        packed = virtuality | is_local * bit["LocalToUnit"] | is_definition * bit["Definition"]
        packed |= rest.pop(0) * bit["Optimized"]
    if flags & _OLD_MAIN_FLAG:
        flags, packed = flags ^ _OLD_MAIN_FLAG, packed | bit["MainSubprogram"]
    marks |= 4 | bool(packed & bit["Definition"])
    return code, marks, *names_and_type, line, containing, packed, index, flags, *rest


def _global_variable(record: Record) -> Record:
    declaration, alignment = record[11:]
    return record[0], record[1] & _DISTINCT | 4, *record[2:10], declaration, 0, alignment


def _local_variable(record: Record) -> Record:
    has_tag = len(record) > 9
    return record[0], record[1] | 2, *record[2 + has_tag : 9 + has_tag]


def _without_field(index: int) -> Callable[[Record], Record]:
    return lambda record: (*record[:index], 0, *record[index:])


# For each kind: whether a record's marks and length are old, and what mends it.
_UPGRADES: dict[str, tuple[Callable[[int, int], bool], Callable[[Record], Record]]] = {
    "DIEnumerator": (lambda marks, length: marks < 4, _enumerator),
    "DICompileUnit": (lambda marks, length: True, _compile_unit),
    "DISubprogram": (lambda marks, length: marks < 4 or length < 20, _subprogram),
    "DIGlobalVariable": (lambda marks, length: marks >> 1 == 1, _global_variable),
    "DILocalVariable": (lambda marks, length: marks < 2, _local_variable),
    "DINamespace": (lambda marks, length: length == 6, lambda old: (*old[:3], old[4])),
    "DIImportedEntity": (lambda marks, length: length == 7, lambda old: (*old[:5], 0, old[6])),
    "DIModule": (lambda marks, length: length < 9, lambda old: (*old[:2], 0, *old[2:7])),
    "DITemplateValueParameter": (lambda marks, length: length == 6, _without_field(5)),
    "DIStringType": (lambda marks, length: length == 9, _without_field(6)),
}
