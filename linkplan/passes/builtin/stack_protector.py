"""Makes a function that has a buffer on its stack abort, rather than return, after an overrun.

On entry the function copies the process's secret guard into a slot of its frame. Before each `ret`
it compares the two, and calls `__stack_chk_fail` if they differ. The function is also marked
`sspstrong`, since only then does the code generator lay the buffers out right below that slot.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from linkplan.analysis.control_flow import ControlFlow
from linkplan.diagnostics import Place
from linkplan.graphs import postorder, reached_from
from linkplan.ir.attributes import attributes_of, spelled
from linkplan.ir.body.function import Block, Function, Instruction
from linkplan.ir.metadata.flags import integer_flag, module_flags
from linkplan.ir.module import Module, Symbol
from linkplan.ir.tables.attributes import STACK_GUARDS
from linkplan.ir.tables.keywords import CODE_MODELS_BY_FLAG
from linkplan.ir.types import Type, pointer_to
from linkplan.passes.base import FunctionContext, FunctionPass
from linkplan.passes.properties import LCSSA, STACK_PROTECTED, Contract
from linkplan.target.triple import parse_triple

_ORIGIN = Place("stack-protector")
_GUARD = Symbol("@__stack_chk_guard", "variable", _ORIGIN)
_STORE_GUARD = Symbol("@llvm.stackprotector", "function", _ORIGIN, type="void")
_REPORT_OVERRUN = Symbol(
    "@__stack_chk_fail", "function", _ORIGIN, type="void", attributes="noreturn nounwind"
)
# Asks the code generator for the whole guard, whatever the function's frame holds.
_ALWAYS_GUARD = "sspreq"

# On Linux x86 the guard is in the thread's control block: its address space and its offset.
_THREAD_GUARDS = {"x86_64": (257, 40), "i386": (256, 20)}
_LINUX_WITH_GUARD_VARIABLE = ("aarch64", "riscv64")


@dataclass(frozen=True)
class StackProtector(FunctionPass):
    name = "stack-protector"
    contract = Contract(establishes=(STACK_PROTECTED,), preserves=(LCSSA,))

    def run(self, function: Function, context: FunctionContext) -> bool:
        module = context.module
        if not _needs_guard(function, module) or _checks_guard(function):
            return False
        has_unknown_exit = not all(one.terminator.is_known for one in function.blocks.values())
        if has_unknown_exit or not _knows_guard(module):
            return _raise_level(function, module, _ALWAYS_GUARD)
        _raise_level(function, module, "sspstrong")
        _Instrumenter(function, context).instrument()
        return True


def stack_guard_violation(function: Function, module: Module) -> str:
    """Why the function is not `stack-protected`, or "" if it is."""
    if _ALWAYS_GUARD in attributes_of(function.symbol, module):
        return ""
    if _needs_guard(function, module) and not _checks_guard(function):
        return "it has a buffer on its stack, and can return without checking a guard"
    return ""


def _needs_guard(function: Function, module: Module) -> bool:
    """Whether it asks for one, or its frame holds an array or an `alloca` with a count."""
    attributes = attributes_of(function.symbol, module)
    if "naked" in attributes or "safestack" in attributes:
        return False
    if _ALWAYS_GUARD in attributes:
        return True
    allocas = [one.operation for one in function.instructions() if one.opcode == "alloca"]
    is_counted = any(count.text != "1" for alloca in allocas for count in alloca.operands)
    types = [alloca.stated_type for alloca in allocas if alloca.stated_type]
    return is_counted or _holds_array(types, module)


def _checks_guard(function: Function) -> bool:
    """Whether it stores a guard, and each way to a `ret` could have reported an overrun instead."""
    if not _calls(function.entry, _STORE_GUARD):
        return False
    flow = ControlFlow(function)
    reporting = {
        label for label, block in function.blocks.items() if _calls(block, _REPORT_OVERRUN)
    }
    unchecked = {
        label: [] if reporting.intersection(successors) else successors
        for label, successors in flow.successors.items()
    }
    reached = postorder([flow.entry], unchecked)
    return all(function.blocks[label].terminator.opcode != "ret" for label in reached)


def _calls(block: Block, callee: Symbol) -> bool:
    return any(
        one.opcode == "call" and callee.name in one.text and callee.name in one.call.callee.text
        for one in block.instructions
    )


def _holds_array(types: list[Type], module: Module) -> bool:
    def members(type: Type) -> Sequence[Type]:
        opened = type.opened(module.types)
        return opened.parts if opened.kind == "struct" else ()

    return any(type.opened(module.types).kind == "array" for type in reached_from(types, members))


def _knows_guard(module: Module) -> bool:
    """Whether the target keeps its guard in a place known here, and the module doesn't move it."""
    if any(flag.key.startswith('!"stack-protector-guard') for flag in module_flags(module)):
        return False
    if CODE_MODELS_BY_FLAG.get(integer_flag(module, '!"Code Model"') or 0) == "kernel":
        return False
    triple = parse_triple(module.triple)
    is_linux = triple.system == "linux" and triple.environment in ("gnu", "musl")
    is_known = triple.architecture in (*_THREAD_GUARDS, *_LINUX_WITH_GUARD_VARIABLE)
    return triple.vendor == "apple" or (is_linux and is_known)


def _raise_level(function: Function, module: Module, level: str) -> bool:
    attributes = attributes_of(function.symbol, module)
    if any(stronger in attributes for stronger in STACK_GUARDS[STACK_GUARDS.index(level) :]):
        return False
    kept = [spelled(one, in_group=False) for n, one in attributes.items() if n not in STACK_GUARDS]
    function.symbol = function.symbol._replace(attributes=" ".join([*kept, level]))
    return True


class _Instrumenter:
    def __init__(self, function: Function, context: FunctionContext) -> None:
        self._function, self._context = function, context
        # Every version of LLVM reads `i8*`, so that serves a module that has no pointers yet.
        self._typed = context.module.typed_pointers is not False
        self._pointer = pointer_to("i8", 0, typed=self._typed)
        self._slot_type = pointer_to(self._pointer, 0, typed=self._typed)
        self._slot_name = function.fresh_name("%guard.slot")
        self._slot = f"{self._slot_type} {self._slot_name}"
        self._overrun = function.fresh_name("%guard.overrun")

    def instrument(self) -> None:
        function, pointer = self._function, self._pointer
        store = self._use(_STORE_GUARD._replace(parameters=f"{pointer}, {self._slot_type}"))
        guard = self._load(self._guard_address())
        function.entry.instructions[:0] = [
            Instruction(self._slot_name, "alloca", f"alloca {pointer}"),
            guard,
            Instruction("", "call", f"call void {store}({pointer} {guard.name}, {self._slot})"),
        ]
        blocks, location = [], None
        for block in function.blocks.values():
            blocks.append(block)
            if block.terminator.opcode == "ret":
                location = location or block.terminator.location
                blocks.append(self._check_before_return(block))
        if location is not None:
            blocks.append(self._overrun_block(location))
        function.blocks = {block.label: block for block in blocks}

    def _check_before_return(self, block: Block) -> Block:
        """Ends the block in the check, and returns a new one that returns."""
        instructions = block.instructions
        # Nothing may come between a `musttail` call and its `ret`.
        tail_calls = (n for n, one in enumerate(instructions) if one.text.startswith("musttail"))
        cut = next(tail_calls, len(instructions) - 1)
        intact = Block(self._function.fresh_name("%guard.intact"), instructions[cut:])
        guard, copy = self._load(self._guard_address()), self._load(self._slot)
        same = self._function.fresh_name()
        instructions[cut:] = [
            guard,
            copy,
            Instruction(same, "icmp", f"icmp eq {self._pointer} {guard.name}, {copy.name}"),
            Instruction("", "br", f"br i1 {same}, label {intact.label}, label {self._overrun}"),
        ]
        return intact

    def _overrun_block(self, location: str) -> Block:
        report = self._use(_REPORT_OVERRUN)
        call = Instruction("", "call", f"call void {report}(){location}")
        return Block(self._overrun, [call, Instruction("", "unreachable", "unreachable")])

    def _guard_address(self) -> str:
        triple = parse_triple(self._context.module.triple)
        if triple.system == "linux" and triple.architecture in _THREAD_GUARDS:
            space, offset = _THREAD_GUARDS[triple.architecture]
            type = pointer_to(self._pointer, space, typed=self._typed)
            return f"{type} inttoptr (i32 {offset} to {type})"
        variable = self._use(_GUARD._replace(type=self._pointer))
        return f"{self._slot_type} {variable}"

    def _load(self, address: str) -> Instruction:
        text = f"load volatile {self._pointer}, {address}"
        return Instruction(self._function.fresh_name(), "load", text)

    def _use(self, wanted: Symbol) -> str:
        """The symbol as a constant of the wanted type, though the module may give it another."""
        actual = self._context.declare(wanted).value_type
        if not self._typed or actual == wanted.value_type:
            return wanted.name
        return f"bitcast ({actual}* {wanted.name} to {wanted.value_type}*)"
