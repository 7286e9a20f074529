"""The entries of `edges`, the names that they use, and what can be wrong with their graph."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import TypeVar

from linkplan.diagnostics import error
from linkplan.link.options import LinkOptions
from linkplan.patterns import wildcard_pattern
from linkplan.plan.inputs import InputFinder
from linkplan.plan.model import Edge, ImportOptions, Output
from linkplan.plan.nodes import Findings, YamlNode, chain, where

Options = TypeVar("Options", LinkOptions, ImportOptions)

_MOST_CYCLES = 5  # how many are reported; each takes another walk of the whole graph
_IMPORT_KEYS = tuple(field.replace("_", "-") for field in ImportOptions._fields)
_LINK_KEYS = tuple(
    field.replace("_", "-") for field in LinkOptions._fields if field != "target_mismatch"
)
# For a kind of edge: the keys that it does not take, and the help that says why.
_WRONG_KEYS = {
    "import": (_LINK_KEYS, "an import's `policy`, `budget` and `decay` choose what it takes"),
    "builtin": (
        (*_LINK_KEYS, *_IMPORT_KEYS, "target-mismatch"),
        "clang takes what each source needs, and makes it internal",
    ),
}


class Names:
    """The modules and libraries of a plan."""

    def __init__(self, plan: YamlNode) -> None:
        self.modules, self.libraries = plan.entries("modules"), plan.entries("libraries")
        self._all = {**self.modules, **self.libraries}
        self._findings = plan.findings
        for name in self.libraries.keys() & self.modules.keys():
            message = f"`{name}` is both a module and a library"
            self.libraries[name].label.error("duplicate-name", message)
        if nameless := self._all.get(""):
            nameless.label.error("invalid-value", "this name is empty")
        # An archive of a library and an embedded file need no module.
        outputs = plan.each("outputs")
        has_work = self.modules or any(self.libraries or one.child("embed") for one in outputs)
        # If a whole section was refused, an unknown name may be in it, and is not reported.
        sections = (plan.child("modules"), plan.child("libraries"))
        self._is_complete = bool(has_work) and all(s.value is not None for s in sections if s)
        if not has_work and not plan.damaged and not any(s and s.damaged for s in sections):
            if empty := plan.child("modules"):
                empty.error("invalid-value", "`modules` is empty")
            else:
                plan.error("missing-key", "a plan needs `modules`")

    def expand_patterns(
        self, names: YamlNode, *, but: str = "", is_enabled: bool = True
    ) -> YamlNode:
        """A list of names in which each `*` pattern is replaced by its matches, except `but`.

        The matches come in the order of declaration. `!PATTERN` takes earlier names out again.
        """
        items = names.as_list()
        if not any(map(self.is_pattern, items)):
            return names
        reported, chosen = len(self._findings.diagnostics), list[YamlNode]()
        for item in items:
            if not self.is_pattern(item):
                chosen.append(item)
                continue
            matches = wildcard_pattern(item.value.removeprefix("!")).match
            found = [name for name in self._all if name != but and matches(name)]
            item.add_to_size(len(found) + len(self._all) // 50)
            if item.value.startswith("!"):
                chosen = [one for one in chosen if not matches(one.value)]
                if "*" not in item.value:
                    self.source(item.holding(item.value[1:]))
                continue
            listed = {one.value for one in chosen}
            chosen += [item.holding(name) for name in found if name not in listed]
            if not found and is_enabled and self._is_complete and not item.damaged:
                message = f"no module or library matches `{item.value}`"
                advice = self._findings.suggest(item.value, self._all)
                item.error("no-match", message, help=advice)
        is_explained = names.damaged or len(self._findings.diagnostics) > reported
        if not chosen and is_enabled and self._is_complete and not is_explained:
            names.error("no-match", "this leaves no module or library")
        return names.holding(chosen)

    def is_pattern(self, item: YamlNode) -> bool:
        return item.value not in self._all and ("*" in item.value or item.value.startswith("!"))

    def source(self, node: YamlNode) -> str:
        return self._find(node, self._all, "module or library")

    def module(self, node: YamlNode | None) -> str:
        """The name that `node` gives, or "" if no module has that name."""
        if node is None or node.value is None:
            return ""
        if node.value in self.libraries and node.value not in self.modules and not node.damaged:
            message = f"`{node.value}` is a library, which only an edge or an archive can take"
            advice = "to link all of it, make it a module with `files`"
            node.error("library-as-module", message, help=advice)
            return ""
        return self._find(node, self.modules, "module")

    def _find(self, node: YamlNode, among: Mapping[str, YamlNode], kind: str) -> str:
        name: str = node.value
        if name in among:
            return name
        if self._is_complete and not node.damaged:
            advice = self._findings.suggest(name, among) or "declare it under `modules`"
            if "," in name or " " in name:
                advice = "several names are written as a list: `[a, b]`"
            node.error("unknown-name", f"there is no {kind} `{name}`", help=advice)
        return ""


def read_options(kind: type[Options], node: YamlNode) -> Options:
    """The options that `node` gives. The field `only_needed` is the key `only-needed`."""
    given = {field: node.get(field.replace("_", "-")) for field in kind._fields}
    return kind(**{field: value for field, value in given.items() if value is not None})


def read_edge(number: int, node: YamlNode, names: Names, inputs: InputFinder) -> Edge | None:
    """None for an edge that `when` disables, or whose `to` is no module.

    The patterns in its `from` are replaced in `node` too, where later checks look.
    """
    if written := node.child("from"):
        but, is_enabled = node.get("to", ""), node.get("when", True)
        node.value["from"] = names.expand_patterns(written, but=but, is_enabled=is_enabled)
    sources = tuple(filter(None, map(names.source, node.each("from"))))
    destination = names.module(node.child("to"))
    kind = node.get("kind", "clone-into")
    if not node.child("kind") or node.get("kind"):  # unless the schema has refused it
        _check_keys_for_kind(node, kind)
    if not node.get("when", True):
        return None
    if kind == "builtin":
        _check_builtin(node, names)
    options = read_options(LinkOptions, node)
    with node.findings.about(destination):
        if symbols := node.child("symbols"):
            options = options._replace(symbols=inputs.names(symbols))
        if undefined := node.child("undefined"):
            options = options._replace(undefined=inputs.names(undefined))
    if node.get("only-needed") is False and any(name in names.libraries for name in sources):
        message = "a library is always read only as needed"
        advice = "to link all of it, make it a module with `files`"
        node.value["only-needed"].error("conflicting-keys", message, help=advice)
    is_searched = options.only_needed or any(name not in names.modules for name in sources)
    if options.take == "members" and sources and not is_searched:
        message = "`take: members` chooses from a library, and this edge has none"
        advice = "add `only-needed: true` to treat each module of `from` as a member"
        node.value["take"].error("conflicting-keys", message, help=advice)
    importing = read_options(ImportOptions, node)
    edge = Edge(number, sources, destination, kind, options, importing, node.origin)
    return edge if destination else None


def _check_keys_for_kind(edge: YamlNode, kind: str) -> None:
    wrong, advice = _WRONG_KEYS.get(kind, (_IMPORT_KEYS, "add `kind: import`"))
    for key, child in edge.as_mapping().items():
        if key in wrong:
            message = f"`{key}` is not an option of an edge of kind `{kind}`"
            child.label.error("conflicting-keys", message, help=advice)


def _check_builtin(edge: YamlNode, names: Names) -> None:
    for source in edge.each("from"):
        if source.value in names.libraries:
            message = f"builtin bitcode is a module, and `{source.value}` is a library"
            source.error("library-as-module", message, help="make it a module with `files`")
    module = names.modules.get(edge.get("to"))
    if module and not (module.damaged or any(map(module.child, ("compile", "compile-commands")))):
        message = f"a `builtin` edge goes to clang, and `{edge.get('to')}` compiles nothing"
        advice = "for IR, use `only-needed: true` and `linkage: internal`"
        edge.value["to"].error("conflicting-keys", message, help=advice)


def cycles(uses: Mapping[str, Iterable[str]]) -> Iterator[list[str]]:
    """Finds cycles that share no name. In each, such as [a, b, a], a name is used by the next."""
    remaining = dict(uses)
    for _ in range(_MOST_CYCLES):
        try:
            return TopologicalSorter(remaining).prepare()
        except CycleError as cycle:
            remaining |= dict.fromkeys(cycle.args[1], ())
            yield cycle.args[1]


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
    """A `link` edge consumes its source, so no later edge and no output may read that."""
    used_up_by: dict[str, Edge] = {}

    def check(name: str, user: Edge | Output, module: str) -> None:
        if link := used_up_by.get(name):
            place = where(link.origin, user.origin)
            notes = [f"the edge {place} links it into `{link.destination}`"]
            advice = "make that edge `kind: clone-into`, which leaves its source available"
            message = f"`{name}` is used after a `link` edge has used it up"
            diagnostic = error("used-after-link", message, notes=notes, help=advice)
            with findings.about(module):
                findings.add(diagnostic, user.origin)

    for edge in edges:
        for source in edge.sources:
            check(source, edge, edge.destination)
            if edge.kind == "link" and source in names.modules:
                used_up_by.setdefault(source, edge)
    for output in outputs:
        for source in output.sources:
            check(source, output, source)
