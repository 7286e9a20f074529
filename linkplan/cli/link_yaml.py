"""`linkplan link --emit-plan`: the Plan of a command line, as a file for the current folder."""

import os
from pathlib import Path

from linkplan.plan.model import File, ModulePlan, Output, Plan
from linkplan.plan.writing import literal, literal_path, literal_plan, plan_yaml
from linkplan.run.options import STANDARD_STREAM
from linkplan.run.records import chosen_options


def plan_text(plan: Plan) -> str:
    edges = [
        {"kind": edge.kind, "from": literal(edge.sources[0]), "to": literal(edge.destination)}
        | literal_plan(chosen_options(edge.options))
        for edge in plan.edges
    ]
    outputs = [{"module": literal(one.module), "file": _output_file(one)} for one in plan.outputs]
    document = {
        "version": 1,
        "modules": {literal(name): _module(module) for name, module in plan.modules.items()},
        "edges": edges,
        "outputs": outputs,
    }
    present = {key: value for key, value in document.items() if value}
    return plan_yaml(present)


def _module(module: ModulePlan) -> object:
    if module.content is None:
        return {}
    image = {"image": literal(module.image)} if module.image else {}
    if isinstance(module.content, File):
        file = literal(module.content.path)
        return {"file": file, **image} if image else file
    return {
        "files": list(map(literal_path, module.files)),
        **image,
        **chosen_options(module.options),
    }


def _output_file(output: Output) -> str:
    """A plan's output stays in its output folder, and its extension says its format."""
    file = Path("linked") if output.file == STANDARD_STREAM else Path(os.path.normpath(output.file))
    if file.is_absolute() or ".." in file.parts:
        file = Path(file.name)
    return literal(file.with_suffix(f".{output.format}"))
