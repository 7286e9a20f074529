"""The grammar of instructions: one method for each family of opcodes, in LangRef's order."""

from collections.abc import Callable

from linkplan.ir.body import opcodes
from linkplan.ir.types import Type, parse_type
from linkplan.passes.verification import vocabulary
from linkplan.passes.verification.cursor import Mistake
from linkplan.passes.verification.operands import NUMBER, QUOTED, Operands, erased, is_integer

_LABEL, _BOOLEAN, _TOKEN, _POINTER = map(parse_type, ("label", "i1", "token", "ptr"))
# The opcodes that take nothing but this many typed values.
_OPERAND_COUNTS = {
    "unreachable": 0, "resume": 1, "freeze": 1, "extractelement": 2, "insertelement": 3,
    "shufflevector": 3,
}  # fmt: skip


class InstructionGrammar(Operands):
    def instruction(self, returned: Type) -> None:
        """`returned` is the function's result type."""
        self.skip(("tail", "musttail", "notail"))
        self._opcode = opcode = self.token
        if opcode.startswith("#dbg_"):
            self.expect(opcode, "(")
            for _ in self.items(")"):
                self.metadata()
            return self.finish()
        self.one_of(opcodes.OPCODES, "an instruction")
        self.skip(vocabulary.FLAGS)
        if opcode == "ret":
            if self.type_as(returned).text != "void":
                self.value(returned)
        elif opcode in _OPERAND_COUNTS:
            self._typed_values(_OPERAND_COUNTS[opcode])
        else:
            _FORMS[opcode](self)
        while self.accept(","):
            self.attachment()
        return self.finish()

    def _typed_values(self, count: int) -> None:
        for position in range(count):
            if position:
                self.expect(",")
            self.typed()

    def _has_more(self) -> bool:
        """Takes the comma before another operand, but not the one before an attachment."""
        return self.after_comma()[:1] != "!" and self.accept(",")

    def _label(self) -> None:
        self.typed_as(_LABEL)

    def _labels(self) -> None:
        self.expect("[")
        for _ in self.items("]"):
            self._label()

    def _branch(self) -> None:
        if self.token != "label":
            self.typed_as(_BOOLEAN)
            self.expect(",")
            self._label()
            self.expect(",")
        self._label()

    def _switch(self) -> None:
        type = self.typed()
        self.expect(",")
        self._label()
        self.expect("[")
        while not self.accept("]"):
            self.typed_as(type)
            self.expect(",")
            self._label()

    def _indirect_branch(self) -> None:
        self.typed_as(_POINTER)
        self.expect(",")
        self._labels()

    def _funclet(self) -> None:
        self.expect("from" if self._opcode.endswith("ret") else "within")
        self.value(_TOKEN)
        if self._opcode.endswith("pad"):
            self.expect("[")
            for _ in self.items("]"):
                self.typed()
        elif self._opcode == "catchret":
            self.expect("to")
            self._label()
        else:
            if self._opcode == "catchswitch":
                self._labels()
            self.expect("unwind")
            self.expect("caller") if self.accept("to") else self._label()

    def _arithmetic(self) -> None:
        if self._opcode in opcodes.COMPARISONS:
            self.one_of(vocabulary.PREDICATES[self._opcode], "a predicate")
        offset, type = self.offset, self.typed()
        element = type.parts[0] if type.kind == "vector" else type
        if self._opcode[0] == "f":
            fits = element.text in vocabulary.FLOAT_TYPES
        else:
            fits = is_integer(element) or (self._opcode == "icmp" and element.kind == "pointer")
        if not fits:
            raise Mistake(f"`{self._opcode}` does not work on `{type.text}`", offset)
        if self._opcode != "fneg":
            self.expect(",")
            self.value(type)

    def _member(self) -> None:
        self._typed_values(2 if self._opcode == "insertvalue" else 1)
        self.expect(",")
        self.matching(NUMBER, "an index")
        while self._has_more():
            self.matching(NUMBER, "an index")

    def _alloca(self) -> None:
        self.skip(("inalloca", "swifterror"))
        self.type()
        while self._has_more():
            if self.accept("align"):
                self.alignment()
            elif self.accept("addrspace"):
                self.skip_group()
            else:
                self.typed()

    def _memory_access(self) -> None:
        opcode = self._opcode
        is_atomic = self.accept("atomic") or opcode not in ("load", "store")
        self.skip(("weak", "volatile"))
        if opcode == "atomicrmw":
            self.one_of(vocabulary.ATOMIC_OPERATIONS, "an atomic operation")
        if opcode in ("load", "store"):
            self.type() if opcode == "load" else self.typed()
            self.expect(",")
        if opcode != "fence":
            self.typed_as(_POINTER)
        if opcode in ("atomicrmw", "cmpxchg"):
            self.expect(",")
            self._typed_values(2 if opcode == "cmpxchg" else 1)
        if is_atomic and self.accept("syncscope"):
            self.skip_group()
        for _ in range(2 if opcode == "cmpxchg" else is_atomic):
            self.one_of(vocabulary.ORDERINGS, "an atomic ordering")
        if self._has_more():
            self.expect("align")
            self.alignment()

    def _element_pointer(self) -> None:
        self.type()
        self.expect(",")
        self.typed()
        while self._has_more():
            self.typed()

    def _cast(self) -> None:
        self.typed()
        self.expect("," if self._opcode == "va_arg" else "to")
        self.type()

    def _phi(self) -> None:
        type = self.type()
        is_first = self.token == "["  # a phi in a block without predecessors has no entries
        while is_first or self._has_more():
            self.expect("[")
            self.value(type)
            self.expect(",")
            self.value(_LABEL)
            self.expect("]")
            is_first = False

    def _select(self) -> None:
        self.typed()
        self.expect(",")
        type = self.typed()
        self.expect(",")
        self.typed_as(type)

    def _landing_pad(self) -> None:
        self.type()
        self.accept("cleanup")
        while self.accept("catch") or self.accept("filter"):
            self.typed()

    def _call(self) -> None:
        type = self.result()
        if self.accept("asm"):
            self.skip(vocabulary.ASM_FLAGS)
            self.matching(QUOTED, "the text of the assembly")
            self.expect(",")
            self.matching(QUOTED, "the constraints of the assembly")
        else:
            self.value(_POINTER)
        offset, given = self.offset, self._arguments()
        if type.kind == "function":
            wanted = type.parts[1:]
            fixed = given[: len(wanted)] if type.is_variadic else given
            if list(map(erased, fixed)) != list(map(erased, wanted)):
                raise Mistake(f"these are not the arguments of a `{type.text[:80]}`", offset)
        self.attributes()
        if self.accept("["):
            for _ in self.items("]"):
                self.matching(QUOTED, "the name of an operand bundle")
                self._arguments()
        if self._opcode != "call":
            self.expect("to")
            self._label()
        if self._opcode == "invoke":
            self.expect("unwind")
            self._label()
        elif self._opcode == "callbr":
            self._labels()

    def _arguments(self) -> list[Type]:
        self.expect("(")
        types = []
        for _ in self.items(")"):
            if not self.accept("..."):
                types.append(self.type())
                if types[-1].text != "metadata":
                    self.attributes()
                self.value(types[-1])
        return types


_FORMS: dict[str, Callable[[InstructionGrammar], None]] = {
    opcode: form
    for family, form in (
        (["br"], InstructionGrammar._branch),
        (["switch"], InstructionGrammar._switch),
        (["indirectbr"], InstructionGrammar._indirect_branch),
        ([*opcodes.FUNCLET_PADS, "catchret", "cleanupret"], InstructionGrammar._funclet),
        (opcodes.ARITHMETIC | opcodes.COMPARISONS, InstructionGrammar._arithmetic),
        (["extractvalue", "insertvalue"], InstructionGrammar._member),
        (["alloca"], InstructionGrammar._alloca),
        (["load", "store", "fence", "cmpxchg", "atomicrmw"], InstructionGrammar._memory_access),
        (["getelementptr"], InstructionGrammar._element_pointer),
        ([*opcodes.CASTS, "va_arg"], InstructionGrammar._cast),
        (["phi"], InstructionGrammar._phi),
        (["select"], InstructionGrammar._select),
        (["landingpad"], InstructionGrammar._landing_pad),
        (opcodes.CALLS, InstructionGrammar._call),
    )
    for opcode in family
}
