"""Checks that the LLVM programs which a run needs are there, before any work is done."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache

from linkplan.diagnostics import Diagnostic, LinkplanError
from linkplan.graphs import reached_from
from linkplan.plan.model import source_names
from linkplan.run.graph import PlanSteps, ToolUse
from linkplan.run.inputs import RawInput


def require_tools(plans: Sequence[PlanSteps]) -> None:
    """Raises an error for each program that is missing, or older than an input that reaches it."""
    version_of = cache(_version_of)
    missing: dict[object, Diagnostic | None] = {}
    too_old: dict[object, Diagnostic | None] = {}
    for steps in plans:
        plan, sources_of = steps.plan, source_names(steps.plan).__getitem__
        for use in steps.tool_uses:
            if (key := (plan.llvm, use.program)) not in missing:
                missing[key] = _refusal(use, steps, use.purpose, 0)
            # clang reads only sources, while opt and llc read all that is linked into the module.
            reached = () if use.program == "clang" else reached_from([use.module], sources_of)
            given = (each for name in reached for each in steps.modules[name].inputs)
            version, name = max(((version_of(each), each.name) for each in given), default=(0, ""))
            if version and (key, version) not in too_old:
                found = _refusal(use, steps, name, version)
                is_expected = found and any(each.foresees(found) for each in plan.expectations)
                too_old[key, version] = None if is_expected else found
    for refusals in (missing, too_old):
        if errors := list(filter(None, refusals.values())):
            raise LinkplanError(*errors)


def _refusal(use: ToolUse, steps: PlanSteps, subject: str, version: int) -> Diagnostic | None:
    """None if the program is there, of this `version` or later."""
    try:
        steps.inputs.toolchain(steps.plan).candidates(use.program, subject, version)
    except LinkplanError as lacking:
        return use.origin.locate(lacking.diagnostics[0])._replace(module=use.module)
    return None


def _version_of(given: RawInput) -> int:
    """The LLVM that wrote a file of bitcode, or 0 for any other input."""
    if given.is_bitcode and not given.made_by:
        from linkplan.bitcode.reading.reader import producer_version

        with suppress(LinkplanError):  # reading it says what is wrong
            return producer_version(given.read(), given.name)
    return 0
