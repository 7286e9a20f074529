"""A function as a candidate for inlining: what is true of it at every call."""

import re
from functools import cached_property

from linkplan.ir.body.allocas import is_fixed_alloca, parse_alloca
from linkplan.ir.body.calls import Call, call_attributes, parse_call
from linkplan.ir.body.errors import blaming
from linkplan.ir.body.function import Function, Instruction
from linkplan.ir.body.opcodes import FUNCLET_PADS
from linkplan.ir.body.reader import instruction_count, open_function
from linkplan.ir.module import Symbol
from linkplan.ir.names import plain
from linkplan.ir.tables.opcodes import OPCODES
from linkplan.passes.inlining.attributes import by_key
from linkplan.passes.inlining.workspace import Workspace

# Intrinsics whose meaning depends on the frame that they are called in, or that can unwind.
_BOUND_TO_FRAME = re.compile(
    r"@llvm\.(?:localescape|frameaddress|returnaddress|addressofreturnaddress|sponentry|gcroot"
    r"|stackprotector|icall\.branch\.funnel|coro\.|eh\.(?!typeid)|seh\.|call\.preallocated"
    r"|wasm\.(?:re)?throw|swift\.async|experimental\.(?:deoptimize|guard|gc\.|convergence\.|patchpoint))"
)
_FLOAT_OVERLOAD = re.compile(r"\.(?:(?:nx)?v\d+)?(?:b|ppc)?f\d+\b")  # as in `llvm.sqrt.v4f32`
_UNWINDING_ASSEMBLY = re.compile(r'asm[^"]*\bunwind\b')


class Callee:
    """The body is opened only once something needs it, and is never changed."""

    def __init__(self, symbol: Symbol, workspace: Workspace) -> None:
        self.symbol, self._workspace = symbol, workspace
        self.attributes = by_key(workspace.attributes(symbol.attributes))

    @cached_property
    def size(self) -> int:
        return instruction_count(self.symbol)

    @cached_property
    def function(self) -> Function:
        return open_function(self.symbol)

    @cached_property
    def calls(self) -> dict[Instruction, Call]:
        with blaming(self.symbol):
            return {
                one: parse_call(one.text)
                for one in self.function.instructions()
                if one.opcode in ("call", "invoke")
            }

    @cached_property
    def throwing_calls(self) -> set[Instruction]:
        """The plain calls that an exception can leave the function through."""
        return {
            one
            for one, call in self.calls.items()
            if one.opcode == "call" and self._may_unwind(call)
        }

    @cached_property
    def opcodes(self) -> set[str]:
        return {one.opcode for one in self.function.instructions()}

    @property
    def needs_personality(self) -> bool:
        return not self.opcodes.isdisjoint(("landingpad", "resume"))

    @cached_property
    def fixed_allocas(self) -> set[Instruction]:
        return set(filter(is_fixed_alloca, self.function.entry.instructions))

    @cached_property
    def frame_size(self) -> int:
        """The bytes of its fixed slots."""
        with blaming(self.symbol):
            slots = [parse_alloca(one.text) for one in self.fixed_allocas]
            return sum(self._workspace.layout.size(one.type) * int(one.length) for one in slots)

    @cached_property
    def computes_with_floats(self) -> bool:
        on_floats = (row.name for row in OPCODES.values() if "float" in (row.takes, row.gives))
        calls_intrinsic = any(
            call.callee.startswith("@llvm.") and _FLOAT_OVERLOAD.search(call.callee)
            for call in self.calls.values()
        )
        return calls_intrinsic or not self.opcodes.isdisjoint(on_floats)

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
        return next(filter(None, map(self._call_obstacle, self.calls.values())), "")

    def _call_obstacle(self, call: Call) -> str:
        if call.callee == self.symbol.name:
            return "the callee is recursive"
        if call.head.startswith("musttail"):
            return "the callee makes a `musttail` call"
        if _BOUND_TO_FRAME.match(call.callee):
            return f"the callee calls `{plain(call.callee)}`, which depends on its frame"
        attributes = call_attributes(call, self._workspace.module)
        for attribute in ("returns_twice", "noduplicate"):
            if attribute in attributes:
                return f"the callee calls a `{attribute}` function"
        return ""

    def _may_unwind(self, call: Call) -> bool:
        if call.callee.startswith("asm"):
            return bool(_UNWINDING_ASSEMBLY.match(call.callee))
        is_intrinsic = call.callee.startswith(("@llvm.", '@"llvm.'))
        return not is_intrinsic and "nounwind" not in call_attributes(call, self._workspace.module)
