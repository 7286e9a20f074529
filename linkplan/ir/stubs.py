"""Lets a pass that changes only headers work on a Layout, whose bodies then stay in their inputs.

Such a pass looks at a body only for the names in it. So it is given a Module in which each body is
a stub, which is a number and then those names:

    define i32 @f() { %r = call i32 @g() #1 ... }      has the content      7 @g #1

The number finds the body again. If the pass renames `@g`, it does so in the stub too, and the body
is then filled in with the new name.
"""

from collections import ChainMap
from dataclasses import replace
from typing import cast

from linkplan.ir.layout import DeferredBody, Layout, without_unused_tables
from linkplan.ir.module import Module, Symbol
from linkplan.ir.template import Template
from linkplan.memo import Memo

_STUB = "\2"  # no module's text has it
_BETWEEN = "\n"  # a name may have become a cast, which has spaces


class Stubs:
    def __init__(self, layout: Layout) -> None:
        self._deferred_bodies: list[DeferredBody] = []
        self._sizes: Memo[str, int] = Memo(self._size)
        headers = layout.headers()
        symbols = {name: self._stubbed(each, layout) for name, each in headers.symbols.items()}
        self.module = replace(headers, symbols=symbols)

    def size(self, symbol: Symbol) -> int:
        """The length of a symbol's content as text. For a section, its size in bytes is close."""
        return self._sizes[symbol.body] if _is_stub(symbol) else len(symbol.body)

    def layout(self, changed: Module) -> Layout:
        """The layout that `changed` stands for, which is what the passes made of `self.module`."""
        stubbed = {name: symbol for name, symbol in changed.symbols.items() if _is_stub(symbol)}
        bodies = {name: self._deferred_body(symbol.body) for name, symbol in stubbed.items()}
        headers = {name: symbol.with_content("") for name, symbol in stubbed.items()}
        pruned = without_unused_tables(changed)
        return Layout.assemble(replace(pruned, symbols={**pruned.symbols, **headers}), bodies)

    def _stubbed(self, header: Symbol, layout: Layout) -> Symbol:
        if header.content != "":
            return header
        template, names, _ = body = layout.deferred_bodies[header.name]
        if isinstance(template, Template) and template.assembly:
            return layout.definition(header)  # assembly uses symbols without a reference
        number = f"{_STUB}{len(self._deferred_bodies)}"
        self._deferred_bodies.append(body)
        mentioned = map(names.__getitem__, template.references)
        stub = _BETWEEN.join([number, *mentioned, *template.assembly.splitlines()])
        return header.with_content(stub)

    def _deferred_body(self, stub: str) -> DeferredBody:
        number, *new_names = stub.split(_BETWEEN)
        template, names, _ = body = self._deferred_bodies[int(number[1:])]
        pairs = zip(template.references, new_names, strict=False)  # a section's assembly follows
        renamed = {old: new for old, new in pairs if new != names[old]}
        if not renamed:
            return body
        return body._replace(names=ChainMap(renamed, cast(dict[str, str], names)))

    def _size(self, stub: str) -> int:
        template, names, _ = self._deferred_body(stub)
        if isinstance(template, Template):
            return len(template.fill(names))
        return len(template.records)


def _is_stub(symbol: Symbol) -> bool:
    return symbol.body.startswith(_STUB)
