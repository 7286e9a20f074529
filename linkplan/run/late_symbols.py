"""Late symbols: those that an object needs although its IR never names them.

The code generator adds calls of its own, such as to `memcpy` or `__udivti3`. No link can see those,
so it may leave out or drop their definitions. There is a warning if the plan had a definition, or
if its `allow-undefined` lacks the name.
"""

import re
from collections.abc import Callable, Iterable, Iterator

from linkplan.diagnostics import Diagnostic, warning
from linkplan.ir.module import LOCAL_LINKAGES, Module
from linkplan.ir.names import label_prefix, object_name, spell
from linkplan.journal.events import Dropped, LinkageChanged, Linked
from linkplan.journal.record import ModuleRecord, Run
from linkplan.load.libraries import ModuleLibrary as Library
from linkplan.patterns import NamePatterns
from linkplan.plan.model import Origin, Output, Plan

_FROM_THE_LINKER = (
    r"_GLOBAL_OFFSET_TABLE_|\.TOC\.|_gp_disp|__gnu_local_gp|_TLS_MODULE_BASE_|_+ImageBase"
    r"|__(?:stack_pointer|indirect_function_table|(?:memory|table|tls)_base|tls_(?:size|align))"
)


def late_symbols(module: Module, symbols: Iterable[str]) -> Iterator[str]:
    """The `symbols` of the module's object that its IR never names, spelled as in IR."""
    prefix = label_prefix(module.datalayout, module.triple)
    named = {object_name(name, prefix) for name in module.symbols}
    for symbol in symbols:
        bare = _undecorated(symbol, prefix)
        is_named = named & {symbol, bare, prefix + bare, symbol.removeprefix("__imp_")}
        if not is_named and not re.fullmatch(_FROM_THE_LINKER, symbol):
            yield bare.removeprefix(prefix)


def _undecorated(symbol: str, prefix: str) -> str:
    """Without Windows' decorations for imports and calling conventions.

    Those are as in `__imp__f`, `_f@8`, `@f@8` and `f@@8`.
    """
    name = symbol.removeprefix("__imp_")
    return (prefix + name[1:] if name.startswith("@") else name).partition("@")[0]


def late_symbol_warnings(
    names: Iterable[str], output: Output, plan: Plan, run: Run, library: Callable[[str], Library]
) -> Iterator[Diagnostic]:
    """`library` opens one of the plan's by name."""
    for name in names:
        message = f"{output.file} needs `{name}`, which the IR of `{output.module}` never names"
        if had := next(_definitions(name, output.module, plan, run, library), None):
            cure = f"take it with `only-needed: true, symbols: [{name}]`, and let no pass drop it"
            yield warning("late-symbol", message, notes=[had], help=cure)
        elif refusals := list(_refusals(name, output.module, plan)):
            cure = f"link a definition with `symbols: [{name}]`, or allow it"
            yield warning("late-symbol", message, notes=refusals, help=cure)


def _definitions(
    name: str, module: str, plan: Plan, run: Run, library: Callable[[str], Library]
) -> Iterator[str]:
    """Describes each place where a definition was dropped or not taken, the nearest first."""
    reached = [module]
    for destination in reached:
        if dropped := _dropped_definition(name, run.modules[destination]):
            yield f"`{destination}` had it from {dropped.origin}, and lost it: {dropped.reason}"
        for edge in plan.edges:
            if edge.destination != destination or edge.kind == "import":
                continue
            for source in edge.sources:
                if source in plan.libraries:
                    origins = library(source).definers(spell("@", name))
                else:
                    origins = _origins(name, run.modules[source])
                    reached += [source] * (source not in reached)
                way = f"the edge{_at(edge.origin)}"
                yield from (f"`{source}` defines it in {at}, but {way} left it" for at in origins)


def _origins(name: str, module: ModuleRecord) -> list[str]:
    return [
        symbol.origin
        for symbol in module.symbols
        if symbol.name == name and symbol.defined and symbol.linkage not in LOCAL_LINKAGES
    ]


def _dropped_definition(name: str, module: ModuleRecord) -> Dropped | None:
    """Declarations are dropped too, but only a definition is linked or changes its linkage."""
    was_defined = False
    for event in module.events:
        if isinstance(event, Linked | LinkageChanged) and event.symbol == name:
            was_defined = True
        elif was_defined and isinstance(event, Dropped) and event.symbol == name:
            return event
    return None


def _refusals(name: str, module: str, plan: Plan) -> Iterator[str]:
    for claim in plan.expectations:
        is_relevant = claim.kind == "allow-undefined" and claim.module == module
        if is_relevant and name not in NamePatterns(claim.names):
            yield f"`allow-undefined`{_at(claim.origin)} lacks it"


def _at(origin: Origin) -> str:
    return f" at {origin.place._replace(column=0)}" if origin.place else ""
