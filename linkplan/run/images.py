"""Which images a plan's module takes from a file that has code for several targets.

Unless its `image` names one, they are those of the target of the link that the module is part of.
That has to be known before any step runs, so the inputs are opened here just to see their targets.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from linkplan.diagnostics import LinkplanError
from linkplan.load.formats import ImageChoice, Member, Target
from linkplan.load.images import first_target, target_of_members
from linkplan.plan.model import InlineIR, ModulePlan, Plan, linked_into


def link_target(
    name: str,
    plan: Plan,
    unpacked: Callable[[Path, ImageChoice], list[Member]],
    target_of_sources: Callable[[ModulePlan], Target | None],
) -> Target | None:
    """The target for a module or library: its destination's, or its own, or that of a source."""

    @cache
    def target(name: str) -> Target | None:
        return first_target(candidates(name))

    def candidates(name: str) -> Iterator[Target | None]:
        destinations = {
            target(edge.destination)
            for edge in plan.edges
            if name in edge.sources and edge.options.target_mismatch != "retarget"
        }
        if len(destinations) == 1:
            yield from destinations
        for each in dict.fromkeys([name, *linked_into(name, plan)]):
            if each in plan.modules:
                yield own_target(plan.modules[each])

    def own_target(module: ModulePlan) -> Target | None:
        members = []
        if isinstance(module.content, InlineIR):
            members = [Member(module.name, module.content.text.encode(errors="surrogateescape"))]
        for path in module.files:
            with suppress(LinkplanError):  # a file that leaves a choice says nothing of the target
                members += unpacked(path, ImageChoice(module.image))
        # An input that is no image decides before a file that happens to have just one.
        members.sort(key=lambda member: member.target is not None)
        triple, cpu = target_of_sources(module) or target_of_members(members) or ("", "")
        if module.attributes:
            triple, cpu = module.attributes.triple or triple, module.attributes.target_cpu or cpu
        return Target(triple, cpu) if triple else None

    return target(name)
