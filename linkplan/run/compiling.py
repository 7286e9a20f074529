"""Compiling sources, through the cache. An entry lists the headers that it was made from."""

import marshal
import os
import time
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from linkplan.diagnostics import Diagnostic, LinkplanError
from linkplan.run.cache import Cache, file_digest, key_of
from linkplan.run.packing import diagnostic_from, plain_diagnostic
from linkplan.run.pool import Pool
from linkplan.run.steps import Steps
from linkplan.toolchain.compiler import CompileJob, compile_source
from linkplan.toolchain.tools import Toolchain

_SECONDS_A_SOURCE = 0.1
_VARIABLES_THAT_CLANG_READS = (
    *("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "OBJC_INCLUDE_PATH"),
    *("CCC_OVERRIDE_OPTIONS", "SDKROOT", "MACOSX_DEPLOYMENT_TARGET", "SOURCE_DATE_EPOCH"),
)


class Request(NamedTuple):
    job: CompileJob
    toolchain: Toolchain


class Compilation(NamedTuple):
    text: bytes | None = None  # None if it failed, or in a dry run
    version: int | None = None
    included: tuple[Path, ...] = ()
    diagnostics: tuple[Diagnostic, ...] = ()


def compile_all(
    labels: dict[Request, str], store: Cache, steps: Steps, pool: Pool, *, dry_run: bool
) -> dict[Request, Compilation]:
    """`labels` holds every source to compile, and what its step is called."""
    digest_of = cache(file_digest)
    clang_of = cache(lambda toolchain: key_of(toolchain.fingerprint("clang")))
    done, missed = {}, {}
    for request, label in labels.items():
        ingredients = {
            "its source": digest_of(Path(request.job.folder, request.job.source)),
            "its command": _command_digest(request.job),
            "clang": clang_of(request.toolchain),
        }
        key = key_of("compile", ingredients)
        entry = store.get(key)
        earlier, digests = _unpack(entry) if entry else (Compilation(), [])
        headers = zip(earlier.included, digests, strict=True)
        if changed := next((path for path, old in headers if digest_of(path) != old), None):
            steps.ran(
                label, ingredients, f"`{os.path.relpath(changed, request.job.folder)}` changed"
            )
        elif entry is None:
            steps.ran(label, ingredients)
        else:
            steps.reused(label, ingredients)
            done[request] = earlier
            continue
        missed[request] = key
    if dry_run:
        return done | dict.fromkeys(missed, Compilation())
    started = time.time()
    seconds = _SECONDS_A_SOURCE * len(missed)
    results = pool.map("compiling", _compile, list(missed), seconds, portable=False)
    for (request, key), result in zip(missed.items(), results, strict=True):
        done[request] = result
        if result.text is not None and store.enabled:
            digests = list(map(digest_of, result.included))
            if _untouched_since(started, result.included):
                store.put(key, _pack(result, digests))
    return done


def _compile(request: Request) -> Compilation:
    try:
        return Compilation(*compile_source(*request))
    except LinkplanError as failed:
        return Compilation(diagnostics=failed.diagnostics)


def _command_digest(job: CompileJob) -> str:
    # `-march=native` means something else on each machine that shares the cache.
    machine = os.uname().nodename if any(flag.endswith("=native") for flag in job.flags) else ""
    return key_of(job, machine, [os.environ.get(name) for name in _VARIABLES_THAT_CLANG_READS])


def _untouched_since(moment: float, files: Iterable[Path]) -> bool:
    """A header saved while clang ran may not be the one that it read."""
    now = time.time()
    try:
        return not any(moment <= path.stat().st_mtime <= now for path in files)
    except OSError:
        return False


def _pack(result: Compilation, digests: list[str]) -> bytes:
    included, warnings = map(str, result.included), map(plain_diagnostic, result.diagnostics)
    return marshal.dumps((result.text, result.version, [*included], [*warnings], digests))


def _unpack(entry: bytes) -> tuple[Compilation, list[str]]:
    text, version, included, warnings, digests = marshal.loads(entry)
    paths, diagnostics = tuple(map(Path, included)), tuple(map(diagnostic_from, warnings))
    return Compilation(text, version, paths, diagnostics), digests
