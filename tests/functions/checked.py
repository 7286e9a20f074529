"""Runs passes, and has LLVM check the result."""

import re

from linkplan.journal.events import InlineVerdict
from tests.llvm import assemble, tool
from tests.passes.pipelines import events, transform

LINUX = 'target triple = "x86_64-pc-linux-gnu"\n'


def verified(text, *pipeline, version=22):
    """The text after the passes, which LLVM's verifier accepts, as does `--verify-each`."""
    result, _ = transform(text, *pipeline, verify_each=True)
    assemble(result, version)
    return result


def body(text, name="f"):
    """A function's lines, without their indentation."""
    found = re.search(rf"^define [^\n]*@{name}\([^\n]*\{{\n(.*?)^\}}", text, re.M | re.S)
    return [line.strip() for line in found[1].splitlines() if line.strip()]


def verdicts(text, *pipeline):
    return events(transform(text, *pipeline)[1], InlineVerdict)


def returned(text, version=22):
    """What `@f` returns, as LLVM's optimiser works it out."""
    folded = tool(f"opt-{version}", "-S", "-O2", stdin=text).decode()
    return int(re.fullmatch(r"ret i\d+ (-?\d+)", body(folded)[-1])[1])
