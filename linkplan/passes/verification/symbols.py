"""The rules of a symbol's header: linkage, visibility, comdats, aliases and attributes."""

from collections.abc import Iterator

from linkplan.ir.attributes import attribute_list
from linkplan.ir.constants import Aliases, pointee
from linkplan.ir.module import INTERPOSABLE_LINKAGES, Module, Symbol
from linkplan.ir.names import plain

_DECLARATION_LINKAGES = ("external", "extern_weak")
_INCOMPATIBLE_ATTRIBUTES = [
    ("noinline", "alwaysinline"),
    ("optnone", "optsize"),
    ("optnone", "minsize"),
]


class SymbolRules:
    def __init__(self, module: Module) -> None:
        self._module = module
        self._aliases = Aliases(module)

    def faults(self, symbol: Symbol) -> Iterator[str]:
        yield from _linkage_faults(symbol)
        if symbol.comdat:
            yield from self._comdat_faults(symbol)
        if symbol.kind in ("alias", "ifunc"):
            yield from self._target_faults(symbol)
        elif symbol.kind == "function":
            yield from self._function_faults(symbol)

    def _comdat_faults(self, symbol: Symbol) -> Iterator[str]:
        if symbol.comdat not in self._module.comdats:
            yield f"the module has no comdat `{symbol.comdat}`"
        if _is_only_declared(symbol):
            yield "neither a declaration nor an available_externally definition can be in a comdat"

    def _target_faults(self, symbol: Symbol) -> Iterator[str]:
        name = pointee(symbol.body)
        if name is None:
            return
        target, base = self._module.symbols[name], self._aliases.base(name)
        if base.kind == "alias" and pointee(base.body):
            yield "its aliases form a cycle"
        elif symbol.kind == "ifunc":
            if base.kind != "function" or _is_only_declared(base):
                yield f"its resolver `{plain(name)}` is not a function that is defined here"
        elif symbol.linkage == "available_externally":
            if target.linkage != symbol.linkage:
                yield f"it is available_externally, and its target `{plain(name)}` is not"
        elif _is_only_declared(target):
            yield f"its target `{plain(name)}` is not defined here"
        elif target.kind == "alias" and target.linkage in INTERPOSABLE_LINKAGES:
            yield f"its target `{plain(name)}` is an alias that another definition may replace"

    def _function_faults(self, function: Symbol) -> Iterator[str]:
        if function.is_reserved and not function.is_declaration:
            yield "an intrinsic cannot have a body"
        if function.is_declaration and "personality" in function.extras:
            yield "a declaration cannot have a personality"
        attributes = attribute_list(self._module.attribute_groups, function.attributes)
        for first, second in _INCOMPATIBLE_ATTRIBUTES:
            if first in attributes and second in attributes:
                yield f"it cannot be both `{first}` and `{second}`"
        if "optnone" in attributes and "noinline" not in attributes:
            yield "`optnone` needs `noinline`"


def _linkage_faults(symbol: Symbol) -> Iterator[str]:
    linkage = symbol.linkage
    if symbol.is_declaration and linkage not in _DECLARATION_LINKAGES:
        yield f"a declaration cannot have {linkage} linkage"
    if not symbol.is_declaration and linkage == "extern_weak":
        yield "a definition cannot have extern_weak linkage"
    if symbol.is_local and symbol.visibility in ("hidden", "protected"):
        yield f"{linkage} linkage needs default visibility"
    if symbol.dll_storage == "dllimport" and not _is_only_declared(symbol):
        yield "a definition cannot be dllimport"
    if linkage == "appending" and (symbol.kind != "variable" or symbol.type[:1] != "["):
        yield "only an array can have appending linkage"
    if linkage == "common" and (symbol.kind != "variable" or symbol.constant or symbol.comdat):
        yield "only a variable that is not constant and in no comdat can have common linkage"


def _is_only_declared(symbol: Symbol) -> bool:
    return symbol.is_declaration or symbol.linkage == "available_externally"
