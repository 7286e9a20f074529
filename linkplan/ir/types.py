"""Types. They are kept as text; `parse_type` opens one when its parts matter."""

import re
from functools import lru_cache
from typing import Literal, NamedTuple

from linkplan.diagnostics import failure
from linkplan.ir.names import NAME, STRING, shown
from linkplan.ir.syntax import MAX_NESTING, bracket_end, split_commas, tokens

OPAQUE = "opaque"
OPAQUE_POINTERS_SINCE = 15  # the version of LLVM

_SIMPLE = (
    r"(?:i\d+|ptr|void|half|bfloat|float|double|fp128|x86_fp80|ppc_fp128|x86_mmx|x86_amx"
    r"|label|token|metadata)(?![-\w$.])"
)
_LEAF = re.compile(rf"§{NAME}|{_SIMPLE}")
_SUFFIX = re.compile(r"\s*(?:\*|addrspace\s*\([^)]*\)|(?=\())")
_TYPE_START = re.compile(rf"{STRING}|\(|(?<![-\w$.%@])(?:{_SIMPLE}|target\b)|[§[{{<]")
_PLAIN_TYPE = rf"(?:§{NAME}|{_SIMPLE})\**+(?! *(?:[(*]|addrspace))"
_HAS_SPACED_TYPE = re.compile(r'[([{<"]| \*|\*[^*, ]|[^ ]%|, ?(?:,|$)')
_LEADING_PLAIN_TYPE = re.compile(_PLAIN_TYPE)


class Type(NamedTuple):
    """One level of a type.

    `parts` are a struct's members, an array's or vector's element, a typed pointer's pointee, or a
    function's result and then its parameters. `number` is a length, or a pointer's address space.
    `flag` means packed, scalable or variadic.
    """

    kind: Literal["simple", "named", "pointer", "array", "vector", "struct", "function", "target"]
    text: str  # the whole type, spelled as LLVM prints it
    parts: tuple["Type", ...] = ()
    number: int = 0
    flag: bool = False

    @property
    def result_and_parameters(self) -> tuple[str, str]:
        """Of a function type: `i32 (ptr, ...)` has `i32` and `ptr, ...`."""
        result = self.parts[0].text
        return result, self.text[len(result) + 2 : -1]


def type_end(text: str, start: int = 0) -> int:
    """The index just past the type that begins at `start`, or -1 if none does."""
    if found := _LEADING_PLAIN_TYPE.match(text, start):
        return found.end()
    if found := _LEAF.match(text, start):
        end = found.end()
    elif text.startswith(("[", "{", "<", "target(", "target ("), start):
        end = bracket_end(text, start)
    else:
        return -1
    while end > 0 and (suffix := _SUFFIX.match(text, end)):
        end = suffix.end() if suffix[0].strip() else bracket_end(text, suffix.end())
    return end


def split_type(text: str) -> tuple[str, str]:
    """`i32 noundef %x` as `i32` and `noundef %x`. The type is "" if `text` starts with none."""
    end = max(type_end(text), 0)
    return text[:end], text[end:].lstrip()


def type_start(text: str) -> int:
    """Where the type begins, after keywords and attributes as in `fastcc range(i8 0, 2) i8`."""
    position = 0
    while position >= 0 and (found := _TYPE_START.search(text, position)):
        if found[0] == "(":
            position = bracket_end(text, found.start())
        elif found[0][0] == '"':
            position = found.end()
        else:
            return found.start()
    return -1


@lru_cache(maxsize=1 << 15)
def function_type(result: str, parameters: str) -> str:
    """The type of a function with this header text, attributes and names left out."""
    if _HAS_SPACED_TYPE.search(parameters):
        listed = ", ".join(split_type(item)[0] or item for item in split_commas(parameters))
    else:
        listed = ", ".join([item.split(None, 1)[0] for item in parameters.split(",") if item])
    return f"{result[type_start(result) :]} ({listed})"


def pointer_to(pointee: str, address_space: int, *, typed: bool) -> str:
    space = f" addrspace({address_space})" if address_space else ""
    return f"{pointee}{space}*" if typed else f"ptr{space}"


@lru_cache(maxsize=1 << 15)
def parse_type(text: str) -> Type:
    parser = _Parser(text)
    parsed = parser.type(0)
    parser.expect("")
    return parsed


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        self._ahead = ["", *reversed(tokens(text))]

    def type(self, depth: int) -> Type:
        parsed = self._base(self._deeper(depth))
        while self._ahead[-1] in ("*", "addrspace", "("):
            depth = self._deeper(depth)
            if self._accept("("):
                parsed = self._function(parsed, depth)
            else:
                space = self._address_space()
                self.expect("*")
                text = pointer_to(parsed.text, space, typed=True)
                parsed = Type("pointer", text, (parsed,), space)
        return parsed

    def expect(self, token: str) -> None:
        if not self._accept(token):
            raise self._malformed()

    def _base(self, depth: int) -> Type:
        token = self._next()
        if token == "ptr":
            space = self._address_space()
            return Type("pointer", pointer_to("", space, typed=False), number=space)
        if token == "{":
            return self._struct(depth, packed=False)
        if token == "<" and self._accept("{"):
            return self._struct(depth, packed=True)
        if token in ("[", "<"):
            return self._sequence(token, depth)
        if token == "target":
            return self._target(depth)
        if not _LEAF.fullmatch(token):
            raise self._malformed()
        return Type("named" if token[0] == "§" else "simple", token)

    def _struct(self, depth: int, *, packed: bool) -> Type:
        members = self._list("}", depth)
        text = f"{{ {', '.join(member.text for member in members)} }}" if members else "{}"
        if packed:
            self.expect(">")
        return Type("struct", f"<{text}>" if packed else text, members, flag=packed)

    def _sequence(self, bracket: str, depth: int) -> Type:
        scalable = self._accept("vscale") and self._accept("x")
        length = self._number()
        self.expect("x")
        element = self.type(depth)
        inside = f"{'vscale x ' * scalable}{length} x {element.text}"
        if bracket == "[":
            self.expect("]")
            return Type("array", f"[{inside}]", (element,), length)
        self.expect(">")
        return Type("vector", f"<{inside}>", (element,), length, scalable)

    def _function(self, result: Type, depth: int) -> Type:
        listed = self._list(")", depth)
        text = f"{result.text} ({', '.join(item.text for item in listed)})"
        fixed = tuple(item for item in listed if item.text != "...")
        return Type("function", text, (result, *fixed), flag=len(fixed) < len(listed))

    def _target(self, depth: int) -> Type:
        self.expect("(")
        listed = self._list(")", depth)
        return Type("target", f"target({', '.join(item.text for item in listed)})", listed)

    def _list(self, closing: str, depth: int) -> tuple[Type, ...]:
        items: list[Type] = []
        while not self._accept(closing):
            if items:
                self.expect(",")
            ahead = self._ahead[-1]
            is_literal = closing == ")" and (ahead == "..." or ahead[:1] == '"' or ahead.isdigit())
            items.append(Type("simple", self._next()) if is_literal else self.type(depth))
        return tuple(items)

    def _address_space(self) -> int:
        if not self._accept("addrspace"):
            return 0
        self.expect("(")
        space = self._number()
        self.expect(")")
        return space

    def _number(self) -> int:
        token = self._next()
        if not re.fullmatch(r"[0-9]{1,20}", token):
            raise self._malformed()
        return int(token)

    def _deeper(self, depth: int) -> int:
        if depth >= MAX_NESTING:
            raise failure("limit-exceeded", f"a type is nested more than {MAX_NESTING} deep")
        return depth + 1

    def _accept(self, token: str) -> bool:
        return self._ahead[-1] == token and (not token or bool(self._ahead.pop()))

    def _next(self) -> str:
        if not self._ahead[-1]:
            raise self._malformed()
        return self._ahead.pop()

    def _malformed(self) -> Exception:
        return failure("invalid-ir", f"`{shown(self._text)[:80]}` is not a type")
