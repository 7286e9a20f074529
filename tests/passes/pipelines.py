"""Runs pipelines on IR text, without a plan."""

import sys

import pytest

from linkplan.diagnostics import LinkplanError, Place
from linkplan.ir.input_file import InputFile
from linkplan.ir.text.reader import parse_module
from linkplan.ir.text.writer import module_text
from linkplan.journal.log import Log
from linkplan.passes.base import PassSettings
from linkplan.passes.properties import Contract
from linkplan.passes.running.runner import run_pipeline
from linkplan.passes.scheduling.schedule import DeclaredPass, PipelineEntry
from linkplan.passes.scheduling.scheduler import PassScheduler


def entries(*pipeline):
    """Each is `"name"` or `{"name": options}`, as in a plan, and has a line of its own."""
    pairs = [(one, None) if isinstance(one, str) else next(iter(one.items())) for one in pipeline]
    return tuple(PipelineEntry(*pair, Place("plan.yaml", n)) for n, pair in enumerate(pairs, 1))


def declare(name, run=(), **contract):
    listed = {part: tuple(names.split()) for part, names in contract.items()}
    return DeclaredPass(name, entries(*run), Contract(**listed))


def transform(text, *pipeline, declared=(), **settings):
    """The resulting text and the log."""
    log, schedule = Log(), PassScheduler(declared).schedule(entries(*pipeline))
    module = run_pipeline(
        InputFile.of(parse_module(text, "in.ll")), schedule, log, PassSettings(**settings)
    ).module()
    return module_text(module), log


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
