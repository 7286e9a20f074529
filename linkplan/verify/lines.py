"""Takes the names out of a function's lines, with no Python step for each.

`%7 = load i32, ptr %p, !dbg !12` leaves the template `% = load i32, ptr %, !dbg \\1`.
"""

from collections.abc import Iterable
from itertools import count
from typing import NamedTuple

from linkplan.ir.names import BARE_CHARACTER, NAME, STRING
from linkplan.ir.scanning.references import is_quoted
from linkplan.regexes import regex

LOCAL_HOLE, NODE_HOLE = "%", "\1"

_LOCAL = regex(f"(%{NAME}?)")
_UNQUOTED_LOCAL = regex(f"(%{BARE_CHARACTER}*+)")  # which is found a third sooner
_NODE = regex("(![0-9]+)")
# Before a blank line, and where LLVM breaks a `switch`, an `invoke` or a `landingpad`.
_NEEDLESS_BREAK = regex(r"\n(?=\n|    [ i]|  \])")
# The sigils in these start no name of the function's own.
_LOCAL_OR_LITERAL = regex(rf"%{NAME}|({STRING}|blockaddress\s*\((?:{STRING}|[^)])*)")
# What looks like a hole or a constant operand. The grammar has the last word on each.
_PARENTHESES = r"\((?:[^()%]++|\([^()%]*+\))*+\)"
_SYMBOLIC = rf"@{NAME}|null(?=[,)]|$)|(?:getelementptr inbounds|bitcast) {_PARENTHESES}"
_NUMBER = r"(?<!align )-?[0-9]++(?=[,)]|$)"
_OPERAND = regex(rf"(%|(?<= )(?:{_SYMBOLIC}|{_NUMBER}))")
_OPERAND_OF_GEP = regex(rf"(%|(?<= )(?:{_SYMBOLIC}|(?<!i32 ){_NUMBER}))")  # no struct's index
_NEEDS_ITS_CONSTANTS = regex('@"?llvm[.]|#dbg_|metadata |switch |\2|\3')
_MASKED, _UNMASKED = str.maketrans("%!", "\2\3"), str.maketrans("\2\3", "%!")


class Lines(NamedTuple):
    templates: list[str]
    locals: list[str]
    nodes: list[str]


def split_lines(body: str) -> Lines:
    if "blockaddress" in body or is_quoted("%", body) or is_quoted("!", body):
        body = _LOCAL_OR_LITERAL.sub(lambda one: one[0].translate(_MASKED if one[1] else {}), body)
    local = _LOCAL if '"' in body else _UNQUOTED_LOCAL
    around_locals = local.split(_NEEDLESS_BREAK.sub("", body))
    around_nodes = _NODE.split(LOCAL_HOLE.join(around_locals[::2]))
    templates = NODE_HOLE.join(around_nodes[::2]).split("\n")
    return Lines(templates, around_locals[1::2], around_nodes[1::2])


def split_operands(template: str) -> tuple[str, list[str]]:
    """The template with a hole for each constant too, and what it had in each hole."""
    if _NEEDS_ITS_CONSTANTS.search(template):
        return template, []
    pieces = (_OPERAND_OF_GEP if "= getelementptr" in template else _OPERAND).split(template)
    return LOCAL_HOLE.join(pieces[::2]), pieces[1::2]


def with_numbered_holes(template: str) -> str:
    """Text that the grammar reads: its locals are `%0`, `%1`..., and its nodes `!0`, `!1`..."""
    return with_holes_filled(template, map("%{}".format, count()), map("!{}".format, count()))


def with_holes_filled(template: str, locals: Iterable[str], nodes: Iterable[str]) -> str:
    for hole, names in ((LOCAL_HOLE, locals), (NODE_HOLE, nodes)):
        if hole in template:
            first, *rest = template.split(hole)
            template = first + "".join(
                [name + text for text, name in zip(rest, names, strict=False)]
            )
    return template.translate(_UNMASKED) if "\2" in template or "\3" in template else template
