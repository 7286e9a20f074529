"""Gives every node its facts, from the cache or by building it.

Values are looked up from the last node to the first, so a cached module is loaded only if
something that must be built needs it. What is left is built in waves: the nodes of a wave do not
depend on each other, and so may run on workers.
"""

from collections import Counter, defaultdict
from functools import partial
from pathlib import Path

from linkplan.diagnostics import LinkplanError
from linkplan.load.packing import pack_module
from linkplan.run.cache import Cache, key_of
from linkplan.run.facts import Facts
from linkplan.run.graph import Node
from linkplan.run.inputs import Gathered, Inputs, Piece
from linkplan.run.job import Job, LibraryHandle, build
from linkplan.run.packing import pack_facts, unpack_facts
from linkplan.run.pool import Pool
from linkplan.run.steps import Steps
from linkplan.run.tools import runs_opt
from linkplan.run.value import Unread, Value

# Rough costs, for a byte of IR text. They only decide whether workers are worth starting.
_SECONDS_TO_DECODE, _SECONDS_TO_LINK, _SECONDS_IN_PASSES = 2e-7, 2e-8, 2e-7
_SECONDS_A_TOOL = 0.1
_SMALL_MODULE = 16_000  # up to this size, it shares a cache entry with its facts
_LARGE_MODULE = 20_000_000  # from this size, storing it takes longer than a fork


class Builder:
    def __init__(
        self, inputs: Inputs, store: Cache, steps: Steps, pool: Pool, *, verify_each: bool
    ) -> None:
        self._inputs, self._store, self._steps, self._pool = inputs, store, steps, pool
        self._verify_each = verify_each
        self._reasons: dict[Node, str] = {}  # for every node that can be built
        self._missed: list[Node] = []
        self._finished = 0
        self._undecoded: list[tuple[str, Piece]] = []
        self._seen: set[Value] = set()
        self._readers: Counter[Node] = Counter()  # nodes yet to be built that read each

    def recall(self, nodes: list[Node]) -> None:
        """Takes the facts that the cache has. `nodes` has sources before their readers."""
        doomed: set[Node] = set()
        for node in nodes:
            if node.has_failed or not doomed.isdisjoint(node.sources):
                doomed.add(node)
            else:
                self._reasons[node] = self._recall_facts(node)

    def settle(self) -> None:
        """Decides what must run, now that outputs and checks have said which values they want."""
        for node in reversed(self._reasons):
            if node.facts and not node.value and self._is_needed(node):
                self._recall_value(node)
            if not node.facts:
                self._readers.update(node.sources)
        for node, reason in self._reasons.items():
            if not node.facts or (node.is_plain and self._is_needed(node)):
                self._look_up_bitcode(node)
            if node.facts:
                self._steps.reused(node.label, node.ingredients)
                self._let_go(node)
            else:
                self._missed.append(node)
                self._steps.ran(node.label, node.ingredients, reason)

    def build_missed(self) -> None:
        self._decode()
        depths: dict[Node, int] = {}
        waves = defaultdict(list)
        for node in self._missed:
            depths[node] = 1 + max((depths.get(source, 0) for source in node.sources), default=0)
            waves[depths[node]].append(node)
        for depth in sorted(waves):
            self._build_wave([n for n in waves[depth] if all(each.value for each in n.sources)])
        self._steps.forget({node.label for node in self._missed if not node.facts})

    def _is_needed(self, node: Node) -> bool:
        return node.is_wanted or self._readers[node] > 0

    def _recall_facts(self, node: Node) -> str:
        """The reason for a miss, where the node's ingredients would not tell it."""
        entry = self._store.get(node.key)
        if entry is None:
            return ""
        facts, identities, packed = unpack_facts(entry)
        for folder, identity in zip(facts.siblings, identities, strict=True):
            if self._inputs.folder_identity(Path(folder)) != identity:
                return f"the library `{Path(folder).name}` changed"
        node.facts, node.value_key = facts, key_of("value", node.key, identities)
        node.value = Value(packed) if packed else None
        return ""

    def _recall_value(self, node: Node) -> None:
        if node.is_plain:
            node.value = node.content.pieces[0].value
        elif packed := self._store.get(node.value_key):
            node.value = Value(packed)
        else:
            node.facts = None

    def _look_up_bitcode(self, node: Node) -> None:
        for piece in node.content.pieces:
            if piece.is_bitcode and not node.is_lazy and piece.value not in self._seen:
                self._seen.add(piece.value)
                label, ingredients = f"decode {piece.name}", {"its content": piece.identity}
                key = key_of("decode", piece.name, piece.identity, self._verify_each)
                if packed := self._store.get(key):
                    piece.value.form = packed
                    self._steps.reused(label, ingredients)
                else:
                    self._undecoded.append((key, piece))
                    self._steps.ran(label, ingredients)

    def _decode(self) -> None:
        # The largest go first, so that no worker is left alone with one at the end.
        waiting = sorted(self._undecoded, key=lambda each: -each[1].size)
        self._undecoded.clear()
        self._seen.clear()
        seconds = _SECONDS_TO_DECODE * sum(piece.size for _, piece in waiting)
        unread = [piece.value.form for _, piece in waiting]
        results = self._pool.map("decoding", _decode, unread, seconds, portable=True)
        for (key, piece), result in zip(waiting, results, strict=True):
            piece.value.form = result
            if isinstance(result, bytes):
                self._store.put(key, result)

    def _build_wave(self, wave: list[Node]) -> None:
        for node in wave:
            if node.is_plain:
                self._build_here(node)
        working = [node for node in wave if not node.is_plain]
        portable = [node for node in working if self._pool.cluster and _is_portable(node)]
        self._build_batch(portable, portable=True)
        sent = set(portable)
        self._build_batch([node for node in working if node not in sent], portable=False)

    def _build_batch(self, batch: list[Node], *, portable: bool) -> None:
        costs = [_seconds(node) for node in batch]
        # A module that dwarfs the others is better off here, with the workers for its functions.
        seconds = sum(costs) if max(costs, default=0) < 0.75 * sum(costs) else 0
        if self._pool.leaves_process(len(batch), seconds, portable=portable):
            jobs = [self._job(node, 1) for node in batch]
            results = self._pool.map("linking", build, jobs, seconds, portable=portable)
            for node, result in zip(batch, results, strict=True):
                self._finish(node, *result)
        else:
            for node in batch:
                self._build_here(node)

    def _build_here(self, node: Node) -> None:
        self._pool.progress("linking", self._finished, len(self._missed), _seconds(node))
        self._finish(node, *build(self._job(node, self._pool.jobs)))

    def _job(self, node: Node, processes: int) -> Job:
        """Hands the node's inputs over to the job, which frees each when it is done with it."""
        content = node.content
        whole, inputs = (
            (content.pieces[0].value, []) if content.is_whole else (None, content.inputs)
        )
        edges = [
            (edge, [each.held() if isinstance(each, Node) else each for each in sources])
            for edge, sources in node.edges
        ]
        if node.is_plain:
            node.value = whole
        self._let_go(node)
        for source in node.sources:
            self._readers[source] -= 1
            if not self._is_needed(source):
                source.value = None
        return Job(node.plan, whole, inputs, edges, node.toolchain, self._verify_each, processes)

    def _let_go(self, node: Node) -> None:
        node.content = Gathered(node.content.is_whole)

    def _finish(self, node: Node, value: Value | None, facts: Facts) -> None:
        inherited = (source.facts.siblings for source in node.sources if source.facts)
        facts.siblings = sorted({*facts.siblings}.union(*inherited))
        identities = [self._inputs.folder_identity(Path(folder)) for folder in facts.siblings]
        node.value_key = key_of("value", node.key, identities)
        if value and self._store.enabled:
            storing = partial(self._remember, node, value, facts, identities)
            if node.size >= _LARGE_MODULE and self._pool.jobs > 1 and not self._pool.cluster:
                self._store.meanwhile(storing)
            else:
                storing()
        self._finished += 1
        node.facts, node.has_failed = facts, value is None
        node.value = (node.value or value) if value and self._is_needed(node) else None

    def _remember(self, node: Node, value: Value, facts: Facts, identities: list[str]) -> None:
        packed = b"" if node.is_plain else value.packed()
        if len(packed) > _SMALL_MODULE:
            self._store.put(node.value_key, packed)
            packed = b""
        self._store.put(node.key, pack_facts(facts, identities, packed))


def _decode(unread: object) -> bytes | LinkplanError:
    assert isinstance(unread, Unread)
    try:
        return pack_module(unread.parse())
    except LinkplanError as failed:
        return failed


def _is_portable(node: Node) -> bool:
    """Libraries are files here, and the keys name this machine's tools."""
    sources = (source for _, sources in node.edges for source in sources)
    return not runs_opt(node.plan) and not any(isinstance(s, LibraryHandle) for s in sources)


def _seconds(node: Node) -> float:
    rate = _SECONDS_IN_PASSES if node.plan.schedule else _SECONDS_TO_LINK
    return rate * node.size + _SECONDS_A_TOOL * runs_opt(node.plan)
