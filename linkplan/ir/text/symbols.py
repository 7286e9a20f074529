"""Parses the headers of functions, variables, aliases and ifuncs, however they are laid out."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from linkplan.diagnostics import LinkplanError
from linkplan.ir.module import Kind, Symbol
from linkplan.ir.names import NAME, STRING
from linkplan.ir.scanning.syntax import (
    PRINTED_FUNCTION,
    PRINTED_VARIABLE,
    bracket_end,
    scan_attachments,
    squeeze,
    type_end,
    type_start,
)
from linkplan.ir.tables.keywords import DLL_STORAGE, LINKAGES, VISIBILITIES
from linkplan.ir.text.cleaning import SourceText
from linkplan.ir.types import parse_type
from linkplan.regexes import regex

_END = r"(?![-\w$.])\s*+"
_MOST_HOPPED_DEPTH = 8
_NUMBER = r"[0-9]{1,10}"
_FLAGS = (
    rf"(?:(?P<linkage>{'|'.join(LINKAGES.words)}){_END})?"
    rf"(?:(?P<dso_local>dso_local){_END}|dso_preemptable{_END})?"
    rf"(?:(?P<visibility>{'|'.join(VISIBILITIES.words)}){_END}|default{_END})?"
    rf"(?:(?P<dll_storage>{'|'.join(DLL_STORAGE.words)}){_END})?"
)
_PLACEMENT = (
    rf"(?:(?P<unnamed_addr>(?:local_)?unnamed_addr){_END})?"
    rf"(?:addrspace\s*\(\s*(?P<address_space>{_NUMBER})\s*\)\s*+)?"
)
_COMDAT = rf"(?P<comdat>comdat){_END}(?:\(\s*(?P<comdat_name>\${NAME})\s*\)\s*+)?"
_NOT_AN_ATTRIBUTE = (
    "section|partition|comdat|gc|prefix|prologue|personality"
    "|declare|define|attributes|target|source_filename|module|deplibs"
)
_ATTRIBUTES = (
    rf"(?P<attributes>(?:(?:#[0-9]+|{STRING}(?:\s*=\s*{STRING})?|align\s+{_NUMBER}"
    rf'|(?!(?:{_NOT_AN_ATTRIBUTE})\b)[a-z]\w*+(?:\s*\((?:[^()"]|{STRING})*\))?)\s*+)*+)'
)

_FUNCTION_HEAD = regex(
    rf'{_FLAGS}(?P<result>(?:[^@"=]++|{STRING}(?:={STRING})?)*+)(?P<name>@{NAME})\s*(?=\()'
)
_FUNCTION_TAIL = regex(
    rf"\s*+{_PLACEMENT}{_ATTRIBUTES}(?:section\s*(?P<section>{STRING})\s*+)?"
    rf"(?:partition\s*(?P<partition>{STRING})\s*+)?(?:{_COMDAT})?"
    rf"(?:align\s+(?P<alignment>{_NUMBER})\s*+)?(?P<gc>gc\s*{STRING}\s*+)?"
)
_ALIGNMENT_AMONG_ATTRIBUTES = regex(rf"(?<!\S)align\s+({_NUMBER})\s*(?=[^\"]*(?:{STRING}[^\"]*)*$)")
_FUNCTION_OPERAND = regex(rf"(?:prefix|prologue|personality){_END}")
_VARIABLE_HEAD = regex(
    rf"(?P<name>@{NAME})\s*=\s*{_FLAGS}(?:(?P<thread_local>thread_local(?:\s*\(\s*\w+\s*\))?)\s*)?"
    rf"{_PLACEMENT}(?:(?P<externally_initialized>externally_initialized){_END})?"
    rf"(?P<kind>global|constant|alias|ifunc){_END}"
)
_VARIABLE_PROPERTY = regex(
    rf"\s*,\s*(?:align\s+(?P<alignment>{_NUMBER})|section\s*(?P<section>{STRING})"
    rf"|partition\s*(?P<partition>{STRING})|{_COMDAT}|(?=(?P<attachment>!))"
    rf"|(?P<extra>[a-z]\w*(?: *{STRING})?))"
)
_VARIABLE_ATTRIBUTES = regex(rf"\s*+{_ATTRIBUTES}")
_WHOLE_CONSTANT = regex(
    rf"\s*(?:c?{STRING}|(?:(?:dso_local_equivalent|no_cfi)\s+)?@{NAME}|[-+]?[0-9][-+\w.]*"
    rf"|(?:true|false|null|undef|poison|none|zeroinitializer|[usf]0x\w+|[-+](?:inf|qnan))\b)"
)
_BRACKETED_CONSTANT = regex(r"\s*(?:(?=[\[{<])|(?:inrange\([^)]*\)\s*|[a-z_]++\s*)+(?=\())")


def parse_function(source: SourceText, start: int, *, defined: bool) -> tuple[Symbol, int]:
    """`start` is just past `define` or `declare`. Returns the function and where it ends."""
    text = source.text
    origin = source.line_of(start)
    attachments, position = _attachments(source, start)
    head = _FUNCTION_HEAD.match(text, position)
    if not head or type_start(head["result"]) < 0:
        raise source.expected("a return type and a function name", position)
    parameters_end = closing(source, head.end())
    tail = _FUNCTION_TAIL.match(text, parameters_end)
    assert tail  # every part of it is optional
    linkage, dso_local, visibility, dll_storage, result, name = head.groups("")
    unnamed_addr, space, attributes, section, partition, comdat, comdat_name, alignment, _ = (
        tail.groups("")
    )
    if "align" in attributes and (found := _ALIGNMENT_AMONG_ATTRIBUTES.search(attributes)):
        attributes, alignment = attributes.replace(found[0], ""), found[1]
    position = tail.end()
    while operand := _FUNCTION_OPERAND.match(text, position):
        position = _skip_space(text, _constant_end(source, _type_end(source, operand.end())))
    extras = text[tail.start("gc") if tail["gc"] else tail.end() : position]
    body = None
    if defined:
        attachments, position = _attachments(source, position)
        body, position = _body(source, position)
    function = Symbol(
        name,
        "function",
        origin,
        content=body,
        type=squeeze(result),
        linkage=linkage or "external",
        dso_local=bool(dso_local),
        visibility=visibility,
        dll_storage=dll_storage,
        unnamed_addr=unnamed_addr,
        address_space=int(space) if space else None,
        parameters=squeeze(text[head.end() + 1 : parameters_end - 1]),
        attributes=squeeze(attributes),
        section=section,
        partition=partition,
        comdat=comdat and (comdat_name or f"${name[1:]}"),
        alignment=int(alignment or 0),
        extras=extras and squeeze(extras),
        attachments=attachments,
    )
    return function, position


def parse_variable(source: SourceText, start: int) -> tuple[Symbol, int]:
    """Parses a variable, an alias or an ifunc. Returns the symbol and where it ends."""
    text = source.text
    head = _VARIABLE_HEAD.match(text, start)
    if not head:
        raise source.expected("`@name = ... global`, `constant`, `alias` or `ifunc`", start)
    name, linkage, dso_local, visibility, dll_storage, thread_local = head.groups("")[:6]
    unnamed_addr, space, externally_initialized, keyword = head.groups("")[6:]
    kind: Kind = "alias" if keyword == "alias" else "ifunc" if keyword == "ifunc" else "variable"
    position = _type_end(source, head.end())
    value_type = parse_type(text[head.end() : position]).text
    content = None
    if kind != "variable":
        content, position = _target(source, position)
    elif linkage not in ("external", "extern_weak"):
        content, position = _initializer(source, position)
    properties, position = _variable_properties(source, position, name)
    variable = Symbol(
        name,
        kind,
        source.line_of(start),
        content=content,
        type=value_type,
        linkage=linkage or "external",
        dso_local=bool(dso_local),
        visibility=visibility,
        dll_storage=dll_storage,
        thread_local="".join(thread_local.split()),
        unnamed_addr=unnamed_addr,
        address_space=int(space) if space else None,
        externally_initialized=bool(externally_initialized),
        constant=keyword == "constant",
        **properties,
    )
    return variable, position


def printed_symbols(source: SourceText, position: int) -> Iterator[tuple[Symbol, int]]:
    """The run of symbols with one-line headers that starts here, each with the position after it.

    Most headers differ from an earlier one only in their name and their parameters or string, so
    the rest is parsed only once, as a *model* header with a dummy name.
    """
    while found := PRINTED_VARIABLE.match(source.text, position):
        name, before, string, after = found.groups("")
        model = _model("@model" + before + '""' * bool(string) + after)
        if model is None or (string and model.content != 'c""'):
            return
        position, content = found.end(), f"c{string}" if string else model.content
        origin = source.line_of(position)
        yield Symbol(name, model.kind, origin, content, model.type, *model.modifiers), position
    while found := PRINTED_FUNCTION.match(source.text, position):
        is_defined, before, name, parameters, after = found.groups("")
        model = _model(f"{before}@model(){after}", is_function=True)
        if model is None:
            return
        origin = source.line_of(found.end())
        body, position = _body(source, found.end()) if is_defined else (None, found.end())
        yield (
            model._replace(name=name, origin=origin, content=body, parameters=squeeze(parameters)),
            position,
        )


@lru_cache(maxsize=1 << 14)
def _model(header: str, *, is_function: bool = False) -> Symbol | None:
    """Parses a model header. None if it is not just one header, or if it has a comdat, whose name
    may depend on the symbol's."""
    source = SourceText("", header)
    try:
        symbol, end = (
            parse_function(source, 0, defined=False) if is_function else parse_variable(source, 0)
        )
    except LinkplanError:
        return None
    return symbol if end == len(header) and not symbol.comdat else None


def closing(source: SourceText, opening: int) -> int:
    """The index just past the bracket that closes the one at `opening`."""
    end = bracket_end(source.text, opening)
    if end < 0:
        message = f"this `{source.text[opening]}` is never closed"
        raise source.failure("invalid-ir", message, opening, help="was the file cut short?")
    return end


def _variable_properties(
    source: SourceText, position: int, name: str
) -> tuple[dict[str, Any], int]:
    """What follows the initializer, as fields of a Symbol, and where that ends."""
    section = partition = comdat = ""
    alignment, extras, attachments = 0, [], []
    while found := _VARIABLE_PROPERTY.match(source.text, position):
        position = found.end()
        if found["alignment"]:
            alignment = int(found["alignment"])
        elif found["comdat"]:
            comdat = found["comdat_name"] or f"${name[1:]}"
        elif found["extra"]:
            extras.append(found["extra"])
        elif found["attachment"]:
            attachment, position = _attachments(source, position)
            if not attachment:
                raise source.expected("a metadata attachment", position)
            attachments.append(attachment)
        else:
            section, partition = found["section"] or section, found["partition"] or partition
    found = _VARIABLE_ATTRIBUTES.match(source.text, position)
    assert found  # it may be empty
    properties = {
        "attributes": squeeze(found["attributes"]),
        "section": section,
        "partition": partition,
        "comdat": comdat,
        "alignment": alignment,
        "extras": ", ".join(extras),
        "attachments": " ".join(attachments),
    }
    return properties, found.end()


def _attachments(source: SourceText, start: int) -> tuple[str, int]:
    attachments, end = scan_attachments(source.text, start)
    return squeeze(" ".join(attachments)), _skip_space(source.text, end)


def _body(source: SourceText, start: int) -> tuple[str, int]:
    """What is between the braces, and the position after them."""
    text = source.text
    if not text.startswith("{", start):
        raise source.expected("`{` and the function's body", start)
    # Hopping from one brace to the next is far quicker than any pattern, but cannot see strings.
    end, depth = start + 1, 1
    while 0 < depth < _MOST_HOPPED_DEPTH and (brace := text.find("}", end)) >= 0:
        opening = text.find("{", end, brace)
        end, depth = (opening + 1, depth + 1) if opening >= 0 else (brace + 1, depth - 1)
    body = text[start + 1 : end - 1]
    if depth or '"' in body:
        body = text[start + 1 : closing(source, start) - 1]
    if not body or body.isspace():
        raise source.failure("invalid-ir", "a function's body needs at least one block", start)
    return body, start + len(body) + 2


def _initializer(source: SourceText, start: int) -> tuple[str, int]:
    end = _constant_end(source, start)
    return squeeze(source.text[start:end]), end


def _target(source: SourceText, position: int) -> tuple[str, int]:
    """An alias's `, T @target`; before a cast or getelementptr the type may be missing."""
    comma = _skip_space(source.text, position)
    if not source.text.startswith(",", comma):
        raise source.expected("`,` and a target", comma)
    start = _skip_space(source.text, comma + 1)
    end = _constant_end(source, max(type_end(source.text, start), start))
    return squeeze(source.text[start:end]), end


def _type_end(source: SourceText, start: int) -> int:
    end = type_end(source.text, start)
    if end < 0:
        raise source.expected("a type", start)
    return end


def _constant_end(source: SourceText, start: int) -> int:
    if found := _WHOLE_CONSTANT.match(source.text, start):
        return found.end()
    if found := _BRACKETED_CONSTANT.match(source.text, start):
        return closing(source, found.end())
    raise source.expected("a constant", start)


def _skip_space(text: str, position: int) -> int:
    while text[position : position + 1].isspace():
        position += 1
    return position
