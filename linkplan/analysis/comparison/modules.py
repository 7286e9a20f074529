"""Compares two modules of one dialect: their settings, named metadata and symbols."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import Literal, NamedTuple

from linkplan.analysis.comparison.identities import Identities
from linkplan.analysis.comparison.lines import Edit, edits
from linkplan.analysis.comparison.listing import Line, comdat_of, listing
from linkplan.analysis.comparison.pairing import pair_symbols
from linkplan.analysis.comparison.parts import number_parts
from linkplan.analysis.comparison.side import Side
from linkplan.ir.body.reader import open_function
from linkplan.ir.edit import BLOCK_ADDRESS, rewrite_module
from linkplan.ir.metadata.flags import DEBUG_FLAGS, MODULE_FLAGS
from linkplan.ir.metadata.stripping import strip_debug
from linkplan.ir.metadata.table import node_text
from linkplan.ir.module import Module, Symbol
from linkplan.ir.names import plain
from linkplan.ir.scanning.references import symbol_references
from linkplan.ir.text.writer import symbol_text

# A linker reads these in order. Other named metadata is a set.
_ORDERED_LISTS = ("!llvm.linker.options", "!llvm.dependent-libraries")


class Difference(NamedTuple):
    change: Literal["added", "removed", "changed"]
    kind: str  # a symbol's, or "module" for a setting or named metadata
    name: str
    edits: tuple[Edit, ...] = ()


def differences(before: Module, after: Module, *, debug_info: bool = False) -> list[Difference]:
    if not debug_info:
        before, after = _without_debug_info(before), _without_debug_info(after)
    before, after = _with_blocks_by_position(before), _with_blocks_by_position(after)
    old, new = Side(before), Side(after)
    pairs, identities = pair_symbols(old, new), Identities(old, new)
    number_parts({side: _all_text(side.module) for side in (old, new)})
    found = list(_setting_differences(old, new, identities))
    found += [_whole("removed", s) for name, s in old.symbols.items() if name not in pairs]
    paired = set(pairs.values())
    found += [_whole("added", s) for name, s in new.symbols.items() if name not in paired]
    for name, was in old.symbols.items():
        now = new.symbols.get(pairs.get(name, ""))
        if now and (
            _meaning(old, was) != _meaning(new, now)
            or identities.clash(symbol_text(was), symbol_text(now))
        ):
            changes = tuple(edits(old, new, listing(before, was), listing(after, now), identities))
            found += [_whole("changed", now)._replace(edits=changes)] if changes else []
    return found


def _whole(change: Literal["added", "removed", "changed"], symbol: Symbol) -> Difference:
    kind = "declaration" if symbol.is_declaration else symbol.kind
    return Difference(change, kind, plain(symbol.name))


def _meaning(side: Side, symbol: Symbol) -> str:
    """A quick key: two symbols with the same one are equal, and need not be opened."""
    text = symbol_text(symbol._replace(comdat=""))
    return side.meaning(" ".join([text, *comdat_of(side.module, symbol)]))


def _all_text(module: Module) -> Iterator[str]:
    yield from map(symbol_text, module.symbols.values())
    for nodes in module.named_metadata.values():
        yield from (node_text(module.metadata, node) for node in nodes)


def _setting_differences(old: Side, new: Side, identities: Identities) -> Iterator[Difference]:
    before, after = _settings(old), _settings(new)
    for name in before | after:
        was, now = before.get(name, {}), after.get(name, {})
        gone = [Line(text) for key, text in was.items() if key not in now]
        come = [Line(text) for key, text in now.items() if key not in was]
        if changes := tuple(edits(old, new, gone, come, identities)):
            yield Difference("changed", "module", name, changes)


def _settings(side: Side) -> dict[str, dict[str, str]]:
    """What belongs to no symbol, as sets of lines, each under its meaning."""
    module = side.module
    used = {name for each in module.symbols.values() for name in symbol_references(each, "@")}
    unused = [name for name in module.symbols if name not in used and name not in side.symbols]
    settings = {
        "target triple": [f'"{module.triple}"'],
        "target datalayout": [f'"{module.datalayout}"'],
        "asm": [" ".join(f'"{line}"' for line in module.asm)] if module.asm else [],
        "unused constants": list(map(side.definition, unused)),
    }
    for name, nodes in module.named_metadata.items():
        texts = [node_text(module.metadata, node) for node in nodes]
        settings[name] = [", ".join(texts)] if texts and name in _ORDERED_LISTS else texts
    return {name: {side.meaning(line): line for line in lines} for name, lines in settings.items()}


def _with_blocks_by_position(module: Module) -> Module:
    """Labels may differ, so `blockaddress(@f, %loop)` becomes `blockaddress(@f, %block.3)`."""
    if not any("blockaddress" in symbol.body for symbol in module.symbols.values()):
        return module

    @cache
    def positions(function: str) -> dict[str, int]:
        symbol = module.symbols[function]
        is_defined = symbol.kind == "function" and not symbol.is_declaration
        return (
            {label: n for n, label in enumerate(open_function(symbol).blocks)} if is_defined else {}
        )

    def respelled(found: re.Match[str]) -> str:
        position = positions(found[1]).get(found[2]) if found[1] else None
        return found[0] if position is None else f"blockaddress({found[1]}, %block.{position})"

    return rewrite_module(
        module, lambda text: BLOCK_ADDRESS.sub(respelled, text) if "blockaddress" in text else text
    )


def _without_debug_info(module: Module) -> Module:
    """Stripping leaves flags and declarations behind, which a build without -g lacks."""
    module = strip_debug(module)
    flags = tuple(
        flag
        for flag in module.named_metadata.get(MODULE_FLAGS, ())
        if not any(key in node_text(module.metadata, flag) for key in DEBUG_FLAGS)
    )
    return replace(
        module,
        # Decoded here, once, since every body is read several times.
        symbols={
            name: symbol if symbol.is_declaration else symbol._replace(content=symbol.body)
            for name, symbol in module.symbols.items()
            if not name.startswith("@llvm.dbg.")
        },
        named_metadata={**module.named_metadata, MODULE_FLAGS: flags},
    )
