"""`function-sections` and `data-sections` for some of a module's symbols.

LLVM has only flags that cover a whole module. So a symbol carries a marker, a string attribute
that links and `opt` leave alone, and gets its section when it is written, after every rename.
A name given earlier would go stale, block constant merging, or promise `.bss` to a variable that
`opt` then gives a value. The names are those that llc's own flags would give.
"""

from dataclasses import replace
from typing import NamedTuple

from linkplan.ir.attributes import AttributeGroups, attribute_key, attribute_list
from linkplan.ir.data_layout import DataLayout
from linkplan.ir.grammar.constants import is_zero, parse_constant
from linkplan.ir.metadata.nodes import operands_of
from linkplan.ir.module import Module, Symbol, TopLevel
from linkplan.ir.names import is_numbered
from linkplan.ir.scanning.references import references
from linkplan.ir.types import parse_type
from linkplan.regexes import regex
from linkplan.target.triple import object_format

FUNCTION_MARKER = '"linkplan-function-sections"'
DATA_MARKER = '"linkplan-data-sections"'

_MARKERS = {"function": FUNCTION_MARKER, "variable": DATA_MARKER}
_LLC_FLAGS = {"function": "-function-sections", "variable": "-data-sections"}
# With these attributes, llc still decides which kind of data a variable is.
_DATA_SECTIONS = {"bss": "bss", "data": "data", "rodata": "rodata", "relro": "data.rel.ro"}
_MERGEABLE_SIZES = (4, 8, 16, 32)
_SECTION_PREFIX = regex(r"!section_prefix (![0-9]+)")
_NO_EFFECT = {
    "Mach-O": "Mach-O's linker already strips dead code symbol by symbol, with -dead_strip",
    "Wasm": "WebAssembly already gives each function and variable a section of its own",
}


class Sectioned(NamedTuple):
    module: Module
    llc_flags: tuple[str, ...] = ()


def why_no_sections(triple: str) -> str:
    """Why the markers change nothing for this target; "" if they work."""
    name = object_format(triple)
    if name in ("ELF", "COFF"):
        return ""
    return _NO_EFFECT.get(name, f"sections are assigned only for ELF and COFF, and this is {name}")


def has_section_markers(module: TopLevel) -> bool:
    lists = _attribute_lists(module).values()
    return any(marker in listed for listed in lists for marker in _MARKERS.values())


def _attribute_lists(module: TopLevel) -> dict[str, list[str]]:
    texts = {symbol.attributes for symbol in module.symbols.values()}
    return {text: attribute_list(module.attribute_groups, text) for text in texts}


def assign_sections(module: Module, *, for_llc: bool = False) -> Sectioned:
    """The module to write, without markers. If llc compiles it, llc must get the flags."""
    if not has_section_markers(module):
        return Sectioned(module)
    lists = _attribute_lists(module)
    name = object_format(module.triple)
    placer = _Placer(module, for_llc)
    flags = []
    for kind, marker in _MARKERS.items():
        symbols = [symbol for symbol in module.symbols.values() if symbol.kind == kind]
        marked = [symbol for symbol in symbols if marker in lists[symbol.attributes]]
        # If all are marked, llc's flag does the work. Private ones don't count: passes add
        # tables and strings, which nobody had the chance to mark.
        is_whole = for_llc and not any(
            _can_be_placed(symbol) and symbol.linkage != "private"
            for symbol in symbols
            if marker not in lists[symbol.attributes]
        )
        if marked and is_whole:
            flags.append(_LLC_FLAGS[kind])
        for symbol in marked:
            attributes = [item for item in lists[symbol.attributes] if item != marker]
            placer.place(symbol, attributes, "" if is_whole or not _can_be_placed(symbol) else name)
    return Sectioned(placer.finish(), tuple(flags))


def _can_be_placed(symbol: Symbol) -> bool:
    has_its_place = symbol.section or symbol.is_reserved or symbol.linkage == "common"
    return symbol.is_emitted and not has_its_place


def _needs_no_bytes(variable: Symbol) -> bool:
    initializer = parse_constant(variable.body, parse_type(variable.type))
    is_blank = is_zero(initializer) or initializer.kind in ("undef", "poison")
    return is_blank and not variable.constant


class _Placer:
    def __init__(self, module: Module, for_llc: bool) -> None:
        self._module = module
        self._for_llc = for_llc
        self._symbols = dict(module.symbols)
        self._comdats = dict(module.comdats)
        self._groups = AttributeGroups(module.attribute_groups)
        self._layout = DataLayout(module.datalayout, module.types)

    def place(self, symbol: Symbol, attributes: list[str], object_format: str) -> None:
        """`attributes` are its own, less the marker. Without a format, it only loses that."""
        if object_format == "COFF":  # its linker discards comdats, not sections
            symbol = self._in_own_comdat(symbol)
        elif object_format == "ELF" and symbol.kind == "function":
            symbol = self._elf_function(symbol, attributes)
        elif object_format == "ELF" and symbol.thread_local:  # the attributes don't cover these
            kind = "tbss" if _needs_no_bytes(symbol) else "tdata"
            symbol = symbol._replace(section=_section(kind, symbol))
        elif object_format == "ELF" and not self._is_mergeable(symbol):
            attributes = [*attributes, *_data_attributes(symbol, attributes)]
        self._symbols[symbol.name] = symbol._replace(attributes=self._groups.add(attributes))

    def finish(self) -> Module:
        groups = self._groups.groups
        return replace(
            self._module, symbols=self._symbols, comdats=self._comdats, attribute_groups=groups
        )

    def _elf_function(self, function: Symbol, attributes: list[str]) -> Symbol:
        if '"implicit-section-name"' in map(attribute_key, attributes):  # #pragma clang section
            return function
        prefix = ".hot" if "hot" in attributes else ".unlikely" if "cold" in attributes else ""
        if not prefix and (profiled := _SECTION_PREFIX.search(function.attachments)):
            prefix = "." + operands_of(self._module.metadata, profiled[1])[-1][2:-1].lstrip(".")
        # A jump table in the shared `.rodata` would keep its function alive. One in a comdat has
        # a section of its own.
        if self._for_llc and "switch " in function.body:
            function = self._in_own_comdat(function)
        return function._replace(section=_section(f"text{prefix}", function))

    def _in_own_comdat(self, symbol: Symbol) -> Symbol:
        comdat = f"${symbol.name[1:]}"
        is_free = not symbol.comdat and comdat not in self._comdats and not is_numbered(comdat)
        if not is_free or symbol.linkage not in ("external", "internal"):
            return symbol
        self._comdats[comdat] = "nodeduplicate"
        return symbol._replace(comdat=comdat)

    def _is_mergeable(self, variable: Symbol) -> bool:
        """Strings and small constants stay where the system's linker merges equal ones."""
        may_be_shared = variable.constant and variable.unnamed_addr == "unnamed_addr"
        if not may_be_shared or references(variable.body, "@"):
            return False
        return _is_string(variable) or self._layout.size(variable.type) in _MERGEABLE_SIZES


def _is_string(variable: Symbol) -> bool:
    parsed, body = parse_type(variable.type), variable.body
    if parsed.kind != "array" or parsed.parts[0].text not in ("i8", "i16", "i32"):
        return False
    if body.startswith('c"'):
        characters = body.replace("\\\\", "/")
        return characters.endswith('\\00"') and characters.count("\\00") == 1
    if body == "zeroinitializer":
        return parsed.length == 1
    return body.endswith(" 0]") and " 0," not in body


def _data_attributes(variable: Symbol, present: list[str]) -> list[str]:
    large = "l" if 'code_model "large"' in variable.extras else ""
    wanted = {f'"{kind}-section"': large + prefix for kind, prefix in _DATA_SECTIONS.items()}
    named = set(map(attribute_key, present))
    return [f"{key}={_section(wanted[key], variable)}" for key in wanted if key not in named]


def _section(prefix: str, symbol: Symbol) -> str:
    name = symbol.name[1:].strip('"')
    if is_numbered(symbol.name):
        name = f"__unnamed_{int(name) + 1}"
    if name.startswith("\\01"):  # asks for no mangling
        return f'".{prefix}.{name[3:]}"'
    return f'".{prefix}.{".L" if symbol.linkage == "private" else ""}{name}"'
