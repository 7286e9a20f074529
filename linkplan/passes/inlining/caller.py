"""A caller, written anew from top to bottom while calls in it give way to copies of their callees.

Inlining cuts an old block into several new ones, which changes the predecessors that later phis
list. Each new block remembers which old block it came from, so the phis are mended once, at the
end: an edge from a new block takes the value that the edge from its old block had.
"""

from linkplan.analysis.control_flow import ControlFlow
from linkplan.ir.body.function import (
    Block,
    Function,
    Instruction,
    Phi,
    Replacements,
    make_phi,
    open_phi,
)
from linkplan.ir.scanning.instructions import rebind_locals


class CallerWriter:
    def __init__(self, function: Function) -> None:
        self.function = function  # keeps its old blocks until `finish`
        self.replacements = Replacements()
        # An `alloca` that a copy pushed out of the entry block would no longer be a fixed slot.
        self.frame = [one for one in function.entry.instructions if one.is_fixed_alloca]
        self.current = self._old = function.entry
        self._blocks: dict[str, Block] = {}
        self._came_from: dict[str, str] = {}
        self._handlers: dict[str, str] = {}  # by landing pad
        self._resumed: dict[str, str] = {}  # the exception that a block brings to a handler

    def begin(self, old: Block) -> list[Instruction]:
        """Starts on an old block, and returns the instructions to be written for it."""
        self._old = old
        self.start(old.label)
        in_frame = set(self.frame) if old is self.function.entry else ()
        return [one for one in old.instructions if one not in in_frame]

    def start(self, label: str) -> None:
        self.current = self._blocks[label] = Block(label, [])
        self._came_from[label] = self._old.label

    def add(self, name: str, opcode: str, text: str) -> None:
        self.current.instructions.append(Instruction(name, opcode, text))

    def resume_at(self, pad: str, exception: str) -> str:
        """Where the current block must go to hand an exception to an old landing pad's code."""
        if pad not in self._handlers:
            self._handlers[pad] = self.function.fresh_name(pad, ".body")
        self._resumed[self.current.label] = exception
        return self._handlers[pad]

    def finish(self) -> None:
        function, old_blocks = self.function, self.function.blocks
        function.blocks = {}
        for label, block in self._blocks.items():
            function.blocks[label] = block
            if label in self._handlers:
                function.blocks[self._handlers[label]] = self._split_pad(block)
        function.entry.instructions[:0] = self.frame
        flow = ControlFlow(function)
        for label, old in old_blocks.items():
            if label in self._handlers:
                self._join_at_handler(old, flow)
            elif old.instructions[0].opcode == "phi":
                phis = [self._phi(one.name, one, flow.predecessors[label]) for one in old.phis]
                function.blocks[label].instructions[: len(phis)] = filter(None, phis)
        function.replace_uses(self.replacements.resolved())

    def _split_pad(self, pad: Block) -> Block:
        """Only an `invoke` may go to a landing pad, so the code after it becomes a block too."""
        label, cut = self._handlers[pad.label], len(pad.phis) + 1
        handler = Block(label, pad.instructions[cut:])
        pad.instructions = [Instruction("", "br", f"br label {label}")]
        self._came_from[label] = pad.label
        # The rest of the pad's block is now the handler, and so are the edges that left it.
        if pad.label in self._resumed:
            self._resumed[label] = self._resumed.pop(pad.label)
        for successor in dict.fromkeys(handler.successors):
            if successor in self._blocks and self._came_from[successor] != successor:
                for phi in self._blocks[successor].phis:
                    phi.text = rebind_locals(phi.text, {pad.label: label})
        return handler

    def _join_at_handler(self, old: Block, flow: ControlFlow) -> None:
        """The pad's values get new names, and their old ones go to phis in the handler."""
        pad, handler = old.label, self._handlers[old.label]
        sources = flow.predecessors[handler]
        kept, joined = [], []
        for phi in old.phis:
            name = self.function.fresh_name(phi.name)
            kept.append(self._phi(name, phi, flow.predecessors[pad]))
            joined.append(self._phi(phi.name, phi, sources, {pad: name}))
        landing = old.first_after_phis
        name = self.function.fresh_name(landing.name)
        kept.append(Instruction(name, landing.opcode, landing.text))
        edges = [(one, name if one == pad else self._resumed[one]) for one in sources]
        joined.append(make_phi(landing.name, str(landing.operation.stated_type), edges))
        self.function.blocks[pad].instructions[:0] = filter(None, kept)
        self.function.blocks[handler].instructions[:0] = filter(None, joined)

    def _phi(
        self, name: str, old: Instruction, sources: list[str], given: dict[str, str] | None = None
    ) -> Instruction | None:
        """An old `phi` for new edges. A block that nothing reaches any more can have none."""
        if not sources:
            self.replacements.add(name, "poison")
            return None
        phi, given = open_phi(old), given or {}
        incoming = {one: given.get(one) or phi.value_from(self._came_from[one]) for one in sources}
        return Instruction(name, "phi", Phi(phi.head, incoming, phi.attachments).text(sources))
