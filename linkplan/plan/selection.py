"""The part of a plan that some of its outputs or modules need."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from linkplan.diagnostics import LinkplanError, did_you_mean, error
from linkplan.graphs import reached_from
from linkplan.host import relative_path
from linkplan.patterns import NamePatterns, matching
from linkplan.plan.model import (
    GENERATED_FOLDER,
    Compile,
    CompileCommands,
    GeneratedFile,
    Plan,
    PlanFile,
    with_sources,
)
from linkplan.plan.nodes import listing


def only_outputs(plan_file: PlanFile, wanted: Sequence[str], folder: Path) -> PlanFile:
    """What `linkplan run PLAN OUTPUT...` runs. A name may start with the output `folder`."""
    modules_by_file = {
        one.file.as_posix(): one.module for p in plan_file.plans for one in p.outputs
    }
    wanted = [_from_folder(name, folder, modules_by_file) for name in wanted]
    patterns = NamePatterns(wanted)
    _check_each_matches(patterns.wanted, modules_by_file)
    plans = []
    for plan in plan_file.plans:
        if outputs := tuple(one for one in plan.outputs if one.file.as_posix() in patterns):
            names = (name for output in outputs for name in output.sources)
            plans.append(needed_by(names, plan._replace(outputs=outputs, part_of=plan)))
    if not plans:
        raise LinkplanError(error("no-match", f"{listing(wanted, 'and')} leave no output"))
    plans[0] = plans[0]._replace(warnings=plan_file.plans[0].warnings)
    return plan_file._replace(plans=tuple(plans))


def needed_by(names: Iterable[str], plan: Plan) -> Plan:
    """The plan with only these modules and libraries, all that they need, and their claims."""
    if plan.context == "shared":  # there any edge can affect any other
        return plan
    needed = with_sources(names, plan.edges)
    plan = plan._replace(
        modules={name: one for name, one in plan.modules.items() if name in needed},
        libraries={name: one for name, one in plan.libraries.items() if name in needed},
        edges=tuple(edge for edge in plan.edges if edge.destination in needed),
        expectations=tuple(claim for claim in plan.expectations if claim.module in needed),
    )
    return plan._replace(generated=_generated_for(plan))


def searches_generated(plan: Plan) -> bool:
    """Whether an `#include` or a library's `dir` may find a generated file that no path names."""
    contents = [one.content for one in plan.modules.values()]
    contents += [one.content for one in plan.libraries.values()]
    compiled = (one for one in contents if isinstance(one, Compile | CompileCommands))
    folders = (one.paths for one in plan.libraries.values() if one.kind == "dir")
    return any(GENERATED_FOLDER in repr(part) for part in (*compiled, *folders))


def _generated_for(plan: Plan) -> tuple[GeneratedFile, ...]:
    """The generated files that the rest of the plan names, directly or through others."""
    if not plan.generated or searches_generated(plan):
        return plan.generated
    by_name = {f"/{one.file.as_posix()}'": one for one in plan.generated}

    def named_in(part: object) -> list[GeneratedFile]:
        # A quote ends each path in a `repr`. If a mention of the folder is not the whole path of
        # one file, as in `-I$(generated)`, any file may be meant.
        endings = [rest[: rest.find("'") + 1] for rest in repr(part).split(GENERATED_FOLDER)[1:]]
        is_exact = all(map(by_name.__contains__, endings))
        return [by_name[ending] for ending in endings] if is_exact else list(plan.generated)

    users = plan.modules, plan.libraries, plan.outputs, plan.reports
    needed = reached_from(named_in(users), named_in)
    return tuple(one for one in plan.generated if one in needed)


def _from_folder(name: str, folder: Path, files: Iterable[str]) -> str:
    """A shell completes the path of an earlier run's output, which starts with the folder."""
    mark, path = ("!", name[1:]) if name.startswith("!") else ("", name)
    path, inside = Path(path).as_posix(), relative_path(Path(path), folder)
    return mark + (path if matching(path, list(files)) or inside.startswith("..") else inside)


def _check_each_matches(patterns: Sequence[str], modules_by_file: dict[str, str]) -> None:
    errors = []
    for pattern in (one for one in patterns if not matching(one, modules_by_file)):
        advice = did_you_mean(pattern, modules_by_file)
        if files := [file for file, module in modules_by_file.items() if module == pattern]:
            advice = f"that is a module; its outputs are {listing(files, 'and')}"
        elif not advice:
            advice = f"the plan has {listing(modules_by_file, 'and') or 'none'}"
        errors.append(error("no-match", f"no output matches `{pattern}`", help=advice))
    if errors:
        raise LinkplanError(*errors)
