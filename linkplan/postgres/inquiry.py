"""One question of `linkplan postgres`, from its arguments to its answer.

A *scenario* is a server with the queries that it compiles. The first is the server as it is, and a
*what-if*, such as `--budget 300`, adds a second. Together they become one plan (`plans.py`), and
the journal of its run says what became of each function (`outcomes.py`).
"""

import os
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from linkplan.diagnostics import LinkplanError, Place, did_you_mean, error, failure
from linkplan.ir.module import Module
from linkplan.ir.names import plain
from linkplan.journal.events import ImportVerdict
from linkplan.journal.record import Journal, Run
from linkplan.link.importing.search_path import c_function, external_name
from linkplan.load.formats import read_input
from linkplan.load.indexes import index_file
from linkplan.load.libraries import library_files
from linkplan.load.modules import load_module
from linkplan.passes.inlining.remarks import CONFLICTING_WRAPPER
from linkplan.plan.loader import plan_from_mapping
from linkplan.postgres import dumps, plans
from linkplan.postgres.catalog import SqlFunction, by_symbol, initial_uses
from linkplan.postgres.dumps import Dump
from linkplan.postgres.installation import (
    Extension,
    Installation,
    default_installation,
    find_extension,
    fitting_installations,
    llvm_that_wrote,
    probin_of,
    wrong_bitcode,
)
from linkplan.postgres.outcomes import JitOutcome, JitOutcomes, outcomes_in
from linkplan.postgres.plans import QueryModule, Scenario
from linkplan.postgres.server import Server
from linkplan.run.executor import execute
from linkplan.run.options import RunOptions
from linkplan.toolchain.tools import Toolchain

_ONLY_IMPORTED = "importing alone gains nothing, so try --fixed-wrapper first"


class WhatIf(NamedTuple):
    """How a second scenario differs from the server as it is."""

    edge_options: Mapping[str, object]
    replaced: Sequence[tuple[str, Path]]  # members as the user named them
    against: Path | None


class Inquiry:
    """Call one of the `about_` methods, and then `answer`. Show `notes` even if either fails."""

    def __init__(self, bitcode: Path | None, what_if: WhatIf, *, optimize: bool) -> None:
        self._bitcode, self._what_if, self._level = bitcode, what_if, 3 if optimize else 0
        self.scenarios: list[Scenario] = []  # the server as it is, and any what-if
        self.queries: list[str] = [""]  # the text or the file of each; an audit is one query
        self.required: list[str] = []
        self.is_about_builtins = self.lacks_opt = False
        self.functions: dict[str, SqlFunction] = {}
        self.notes: list[str] = []

    def about_dumps(self, files: Sequence[tuple[Path, Path | None]]) -> None:
        read = [dumps.read_dump(*pair) for pair in files]
        if not self._level and (optimized := [each for each in read if each.level]):
            message = "the server optimised this module, so it does not go with --no-optimize"
            raise failure("wrong-dump", message, Place(list(optimized[0].files)[-1]))
        fitting = fitting_installations(self._bitcode, partial(dumps.why_not_from, read))
        if len({each.major for each in fitting}) > 1:
            message = "the dump does not show which of these servers wrote it"
            notes, advice = map(str, fitting), "name that server's folder with --bitcode"
            raise failure("wrong-bitcode", message, notes=notes, help=advice)
        self._make_scenarios(fitting[0])
        self.queries = [str(dump.path) for dump in read]
        self._add_dumps([[dump] for dump in read])

    def about_queries(self, queries: Sequence[str]) -> None:
        server = Server()
        installation = fitting_installations(self._bitcode, server.why_not_of, server.bitcode)[0]
        self._make_scenarios(installation)  # first, so that a failure leaves no dumps
        self.queries, self.functions = list(queries), by_symbol(server.uses, queries)
        names = [f"query {n}" if queries[1:] else "this query" for n in range(1, len(queries) + 1)]
        try:
            compiled = [
                server.dumps(query, name, optimize=bool(self._level))
                for query, name in zip(queries, names, strict=True)
            ]
        finally:
            self.notes += server.notes()
        idle = ", ".join(name for name, each in zip(names, compiled, strict=True) if not each)
        message = f"the server compiled nothing for {idle}"
        advice = "it compiles when it first evaluates an expression, so the query must find rows"
        if not any(compiled):
            raise failure("server-failed", message, help=advice)
        if idle:
            self.notes.append(f"{message}: {advice}")
        if why := dumps.why_not_from([dump for each in compiled for dump in each], installation):
            raise wrong_bitcode([f"{installation}: {why}"])
        self._add_dumps(compiled)

    def about_builtins(self, required: Sequence[str]) -> None:
        self._make_scenarios(default_installation(self._bitcode))
        for scenario in self.scenarios:
            functions = scenario.installation.builtins()
            scenario.modules = [QueryModule(1, plans.declaring(functions))]
        self._require(required, {name: name for name in functions}, "the server")
        self.is_about_builtins = True
        self.name_builtins()

    def about_extension(self, name: str, required: Sequence[str]) -> None:
        probin = probin_of(name, is_installed=not self._bitcode)
        installation, against = default_installation(self._bitcode), self._what_if.against
        other = Installation(against) if against else installation
        extensions = [find_extension(probin, each.bitcode) for each in (installation, other)]
        self._make_scenarios(installation, extensions)
        is_fixed = "fixed-wrapper" in self._what_if.edge_options
        for scenario, extension in zip(self.scenarios, extensions, strict=False):
            functions, sample = extension.functions(scenario.replaced)
            symbols = {function: external_name(probin, function) for function in functions}
            scenario.inlining, query = "never", plans.declaring(symbols.values())
            if is_fixed and sample:
                target = plans.target_attributes(scenario.installation.types or sample)
                scenario.inlining = "predicted"
                query = plans.calling(symbols.values(), sample, target)
            scenario.modules = [QueryModule(1, query, self._level)]
        self._require(required, symbols, f"the bitcode of `{probin}`")
        self.notes += extensions[0].notes
        if not is_fixed:
            why = f"because {CONFLICTING_WRAPPER}"
            self.notes.append(f"no change to an extension gets its functions inlined, {why}")

    def name_builtins(self) -> None:
        """Gives the server's own functions their names in SQL, if no running server has."""
        if not self.functions:
            for installation in dict.fromkeys(each.installation for each in self.scenarios):
                self.functions |= by_symbol(initial_uses(installation))

    def standing_alone(self) -> list[Scenario]:
        """The scenarios for a plan that will not have the server's optimised dumps."""
        return [
            replace(each, inlining="predicted" if _has_own_opt(each) else "unknown")
            if each.inlining == "seen"
            else each
            for each in self.scenarios
        ]

    def answer(self) -> tuple[Journal, list[dict[str, JitOutcomes]]]:
        """Runs the plan. Unless a module fails, each scenario gets the outcomes in its modules."""
        plan = plans.plan_of(self.scenarios, self.required)
        predicted = [
            n for s in self.scenarios if s.inlining == "predicted" for n in s.named_modules()
        ]
        plan["outputs"] = [{"module": name, "file": f"{name}.ll"} for name in predicted]
        with TemporaryDirectory(prefix="linkplan-") as folder:
            journal = execute(plan_from_mapping(plan), RunOptions(out_dir=Path(folder)))
            files = {file.stem: file.read_bytes() for file in Path(folder).glob("*.ll")}
        [run] = journal.runs
        run.outputs.clear()  # they were written only to be read back here
        optimized = {name: load_module(text, name, checked=False) for name, text in files.items()}
        if any(module.status != "built" for module in run.modules.values()):
            return journal, []
        return journal, [self._outcomes(each, run, optimized) for each in self.scenarios]

    def by_query(
        self, scenario: Scenario, outcomes: Mapping[str, JitOutcomes]
    ) -> list[JitOutcomes]:
        """For each query, every function's worst outcome in any of the query's modules."""
        queries: list[dict[str, JitOutcome]] = [{} for _ in self.queries]
        for name, module in scenario.named_modules().items():
            worst = queries[module.query - 1]
            for symbol, outcome in outcomes[name].items():
                if symbol not in worst or outcome.rank < worst[symbol].rank:
                    worst[symbol] = outcome
        return list(queries)

    def _make_scenarios(
        self, installation: Installation, extensions: Sequence[Extension] = ()
    ) -> None:
        """Makes the scenarios, without their queries. An audit has an extension for each side."""
        options, replaced, against = self._what_if
        library = extensions[0].library if extensions else installation.server
        self.scenarios = [Scenario(installation, library)]
        self.notes.append(f"the bitcode is that of {installation}")
        if any(self._what_if):
            other = Installation(against) if against else installation
            library = extensions[1].library if extensions else other.server
            folders = [library, other.bitcode, *(each.folder for each in extensions[1:])]
            members = {_member(name, folders): _readable(file, other) for name, file in replaced}
            if len(members) < len(replaced):
                raise failure("invalid-value", "--replace names one member twice")
            self.scenarios.append(
                Scenario(other, library, replaced=members, edge_options=options, suffix="-what-if")
            )
            if against:
                self.notes.append(f"and after the change, that of {other}")
        for index in dict.fromkeys(index_file(each.library) for each in self.scenarios):
            if not index.is_file():
                how = "a server would import nothing, but here the files are searched"
                self.notes.append(f"there is no {index}: {how}")

    def _add_dumps(self, queries: Sequence[Sequence[Dump]]) -> None:
        """Gives the scenarios the dumps of each query, and settles how inlining is to be known."""
        modules = [
            QueryModule(number, dump, self._level if dump.level is None else dump.level)
            for number, query in enumerate(queries, 1)
            for dump in query
        ]
        read = [dump for query in queries for dump in query]
        before, after = self.scenarios[0], self.scenarios[-1]
        needed = max(dump.module.version or 0 for dump in read)
        if not _compile_alike(before.installation, after.installation):
            why = "the other build would not compile a query to the same module"
            self.notes.append(f"only the imports are compared, because {why}")
            modules = [
                module._replace(content=plans.declaring(_declared(dump.before_import())))
                for module, dump in zip(modules, read, strict=True)
            ]
        elif before is after and all(dump.optimized for dump in read):
            before.inlining = "seen"
        elif any(version >= needed for version in _opt_versions()):
            before.inlining = after.inlining = "predicted"
        else:
            self.lacks_opt = True
            either = "give --optimized with each dump, or " * (before is after)
            self.notes.append(
                f"to learn what is inlined, {either}install the server's LLVM's `opt`"
            )
        before.modules = after.modules = modules
        for number, query in enumerate(self.queries if self.queries[1:] else (), 1):
            self.notes.append(f"query {number} is {textwrap.shorten(query, 300)}")

    def _require(self, names: Sequence[str], symbols: Mapping[str, str], owner: str) -> None:
        unknown = [
            error(
                "unknown-symbol",
                f"{owner} has no function `{name}` for SQL to call",
                help=did_you_mean(name, symbols) or "--require takes the names of C functions",
            )
            for name in names
            if name not in symbols
        ]
        if unknown:
            raise LinkplanError(*unknown)
        self.required = [symbols[name] for name in names]

    def _outcomes(
        self, scenario: Scenario, run: Run, predicted: Mapping[str, Module]
    ) -> dict[str, JitOutcomes]:
        """The outcomes in each module. What the server's dumps show goes into the journal too."""
        found: dict[str, JitOutcomes] = {}
        for name, (_, dump, level) in scenario.named_modules().items():
            record, optimized = run.modules[name], predicted.get(name)
            imports = [event for event in record.events if isinstance(event, ImportVerdict)]
            if isinstance(dump, Dump) and scenario is self.scenarios[0]:
                run.diagnostics += dumps.disagreements(dump, imports)
                if scenario.inlining == "seen" and (optimized := dump.optimized):
                    seen = dumps.inlining_seen(optimized, imports)
                    step = scenario.optimization(level)
                    record.events += dumps.with_llvms_reasons(dump, seen, step)
            found[name] = outcomes = outcomes_in(record, scenario.inlining, optimized)
            for symbol, outcome in outcomes.items():
                is_wrapped = c_function(symbol) != symbol
                if outcome.cure and is_wrapped and "fixed-wrapper" not in scenario.edge_options:
                    outcomes[symbol] = outcome._replace(cure=f"{outcome.cure}; {_ONLY_IMPORTED}")
            for symbol in dump.called_by_address if isinstance(dump, Dump) else ():
                function = self.functions.get(symbol)
                language = f"in {function.language}, not in C" if function else "not in C"
                outcomes[symbol] = JitOutcome(
                    False, False, f"it is {language}, so it has no bitcode"
                )
        return found


def _compile_alike(one: Installation, other: Installation) -> bool:
    """A query's module has its server's struct types, LLVM and CPU, so all must be equal."""
    targets = [plans.target_attributes(each.types) if each.types else [] for each in (one, other)]
    facts = [(one.major, other.major), (one.llvm, other.llvm), (targets[0], targets[1])]
    return not any(own and others and own != others for own, others in facts)


def _declared(module: Module) -> list[str]:
    functions = (each for each in module.symbols.values() if each.kind == "function")
    return [plain(each.name) for each in functions if each.is_declaration and not each.is_reserved]


def _opt_versions() -> list[int]:
    return [tool.version for tool in Toolchain.from_environment().installed("opt")]


def _has_own_opt(scenario: Scenario) -> bool:
    versions = _opt_versions()
    return scenario.installation.llvm in versions if scenario.installation.llvm else bool(versions)


def _member(name: str, folders: Sequence[Path]) -> str:
    """The path of a member from the library, which is the first folder.

    The user's `name` may be relative to any of the folders, or to the current one.
    """
    library, bitcode, *_ = folders
    files = (file for folder in sorted(bitcode.iterdir()) for file in library_files(folder))
    members = {os.path.relpath(file, bitcode): file for file in files}
    for path in (folder / name for folder in [*folders, Path()]):
        if found := members.get(os.path.relpath(path, bitcode)):
            return os.path.relpath(found, library)
    same_name = [member for member in members if Path(member).name == Path(name).name]
    advice = f"did you mean `{same_name[0]}`?" if same_name else did_you_mean(name, members)
    message = f"there is no member `{name}` to replace"
    raise failure("missing-file", message, Place(str(bitcode)), help=advice)


def _readable(file: Path, installation: Installation) -> Path:
    """`file`, provided that it is a module which this server's LLVM could read."""
    content = read_input(file)
    load_module(content, str(file))
    if (llvm := llvm_that_wrote(content, str(file)) or 0) > (installation.llvm or llvm):
        message = (
            f"LLVM {llvm} wrote this, and the server's LLVM {installation.llvm} cannot read it"
        )
        advice = f"compile it with clang {installation.llvm}"
        raise failure("wrong-bitcode", message, Place(str(file)), help=advice)
    return file
