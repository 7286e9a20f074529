"""The function that stands behind a `pgextern.` name, and only calls the one that is meant.

The server gives it no attributes. So its target differs from its caller's, and LLVM will not
inline it. Here it keeps those that say how a value is passed, which the server's functions lack.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from linkplan.ir.contents.attributes import AttributeGroups
from linkplan.ir.grammar.symbols import parse_signature
from linkplan.ir.grammar.values import Attribute
from linkplan.ir.lazy import LazySymbols, outlines
from linkplan.ir.module import Module, Symbol
from linkplan.ir.tables.attributes import OF_THE_CALLING_CONVENTION


def with_wrappers(source: Module, targets: Mapping[str, str]) -> Module:
    """`targets` has each wrapper's name, and that of the function that it calls."""
    groups = AttributeGroups(source.attribute_groups)
    always_inline = groups.add(["alwaysinline"])
    wrappers = {
        name: _wrapper(name, source.symbols[target], always_inline)
        for name, target in targets.items()
    }
    symbols = LazySymbols(
        {**outlines(source.symbols), **outlines(wrappers)},
        lambda name: wrappers.get(name) or source.symbols[name],
    )
    return replace(source, symbols=symbols, attribute_groups=groups.groups)


def _wrapper(name: str, function: Symbol, call_attributes: str) -> Symbol:
    signature = parse_signature(function)
    result = signature.type.parts[0].text
    head = " ".join([signature.convention, *_kept(signature.result_attributes), result]).lstrip()
    parameters = ", ".join(
        " ".join([parameter.type.text, *_kept(parameter.attributes), f"%argument{index}"])
        for index, parameter in enumerate(signature.parameters)
    )
    call = f"call {head} {function.name}({parameters}) {call_attributes}"
    lines = (
        [call, "ret void"] if result == "void" else [f"%result = {call}", f"ret {result} %result"]
    )
    body = "\nentry:\n" + "".join(f"  {line}\n" for line in lines)
    return Symbol(name, "function", function.origin, body, type=head, parameters=parameters)


def _kept(attributes: Iterable[Attribute]) -> list[str]:
    by_name = {attribute.name: attribute.text for attribute in attributes}
    # With any of them, an `align` may count too.
    return [] if OF_THE_CALLING_CONVENTION.isdisjoint(by_name) else list(by_name.values())
