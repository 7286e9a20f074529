"""C, C++ and OpenCL to IR, through clang."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from linkplan.bitcode.blocks import is_bitcode
from linkplan.diagnostics import Diagnostic, LinkplanError, failure, warning
from linkplan.ir.names import quote
from linkplan.ir.tables.keywords import NEWEST
from linkplan.toolchain.compile_commands import value_of
from linkplan.toolchain.dependencies import (
    ClangLog,
    Dependencies,
    files_in_depfile,
    find_dependencies,
    is_read_by_clang,
)
from linkplan.toolchain.process import Produced, Tool, scratch_folder
from linkplan.toolchain.tools import Toolchain

# Flags that say what to write and where. linkplan decides that.
_OUTPUT_FLAGS_WITH_VALUE = {"-o", "--output", "-MF", "-MT", "-MQ", "-MJ", "--serialize-diagnostics"}
_OUTPUT_FLAG = re.compile(
    r"-[cSE]|-M(M?D?|[PGV])|-M[FTQJ].+|-o(?!bj|pt).+|--output=.*|-Wp,-MM?D,.*"
    r"|-emit-llvm|-fsyntax-only|--?save-temps.*|-f(color-diagnostics|diagnostics-color.*)"
)
# The same for clang-cl. Those for a precompiled header go too, so that it reads the header's text.
_CL_OUTPUT_FLAGS_WITH_VALUE = {
    start + name for start in "/-" for name in ("o", "Fo:", "Fd:", "Fp:", "sourceDependencies")
}
_CL_OUTPUT_FLAG = re.compile(
    r"[/-](c|EP?|P|Zs|F[AadeiopRr].*|FS|Y[cu].*|showIncludes.*|clang:-M(M?D|[FT].+))"
    r"|-f(color-diagnostics|diagnostics-color.*)"
)
_PASSES_NEXT_WORD_ON = {"-Xclang", "-mllvm", "-Xpreprocessor", "-Xassembler", "-Xlinker"}
# System headers even after an `-MMD` in a response file, and precompiled modules.
_LIST_ALL_FILES = ("-Xclang", "-sys-header-deps", "-Xclang", "-module-file-deps")
_TOLERANT = ("-Wno-unknown-warning-option", "-Wno-ignored-optimization-argument")
_UNKNOWN_FLAG = re.compile(r"error: unknown argument:? '([^']+)'")
_UNKNOWN_VALUE = re.compile(r"error: unsupported argument '([^']+)' to option '-?(f[^'=]+)=?'")


class CompileJob(NamedTuple):
    source: str  # absolute, or relative to `folder`
    flags: tuple[str, ...]
    folder: str  # where clang runs
    preferred_version: int | None = None  # of the clang that a compile_commands.json names
    foreign_flags: tuple[str, ...] = ()  # those of `flags` that were written for another compiler
    environment: tuple[tuple[str, str | None], ...] = ()  # what its command sets or unsets


class Compiled(NamedTuple):
    ir: bytes  # bitcode, as a rule; text if clang is newer than linkplan's reader
    version: int  # clang's
    dependencies: Dependencies
    warnings: tuple[Diagnostic, ...]


def compile_source(
    job: CompileJob, toolchain: Toolchain, builtins: Sequence[bytes] = (), generated: str = ""
) -> Compiled:
    """clang takes what the source needs from `builtins`, which are bitcode, before it optimises.

    `generated` is a folder that moves from run to run, so the IR calls it just `generated`.
    """
    tool = clang_for(job, toolchain, max(map(_producer_of, builtins), default=0))
    clang, folder = _Clang(tool, job), Path(job.folder)
    # The name of a generated source is replaced afterwards, which takes text.
    needs_text = tool.version > NEWEST or bool(generated and job.source.startswith(generated))
    with scratch_folder() as scratch:
        depfile = Path(scratch, "included.d")
        arguments = ["-emit-llvm", *_coverage_flags(job)]
        arguments += [f"-ffile-prefix-map={generated}=generated"] if generated else []
        for number, builtin in enumerate(builtins):
            (file := Path(scratch, f"builtin-{number}.bc")).write_bytes(builtin)
            arguments += ["-Xclang", "-mlink-builtin-bitcode", "-Xclang", str(file)]
        bookkeeping = ["-v", *_LIST_ALL_FILES, "-MD", "-MF", str(depfile), "-MT", "ir"]
        # `-c` may also give something else, such as a bundle of images for HIP.
        for action in ("-S",) if needs_text else ("-c", "-S"):
            log = ClangLog()
            ir, _, warnings = clang.compile([action, *arguments], log.take_from, bookkeeping)
            if is_bitcode(ir):
                break
        folder = folder.joinpath(*log.values_of("-working-directory"))
        # There is no depfile for a source that needs no preprocessing.
        listed = files_in_depfile(depfile, folder) if depfile.exists() else []
    if not (is_bitcode(ir) or ir.startswith(b"; ModuleID")):
        raise failure(
            "tool-failed",
            f"{tool} made no IR of {job.source}",
            help="only C, C++ and OpenCL can be compiled; the extension or `-x` says which it is",
        )
    listed = list(dict.fromkeys([job.source, *listed]))
    dependencies = find_dependencies(listed, job.flags, folder, log, clang.preprocess)
    if generated:
        ir, warnings = _without_folder(generated, job, ir, warnings)
    return Compiled(ir, tool.version, dependencies, warnings)


def _without_folder(
    generated: str, job: CompileJob, text: bytes, warnings: Sequence[Diagnostic]
) -> tuple[bytes, tuple[Diagnostic, ...]]:
    """`-ffile-prefix-map` reaches neither the module's own name nor clang's messages."""

    def renamed(words: str) -> str:
        return words.replace(generated, "generated")

    if job.source.startswith(generated):
        name = quote(renamed(job.source)).encode()
        header = b"; ModuleID = %s\nsource_filename = %s" % (name, name)
        text = re.sub(rb"\A.*\nsource_filename = .*", lambda _: header, text)
    return text, tuple(
        one._replace(message=renamed(one.message), notes=tuple(map(renamed, one.notes)))
        for one in warnings
    )


def driver_listing(job: CompileJob, tool: Tool, arguments: Sequence[str]) -> bytes:
    """What `clang -###` prints: the commands that it would run with `arguments` added."""
    printed = []

    def keep(stderr: bytes) -> bytes:
        printed.append(stderr)
        return stderr

    _Clang(tool, job).compile(["-###", *arguments], keep)
    return printed[-1]


def _is_for_cl(job: CompileJob) -> bool:
    return value_of("--driver-mode=", job.flags) == "cl"


class _Clang:
    """Runs clang with one job's flags."""

    def __init__(self, tool: Tool, job: CompileJob) -> None:
        self._tool, self._job = tool, job
        self._is_cl = _is_for_cl(job)
        self._flags = [*flags_without_outputs(job), "-Qunused-arguments"]
        if job.foreign_flags:
            self._flags[:0] = _TOLERANT

    def compile(
        self,
        arguments: list[str],
        messages_in: Callable[[bytes], bytes],
        bookkeeping: Sequence[str] = (),
    ) -> Produced:
        """If clang refuses flags that a database has for GCC, it tries again without them.

        The plan has no way to take those out.
        """
        try:
            return self._run(arguments, self._job.source, messages_in, bookkeeping)
        except LinkplanError as failed:
            refused = _refused_flags(failed.diagnostics[0].notes)
            if not refused or not set(refused) <= set(self._job.foreign_flags):
                raise
        self._flags = [flag for flag in self._flags if flag not in refused]
        produced = self._run(arguments, self._job.source, messages_in, bookkeeping)
        lost = f"{' '.join(refused)}, which {self._tool} does not know"
        remark = warning("no-effect", f"{self._job.source} is compiled without {lost}")
        return produced._replace(warnings=(remark, *produced.warnings))

    def preprocess(self, arguments: Sequence[str], text: bytes | None) -> bytes:
        """Preprocesses the job's source, or `text` in its place."""
        with scratch_folder() as scratch:
            source = self._job.source
            if text is not None:
                source = str(Path(scratch, Path(source).name))
                Path(source).write_bytes(text)
            return self._run(["-E", "-w", *arguments], source).content

    def _run(
        self,
        arguments: list[str],
        source: str,
        messages_in: Callable[[bytes], bytes] = bytes,
        bookkeeping: Sequence[str] = (),
    ) -> Produced:
        """The user is not shown `bookkeeping`, which only makes clang tell what it reads."""
        job = self._job
        # Only these: the build's PATH or LD_LIBRARY_PATH was meant for another compiler.
        variables = {name: value for name, value in job.environment if is_read_by_clang(name)}
        return self._tool.run(
            self._command([*arguments, *bookkeeping], source),
            job.source,
            folder=job.folder,
            messages_in=messages_in,
            variables=variables,
            # A command that is pasted into a terminal should print text.
            shown_arguments=self._command(["-S" if a == "-c" else a for a in arguments], source),
        )

    def _command(self, arguments: list[str], source: str) -> list[str]:
        arguments = [*arguments, "-o", "-"]
        if self._is_cl:  # it has other spellings, and would take /Users/a.c for an option
            arguments = [*(f"/clang:{argument}" for argument in arguments), "--"]
        source = f"./{source}" if source.startswith(("-", "@")) else source
        return [*self._flags, *arguments, source]


def _refused_flags(messages: Iterable[str]) -> list[str]:
    text = "\n".join(messages)
    with_values = [f"-{option}={value}" for value, option in _UNKNOWN_VALUE.findall(text)]
    return [*_UNKNOWN_FLAG.findall(text), *with_values]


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


def clang_for(job: CompileJob, toolchain: Toolchain, needs: int = 0) -> Tool:
    subject = f"the builtin bitcode of {job.source}" if needs else job.source
    candidates = toolchain.candidates("clang", subject, needs)
    return next((c for c in candidates if c.version == job.preferred_version), candidates[0])


def _producer_of(bitcode: bytes) -> int:
    from linkplan.bitcode.reading.reader import producer_version

    return producer_version(bitcode, "builtin bitcode")


def flags_without_outputs(job: CompileJob) -> Iterator[str]:
    is_cl = _is_for_cl(job)
    with_value = _CL_OUTPUT_FLAGS_WITH_VALUE if is_cl else _OUTPUT_FLAGS_WITH_VALUE
    alone = _CL_OUTPUT_FLAG if is_cl else _OUTPUT_FLAG
    remaining = iter(job.flags)
    for flag in remaining:
        if is_cl and flag in ("/link", "-link"):  # the rest is for the linker
            return
        if flag in with_value:
            next(remaining, "")
        elif flag in _PASSES_NEXT_WORD_ON:
            yield from (flag, next(remaining, ""))
        elif not alone.fullmatch(flag):
            yield flag
