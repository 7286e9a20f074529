"""C++, Rust, Swift and MSVC names as their programmers wrote them."""

import re
from collections.abc import Iterable
from functools import lru_cache

from linkplan.regexes import regex

# The demangler recurses, so a longer name could overflow its stack.
LONGEST_MANGLED_NAME = 8192

_PREFIXES = ("_Z", "__Z", "___Z", "_R", "__R", "?", "$s", "$S", "_$s", "_$S", "$e", "_T0")
# The byte 1, which messages spell out, tells LLVM not to add the target's own prefix.
_VERBATIM = regex(r"^(?:\x01|\\x01)")
_QUOTED = regex(r"`@?((?:[_?$\x01]|\\x01)[^`\s]+)`")

_CLASH_SUFFIX = regex(r" \(\.[^()]*\)$")
_OPERATOR = regex(r"\boperator(?:\(\)|[-<>=*&]+| )|\(anonymous namespace\)|->")
_INNERMOST_GROUP = regex(r"<[^<>()]*>|\([^<>()]*\)|\[abi:\w+\]")
_TEMPLATE, _PARAMETERS = "\0", "\1"


@lru_cache(maxsize=1 << 16)
def demangled(name: str) -> str:
    """`geo::area(int)` for `_ZN3geo4areaEi`. A name that is not mangled stays as it is."""
    bare = _VERBATIM.sub("", name)
    if not bare.startswith(_PREFIXES) or len(bare) > LONGEST_MANGLED_NAME or not bare.isprintable():
        return name
    from pydemumble import demangle  # type: ignore[import-untyped]

    return demangle(bare) or name


def in_both_forms(name: str) -> str:
    """`geo::area(int) [_ZN3geo4areaEi]`, for where the reader may need to copy the symbol."""
    return name if demangled(name) == name else f"{demangled(name)} [{name}]"


def demangled_prose(text: str, *, keep_mangled: bool = False) -> str:
    """`text` with the names between backticks demangled.

    With `keep_mangled`, the first mention of each is followed by the symbol itself.
    """
    introduced: set[str] = set()

    def respell(found: re.Match[str]) -> str:
        name = found[1]
        if demangled(name) == name:
            return found[0]
        mangled = f" [{name}]" if keep_mangled and name not in introduced else ""
        introduced.add(name)
        return f"`{demangled(name)}`{mangled}"

    return _QUOTED.sub(respell, text)


def mangled_in_prose(text: str) -> list[str]:
    return [name for name in _QUOTED.findall(text) if demangled(name) != name]


def symbols_called(asked: str, names: Iterable[str]) -> list[str]:
    """The symbols that someone who types `asked` means: only the closest kind of match counts.

    That is the symbol itself, then its demangled form, then that without the return type, without
    the parameters, and without template arguments. Spaces make no difference.
    """
    known = dict.fromkeys(names)
    for exact in (asked, asked.removeprefix("@"), asked.removeprefix("@").strip('"')):
        if exact in known:
            return [exact]
    wanted = asked.replace(" ", "")
    words = re.findall(r"\w+", asked)
    matches: dict[int, list[str]] = {}
    for name in known:
        readable = demangled(name)
        if readable != name and all(word in readable for word in words):
            forms = [form.replace(" ", "") for form in _shorter_forms(readable)]
            if wanted in forms:
                matches.setdefault(forms.index(wanted), []).append(name)
    return matches[min(matches)] if matches else []


def _shorter_forms(readable: str) -> list[str]:
    """`int a::f<int>(int) const`, `a::f<int>(int) const`, `a::f<int>(int)`, `a::f<int>`, `a::f`."""
    whole = _CLASH_SUFFIX.sub("", readable)
    outline = _outline(whole)
    parameters = re.search(rf"{_PARAMETERS}+(?!.*::)", outline)
    end, closed = parameters.span() if parameters else (len(whole), len(whole))
    # A C++ variable's name has no type before it, and `vtable for Shape` is not `Shape`.
    has_type = bool(parameters) and not re.search(" (for|to) ", outline[:end])
    start = max(map(outline[:end].rfind, " *&")) + 1 if has_type else 0
    bare = "".join(whole[at] for at in range(start, end) if outline[at] != _TEMPLATE)
    return [readable, whole, whole[start:], whole[start:closed], whole[start:end], bare]


def _outline(readable: str) -> str:
    """As long as `readable`, with each outermost bracketed group blanked out."""

    def blank(group: re.Match[str]) -> str:
        return (_PARAMETERS if group[0][0] == "(" else _TEMPLATE) * len(group[0])

    outline = _OPERATOR.sub(lambda found: "_" * len(found[0]), readable)
    while (blanked := _INNERMOST_GROUP.sub(blank, outline)) != outline:
        outline = blanked
    return outline
