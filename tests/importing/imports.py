"""Runs one import edge for a test."""

from linkplan.journal.events import ImportVerdict
from linkplan.journal.log import Log
from linkplan.link.importing.edge import import_definitions
from linkplan.link.linker import Linker
from linkplan.load.modules import load_module


def imported(destination, *sources, **options):
    """The resulting module and each candidate's last verdict. Text stands for a module."""
    log = Log()
    linker = Linker(_source(destination, "query.ll"), log)
    modules = [_source(source, f"lib{index}.ll") for index, source in enumerate(sources)]
    import_definitions(linker, modules, **options)
    assert log.warnings == []
    return linker.finish(), {e.symbol: e for e in log.events if isinstance(e, ImportVerdict)}


def _source(given, name):
    return load_module(given.encode(), name) if isinstance(given, str) else given
