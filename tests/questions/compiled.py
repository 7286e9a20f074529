"""Real compiler output, made once for all the tests."""

from functools import cache
from pathlib import Path

from tests.llvm import tool

INPUTS = Path(__file__).with_name("inputs")


@cache
def bitcode(source, *flags, version=22, edit=("", "")):
    text = (INPUTS / source).read_text().replace(*edit)
    language = "c++" if source.endswith(".cpp") else "c"
    arguments = ["-x", language, "-c", "-emit-llvm", *flags]
    if edit[0]:
        return tool(f"clang-{version}", *arguments, "-", "-o", "-", stdin=text, cwd=INPUTS)
    return tool(f"clang-{version}", *arguments, source, "-o", "-", cwd=INPUTS)
