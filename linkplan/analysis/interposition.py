"""Whether the definition in a module is the one that the program will use."""

from linkplan.ir.metadata.flags import integer_flag
from linkplan.ir.module import INTERPOSABLE_LINKAGES, Module, Symbol


class Interposition:
    def __init__(self, module: Module) -> None:
        self._is_semantic = bool(integer_flag(module, '!"SemanticInterposition"'))

    def why_replaceable(self, symbol: Symbol) -> str:
        """Why a different definition may take its place, or "" if none may."""
        if symbol.linkage in INTERPOSABLE_LINKAGES:
            return f"is `{symbol.linkage}`, so another definition may replace it"
        if self._is_semantic and not (symbol.dso_local or symbol.is_implicitly_dso_local):
            return "is not `dso_local`, and the module allows semantic interposition"
        return ""
