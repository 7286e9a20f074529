"""What another package's pass needs in order to make IR and diagnostics.

These names stay, wherever their definitions move. docs/plugins.md describes them.
"""

from linkplan.diagnostics import Place, failure, warning
from linkplan.ir.body.function import Block, Instruction
from linkplan.ir.module import Symbol

__all__ = ["Block", "Instruction", "Place", "Symbol", "failure", "warning"]
