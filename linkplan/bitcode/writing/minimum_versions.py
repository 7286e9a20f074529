"""Old keywords and records in uses that only later LLVMs allow. New ones have rows in `tables/`."""

from collections.abc import Iterator, Mapping

from linkplan.ir.grammar.symbols import Signature
from linkplan.ir.grammar.values import Attribute, Operation
from linkplan.ir.metadata.flags import Behaviour, module_flags
from linkplan.ir.module import Module, Symbol
from linkplan.ir.names import plain
from linkplan.ir.tables.intrinsics import UNALIGNED_MASKED_SINCE, intrinsic_since, masked_pointer
from linkplan.ir.tables.opcodes import FAST_MATH, LABEL_CONSTRAINTS_SINCE
from linkplan.ir.types import Type
from linkplan.regexes import regex

MinimumVersion = tuple[int, str]  # the first LLVM that has something, and what that is

_FRAME_POINTERS = {"reserved": 19, "non-leaf-no-reserve": 22}
_IN_MEMORY = ("alloca", "load", "store")
# Its name ends in the type of the file name's pointer too.
_OVERLOADED_ANNOTATION = regex(r"@llvm\.(?:ptr\.)?annotation\.\w+\.p")
_FLAGGED_POINTERS = regex(r"(?:^|-)(p[ue][^-]*)")


def of_module(module: Module) -> Iterator[MinimumVersion]:
    if found := _FLAGGED_POINTERS.search(module.datalayout):
        yield 22, f"the part `{found[1]}` of the data layout"
    if any(flag.behaviour == Behaviour.MIN for flag in module_flags(module)):
        yield 15, f"a module flag with the behaviour {Behaviour.MIN.value}"


def of_intrinsic(intrinsic: Symbol, signature: Signature) -> Iterator[MinimumVersion]:
    name = intrinsic.name
    yield intrinsic_since(name), f"the intrinsic `{plain(name)}`"
    if _OVERLOADED_ANNOTATION.match(name):
        yield 16, f"the intrinsic `{plain(name)}`"
    if masked_pointer(name) is not None and len(signature.parameters) == 3:
        yield UNALIGNED_MASKED_SINCE, f"`{plain(name)}` without an alignment argument"


def of_attribute(attribute: Attribute) -> Iterator[MinimumVersion]:
    if attribute.name == '"frame-pointer"' and attribute.string in _FRAME_POINTERS:
        yield _FRAME_POINTERS[attribute.string], f"`{attribute.text}`"
    if attribute.name == "range" and attribute.ranges == ((0, 0),):
        yield 20, "an empty `range`"


def of_type(type: Type) -> Iterator[MinimumVersion]:
    if type.kind == "array" and type.parts[0].is_scalable:
        yield 18, "an array of scalable vectors"
    if type.kind == "vector" and type.parts[0].kind == "target":
        yield 21, "a vector of a target's type"


def of_instruction(
    operation: Operation, result: Type, structs: Mapping[str, str]
) -> Iterator[MinimumVersion]:
    opcode, call = operation.opcode, operation.call
    type = operation.operands[0].type if opcode == "store" else operation.stated_type or result
    if opcode in _IN_MEMORY and type.kind in ("struct", "named"):
        if any(member.is_scalable for member in type.opened(structs).parts):
            yield 17, "a struct of scalable vectors in memory"
    elif result.kind == "struct" and any(flag in FAST_MATH for flag in operation.flags):
        yield 20, "a fast-math flag on a struct"
    elif operation.orderings and type.kind == "vector":
        yield 19 if opcode == "atomicrmw" else 22, f"an atomic `{opcode}` of a vector"
    elif opcode == "atomicrmw" and type.kind == "pointer":
        yield 15, "an `atomicrmw` of a pointer"
    assembly = call and call.callee.assembly
    if assembly and "!i" in assembly.constraints.split(","):
        yield LABEL_CONSTRAINTS_SINCE, "the constraint `!i`"
