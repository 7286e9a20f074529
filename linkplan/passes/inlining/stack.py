"""Code for what a call did implicitly: copying `byval` arguments, and freeing dynamic allocas."""

from linkplan.ir.body.function import Instruction
from linkplan.ir.grammar.values import Value
from linkplan.passes.inlining.caller import CallerWriter
from linkplan.passes.inlining.workspace import Workspace

_OVERLOADS_STACKSAVE = 18  # the first version of LLVM that does


class StackCode:
    def __init__(self, writer: CallerWriter, workspace: Workspace, location: str) -> None:
        self._writer, self._workspace, self._location = writer, workspace, location
        self._pointer = workspace.byte_pointer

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
        pointer, spelled = self._pointer, "p0i8" if self._workspace.typed_pointers else "p0"
        memcpy = self._workspace.intrinsic(
            f"@llvm.memcpy.{spelled}.{spelled}.i64", "void", f"{pointer}, {pointer}, i64, i1 immarg"
        )
        target, source = (self._as_bytes(argument.type.text, one) for one in (copy, argument.text))
        listed = (
            f"{pointer} align {alignment} {target}, {pointer} {source}, i64 {layout.size(type)}"
        )
        self._add("", "call", f"void {memcpy}({listed}, i1 false)")
        return copy

    def save(self) -> str:
        """Notes the stack's height, so that a copy in a loop doesn't make it grow without end."""
        save = self._workspace.intrinsic(f"@llvm.stacksave{self._suffix()}", self._pointer, "")
        return self._add(self._writer.function.fresh_name(), "call", f"{self._pointer} {save}()")

    def restore(self, saved: str) -> None:
        name = self._workspace.intrinsic(
            f"@llvm.stackrestore{self._suffix()}", "void", self._pointer
        )
        self._add("", "call", f"void {name}({self._pointer} {saved})")

    def _suffix(self) -> str:
        """Later versions read the older name too, so that serves where the version is unknown."""
        module = self._workspace.module
        is_new = (module.version or 0) >= _OVERLOADS_STACKSAVE
        return ".p0" if is_new or "@llvm.stacksave.p0" in module.symbols else ""

    def _as_bytes(self, type: str, value: str) -> str:
        if type == self._pointer:
            return value
        return self._add(
            self._writer.function.fresh_name(), "bitcast", f"{type} {value} to {self._pointer}"
        )

    def _add(self, name: str, opcode: str, operands: str) -> str:
        self._writer.add(name, opcode, f"{opcode} {operands}{self._location}")
        return name
