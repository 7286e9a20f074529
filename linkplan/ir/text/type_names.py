"""Tells the names of types from those of locals, and gives each type's name the sigil `§`.

The same pass lists the names that the file mentions. There are two ways to make it:

- clang and opt number their locals, so every other `%name` is a type's. `assume_numbered_locals`
  makes that guess, and the reader falls back if the module does not then parse.
- `find_type_names` goes by the file's type definitions. One name may stand for both a type and a
  local, as in `%t = alloca %t`, so `restore_locals` then parses the functions that may have one.
"""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import pairwise, takewhile
from typing import NamedTuple

from linkplan.diagnostics import LinkplanError
from linkplan.ir.module import Symbol
from linkplan.ir.names import BARE_CHARACTER, NAME, STRING, TYPE_SIGIL, shown
from linkplan.ir.scanning.references import references
from linkplan.ir.scanning.syntax import BLOCK_ADDRESS
from linkplan.ir.text.cleaning import NAMED_ADDRESS_SPACE, Cleaned, SourceText, clean, is_printed
from linkplan.regexes import regex

_BARE = f"{BARE_CHARACTER}++"
_NAMED = regex(r"%(?![0-9])")
# A name before `=`, or at the end of a phi's pair, is a local's.
_TYPE_OR_LOCAL = regex(rf'§(?:{_BARE}|")(?: *+=| \])?')
_TYPE = regex(f"§{_BARE}")
_LABEL = regex(r"label §")
_NUMBERED_TYPE = regex(r"%[0-9]+\s*=\s*type\b")
_TYPE_KEYWORD = regex(r"=\s*type\b")
_TYPE_DEFINITION = regex(rf"{STRING}|(%{NAME})\s*=\s*type\b")
_NAME_OR_STRING = regex(rf'([%"](?:(?<=")[^"]*"|(?<=%)(?![0-9]){NAME}))')
_ANY_NAME_OR_STRING = regex(rf'([%"](?:(?<=")[^"]*"|(?<=%){NAME}))')
_MENTIONS = [re.compile(each) for each in (f"@{_BARE}", "#[0-9]+", "![0-9]+")]

PIECE_LENGTH = 500_000
_PIECES_WORTH_CUTTING = 8
_FUNCTION = "\ndefine "

_RESPELLED_BLOCK = regex(rf"blockaddress\s*\(\s*@{NAME}\s*,\s*§")
_DEFINED_IN_BODY = regex(rf"§(?:[0-9]|{NAME}\s*+=|(?<!x §){NAME}\s*+\])")
_USED_AS_LABEL = regex(r"label\s+§")
_DEFINED_AS_PARAMETER = regex(rf"§(?<=[\s*]§)(?<!, §)(?<!{{ §){NAME}\s*(?:,|$)")


class Respelled(NamedTuple):
    text: str  # with `§` for the `%` of each type
    mentioned: set[str]  # globals, types, attribute groups and metadata nodes
    named_locals: set[str]  # each `%name` that is not a type's
    typed_pointers: bool | None  # as in a Module


def assume_numbered_locals(cleaned: Cleaned) -> Respelled | None:
    """Takes every `%name` for a type. None if there plainly is a named local or numbered type."""
    code = cleaned.code
    first_function = code.find("define ")
    if first_function < 0 or _NUMBERED_TYPE.search(code, 0, first_function):
        return None
    code = _NAMED.sub(TYPE_SIGIL, code)
    in_bodies = set(_TYPE_OR_LOCAL.findall(code, first_function))
    if any(name[-1] in "=]" for name in in_bodies) or _LABEL.search(code, first_function):
        return None
    types = in_bodies.union(_TYPE.findall(code, 0, first_function)) - {'§"'}
    quoted = {name.replace("%", TYPE_SIGIL, name[0] == "%") for name in cleaned.quoted_names}
    return Respelled(
        cleaned.text(code),
        _mentions(code, quoted) | types,
        set(),
        cleaned.typed_pointers,
    )


def find_type_names(cleaned: Cleaned) -> Respelled:
    """Gives `§` to each defined type's name, and to any local of that name as well."""
    text = cleaned.text(cleaned.code)
    types_end = max((found.end() for found in _TYPE_KEYWORD.finditer(text)), default=0)
    types = set(_TYPE_DEFINITION.findall(text, 0, types_end))
    has_numbered_types = any(name[1:].isdigit() for name in types)
    parts = (_ANY_NAME_OR_STRING if has_numbered_types else _NAME_OR_STRING).split(text)
    respelled = {name: TYPE_SIGIL + name[1:] for name in types}
    names = parts[1::2]
    parts[1::2] = map(respelled.get, names, names)
    named_locals = {name for name in set(names) - types if name[0] == "%" and not name[1].isdigit()}
    quoted = {name for name in cleaned.quoted_names if name[0] != "%"}
    mentioned = _mentions(cleaned.code, quoted)
    return Respelled("".join(parts), mentioned, named_locals, cleaned.typed_pointers)


def _mentions(code: str, quoted: set[str]) -> set[str]:
    names = {name for name in quoted if name[0] != "$" and name != '@""'}
    return names.union(*(pattern.findall(code) for pattern in _MENTIONS))


def respell_in_pieces(source: SourceText, jobs: int) -> Respelled | None:
    """Applies `assume_numbered_locals` piece by piece to a large file that LLVM printed.

    The pieces fit the processor's cache and can go to workers. Each starts at a line that starts
    with `define`. If that line lies in a string or a comment, the piece before it fails to clean.
    The result is then None, as it is for any other kind of file.
    """
    text = source.text
    if len(text) < _PIECES_WORTH_CUTTING * PIECE_LENGTH or not is_printed(text):
        return None
    bounds = list(pairwise([0, *_cuts(text), len(text)]))
    respell = partial(_respelled_piece, source)
    results: Iterable[Respelled | None] = map(respell, bounds)
    if jobs > 1:
        from linkplan.workers import on_workers

        results = on_workers(respell, bounds, jobs)
    pieces = list(filter(None, takewhile(bool, results)))
    if len(pieces) < len(bounds):
        return None
    shown = {piece.typed_pointers for piece in pieces} - {None}
    return Respelled(
        "".join([piece.text for piece in pieces]),
        set().union(*(piece.mentioned for piece in pieces)),
        set(),
        all(shown) if shown else None,
    )


def _cuts(text: str) -> Iterator[int]:
    """Where to cut the text. Every piece gets a function, even the first."""
    start = text.find(_FUNCTION)
    while start >= 0 and (start := text.find(_FUNCTION, start + PIECE_LENGTH)) >= 0:
        yield start + 1


def _respelled_piece(source: SourceText, bounds: tuple[int, int]) -> Respelled | None:
    text = source.text[slice(*bounds)]
    if NAMED_ADDRESS_SPACE.search(text):
        return None
    try:
        return assume_numbered_locals(clean(SourceText(source.name, text), printed=True))
    except LinkplanError:  # reading the file in one piece will give the error its place
        return None


def restore_block_addresses(text: str) -> str:
    """Gives `%` back to a block in a `blockaddress` that was taken for a type."""
    if "blockaddress" not in text or not _RESPELLED_BLOCK.search(text):
        return text
    return BLOCK_ADDRESS.sub(lambda found: shown(found[0]), text)


def may_have_respelled_locals(function: Symbol, locals_are_numbered: bool) -> bool:
    if "§" in function.parameters and _DEFINED_AS_PARAMETER.search(function.parameters):
        return True
    body = "" if locals_are_numbered else function.body
    return bool("§" in body and (_DEFINED_IN_BODY.search(body) or _USED_AS_LABEL.search(body)))


def restore_locals(function: Symbol) -> Symbol:
    """Gives `%` back to each name that the grammar finds in the place of a value."""
    from linkplan.ir.body.errors import blaming, malformed
    from linkplan.ir.grammar.constants import values_within
    from linkplan.ir.grammar.symbols import parse_body, parse_signature, signature_text

    with blaming(function):
        parameters, statements = parse_signature(function).parameters, parse_body(function.body)
        names = {one.text for one in parameters} | {one.name for one in statements}
        starts = [start for name, _, start in statements if name]
        for operation in filter(None, (statement.operation for statement in statements)):
            if not operation.is_known and names.intersection(references(operation.text, "§")):
                raise malformed(operation.text, "is not known, and names a type or a value")
            values = (value for operand in operation.operands for value in values_within(operand))
            starts += [value.start for value in values if value.kind == "local"]
    before_parameters = len(signature_text(function)) - len(function.parameters) - 1
    in_parameters = (one.start - before_parameters for one in parameters if one.text)
    return function._replace(
        parameters=_restored(function.parameters, in_parameters),
        content=None if function.is_declaration else _restored(function.body, starts),
    )


def _restored(text: str, starts: Iterable[int]) -> str:
    characters = list(text)
    for start in starts:
        if characters[start] == TYPE_SIGIL:
            characters[start] = "%"
    return "".join(characters)
