"""C, C++ and OpenCL to IR text, through clang."""

import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from linkplan.diagnostics import Diagnostic, LinkplanError, failure, warning
from linkplan.toolchain.compile_commands import value_of
from linkplan.toolchain.process import Produced, Tool
from linkplan.toolchain.tools import Toolchain

# Flags that say what to write and where. linkplan decides that.
_OUTPUT_FLAGS_WITH_VALUE = {"-o", "--output", "-MF", "-MT", "-MQ", "-MJ", "--serialize-diagnostics"}
_OUTPUT_FLAG = re.compile(
    r"-[cSE]|-M(M?D?|[PGV])|-M[FTQJ].+|-o(?!bj|pt).+|--output=.*|-Wp,-MM?D,.*"
    r"|-emit-llvm|-fsyntax-only|--?save-temps.*|-f(color-diagnostics|diagnostics-color.*)"
)
_PASSES_NEXT_WORD_ON = {"-Xclang", "-mllvm", "-Xpreprocessor", "-Xassembler", "-Xlinker"}
# System headers even after an `-MMD` in a response file, and precompiled modules.
_LIST_ALL_FILES = ("-Xclang", "-sys-header-deps", "-Xclang", "-module-file-deps")
_TOLERANT = ("-Wno-unknown-warning-option", "-Wno-ignored-optimization-argument")
_UNKNOWN_FLAG = re.compile(r"error: unknown argument:? '([^']+)'")
_WORD_OF_DEPFILE = re.compile(r"(?:\\[ #]|\\(?!\n)|[^\s\\])+")


class CompileJob(NamedTuple):
    source: str  # absolute, or relative to `folder`
    flags: tuple[str, ...]
    folder: str  # where clang runs
    preferred_version: int | None = None  # of the clang that a compile_commands.json names
    foreign_flags: tuple[str, ...] = ()  # those of `flags` that were written for another compiler


class Compiled(NamedTuple):
    text: bytes
    version: int  # clang's
    included: tuple[Path, ...]  # every file that was read, the source first
    warnings: tuple[Diagnostic, ...]


def compile_source(
    job: CompileJob, toolchain: Toolchain, builtins: Sequence[bytes] = ()
) -> Compiled:
    """clang takes what the source needs from `builtins`, which are bitcode, before it optimises."""
    clang = _choose_clang(job, toolchain, max(map(_producer_of, builtins), default=0))
    source = f"./{job.source}" if job.source.startswith(("-", "@")) else job.source
    with tempfile.TemporaryDirectory(prefix="linkplan-") as scratch:
        depfile = Path(scratch, "included.d")
        arguments = [*_without_output_flags(job.flags), "-Qunused-arguments", "-S", "-emit-llvm"]
        for number, builtin in enumerate(builtins):
            (file := Path(scratch, f"builtin-{number}.bc")).write_bytes(builtin)
            arguments += ["-Xclang", "-mlink-builtin-bitcode", "-Xclang", str(file)]
        arguments += _coverage_flags(job)
        arguments += [*_LIST_ALL_FILES, "-MD", "-MF", str(depfile), "-MT", "ir", "-o", "-", source]
        produced = _run(clang, arguments, job)
        # There is no depfile for a source that needs no preprocessing.
        read = _prerequisites(depfile) if depfile.exists() else []
    if not produced.content.startswith(b"; ModuleID"):
        raise failure(
            "tool-failed",
            f"{clang} made no IR of {job.source}",
            help="only C, C++ and OpenCL can be compiled; the extension or `-x` says which it is",
        )
    responses = [flag[1:] for flag in job.flags if flag.startswith("@")]
    included = dict.fromkeys(Path(job.folder, file) for file in (job.source, *read, *responses))
    return Compiled(produced.content, clang.version, tuple(included), produced.warnings)


def _run(clang: Tool, arguments: list[str], job: CompileJob) -> Produced:
    """Tries again without the flags of GCC that clang refuses: a plan cannot take those out."""
    if job.foreign_flags:
        arguments = [*_TOLERANT, *arguments]
    try:
        return clang.run(arguments, job.source, folder=job.folder)
    except LinkplanError as failed:
        refused = _UNKNOWN_FLAG.findall("\n".join(failed.diagnostics[0].notes))
        if not refused or not set(refused) <= set(job.foreign_flags):
            raise
    known = [argument for argument in arguments if argument not in refused]
    produced = clang.run(known, job.source, folder=job.folder)
    message = f"{job.source} is compiled without {' '.join(refused)}, which {clang} does not know"
    return produced._replace(warnings=(warning("no-effect", message), *produced.warnings))


def _coverage_flags(job: CompileJob) -> list[str]:
    """clang names gcov's files after its output, so all sources would count into one `-.gcda`."""
    stem = Path(job.folder, value_of("-o", job.flags) or job.source).absolute()
    flags = []
    if not {"--coverage", "-coverage", "-fprofile-arcs"}.isdisjoint(job.flags):
        root = value_of("-fprofile-dir=", job.flags)
        flags += ["-Xclang", f"-coverage-data-file={root}{stem.with_suffix('.gcda')}"]
    if flags or "-ftest-coverage" in job.flags:
        with suppress(OSError):  # clang then says what it cannot write
            stem.parent.mkdir(parents=True, exist_ok=True)
        flags += ["-Xclang", f"-coverage-notes-file={stem.with_suffix('.gcno')}"]
    return flags


def _choose_clang(job: CompileJob, toolchain: Toolchain, needs: int) -> Tool:
    subject = f"the builtin bitcode of {job.source}" if needs else job.source
    candidates = toolchain.candidates("clang", subject, needs)
    return next((c for c in candidates if c.version == job.preferred_version), candidates[0])


def _producer_of(bitcode: bytes) -> int:
    from linkplan.bitcode.reading.reader import producer_version

    return producer_version(bitcode, "builtin bitcode")


def _without_output_flags(flags: Iterable[str]) -> Iterator[str]:
    remaining = iter(flags)
    for flag in remaining:
        if flag in _OUTPUT_FLAGS_WITH_VALUE:
            next(remaining, "")
        elif flag in _PASSES_NEXT_WORD_ON:
            yield from (flag, next(remaining, ""))
        elif not _OUTPUT_FLAG.fullmatch(flag):
            yield flag


def _prerequisites(depfile: Path) -> list[str]:
    _target, *words = _WORD_OF_DEPFILE.findall(depfile.read_text("utf-8", "surrogateescape"))
    return [re.sub(r"\\([ #])|\$(\$)", r"\1\2", word) for word in words]
