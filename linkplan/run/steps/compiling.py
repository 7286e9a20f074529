"""The step that compiles one source. Its value is clang's IR text."""

from functools import partial

from linkplan.run.scheduling.cache import digest, file_digest, key_of
from linkplan.run.scheduling.results import Result
from linkplan.run.scheduling.step import Context, Ingredients, Kind, Outcome, Step
from linkplan.run.steps.reading import Piece
from linkplan.toolchain.compiler import CompileJob, compile_source
from linkplan.toolchain.dependencies import environment_of
from linkplan.toolchain.tools import Toolchain

_COMPILING = Kind(1, "compiling")
_SECONDS_A_SOURCE = 0.1


def compile_step(
    label: str,
    job: CompileJob,
    toolchain: Toolchain,
    files: Ingredients,
    paths: tuple[str, ...],
    builtins: tuple[Step, ...] = (),
) -> Step:
    """`files` covers clang, the source and `paths`, which a plugin of clang may read.

    The values of `builtins` are bitcode, for clang to link in.
    """
    ingredients = {
        **files,
        "its command": key_of(job),
        "its environment": key_of(environment_of(job.flags, job.folder)),
    }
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
    text, version, found, warnings = compile_source(job, toolchain, [*context.values.values()])
    return Outcome(
        text,
        (key_of(digest(text), version), len(text), version),
        warnings,
        read=tuple(map(str, found.read)),
        wrote=tuple((file, file_digest(file)) for file in map(str, found.written)),
        searched=found.searches,
        why_volatile=found.why_volatile,
    )
