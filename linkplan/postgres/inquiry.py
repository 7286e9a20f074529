"""One question of `linkplan postgres`: the plan that answers it, and how to read its journal."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from linkplan.journal.events import ImportVerdict
from linkplan.journal.record import Run
from linkplan.load.indexes import index_file
from linkplan.passes.inlining.remarks import CONFLICTING_WRAPPER
from linkplan.postgres import plans
from linkplan.postgres.dumps import (
    Dump,
    disagreements,
    inlining_seen,
    read_dump,
    with_llvms_reasons,
)
from linkplan.postgres.installation import bitcode_folder, find_extension, server_library
from linkplan.postgres.rows import Row, merged, rows_of
from linkplan.postgres.server import SqlFunction, ask_server
from linkplan.toolchain.tools import Toolchain

_BEHIND_A_WRAPPER = "still called: its wrapper has conflicting attributes"


@dataclass
class Inquiry:
    plan: plans.Document
    dumps: Sequence[Dump] = ()  # none for an extension's audit
    is_optimized: bool = False  # by the plan, or by the server
    functions: Mapping[str, SqlFunction] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def complete(self, run: Run) -> None:
        """Adds to the journal what the server's own dumps show."""
        for position, dump in enumerate(self.dumps):
            module = run.modules[plans.query_module(position)]
            imports = [event for event in module.events if isinstance(event, ImportVerdict)]
            run.diagnostics += disagreements(dump, imports)
            if dump.optimized:
                module.events += with_llvms_reasons(dump, inlining_seen(dump.optimized, imports))

    def rows(self, run: Run) -> list[Row]:
        modules = run.modules.values()
        rows = [row for each in modules for row in rows_of(each, is_optimized=self.is_optimized)]
        if not self.dumps:
            rows = [
                row._replace(inlined=False, reason=row.reason or _BEHIND_A_WRAPPER) for row in rows
            ]
        for symbol in (name for dump in self.dumps for name in dump.called_by_address):
            function = self.functions.get(symbol)
            language = f"in {function.language}, not in C" if function else "not in C"
            rows.append(Row(symbol, False, False, f"it is {language}, so it has no bitcode"))
        return merged(rows)

    def sql_names(self) -> dict[str, str]:
        return {symbol: _briefly(function.uses) for symbol, function in self.functions.items()}


def about_dump(path: Path, optimized: Path | None, bitcode: Path | None) -> Inquiry:
    server = server_library(bitcode_folder(bitcode))
    dump = read_dump(path, optimized)
    tools = [] if optimized else Toolchain.from_environment().installed("opt")
    has_opt = any(tool.version >= (dump.module.version or 0) for tool in tools)
    is_optimized = has_opt or bool(optimized)
    notes = _notes_on(server)
    if not is_optimized:
        notes.append(
            f"to learn what is inlined, give --optimized {path.stem}.optimized.bc, "
            "or install the `opt` of the server's LLVM"
        )
    return Inquiry(
        plans.for_dumps([dump], server, optimize=has_opt), [dump], is_optimized, {}, notes
    )


def about_query(query: str, bitcode: Path | None, *, stands_alone: bool) -> Inquiry:
    """With `stands_alone`, the plan repeats the optimisation: it will not have the server's."""
    server = server_library(bitcode_folder(bitcode))  # first, so that a failure leaves no dumps
    dumps, functions, notes = ask_server(query)
    plan = plans.for_dumps(dumps, server, optimize=stands_alone)
    return Inquiry(plan, dumps, True, functions, _notes_on(server) + notes)


def about_extension(name: str, required: Sequence[str], bitcode: Path | None) -> Inquiry:
    extension = find_extension(name, bitcode)
    note = f"no change to an extension gets its functions inlined, because {CONFLICTING_WRAPPER}"
    notes = [*_notes_on(extension.library), *extension.notes, note]
    return Inquiry(plans.for_extension(extension, required), notes=notes)


def _briefly(uses: Sequence[str]) -> str:
    return uses[0] + (f" (+{len(uses) - 1})" if uses[1:] else "")


def _notes_on(server: Path) -> list[str]:
    index = index_file(server)
    lacking = f"there is no {index}: a server would import nothing, but here the files are searched"
    return [] if index.is_file() else [lacking]
