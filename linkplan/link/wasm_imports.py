"""WebAssembly says where a function is imported from in the attributes of its declaration.

A link keeps one declaration of each name, so all inputs that use the function must agree on them.
"""

from collections import defaultdict

from linkplan.diagnostics import Diagnostic, error
from linkplan.ir.attributes import attributes_of
from linkplan.ir.names import plain
from linkplan.link.destination import Destination, Entry, Input

_KEYS = ('"wasm-import-module"', '"wasm-import-name"')


def merge_wasm_imports(destination: Destination) -> None:
    """Keeps the declaration with the most import attributes. Two that disagree are an error."""
    importers: dict[Entry, list[Input]] = defaultdict(list)
    for input in destination.inputs:
        for name, entry in input.entries.items():
            if entry.symbol.is_declaration and _import_of(name, input):
                importers[entry].append(input)
    for entry, inputs in importers.items():
        name = entry.name
        if all(_import_of(name, each) == _import_of(name, entry.input) for each in inputs):
            continue
        users = [each for each in inputs if each.uses(name, entry)]
        if not users:
            continue
        best = max(users, key=lambda each: len(_import_of(name, each)))
        for other in users:
            if not _agrees(name, other, best):
                destination.errors.append(_conflict(name, best, other))
                break
        else:
            declaration = best.file.symbols[name]
            destination.replace(entry, declaration._replace(linkage=entry.symbol.linkage), best)


def _import_of(name: str, input: Input) -> dict[str, str]:
    """The import attributes of this input's declaration of `name`, by key."""
    symbol = input.file.symbols[name]
    if symbol.kind != "function" or not symbol.attributes or not symbol.is_declaration:
        return {}
    attributes = attributes_of(symbol, input.file)
    return {key: attributes[key].text for key in _KEYS if key in attributes}


def _agrees(name: str, input: Input, kept: Input) -> bool:
    module_key, name_key = _KEYS
    defaults = {module_key: f'{module_key}="env"', name_key: f'{name_key}="{plain(name)}"'}
    return _import_of(name, input).items() <= (defaults | _import_of(name, kept)).items()


def _conflict(name: str, first: Input, second: Input) -> Diagnostic:
    return error(
        "wasm-import-mismatch",
        f"`{plain(name)}` stands for two different WebAssembly imports",
        second.file.symbols[name].origin,
        notes=[
            f"{each.file.symbols[name].origin} has `{' '.join(_import_of(name, each).values())}`"
            for each in (first, second)
        ],
        help="give one of the functions another name, and keep its `import_name`",
    )
