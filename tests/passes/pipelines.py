"""Runs pipelines on IR text, through the API or `linkplan run`."""

import json
import sys
import tempfile
from contextlib import chdir
from pathlib import Path
from typing import NamedTuple

import pytest

from linkplan import Diagnostic, LinkplanError, module_text, parse_module, run_passes, run_plan
from linkplan.cli import main


class Log(NamedTuple):
    events: list
    warnings: list


def declare(name, run=(), **contract):
    """An entry of a plan's `passes`. Each part of the contract is names with spaces between."""
    steps = {"run": list(run)} if run else {}
    return {name: steps | {part: names.split() for part, names in contract.items()}}


def plan_of(pipeline, declared=(), name="app", **module):
    """A plan whose one module has this pipeline."""
    passes = {key: body for each in declared for key, body in each.items()}
    modules = {name: module | {"pipeline": list(pipeline)}}
    return {"version": 1, "passes": passes, "modules": modules}


def transform(text, *pipeline, declared=(), verify_each=False, jobs=None):
    """The resulting text and the log. Only `verify_each` verifies the text first."""
    if not (declared or verify_each or jobs):
        result = run_passes(parse_module(text, "in.ll", verify=False), pipeline)
        return module_text(result.module), Log(list(result.decisions), list(result.warnings))
    plan = plan_of(pipeline, declared, "in.ll", file="in.ll")  # so the ModuleID is the same
    plan["outputs"] = [{"module": "in.ll", "file": "app.ll"}]
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        Path("in.ll").write_bytes(text if isinstance(text, bytes) else text.encode())
        log = (_run_verifying_each if verify_each else _run)(plan, jobs or 1)
        if errors := [found for found in log.warnings if found.severity == "error"]:
            raise LinkplanError(*errors)
        return Path("out/app.ll").read_text(), log


def _run(plan, jobs):
    [run] = run_plan(plan, out_dir="out", jobs=jobs, verify=False).runs
    return Log(run.modules["in.ll"].events, run.diagnostics)


def _run_verifying_each(plan, jobs):
    """Only the command has `--verify-each`, so events are as in the JSON report."""
    Path("p.plan.yaml").write_text(json.dumps(plan))
    options = "--verify-each --disable-verify --no-cache --out-dir=out --report=r.json"
    main(["run", "p.plan.yaml", f"-j{jobs}", *options.split()])
    [run] = json.loads(Path("r.json").read_text())["runs"]
    found = [Diagnostic(**each | {"notes": tuple(each["notes"])}) for each in run["diagnostics"]]
    return Log(run["modules"][0]["events"], [each._replace(place=None) for each in found])


def refusal(action, *arguments, **options):
    """The first diagnostic of a call that must fail."""
    with pytest.raises(LinkplanError) as failed:
        action(*arguments, **options)
    return failed.value.diagnostics[0]


def events(log, kind):
    return [event for event in log.events if isinstance(event, kind)]


def install(source, entry_point, folder, monkeypatch):
    """Makes `my_package` 1.5, which has this source and this `linkplan.passes` entry point."""
    (folder / "my_package.py").write_text(source)
    info = folder / "my_package-1.5.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: my_package\nVersion: 1.5\n")
    (info / "entry_points.txt").write_text(f"[linkplan.passes]\n{entry_point}\n")
    monkeypatch.syspath_prepend(folder)
    sys.modules.pop("my_package", None)
