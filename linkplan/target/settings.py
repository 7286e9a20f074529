"""A module's effective target settings, and where each came from."""

from collections.abc import Iterable

from linkplan.ir.attributes import attribute_list
from linkplan.ir.module import Symbol, TopLevel
from linkplan.ir.names import plain, unquote
from linkplan.journal.events import Linked, Log, Renamed, TargetSetting
from linkplan.target.features import processor_in
from linkplan.target.sections import DATA_MARKER, FUNCTION_MARKER

Setting = tuple[str, str]  # its name and value


def record_settings(module: TopLevel, log: Log, *, of_symbols: bool = True) -> None:
    """Records the settings of a finished module that nothing in `log` accounts for yet."""
    set_by: dict[tuple[Setting, str], str] = {}  # by symbol too, where "" is the module itself
    edge_sources: dict[str, str] = {}
    first_names: dict[str, str] = {}  # of the symbols that were renamed
    for event in log.events:
        if isinstance(event, TargetSetting):
            for name in event.symbols or [""]:
                set_by[(event.setting, event.value), name] = event.came_from
        elif isinstance(event, Linked) and event.edge is not None:
            edge_sources[event.symbol] = f"`{event.source}`"
        elif isinstance(event, Renamed):
            first_names[event.symbol] = first_names.get(event.old_name, event.old_name)

    def source_of(setting: Setting, name: str) -> str | None:
        """The edge's source that brought it, or who set it before the symbol was renamed."""
        first = first_names.get(name, name)
        return edge_sources.get(name) or set_by.get((setting, first)) or edge_sources.get(first)

    for key, escaped in (("triple", module.triple), ("datalayout", module.datalayout)):
        value = unquote(f'"{escaped}"')
        if value and ((key, value), "") not in set_by:
            log.record(TargetSetting(key, value, str(module.origin_of(key))))
    listed = module.symbols.values() if of_symbols else ()
    defined = (symbol for symbol in listed if not symbol.is_declaration)
    for setting, symbols in symbols_by_setting(module, defined).items():
        by_source: dict[str, list[str]] = {}
        for symbol in symbols:
            name = plain(symbol.name)
            if (setting, name) not in set_by:
                source = source_of(setting, name) or symbol.origin.file
                by_source.setdefault(source, []).append(name)
        for source, names in by_source.items():
            log.record(TargetSetting(*setting, source, tuple(names)))


def symbols_by_setting(module: TopLevel, symbols: Iterable[Symbol]) -> dict[Setting, list[Symbol]]:
    by_attributes: dict[str, list[Setting]] = {}  # thousands of symbols share a few groups
    found: dict[Setting, list[Symbol]] = {}
    for symbol in symbols:
        if symbol.attributes not in by_attributes:
            attributes = attribute_list(module.attribute_groups, symbol.attributes)
            by_attributes[symbol.attributes] = _settings_in(attributes)
        for setting in by_attributes[symbol.attributes]:
            found.setdefault(setting, []).append(symbol)
    return found


def _settings_in(attributes: list[str]) -> list[Setting]:
    processor = processor_in(attributes)
    values = {
        "target-cpu": processor.cpu,
        "tune-cpu": processor.tune_cpu,
        "target-features": ",".join(processor.features),
        "function-sections": "true" if FUNCTION_MARKER in attributes else "",
        "data-sections": "true" if DATA_MARKER in attributes else "",
    }
    return [(setting, value) for setting, value in values.items() if value]
