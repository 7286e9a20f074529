"""Reads the few constants that a link looks into: LLVM's own arrays, and pointers to symbols."""

from linkplan.diagnostics import failure
from linkplan.ir.grammar.constants import parse_constant
from linkplan.ir.module import Symbol, TopLevel
from linkplan.ir.names import plain, unescape
from linkplan.ir.scanning.references import references
from linkplan.ir.types import parse_type

USED_ARRAYS = ("@llvm.used", "@llvm.compiler.used")
STRUCTOR_ARRAYS = ("@llvm.global_ctors", "@llvm.global_dtors")

_MAX_UNSPELLED_ELEMENTS = 1_000_000


def element_type(array: Symbol) -> str:
    parsed = parse_type(array.type)
    if array.kind != "variable" or parsed.kind != "array":
        message = f"`{plain(array.name)}` must be a variable of an array type"
        raise failure("invalid-ir", message, array.origin)
    return parsed.parts[0].text


def array_elements(array: Symbol) -> list[str]:
    """The elements of an array variable's initializer, each with its type."""
    body, element = array.body, element_type(array)
    if body.startswith("["):
        return list(map(str, parse_constant(body, parse_type(array.type)).parts))
    if body.startswith('c"'):
        return [f"i8 {ord(byte)}" for byte in unescape(body[2:-1])]
    length = parse_type(array.type).length if body else 0
    if length > _MAX_UNSPELLED_ELEMENTS:
        message = f"`{plain(array.name)}` has more than {_MAX_UNSPELLED_ELEMENTS:,} elements"
        raise failure("limit-exceeded", message, array.origin)
    return [f"{element} {body}"] * length


def with_elements(array: Symbol, elements: list[str]) -> Symbol:
    array_type = f"[{len(elements)} x {element_type(array)}]"
    content = f"[{', '.join(elements)}]" if elements else "zeroinitializer"
    return array._replace(type=array_type, content=content)


def struct_fields(element: str) -> list[str]:
    """The fields of `{ i32, ptr } { i32 1, ptr @f }`; none if they are not spelled out."""
    return list(map(str, parse_constant(element).parts))


def pointee(constant: str) -> str | None:
    """The symbol that a constant points at or into, seen through casts."""
    return next(iter(references(constant, "@")), None)


def used_symbols(module: TopLevel) -> set[str]:
    """What `llvm.used` and `llvm.compiler.used` list, and so what must be left alone."""
    arrays = (module.symbols[name] for name in USED_ARRAYS if name in module.symbols)
    return {name for array in arrays for name in references(array.body, "@")}


class Aliases:
    """Finds what is behind a module's aliases, following each link of a chain only once."""

    def __init__(self, module: TopLevel) -> None:
        self._symbols = module.symbols
        self._bases: dict[str, Symbol] = {}

    def base(self, name: str) -> Symbol:
        """The function or variable that `name` stands for; an alias if the chain leads to none."""
        chain = []
        while name not in self._bases:
            symbol = self._bases[name] = self._symbols[name]
            chain.append(name)
            name = (pointee(symbol.body) if symbol.kind == "alias" else None) or name
        self._bases.update(dict.fromkeys(chain, self._bases[name]))
        return self._bases[name]

    def target(self, alias: Symbol) -> Symbol:
        """The function or variable that an alias or an ifunc finally points at."""
        return self.base(pointee(alias.body) or alias.name)
