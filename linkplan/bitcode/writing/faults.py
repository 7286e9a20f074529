"""Turns a mistake that drafting ran into into an error at its file and line."""

from collections.abc import Iterator
from contextlib import contextmanager

from linkplan.bitcode.writing.encoding import Encoding, TooNew
from linkplan.diagnostics import Diagnostic, LinkplanError, Place
from linkplan.ir.cursor import Mistake
from linkplan.ir.module import Module
from linkplan.ir.scanning.references import symbol_references
from linkplan.verify.context import IllTyped, NotKnown
from linkplan.verify.verifier import Fault, Verifier


class UnknownSyntax(LinkplanError):
    """Either a slip, or the syntax of an LLVM that is later than the tables."""


class NeedsOpaquePointers(LinkplanError):
    """The pointees of its typed pointers do not agree."""


@contextmanager
def blaming(subject: str, encoding: Encoding) -> Iterator[None]:
    """`subject` is the name of the symbol, type or node that is being drafted."""
    module = encoding.module
    try:
        yield
    except KeyError:
        module = encoding.layout.module()
        if dangling := Verifier(open_ended=True).dangling(module):
            raise LinkplanError(*(_placed(fault, module) for fault in dangling)) from None
        raise
    except Mistake as mistake:
        raise _worded(mistake, subject, encoding) from None
    except LinkplanError as failed:
        origin = module.symbols[subject].origin if subject in module.symbols else Place(module.name)
        placed = (found._replace(place=found.place or origin) for found in failed.diagnostics)
        raise type(failed)(*placed) from None


def _worded(mistake: Mistake, subject: str, encoding: Encoding) -> LinkplanError:
    """In the verifier's words if it sees a fault too, since it knows the line."""
    module = encoding.layout.module()
    for open_ended, kind in ((True, LinkplanError), (False, UnknownSyntax)):
        faults = _faults_of(subject, module, open_ended=open_ended)
        if errors := [_placed(fault, module) for fault in faults if fault.severity == "error"]:
            return kind(*errors)
    body = module.symbols[subject].body if subject in module.symbols else ""
    offset = mistake.offset or max(body.find(mistake.token), 0)
    fault = Fault(subject[:60], mistake.message, body.count("\n", 0, offset))
    if isinstance(mistake, TooNew):
        advice = f"remove `llvm: {encoding.llvm}` from the plan, or raise it"
        message = f"{mistake.message}, and the bitcode is for LLVM {encoding.llvm}"
        fault = fault._replace(message=message, code="tool-too-old", help=advice)
    kinds = {NotKnown: UnknownSyntax, IllTyped: NeedsOpaquePointers}
    return kinds.get(type(mistake), LinkplanError)(_placed(fault, module))


def _faults_of(subject: str, module: Module, *, open_ended: bool) -> list[Fault]:
    """A symbol's rules open its attribute groups, so those come first."""
    symbol = module.symbols.get(subject)
    groups = symbol_references(symbol, "#") if symbol else ()
    return Verifier(open_ended=open_ended).faults_of([*groups, subject], module)


def _placed(fault: Fault, module: Module) -> Diagnostic:
    found = fault.diagnostic(module)
    if found.place and found.place.line and fault.lines:
        return found._replace(place=found.place._replace(line=found.place.line + fault.lines))
    return found
