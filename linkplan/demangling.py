"""C++, Rust, Swift and MSVC names as their programmers wrote them."""

import re
import sys
from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise

from linkplan.diagnostics import printable
from linkplan.regexes import regex

# The demangler recurses, so a longer name could overflow its stack.
LONGEST_MANGLED_NAME = 8192

_PREFIXES = ("_Z", "__Z", "___Z", "_R", "__R", "?", "$s", "$S", "_$s", "_$S", "$e", "_T0")
# The byte 1, which messages spell out, tells LLVM not to add the target's own prefix.
_VERBATIM = regex(r"^(?:\x01|\\x01)")
_QUOTED = regex(r"`@?((?:[_?$\x01]|\\x01)[^`\s]+)`")

_CLASH_SUFFIX = regex(r" \(\.[^()]*\)$")  # how the `.3` of a renamed local is demangled
_ANONYMOUS = regex(r"(?:\(anonymous namespace\)|`anonymous namespace')::")
_ABOUT_ANOTHER = regex(r" (?:for|to) ")  # `vtable for Shape`, `thunk to f()`
# Parts of a name in which a bracket, a star or a space does not have its usual meaning.
_OPERATOR = regex(r"\boperator(?:\(\)|[-<>=*&]+| )|\(anonymous namespace\)|`[\w ]+'|->")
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

    That is the symbol itself, then the symbol as it is printed, then one of its `source_forms`, and
    then one of those without its outer scopes.
    """
    known = dict.fromkeys(names)
    bare, in_brackets = asked.removeprefix("@"), asked.rpartition(" [")[2].removesuffix("]")
    if in_brackets in known and asked == in_both_forms(in_brackets):
        return [in_brackets]
    for exact in (asked, bare, bare.strip('"')):
        if exact in known:
            return [exact]
    odd = [name for name in known if not name.isprintable()]
    if found := [name for name in odd if bare in _printed_forms(name)]:
        return found
    wanted, words = compact(asked), re.findall(r"\w+", asked.replace("(void)", ""))
    matches: dict[int, list[str]] = {}
    for name in known:
        if all(word in demangled(name) for word in words):
            forms = source_forms(name)
            if wanted in forms:
                matches.setdefault(forms.index(wanted), []).append(name)
            elif _is_in_some_scope(wanted, name):
                matches.setdefault(sys.maxsize, []).append(name)
    return matches[min(matches)] if matches else []


def _printed_forms(name: str) -> tuple[str, ...]:
    """A name with control characters as messages and as IR spell it, and without its `\\01`."""
    in_ir = re.sub(r"[\0-\x1f\x7f]", lambda found: f"\\{ord(found[0]):02X}", name)
    return printable(name), in_ir, f'"{in_ir}"', printable(name.removeprefix("\x01"))


def compact(readable: str) -> str:
    """Without spaces, and with `()` for `(void)`, since people write those either way."""
    return readable.replace(" ", "").replace("(void)", "()")


def wildcard_pieces(pattern: str) -> list[str]:
    """Splits a pattern at its wildcards. The `*` of `f(char*)` or `operator*` is not one."""
    stars = [at for at, character in enumerate(_masked(pattern)) if character == "*"]
    return [pattern[start + 1 : end] for start, end in pairwise([-1, *stars, len(pattern)])]


def source_forms(name: str) -> tuple[str, ...]:
    """The ways to write a mangled name, compact and from the fullest to the shortest."""
    readable = demangled(name)
    typed = (readable, _CLASH_SUFFIX.sub("", readable)) if readable != name else ()
    return (*map(compact, typed), *untyped_forms(name))


@lru_cache(maxsize=1 << 16)
def untyped_forms(name: str) -> tuple[str, ...]:
    """The forms with no return type: `a::f<T>(T) const`, `a::f<T>(T)`, `a::f<T>` and `a::f`."""
    if demangled(name) == name:
        return ()
    path = _with_plain_self_type(_CLASH_SUFFIX.sub("", demangled(name)))
    masked = _masked(path)
    parameters = re.search(rf"{_PARAMETERS}+(?!.*::)", masked)
    end, closed = parameters.span() if parameters else (len(path), len(path))
    # Only MSVC puts a type before a variable's name, and `vtable for Shape` is not `Shape`.
    has_type = (parameters or "?" in name[:2]) and not _ABOUT_ANOTHER.search(masked[:end])
    start = max(map(masked[:end].rfind, " *&")) + 1 if has_type else 0
    bare = "".join(path[at] for at in range(start, end) if masked[at] != _TEMPLATE)
    bare = bare.replace("::::", "::").removesuffix("::")  # what is left of Rust's `f::<T>`
    shorter = [path[start:], path[start:closed], path[start:end], bare]
    shorter += [_ANONYMOUS.sub("", form) for form in shorter]
    return tuple(map(compact, shorter))


def _is_in_some_scope(wanted: str, name: str) -> bool:
    """Whether `wanted` is the name without some of its outer scopes.

    `Shape::area` fits `geo::Shape::area()`, but not `f(geo::Shape::area)`.
    """
    if _ABOUT_ANOTHER.search(_masked(demangled(name))):
        return False
    return any(form.endswith((f"::{wanted}", f".{wanted}")) for form in untyped_forms(name)[1:])


def _with_plain_self_type(readable: str) -> str:
    """`Vec<T>::len` for Rust's `<Vec<T>>::len` and `<Vec<T> as Trait>::len`."""
    end = len(readable) - len(_masked(readable).lstrip(_TEMPLATE)) if readable[0] == "<" else 0
    if not end:
        return readable
    inner = readable[1 : end - 1]
    return inner[: len(_masked(inner).partition(" as ")[0])] + readable[end:]


def _masked(readable: str) -> str:
    """`readable` with each bracketed group overwritten, so that a search skips what is in it.

    Every position stays as it was: `f<int>(char*)` gives `fTTTTTPPPPPPP`, where T and P stand for
    `_TEMPLATE` and `_PARAMETERS`.
    """

    def blank(group: re.Match[str]) -> str:
        return (_PARAMETERS if group[0][0] == "(" else _TEMPLATE) * len(group[0])

    masked = _OPERATOR.sub(lambda found: "_" * len(found[0]), readable)
    while (blanked := _INNERMOST_GROUP.sub(blank, masked)) != masked:
        masked = blanked
    return masked
