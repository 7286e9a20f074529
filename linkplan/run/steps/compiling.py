"""The step that compiles one source. Its value is clang's IR text."""

import os
from functools import partial
from pathlib import Path

from linkplan.run.scheduling.cache import digest, key_of
from linkplan.run.scheduling.results import Result
from linkplan.run.scheduling.step import Context, Ingredients, Kind, Outcome, Step
from linkplan.run.steps.reading import Piece
from linkplan.toolchain.compiler import CompileJob, compile_source
from linkplan.toolchain.named_files import named_by_flags
from linkplan.toolchain.tools import Toolchain

_COMPILING = Kind(1, "compiling")
_SECONDS_A_SOURCE = 0.1
_VARIABLES_THAT_CLANG_READS = (
    *("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "OBJC_INCLUDE_PATH"),
    *("CCC_OVERRIDE_OPTIONS", "SDKROOT", "MACOSX_DEPLOYMENT_TARGET", "SOURCE_DATE_EPOCH"),
)


def compile_step(
    label: str,
    job: CompileJob,
    toolchain: Toolchain,
    files: Ingredients,
    paths: tuple[str, ...],
    builtins: tuple[Step, ...] = (),
) -> Step:
    """`files` covers clang and `paths`: the source and what its module `depends` on.

    The values of `builtins` are bitcode, for clang to link in.
    """
    ingredients = {**files, "its command": _command_digest(job)}
    if builtins:
        ingredients["its builtin bitcode"] = key_of(*(step.key for step in builtins))
    return Step(
        _COMPILING,
        label,
        key_of("compile", ingredients),
        ingredients,
        partial(_compile, job, toolchain),
        inputs=builtins,
        seconds=_SECONDS_A_SOURCE,
        runs_in="this machine",
        rereads=paths,
    )


def compiled_piece(source: str, step: Step, result: Result | None) -> Piece:
    """Known by its text, so an edit that leaves the IR as it was reruns nothing after clang."""
    facts = result and result.facts.open()
    identity, size, version = facts or ("not compiled yet", 0, 0)
    # An error in the text is at a line of clang's IR, so the name must not be the source's.
    return Piece(f"{source} (compiled)", step.key, identity, size, version=version, source=source)


def _compile(job: CompileJob, toolchain: Toolchain, context: Context) -> Outcome:
    text, version, included, warnings = compile_source(job, toolchain, [*context.values.values()])
    read = map(str, [*included, *named_by_flags(job.flags, Path(job.folder))])
    return Outcome(text, (key_of(digest(text), version), len(text), version), warnings, tuple(read))


def _command_digest(job: CompileJob) -> str:
    # `-march=native` means something else on each machine that shares the cache.
    machine = os.uname().nodename if any(flag.endswith("=native") for flag in job.flags) else ""
    return key_of(job, machine, [os.environ.get(name) for name in _VARIABLES_THAT_CLANG_READS])
