"""What the manual offers to another package's function pass."""

from tests.passes.pipelines import install, transform

PACKAGE = """
from dataclasses import dataclass
from linkplan.passes.base import FunctionPass
from linkplan.passes.toolkit import Block, Instruction, Place, Symbol, failure, warning

@dataclass(frozen=True)
class Probe(FunctionPass):
    name = "probe"

    def run(self, function, context):
        [parameter] = function.parameters
        assert (parameter.type, parameter.attributes, parameter.name) == ("ptr", "noundef", "%p")
        assert list(function.blocks) == ["%entry", "%end"] and "%end" not in function.address_taken
        entry = function.entry
        assert (entry.label, entry.phis, entry.successors) == ("%entry", [], ["%end"])
        load, call, jump, _ = function.instructions()
        assert entry.terminator is jump and load.is_known
        assert (load.name, load.opcode, load.operands, load.location) == ("%v", "load", ["%p"], "")
        read = load.operation
        assert (read.flags, read.stated_type.text, read.alignment) == (("volatile",), "i8", 2)
        assert read.attachments == ()
        [address] = read.operands
        assert (address.kind, address.type.kind, str(address)) == ("local", "pointer", "ptr %p")
        assert (call.call.callee.text, call.call.signature.text) == ("@g", "void (i8)")
        assert [one.text for one in call.call.arguments + call.call.attributes] == ["%v", "cold"]
        assert "@g" in context.module.symbols and isinstance(failure("code", "text"), Exception)

        port = context.declare(Symbol("@port", "variable", Place("probe"), type="i8"))
        load.text = read.with_operands((address, port.name))
        function.replace_uses({"%v": "7"})
        label = function.fresh_name("%end")
        function.blocks[label] = Block(label, [Instruction("", "unreachable", "unreachable")])
        function.symbol = function.symbol._replace(linkage="weak")
        context.log.warn(warning("probed", function.symbol.name, function.symbol.origin))
        return True
"""
PROGRAM = """declare void @g(i8)
define void @f(ptr noundef %p) {
entry:
  %v = load volatile i8, ptr %p, align 2
  call void @g(i8 %v) cold
  br label %end
end:
  ret void
}"""


def test_a_function_pass_reads_and_changes_operations(tmp_path, monkeypatch):
    install(PACKAGE, "probe = my_package:Probe", tmp_path, monkeypatch)
    text, log = transform(PROGRAM, "probe", verify_each=True)
    for part in ("define weak", "@port = external", "i8, ptr @port", "@g(i8 7)", "unreachable"):
        assert part in text
    assert [one.code for one in log.warnings] == ["probed"]
