"""A module's effective target settings, and where each came from."""

from collections.abc import Iterable

from linkplan.ir.attributes import attribute_list
from linkplan.ir.module import Module, Symbol
from linkplan.ir.names import plain, unquote
from linkplan.journal.events import Linked, Renamed, TargetSetting
from linkplan.journal.log import Log
from linkplan.target.processor import processor_in
from linkplan.target.sections import DATA_MARKER, FUNCTION_MARKER

Setting = tuple[str, str]  # its name and value


def record_settings(module: Module, log: Log) -> None:
    """Records the settings of a finished module that nothing in `log` accounts for yet."""
    recorded: dict[tuple[str, str], str] = {}  # values, by setting and symbol
    brought_by: dict[str, str] = {}
    for event in log.events:
        if isinstance(event, TargetSetting):
            recorded.update({(event.setting, name): event.value for name in event.symbols or [""]})
        elif isinstance(event, Linked) and event.edge is not None:
            brought_by[event.symbol] = event.source
        elif isinstance(event, Renamed) and event.old_name in brought_by:
            brought_by.setdefault(event.symbol, brought_by[event.old_name])

    for setting, escaped in (("triple", module.triple), ("datalayout", module.datalayout)):
        value = unquote(f'"{escaped}"')
        if value and recorded.get((setting, "")) != value:
            log.record(TargetSetting(setting, value, str(module.origin_of(setting))))
    defined = (symbol for symbol in module.symbols.values() if not symbol.is_declaration)
    for (setting, value), symbols in symbols_by_setting(module, defined).items():
        by_source: dict[str, list[str]] = {}
        for symbol in symbols:
            name = plain(symbol.name)
            if recorded.get((setting, name)) != value:
                source = f"`{brought_by[name]}`" if name in brought_by else symbol.origin.file
                by_source.setdefault(source, []).append(name)
        for source, names in by_source.items():
            log.record(TargetSetting(setting, value, source, tuple(names)))


def symbols_by_setting(module: Module, symbols: Iterable[Symbol]) -> dict[Setting, list[Symbol]]:
    by_attributes: dict[str, list[Setting]] = {}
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
