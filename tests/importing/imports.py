"""Runs one import edge for a test."""

from linkplan import import_into, parse_module


def imported(destination, *sources, **options):
    """The resulting module and each candidate's last verdict. Text stands for a module."""
    modules = [_source(source, f"lib{index}.ll") for index, source in enumerate(sources)]
    result = import_into(_source(destination, "query.ll"), *modules, **options)
    assert not result.warnings
    return result.module, {verdict.symbol: verdict for verdict in result.verdicts}


def _source(given, name):
    return parse_module(given, name) if isinstance(given, str) else given
