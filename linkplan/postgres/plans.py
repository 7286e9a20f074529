"""The plan that a `linkplan postgres` command line stands for."""

from collections.abc import Sequence
from pathlib import Path

from linkplan.diagnostics import Diagnostic, LinkplanError, did_you_mean, error
from linkplan.ir.names import spell
from linkplan.ir.text.writer import module_text
from linkplan.link.importing.search_path import external_name
from linkplan.plan.writing import literal
from linkplan.postgres.dumps import Dump
from linkplan.postgres.installation import Extension

Document = dict[str, object]

_UNDO_IMPORT = ["elim-avail-extern", "globaldce"]


def query_module(position: int) -> str:
    """A query has more than one module if it compiles some of its parts late."""
    return f"query-{position + 1}" if position else "query"


def for_dumps(dumps: Sequence[Dump], server: Path, *, optimize: bool) -> Document:
    modules: dict[str, Document] = {}
    edges = []
    for position, dump in enumerate(dumps):
        name = query_module(position)
        content: Document = (
            {"file": literal(dump.path)} if dump.path else {"ir": module_text(dump.module)}
        )
        if dump.imports:
            # The server's import is taken out and done again, for the sake of its reasons.
            modules[f"{name}-as-dumped"] = content | {"pipeline": list(_UNDO_IMPORT)}
            edges.append({"from": f"{name}-as-dumped", "to": name})
            content = {}
        modules[name] = content | ({"pipeline": ["postgres-optimize"]} if optimize else {})
        edges.append(_import_into(name))
    return _plan(server, modules, edges)


def for_extension(extension: Extension, required: Sequence[str]) -> Document:
    """A query that would call every function of the extension."""
    symbols = {name: external_name(extension.probin, name) for name in extension.functions}
    if unknown := [_no_function(name, extension) for name in required if name not in symbols]:
        raise LinkplanError(*unknown)
    declarations = "".join(f"declare void {spell('@', each)}()\n" for each in symbols.values())
    query = query_module(0)
    plan = _plan(extension.library, {query: {"ir": declarations}}, [_import_into(query)])
    expected = [{"module": query, "defines": [literal(symbols[name])]} for name in required]
    return plan | ({"expect": expected} if expected else {})


def _no_function(name: str, extension: Extension) -> Diagnostic:
    message = f"the bitcode of `{extension.probin}` has no function `{name}` for SQL to call"
    advice = did_you_mean(name, extension.functions) or "--require takes the names of C functions"
    return error("unknown-symbol", message, help=advice)


def _import_into(module: str) -> dict[str, str]:
    return {"kind": "import", "from": "server", "to": module, "policy": "postgres"}


def _plan(server: Path, modules: dict[str, Document], edges: list[dict[str, str]]) -> Document:
    libraries = {"server": {"dir": literal(server)}}
    return {
        "version": 1,
        "name": "postgres",
        "libraries": libraries,
        "modules": modules,
        "edges": edges,
    }
