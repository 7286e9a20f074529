"""Which modules to survey. A survey reads every body, so a plain link makes none."""

from pathlib import PurePath

from linkplan.plan.model import File, Plan
from linkplan.run.graph.shape import used_whole
from linkplan.run.options import RunOptions

_WITHOUT_SIZES = (".xml", ".dot")


def report_files(plan: Plan, options: RunOptions) -> list[PurePath]:
    return [*options.reports, *(report.file for report in plan.reports)]


def surveyed_modules(plan: Plan, options: RunOptions) -> list[str]:
    if options.surveyed:
        return [options.surveyed] if options.surveyed in plan.modules else []
    files = report_files(plan, options)
    has_template = any(report.template for report in plan.reports)
    if not has_template and all(file.suffix.lower() in _WITHOUT_SIZES for file in files):
        return []
    # A file that edges only pick from may be a vast library, of which a link decodes a few bodies.
    picked_from = {name for edge in plan.edges for name in edge.sources} - used_whole(plan)
    picked_from -= {edge.destination for edge in plan.edges}
    return [
        name
        for name, module in plan.modules.items()
        if name not in picked_from or module.schedule or not isinstance(module.content, File)
    ]
