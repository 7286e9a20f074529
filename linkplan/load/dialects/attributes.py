"""Function attributes that later LLVMs ignore, and module flags that they no longer act on.

LLVM upgrades each input as it reads it, while the input's own flags still say what its functions
need. That cannot be left to the reader of the output: the flags are merged by then, and most of
these upgrades are made only to bitcode. So wherever every LLVM understands the new form, an input
gets it whatever it is linked with.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace

from linkplan.ir.attributes import (
    AttributeGroups,
    AttributesByName,
    attributes_of,
    open_groups,
    spelled,
)
from linkplan.ir.grammar.attributes import parse_attributes
from linkplan.ir.grammar.values import Attribute
from linkplan.ir.input_file import InputFile
from linkplan.ir.module import Symbol
from linkplan.load.dialects.flags import (
    FUNCTION_PROTECTION_SINCE,
    PROTECTION_SWITCHES,
    SIGNING,
    protection_flags,
)

_PRAGMA_SECTION = '"implicit-section-name"'


def with_explicit_sections(module: InputFile) -> InputFile:
    """Until LLVM 19, `#pragma clang section text=...` gave functions an attribute."""

    def with_section(symbol: Symbol) -> Symbol:
        attributes = attributes_of(symbol, module)
        if symbol.kind != "function" or _PRAGMA_SECTION not in attributes:
            return symbol
        name = attributes[_PRAGMA_SECTION].string
        return symbol._replace(section=f'"{name}"' if name else "")

    def without_pragma(attributes: AttributesByName) -> Iterable[Attribute]:
        return (one for name, one in attributes.items() if name != _PRAGMA_SECTION)

    return _with_attributes(module.with_headers(with_section), without_pragma, declarations=True)


def with_protected_functions(module: InputFile, version: int) -> InputFile:
    """Arm's branch protection, moved from the module's flags to each function that it defines.

    Until LLVM 19 the flags were the default, and a function opted out with the value "false".
    Since then only a function's own attributes count, and they have no value.
    """
    enabled = {key for key, value in protection_flags(module).items() if value}
    has_values = version < FUNCTION_PROTECTION_SINCE
    defaults = [key + '="true"' * has_values for key in PROTECTION_SWITCHES if key in enabled]
    if SIGNING in enabled:
        scope = "all" if '"sign-return-address-all"' in enabled else "non-leaf"
        key = "b_key" if '"sign-return-address-with-bkey"' in enabled else "a_key"
        defaults += f'{SIGNING}="{scope}"', f'"sign-return-address-key"="{key}"'

    def protected(own: AttributesByName) -> Iterable[Attribute]:
        attributes = open_groups(parse_attributes(" ".join(defaults)), {}) | own
        if has_values:
            return attributes.values()
        for name in attributes.keys() & PROTECTION_SWITCHES:
            if attributes[name].string == "false":
                del attributes[name]
            else:
                attributes[name] = parse_attributes(name)[0]
        if SIGNING not in enabled and SIGNING in own and own[SIGNING].string == "none":
            del attributes[SIGNING]
            attributes.pop('"sign-return-address-key"', None)
        return attributes.values()

    return _with_attributes(module, protected, declarations=False)


def _with_attributes(
    module: InputFile,
    change: Callable[[AttributesByName], Iterable[Attribute]],
    *,
    declarations: bool,
) -> InputFile:
    """Changes the attributes of each function. Calls share the groups, so the old ones stay."""
    groups = AttributeGroups(module.attribute_groups)

    def changed(text: str) -> list[str]:
        attributes = change(open_groups(parse_attributes(text), module.attribute_groups))
        return [spelled(one, in_group=False) for one in attributes]

    new_groups = {name: groups.add(changed(name)) for name in ("", *module.attribute_groups)}

    def changed_header(symbol: Symbol) -> Symbol:
        if symbol.kind != "function" or (symbol.is_declaration and not declarations):
            return symbol
        if symbol.attributes in new_groups:
            return symbol._replace(attributes=new_groups[symbol.attributes])
        return symbol._replace(attributes=" ".join(changed(symbol.attributes)))

    return replace(module.with_headers(changed_header), attribute_groups=groups.groups)
