"""Types. A module keeps them as text, and `parse_type` parses one when its parts matter."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import lru_cache

from linkplan.diagnostics import failure
from linkplan.ir.cursor import Cursor, Mistake
from linkplan.ir.names import TYPE_SIGIL, shown
from linkplan.ir.scanning.syntax import MAX_NESTING
from linkplan.ir.tables.keywords import FLOAT_WIDTHS, WORD_TYPES

OPAQUE = "opaque"
MAX_INTEGER_WIDTH = 1 << 23


@dataclass(eq=False, repr=False, slots=True)
class Type:
    """One level of a type. Two are equal if LLVM prints them alike.

    `kind` is integer, float, pointer, array, vector, struct, named, function or target, and for
    any other its keyword: void, label, metadata, token. `parts` are a struct's members, an array's
    or vector's element, a typed pointer's pointee, a function's result and then its parameters, or
    the types among a target type's arguments. Text gives a `named` struct, whose body is the
    module's; bitcode gives a `struct` with the same text.
    """

    kind: str
    text: str
    parts: Sequence["Type"] = ()
    _: KW_ONLY
    width: int = 0  # of an integer or a float, in bits
    length: int = 0  # of an array or a vector
    address_space: int = 0
    is_packed: bool = False
    is_scalable: bool = False
    is_variadic: bool = False

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Type) and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)

    def __repr__(self) -> str:
        return f"<Type {self.text}>"

    def __str__(self) -> str:
        return self.text

    @property
    def scalar(self) -> "Type":
        """A vector's element, and any other type itself."""
        return self.parts[0] if self.kind == "vector" else self

    @property
    def result_and_parameters(self) -> tuple[str, str]:
        """For the function type `i32 (ptr, ...)`, these are `i32` and `ptr, ...`."""
        result = self.parts[0].text
        return result, self.text[len(result) + 2 : -1]

    def with_scalar(self, element: "Type") -> "Type":
        """`element`, or a vector of it with as many lanes as this type has."""
        return vector(element, self.length, self.is_scalable) if self.kind == "vector" else element

    def opened(self, structs: Mapping[str, str]) -> "Type":
        """A named struct's body, unless it is opaque. Any other type stays as it is."""
        body = structs.get(self.text, OPAQUE) if self.kind == "named" else OPAQUE
        return self if body == OPAQUE else parse_type(body)


def integer(width: int) -> Type:
    return Type("integer", f"i{width}", width=width)


def pointer(address_space: int = 0, pointee: Type | None = None) -> Type:
    """A pointer type, which is opaque if it has no `pointee`."""
    if pointee is None:
        text = pointer_to("", address_space, typed=False)
        return Type("pointer", text, address_space=address_space)
    text = pointer_to(pointee.text, address_space, typed=True)
    return Type("pointer", text, (pointee,), address_space=address_space)


def array(element: Type, length: int) -> Type:
    return Type("array", f"[{length} x {element.text}]", (element,), length=length)


def vector(element: Type, length: int, is_scalable: bool = False) -> Type:
    text = f"<{'vscale x ' * is_scalable}{length} x {element.text}>"
    return Type("vector", text, (element,), length=length, is_scalable=is_scalable)


def struct(members: Sequence[Type], is_packed: bool = False) -> Type:
    text = braced(", ".join([member.text for member in members]), is_packed)
    return Type("struct", text, members, is_packed=is_packed)


def function(result: Type, parameters: Sequence[Type], is_variadic: bool = False) -> Type:
    listed = ", ".join([parameter.text for parameter in parameters] + ["..."] * is_variadic)
    text = f"{result.text} ({listed})"
    return Type("function", text, (result, *parameters), is_variadic=is_variadic)


def target(name: str, types: Sequence[Type], numbers: Sequence[int]) -> Type:
    """`name` is escaped, and without its quotes."""
    listed = ", ".join([f'"{name}"', *(type.text for type in types), *map(str, numbers)])
    return Type("target", f"target({listed})", types)


def braced(members: str, is_packed: bool) -> str:
    """A struct type or a struct constant, from the list of its members."""
    text = f"{{ {members} }}" if members else "{}"
    return f"<{text}>" if is_packed else text


def pointer_to(pointee: str, address_space: int, *, typed: bool) -> str:
    space = f" addrspace({address_space})" if address_space else ""
    return f"{pointee}{space}*" if typed else f"ptr{space}"


ONE_WORD_TYPES = {
    **{name: Type(name, name) for name in WORD_TYPES.words},
    **{name: Type("float", name, width=width) for name, width in FLOAT_WIDTHS.items()},
    **{f"i{width}": integer(width) for width in (1, 8, 16, 32, 64)},
    "ptr": pointer(),
}
VOID, LABEL, METADATA, TOKEN, BOOLEAN, POINTER = (
    ONE_WORD_TYPES[name] for name in ("void", "label", "metadata", "token", "i1", "ptr")
)
_SUFFIXES = frozenset({"*", "addrspace", "("})


@lru_cache(maxsize=1 << 15)
def parse_type(text: str) -> Type:
    cursor = Cursor(text)
    try:
        parsed = read_type(cursor)
        cursor.finish()
    except Mistake:
        raise failure("invalid-ir", f"`{shown(text)[:80]}` is not a type") from None
    return parsed


def starts_type(token: str) -> bool:
    return (
        token in ONE_WORD_TYPES
        or token in ("[", "{", "<", "target")
        or (token[:1] == TYPE_SIGIL and len(token) > 1)
        or (token[:1] == "i" and token[1:].isdecimal())
    )


def read_type(cursor: Cursor) -> Type:
    if type := ONE_WORD_TYPES.get(cursor.token):
        cursor.take()
        if type is POINTER and cursor.token == "addrspace":
            type = pointer(read_address_space(cursor))
    elif cursor.token[:1] == TYPE_SIGIL and len(cursor.token) > 1:
        type = Type("named", cursor.take())
    else:
        type = _read_base(cursor)
    suffixes = 0
    while cursor.token in _SUFFIXES:
        if (suffixes := suffixes + 1) >= MAX_NESTING:
            raise failure("limit-exceeded", f"a type is nested more than {MAX_NESTING} deep")
        if cursor.accept("*"):  # most of the types in an older module
            type = Type("pointer", f"{type.text}*", (type,))
        elif cursor.accept("("):
            type = _read_function(cursor, type)
        else:
            space = read_address_space(cursor)
            cursor.expect("*")
            type = pointer(space, type)
    return type


def read_address_space(cursor: Cursor) -> int:
    """Reads `addrspace(N)`, or returns 0 if none comes next."""
    if not cursor.accept("addrspace"):
        return 0
    cursor.expect("(")
    space = cursor.number("an address space", bits=24)
    cursor.expect(")")
    return space


def _read_base(cursor: Cursor) -> Type:
    if not starts_type(cursor.token):
        cursor.expected("a type")
    offset, token = cursor.offset, cursor.take()
    if token[0] == "i":
        if len(token) > 20 or not 0 < int(token[1:]) <= MAX_INTEGER_WIDTH:
            raise Mistake(f"an integer has from 1 to {MAX_INTEGER_WIDTH} bits", offset)
        return integer(int(token[1:]))
    if token == "target":
        return _read_target(cursor)
    if token == "{" or (token == "<" and cursor.accept("{")):
        members = [read_type(cursor) for _ in cursor.items("}")]
        if token == "<":
            cursor.expect(">")
        return struct(members, is_packed=token == "<")
    cursor.descend()
    is_scalable = token == "<" and cursor.accept("vscale")
    if is_scalable:
        cursor.expect("x")
    length = cursor.number("a length")
    cursor.expect("x")
    element = read_type(cursor)
    cursor.expect("]" if token == "[" else ">")
    cursor.ascend()
    return array(element, length) if token == "[" else vector(element, length, is_scalable)


def _read_function(cursor: Cursor, result: Type) -> Type:
    parameters, is_variadic = [], False
    for _ in cursor.items(")"):
        if is_variadic:
            cursor.expected("nothing after `...`")
        if not (is_variadic := cursor.accept("...")):
            parameters.append(read_type(cursor))
    return function(result, parameters, is_variadic)


def _read_target(cursor: Cursor) -> Type:
    cursor.expect("(")
    name, types, numbers = None, list[Type](), list[int]()
    for _ in cursor.items(")"):
        if name is None:
            name = cursor.string("the name of a target type")
        elif numbers or cursor.token.isdecimal():
            numbers.append(cursor.number("a number", bits=32))
        else:
            types.append(read_type(cursor))
    if name is None:
        cursor.expected("the name of a target type")
    return target(name, types, numbers)
