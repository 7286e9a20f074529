"""WebAssembly says where a function is imported from in the attributes of its declaration.

A link keeps one declaration of each name, so all inputs that use the function must agree on them.
"""

from collections import defaultdict

from linkplan.diagnostics import Diagnostic, error
from linkplan.ir.contents.attributes import attributes_of
from linkplan.ir.names import plain
from linkplan.link.destination import Arrival, Destination, Entry

_KEYS = ('"wasm-import-module"', '"wasm-import-name"')


def settle_wasm_imports(destination: Destination) -> None:
    """Keeps the declaration that says most, and refuses two that contradict each other."""
    importers: dict[Entry, list[Arrival]] = defaultdict(list)
    for arrival in destination.arrivals:
        for name, entry in arrival.entries.items():
            if entry.symbol.is_declaration and _import_of(name, arrival):
                importers[entry].append(arrival)
    for entry, arrivals in importers.items():
        name = entry.name
        if all(_import_of(name, each) == _import_of(name, entry.arrival) for each in arrivals):
            continue
        users = [each for each in arrivals if each.uses(name, entry)]
        if not users:
            continue
        best = max(users, key=lambda each: len(_import_of(name, each)))
        for other in users:
            if not _agrees(name, other, best):
                destination.errors.append(_conflict(name, best, other))
                break
        else:
            declaration = best.module.symbols[name]
            destination.replace(entry, declaration._replace(linkage=entry.symbol.linkage), best)


def _import_of(name: str, arrival: Arrival) -> dict[str, str]:
    """The attributes that this input's declaration has, by key."""
    symbol = arrival.module.symbols[name]
    if symbol.kind != "function" or not symbol.attributes or not symbol.is_declaration:
        return {}
    attributes = attributes_of(symbol, arrival.module)
    return {key: attributes[key].text for key in _KEYS if key in attributes}


def _agrees(name: str, arrival: Arrival, kept: Arrival) -> bool:
    module_key, name_key = _KEYS
    defaults = {module_key: f'{module_key}="env"', name_key: f'{name_key}="{plain(name)}"'}
    return _import_of(name, arrival).items() <= (defaults | _import_of(name, kept)).items()


def _conflict(name: str, first: Arrival, second: Arrival) -> Diagnostic:
    return error(
        "wasm-import-mismatch",
        f"`{plain(name)}` stands for two different WebAssembly imports",
        second.module.symbols[name].origin,
        notes=[
            f"{each.module.symbols[name].origin} has `{' '.join(_import_of(name, each).values())}`"
            for each in (first, second)
        ],
        help="give one of the functions another name, and keep its `import_name`",
    )
