"""Real LLVM, as the judge of what linkplan writes."""

import shutil
import subprocess

import pytest


def need(program):
    """The program's path. Skips the test where it is not installed."""
    path = shutil.which(program)
    if path is None:
        pytest.skip(f"{program} is not installed")
    return path


def tool(program, *arguments, stdin=None, cwd=None):
    """Runs a program that must succeed without a warning, and returns its output as bytes."""
    if isinstance(stdin, str):
        stdin = stdin.encode()
    command = [need(program), *map(str, arguments)]
    done = subprocess.run(command, input=stdin, capture_output=True, cwd=cwd, check=False)
    assert (done.returncode, done.stderr.decode(errors="replace")) == (0, "")
    return done.stdout


def assemble(text, version=22):
    """Bitcode for IR that the verifier accepts. Broken debug info, a mere warning, fails too."""
    return tool(f"llvm-as-{version}", "-o", "-", stdin=text)


def normalized(text, version=22):
    """The IR as LLVM itself prints it."""
    return tool(f"llvm-dis-{version}", "-o", "-", stdin=assemble(text, version)).decode("latin-1")


def execute(text, folder, version=22, flags=()):
    """Compiles the IR to a program, runs it and returns the finished process."""
    source, program = folder / "program.ll", folder / "program"
    source.write_text(text)
    tool(f"clang++-{version}", "-Wno-override-module", source, "-o", program, *flags)
    return subprocess.run([program], capture_output=True, text=True, timeout=60, check=False)
