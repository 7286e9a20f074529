"""Blocks whose address is taken, which text outside their function can mention.

`blockaddress(@f, %7)` would go stale when `@f` is numbered afresh. So before any function changes,
such blocks get names, in their function and wherever they are mentioned.
"""

import re
from dataclasses import replace

from linkplan.ir.body.errors import blaming, malformed
from linkplan.ir.body.function import Function
from linkplan.ir.body.reader import open_function
from linkplan.ir.body.writer import close_function
from linkplan.ir.module import Module, Symbol
from linkplan.ir.names import is_numbered
from linkplan.ir.scanning.references import rewrite_symbol
from linkplan.ir.scanning.syntax import BLOCK_ADDRESS


def pin_blocks(module: Module) -> tuple[Module, dict[str, frozenset[str]]]:
    """Names the blocks whose address is taken. Gives the module, and those labels by function."""
    users = [symbol for symbol in module.symbols.values() if _takes_address(symbol)]
    nodes = {name: text for name, text in module.metadata.items() if "blockaddress" in text}
    texts = [*(text for user in users for text in user.texts()), *nodes.values()]
    labels: dict[str, dict[str, str]] = {}  # for each function, its old labels and their new ones
    for function, label in BLOCK_ADDRESS.findall(" ".join(texts)):
        if function in module.symbols and module.symbols[function].kind == "function":
            labels.setdefault(function, {})[label] = label
    numbered = [
        name
        for name in labels
        if any(map(is_numbered, labels[name])) and not module.symbols[name].is_declaration
    ]
    if numbered:
        symbols = dict(module.symbols)
        for name in numbered:
            function = open_function(symbols[name])
            _name_blocks(function, labels[name])
            symbols[name] = close_function(function)
        for user in users:
            symbols[user.name] = rewrite_symbol(symbols[user.name], lambda t: _relabel(t, labels))
        nodes = {name: _relabel(text, labels) for name, text in nodes.items()}
        module = replace(module, symbols=symbols, metadata={**module.metadata, **nodes})
    return module, {name: frozenset(pinned.values()) for name, pinned in labels.items()}


def _takes_address(symbol: Symbol) -> bool:
    return "blockaddress" in symbol.body or "blockaddress" in symbol.extras


def _name_blocks(function: Function, labels: dict[str, str]) -> None:
    """Names the numbered blocks among the keys of `labels`, and notes the names there."""
    for label in filter(is_numbered, labels):
        if label not in function.blocks:
            with blaming(function.symbol):
                raise malformed(label, "is in a `blockaddress`, but is no block")
        labels[label] = function.blocks[label].label = function.fresh_name("%address.taken")
    function.blocks = {block.label: block for block in function.blocks.values()}
    function.replace_uses(labels)


def _relabel(text: str, labels: dict[str, dict[str, str]]) -> str:
    def relabelled(found: re.Match[str]) -> str:
        if found[1] not in labels:
            return found[0]
        return f"blockaddress({found[1]}, {labels[found[1]][found[2]]})"

    return BLOCK_ADDRESS.sub(relabelled, text)
