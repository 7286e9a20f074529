"""Where the boxes and arrows of a run's module graph go. Sources are left, outputs right."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

from fast_sugiyama import from_edges

from linkplan.report.overview import RunOverview
from linkplan.report.phrases import byte_size, counted, listed

FOLD_ABOVE = 30  # boxes; past this, those that have the same neighbours are drawn as one
MOST_BOXES = 120
MOST_ARROWS = 400
BOX_WIDTH, BOX_HEIGHT = 170, 48
_COLUMN, _ROW, _MARGIN = 250, 66, 8


@dataclass
class Box:
    kind: str  # a module's status, "library" or "output"
    title: str
    detail: str
    module: str = ""  # the one that a click opens
    x: int = 0
    y: int = 0


class Arrow(NamedTuple):
    kind: str
    options: str
    path: str


class Drawing(NamedTuple):
    boxes: list[Box]
    arrows: list[Arrow]
    width: int
    height: int
    is_partial: bool


Point = tuple[int, int]
# From the numbers of two boxes to the kind and options of the edge between them.
Links = dict[tuple[int, int], tuple[str, str]]


def draw(run: RunOverview) -> Drawing:
    boxes, links = _graph(run)
    if len(boxes) > FOLD_ABOVE:
        boxes, links = _folded(boxes, links)
    # If there are still too many, the last stay: they are the results, which a reader looks for.
    left_out = max(0, len(boxes) - MOST_BOXES)
    kept = [
        (a - left_out, b - left_out, how) for (a, b), how in links.items() if min(a, b) >= left_out
    ]
    boxes, links = boxes[left_out:], {(a, b): how for a, b, how in kept[-MOST_ARROWS:]}
    routes = _place(boxes, list(links))
    arrows = [Arrow(*links[ends], _path(points)) for ends, points in sorted(routes.items())]
    lowest = [y for points in routes.values() for _, y in points]
    width = max((box.x for box in boxes), default=0) + BOX_WIDTH + _MARGIN
    height = max([0, *lowest, *(box.y + BOX_HEIGHT for box in boxes)]) + _MARGIN
    return Drawing(boxes, arrows, width, height, left_out > 0 or len(kept) > MOST_ARROWS)


def _graph(run: RunOverview) -> tuple[list[Box], Links]:
    boxes = [Box("library", name, "library") for name in run.record.libraries]
    for module in run.modules:
        detail = (
            counted(module.definitions, "definition") if module.status == "built" else module.status
        )
        boxes.append(Box(module.status, module.name, detail, module.name))
    numbers = {box.title: number for number, box in enumerate(boxes)}
    links: Links = {}
    for edge in run.record.edges:
        for source in edge.sources:
            if source in numbers and edge.destination in numbers:
                links.setdefault(
                    (numbers[source], numbers[edge.destination]), (edge.kind, edge.options)
                )
    for output in run.record.outputs:
        for source in run.record.sources_of(output):
            links[numbers[source], len(boxes)] = ("output", "")
        boxes.append(Box("output", output.file, byte_size(output.size), output.module))
    return boxes, links


def _folded(boxes: list[Box], links: Links) -> tuple[list[Box], Links]:
    """Boxes of one kind with the same neighbours become one, such as the 700 inputs of a link."""
    neighbours = defaultdict(set)
    for (a, b), (kind, _) in links.items():
        neighbours[b].add(("from", a, kind))
        neighbours[a].add(("to", b if kind != "output" else -1, kind))
    group_of: list[int] = []
    groups: dict[object, int] = {}
    members = defaultdict(list)
    for number, box in enumerate(boxes):
        around = neighbours[number]
        if box.kind == "output":  # it follows its module, which came earlier
            around = {("from", group_of[module], kind) for _, module, kind in around}
        group_of.append(groups.setdefault((box.kind, frozenset(around)), len(groups)))
        members[group_of[-1]].append(box)
    folded = [_one_box(alike) for alike in members.values()]
    return folded, {(group_of[a], group_of[b]): how for (a, b), how in links.items()}


def _one_box(alike: list[Box]) -> Box:
    if len(alike) == 1:
        return alike[0]
    noun = {"library": "libraries", "output": "outputs"}.get(alike[0].kind, "modules")
    names = listed([box.title for box in alike])
    return replace(alike[0], title=f"{len(alike):,} {noun}", detail=names)


def _place(boxes: list[Box], ends: list[tuple[int, int]]) -> dict[tuple[int, int], list[Point]]:
    """Sets each box's position, and returns the points that each arrow passes through."""
    routes = {}
    top = _MARGIN
    # Where an arrow crosses a column, the layout adds a dummy node, and numbers those from 0 up.
    # To keep clear of them, box N is given to it as ~N, which is negative.
    for pairs in _connected_parts([(~a, ~b) for a, b in ends]):
        [(positions, _, _, segments)] = from_edges(pairs, vertex_spacing=_ROW, dummy_size=0.5)
        corners = _turned(positions, top)
        steps = [(int(a), int(b)) for a, b in segments or ()]
        onward = {a: b for a, b in steps if a >= 0}
        for passed in ([a, b] for a, b in steps if a < 0):
            while passed[-1] >= 0:
                passed.append(onward[passed[-1]])
            points = [(x, y + BOX_HEIGHT // 2) for x, y in map(corners.__getitem__, passed)]
            routes[~passed[0], ~passed[-1]] = points
        for node, corner in corners.items():
            if node < 0:
                boxes[~node].x, boxes[~node].y = corner
        top = max(y for _, y in corners.values()) + _ROW
    without_arrows = [box for box in boxes if not box.x]
    for index, box in enumerate(without_arrows):
        box.x, box.y = _MARGIN + index % 4 * _COLUMN, top + index // 4 * _ROW
    return routes


def _connected_parts(pairs: list[tuple[int, int]]) -> list[list[tuple[int, int]]]:
    """Given several parts at once, fast-sugiyama mixes up its dummy nodes with our boxes."""
    together = {node: {node} for pair in pairs for node in pair}
    for a, b in pairs:
        joined = together[a] | together[b]
        together |= dict.fromkeys(joined, joined)
    parts = defaultdict(list)
    for pair in pairs:
        parts[min(together[pair[0]])].append(pair)
    return list(parts.values())


def _turned(
    positions: Sequence[tuple[int | str, tuple[float, float]]], top: int
) -> dict[int, Point]:
    """The layout runs downwards, and the drawing to the right."""
    first_row = min(x for _, (x, _) in positions)
    first_column = max(y for _, (_, y) in positions)
    return {
        int(node): (
            _MARGIN + round((first_column - y) / _ROW) * _COLUMN,
            top + round(x - first_row),
        )
        for node, (x, y) in positions
    }


def _path(points: list[Point]) -> str:
    """Curves between the columns, and runs straight through those that it passes."""
    pieces = [f"M{points[0][0]},{points[0][1]}"]
    for (left, start), (right, end) in pairwise(points):
        middle = (left + BOX_WIDTH + right) // 2
        pieces.append(f"H{left + BOX_WIDTH}C{middle},{start} {middle},{end} {right},{end}")
    return "".join(pieces)
