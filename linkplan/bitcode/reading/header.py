"""The module block's own records: its target, its comdats, and its symbols' names."""

from itertools import count

from linkplan.bitcode.reading.abbreviations import Record
from linkplan.bitcode.reading.faults import Malformed, Unknown, known
from linkplan.bitcode.reading.operands import characters
from linkplan.bitcode.reading.spelling import LINKAGE_NAMES, word
from linkplan.bitcode.records import ModuleCode, NameCode
from linkplan.ir.lazy import Outline
from linkplan.ir.names import escape, spell_bytes
from linkplan.ir.tables.keywords import COMDAT_KINDS

_PRINTED_ORDER = (ModuleCode.VARIABLE, ModuleCode.ALIAS, ModuleCode.IFUNC, ModuleCode.FUNCTION)
_TEXTS = (ModuleCode.TRIPLE, ModuleCode.DATALAYOUT, ModuleCode.ASM, ModuleCode.SOURCE_FILENAME)
_IGNORED = (ModuleCode.VERSION, ModuleCode.NAMES_OFFSET, ModuleCode.METADATA_COUNT, ModuleCode.HASH)
_NAMES_IN_MODULE, _NAMES_IN_STRING_TABLE = 1, 2


def has_string_table(records: list[Record]) -> bool:
    """LLVM 5 moved the names of symbols and comdats there."""
    format = next((record[1] for record in records if record[0] == ModuleCode.VERSION), None)
    if format not in (_NAMES_IN_MODULE, _NAMES_IN_STRING_TABLE, None):
        raise Unknown(f"module format {format}")
    return format != _NAMES_IN_MODULE


def with_string_table(
    records: list[Record], name_records: list[Record]
) -> tuple[list[Record], str]:
    """An older module's records as LLVM 5 would write them, and the string table for those."""
    names = {}
    for record in name_records:
        if record[0] not in (NameCode.VALUE, NameCode.FUNCTION):
            raise Unknown(f"symbol name record {record[0]}")
        names[record[1]] = characters(record[2 if record[0] == NameCode.VALUE else 3 :])
    upgraded, table, size, value_ids = [], [], 0, count()
    for record in records:
        if record[0] == ModuleCode.COMDAT:
            name, fields = characters(record[3:]), record[1:2]
        elif record[0] in _PRINTED_ORDER:
            name, fields = names.get(next(value_ids), ""), record[1:]
        else:
            upgraded.append(record)
            continue
        upgraded.append((record[0], size, len(name), *fields))
        table.append(name)
        size += len(name)
    return upgraded, "".join(table)


class Header:
    def __init__(self, records: list[Record], string_table: str) -> None:
        self._string_table = string_table
        self._texts: dict[int, str] = {}
        self.symbols: list[Record] = []  # they are the module's first values
        self.comdats: dict[str, str] = {}
        # What symbols refer to by number, with 0 for none.
        self.sections, self.collectors, self.comdat_names = [""], [""], [""]
        for record in records:
            code = record[0]
            if code in _PRINTED_ORDER:
                self.symbols.append(record)
            elif code == ModuleCode.COMDAT:
                name = spell_bytes("$", self.string(record[1], record[2]))
                self.comdats[name] = word(COMDAT_KINDS, record[3])
                self.comdat_names.append(name)
            elif code in _TEXTS:
                self._texts[code] = characters(record[1:])
            elif code in (ModuleCode.SECTION, ModuleCode.COLLECTOR):
                names = self.sections if code == ModuleCode.SECTION else self.collectors
                names.append(f'"{escape(characters(record[1:]))}"')
            elif code not in _IGNORED:
                raise Unknown(f"module record {code}")
        self.names = [""] * len(self.symbols)
        self.value_ids: dict[str, int] = {}  # in the order in which LLVM prints the symbols
        self._name_symbols()

    def text(self, code: int) -> str:
        return escape(self._texts.get(code, ""))

    def assembly(self) -> tuple[str, ...]:
        lines = self._texts.get(ModuleCode.ASM, "")
        return tuple(map(escape, lines.removesuffix("\n").split("\n"))) if lines else ()

    def string(self, offset: int, size: int) -> str:
        if offset + size > len(self._string_table):
            raise Malformed("a name lies outside the string table")
        return self._string_table[offset : offset + size]

    def defined_functions(self) -> dict[int, int]:
        """The type id of each, by its value id, in the order of their blocks."""
        return {
            value_id: record[3]
            for value_id, record in enumerate(self.symbols)
            if record[0] == ModuleCode.FUNCTION and not record[5]
        }

    def outlines(self) -> dict[str, Outline]:
        outlines: dict[str, Outline] = {}
        for name, value_id in self.value_ids.items():
            record = self.symbols[value_id]
            code, linkage = record[0], known(LINKAGE_NAMES, record[6], "linkage")
            if code == ModuleCode.FUNCTION:
                outlines[name] = "function", linkage, self.comdat_names[record[15]], not record[5]
            elif code == ModuleCode.VARIABLE:
                comdat = self.comdat_names[record[14]] if len(record) > 14 else ""
                outlines[name] = "variable", linkage, comdat, record[5] != 0
            else:
                outlines[name] = "alias" if code == ModuleCode.ALIAS else "ifunc", linkage, "", True
        return outlines

    def _name_symbols(self) -> None:
        unnamed = count()
        for code in _PRINTED_ORDER:
            for value_id, record in enumerate(self.symbols):
                if record[0] == code:
                    raw = self.string(record[1], record[2])
                    name = spell_bytes("@", raw) if raw else f"@{next(unnamed)}"
                    self.names[value_id] = name
                    self.value_ids[name] = value_id
        if len(self.value_ids) != len(self.symbols):
            raise Malformed("two symbols have one name")
