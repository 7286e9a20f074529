"""Carries out an `import` edge: asks the policy, writes down its verdicts, and copies."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from linkplan.ir.attributes import AttributeGroups
from linkplan.ir.edit import without_parameter_name
from linkplan.ir.module import LINKONCE_LINKAGES, Module, Symbol
from linkplan.ir.names import plain
from linkplan.ir.syntax import split_commas
from linkplan.ir.types import split_type, type_start
from linkplan.journal.events import ImportVerdict
from linkplan.link.importing.member import StudiedMember
from linkplan.link.importing.policy import Candidate, PostgresPolicy
from linkplan.link.importing.search_path import SearchPath, target_of
from linkplan.link.linker import Linker
from linkplan.link.options import Library, LinkOptions, TargetMismatch

_REASON = "it is small enough to import for inlining"
_CHANGES_PASSING = re.compile(
    r"\b(?:byref|byval|inalloca|inreg|nest|preallocated|signext|sret|swift\w+|zeroext|\w*cc\d*)\b"
)


def import_definitions(
    linker: Linker,
    sources: Sequence[Module | Library],
    budget: int = 150,
    decay: float = 0.5,
    edge: int | None = None,
    target_mismatch: TargetMismatch = "error",
) -> None:
    """Gives the linker's destination small definitions of the functions that it declares."""
    declared = [s.name for s in linker.undefined() if s.kind == "function" and not s.is_reserved]
    policy = PostgresPolicy(SearchPath(sources), decay, linker.defines)
    by_member: dict[StudiedMember, list[Candidate]] = {}
    for candidate in policy.decide(declared, budget):
        linker.log.events += _verdicts(candidate, edge)
        if member := candidate.attempts[-1].member:
            by_member.setdefault(member, []).append(candidate)
    options = LinkOptions(
        linkage="available_externally", target_mismatch=target_mismatch, ctors="drop"
    )
    for member, candidates in by_member.items():
        _copy(linker, member.copyable, candidates, options, edge)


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
    source: Module,
    imported: list[Candidate],
    options: LinkOptions,
    edge: int | None,
) -> None:
    functions = {candidate.name: target_of(candidate.name).function for candidate in imported}
    source = _with_wrappers(source, {name: to for name, to in functions.items() if name != to})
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


def _with_wrappers(source: Module, targets: dict[str, str]) -> Module:
    if not targets:
        return source
    groups = AttributeGroups(source.attribute_groups)
    always_inline = groups.add(["alwaysinline"])
    wrappers = {
        name: _wrapper(name, source.symbols[target], always_inline)
        for name, target in targets.items()
    }
    return replace(source, symbols={**source.symbols, **wrappers}, attribute_groups=groups.groups)


def _wrapper(name: str, function: Symbol, call_attributes: str) -> Symbol:
    """A function that only calls `function`.

    The server gives it no attributes, so its target differs from its caller's, and LLVM will not
    inline it. Only a signature that says how values are passed, as none of the server's does, is
    kept whole.
    """
    result = head = function.type[type_start(function.type) :]
    written = split_commas(function.parameters)
    if _CHANGES_PASSING.search(f"{function.type} {function.parameters}"):
        head, types = function.type, [without_parameter_name(each) for each in written]
    else:
        types = [split_type(each)[0] for each in written]
    parameters = ", ".join(f"{type} %argument{index}" for index, type in enumerate(types))
    call = f"call {head} {function.name}({parameters}) {call_attributes}"
    lines = (
        [call, "ret void"] if result == "void" else [f"%result = {call}", f"ret {result} %result"]
    )
    return Symbol(
        name,
        "function",
        function.origin,
        content="\nentry:\n" + "".join(f"  {line}\n" for line in lines),
        type=head,
        parameters=parameters,
    )
