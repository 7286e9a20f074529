"""Carries out an `import` edge: asks the policy, writes down its verdicts, and copies.

PostgreSQL calls an extension's function by a name that starts with `pgextern.`. Such a name gets a
wrapper, which only calls the real function. The server gives the wrapper no attributes, so its
target CPU differs from its caller's and LLVM will not inline it. Here the wrapper keeps only the
attributes that say how a value is passed, which the server's own functions never have. With
`fixed_wrapper` it keeps them all, to show what the server would do if that were fixed.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from linkplan.ir.attributes import AttributeGroups
from linkplan.ir.grammar.symbols import parse_signature
from linkplan.ir.grammar.values import Attribute
from linkplan.ir.input_file import InputFile
from linkplan.ir.module import LINKONCE_LINKAGES, Symbol
from linkplan.ir.names import plain
from linkplan.ir.tables.attributes import OF_THE_CALLING_CONVENTION
from linkplan.journal.events import ImportVerdict
from linkplan.link.importing.member import MemberAnalysis
from linkplan.link.importing.policy import Candidate, PostgresPolicy
from linkplan.link.importing.search_path import SearchPath, callee_of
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
    by_member: dict[MemberAnalysis, list[Candidate]] = {}
    for candidate in policy.decide(declared, budget):
        linker.log.events += _verdicts(candidate, edge)
        if member := candidate.attempts[-1].member:
            by_member.setdefault(member, []).append(candidate)
    options = LinkOptions(
        linkage="available_externally", target_mismatch=target_mismatch, ctors="drop"
    )
    for member, candidates in by_member.items():
        targets = {each.name: callee_of(each.name).function for each in candidates}
        source = _with_wrappers(member.copyable, targets, is_fixed=fixed_wrapper)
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
        linker.import_definitions(
            source,
            list(linkonce),
            options._replace(linkage=None),
            edge,
            "an imported function uses it",
        )
    linker.import_definitions(source, list(names), options, edge, _REASON)


def _with_wrappers(source: InputFile, targets: Mapping[str, str], *, is_fixed: bool) -> InputFile:
    """`targets` has the function that each name means. Where the two differ, a wrapper is added."""
    targets = {name: target for name, target in targets.items() if name != target}
    if not targets:
        return source
    groups = AttributeGroups(source.attribute_groups)
    always_inline = groups.add(["alwaysinline"])
    wrappers = {
        name: _wrapper(name, source.symbols[target], always_inline, is_fixed=is_fixed)
        for name, target in targets.items()
    }
    return replace(source.with_symbols_added(wrappers), attribute_groups=groups.groups)


def _wrapper(name: str, function: Symbol, call_attributes: str, *, is_fixed: bool) -> Symbol:
    kept = _all if is_fixed else _of_the_convention
    signature = parse_signature(function)
    result = signature.type.parts[0].text
    head = " ".join([signature.convention, *kept(signature.result_attributes), result]).lstrip()
    parameters = ", ".join(
        " ".join([parameter.type.text, *kept(parameter.attributes), f"%argument{index}"])
        for index, parameter in enumerate(signature.parameters)
    )
    call = f"call {head} {function.name}({parameters}) {call_attributes}"
    lines = (
        [call, "ret void"] if result == "void" else [f"%result = {call}", f"ret {result} %result"]
    )
    body = "\nentry:\n" + "".join(f"  {line}\n" for line in lines)
    wrapper = Symbol(name, "function", function.origin, body, type=head, parameters=parameters)
    return wrapper._replace(attributes=function.attributes) if is_fixed else wrapper


def _all(attributes: Iterable[Attribute]) -> list[str]:
    return [attribute.text for attribute in attributes]


def _of_the_convention(attributes: Iterable[Attribute]) -> list[str]:
    by_name = {attribute.name: attribute.text for attribute in attributes}
    # With any of them, an `align` may count too.
    return [] if OF_THE_CALLING_CONVENTION.isdisjoint(by_name) else list(by_name.values())
