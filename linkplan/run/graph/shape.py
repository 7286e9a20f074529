"""Questions about how a plan's modules are connected."""

from linkplan.graphs import reached_from
from linkplan.plan.model import File, Plan


def source_names(plan: Plan) -> dict[str, list[str]]:
    """For each module, the modules that its edges read."""
    sources: dict[str, list[str]] = {name: [] for name in plan.modules}
    for edge in plan.edges:
        sources[edge.destination] += [name for name in edge.sources if name in plan.modules]
    return sources


def linked_into(module: str, plan: Plan) -> list[str]:
    """`module`, and the modules and libraries that are linked into it, in the plan's order."""
    sources: dict[str, list[str]] = {name: [] for name in (*plan.modules, *plan.libraries)}
    for edge in plan.edges:
        if edge.kind != "builtin":  # clang has taken what it needs of that as its own
            sources[edge.destination] += edge.sources
    reached = reached_from([module], sources.__getitem__)
    return [name for name in sources if name in reached]


def used_whole(plan: Plan) -> set[str]:
    """The modules of which something takes every definition."""
    names = {output.module for output in plan.outputs}
    names |= {claim.module for claim in plan.expectations if claim.kind == "check"}
    for edge in plan.edges:
        if edge.kind != "import" and not edge.options.only_needed and edge.options.symbols is None:
            names.update(edge.sources)
    return names


def only_relocated(plan: Plan) -> set[str]:
    """The modules whose inputs go straight into a link that is written only as bitcode.

    Nothing then needs the text of their functions, so bitcode inputs are best read as sections.
    """
    sources = {name for edge in plan.edges for name in edge.sources}
    as_bitcode = {output.module for output in plan.outputs if output.format in ("bc", "h")}
    as_text = {output.module for output in plan.outputs if output.format not in ("bc", "h")}
    as_text |= {claim.module for claim in plan.expectations if claim.kind == "check"}
    as_text |= {name for name, each in plan.modules.items() if each.schedule or each.attributes}
    destinations = {edge.destination for edge in plan.edges}
    files = {name for name, each in plan.modules.items() if isinstance(each.content, File)}
    linked = as_bitcode - as_text - sources - (files - destinations)
    for edge in plan.edges:
        if edge.destination not in linked or edge.kind in ("import", "builtin"):
            as_text.update(edge.sources)
    return linked | (sources & files) - destinations - as_text


def narrowed(plan: Plan, module: str) -> Plan:
    """The plan that builds only `module`, or else every module, and writes and expects nothing."""
    plan = plan._replace(outputs=(), reports=(), expectations=())
    if module not in plan.modules or plan.context == "shared":
        return plan
    needed = reached_from([module], source_names(plan).__getitem__)
    modules = {name: each for name, each in plan.modules.items() if name in needed}
    edges = tuple(edge for edge in plan.edges if edge.destination in needed)
    return plan._replace(modules=modules, edges=edges)
