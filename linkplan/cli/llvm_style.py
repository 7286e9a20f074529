"""Arguments as LLVM's tools take them, respelled as argparse takes them."""

import argparse
import codecs
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from linkplan.cli.console import misuse
from linkplan.diagnostics import did_you_mean
from linkplan.host import split_command_line
from linkplan.regexes import regex

_MAX_RESPONSE_FILES = 1000
_OPTION = regex(r"--?(?P<name>[^-=][^=]*)(?P<value>=.*)?", re.DOTALL)
_JOBS = regex(r"-j\d+")  # as Make has it, and argparse too
_TRUTH = {"=true": True, "=1": True, "=false": False, "=0": False}


def respelled(
    arguments: list[str], switches: Collection[str], valued: Collection[str]
) -> list[str]:
    """One dash or two, `=` or a space, `-S=false`, `@FILE` and `--`. Others are refused by name."""
    respelling: list[str] = []
    words = _with_response_files(arguments)
    for word in words:
        option = _OPTION.fullmatch(word)
        if word == "--":
            respelling += [f"./{path}" if _OPTION.fullmatch(path) else path for path in words]
        elif option is None or _JOBS.fullmatch(word):
            respelling.append(word)
        else:
            name, value = option["name"], option["value"] or ""
            spelled = f"-{name}" if len(name) == 1 else f"--{name}"
            if name in valued:
                value = value[1:] or next(words, "")
                if not value:
                    raise misuse(f"`{word}` needs a value")
                respelling.append(f"{spelled}={value}")
            elif name not in switches:
                raise _unknown(word.partition("=")[0], [*switches, *valued])
            elif _TRUTH.get(value.lower(), True):
                respelling.append(spelled if value.lower() in _TRUTH else spelled + value)
    return respelling


def _unknown(option: str, names: list[str]) -> argparse.ArgumentError:
    dashes = "--" if option.startswith("--") else "-"
    hint = did_you_mean(option, (dashes + name for name in names if len(name) > 1))
    return misuse(f"`{option}` is not an option that linkplan has" + (hint and f"; {hint}"))


def _with_response_files(arguments: list[str]) -> Iterator[str]:
    waiting, opened = arguments[::-1], 0
    while waiting:
        word = waiting.pop()
        if not word.startswith("@"):
            yield word
            continue
        opened += 1
        if opened > _MAX_RESPONSE_FILES:
            raise misuse(
                f"more than {_MAX_RESPONSE_FILES} response files: does {word} name itself?"
            )
        try:
            content = Path(word[1:]).read_bytes()
            is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))  # PowerShell's
            text = content.decode("utf-16" if is_wide else "utf-8-sig", "surrogateescape")
            waiting += split_command_line(text.replace("\r\n", "\n"))[::-1]
        except (OSError, ValueError) as problem:
            raise misuse(f"cannot read the response file {word[1:]}: {problem}") from None
