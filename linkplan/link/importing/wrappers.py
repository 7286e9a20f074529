"""The function that stands behind a `pgextern.` name, and only calls the one that is meant.

The server gives it no attributes. So its target differs from its caller's, and LLVM will not
inline it. Here it keeps those that say how a value is passed, which the server's functions lack.
A fixed wrapper, which is only a what-if, has all the attributes of its function.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from linkplan.ir.attributes import AttributeGroups
from linkplan.ir.grammar.symbols import parse_signature
from linkplan.ir.grammar.values import Attribute
from linkplan.ir.input_file import InputFile
from linkplan.ir.module import Symbol
from linkplan.ir.tables.attributes import OF_THE_CALLING_CONVENTION


def with_wrappers(source: InputFile, targets: Mapping[str, str], *, is_fixed: bool) -> InputFile:
    """`targets` has the function that each name means. Where the two differ, a wrapper is added."""
    targets = {name: target for name, target in targets.items() if name != target}
    if not targets:
        return source
    groups = AttributeGroups(source.attribute_groups)
    always_inline = groups.add(["alwaysinline"])
    wrappers = {
        name: _wrapper(name, source.symbols[target], always_inline, is_fixed=is_fixed)
        for name, target in targets.items()
    }
    return replace(source.with_symbols_added(wrappers), attribute_groups=groups.groups)


def _wrapper(name: str, function: Symbol, call_attributes: str, *, is_fixed: bool) -> Symbol:
    kept = _all if is_fixed else _of_the_convention
    signature = parse_signature(function)
    result = signature.type.parts[0].text
    head = " ".join([signature.convention, *kept(signature.result_attributes), result]).lstrip()
    parameters = ", ".join(
        " ".join([parameter.type.text, *kept(parameter.attributes), f"%argument{index}"])
        for index, parameter in enumerate(signature.parameters)
    )
    call = f"call {head} {function.name}({parameters}) {call_attributes}"
    lines = (
        [call, "ret void"] if result == "void" else [f"%result = {call}", f"ret {result} %result"]
    )
    body = "\nentry:\n" + "".join(f"  {line}\n" for line in lines)
    wrapper = Symbol(name, "function", function.origin, body, type=head, parameters=parameters)
    return wrapper._replace(attributes=function.attributes) if is_fixed else wrapper


def _all(attributes: Iterable[Attribute]) -> list[str]:
    return [attribute.text for attribute in attributes]


def _of_the_convention(attributes: Iterable[Attribute]) -> list[str]:
    by_name = {attribute.name: attribute.text for attribute in attributes}
    # With any of them, an `align` may count too.
    return [] if OF_THE_CALLING_CONVENTION.isdisjoint(by_name) else list(by_name.values())
