"""Upgrades of the syntax that LLVM has retired, with the results that its bitcode reader gives.

Each upgrade takes an input file and returns one that makes the change as it hands things over.
"""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from functools import partial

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
from linkplan.ir.module import Symbol
from linkplan.ir.names import STRING, plain
from linkplan.ir.scanning.references import references
from linkplan.ir.scanning.syntax import has_keyword, split_commas
from linkplan.ir.tables import dwarf, intrinsics, opcodes
from linkplan.ir.tables.keywords import CURRENT, WORD_TYPES
from linkplan.ir.tables.opcodes import DEBUG_INTRINSICS, DEBUG_PREFIX, Opcode
from linkplan.load.dialects.dialect import LIFETIME_MARKERS, Dialect
from linkplan.load.dialects.pointers import with_opaque_pointers
from linkplan.regexes import regex

InstructionRewrite = Callable[[Instruction], str]  # gives the new text of an instruction

_DBG_ADDR, _DBG_VALUE, _MASKED = "@llvm.dbg.addr", "@llvm.dbg.value", "@llvm.masked."
_DBG_ADDR_UNTIL = 16
_END_OF_COMPUTATION = regex(r"(?=DW_OP_stack_value|DW_OP_LLVM_fragment)|(?=\)$)")
_MMX = regex(rf"({STRING})|(?<![-\w$.@%§!])x86_mmx\b")
# Hints that only an optimization needs, and so are dropped. Each row has the first LLVM to refuse
# the hint, a word that is quick to search for, and a pattern for the whole hint.
_HINTS = (
    (opcodes.INRANGE_OFFSETS_SINCE, "inrange ", r"(?<=[,\s])inrange (?=i\d)"),
    (15, '"clang.arc.attachedcall"()', r' \[ "clang\.arc\.attachedcall"\(\) \]'),
)

_GROUP = regex(rf"({STRING})|#\d+")
_STRICT_OR_GROUP = regex(rf"{STRING}|#\d+|(?<=[\s)])strictfp\b")
_UNSAFE_ATOMICS = '"amdgpu-unsafe-fp-atomics"'
_ATOMIC_PERMISSIONS = {
    "!amdgpu.no.fine.grained.host.memory": "!{}",
    "!amdgpu.no.remote.memory.access": "!{}",
    "!amdgpu.ignore.denormal.mode": "!{}",
}


def without_retired_syntax(file: InputFile, own: Dialect, wanted: Dialect) -> InputFile:
    """Upgrades all that the `wanted` dialect refuses."""

    def crosses(version: int) -> bool:
        """Whether the first LLVM to refuse something lies between the two dialects."""
        return own.version < version <= wanted.version

    if crosses(opcodes.LABEL_CONSTRAINTS_SINCE):
        file = _with_instructions(file, ["callbr "], _with_label_constraints)
    if wanted.opaque_pointers and own.opaque_pointers is False:
        file = _with_instructions(file, ["asm ", "@llvm."], _with_element_types)
        file = with_opaque_pointers(file)
    if crosses(WORD_TYPES.words["x86_mmx"].until + 1):
        file = file.with_text(_without_mmx)
    if crosses(_DBG_ADDR_UNTIL + 1) and _DBG_ADDR in file.index:
        file = _without_dbg_addr(file)
    if crosses(intrinsics.UNALIGNED_MASKED_SINCE) and _MASKED in "".join(file.index):
        file = _with_masked_alignments(file)
    if hints := [(word, pattern) for since, word, pattern in _HINTS if crosses(since)]:
        file = file.with_bodies(partial(_without_hints, hints))
    expressions = (row for row in opcodes.OPCODES.values() if 0 < row.constant_until < CURRENT)
    if retired := [row for row in expressions if crosses(row.constant_until + 1)]:
        file = _without_expressions(file, retired, own, wanted)
    if wanted.debug_records and own.debug_records is False:
        file = file.with_declarations_renamed(dict.fromkeys(DEBUG_INTRINSICS))
        file = _with_functions(file, [DEBUG_PREFIX], _with_records)
    if wanted.sizeless_lifetimes and own.sizeless_lifetimes is False:
        file = file.with_headers(_without_size)
        file = _with_functions(file, [LIFETIME_MARKERS], _with_sizeless_markers)
    return _with_new_dwarf_names(file, own, wanted)


def _with_label_constraints(one: Instruction) -> str:
    """A `callbr` once passed the addresses of its indirect targets as its last arguments."""
    if one.opcode != "callbr" or not (assembly := one.call.callee.assembly):
        return one.text
    call, constraints = one.call, assembly.constraints.split(",")
    targets = len(one.operation.labels) - 1
    if not targets or any(each.startswith("!") for each in constraints):
        return one.text
    passed = [at for at, each in enumerate(constraints) if intrinsics.takes_argument(each)]
    for at in passed[-targets:]:
        constraints[at] = f"!{constraints[at]}"
    head = one.text[: call.callee.end - len(f'{assembly.constraints}"')]
    arguments = ", ".join(map(str, call.arguments[:-targets]))
    return f'{head}{",".join(constraints)}"({arguments}{one.text[call.arguments[-1].end :]}'


def _with_element_types(one: Instruction) -> str:
    """Some callees need to know what a pointer points at, which `ptr` will no longer say."""
    if one.opcode not in opcodes.CALLS or not ("asm " in one.text or "@llvm." in one.text):
        return one.text
    places, arguments = intrinsics.element_typed_arguments(one.call.callee.text), one.call.arguments
    pointers = (each for at, each in enumerate(arguments) if at in places and each.type.parts)
    untyped = (p for p in pointers if all(a.name != "elementtype" for a in p.attributes))
    new = ((each, f"elementtype({each.type.parts[0]}) {each.text}") for each in untyped)
    return one.operation.with_operands(*new)


def _without_mmx(text: str) -> str:
    return _MMX.sub(lambda found: found[1] or "<1 x i64>", text) if "x86_mmx" in text else text


def _without_dbg_addr(file: InputFile) -> InputFile:
    """`llvm.dbg.addr` is `llvm.dbg.value` with an expression that also dereferences."""

    def dereferenced(one: Instruction) -> str:
        expression = one.call.arguments[-1]
        text = node_text(file.metadata, expression.text)
        before, after = _END_OF_COMPUTATION.split(text, maxsplit=1)
        lead, trail = ", " * (before[-1] not in "( "), ", " * (after != ")")
        new = f"{before}{lead}DW_OP_deref{trail}{after}"
        return one.operation.with_operands((one.call.callee, _DBG_VALUE), (expression, new))

    renamed = file.with_declarations_renamed({_DBG_ADDR: _DBG_VALUE})
    return _with_calls(renamed, _DBG_ADDR, dereferenced)


def _with_masked_alignments(file: InputFile) -> InputFile:
    """A masked load's or store's alignment was the argument after its pointer, and is now that
    pointer's attribute."""

    def declaration(symbol: Symbol) -> Symbol:
        at = intrinsics.masked_pointer(symbol.name)
        if at is None or len(parameters := split_commas(symbol.parameters)) < 4:
            return symbol
        del parameters[at + 1]
        return symbol._replace(parameters=", ".join(parameters))

    def call(one: Instruction) -> str:
        at, arguments = intrinsics.masked_pointer(one.call.callee.text), one.call.arguments
        if at is None or len(arguments) < 4:
            return one.text
        pointer, alignment = arguments[at : at + 2]
        vector = arguments[0 if at else -1].type
        size = alignment.text
        if size == "0":  # which meant that of an element
            size = str(DataLayout(file.datalayout, file.types).alignment(vector.parts[0].text))
        before = one.text[: pointer.start - sum(len(each.text) + 1 for each in pointer.attributes)]
        return f"{before}align {size} {pointer.text}{one.text[alignment.end :]}"

    return _with_calls(file.with_headers(declaration), _MASKED, call)


def _without_hints(hints: Sequence[tuple[str, str]], symbol: Symbol) -> str:
    body = symbol.body
    for word, pattern in hints:
        if word in body:
            body = re.sub(rf"({STRING})|{pattern}", r"\1", body)
    return body


def _without_expressions(
    file: InputFile, retired: Sequence[Opcode], own: Dialect, wanted: Dialect
) -> InputFile:
    """In a function they become instructions, and in metadata `poison`. LLVM refuses the rest."""
    patterns = {row.name: _expression_pattern(row) for row in retired}

    def first_in(text: str) -> str:
        found = (
            name for name, each in patterns.items() if name in text and has_keyword(text, each)
        )
        return next(found, "")

    def changed_body(symbol: Symbol) -> str:
        if not first_in(body := symbol.body):
            return body
        if symbol.kind == "function":
            body = _with_expressions_expanded(symbol, patterns)
        if opcode := first_in(body):
            raise failure(
                "mixed-dialects",
                f"`{plain(symbol.name)}` needs a `{opcode}` constant expression, which "
                f"{file.name} ({own}) can have and {wanted.witness} ({wanted}) cannot",
                symbol.origin,
                help="compile both with one version of LLVM",
            )
        return body

    def changed_node(_: str, node: str) -> str:
        is_affected = node.count("(") > node.count("!DI") and first_in(node)
        return _with_expressions_poisoned(node, patterns) if is_affected else node

    return file.with_bodies(changed_body).with_nodes(changed_node)


def _expression_pattern(row: Opcode) -> str:
    words = "|".join([*row.flags.words, *opcodes.PREDICATES.get(row.name, row.flags).words])
    return rf"{row.name}(?: (?:{words}))* \("


def _with_expressions_expanded(symbol: Symbol, retired: Collection[str]) -> str:
    """Constant expressions with these opcodes become instructions; in debug info, `poison`."""

    def operands_of(one: Instruction) -> Sequence[Value]:
        return () if one.opcode in opcodes.EXCEPTION_PADS else variable_operands(one.operation)

    function = open_function(symbol)
    with blaming(symbol):
        # The new values have names, so that no block whose address is taken gets another number.
        ExpressionExpander(function, retired, "%constexpr").expand(operands_of)
        for one in function.instructions():
            if one.opcode == DEBUG:
                described = (each for each in one.operation.operands if each.metadata)
                new = ((each, _with_expressions_poisoned(each.text, retired)) for each in described)
                one.text = one.operation.with_operands(*new)
    return close_function(function).body


def _with_expressions_poisoned(metadata: str, retired: Collection[str]) -> str:
    """The text of some metadata, with `poison` for each value that needs one of these opcodes."""

    def poisoned(item: Metadata) -> Metadata:
        if isinstance(item, Node):
            fields = {name: poisoned(each) for name, each in item.fields.items()}
            return item._replace(operands=tuple(map(poisoned, item.operands)), fields=fields)
        within = values_within(item) if isinstance(item, Value) else ()
        is_lost = any(each.expression and each.expression.opcode in retired for each in within)
        return f"{item.type} poison" if isinstance(item, Value) and is_lost else item

    return str(poisoned(parse_metadata(metadata)))


def _with_records(function: Symbol) -> str:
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


def _without_size(symbol: Symbol) -> Symbol:
    if not symbol.name.startswith(LIFETIME_MARKERS):
        return symbol
    return symbol._replace(parameters=", ".join(split_commas(symbol.parameters)[-1:]))


def _with_sizeless_markers(function: Symbol) -> str:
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


def _with_new_dwarf_names(file: InputFile, own: Dialect, wanted: Dialect) -> InputFile:
    """LLVM 21 refuses `DW_CC_LLVM_OpenCLKernel`, for one, and has another name for its number."""
    renames = {
        f"cc: {word.name}": f"cc: {dwarf.CONVENTIONS.name_in(wanted.version, word.code)}"
        for word in dwarf.CONVENTIONS.words.values()
        if own.version <= word.until < wanted.version
    }

    def renamed(_: str, node: str) -> str:
        if node.removeprefix("distinct ").startswith("!DISubroutineType"):
            for old, new in renames.items():
                node = node.replace(old, new)
        return node

    return file.with_nodes(renamed) if renames else file


# What later LLVMs still read, but with another meaning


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

    def upgraded(function: Symbol) -> str:
        is_strict = "strictfp" in attributes_of(function, module)
        return function.body if is_strict else _replace_instructions(function, relaxed)

    return replace(_with_functions(module, renames, upgraded), attribute_groups=groups.groups)


def with_atomic_permissions(module: InputFile) -> InputFile:
    """Since LLVM 20, AMD's GPUs use their own floating-point atomics only where metadata allows."""

    def permitted(one: Instruction) -> str:
        if one.opcode != "atomicrmw" or not one.operation.variant.startswith("f"):
            return one.text
        text, attachments = one.split_attachments()
        return with_attachments(text, attachments | _ATOMIC_PERMISSIONS)

    def upgraded(function: Symbol) -> str:
        unsafe = attributes_of(function, module).get(_UNSAFE_ATOMICS)
        is_permitted = unsafe and unsafe.string == "true"
        return _replace_instructions(function, permitted) if is_permitted else function.body

    return _with_functions(module, ["atomicrmw"], upgraded)


def with_arc_use_intrinsic(file: InputFile) -> InputFile:
    """`clang.arc.use` became an intrinsic, whose calls have no attributes."""
    old, new = "@clang.arc.use", "@llvm.objc.clang.arc.use"

    def renamed(one: Instruction) -> str:
        return _GROUP.sub(r"\1", one.text.replace(old, new))

    return _with_calls(file.with_declarations_renamed({old: new}), old, renamed)


# Changing the functions of a file, and the instructions of a function


def _with_functions(
    file: InputFile, words: Collection[str], change: Callable[[Symbol], str]
) -> InputFile:
    """`change` gives a function's new body. It is asked only if the old has one of `words`."""

    def changed(symbol: Symbol) -> str:
        is_affected = symbol.kind == "function" and any(map(symbol.body.__contains__, words))
        return change(symbol) if is_affected else symbol.body

    return file.with_bodies(changed)


def _with_instructions(
    file: InputFile, words: Collection[str], change: InstructionRewrite
) -> InputFile:
    return _with_functions(file, words, lambda function: _replace_instructions(function, change))


def _with_calls(file: InputFile, prefix: str, change: InstructionRewrite) -> InputFile:
    return _with_functions(
        file, [prefix], lambda function: _replace_calls(function, prefix, change)
    )


def _instructions_of(function: Symbol) -> list[Instruction]:
    lines = read_lines(function.body)
    return [Instruction(name, opcode, text) for name, text, opcode, _ in lines if opcode]


def _replace_calls(function: Symbol, prefix: str, change: InstructionRewrite) -> str:
    """The body, with new text for each call of a function whose name starts with `prefix`."""

    def changed(one: Instruction) -> str:
        is_candidate = one.opcode == "call" and prefix in one.text
        is_call = is_candidate and one.call.callee.text.startswith(prefix)
        return change(one) if is_call else one.text

    return _replace_instructions(function, changed)


def _replace_instructions(function: Symbol, change: InstructionRewrite) -> str:
    """The body, with the text that `change` gives for each instruction."""
    body, parts, position = function.body, list[str](), 0
    with blaming(function):
        for one in _instructions_of(function):
            start = body.index(one.text, position)
            parts += body[position:start], change(one)
            position = start + len(one.text)
    return "".join([*parts, body[position:]])
