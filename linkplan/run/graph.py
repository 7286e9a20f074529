"""A plan's modules as nodes, each with a key for all that goes into it.

Keys are known before any module is built. Combinations of the matrix that arrive at one key share
the node, so their common work is done once.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from graphlib import TopologicalSorter

from linkplan.diagnostics import Diagnostic
from linkplan.plan.model import Edge, File, ModulePlan, Plan
from linkplan.run.cache import key_of
from linkplan.run.facts import Facts
from linkplan.run.inputs import Gathered, Inputs
from linkplan.run.job import LibraryHandle
from linkplan.run.steps import Ingredients
from linkplan.run.tools import Tools
from linkplan.run.value import Value
from linkplan.toolchain.tools import Toolchain

_MAX_SIZE = 1 << 32  # sizes add up along every path, and there can be exponentially many


@dataclass(eq=False)
class Node:
    plan: ModulePlan
    label: str
    key: str
    ingredients: Ingredients
    content: Gathered
    edges: list[tuple[Edge, list["Node | LibraryHandle"]]]
    toolchain: Toolchain
    is_lazy: bool  # only parts of it are ever used, so its bodies stay undecoded
    size: int  # of its text, roughly
    is_wanted: bool = False  # an output or a check needs its value
    value: Value | None = None
    facts: Facts | None = None  # None until it is built, and if it never is
    value_key: str = ""  # comes with the facts: it also covers the libraries that they name
    has_failed: bool = False
    sources: list["Node"] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        every = (source for _, sources in self.edges for source in sources)
        self.sources = list(dict.fromkeys(each for each in every if isinstance(each, Node)))

    @property
    def is_plain(self) -> bool:
        """Its value is just its content."""
        return self.content.is_whole and _changes_nothing(self.plan, self.edges)

    def held(self) -> Value:
        assert self.value, f"nothing asked to keep the value of {self.label}"
        return self.value


@dataclass
class Member:
    """A module of one combination."""

    node: Node
    input_names: list[str]
    diagnostics: list[Diagnostic]  # from gathering its content


class Graph:
    def __init__(self, inputs: Inputs, tools: Tools, *, verify_each: bool) -> None:
        self.nodes: dict[str, Node] = {}  # by key; each comes after its sources
        self._inputs, self._tools, self._verify_each = inputs, tools, verify_each

    def add(self, plan: Plan) -> dict[str, Member]:
        """The plan's modules, each after its sources."""
        edges_into = defaultdict(list)
        for edge in plan.edges:
            edges_into[edge.destination].append(edge)
        used_whole = _used_whole(plan)
        members: dict[str, Member] = {}
        for name in TopologicalSorter(source_names(plan)).static_order():
            module, edges = plan.modules[name], edges_into[name]
            is_file = isinstance(module.content, File)
            is_lazy = is_file and name not in used_whole and _changes_nothing(module, edges)
            members[name] = self._member(module, edges, plan, members, is_lazy=is_lazy)
        return members

    def _member(
        self,
        module: ModulePlan,
        edges: list[Edge],
        plan: Plan,
        earlier: dict[str, Member],
        *,
        is_lazy: bool,
    ) -> Member:
        toolchain = self._tools.toolchain(plan)
        content = self._inputs.gather(module.content, plan, toolchain, lazily=is_lazy)
        names = [piece.name for piece in content.pieces]
        ingredients = {f"`{piece.name}`": piece.identity for piece in content.pieces}
        size = sum(piece.size for piece in content.pieces)
        linked: list[tuple[Edge, list[Node | LibraryHandle]]] = []
        for edge in edges:
            sources: list[Node | LibraryHandle] = []
            for name in edge.sources:
                if name in plan.libraries:
                    handle, identity = self._inputs.library(plan.libraries[name], plan)
                    sources.append(handle)
                else:
                    source = earlier[name].node
                    sources.append(source)
                    identity, size = source.key, min(size + source.size, _MAX_SIZE)
                ingredients[f"`{name}`"] = identity
            linked.append((edge, sources))
        errors = [found for found in content.diagnostics if found.severity == "error"]
        ingredients |= {
            "its description in the plan": key_of(content.is_whole, module.options),
            "how much of it is used": key_of(is_lazy),
            "its `attributes`": key_of(module.attributes),
            "an edge into it": key_of(edges),
            "its pipeline": key_of(module.schedule),
            "`--verify-each`": key_of(self._verify_each),
            "an LLVM tool": self._tools.digest_for(module, plan),
        }
        key = key_of("module", module.name, names, ingredients, errors, module.errors)
        if key not in self.nodes:
            label = f"build {module.name}{label_suffix(plan)}"
            node = Node(module, label, key, ingredients, content, linked, toolchain, is_lazy, size)
            node.has_failed = bool(errors or module.errors)
            self.nodes[key] = node
        return Member(self.nodes[key], names, content.diagnostics)


def newest_inputs(members: dict[str, Member]) -> dict[str, tuple[int, str]]:
    """For each module, the LLVM version and the name of the newest file that leads to it."""
    newest: dict[Node, tuple[int, str]] = {}
    for member in members.values():
        node = member.node
        own = [(piece.version, piece.name) for piece in node.content.pieces]
        newest[node] = max([(0, ""), *own, *(newest[source] for source in node.sources)])
    return {name: newest[member.node] for name, member in members.items()}


def source_names(plan: Plan) -> dict[str, list[str]]:
    """For each module, the modules that its edges read."""
    sources: dict[str, list[str]] = {name: [] for name in plan.modules}
    for edge in plan.edges:
        sources[edge.destination] += [name for name in edge.sources if name in plan.modules]
    return sources


def label_suffix(plan: Plan) -> str:
    settings = ", ".join(f"{axis}={value}" for axis, value in plan.combination.items())
    return settings and f" [{settings}]"


def _changes_nothing(module: ModulePlan, edges: object) -> bool:
    return not (edges or module.attributes or module.schedule)


def _used_whole(plan: Plan) -> set[str]:
    names = {output.module for output in plan.outputs}
    names |= {claim.module for claim in plan.expectations if claim.kind == "check"}
    for edge in plan.edges:
        if edge.kind != "import" and not edge.options.only_needed and edge.options.symbols is None:
            names.update(edge.sources)
    return names
