"""The module while calls are inlined in it, and what is true of a callee at every call."""

import re
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from linkplan.analysis.interposition import Interposition
from linkplan.ir.attributes import (
    AttributeGroups,
    AttributesByName,
    attributes_of,
    call_attributes,
    open_groups,
)
from linkplan.ir.body.addresses import pin_blocks
from linkplan.ir.body.errors import blaming
from linkplan.ir.body.function import Function, Instruction
from linkplan.ir.body.reader import instruction_count, open_function
from linkplan.ir.data_layout import DataLayout
from linkplan.ir.grammar.numbers import integer_of
from linkplan.ir.grammar.symbols import parse_extras
from linkplan.ir.grammar.values import Call, Operation
from linkplan.ir.metadata.nodes import MetadataBuilder
from linkplan.ir.module import RESERVED, Module, Symbol
from linkplan.ir.names import plain
from linkplan.ir.tables.opcodes import FUNCLET_PADS, OPCODES

# Intrinsics whose meaning depends on the frame that they are called in, or that can unwind.
_BOUND_TO_FRAME = re.compile(
    r"@llvm\.(?:localescape|frameaddress|returnaddress|addressofreturnaddress|sponentry|gcroot"
    r"|stackprotector|icall\.branch\.funnel|coro\.|eh\.(?!typeid)|seh\.|call\.preallocated"
    r"|wasm\.(?:re)?throw|swift\.async|experimental\.(?:deoptimize|guard|gc\.|convergence\.|patchpoint))"
)
_ON_FLOATS = [row.name for row in OPCODES.values() if "float" in (row.takes, row.gives)]


class Workspace:
    """Inlining adds symbols, nodes and attribute groups. `module` shows them as they are added."""

    def __init__(self, module: Module) -> None:
        module, self.address_taken = pin_blocks(module)
        self.symbols = dict(module.symbols)
        self.metadata = MetadataBuilder(module.metadata)
        self.groups = AttributeGroups(module.attribute_groups)
        self.module = replace(
            module,
            symbols=self.symbols,
            metadata=self.metadata.nodes,
            attribute_groups=self.groups.groups,
        )
        self.recursive: set[str] = set()  # the functions on a cycle of direct calls
        self.interposition = Interposition(module)

    @cached_property
    def layout(self) -> DataLayout:
        return DataLayout(self.module.datalayout, self.module.types)

    def attributes(self, function: Symbol) -> AttributesByName:
        return attributes_of(function, self.module)

    def attributes_at(self, call: Call) -> AttributesByName:
        """The call's own, without its callee's."""
        return open_groups(call.attributes, self.groups.groups)


class Callee:
    """A candidate for inlining. Its body is opened only when needed, and is never changed."""

    def __init__(self, symbol: Symbol, workspace: Workspace) -> None:
        self.symbol, self._workspace = symbol, workspace
        self.attributes = workspace.attributes(symbol)

    @cached_property
    def size(self) -> int:
        return instruction_count(self.symbol)

    @cached_property
    def function(self) -> Function:
        return open_function(self.symbol)

    @cached_property
    def opcodes(self) -> set[str]:
        return {one.opcode for one in self.function.instructions()}

    @cached_property
    def calls(self) -> list[Instruction]:
        return [one for one in self.function.instructions() if one.opcode in ("call", "invoke")]

    @cached_property
    def throwing_calls(self) -> set[Instruction]:
        """The plain calls that an exception can leave the function through."""
        return {one for one in self.calls if one.opcode == "call" and self._may_unwind(one.call)}

    @property
    def needs_personality(self) -> bool:
        return not self.opcodes.isdisjoint(("landingpad", "resume"))

    @property
    def computes_with_floats(self) -> bool:
        intrinsics = (one.call for one in self.calls if _is_intrinsic(one.call))
        types = (type for call in intrinsics for type in call.signature.parts)
        passes_floats = any(type.scalar.kind == "float" for type in types)
        return passes_floats or not self.opcodes.isdisjoint(_ON_FLOATS)

    @cached_property
    def fixed_allocas(self) -> set[Instruction]:
        with blaming(self.symbol):
            return {one for one in self.function.entry.instructions if one.is_fixed_alloca}

    @cached_property
    def frame_size(self) -> int:
        """The bytes of its fixed slots."""
        with blaming(self.symbol):
            return sum(self._slot_size(one.operation) for one in self.fixed_allocas)

    @cached_property
    def grows_stack(self) -> bool:
        allocas = (one for one in self.function.instructions() if one.opcode == "alloca")
        return not self.fixed_allocas.issuperset(allocas)

    @cached_property
    def body_obstacle(self) -> str:
        """Why the body works only in a frame of its own; "" if it works anywhere."""
        if self.function.is_variadic:
            return "the callee takes a variable number of arguments"
        if not self.opcodes.isdisjoint(("indirectbr", "callbr")):
            return "the callee has an indirect branch"
        if not self.opcodes.isdisjoint(FUNCLET_PADS):
            return "the callee handles exceptions in funclets"
        if unknown := next((one for one in self.function.instructions() if not one.is_known), None):
            return f"the callee has a `{unknown.opcode}`, which linkplan does not know"
        with blaming(self.symbol):
            return next(filter(None, map(self._call_obstacle, self.calls)), "")

    def _call_obstacle(self, instruction: Instruction) -> str:
        called = instruction.call.callee.text
        if called == self.symbol.name:
            return "the callee is recursive"
        if "musttail" in instruction.operation.flags:
            return "the callee makes a `musttail` call"
        if _BOUND_TO_FRAME.match(called):
            return f"the callee calls `{plain(called)}`, which depends on its frame"
        attributes = call_attributes(instruction.call, self._workspace.module)
        for attribute in ("returns_twice", "noduplicate"):
            if attribute in attributes:
                return f"the callee calls a `{attribute}` function"
        return ""

    def _may_unwind(self, call: Call) -> bool:
        if assembly := call.callee.assembly:
            return "unwind" in assembly.flags
        attributes = call_attributes(call, self._workspace.module)
        return not _is_intrinsic(call) and "nounwind" not in attributes

    def _slot_size(self, alloca: Operation) -> int:
        count = integer_of(alloca.operands[0].text) if alloca.operands else 1
        return count * self._workspace.layout.size(str(alloca.stated_type))


def _is_intrinsic(call: Call) -> bool:
    return call.callee.text.startswith(RESERVED)


class CallSite(NamedTuple):
    caller: Function
    instruction: Instruction  # a `call` or an `invoke`
    callee: Callee


def personality_of(function: Symbol) -> str:
    """`personality ptr @f`, or ""."""
    personality = function.extras and parse_extras(function).constants.get("personality")
    return f"personality {personality}" if personality else ""
