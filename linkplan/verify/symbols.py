"""The rules of a symbol's header: linkage, visibility, comdats, aliases and attributes."""

from collections.abc import Iterator

from linkplan.ir.constants import STRUCTOR_ARRAYS, USED_ARRAYS, Aliases, pointee
from linkplan.ir.grammar.attributes import MAX_ALIGNMENT, parse_attributes
from linkplan.ir.grammar.constants import is_zero, parse_constant
from linkplan.ir.grammar.symbols import parse_extras, parse_target
from linkplan.ir.module import INTERPOSABLE_LINKAGES, Symbol
from linkplan.ir.names import plain, shown
from linkplan.ir.tables.keywords import THREAD_LOCAL
from linkplan.ir.types import parse_type
from linkplan.verify.attributes import check_attributes
from linkplan.verify.context import Context, check_name
from linkplan.verify.verdicts import Verdicts

_DECLARATION_LINKAGES = ("external", "extern_weak")
_NOT_IN_MEMORY = ("void", "label", "metadata", "token", "function")
_ONLY_FOR_INTRINSICS = {"metadata", "token", "immarg", "elementtype"}


class SymbolRules:
    def __init__(self, context: Context) -> None:
        self._context, self._module = context, context.module
        self._aliases, self._verdicts = Aliases(context.module), Verdicts(context)

    def faults(self, symbol: Symbol) -> Iterator[str]:
        check_name(symbol.name)
        yield from _linkage_faults(symbol)
        yield from _placement_faults(symbol)
        if symbol.comdat:
            yield from self._comdat_faults(symbol)
        if symbol.kind in ("alias", "ifunc"):
            yield from self._target_faults(symbol)
        elif symbol.kind == "function":
            yield from self._function_faults(symbol)
        else:
            yield from _variable_faults(symbol)

    def _comdat_faults(self, symbol: Symbol) -> Iterator[str]:
        if symbol.comdat not in self._module.comdats:
            yield f"the module has no comdat `{symbol.comdat}`"
        if _is_only_declared(symbol):
            yield "neither a declaration nor an available_externally definition can be in a comdat"

    def _target_faults(self, symbol: Symbol) -> Iterator[str]:
        name = pointee(symbol.body)
        if name is None:
            if not parse_target(symbol).expression:
                yield "its target is neither a symbol nor a constant expression"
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
        if (
            function.is_declaration
            and function.extras
            and "personality" in parse_extras(function).constants
        ):
            yield "a declaration cannot have a personality"
        subject, text = (
            ("a signature", function.is_reserved),
            f"{function.type} ({function.parameters}) {function.attributes}",
        )
        yield from self._verdicts.of(subject, text, lambda: [*self._signature_faults(function)])

    def _signature_faults(self, function: Symbol) -> Iterator[str]:
        _, of_result, type, parameters = self._context.signature(function)
        attributes = parse_attributes(function.attributes)
        check_attributes(attributes, of_result, type.parts[0], parameters, self._context)
        if any(one.name == "builtin" for one in self._context.opened(attributes)):
            yield "only a call can be `builtin`"
        names = [parameter.text for parameter in parameters if parameter.text]
        if len(set(names)) < len(names):
            yield "two parameters have one name"
        words = {part.kind for part in type.parts}
        words.update(one.name for parameter in parameters for one in parameter.attributes)
        for word in () if function.is_reserved else sorted(words & _ONLY_FOR_INTRINSICS):
            yield f"only an intrinsic can have `{word}` in its signature"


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


def _placement_faults(symbol: Symbol) -> Iterator[str]:
    if symbol.alignment.bit_count() > 1 or symbol.alignment > MAX_ALIGNMENT:
        yield f"its alignment, {symbol.alignment}, is not a power of two up to 2^32"
    if (symbol.address_space or 0) >= 1 << 24:
        yield f"its address space, {symbol.address_space}, does not fit in 24 bits"
    if symbol.thread_local and symbol.thread_local not in THREAD_LOCAL:
        yield "its thread-local model is not localdynamic, initialexec or localexec"
    if symbol.dso_local and symbol.dll_storage == "dllimport":
        yield "it cannot be both dso_local and dllimport"


def _variable_faults(variable: Symbol) -> Iterator[str]:
    type = parse_type(variable.type)
    if type.kind in _NOT_IN_MEMORY:
        yield f"a variable cannot have the type `{shown(variable.type)}`"
    if variable.linkage == "common" and not is_zero(parse_constant(variable.body or "undef", type)):
        yield "a common variable must start as zero"
    is_llvm_array = variable.name in USED_ARRAYS or variable.name in STRUCTOR_ARRAYS
    if is_llvm_array and not variable.is_declaration and variable.linkage != "appending":
        yield "it must have appending linkage"


def _is_only_declared(symbol: Symbol) -> bool:
    return symbol.is_declaration or symbol.linkage == "available_externally"
