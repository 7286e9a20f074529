"""Carries out an `import` edge: asks the policy, writes down its verdicts, and copies."""

from collections.abc import Iterable, Sequence

from linkplan.ir.input_file import InputFile
from linkplan.ir.module import LINKONCE_LINKAGES
from linkplan.ir.names import plain
from linkplan.journal.events import ImportVerdict
from linkplan.link.importing.member import StudiedMember
from linkplan.link.importing.policy import Candidate, PostgresPolicy
from linkplan.link.importing.search_path import SearchPath, callee_of
from linkplan.link.importing.wrappers import with_wrappers
from linkplan.link.linker import Linker
from linkplan.link.options import LinkOptions, TargetMismatch
from linkplan.load.libraries import ModuleLibrary

_REASON = "it is small enough to import for inlining"


def import_definitions(
    linker: Linker,
    sources: Sequence[InputFile | ModuleLibrary],
    budget: int = 150,
    decay: float = 0.5,
    edge: int | None = None,
    target_mismatch: TargetMismatch = "error",
    *,
    fixed_wrapper: bool = False,
) -> None:
    """Gives the linker's destination small definitions of the functions that it declares."""
    declared = [s.name for s in linker.undefined() if s.kind == "function" and not s.is_reserved]
    policy = PostgresPolicy(SearchPath(linker.upgraded(sources)), decay, linker.defines)
    by_member: dict[StudiedMember, list[Candidate]] = {}
    for candidate in policy.decide(declared, budget):
        linker.log.events += _verdicts(candidate, edge)
        if member := candidate.attempts[-1].member:
            by_member.setdefault(member, []).append(candidate)
    options = LinkOptions(
        linkage="available_externally", target_mismatch=target_mismatch, ctors="drop"
    )
    for member, candidates in by_member.items():
        targets = {each.name: callee_of(each.name).function for each in candidates}
        source = with_wrappers(member.copyable, targets, is_fixed=fixed_wrapper)
        _copy(linker, source, candidates, options, edge)


def _verdicts(candidate: Candidate, edge: int | None) -> Iterable[ImportVerdict]:
    for attempt in candidate.attempts:
        yield ImportVerdict(
            plain(candidate.name),
            candidate.asked_by and plain(candidate.asked_by),
            attempt.source,
            edge,
            attempt.verdict,
            attempt.cost,
            candidate.limit,
            attempt.reason,
            attempt.cure,
        )


def _copy(
    linker: Linker,
    source: InputFile,
    imported: list[Candidate],
    options: LinkOptions,
    edge: int | None,
) -> None:
    functions = {candidate.name: callee_of(candidate.name).function for candidate in imported}
    names = dict.fromkeys([*functions.values(), *functions])
    # Nothing promises another copy of a linkonce definition, so it must stay a real one.
    linkonce: dict[str, None] = {}
    for name in (name for candidate in imported for name in candidate.attempts[-1].companions):
        symbol = source.symbols[name]
        if symbol.linkage in LINKONCE_LINKAGES and name not in names:
            linkonce[name] = None
        elif symbol.is_local or symbol.linkage == "weak_odr":
            names[name] = None
    if linkonce:
        linker.take(
            source,
            list(linkonce),
            options._replace(linkage=None),
            edge,
            "an imported function uses it",
        )
    linker.take(source, list(names), options, edge, _REASON)
