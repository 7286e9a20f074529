"""All that a compile depended on besides its command, so that a cache can tell when it is stale.

clang lists the files that it read, but not the places where it looked in vain. With `-Iinc`,

    src/main.c:    #include "config.h"
                   #if __has_include("local.h")

gives a list with `inc/config.h` alone, though a new `src/config.h` or `inc/local.h` would change
the result. So a compile also reports a `Search`: the folders `src` and `inc`, and the names
`config.h` and `local.h`. The result stands while the same names are found in the same folders. That
covers more places than clang tried, which at worst costs a needless compile.
"""

import codecs
import os
import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from pathlib import Path, PurePath
from typing import NamedTuple

from linkplan.diagnostics import LinkplanError
from linkplan.host import machine_name, with_slashes
from linkplan.toolchain.named_files import named_by_flags

# Runs the compile's preprocessor with more flags, on its source or else on the given text.
Preprocess = Callable[[Sequence[str], bytes | None], bytes]

_VARIABLES_THAT_CLANG_READS = re.compile(
    r"CPATH|\w+_INCLUDE_PATH|(EXTERNAL_)?INCLUDE|CL|_CL_|VCToolsInstallDir|VCINSTALLDIR|SDKROOT"
    r"|\w+_DEPLOYMENT_TARGET|RC_DEBUG_\w+|SCE_\w+_SDK_DIR|ROCM_PATH|HIP_(DEVICE_LIB_)?PATH"
    r"|CCC_OVERRIDE_OPTIONS|CLANG_(NO_DEFAULT_CONFIG|MODULE_CACHE_PATH)|COMPILER_PATH|OBJECT_MODE"
    r"|SOURCE_DATE_EPOCH"
)
_SIDE_OUTPUTS = ("-coverage-notes-file", "-opt-record-file", "-ftime-trace", "-fmodule-output")
_WRITTEN_BY_THE_PROGRAM = ("-coverage-data-file", "-fprofile-instrument-path")
_VALUE_IS_NO_FILE = ("-D", "-U", "-dwarf-debug-flags", "-record-command-line", "-split-dwarf-file")

# For reading the log and the depfile.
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

# For finding `__has_include` and the clock macros in source text.
_OPERATOR = rb"__has_(?:include(?:_next)?|embed)\b"
_HEADER_NAME = rb'\s*\(\s*(?:"(?P<quoted>[^"\n]*)"|<(?P<angled>[^>\n]*)>)'
_QUERY = re.compile(_OPERATOR + b"(?:" + _HEADER_NAME + b")?")
_EXPANDED_QUERY = re.compile(b"linkplan_query" + _HEADER_NAME)
_COMMENT_OR_LITERAL = re.compile(
    rb'/\*.*?\*/|//[^\n]*|(R"([^\s()\\"]*)\(.*?\)\2"|"(?:[^"\\\n]|\\.)*"'
    rb"|(?<!\w)'(?:[^'\\\n]|\\.)*')",
    re.S,
)
_CLOCK_MACROS = ("__DATE__", "__TIME__", "__TIMESTAMP__")
_CLOCK_WORD = re.compile(_COMMENT_OR_LITERAL.pattern + rb"|\b([_ADEIMPST]+)\b", re.S)
_DEFINED = re.compile(rb"\bdefined\b\s*(?:\(\s*\w+\s*\)|\w+)")
_DIRECTIVE = re.compile(rb"^[ \t]*(?:#|%:)[ \t]*(?:(?:el)?if\b|define[ \t]+(\w+)(\()?)(.*)", re.M)
# How `-frewrite-includes` prints an `#if` or `#elif`: the condition, disabled, and then its value.
_REWRITTEN_CONDITION = re.compile(
    rb"#if 0 /\* disabled by -frewrite-includes \*/\n(?:#if 0\n(?=[^\n]*elif))?"
    rb"[ \t]*(?:#|%:)[ \t]*(?:el)?if\b(.*?)\n#endif\n"
    rb"#endif /\* disabled by -frewrite-includes \*/\n(#(?:el)?if) ([01]) /\* evaluated",
    re.S,
)
_CONDITION_PRINTER = b"""
#define linkplan_text(...) #__VA_ARGS__
#define linkplan_print(...) _Pragma(linkplan_text(linkplan __VA_ARGS__))
#define __has_include(name) linkplan_query(name)
#define __has_include_next(name) linkplan_query(name)
#ifdef __has_embed
#define __has_embed(...) linkplan_query(__VA_ARGS__)
#endif
"""


class Search(NamedTuple):
    """Each of the names may have been tried in each of the folders."""

    folders: tuple[str, ...]
    names: tuple[str, ...]  # relative paths. With none, every entry of the folders counts


class Dependencies(NamedTuple):
    read: tuple[Path, ...]  # the source comes first
    searches: tuple[Search, ...]
    written: tuple[Path, ...]  # besides the IR, such as gcov's notes
    why_volatile: str  # why the result can change while all of the above stays; "" if it cannot


class ClangLog:
    """Collects what `-v` prints, which is mixed with the messages that are meant for the user."""

    def __init__(self) -> None:
        self._text = ""
        self.command: list[str] = []  # the arguments that the driver gave to the compiler proper

    def take_from(self, stderr: bytes) -> bytes:
        """Keeps the log, and returns the rest of `stderr`."""
        log, end, rest = stderr.partition(_END_OF_LOG)
        self._text = os.fsdecode(log + end)
        self.command = words_of_command(" ".join(_COMMAND.findall(self._text)))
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


def words_of_command(line: str) -> list[str]:
    """Splits a command as clang's driver prints it, for `-v` or `-###`."""
    words = _WORD_OF_COMMAND.findall(line)
    return [bare or re.sub(r"\\(.)", r"\1", quoted) for quoted, bare in words]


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


def is_read_by_clang(variable: str) -> bool:
    return bool(_VARIABLES_THAT_CLANG_READS.fullmatch(variable))


def environment_of(flags: Sequence[str], folder: str) -> dict[str, str]:
    """What clang takes from this process and this machine, whatever it compiles."""
    names = sorted(filter(is_read_by_clang, os.environ))
    found = {name: os.environ[name] for name in names}
    if any(flag.endswith("=native") for flag in flags):
        found["machine"] = machine_name()
    # If $PWD leads to the working folder through a link, debug info spells the folder that way.
    spelled, real = os.environ.get("PWD", ""), os.path.realpath(folder)
    if spelled and spelled != real and os.path.realpath(spelled) == real:
        found["PWD"] = spelled
    return found


def find_dependencies(
    listed: Sequence[str], flags: Sequence[str], folder: Path, log: ClangLog, preprocess: Preprocess
) -> Dependencies:
    """`listed` are the source and the other files in clang's list, as spelled from `folder`."""
    written = [folder / name for name in log.values_of(*_SIDE_OUTPUTS) if name]
    unread = {*written, *(folder / name for name in log.values_of(*_WRITTEN_BY_THE_PROGRAM))}
    # The driver adds files of its own choice, such as a sanitizer's list or a GPU's libraries.
    words = pairwise(["", *map(with_slashes, log.command)])
    chosen = [word for option, word in words if "/" in word and option not in _VALUE_IS_NO_FILE]
    named = named_by_flags([*flags, *chosen, *log.facts("Configuration file")], folder)
    files = list(dict.fromkeys(folder / name for name in listed))
    read = tuple(dict.fromkeys([*files, *(file for file in named if file not in unread)]))
    try:
        texts = [_content(file) for file in files] + _macros_of_command(log)
        queried = _queried_names(texts, preprocess)
        why_volatile = "it uses the date or time" if _reads_clock(texts, log, preprocess) else ""
    except (OSError, LinkplanError):
        queried, why_volatile = set(), "not all that it reads could be told"
    searches = (_header_search(listed, queried, folder, log), *_driver_searches(log))
    return Dependencies(read, searches, tuple(filter(Path.is_file, written)), why_volatile)


def _content(file: Path) -> bytes:
    if not file.is_file() and str(file) != os.devnull:
        raise FileNotFoundError(file)  # a pipe or a device gives something else each time
    return file.read_bytes()


def _macros_of_command(log: ClangLog) -> list[bytes]:
    definitions = (word.replace("=", " ", 1) for word in log.values_of("-D"))
    return [os.fsencode(f"#define {definition}") for definition in definitions]


def _header_search(listed: Sequence[str], queried: set[str], start: Path, log: ClangLog) -> Search:
    """clang lists a header's path, and not the name that `#include` gave.

    So each way to split the path into a searched folder and a name counts.
    """
    files = [with_slashes(PurePath(file)) for file in listed]
    others = log.values_of("--embed-dir", "-fprebuilt-module-path")
    forced = log.values_of("-include", "-imacros")
    folders = {with_slashes(PurePath(folder)) for folder in (*log.search_path(), *others)}
    folders |= {os.path.dirname(file) or "." for file in files}  # noqa: PTH120 (speed)
    folders |= {"."} if forced else set()
    names = queried | {name for file in files for name in _names_within(file, folders)}
    # The driver prefers a precompiled header that lies beside a forced one.
    names |= {f"{header}{suffix}" for header in forced for suffix in (".pch", ".gch")}
    if "-fimplicit-module-maps" in log.command:
        names.add("module.modulemap")
    if any(word.startswith("-F") or word.endswith("framework") for word in log.command):
        names |= {name.replace(".framework/Headers/", "/") for name in names}
        names |= {name.replace("/", ".framework/Headers/", 1) for name in names}
    absolute = sorted(str(start / folder) for folder in folders)
    return Search(tuple(absolute), tuple(sorted(names)))


def _names_within(file: str, folders: set[str]) -> Iterator[str]:
    if "." in folders and not os.path.isabs(file):  # noqa: PTH117 (speed)
        yield file
    slash = -1
    while (slash := file.find("/", slash + 1)) >= 0:
        if (file[:slash] or "/") in folders:
            yield file[slash + 1 :]


def _driver_searches(log: ClangLog) -> Iterator[Search]:
    """The driver takes the headers of the newest GCC, and flags from files beside itself."""
    if installations := log.facts("Found candidate GCC installation"):
        yield Search(tuple(sorted({str(PurePath(one).parent) for one in installations})), ())
    folders = log.facts("(?:InstalledDir|(?:System|User) configuration file directory)")
    triples, modes = log.facts("Target"), ("clang", "clang++", "clang-cl")
    stems = [*triples, *modes, *(f"{triple}-{mode}" for triple in triples for mode in modes)]
    yield Search(tuple(folders), tuple(f"{stem}.cfg" for stem in stems))


def _reads_clock(texts: list[bytes], log: ClangLog, preprocess: Preprocess) -> bool:
    """Whether a clock macro is expanded. clang is asked only if the texts can spell one's name.

    Token pasting can spell one from parts, as in `JOIN(__TI, ME__)`.
    """
    if log.values_of("-source-date-epoch"):
        return False
    any_word = "|".join(set().union(*map(_parts_of_clock_macros, texts)))
    if not any(re.fullmatch(f"(?:{any_word})+", name) for name in _CLOCK_MACROS):
        return False
    redefined = {definition.partition("=")[0] for definition in log.values_of("-D")}
    markers = [f'-D{name}="linkplan clock"' for name in _CLOCK_MACROS if name not in redefined]
    return b"linkplan clock" in preprocess(markers, None)


@lru_cache(maxsize=1024)  # most sources include the same headers, and this is slow
def _parts_of_clock_macros(text: bytes) -> set[str]:
    words = {found[-1].decode() for found in _CLOCK_WORD.findall(text)}
    return {word for word in words if word and any(word in name for name in _CLOCK_MACROS)}


def _queried_names(texts: list[bytes], preprocess: Preprocess) -> set[str]:
    """The names that `__has_include` and its like may have asked for."""
    names, needs_expansion = set(), False
    for text in texts:
        if b"__has_include" not in text and b"__has_embed" not in text:
            continue
        for macro, has_parameters, rest in _DIRECTIVE.findall(_logical_lines(text)):
            for query in _QUERY.finditer(_DEFINED.sub(b"", rest)):
                name = query["quoted"] or query["angled"]
                names.add(name)
                if name is None:
                    needs_expansion = True
                elif macro and query["angled"]:  # there, the words between < and > are expanded
                    needs_expansion |= bool(has_parameters) or _has_macro(name, texts)
    if needs_expansion:
        names |= _expanded_names(preprocess)
    return {os.fsdecode(name) for name in names if name}


def _has_macro(name: bytes, texts: list[bytes]) -> bool:
    words = b"|".join(re.findall(rb"\w+", name))
    return any(map(re.compile(rb"define[ \t]+(?:%b)\b" % words).search, texts))


def _expanded_names(preprocess: Preprocess) -> set[bytes]:
    """Has clang expand the conditions, for operands such as that of `__has_include(CONFIG)`.

    `-frewrite-includes` gives the source with its headers in place and each condition replaced by
    its value. That text is preprocessed again, and each condition is printed as a pragma.
    """

    def printing(found: re.Match[bytes]) -> bytes:
        condition = _DEFINED.sub(b"0", _logical_lines(found[1])).strip()
        return b"%b linkplan_print(%b) %b /*" % (found[2], condition, found[3])

    rewritten = preprocess(["-frewrite-includes"], None).replace(b"\r\n", b"\n")
    # A file to embed would not be found from the place of this text, and defines nothing.
    rewritten = re.sub(rb"(?m)^[ \t]*#[ \t]*embed\b", b"//", rewritten)
    printed = preprocess([], _CONDITION_PRINTER + _REWRITTEN_CONDITION.sub(printing, rewritten))
    return {quoted or angled for quoted, angled in _EXPANDED_QUERY.findall(printed)}


def _logical_lines(text: bytes) -> bytes:
    """The text with continued lines joined, and without comments."""
    lines = text.removeprefix(codecs.BOM_UTF8).splitlines()
    joined = re.sub(rb"\\[ \t]*\n", b"", b"\n".join(lines))
    return _COMMENT_OR_LITERAL.sub(lambda found: found[1] or b" ", joined)
