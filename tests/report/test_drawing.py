"""The module graph of the HTML report."""

import random
import re
from itertools import combinations
from typing import NamedTuple

import pytest

from linkplan.journal.record import EdgeRecord, Journal, ModuleRecord, OutputRecord, Run
from linkplan.report.render import render_report

BOX = r'translate\((\d+),(\d+)\).*?width="(\d+)" height="(\d+)".*?class="title">([^<]*)'


class Box(NamedTuple):
    x: int
    y: int
    width: int
    height: int
    title: str


def page(size, pairs, outputs=()):
    run = Run(modules={f"m{n}": ModuleRecord(f"m{n}", "built") for n in range(size)})
    run.edges = [
        EdgeRecord(n, "link", (f"m{a}",), f"m{b}", "", None) for n, (a, b) in enumerate(pairs)
    ]
    run.outputs = [OutputRecord(f"m{n}", f"m{n}.ll", 1) for n in outputs]
    return render_report(Journal("graph", runs=[run]), ".html")


def boxes_in(text):
    return [Box(*map(int, numbers), title) for *numbers, title in re.findall(BOX, text, re.DOTALL)]


@pytest.mark.parametrize("seed", range(40))
def test_every_edge_points_right_and_no_boxes_overlap(seed):
    pairs = random.Random(seed).sample(list(combinations(range(28), 2)), 10 + seed)
    text = page(28, pairs)
    boxes = boxes_in(text)
    assert (len(boxes), text.count('marker-end="url(#head)"')) == (28, len(pairs))
    assert all(boxes[a].x < boxes[b].x for a, b in pairs)
    for one, other in combinations(boxes, 2):
        assert abs(one.x - other.x) > one.width or abs(one.y - other.y) > one.height
    assert text == page(28, pairs)


def test_many_inputs_of_one_link_are_one_box():
    boxes = boxes_in(page(3001, [(n, 3000) for n in range(3000)], [3000]))
    assert [box.title for box in boxes] == ["3,000 modules", "m3000", "m3000.ll"]


def test_many_destinations_of_one_source_are_one_box_and_so_are_their_outputs():
    boxes = boxes_in(page(1001, [(0, n) for n in range(1, 1001)], range(1, 1001)))
    assert [box.title for box in boxes] == ["m0", "1,000 modules", "1,000 outputs"]


def test_of_a_long_chain_the_end_is_drawn():
    text = page(5000, [(n, n + 1) for n in range(4999)], [4999])
    boxes = boxes_in(text)
    assert (len(boxes), boxes[-1].title) == (120, "m4999.ll")
    assert "Only the end of the graph is drawn" in text
