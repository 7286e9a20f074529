"""Files that a tool reads because a flag or a line of assembly names them.

clang's own list of dependencies has few of these, and llc has no list. One file too many only
costs a rerun, so in doubt these functions name it.
"""

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, pairwise
from pathlib import Path

from linkplan import host
from linkplan.host import split_command_line
from linkplan.regexes import regex

# A file that one of these names is written, or is only a word in the result.
_READS_NOTHING = regex(
    r"-[DUo]|-M[FTQJ]|--output|--?serialize-diagnostic|-dependency-|-f(cs-)?profile-(\w+-)?generate"
    r"|-foptimization-record|-ftime-trace|-fproc-stat|-fmemory-profile=|-split-dwarf|-f\w+-prefix-map"
)
_USES_PROFILE = regex(r"-fprofile(?:-instr)?-use(?:=(.*))?")
_LOADS_PLUGIN = regex(r"(?:[/-]clang:|-Xclang=)?-(?:f(?:pass-)?plugin=|load$)")
_HOLDS_FLAGS = regex(r"@.+|--config=.+|.+\.cfg")

_DIRECTIVE = regex(r'\.(incbin|include)\s*"((?:[^"\\\n]|\\.)*)"', re.IGNORECASE)
_ESCAPE = regex(rb'\\(?:(?P<octal>[0-7]{1,3})|[xX](?P<hex>[0-9a-fA-F]+)|(?P<itself>["\\]))')
_INCLUDE_FLAG = regex(r"--?I(?:=(.*))?")
_MACRO_ARGUMENT = regex(r'"([^"\n]*)"|([^\s",;]+)')


def named_by_flags(flags: Iterable[str], folder: Path) -> list[Path]:
    """For clang, run in `folder`: each word, or part of one after `=` or `,`, that is a file.

    That covers `-fprofile-use=a.profdata` and `-Xclang -mlink-builtin-bitcode -Xclang lib.bc`, and
    the flags of later versions too.
    """
    found: dict[Path, None] = {}
    waiting = list(flags)
    while waiting:
        flag = waiting.pop(0)
        if _READS_NOTHING.match(flag):
            if flag in ("-D", "-U", "-o", "--output", "-MF", "-MT", "-MQ", "-MJ"):
                del waiting[:1]
            continue
        for path in (folder / name for name in _possible_names(flag)):
            if path not in found and _is_file(path):
                found[path] = None
                if _HOLDS_FLAGS.fullmatch(flag):
                    waiting += _flags_in(path)
    return list(found)


def loads_plugin(flags: Sequence[str], folder: Path) -> bool:
    """Whether clang runs a plugin, which may read files that nothing here can tell."""
    responses = named_by_flags(filter(_HOLDS_FLAGS.fullmatch, flags), folder)
    held = (flag for file in responses for flag in _flags_in(file))
    return any(map(_LOADS_PLUGIN.match, chain(flags, held)))


def named_by_assembly(assembly: str, folders: Sequence[Path]) -> list[Path]:
    """Every place where `.incbin` and `.include` may look, whether a file is there or not."""
    texts, paths = [assembly], dict[Path, None]()
    while True:
        every = "\n".join(texts)
        directives = _DIRECTIVE.findall(every)
        named_outright = [(kind.lower(), _unescaped(name)) for kind, name in directives]
        sought = {folder / name: kind for kind, name in named_outright for folder in folders}
        # In a macro, `.incbin "\file"` reads whatever an argument names.
        for kind in sorted({kind.lower() for kind, name in directives if "\\" in name}):
            words = (quoted or bare for quoted, bare in _MACRO_ARGUMENT.findall(every))
            named = (folder / word for word in words for folder in folders)
            sought |= dict.fromkeys(filter(_is_file, named), kind)
        fresh = [path for path in sought if path not in paths]
        if not fresh:
            return list(paths)
        paths |= dict.fromkeys(fresh)
        texts += [_text_of(path) for path in fresh if sought[path] == "include" and _is_file(path)]


def include_folders(flags: Sequence[str]) -> list[str]:
    """Those that llc is given as `-I FOLDER` or `-I=FOLDER`."""
    return [
        found[1] or following
        for flag, following in pairwise((*flags, ""))
        if (found := _INCLUDE_FLAG.fullmatch(flag))
    ]


def _unescaped(name: str) -> str:
    def byte(escape: re.Match[bytes]) -> bytes:
        digits, base = (escape["octal"], 8) if escape["octal"] else (escape["hex"], 16)
        return escape["itself"] or bytes([int(digits, base) % 256])

    return os.fsdecode(_ESCAPE.sub(byte, os.fsencode(name)).partition(b"\0")[0])


def _flags_in(file: Path) -> list[str]:
    """In a configuration file, `@FILE` and `<CFGDIR>` start from that file's own folder."""
    text = _text_of(file)
    try:
        words = shlex.split(text, comments=True)
    except ValueError:
        words = []
    if host.IS_WINDOWS:  # where clang splits by either rule, depending on the file and on its mode
        words += split_command_line(text)
    folder = file.parent.absolute()
    beside = [f"@{folder / word[1:]}" for word in words if word.startswith("@")]
    return [word.replace("<CFGDIR>", str(folder)) for word in words] + beside


def _possible_names(flag: str) -> Iterator[str]:
    yield flag.removeprefix("@")
    yield from (flag[mark.end() :] for mark in re.finditer("[=,]", flag))
    yield from re.split("[=,]", flag)[1:]
    if profile := _USES_PROFILE.fullmatch(flag):
        yield f"{profile[1] or '.'}/default.profdata"


def _is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 (Path.is_file raises on a long name)


def _text_of(path: Path) -> str:
    with suppress(OSError):
        return os.fsdecode(path.read_bytes())
    return ""
