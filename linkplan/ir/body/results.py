"""The type of an instruction's result, which the text often leaves to be worked out."""

import re
from collections.abc import Mapping

from linkplan.ir.body.calls import parse_call
from linkplan.ir.body.errors import malformed
from linkplan.ir.body.function import Instruction
from linkplan.ir.body.opcodes import CALLS, CASTS, COMPARISONS, FUNCLET_PADS
from linkplan.ir.body.operands import parse_operand, split_items
from linkplan.ir.syntax import TOKEN
from linkplan.ir.types import Type, parse_type, pointer_to, split_type

_ADDRESS_SPACE = re.compile(r"addrspace\s*\(\s*(\d{1,9})\s*\)")
# A struct's index may be a vector whose elements are all the same.
_INDEX = re.compile(r"(?:splat\s*\(\s*i32|<\s*i32)?\s*(\d{1,9})\b")
# Where the result has the type of one of the listed items, and that is not the first.
_DECIDING_ITEM = {"select": 1, "atomicrmw": 1, "va_arg": 1}


def result_type(instruction: Instruction, types: Mapping[str, str], *, typed_pointers: bool) -> str:
    """Spelled as LLVM prints it. `types` are the module's struct types."""
    opcode, text = instruction.opcode, instruction.text
    if not instruction.name:
        return "void"
    if opcode in CALLS:
        return parse_call(text).result_type
    if opcode in FUNCLET_PADS:
        return "token"
    if opcode in CASTS:
        return _cast_type(split_items(text)[0])
    if opcode == "getelementptr":
        return _element_pointer(split_items(text, 2), types)
    if opcode == "alloca":
        allocated, *rest = split_items(text)
        space = _ADDRESS_SPACE.fullmatch(rest[-1]) if rest else None
        return pointer_to(
            _type(allocated).text, int(space[1]) if space else 0, typed=typed_pointers
        )
    if opcode in COMPARISONS:
        return _shaped_like(_type(split_items(text)[0]), "i1")
    if opcode == "cmpxchg":
        return f"{{ {_type(split_items(text, 3)[1]).text}, i1 }}"
    if opcode == "extractelement":
        return _member(_type(split_items(text)[0]), "0", types).text
    if opcode == "shufflevector":
        first, _, mask = split_items(text, 3)[:3]
        return _shaped_like(_type(mask), _member(_type(first), "0", types).text)
    if opcode == "extractvalue":
        aggregate, *indices = split_items(text, 2)
        return _walk(_type(aggregate), indices, types).text
    position = _DECIDING_ITEM.get(opcode, 0)
    return _type(split_items(text, position + 1)[position]).text


def _type(item: str) -> Type:
    return parse_type(split_type(item)[0] or item)


def _cast_type(item: str) -> str:
    ends = [token.end() for token in TOKEN.finditer(item) if token[0] == "to"]
    if not ends:
        raise malformed(item, "is cast to no type")
    return parse_type(item[ends[-1] :].strip()).text


def _element_pointer(items: list[str], types: Mapping[str, str]) -> str:
    pointer = _type(items[1])
    if pointer.kind == "vector":
        pointer = pointer.parts[0]
    result = pointer.text
    if pointer.parts:
        indices = [parse_operand(item).value for item in items[3:]]
        result = pointer_to(
            _walk(_type(items[0]), indices, types).text, pointer.address_space, typed=True
        )
    vectors = (type for type in map(_type, items[1:]) if type.kind == "vector")
    return _shaped_like(next(vectors, pointer), result)


def _shaped_like(shape: Type, element: str) -> str:
    if shape.kind != "vector":
        return element
    return f"<{'vscale x ' * shape.is_scalable}{shape.length} x {element}>"


def _walk(aggregate: Type, indices: list[str], types: Mapping[str, str]) -> Type:
    for index in indices:
        aggregate = _member(aggregate, index, types)
    return aggregate


def _member(aggregate: Type, index: str, types: Mapping[str, str]) -> Type:
    opened = aggregate
    if aggregate.kind == "named" and types.get(aggregate.text, "opaque") != "opaque":
        opened = parse_type(types[aggregate.text])
    if opened.kind in ("array", "vector"):
        return opened.parts[0]
    found = _INDEX.match("0" if index == "zeroinitializer" else index)
    if opened.kind != "struct" or not found or int(found[1]) >= len(opened.parts):
        raise malformed(aggregate.text, f"has no member {index}")
    return opened.parts[int(found[1])]
