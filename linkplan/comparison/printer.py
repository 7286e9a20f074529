"""Prints instructions, constants, attributes and metadata in one spelling for each meaning.

The text is LLVM's syntax, since people read it in a diff. It differs from what LLVM prints in that
attribute groups are opened, attributes are sorted by name, an intrinsic has no type suffixes, and a
`blockaddress` gives the position of its block.
"""

from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from itertools import count

from linkplan.bitcode.reading.attributes import memory_text, with_newer_spellings, with_number
from linkplan.bitcode.reading.debug_info import expression_text, flag_names, word_names
from linkplan.bitcode.reading.faults import Unknown
from linkplan.bitcode.reading.fields import as_signed
from linkplan.comparison.folding import folded
from linkplan.diagnostics import LinkplanError
from linkplan.ir.attributes import open_groups
from linkplan.ir.body.reader import open_function
from linkplan.ir.cursor import Cursor
from linkplan.ir.data_layout import DataLayout
from linkplan.ir.grammar.attributes import parse_attributes, read_attributes
from linkplan.ir.grammar.fields import expression_numbers, field_value, subprogram_flags
from linkplan.ir.grammar.metadata import Attachments, is_reference, parse_node
from linkplan.ir.grammar.values import Attribute, Call, Metadata, Node, Operation, Value
from linkplan.ir.metadata.nodes import node_kind, node_text
from linkplan.ir.module import Module
from linkplan.ir.scanning.syntax import squeeze
from linkplan.ir.tables.attributes import ATTRIBUTES, MEMORY_ACCESS
from linkplan.ir.tables.debug_info import NODE_KINDS, Field
from linkplan.ir.tables.keywords import NEWEST
from linkplan.ir.tables.opcodes import ASM_FLAGS, DEBUG_RECORDS, FAST_MATH, OPCODES, TAIL_MARKERS
from linkplan.ir.types import braced
from linkplan.regexes import regex

# The function attributes that `memory` replaced: the accesses, or the locations, that each allows.
_OLD_ACCESSES = {"readnone": "none", "readonly": "read", "writeonly": "write"}
_OLD_LOCATIONS = {
    "argmemonly": {"argmem"},
    "inaccessiblememonly": {"inaccessiblemem"},
    "inaccessiblemem_or_argmemonly": {"argmem", "inaccessiblemem"},
}
_ALL_FAST_MATH = FAST_MATH.words.keys() - {"fast"}
_ALWAYS_IN_PLACE = ("DIExpression", "DIArgList")

# The words that follow `llvm.` in the names of LLVM's intrinsics. A function such as
# `llvm.genx.lane.id`, which only some fork of LLVM knows, keeps its name and its attributes.
_GENERIC_WORDS = """
    abs acos addressofreturnaddress adjust alloc allow annotation arithmetic asan asin assume atan
    atan2 bitreverse bswap call callbr canonicalize ceil clear_cache clmul codeview convert copysign
    coro cos cosh ctlz ctpop cttz dbg debugtrap donothing eh exp exp10 exp2 expect experimental fabs
    fake floor flt fma fmuladd fptosi fptoui fptrunc frameaddress frexp fshl fshr gcread gcroot
    gcwrite get hwasan icall init instrprof invariant is launder ldexp lifetime llrint llround load
    localaddress localescape localrecover log log10 log2 loop lrint lround masked matrix maximum
    maximumnum maxnum memcpy memmove memset minimum minimumnum minnum modf nearbyint objc objectsize
    pcmarker pow powi prefetch preserve protected pseudoprobe ptr ptrauth ptrmask public
    read_register read_volatile_register readcyclecounter readsteadycounter reloc reset
    returnaddress rint round roundeven sadd scmp sdiv seh set sideeffect sin sincos sincospi sinh
    smax smin smul sponentry sqrt ssa sshl ssub stackaddress stackguard stackprotector stackrestore
    stacksave start stepvector strip swift tan tanh test thread threadlocal trap trunc type uadd
    ubsantrap ucmp udiv umax umin umul ushl usub va_copy va_end va_start var vector vp vscale
    write_register xray
"""
_TARGET_WORDS = """
    aarch64 amdgcn arm bpf dx hexagon loongarch mips nvvm ppc r600 riscv s390 spv ve wasm x86 xcore
"""
_GENERIC, _TARGETS = frozenset(_GENERIC_WORDS.split()), frozenset(_TARGET_WORDS.split())

_FIRST_WORD = regex(r'@"?llvm\.(\w+)')
# The first suffix that spells a type, and all that follows it: `.p0.i64`, `.s_struct.pairs`.
_TYPE_SUFFIXES = regex(
    r"\.(?:(?:nx)?v\d+[a-z]|[aipf]\d|bf16|ppcf128|x86amx|x86mmx|s_|sl_"
    r"|t(?:spirv|aarch64|riscv|dx)\.).*"
)


class Printer:
    def __init__(self, module: Module) -> None:
        self._module = module
        self.layout = DataLayout(module.datalayout, module.types)
        # Nodes that were written in place, under the numbers that they have been given.
        self._numbered_nodes: dict[str, Node] = {}
        self._numbers = count(max((int(name[1:]) for name in module.metadata), default=-1) + 1)
        self._block_positions = cache(self._positions_of_blocks)
        self._attribute_text = cache(self._canonical_attributes)

    # Instructions

    def instruction(self, operation: Operation, *, with_source_lines: bool) -> str:
        if not operation.is_known:
            text = squeeze(operation.with_attachments({}))
        elif operation.opcode in DEBUG_RECORDS:
            text = f"{operation.opcode}({', '.join(map(self.value, operation.operands))})"
        else:
            markers = [flag for flag in operation.flags if flag in TAIL_MARKERS]
            head = *markers, operation.opcode, *_flags(operation), operation.variant
            text = words(*head, self._operands(operation))
        attachments = dict(operation.attachments)  # of two of one kind, LLVM keeps the last
        if not with_source_lines:
            attachments.pop("!srcloc", None)  # where inline assembly stands, for diagnostics
        return ", ".join([text, *self.attachments(tuple(attachments.items()))])

    def _operands(self, operation: Operation) -> str:
        """All that follows the opcode and its flags."""
        if operation.call:
            return self._call(operation, operation.call)
        operands, stated = operation.operands, operation.stated_type
        typed = [self.typed(operand) for operand in operands]
        match OPCODES[operation.opcode].form:
            case "ret":
                return typed[0] if typed else "void"
            case "switch":
                cases = map(", ".join, zip(typed[2::2], typed[3::2], strict=True))
                return f"{typed[0]}, {typed[1]} [ {words(*cases, ']')}"
            case "indirectbr":
                return f"{typed[0]}, [{', '.join(typed[1:])}]"
            case "catchswitch" | "cleanupret":
                unwind = "to caller" if "caller" in operation.flags else typed.pop()
                if operation.opcode == "cleanupret":
                    return f"from {self.value(operands[0])} unwind {unwind}"
                return f"within {self.value(operands[0])} [{', '.join(typed[1:])}] unwind {unwind}"
            case "catchret":
                return f"from {self.value(operands[0])} to {typed[1]}"
            case "pad":
                return f"within {self.value(operands[0])} [{', '.join(typed[1:])}]"
            case "binary" | "compare":
                return f"{typed[0]}, {self.value(operands[1])}"
            case "cast":
                return f"{typed[0]} to {stated}"
            case "va_arg":
                return f"{typed[0]}, {stated}"
            case "phi":
                values = [self.value(operand) for operand in operands]
                entries = zip(values[::2], values[1::2], strict=True)
                return words(str(stated), ", ".join([f"[ {one}, {of} ]" for one, of in entries]))
            case "landingpad":
                clauses = (f"{'filter' if one[0] == '[' else 'catch'} {one}" for one in typed)
                return words(str(stated), "cleanup" * ("cleanup" in operation.flags), *clauses)
            case "shufflevector":  # LLVM holds the mask as numbers, and has one for "any lane"
                typed[2] = typed[2].replace("undef", "poison")
            case "alloca" if typed == ["i32 1"]:
                typed = []
        listed = [*([stated.text] if stated else []), *typed, *map(str, operation.indices)]
        scope = operation.sync_scope and f'syncscope("{operation.sync_scope}")'
        text = words(", ".join(listed), scope, *operation.orderings)
        if alignment := operation.alignment or self._default_alignment(operation):
            text += f", align {alignment}"
        return f"{text}, addrspace({operation.address_space})" if operation.address_space else text

    def _default_alignment(self, operation: Operation) -> int:
        """The alignment that LLVM's parser fills in, or 0 if there is none or it is not known."""
        with suppress(LinkplanError):
            match operation.opcode:
                case "alloca":
                    return self.layout.alignment(str(operation.stated_type), preferred=True)
                case "load":
                    return self.layout.alignment(str(operation.stated_type))
                case "store":
                    return self.layout.alignment(operation.operands[0].type.text)
                case "cmpxchg" | "atomicrmw":
                    return self.layout.store_size(operation.operands[1].type.text)
        return 0

    def _call(self, operation: Operation, call: Call) -> str:
        space = operation.address_space
        is_usual_space = space in (None, self.layout.program_address_space)
        bundles = [f'"{tag}"({", ".join(map(self.typed, values))})' for tag, values in call.bundles]
        text = words(
            call.convention,
            self.attributes(call.result_attributes),
            "" if is_usual_space else f"addrspace({space})",
            (call.signature if call.signature.is_variadic else call.signature.parts[0]).text,
            f"{self.value(call.callee)}({', '.join(map(self.typed, call.arguments))})",
            self.attributes(call.attributes, of_function=True),
            f"[ {', '.join(bundles)} ]" if bundles else "",
        )
        if operation.opcode == "call":
            return text
        first, *others = (f"label {label}" for label in operation.labels)
        rest = f"unwind {others[-1]}" if operation.opcode == "invoke" else f"[{', '.join(others)}]"
        return f"{text} to {first} {rest}"

    # Values

    def typed(self, value: Value) -> str:
        if value.attributes:
            return words(value.type.text, self.attributes(value.attributes), self.value(value))
        return f"{value.type.text} {self.value(value)}"

    def value(self, value: Value) -> str:
        """Without its type and attributes."""
        return value.text if value.kind == "local" else self._folded_value(folded(value))

    def _folded_value(self, value: Value) -> str:
        if value.kind == "global" and self._module.symbols[value.text].is_intrinsic:
            return intrinsic_name(value.text) or value.text
        if value.metadata is not None:
            return self.metadata(value.metadata)
        if value.expression:
            return self._expression(value.expression)
        if value.assembly:
            flags = [*sorted({*value.assembly.flags}, key=lambda f: (ASM_FLAGS.codes.get(f, 0), f))]
            return words("asm", *flags, f'"{value.assembly.code}", "{value.assembly.constraints}"')
        parts = [f"{part.type.text} {self._folded_value(part)}" for part in value.parts]
        match value.kind:
            case "aggregate" | "splat" if value.type.kind == "vector":
                return f"splat ({parts[0]})" if len({*parts}) == 1 else f"<{', '.join(parts)}>"
            case "aggregate" if value.type.kind == "array":
                return f"[{', '.join(parts)}]"
            case "aggregate":
                return braced(", ".join(parts), value.text[0] == "<")
            case "ptrauth":
                return f"ptrauth ({', '.join(parts)})"
            case "blockaddress":
                function, label = (part.text for part in value.parts)
                return f"blockaddress({function}, {self._block_positions(function).get(label)})"
            case "no_cfi" | "dso_local_equivalent":
                return f"{value.kind} {value.parts[0].text}"
        return value.text

    def _expression(self, expression: Operation) -> str:
        operands = [f"{one.type.text} {self._folded_value(one)}" for one in expression.operands]
        listed = ", ".join([*operands, *map(str, expression.indices)])
        if stated := expression.stated_type:
            is_cast = expression.opcode != "getelementptr"
            listed = f"{listed} to {stated}" if is_cast else f"{stated}, {listed}"
        inrange = f"inrange({', '.join(map(str, expression.inrange))})" * bool(expression.inrange)
        head = words(expression.opcode, *_flags(expression), expression.variant, inrange)
        return f"{head} ({listed})"

    def _positions_of_blocks(self, function: str) -> dict[str, str]:
        symbol = self._module.symbols[function]
        is_defined = symbol.kind == "function" and not symbol.is_declaration
        labels = open_function(symbol).blocks if is_defined else ()
        return {label: f"%block.{position}" for position, label in enumerate(labels)}

    # Attributes

    def attributes(self, attributes: Iterable[Attribute], *, of_function: bool = False) -> str:
        return " ".join(self.attribute_list(attributes, of_function=of_function))

    def attribute_list(self, attributes: Iterable[Attribute], *, of_function: bool) -> list[str]:
        return self._attribute_text(" ".join([one.text for one in attributes]), of_function)

    def _canonical_attributes(self, text: str, of_function: bool) -> list[str]:
        given = open_groups(parse_attributes(text), self._module.attribute_groups)
        if of_function:
            text = " ".join(with_newer_spellings([one.text for one in given.values()]))
            given = {one.name: one for one in parse_attributes(text)}
        printed = {name: _attribute(one, of_function) for name, one in given.items()}
        if printed.pop("nocapture", None):
            printed["captures"] = "captures(none)"
        if of_function and (old := printed.keys() & {*_OLD_ACCESSES, *_OLD_LOCATIONS}):
            printed = {name: one for name, one in printed.items() if name not in old}
            printed["memory"] = _memory_for(old)
        return sorted(printed.values(), key=lambda one: (one[0] == '"', one))

    # Metadata

    def attachments(self, attachments: Attachments) -> list[str]:
        """Sorted by kind, since LLVM prints them in the order in which it first met the kinds."""
        in_order = sorted(attachments, key=lambda attachment: attachment[0])
        return [f"{kind} {self._attached(kind, node)}" for kind, node in in_order]

    def _attached(self, kind: str, metadata: Metadata) -> str:
        """LLVM turns the old form of a `!tbaa` tag, a scalar type, into an access at offset 0."""
        name = self.metadata(metadata)
        tag = self._parsed_node(name) if kind == "!tbaa" else None
        if not tag or not tag.operands or not str(tag.operands[0]).startswith('!"'):
            return name
        type = self.metadata(Node(False, "", tag.operands[:2], {}))
        return self.metadata(Node(False, "", (type, type, "i64 0", *tag.operands[2:]), {}))

    def metadata(self, metadata: Metadata) -> str:
        """An operand. A node that is written in place gets a number, as it would from LLVM."""
        if isinstance(metadata, Value):
            return self.typed(metadata)
        if isinstance(metadata, str):
            is_in_table = is_reference(metadata) and metadata not in self._numbered_nodes
            kind = node_kind(self._module.metadata[metadata]) if is_in_table else ""
            return self.node(metadata) if kind in _ALWAYS_IN_PLACE else metadata
        if metadata.kind in _ALWAYS_IN_PLACE:
            return self._node_text(metadata)
        name = f"!{next(self._numbers)}"
        self._numbered_nodes[name] = metadata
        return name

    def node(self, name: str) -> str:
        """What a reference such as `!7` stands for."""
        node = self._parsed_node(name)
        if node is None:
            return node_text(self._module.metadata, name)
        if name in node.operands:  # LLVM cannot unique a node that is its own operand
            node = node._replace(distinct=True)
        if node.kind == "DICompositeType" and "identifier" in node.fields:
            node = node._replace(distinct=False)  # the identifier is its identity
        return self._node_text(node)

    def _parsed_node(self, name: str) -> Node | None:
        return self._numbered_nodes.get(name) or parse_node(node_text(self._module.metadata, name))

    def _node_text(self, node: Node) -> str:
        if node.kind == "DIExpression":
            with suppress(LinkplanError, Unknown):  # a later LLVM's words stay as they are written
                return expression_text(expression_numbers(node))
        operands = tuple(map(self.metadata, node.operands))
        return str(Node(node.distinct, node.kind, operands, self._fields(node)))

    def _fields(self, node: Node) -> dict[str, Metadata]:
        """In the order of the table, and without those that have their default values."""
        known = NODE_KINDS[node.kind].fields if node.kind in NODE_KINDS else {}
        given = dict(node.fields)
        if node.kind == "DISubprogram":
            folded_into_flags = {name for name, field in known.items() if not field.position}
            given = {name: one for name, one in given.items() if name not in folded_into_flags}
            given["spFlags"] = str(subprogram_flags(node))
        fields = {name: self._field(known[name], given[name]) for name in known if name in given}
        fields |= {name: self.metadata(given[name]) for name in sorted(given.keys() - known.keys())}
        return {name: text for name, text in fields.items() if text}

    def _field(self, field: Field, written: Metadata) -> str:
        """Empty for the default value."""
        try:
            value = field_value(field, written)
        except LinkplanError:  # a later LLVM's word
            value = written
        if field.form == "nodes" and isinstance(value, Node):
            return self._node_text(value)
        if not isinstance(value, int):
            return "" if value in ("null", '""') else self.metadata(value)
        if value == field.default and field.form not in ("optional", "bound", "expression bound"):
            return ""
        if field.form == "boolean":
            return "true" if value else "false"
        names = flag_names if field.form == "flags" else word_names
        return names(field.words, NEWEST)[value] if field.words else str(value)


def words(*parts: str) -> str:
    return " ".join(filter(None, parts))


def intrinsic_name(name: str) -> str | None:
    """The name without what the signature implies, or None if it is not an intrinsic's.

    When LLVM reads an intrinsic's declaration, it takes the attributes from its own tables, and
    derives the suffixes of an overloaded name from the signature. So `@llvm.memcpy.p0.p0.i64` gives
    `@llvm.memcpy`. A target's intrinsic keeps its whole name, because a suffix such as the `.f16`
    of a matrix operation may choose what it does.
    """
    word = found[1] if (found := _FIRST_WORD.match(name)) else ""
    if word in _GENERIC:
        return _TYPE_SUFFIXES.sub("", name).replace('"', "")
    return name if word in _TARGETS else None


def _flags(operation: Operation) -> list[str]:
    """Those that follow the opcode, in the order of the table."""
    flags = {*operation.flags} - {"caller", "cleanup", *TAIL_MARKERS.words}
    if "fast" in flags or flags >= _ALL_FAST_MATH:
        flags = flags - _ALL_FAST_MATH | {"fast"}
    if "inbounds" in flags:
        flags.discard("nusw")
    codes = OPCODES[operation.opcode].flags.codes
    return sorted(flags, key=lambda flag: (codes.get(flag, flag == "volatile"), flag))


def _attribute(attribute: Attribute, of_function: bool) -> str:
    name = attribute.name
    if attribute.string is not None:
        return f'{name}="{attribute.string}"' if attribute.string else name
    cursor = Cursor(attribute.text)
    if read_attributes(cursor) and cursor.new_words:  # a later LLVM's, whose meaning is not known
        return squeeze(attribute.text)
    if attribute.accesses:
        return f"memory({memory_text(attribute.accesses)})"
    if attribute.type and attribute.ranges:
        low, high = (as_signed(bound, attribute.type.width) for bound in attribute.ranges[0])
        return f"{name}({attribute.type} {low}, {high})"
    if attribute.ranges:
        return f"{name}({', '.join(map(str, attribute.ranges))})"
    if attribute.type:
        return f"{name}({attribute.type})"
    if attribute.number is None:
        return name
    return with_number(ATTRIBUTES[name], attribute.number, NEWEST, of_function)


def _memory_for(old_attributes: set[str]) -> str:
    """The `memory` attribute that allows only what all of these allow."""
    mask, locations = MEMORY_ACCESS.codes["readwrite"], {"argmem", "inaccessiblemem", "other"}
    for name in old_attributes:
        mask &= MEMORY_ACCESS.codes[_OLD_ACCESSES.get(name, "readwrite")]
        locations &= _OLD_LOCATIONS.get(name, locations)
    accesses = {"other": "none"} | dict.fromkeys(locations, MEMORY_ACCESS.names[mask])
    return f"memory({memory_text(accesses)})"
