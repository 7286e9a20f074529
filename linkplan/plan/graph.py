"""The edges of a plan, and what can be wrong with the graph that they make."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

from linkplan.diagnostics import error
from linkplan.link.options import LinkOptions
from linkplan.plan.cycles import chain, cycles
from linkplan.plan.inputs import Inputs
from linkplan.plan.model import Edge, ImportOptions, Output
from linkplan.plan.nodes import Findings, Node

_IMPORT_KEYS = ("policy", "budget", "decay")
_LINK_KEYS = ("symbols", "only-needed", "take", "linkage", "duplicates", "ctors")
_UNFIT_KEYS = {
    "import": (_LINK_KEYS, "an import's `policy`, `budget` and `decay` choose what it takes"),
    "builtin": (
        (*_LINK_KEYS, *_IMPORT_KEYS, "target-mismatch"),
        "clang takes what each source needs, and makes it internal",
    ),
}


class Names:
    """The modules and libraries of a plan."""

    def __init__(self, plan: Node, findings: Findings) -> None:
        self.modules: Mapping[str, Node] = plan.get("modules", {})
        self.libraries: Mapping[str, Node] = plan.get("libraries", {})
        self._all = {**self.modules, **self.libraries}
        self._findings = findings
        # If a whole section was refused, its names are unknown through no fault of their users.
        sections = (plan.child("modules"), plan.child("libraries"))
        self._is_complete = bool(self.modules) and all(s.value is not None for s in sections if s)
        for name in self.libraries.keys() & self.modules.keys():
            message = f"`{name}` is both a module and a library"
            findings.add(error("duplicate-name", message), self.libraries[name].label)
        if nameless := self._all.get(""):
            findings.add(error("invalid-value", "this name is empty"), nameless.label)

    def source(self, node: Node) -> str:
        return self._find(node, self._all, "module or library")

    def module(self, node: Node | None) -> str:
        """The name that `node` gives; empty if that is no module's."""
        if node is None or node.value is None:
            return ""
        if node.value in self.libraries and node.value not in self.modules and not node.damaged:
            message = f"`{node.value}` is a library, which can only be an edge's `from`"
            advice = "to link all of it, make it a module with `files`"
            self._findings.add(error("library-as-module", message, help=advice), node)
            return ""
        return self._find(node, self.modules, "module")

    def _find(self, node: Node, among: Mapping[str, Node], kind: str) -> str:
        name: str = node.value
        if name in among:
            return name
        if self._is_complete and not node.damaged:
            advice = self._findings.suggest(name, among) or "declare it under `modules`"
            if "," in name or " " in name:
                advice = "several names are written as a list: `[a, b]`"
            message = f"there is no {kind} `{name}`"
            self._findings.add(error("unknown-name", message, help=advice), node)
        return ""


def read_edge(
    number: int, node: Node, names: Names, inputs: Inputs, findings: Findings
) -> Edge | None:
    """None for an edge that `when` disables, or whose `to` is no module."""
    sources = tuple(filter(None, map(names.source, node.each("from"))))
    destination = names.module(node.child("to"))
    kind = node.get("kind", "clone-into")
    if "kind" not in node.as_mapping() or node.get("kind"):
        _check_fit(node, kind, findings)
    if not node.get("when", True):
        return None
    if kind == "builtin":
        _check_builtin(node, names, findings)
    symbols = node.child("symbols")
    with findings.about(destination):
        options = LinkOptions(
            symbols=inputs.names(symbols) if symbols else None,
            only_needed=node.get("only-needed", False),
            linkage=node.get("linkage"),
            duplicates=node.get("duplicates", "error"),
            target_mismatch=node.get("target-mismatch", "error"),
            ctors=node.get("ctors", "keep"),
            take=node.get("take", "symbols"),
        )
    if node.get("only-needed") is False and any(name in names.libraries for name in sources):
        message = "a library is always read only as needed"
        advice = "to link all of it, make it a module with `files`"
        findings.add(error("conflicting-keys", message, help=advice), node.value["only-needed"])
    is_searched = options.only_needed or any(name not in names.modules for name in sources)
    if options.take == "members" and sources and not is_searched:
        message = "`take: members` chooses from a library, and this edge has none"
        advice = "add `only-needed: true` to treat each module of `from` as a member"
        findings.add(error("conflicting-keys", message, help=advice), node.value["take"])
    given = {key: node.get(key) for key in _IMPORT_KEYS if node.get(key) is not None}
    importing = ImportOptions(**given)
    edge = Edge(number, sources, destination, kind, options, importing, findings.origin(node))
    return edge if destination else None


def _check_fit(edge: Node, kind: str, findings: Findings) -> None:
    unfit, advice = _UNFIT_KEYS.get(kind, (_IMPORT_KEYS, "add `kind: import`"))
    for key, child in edge.as_mapping().items():
        if key in unfit:
            message = f"`{key}` is not an option of an edge of kind `{kind}`"
            findings.add(error("conflicting-keys", message, help=advice), child.label)


def _check_builtin(edge: Node, names: Names, findings: Findings) -> None:
    for source in edge.each("from"):
        if source.value in names.libraries:
            message = f"builtin bitcode is a module, and `{source.value}` is a library"
            advice = "make it a module with `files`"
            findings.add(error("library-as-module", message, help=advice), source)
    module = names.modules.get(edge.get("to"))
    if module and not (
        module.damaged or module.child("compile") or module.child("compile-commands")
    ):
        message = f"a `builtin` edge goes to clang, and `{edge.get('to')}` compiles nothing"
        advice = "for IR, use `only-needed: true` and `linkage: internal`"
        findings.add(error("conflicting-keys", message, help=advice), edge.value["to"])


def check_acyclic(edges: Sequence[Edge], findings: Findings) -> None:
    sources: dict[str, list[str]] = {}
    for edge in edges:
        sources.setdefault(edge.destination, []).extend(edge.sources)
    for names in cycles(sources):
        following = dict(pairwise(names))
        closing = next(
            edge
            for edge in reversed(edges)
            if any(following.get(source) == edge.destination for source in edge.sources)
        )
        advice = "an edge carries its source's final value; link both into a third, empty module"
        message = f"the edges form a cycle: {chain(names)}"
        findings.add(error("cycle", message, help=advice), closing.origin)


def check_used_up(
    edges: Sequence[Edge], outputs: Iterable[Output], names: Names, findings: Findings
) -> None:
    used_up_by: dict[str, Edge] = {}

    def check(name: str, user: Edge | Output, module: str) -> None:
        if link := used_up_by.get(name):
            line = link.origin.place.line if link.origin.place else 0
            notes = [f"the edge on line {line} links it into `{link.destination}`"]
            advice = "make that edge `kind: clone-into`, which leaves its source available"
            message = f"`{name}` is used after a `link` edge has used it up"
            with findings.about(module):
                findings.add(
                    error("used-after-link", message, notes=notes, help=advice), user.origin
                )

    for edge in edges:
        for source in edge.sources:
            check(source, edge, edge.destination)
            if edge.kind == "link" and source in names.modules:
                used_up_by.setdefault(source, edge)
    for output in outputs:
        check(output.module, output, output.module)


def unused_here(plan: Node) -> set[str]:
    """The modules and libraries that have uses, all of which `when` has disabled."""
    live_uses = Counter[str]()
    sources_of: dict[str, list[str]] = {}
    for edge in plan.each("edges"):
        is_enabled = edge.get("when", True)
        for source in edge.texts("from"):
            live_uses[source] += bool(is_enabled)
        if is_enabled:
            sources_of.setdefault(edge.get("to"), []).extend(edge.texts("from"))
    users = [*plan.each("outputs"), *plan.each("expect")]
    # An expected diagnostic that names no module may come from any destination.
    keeps_destinations = any(one.get("when", True) and not one.get("module") for one in users)
    for user in users:
        is_enabled = user.get("when", True)
        if user.get("module") and (is_enabled or not keeps_destinations):
            live_uses[user.get("module")] += bool(is_enabled)

    unused = [name for name, count in live_uses.items() if not count]
    for name in unused:  # which grows: what only an unused module takes from is unused too
        for source in sources_of.get(name, ()):
            live_uses[source] -= 1
            if not live_uses[source]:
                unused.append(source)
    return set(unused) - {""}
