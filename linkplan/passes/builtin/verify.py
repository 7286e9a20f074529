"""Checks the rules that a link or a pass could have broken."""

from dataclasses import dataclass

from linkplan.diagnostics import LinkplanError
from linkplan.ir.module import Module
from linkplan.passes.base import ModuleContext, ModulePass
from linkplan.passes.properties import EVERYTHING, Contract
from linkplan.verify.verifier import Verifier


@dataclass(frozen=True)
class Verify(ModulePass):
    name = "verify"
    contract = Contract(preserves=EVERYTHING)

    def run(self, module: Module, context: ModuleContext) -> Module:
        if faults := Verifier(open_ended=True).errors(module):
            raise LinkplanError(*faults)
        return module
