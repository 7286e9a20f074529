"""What clang says about one compile: its `-v` log, and its list of the files that it read."""

import os
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

_END_OF_LOG = b"End of search list.\n"
_DIAGNOSTIC = re.compile(rb"^(?:\S+: )?(?:warning|error|fatal error|note|remark): .*\n", re.M)
_COMMAND = re.compile(r'^ "[^\n]*" -cc1 (.*?)\nclang -cc1 version ', re.M | re.S)
_WORD_OF_COMMAND = re.compile(r'"((?:[^"\\]|\\.)*)"|([^ ]+)', re.S)
_IGNORED_FOLDER = re.compile(r'^ignoring \w+ directory "(.*?)"$', re.M | re.S)
_SEARCH_LIST = re.compile(r"search starts here:(.*?)\n(?=#include <|End of search list)", re.S)
_KIND_OF_FOLDER = re.compile(r" \((?:framework directory|headermap)\)$")
_PHONY_RULES = re.compile(r"(?:\n+[^\n]*:)*\n\Z")
_WORD_OF_DEPFILE = re.compile(r"(?:\\ |[^ ])+")
_ESCAPE = re.compile(r"\\([ #])|\$(\$)")


class ClangLog:
    """Collects what `-v` prints, which is mixed with the messages that are meant for the user."""

    def __init__(self) -> None:
        self._text = ""
        self.command: list[str] = []  # the arguments that the driver gave to the compiler proper

    def take_from(self, stderr: bytes) -> bytes:
        """Keeps the log, and returns the rest of `stderr`."""
        log, end, rest = stderr.partition(_END_OF_LOG)
        self._text = os.fsdecode(log + end)
        self.command = [
            bare or re.sub(r"\\(.)", r"\1", quoted)
            for command in _COMMAND.findall(self._text)
            for quoted, bare in _WORD_OF_COMMAND.findall(command)
        ]
        diagnostics = b"".join(_DIAGNOSTIC.findall(log))
        return diagnostics + rest if end else diagnostics or stderr

    def values_of(self, *options: str) -> list[str]:
        """The values that the command gives to these options, as the next word or after `=`."""
        joined = tuple(f"{option}=" for option in options)
        return [
            following if word in options else word.partition("=")[2]
            for word, following in pairwise([*self.command, ""])
            if word in options or word.startswith(joined)
        ]

    def facts(self, heading: str) -> list[str]:
        """The rest of each line that starts with `heading` and a colon."""
        return re.findall(f"^{heading}: (.+)$", self._text, re.M)

    def search_path(self) -> list[str]:
        """The folders that `#include` tries, and those that it would try if they existed."""
        lines = "".join(_SEARCH_LIST.findall(self._text)).split("\n ")[1:]
        listed = [_KIND_OF_FOLDER.sub("", line) for line in lines]
        return [*listed, *_IGNORED_FOLDER.findall(self._text)]


def files_in_depfile(depfile: Path, folder: Path) -> list[str]:
    """The prerequisites of clang's one rule, spelled as clang opened them from `folder`."""
    text = os.fsdecode(depfile.read_bytes()).replace(os.linesep, "\n")
    rule = _PHONY_RULES.sub("", text).replace(" \\\n ", " ")
    words = _WORD_OF_DEPFILE.findall(rule.partition(":")[2])
    files = []
    for name in (_ESCAPE.sub(r"\1\2", word) for word in words):
        is_exact = os.path.lexists(os.path.join(folder, name))  # noqa: PTH118 (speed)
        files += [name] if is_exact else [*_with_backslashes(name, folder)] or [name]
    return files


def _with_backslashes(name: str, folder: Path) -> Iterator[str]:
    """clang writes each backslash of a path as a slash. These are the files that it may mean."""
    first, *others = name.split("/")
    spellings = [first]
    for part in others:
        inside = [f"{start}/{part}" for start in spellings if os.path.lexists(folder / f"{start}/")]
        spellings = [*inside, *(f"{start}\\{part}" for start in spellings)]
    return (spelling for spelling in spellings if os.path.lexists(folder / spelling))
