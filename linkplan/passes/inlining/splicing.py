"""Writing a copy of a callee in place of one call.

The copy's entry continues the block that made the call, and each `ret` goes to a block where the
caller carries on; after a callee that ends in its only `ret`, the caller just carries on.

In place of an `invoke`, an exception must still reach the call's landing pad. So the copy's calls
become invokes of that pad, its own pads also catch what that one does, and `resume` goes there.
"""

from linkplan.diagnostics import Place
from linkplan.ir.attributes import AttributesByName
from linkplan.ir.body.errors import malformed
from linkplan.ir.body.function import DEBUG, Instruction, make_phi, with_attachments
from linkplan.ir.grammar.values import Attribute, Value
from linkplan.ir.module import Symbol
from linkplan.ir.scanning.instructions import substitute_locals
from linkplan.ir.tables.attributes import STACK_GUARDS, inlining_rule
from linkplan.ir.tables.opcodes import FAST_MATH, TAIL_MARKERS
from linkplan.ir.types import pointer_to
from linkplan.passes.inlining.caller import CallerWriter
from linkplan.passes.inlining.legality import number_in
from linkplan.passes.inlining.metadata import MetadataCopy
from linkplan.passes.inlining.workspace import CallSite, Workspace, personality_of

# Several kinds, such as `!tbaa` and `!fpmath`, are valid on a `call` but not on an `invoke`.
_KEPT_ON_INVOKE = ("!dbg", "!prof", "!srcloc")
_NEXT_LINE = "\n          "  # within an instruction, as LLVM indents it

_STACKSAVE_HAS_SUFFIX = 18  # from this version of LLVM on, it is `llvm.stacksave.p0`


class Splice:
    def __init__(self, site: CallSite, writer: CallerWriter, workspace: Workspace) -> None:
        self._call, self._result = site.instruction.call, site.instruction.name
        self._callee, self._writer, self._workspace = site.callee, writer, workspace
        self._fresh_name = site.caller.fresh_name
        location = site.instruction.split_attachments()[1].get("!dbg", "")
        self._metadata = MetadataCopy(
            workspace.metadata, site.caller.symbol, site.callee.symbol, location
        )
        self._at_call = f", !dbg {self._metadata.location}" if self._metadata.location else ""
        self._stack = _StackCode(writer, workspace, self._at_call)
        is_strict = "strictfp" in workspace.attributes(site.caller.symbol)
        self._becomes_strict = is_strict and "strictfp" not in site.callee.attributes
        self._normal, self._pad = site.instruction.operation.labels or ("", "")
        self._names: dict[str, str] = {}  # what stands for each of the callee's local names
        self._phis: list[Instruction] = []
        self._returns: list[tuple[str, str]] = []  # a label and a value

    def write(self) -> None:
        writer, body = self._writer, self._callee.function
        self._bind_names()
        saved_stack = self._stack.save() if self._callee.grows_stack else ""
        returning = [block for block in body.blocks.values() if block.terminator.opcode == "ret"]
        falls_through = returning == [next(reversed(body.blocks.values()))]
        after = "" if falls_through else self._fresh_name(body.entry.label, ".exit")
        last_labels = {}  # new invokes cut a block in pieces
        for block in body.blocks.values():
            if block is not body.entry:
                writer.start(self._names[block.label])
            for instruction in block.instructions:
                self._copy(instruction, after)
            last_labels[block.label] = writer.current.label
        self._names |= last_labels  # an edge leaves from the last piece of its block
        for phi in self._phis:
            phi.text = substitute_locals(phi.text, self._name)
        if after:
            writer.start(after)
        self._bind_result()
        if saved_stack:
            self._stack.restore(saved_stack)
        if self._normal:
            writer.add("", "br", f"br label {self._normal}{self._at_call}")
        self._update_header()

    def _update_header(self) -> None:
        """The caller's attributes and personality must now suit the callee's code too."""
        caller, callee = self._writer.function, self._callee
        attributes = self._workspace.attributes(caller.symbol)
        merged = _merged_attributes(attributes, callee.attributes)
        if merged != attributes:
            group = self._workspace.groups.add(one.text for one in merged.values())
            caller.symbol = caller.symbol._replace(attributes=group)
        if callee.needs_personality and not personality_of(caller.symbol):
            extras = f"{caller.symbol.extras} {personality_of(callee.symbol)}".lstrip()
            caller.symbol = caller.symbol._replace(extras=extras)

    def _bind_names(self) -> None:
        body = self._callee.function
        passed = map(self._stack.pass_argument, self._call.arguments, body.signature.parameters)
        self._names.update(zip([one.name for one in body.parameters], passed, strict=True))
        self._names[body.entry.label] = self._writer.current.label
        for name in body.defined_names()[len(body.parameters) + 1 :]:
            self._names[name] = self._fresh_name(name)

    def _bind_result(self) -> None:
        if not self._result:
            return
        if len(self._returns) > 1:
            phi = make_phi(self._result, self._call.signature.parts[0].text, self._returns)
            self._writer.current.instructions.append(phi)
        else:
            value = self._returns[0][1] if self._returns else "poison"
            self._writer.replacements.add(self._result, value)

    def _name(self, name: str) -> str:
        if name not in self._names:
            raise malformed(name, "is used but not defined")
        return self._names[name]

    def _copy(self, original: Instruction, after: str) -> None:
        opcode, writer = original.opcode, self._writer
        if opcode == DEBUG and not self._metadata.keeps_debug_info:
            return
        copy = self._renamed(original)
        if opcode == "ret":
            self._returns.append((writer.current.label, self._operand(original)))
            if after:
                writer.add("", "br", f"br label {after}{copy.location}")
        elif original in self._callee.fixed_allocas:
            writer.frame.append(copy)
        elif self._pad and opcode == "resume":
            handler = writer.resume_at(self._pad, self._operand(original))
            writer.add("", "br", f"br label {handler}{copy.location}")
        elif self._pad and opcode == "landingpad":
            outer = writer.function.blocks[self._pad].first_after_phis
            writer.add(copy.name, opcode, _with_clauses_of(outer, copy))
        elif self._pad and original in self._callee.throwing_calls:
            normal = self._fresh_name()
            writer.add(copy.name, "invoke", _as_invoke(copy, normal, self._pad))
            writer.start(normal)
        else:
            writer.current.instructions.append(copy)
            if opcode == "phi":
                self._phis.append(copy)

    def _renamed(self, original: Instruction) -> Instruction:
        """With this copy's names and metadata. A `phi`'s names wait until all blocks are copied."""
        opcode, text = original.opcode, self._metadata.rewrite(original)
        if opcode != "phi":
            text = substitute_locals(text, self._name)
        if text.startswith("tail"):
            # It promises that no `alloca` is passed, but an argument may now be the caller's.
            text = text.removeprefix("tail").lstrip()
        copy = Instruction(original.name and self._names[original.name], opcode, text)
        if self._becomes_strict and opcode in ("call", "invoke"):
            copy.text = _with_attribute(copy, "strictfp")
        return copy

    def _operand(self, original: Instruction) -> str:
        """What a `ret` or a `resume` hands over in this copy, if anything."""
        operands = original.operation.operands
        return substitute_locals(operands[0].text, self._name) if operands else ""


def _with_attribute(call: Instruction, attribute: str) -> str:
    last = (call.call.callee, *call.call.arguments)[-1]
    end = call.text.index(")", last.end) + 1
    return f"{call.text[:end]} {attribute}{call.text[end:]}"


def _as_invoke(call: Instruction, normal: str, pad: str) -> str:
    text, attachments = call.split_attachments()
    # An `invoke` has neither a tail marker nor fast-math flags.
    dropped = sum(flag in TAIL_MARKERS or flag in FAST_MATH for flag in call.operation.flags)
    called = text.split(maxsplit=dropped + 1)[-1]
    kept = {kind: node for kind, node in attachments.items() if kind in _KEPT_ON_INVOKE}
    invoke = f"invoke {called}{_NEXT_LINE}to label {normal} unwind label {pad}"
    return with_attachments(invoke, kept)


def _with_clauses_of(outer: Instruction, inner: Instruction) -> str:
    """The inner landing pad, which now also stops for all that the outer one does."""
    ours, theirs = inner.operation, outer.operation
    lines = [f"landingpad {ours.stated_type}", *dict.fromkeys(ours.flags + theirs.flags)]
    for clause in ours.operands + theirs.operands:
        lines.append(f"{'filter' if clause.type.kind == 'array' else 'catch'} {clause}")
    return with_attachments(_NEXT_LINE.join(lines), inner.split_attachments()[1])


def _merged_attributes(caller: AttributesByName, callee: AttributesByName) -> AttributesByName:
    """The caller's, once they also hold for the callee's code."""
    merged = {key: _merged(key, caller.get(key), callee.get(key)) for key in caller | callee}
    # A caller without a guard may be the code that sets the guard up, and so gains none.
    if not caller.keys().isdisjoint(STACK_GUARDS):
        *weaker, strongest = (guard for guard in STACK_GUARDS if guard in merged)
        merged |= dict.fromkeys(weaker) | {strongest: (caller | callee)[strongest]}
    return {key: attribute for key, attribute in merged.items() if attribute}


def _merged(key: str, ours: Attribute | None, theirs: Attribute | None) -> Attribute | None:
    match inlining_rule(key):
        case "both" if _is_on(ours) and not _is_on(theirs):
            return Attribute(key, f'{key}="false"', string="false") if key[0] == '"' else None
        case "either" | "inherited" if _is_on(theirs) and not _is_on(ours):
            return theirs
        case "least" if theirs:
            return min(ours or theirs, theirs, key=number_in)
        case "greatest" if ours:
            return theirs and max(ours, theirs, key=number_in)
    return ours


def _is_on(attribute: Attribute | None) -> bool:
    return attribute is not None and attribute.string not in ("", "false")


class _StackCode:
    """Code for what a call did implicitly: copying `byval` arguments, freeing dynamic allocas."""

    def __init__(self, writer: CallerWriter, workspace: Workspace, location: str) -> None:
        self._writer, self._workspace, self._location = writer, workspace, location
        # Every version of LLVM reads `i8*`, so that serves a module that has no pointers yet.
        self._typed = workspace.module.typed_pointers is not False
        self._pointer = pointer_to("i8", 0, typed=self._typed)

    def pass_argument(self, argument: Value, parameter: Value) -> str:
        """The parameter's value: the argument, or for `byval` a pointer to a new copy."""
        attributes = parameter.attributes + argument.attributes
        type = next((str(one.type) for one in attributes if one.name == "byval"), None)
        if type is None:
            return argument.text
        layout = self._workspace.layout
        copy = self._writer.function.fresh_name(parameter.text or "%0")
        promised = (one.number or 1 for one in attributes if one.name == "align")
        alignment = max([layout.alignment(type), *promised])
        self._writer.frame.append(Instruction(copy, "alloca", f"alloca {type}, align {alignment}"))
        # Not a load and a store, which would lose padding: a union may keep data there.
        pointer, suffix = self._pointer, ".p0i8" if self._typed else ".p0"
        parameters = f"{pointer}, {pointer}, i64, i1 immarg"
        memcpy = self._declare(f"@llvm.memcpy{suffix}{suffix}.i64", "void", parameters)
        target, source = (self._as_bytes(argument.type.text, one) for one in (copy, argument.text))
        pointers = f"{pointer} align {alignment} {target}, {pointer} {source}"
        self._add("call", f"void {memcpy}({pointers}, i64 {layout.size(type)}, i1 false)")
        return copy

    def save(self) -> str:
        """Notes the stack's height, so that a copy in a loop doesn't make it grow without end."""
        save = self._declare(f"@llvm.stacksave{self._suffix()}", self._pointer, "")
        return self._add("call", f"{self._pointer} {save}()", self._writer.function.fresh_name())

    def restore(self, saved: str) -> None:
        restore = self._declare(f"@llvm.stackrestore{self._suffix()}", "void", self._pointer)
        self._add("call", f"void {restore}({self._pointer} {saved})")

    def _declare(self, name: str, result: str, parameters: str) -> str:
        """Without attributes, since LLVM knows an intrinsic's by itself."""
        declaration = Symbol(name, "function", Place("inline"), type=result, parameters=parameters)
        return self._workspace.symbols.setdefault(name, declaration).name

    def _suffix(self) -> str:
        """Later versions read the older name too, so that serves where the version is unknown."""
        module = self._workspace.module
        is_new = (module.version or 0) >= _STACKSAVE_HAS_SUFFIX
        return ".p0" if is_new or "@llvm.stacksave.p0" in module.symbols else ""

    def _as_bytes(self, type: str, value: str) -> str:
        if type == self._pointer:
            return value
        name = self._writer.function.fresh_name()
        return self._add("bitcast", f"{type} {value} to {self._pointer}", name)

    def _add(self, opcode: str, operands: str, name: str = "") -> str:
        self._writer.add(name, opcode, f"{opcode} {operands}{self._location}")
        return name
