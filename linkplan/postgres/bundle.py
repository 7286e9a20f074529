"""A reproduction for a bug report: a plan that expects today's verdicts, with all that it reads."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from linkplan.diagnostics import Place, failure
from linkplan.ir.names import plain, spell
from linkplan.journal.events import ImportVerdict
from linkplan.journal.record import Run
from linkplan.link.importing.search_path import callee_of
from linkplan.load.formats import read_input
from linkplan.load.indexes import INDEX_SUFFIX, Indexes
from linkplan.load.libraries import library_files
from linkplan.plan.writing import literal, plan_yaml
from linkplan.postgres.dumps import BY_ADDRESS, Dump
from linkplan.postgres.installation import VERSION_MEMBER
from linkplan.postgres.outcomes import JitOutcomes
from linkplan.postgres.plans import Document, Scenario, plan_of

PLAN_FILE = "postgres.plan.yaml"


def check_is_free(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        message = "a bundle needs a folder of its own, and this is not an empty one"
        raise failure("cannot-write", message, Place(str(folder)), help="name a new folder")


def bundle_files(
    scenarios: Sequence[Scenario], outcomes: Sequence[Mapping[str, JitOutcomes]], run: Run
) -> dict[Path, bytes]:
    """Each file's content, by its path in the bundle. It holds no path of this machine."""
    files: dict[Path, bytes] = {}
    moved = []
    for scenario in scenarios:
        is_first = scenario.installation is scenarios[0].installation
        library = Path("bitcode" if is_first else "other-bitcode", scenario.library.name)
        for file in _files_read(scenario, run):
            path = os.path.normpath(library / os.path.relpath(file, scenario.library))
            files[Path(path)] = read_input(file)
        replaced = {}
        for member, file in scenario.replaced.items():
            path = os.path.normpath(Path("replacements", library.name, member))
            replaced[member] = Path(path).with_suffix(file.suffix)
            files[replaced[member]] = read_input(file)
        modules = [
            module._replace(content=_moved(module.content, name, files))
            for name, module in replace(scenario, suffix="").named_modules().items()
        ]
        moved.append(replace(scenario, library=library, replaced=replaced, modules=modules))
    plan = {"version": 1, "description": _description(scenarios)} | plan_of(moved)
    # With another `opt`, the claims about inlining would not be about this server.
    llvms = {each.installation.llvm for each in scenarios if each.inlining == "predicted"}
    is_approximate = any(found.code == "optimizer-differs" for found in run.diagnostics)
    if len(llvms) == 1 and (llvm := llvms.pop()) and not is_approximate:
        plan["llvm"] = llvm
    plan["expect"] = [
        {"module": name, **claims}
        for scenario, by_module in zip(scenarios, outcomes, strict=True)
        for name, own in by_module.items()
        if (claims := _claims(own, with_inlining=scenario.inlining == "predicted"))
    ]
    return files | {Path(PLAN_FILE): plan_yaml(plan).encode()}


def _moved(content: Dump | str, name: str, files: dict[Path, bytes]) -> Dump | str:
    """Adds a dump's files to `files`, and gives the dump that is read from there."""
    if isinstance(content, str):
        return content
    stem, suffix = f"dumps/{name}", ".bc" if content.llvm else ".ll"
    paths = Path(stem + suffix), Path(f"{stem}.optimized{suffix}")
    files.update(zip(paths, content.files.values(), strict=False))
    return content._replace(path=paths[0])


def _files_read(scenario: Scenario, run: Run) -> list[Path]:
    """The indexes that the imports searched, and the members that hold a candidate."""
    library = scenario.library
    events = (event for name in scenario.named_modules() for event in run.modules[name].events)
    verdicts = [event for event in events if isinstance(event, ImportVerdict)]
    files = {Path(each.source) for each in verdicts if each.source}
    files -= set(scenario.replaced.values())
    files |= {library / member for member in (VERSION_MEMBER, *scenario.replaced)}
    callees = [callee_of(spell("@", each.symbol)) for each in verdicts]
    indexes = Indexes(str(library), library.absolute())
    for folder in {library.name, *(each.extension for each in callees if each.extension)}:
        if index := indexes.of(folder):
            listed = (found for each in callees for found in index.summaries(plain(each.function)))
            paths = {folder + INDEX_SUFFIX, *(summary.module for summary in listed)}
            files |= {library.parent / path for path in paths}
    root = os.path.abspath(library.parent)  # noqa: PTH100 (it must not follow links)
    existing = {Path(os.path.abspath(file)) for file in files if file.is_file()}  # noqa: PTH100
    inside = sorted(file for file in existing if file.is_relative_to(root))
    if not any(file.is_relative_to(Path(root, library.name)) for file in inside):
        inside += library_files(library)[:1]  # a library may not be empty
    return inside


def _claims(outcomes: JitOutcomes, *, with_inlining: bool) -> Document:
    claims: Document = {key: [] for key in ("imported", "not-imported", "inlined", "not-inlined")}
    for symbol, outcome in sorted(outcomes.items()):
        if not symbol.startswith(BY_ADDRESS):
            claims["imported" if outcome.imported else "not-imported"].append(literal(symbol))
            if outcome.imported and with_inlining:
                claims["inlined" if outcome.inlined else "not-inlined"].append(literal(symbol))
    return {key: names for key, names in claims.items() if names}


def _description(scenarios: Sequence[Scenario]) -> str:
    releases = (f"PostgreSQL {each.installation.release}".strip() for each in scenarios)
    return f"What the JIT of {' and '.join(dict.fromkeys(releases))} imports and inlines."
