"""Whether a case still fails. The failure is a diagnostic, or whatever a command looks for."""

import os
import re
import shutil
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from linkplan.diagnostics import Diagnostic, LinkplanError, failure
from linkplan.ir.names import stem
from linkplan.plan.loader import load_plan
from linkplan.report.formats import split_at_names
from linkplan.run.executor import execute
from linkplan.run.options import RunOptions

# A command gets this many times as long as it took at first, and these seconds more.
_TIME_FACTOR, _SPARE_SECONDS = 10, 10
# The words of a refusal's reason, up to the first name or number.
_REFUSAL = re.compile(r"` was not (?:imported|inlined)\b.*?, because ([^`\d]*)")


class Trial(Protocol):
    """The first failure that it sees is the one to keep. Later cases must fail in the same way."""

    evidence: str  # what the latest failure said; the files and symbols in it are suspects
    instead: str  # what happened when the failure did not

    def fails(self, plan: Path) -> bool: ...


class DiagnosticTrial:
    """Shrinking can cause a failure of its own, such as another undefined symbol.

    So the diagnostic must stay about the same names, and no new kind of error may join it.
    A function that is not imported or not inlined must also stay so for the same kind of reason.
    """

    def __init__(self, code: str, options: RunOptions) -> None:
        self.evidence = self.instead = ""
        self._code, self._options = code, options
        self._subject: set[str] | None = None
        self._errors: set[str] = set()

    def fails(self, plan: Path) -> bool:
        found = self._diagnostics(plan)
        errors = {each.code for each in found if each.severity == "error"}
        candidates = [each for each in found if each.code == self._code]
        if candidates and self._subject is None:
            self._subject, self._errors = _subject(candidates[0]), errors
        same = [each for each in candidates if _names(each) >= (self._subject or set())]
        if same and errors <= self._errors:
            self.evidence = " ".join([str(same[0].place), same[0].message, *same[0].notes])
            return True
        codes = ", ".join(dict.fromkeys(each.code for each in found))
        self.instead = f"it reports {codes or 'nothing'}"
        return False

    def _diagnostics(self, plan: Path) -> list[Diagnostic]:
        try:
            journal = execute(load_plan(plan), self._options)
        except LinkplanError as failed:
            return list(failed.diagnostics)
        return journal.problems() + journal.runs[0].expected_diagnostics


class CommandTrial:
    """Status 0 means that the failure is there, as for llvm-reduce. `$1` is the plan."""

    def __init__(self, command: str, options: RunOptions) -> None:
        self.evidence = self.instead = ""
        self._shell = shutil.which("sh", path=os.defpath) or shutil.which("sh") or ""
        if not self._shell:
            advice = "on Windows, Git comes with one: run linkplan from Git Bash"
            message = "`sh` is needed for --test, and is not on PATH"
            raise failure("tool-missing", message, help=advice)
        takes_plan = re.search(r"\$\{?[1@*]", command)
        self._command = command if takes_plan else f'{command} "$1"'
        self._environment = os.environ | {"LINKPLAN_CACHE_DIR": str(options.cache_dir)}
        self._seconds: float | None = None
        self._errors: set[str] = set()

    def fails(self, plan: Path) -> bool:
        errors = _plan_errors(plan)
        # A test such as "linkplan fails" would be just as happy with a plan that makes no sense.
        if self._seconds is not None and not errors <= self._errors:
            return False
        started = time.monotonic()
        status, said = self._run(plan)
        if status != 0:
            self.instead = f"the command's status is {status}\n{said[-1000:]}".strip()
            return False
        if self._seconds is None:
            self._seconds = _TIME_FACTOR * (time.monotonic() - started) + _SPARE_SECONDS
            self._errors = errors
        self.evidence = said
        return True

    def _run(self, plan: Path) -> tuple[int | None, str]:
        with subprocess.Popen(
            [self._shell, "-c", self._command, "sh", plan],
            env=self._environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        ) as process:
            try:
                said, _ = process.communicate(timeout=self._seconds)
            except subprocess.TimeoutExpired:
                return None, ""
            finally:
                with suppress(ProcessLookupError):  # so that nothing that it started lives on
                    if hasattr(os, "killpg") and hasattr(signal, "SIGKILL"):
                        os.killpg(process.pid, signal.SIGKILL)
                    elif process.returncode is None:
                        process.kill()
        return process.returncode, said.decode(errors="replace")


def _plan_errors(plan: Path) -> set[str]:
    try:
        load_plan(plan)
    except LinkplanError as failed:
        return {found.code for found in failed.diagnostics}
    return set()


def _quoted(*texts: str) -> list[str]:
    """The names between backticks, without the suffixes that depend on what else is linked."""
    return [stem(name) for text in texts for name in split_at_names(text)[1::2]]


def _names(found: Diagnostic) -> set[str]:
    return {*_quoted(found.message, *found.notes), *_refusals(found)}


def _subject(found: Diagnostic) -> set[str]:
    """The names in its message, and the first name and the first refusal in its notes."""
    return {*_quoted(found.message), *_quoted(*found.notes)[:1], *_refusals(found)[:1]}


def _refusals(found: Diagnostic) -> list[str]:
    return _REFUSAL.findall("\n".join(found.notes))
