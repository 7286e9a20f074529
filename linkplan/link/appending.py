"""Appending arrays, such as `llvm.global_ctors`: the result has the elements of both sides."""

from linkplan.diagnostics import error, warning
from linkplan.ir.constants import (
    STRUCTOR_ARRAYS,
    array_elements,
    element_type,
    pointee,
    struct_fields,
)
from linkplan.ir.module import Symbol
from linkplan.ir.names import plain, shown, stem
from linkplan.ir.scanning.references import references
from linkplan.link.destination import Destination, Entry, Input

_MUST_AGREE = {
    "linkage": "linkage",
    "constant": "constness",
    "alignment": "alignment",
    "visibility": "visibility",
    "unnamed_addr": "unnamed_addr",
    "section": "section",
    "address_space": "address space",
}


def associated_symbol(array: Symbol, element: str) -> str | None:
    """The third field of a constructor or destructor, which runs only if that symbol comes in."""
    fields = struct_fields(element) if array.name in STRUCTOR_ARRAYS else []
    return pointee(fields[2]) if len(fields) == 3 else None


def append(destination: Destination, input: Input, array: Symbol, elements: list[str]) -> Entry:
    """Adds these elements of the source's array to the destination's array of that name."""
    input.structs.map_structs(references(array.type, "§"))
    entry = destination.find(array)
    if entry is None:
        entry = destination.add(array, input)
    elif entry.symbol.is_declaration:
        destination.replace(entry, array, input)
    elif difference := _difference(entry, input, array):
        destination.errors.append(
            error(
                "appending-mismatch",
                f"the two arrays called `{plain(array.name)}` cannot be appended: {difference}",
                array.origin,
                notes=[f"first in {entry.symbol.origin}, again in {array.origin}"],
            )
        )
        return entry
    elif entry.elements is None:
        own = [element for _, element in current_elements(entry)]
        _note_constructors(destination, entry.input, array, own)
    if entry.elements is None:
        entry.elements = []
    entry.elements += [(input, element) for element in elements]
    _note_constructors(destination, input, array, elements)
    return entry


def current_elements(array: Entry) -> list[tuple[Input, str]]:
    """The array's elements so far. The destination's own array is split only when first asked."""
    if array.elements is None:
        array.elements = [(array.input, element) for element in array_elements(array.symbol)]
    return array.elements


def _difference(entry: Entry, input: Input, array: Symbol) -> str:
    for field, word in _MUST_AGREE.items():
        if (getattr(entry.symbol, field) or None) != (getattr(array, field) or None):
            return f"they differ in {word}"
    first = entry.input.structs.in_destination(element_type(entry.symbol))
    second = input.structs.in_destination(element_type(array))
    return "" if first == second else f"one holds `{shown(first)}`, the other `{shown(second)}`"


def _note_constructors(
    destination: Destination, input: Input, array: Symbol, elements: list[str]
) -> None:
    """Warns of a function that is listed again because its source arrived by a second path."""
    if array.name not in STRUCTOR_ARRAYS:
        return
    functions = [input.file.symbols[name] for name in map(pointee, elements) if name]
    listed = {(array.name, f.origin, stem(f.name)): f for f in functions if not f.is_declaration}
    for key, function in listed.items():
        if key in destination.constructors:
            destination.log.warn(
                warning(
                    "duplicate-constructor",
                    f"`{plain(function.name)}` will run twice, from `{plain(array.name)}`",
                    function.origin,
                    notes=[f"its module arrives a second time through `{input.file.name}`"],
                    help="link the module by one path only, or add `ctors: drop` to an edge",
                )
            )
    destination.constructors.update(listed)
