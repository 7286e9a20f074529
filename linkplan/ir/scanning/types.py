"""Where a type starts and ends in a symbol's header, found without parsing it."""

from functools import lru_cache

from linkplan.ir.names import NAME, STRING
from linkplan.ir.scanning.syntax import bracket_end, split_commas
from linkplan.ir.tables.keywords import WORD_TYPES
from linkplan.regexes import regex

_SIMPLE = rf"(?:i\d+|ptr|{'|'.join(WORD_TYPES.words)})(?![-\w$.])"
_LEAF = regex(rf"§{NAME}|{_SIMPLE}")
_SUFFIX = regex(r"\s*(?:\*|addrspace\s*\([^)]*\)|(?=\())")
_TYPE_START = regex(rf"{STRING}|\(|(?<![-\w$.%@])(?:{_SIMPLE}|target\b)|[§[{{<]")
_PLAIN_TYPE = rf"(?:§{NAME}|{_SIMPLE})\**+(?!\s*(?:[(*]|addrspace))"
_HAS_SPACED_TYPE = regex(r'[([{<"]| \*|\*[^*, ]|[^ ]%|, ?(?:,|$)')
_LEADING_PLAIN_TYPE = regex(_PLAIN_TYPE)


def type_end(text: str, start: int = 0) -> int:
    """The index just past the type that begins at `start`, or -1 if none does."""
    if found := _LEADING_PLAIN_TYPE.match(text, start):
        return found.end()
    if found := _LEAF.match(text, start):
        end = found.end()
    elif text.startswith(("[", "{", "<", "target(", "target ("), start):
        end = bracket_end(text, start)
    else:
        return -1
    while end > 0 and (suffix := _SUFFIX.match(text, end)):
        end = suffix.end() if suffix[0].strip() else bracket_end(text, suffix.end())
    return end


def _leading_type(parameter: str) -> str:
    """`i32` for `i32 noundef %x`. What starts with no type, such as `...`, stays whole."""
    end = type_end(parameter)
    return parameter[:end] if end > 0 else parameter


def type_start(text: str) -> int:
    """Where the type begins, after keywords and attributes as in `fastcc range(i8 0, 2) i8`."""
    position = 0
    while position >= 0 and (found := _TYPE_START.search(text, position)):
        if found[0] == "(":
            position = bracket_end(text, found.start())
        elif found[0][0] == '"':
            position = found.end()
        else:
            return found.start()
    return -1


@lru_cache(maxsize=1 << 15)
def function_type(result: str, parameters: str) -> str:
    """The type of a function with this header text, attributes and names left out."""
    if _HAS_SPACED_TYPE.search(parameters):
        listed = ", ".join(map(_leading_type, split_commas(parameters)))
    else:
        listed = ", ".join([item.split(None, 1)[0] for item in parameters.split(",") if item])
    return f"{result[type_start(result) :]} ({listed})"
