"""One of the two modules, divided into symbols, which have an identity, and parts, which don't."""

from linkplan.analysis.assembly import named_in_asm
from linkplan.ir.attributes import attribute_list
from linkplan.ir.grammar.metadata import parse_node
from linkplan.ir.module import Module, Symbol
from linkplan.ir.names import is_numbered, stem, with_suffix
from linkplan.ir.scanning.instructions import local_names, rebind_locals
from linkplan.ir.scanning.references import references, substitute
from linkplan.ir.scanning.syntax import tokens
from linkplan.ir.text.writer import symbol_text


class Side:
    def __init__(self, module: Module) -> None:
        self.module = module
        by_name = named_in_asm(module, module.symbols.values())  # even a suffix matters there
        self.symbols = {
            name: s for name, s in module.symbols.items() if name in by_name or not _is_anonymous(s)
        }
        # What stands for a name in a comparison. It is the same on both sides for what matches.
        self.labels = {name: _family(symbol) for name, symbol in self.symbols.items()}
        self.labels |= {
            name: with_suffix(name, ".exactly") for name in by_name if module.symbols[name].is_local
        }
        self.part_numbers: dict[str, int] = {}

    def parts_in(self, text: str) -> list[str]:
        return [name for name in references(text) if name not in self.symbols]

    def definition(self, part: str) -> str:
        """The line that defines a part."""
        if part[0] == "@":
            return symbol_text(self.module.symbols[part]).rstrip()
        if part[0] == "#":
            attributes = sorted(attribute_list(self.module.attribute_groups, part))
            return f"attributes {part} = {{ {' '.join(attributes)} }}"
        if part[0] == "!":
            return f"{part} = {_as_compared(self.module.metadata[part])}"
        return f"{part} = type {self.module.types[part]}"

    def outline(self, text: str) -> str:
        """`text` as it is compared, with only a sigil for each part and local value."""
        text = rebind_locals(text, dict.fromkeys(local_names(text), "%"))
        return " ".join(tokens(substitute(text, self._label_or_sigil)))

    def meaning(self, text: str) -> str:
        """`text` with labels for symbols and numbers for parts."""
        return substitute(text, self._label_or_number)

    def _label_or_sigil(self, name: str) -> str:
        return name if name[0] == '"' else self.labels.get(name) or name[0]

    def _label_or_number(self, name: str) -> str:
        if name[0] == '"':
            return name
        return self.labels.get(name) or f"{name[0]}{self.part_numbers[name]}"


def _is_anonymous(symbol: Symbol) -> bool:
    """A string literal or the like, or an intrinsic that is named after a struct."""
    if symbol.is_intrinsic:
        return "s_" in symbol.name and "§" in symbol.type + symbol.parameters
    is_mergeable = symbol.linkage == "private" and symbol.constant and bool(symbol.unnamed_addr)
    return is_mergeable and not symbol.section and not symbol.comdat


def _family(symbol: Symbol) -> str:
    """Symbols of one family may be the same symbol."""
    if is_numbered(symbol.name):
        return "@unnamed"
    return stem(symbol.name) if symbol.is_local else symbol.name


def _as_compared(node: str) -> str:
    """A type with an `identifier:` is known by that, and llvm-link alone marks it `distinct`."""
    if node.startswith("distinct !DICompositeType") and " identifier: " in node:
        return node.removeprefix("distinct ")
    return _without_lists(node)


def _without_lists(text: str) -> str:
    """A compile unit leads to all of its debug info, so any change would change all its members.

    Here it stands for its file alone. It is compared in full as an entry of `!llvm.dbg.cu`.
    """
    node = parse_node(text) if "!DICompileUnit" in text else None
    if node is None or node.kind != "DICompileUnit":
        return text
    return str(node._replace(fields={"file": node.field("file") or "null"}))
