"""Remembers what was found sound, from one module to the next.

The modules of a program repeat each other's declarations, types and instructions. A verdict on a
text holds in any module where the names in it mean the same to the rules. So it is kept under the
text with a stand-in for each name, which has all that a rule can learn about that name:

    call void @exit(i32 %) #4       call void @<function 0 True>(i32 %) #<a hash of the group>
"""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from linkplan.ir.grammar.symbols import signature_text
from linkplan.ir.scanning.references import substitute
from linkplan.memo import Memo
from linkplan.verify.context import Context

Verdict = TypeVar("Verdict")

_MOST_VERDICTS = 1 << 16
_verdicts: dict[Hashable, Any] = {}


class Verdicts:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._dialect = context.version, context.layout.program_address_space
        self._stand_ins = Memo(self._stand_in)

    def of(self, subject: Hashable, text: str, check: Callable[[], Verdict]) -> Verdict:
        """What `check` returns, which depends only on `subject`, `text` and the names in `text`.

        It must not look into a node. Nothing is remembered if it raises.
        """
        key = subject, self._dialect, hash(substitute(text, self._stand_ins.__getitem__, "@§#"))
        try:
            verdict: Verdict = _verdicts[key]
        except KeyError:
            if len(_verdicts) >= _MOST_VERDICTS:
                _verdicts.clear()
            verdict = _verdicts[key] = check()
        return verdict

    def _stand_in(self, name: str) -> str:
        context, module = self._context, self._context.module
        if name[0] == "#":
            return f"#<{hash(module.attribute_groups.get(name))}>"
        if name[0] == "§":
            return f"{name}<{context.types.digest(name)}>"
        symbol = module.symbols.get(name)
        if symbol is None:
            return name  # a string, or a name that the check will miss too
        if symbol.is_intrinsic:
            return f"@<{hash((name, signature_text(symbol)))}>"
        return f"@<{symbol.kind} {context.address_space(symbol)} {symbol.is_declaration}>"
