"""Upgrades of single instructions. Most take a function, and give the new text of its body."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from linkplan.diagnostics import failure
from linkplan.ir.attributes import AttributeGroups, attribute_list, attributes_of
from linkplan.ir.body.errors import blaming
from linkplan.ir.body.expressions import ExpressionExpander, variable_operands
from linkplan.ir.body.function import DEBUG, Instruction, with_attachments
from linkplan.ir.body.reader import open_function, read_lines
from linkplan.ir.body.writer import close_function
from linkplan.ir.data_layout import DataLayout
from linkplan.ir.grammar.constants import is_zero, values_within
from linkplan.ir.grammar.metadata import parse_metadata
from linkplan.ir.grammar.values import Metadata, Node, Value
from linkplan.ir.input_file import InputFile
from linkplan.ir.metadata.nodes import node_text
from linkplan.ir.module import Symbol, TopLevel
from linkplan.ir.names import STRING, plain
from linkplan.ir.scanning.references import references
from linkplan.ir.tables.intrinsics import element_typed_arguments, masked_pointer, takes_argument
from linkplan.ir.tables.opcodes import CALLS, DEBUG_INTRINSICS, DEBUG_PREFIX, EXCEPTION_PADS
from linkplan.load.dialects.dialect import LIFETIME_MARKERS
from linkplan.regexes import regex

_END_OF_COMPUTATION = regex(r"(?=DW_OP_stack_value|DW_OP_LLVM_fragment)|(?=\)$)")

_GROUP = regex(rf"({STRING})|#\d+")
_STRICT_OR_GROUP = regex(rf"{STRING}|#\d+|(?<=[\s)])strictfp\b")
_UNSAFE_ATOMICS = '"amdgpu-unsafe-fp-atomics"'
_ATOMIC_PERMISSIONS = dict.fromkeys(
    (
        "!amdgpu.no.fine.grained.host.memory",
        "!amdgpu.no.remote.memory.access",
        "!amdgpu.ignore.denormal.mode",
    ),
    "!{}",
)


def with_records(function: Symbol) -> str:
    """Calls of debug intrinsics become debug records. No LLVM reads a module that has both.

    call void @llvm.dbg.value(metadata i32 %x, metadata !5, metadata !DIExpression()), !dbg !9
    #dbg_value(i32 %x, !5, !DIExpression(), !9)
    """
    body = _replace_calls(function, DEBUG_PREFIX, _record)
    if DEBUG_PREFIX in body and not DEBUG_INTRINSICS.keys().isdisjoint(references(body, "@")):
        message = f"`{plain(function.name)}` mentions a debug intrinsic outside a well-formed call"
        raise failure("invalid-ir", message, function.origin)
    return body


def _record(old: Instruction) -> str:
    location, record = old.operation.attachment("!dbg"), DEBUG_INTRINSICS.get(old.call.callee.text)
    if not record:
        return old.text
    if not location:
        return ""  # it then describes nothing, and LLVM would discard it
    return f"{record}({', '.join([*(one.text for one in old.call.arguments), str(location)])})"


def with_sizeless_markers(function: Symbol) -> str:
    """Since LLVM 22 a lifetime marker has no size, and must name an `alloca`, not a cast of one."""
    with blaming(function):
        allocas = _allocas_by_address(_instructions_of(function))
    untraced = []

    def marker(old: Instruction) -> str:
        pointer = old.call.arguments[-1] if old.call.arguments else None
        if not pointer or pointer.text not in allocas:
            untraced.append(old)
            return ""
        call = f"call void {old.call.callee.text}({pointer.type} {allocas[pointer.text]})"
        return with_attachments(call, old.split_attachments()[1])

    body = _replace_calls(function, LIFETIME_MARKERS, marker)
    if untraced:  # an end without its start would be wrong, while having none only costs stack
        return _replace_calls(function, LIFETIME_MARKERS, lambda _: "")
    return body


def _allocas_by_address(instructions: Iterable[Instruction]) -> dict[str, str]:
    """Each `alloca`, by its own name and by those of the values that are the same address."""
    allocas: dict[str, str] = {}
    for one in instructions:
        if one.opcode == "alloca":
            allocas[one.name] = one.name
        elif one.opcode in ("bitcast", "getelementptr") and allocas.keys() & one.operands:
            base, *indices = one.operation.operands
            if base.text in allocas and all(map(is_zero, indices)):
                allocas[one.name] = allocas[base.text]
    return allocas


def with_element_types(function: Symbol) -> str:
    """Some callees need to know what a pointer points at, which `ptr` will no longer say."""

    def typed(one: Instruction) -> str:
        if one.opcode not in CALLS or not ("asm " in one.text or "@llvm." in one.text):
            return one.text
        places, arguments = element_typed_arguments(one.call.callee.text), one.call.arguments
        pointers = (each for at, each in enumerate(arguments) if at in places and each.type.parts)
        untyped = (p for p in pointers if all(a.name != "elementtype" for a in p.attributes))
        new = ((each, f"elementtype({each.type.parts[0]}) {each.text}") for each in untyped)
        return one.operation.with_operands(*new)

    return _replace_instructions(function, typed)


def with_label_constraints(function: Symbol) -> str:
    """A `callbr` once passed the addresses of its indirect targets as its last arguments."""

    def labelled(one: Instruction) -> str:
        assembly = one.call.callee.assembly if one.opcode == "callbr" else None
        constraints = assembly.constraints.split(",") if assembly else []
        targets = len(one.operation.labels) - 1 if assembly else 0
        if not targets or any(each.startswith("!") for each in constraints):
            return one.text
        call = one.call
        for at in [at for at, each in enumerate(constraints) if takes_argument(each)][-targets:]:
            constraints[at] = f"!{constraints[at]}"
        head = one.text[: call.callee.end - len(",".join(constraints)) + targets - 1]
        arguments = ", ".join(map(str, call.arguments[:-targets]))
        rest = one.text[call.arguments[-1].end :]
        return f'{head}{",".join(constraints)}"({arguments}{rest}'

    return _replace_instructions(function, labelled)


def with_masked_alignments(module: TopLevel, function: Symbol) -> str:
    """A masked load's or store's alignment was an argument, and is now its pointer's attribute."""

    def aligned(one: Instruction) -> str:
        at, arguments = masked_pointer(one.call.callee.text), one.call.arguments
        if at is None or len(arguments) < 4:
            return one.text
        pointer, alignment = arguments[at : at + 2]
        vector = arguments[0 if at else -1].type
        size = alignment.text
        if size == "0":  # which meant that of an element
            size = str(DataLayout(module.datalayout, module.types).alignment(vector.parts[0].text))
        before = one.text[: pointer.start - sum(len(each.text) + 1 for each in pointer.attributes)]
        return f"{before}align {size} {pointer.text}{one.text[alignment.end :]}"

    return _replace_calls(function, "@llvm.masked.", aligned)


def without_dbg_addr(nodes: Mapping[str, str], function: Symbol) -> str:
    """`llvm.dbg.addr` is `llvm.dbg.value` with an expression that also dereferences."""

    def dereferenced(one: Instruction) -> str:
        expression = one.call.arguments[-1]
        before, after = _END_OF_COMPUTATION.split(node_text(nodes, expression.text), maxsplit=1)
        lead, trail = ", " * (before[-1] not in "( "), ", " * (after != ")")
        new = f"{before}{lead}DW_OP_deref{trail}{after}"
        return one.operation.with_operands((one.call.callee, "@llvm.dbg.value"), (expression, new))

    return _replace_calls(function, "@llvm.dbg.addr", dereferenced)


def with_expressions_expanded(symbol: Symbol, opcodes: Collection[str]) -> str:
    """Constant expressions with these opcodes become instructions; in debug info, `poison`."""

    def operands_of(one: Instruction) -> Sequence[Value]:
        return () if one.opcode in EXCEPTION_PADS else variable_operands(one.operation)

    function = open_function(symbol)
    with blaming(symbol):
        # The new values have names, so that no block whose address is taken gets another number.
        ExpressionExpander(function, opcodes, "%constexpr").expand(operands_of)
        for one in function.instructions():
            if one.opcode == DEBUG:
                described = (each for each in one.operation.operands if each.metadata)
                new = ((each, with_expressions_poisoned(each.text, opcodes)) for each in described)
                one.text = one.operation.with_operands(*new)
    return close_function(function).body


def with_expressions_poisoned(metadata: str, opcodes: Collection[str]) -> str:
    """The text of some metadata, with `poison` for each value that needs one of these opcodes."""

    def poisoned(item: Metadata) -> Metadata:
        if isinstance(item, Node):
            fields = {name: poisoned(each) for name, each in item.fields.items()}
            return item._replace(operands=tuple(map(poisoned, item.operands)), fields=fields)
        within = values_within(item) if isinstance(item, Value) else ()
        is_lost = any(each.expression and each.expression.opcode in opcodes for each in within)
        return f"{item.type} poison" if isinstance(item, Value) and is_lost else item

    return str(poisoned(parse_metadata(metadata)))


def without_stray_strictfp(module: InputFile) -> InputFile:
    """`strictfp` on a call once meant `nobuiltin`. Now it needs a caller that has it too."""
    groups, renames = AttributeGroups(module.attribute_groups), {"strictfp": "nobuiltin"}
    for name in module.attribute_groups:
        if "strictfp" in (attributes := attribute_list(module.attribute_groups, name)):
            words = ("nobuiltin" if one == "strictfp" else one for one in attributes)
            renames[name] = groups.add(dict.fromkeys(words))

    def relaxed(one: Instruction) -> str:
        if "@llvm.experimental.constrained." in one.text:
            return one.text
        return _STRICT_OR_GROUP.sub(lambda found: renames.get(found[0], found[0]), one.text)

    def upgraded(symbol: Symbol) -> str:
        body = symbol.body
        is_affected = symbol.kind == "function" and any(map(body.__contains__, renames))
        if not is_affected or "strictfp" in attributes_of(symbol, module):
            return body
        return _replace_instructions(symbol, relaxed)

    return replace(module.with_bodies(upgraded), attribute_groups=groups.groups)


def with_atomic_permissions(module: InputFile) -> InputFile:
    """Since LLVM 20, AMD's GPUs use their own floating-point atomics only where metadata allows."""

    def permitted(one: Instruction) -> str:
        if one.opcode != "atomicrmw" or not one.operation.variant.startswith("f"):
            return one.text
        text, attachments = one.split_attachments()
        return with_attachments(text, attachments | _ATOMIC_PERMISSIONS)

    def upgraded(symbol: Symbol) -> str:
        unsafe = attributes_of(symbol, module).get(_UNSAFE_ATOMICS)
        if symbol.kind != "function" or not unsafe or unsafe.string != "true":
            return symbol.body
        return _replace_instructions(symbol, permitted)

    return module.with_bodies(upgraded)


def with_arc_use_intrinsic(file: InputFile) -> InputFile:
    """`clang.arc.use` became an intrinsic, whose calls have no attributes."""
    old, new = "@clang.arc.use", "@llvm.objc.clang.arc.use"

    def renamed(one: Instruction) -> str:
        return _GROUP.sub(r"\1", one.text.replace(old, new))

    def upgraded(symbol: Symbol) -> str:
        if symbol.kind != "function" or old not in symbol.body:
            return symbol.body
        return _replace_calls(symbol, old, renamed)

    return file.with_declarations_renamed({old: new}).with_bodies(upgraded)


def _instructions_of(function: Symbol) -> list[Instruction]:
    lines = read_lines(function.body)
    return [Instruction(name, opcode, text) for name, text, opcode, _ in lines if opcode]


def _replace_calls(function: Symbol, prefix: str, replacement: Callable[[Instruction], str]) -> str:
    """The body, with new text for each call of a function whose name starts with `prefix`."""

    def changed(one: Instruction) -> str:
        is_candidate = one.opcode == "call" and prefix in one.text
        is_call = is_candidate and one.call.callee.text.startswith(prefix)
        return replacement(one) if is_call else one.text

    return _replace_instructions(function, changed)


def _replace_instructions(function: Symbol, change: Callable[[Instruction], str]) -> str:
    """The body, with the text that `change` gives for each instruction."""
    body, parts, position = function.body, list[str](), 0
    with blaming(function):
        for one in _instructions_of(function):
            if (text := change(one)) != one.text:
                start = body.index(one.text, position)
                parts += body[position:start], text
                position = start + len(one.text)
    return "".join([*parts, body[position:]])
