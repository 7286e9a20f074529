"""The modules that `jit_dump_bitcode` writes: one after the import, and one after optimising."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from linkplan.api import PipelineStep, run_passes
from linkplan.diagnostics import Diagnostic, LinkplanError, Place, failure, warning
from linkplan.ir.module import Module
from linkplan.ir.names import plain
from linkplan.ir.types import parse_type
from linkplan.journal.events import ImportVerdict, InlineVerdict
from linkplan.link.importing.search_path import c_function
from linkplan.load.formats import read_input
from linkplan.load.modules import load_module
from linkplan.passes.inlining.remarks import CONFLICTING_WRAPPER, remaining_calls
from linkplan.postgres.installation import Installation, llvm_that_wrote, text_if_any

BY_ADDRESS = "pgoidextern."  # and an oid: a function that is not in C, so has no symbol
UNDO_IMPORT = ("elim-avail-extern", "globaldce")

_OPTIMIZED = ".optimized.bc"
_EXPRESSION = "@evalexpr_"
_EXTERNAL = ("@pgextern.", '@"pgextern.')
_GONE = "the server's optimised module no longer calls it"
_KEPT = "LLVM left the call in the server's optimised module, which does not say why"
_UNOPTIMIZED = "the server did not optimise this module, and LLVM left the call without saying why"


class Dump(NamedTuple):
    module: Module
    optimized: Module | None
    llvm: int | None  # that wrote it; None for text
    files: dict[str, bytes]  # the one or two that it was read from, by name
    path: Path | None = None  # None if it came through psql

    @classmethod
    def of(cls, files: dict[str, bytes], path: Path | None = None) -> "Dump":
        modules = [load_module(content, name) for name, content in files.items()]
        name, content = next(iter(files.items()))
        optimized = modules[1] if modules[1:] else None
        return cls(modules[0], optimized, llvm_that_wrote(content, name), files, path)

    @property
    def level(self) -> int | None:
        """The server's optimisation level, if the optimised dump is here."""
        if self.optimized is None:
            return None
        return 3 if _went_through_o3(self.optimized) else 0

    def before_import(self) -> Module:
        return run_passes(self.module, UNDO_IMPORT).module if self.imports else self.module

    @property
    def imports(self) -> set[str]:
        """What the server had imported already. Nothing, if it ran with inlining off."""
        symbols = self.module.symbols.values()
        return {plain(each.name) for each in symbols if each.linkage == "available_externally"}

    @property
    def called_by_address(self) -> list[str]:
        return [name for name in map(plain, self.module.symbols) if name.startswith(BY_ADDRESS)]


def paired(names: Sequence[str]) -> dict[str, str | None]:
    """Each `X.bc` with its `X.optimized.bc`, if that is among the names too."""
    pairs = {name: name.removesuffix(".bc") + _OPTIMIZED for name in names}
    seconds = set(pairs.values()) & set(names)
    return {k: v if v in seconds else None for k, v in pairs.items() if k not in seconds}


def read_dump(path: Path, optimized: Path | None) -> Dump:
    files = {str(path): read_input(path)}
    dump = Dump.of(files, path)
    if optimized:
        files[str(optimized)] = content = read_input(optimized)
        dump = dump._replace(optimized=load_module(content, str(optimized)))
    if path.name.endswith(_OPTIMIZED) or _went_through_o3(dump.module):
        raise failure(
            "wrong-dump",
            "this dump is already optimised, so it no longer shows what the query calls",
            Place(str(path)),
            help="give the query's PID.N.bc first, and this one as --optimized",
        )
    if dump.optimized and not _are_of_one_query(dump, dump.optimized):
        message = f"this is not of the same query as {path}"
        advice = "the two files of one module have the same two numbers"
        raise failure("wrong-dump", message, Place(str(optimized)), help=advice)
    return dump


def why_not_from(dumps: Sequence[Dump], installation: Installation) -> str:
    """The evidence that another server wrote one of the dumps, or "" if there is none."""
    own = installation.types.types if installation.types else {}
    for module, _, llvm, _, path in dumps:
        if llvm and installation.llvm and llvm != installation.llvm:
            return f"{module.name} was written by LLVM {llvm}"
        major = text_if_any(path.with_name("PG_VERSION")).strip() if path else ""
        if major and installation.major and major != installation.major:
            return f"{module.name} is in the data folder of a PostgreSQL {major}"
        for struct, fields in module.types.items():
            # Numbered and anonymous structs are named by the order in which LLVM met them.
            is_shared = struct in own and struct.count(".") == 1 and struct != "§struct.anon"
            if is_shared and "opaque" not in (fields, own[struct]):
                theirs, ours = (len(parse_type(each).parts) for each in (fields, own[struct]))
                if theirs != ours:
                    where = f"in {module.name}, and {ours} here"
                    return f"`{plain(struct)}` has {theirs} fields {where}"
    return ""


def _went_through_o3(module: Module) -> bool:
    """The server gives its expressions no `local_unnamed_addr`, and only -O3 adds it."""
    return any(module.symbols[name].unnamed_addr for name in _named(module, _EXPRESSION))


def _are_of_one_query(dump: Dump, optimized: Module) -> bool:
    """Optimising keeps every expression, and adds no extension's function and no `__func__`."""
    never_added = [*_EXTERNAL, "@__func__."] if dump.imports else _EXTERNAL
    return _named(optimized, _EXPRESSION) == _named(dump.module, _EXPRESSION) and (
        _named(optimized, *never_added) <= _named(dump.module, *never_added)
    )


def _named(module: Module, *prefixes: str) -> set[str]:
    return {name for name in module.symbols if name.startswith(prefixes)}


def inlining_seen(optimized: Module, imports: Sequence[ImportVerdict]) -> list[InlineVerdict]:
    """What became of each import, as the server's own result shows it."""
    askers = {each.symbol: each.asked_by for each in imports if each.verdict == "imported"}
    remaining = remaining_calls(optimized)
    _check_is_after_inlining(optimized, {name for _, name in remaining if askers.get(name) == ""})
    statics = {plain(name) for name, symbol in optimized.symbols.items() if symbol.is_local}
    copied = askers.keys() | {name for name in statics if not name.startswith("deform_")}
    calls = [call for call in remaining if call[1] in copied]
    kept = _KEPT if _went_through_o3(optimized) else _UNOPTIMIZED
    verdicts = [
        InlineVerdict(
            caller, name, False, kept if c_function(name) == name else CONFLICTING_WRAPPER
        )
        for caller, name in calls
    ]
    # An import was inlined if no call of it is left, and whatever asked for it was inlined too.
    # The query itself asks under the name "".
    called, inlined = {name for _, name in calls}, {""}
    while found := [n for n, by in askers.items() if by in inlined and n not in called | inlined]:
        inlined.update(found)
        verdicts += [
            InlineVerdict(askers[name] or "the query", name, True, _GONE) for name in found
        ]
    return verdicts


def with_llvms_reasons(
    dump: Dump, seen: list[InlineVerdict], step: PipelineStep
) -> list[InlineVerdict]:
    """Adds what no dump shows, if the `opt` of the server's LLVM is installed.

    That is why a call stayed, and where other calls of the same function were inlined.
    """
    if not any(each.reason in (_KEPT, _UNOPTIMIZED) for each in seen):
        return seen
    try:
        repeated = run_passes(dump.module, step)
    except LinkplanError:
        return seen
    if repeated.warnings:  # it was another optimiser
        return seen
    ours = [each for each in repeated.decisions if isinstance(each, InlineVerdict)]
    refusals = {(each.caller, each.callee): each for each in ours if not each.inlined}
    called = {each.callee for each in seen if not each.inlined}
    elsewhere = [each for each in ours if each.inlined and each.callee in called]
    return [refusals.get((each.caller, each.callee), each) for each in seen] + elsewhere


def disagreements(dump: Dump, imports: Sequence[ImportVerdict]) -> Iterator[Diagnostic]:
    """A warning, if the dump shows that the server imported other functions than we do."""
    theirs = dump.imports
    ours = {each.symbol: each.verdict == "imported" for each in imports if not each.asked_by}
    differing = [name for name, imported in ours.items() if imported != (name in theirs)]
    if differing and (theirs or not dump.path):
        yield warning(
            "bitcode-differs",
            "the server's import differs from what the bitcode here gives",
            notes=[f"it {'left out' if ours[n] else 'imported'} `{n}`" for n in differing],
            help="name a copy of that server's own bitcode with --bitcode",
        )


def _check_is_after_inlining(optimized: Module, still_called: set[str]) -> None:
    """`still_called` are those of the query's own callees that should have been imported.

    The server starts with a module `pg` that has no named metadata. Any import brings some.
    """
    is_bare = optimized.source_filename == "pg" and not optimized.named_metadata
    if is_bare and any(c_function(name) == name for name in still_called):
        raise failure(
            "wrong-dump",
            "the server wrote this with inlining off, so it cannot show what is inlined",
            Place(optimized.name),
            help="dump it again with jit_inline_above_cost and jit_optimize_above_cost set to 0",
        )
