"""Short cuts for the commonest entities, exactly as LLVM prints them.

Each takes a whole run of its kind, with one match an entity, and stops at the first that it does
not recognise. That one goes to the general parsers, which give the same result more slowly.
"""

from collections.abc import Iterator
from functools import lru_cache

from linkplan.diagnostics import LinkplanError
from linkplan.ir.module import Symbol
from linkplan.ir.scanning.syntax import type_start
from linkplan.ir.text.cleaning import Source
from linkplan.ir.text.symbols import parse_body
from linkplan.ir.types import OPAQUE, parse_type
from linkplan.regexes import regex

_BARE = r"[-a-zA-Z._][-a-zA-Z._0-9]*+"
_TYPE = regex(rf"\n(§{_BARE}) = type (.*)(?=\n[§\n])")
_FUNCTION = regex(
    r"\n*+(?:declare|(define))(?: (internal))?(?: (dso_local))? "
    r"((?:(?:fastcc|noundef|zeroext|signext|noalias|nonnull) )*+(?:void|ptr|i[0-9]|§)[^@\"]*)"
    rf" (@{_BARE})\(((?:[^()\n\"]++|\([^()\n\"]*+\))*+)\)"
    r"(?: ((?:local_)?unnamed_addr))?(?: (#[0-9]+))?(?(1) (?=\{)|(?=\n\n++de[cf]))"
)
_VARIABLE = regex(
    rf"\n?(@{_BARE}) = (?:(private|internal) )?(?:(dso_local) )?(?:((?:local_)?unnamed_addr) )?"
    r'(?:global|(constant)) (\[[0-9]+ x i8\]) (c"[^"]*")(?:, align ([0-9]{1,10}))?(?=\n@)'
)
# A module flag is left to the general parser, which notes its line.
_NODE = regex(
    r"\n(![0-9]++) = ((?:distinct )?"
    r'(?:!DI\w++\((?:[^()"\n\t]++|"[^"]*+"|\([^()"\n\t]*+\))*+\)'
    r'|!\{(?! ?i32 [0-9] ?, ?!")(?:[^{}"\n\t]++|"[^"]*+")*+\}))(?=\n!)'
)


def printed_nodes(text: str, position: int) -> Iterator[tuple[str, str, int]]:
    """Metadata nodes' names and texts, each with the position after it."""
    while (found := _NODE.match(text, position)) and "  " not in (node := found[2]):
        position = found.end()
        yield found[1], node, position


def printed_types(text: str, position: int) -> Iterator[tuple[str, str, int]]:
    """Names and bodies, each with the position after it."""
    while (found := _TYPE.match(text, position)) and (body := _struct_body(found[2])):
        position = found.end()
        yield found[1], body, position


def printed_symbols(source: Source, position: int) -> Iterator[tuple[Symbol, int]]:
    """Strings, and functions with plain headers, each with the position after it."""
    text = source.text
    while found := _VARIABLE.match(text, position):
        name, linkage, dso_local, address, constant, type, content, alignment = found.groups("")
        position = found.end()
        string = Symbol(
            name,
            "variable",
            source.line_of(position),
            content=content,
            type=type,
            linkage=linkage or "external",
            dso_local=bool(dso_local),
            unnamed_addr=address,
            constant=bool(constant),
            alignment=int(alignment or 0),
        )
        yield string, position
    while (found := _FUNCTION.match(text, position)) and _is_plain(found[4], found[6]):
        defined, linkage, dso_local, result, name, parameters, address, group = found.groups("")
        origin = source.line_of(found.end())
        body, position = parse_body(source, found.end()) if defined else (None, found.end())
        function = Symbol(
            name,
            "function",
            origin,
            content=body,
            type=result,
            linkage=linkage or "external",
            dso_local=bool(dso_local),
            unnamed_addr=address,
            parameters=parameters,
            attributes=group,
        )
        yield function, position


def _is_plain(result: str, parameters: str) -> bool:
    return "  " not in parameters and "\t" not in parameters and _is_result(result)


@lru_cache(maxsize=1 << 12)
def _is_result(text: str) -> bool:
    return text == " ".join(text.split()) and "=" not in text and type_start(text) >= 0


@lru_cache(maxsize=1 << 14)
def _struct_body(line: str) -> str:
    try:
        return line if line == OPAQUE else parse_type(line).text
    except LinkplanError:
        return ""
