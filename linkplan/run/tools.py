"""Checks that the LLVM programs which a run needs are there, before any work is done."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cache

from linkplan.diagnostics import Diagnostic, LinkplanError
from linkplan.graphs import reached_from
from linkplan.plan.model import source_names
from linkplan.run.graph import PlanSteps
from linkplan.run.inputs import RawInput


def require_tools(plans: Iterable[PlanSteps]) -> None:
    """Raises an error for each program that is missing, or older than an input that reaches it."""
    version_of = cache(_version_of)
    missing: list[Diagnostic] = []
    too_old: list[Diagnostic] = []
    asked: set[object] = set()
    for steps in plans:
        plan, sources = steps.plan, source_names(steps.plan)
        for program, module, purpose, origin in steps.tool_uses:
            reached = () if program == "clang" else reached_from([module], sources.__getitem__)
            given = (each for name in reached for each in steps.modules[name].inputs)
            newest = max(((version_of(each), each.name) for each in given), default=(0, ""))
            for (version, subject), refusals in (((0, purpose), missing), (newest, too_old)):
                if (need := (plan.llvm, program, version)) in asked:
                    continue
                asked.add(need)
                try:
                    steps.inputs.toolchain(plan).find(program, subject, version)
                except LinkplanError as lacking:
                    refusal = origin.locate(lacking.diagnostics[0])._replace(module=module)
                    if not (version and any(each.foresees(refusal) for each in plan.expectations)):
                        refusals.append(refusal)
    if missing or too_old:
        raise LinkplanError(*(missing or too_old))


def _version_of(given: RawInput) -> int:
    """The LLVM that wrote a file of bitcode, or 0 for any other input."""
    if given.is_bitcode and not given.made_by:
        from linkplan.bitcode.reading.reader import producer_version

        with suppress(LinkplanError):  # reading it says what is wrong
            return producer_version(given.read(), given.name)
    return 0
