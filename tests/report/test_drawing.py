import random
from itertools import combinations

import pytest

from linkplan.journal.record import EdgeRecord, ModuleRecord, OutputRecord, Run
from linkplan.report.overview import RunOverview
from linkplan.report.page.drawing import BOX_HEIGHT, BOX_WIDTH, MOST_BOXES, draw


def drawn(size, pairs, outputs=()):
    run = Run(modules={f"m{n}": ModuleRecord(f"m{n}", "built") for n in range(size)})
    run.edges = [
        EdgeRecord(n, "link", (f"m{a}",), f"m{b}", "", None) for n, (a, b) in enumerate(pairs)
    ]
    run.outputs = [OutputRecord(f"m{n}", f"m{n}.ll", 1) for n in outputs]
    return draw(RunOverview(run))


@pytest.mark.parametrize("seed", range(40))
def test_every_edge_points_right_and_no_boxes_overlap(seed):
    pairs = random.Random(seed).sample(list(combinations(range(28), 2)), 10 + seed)
    drawing = drawn(28, pairs)
    assert len(drawing.arrows) == len(pairs)
    assert all(drawing.boxes[a].x < drawing.boxes[b].x for a, b in pairs)
    for one, other in combinations(drawing.boxes, 2):
        assert abs(one.x - other.x) > BOX_WIDTH or abs(one.y - other.y) > BOX_HEIGHT
    assert drawing == drawn(28, pairs)


def test_many_inputs_of_one_link_are_one_box():
    drawing = drawn(3001, [(n, 3000) for n in range(3000)], [3000])
    assert [box.title for box in drawing.boxes] == ["3,000 modules", "m3000", "m3000.ll"]


def test_many_destinations_of_one_source_are_one_box_and_so_are_their_outputs():
    drawing = drawn(1001, [(0, n) for n in range(1, 1001)], range(1, 1001))
    assert [box.title for box in drawing.boxes] == ["m0", "1,000 modules", "1,000 outputs"]


def test_of_a_long_chain_the_end_is_drawn():
    drawing = drawn(5000, [(n, n + 1) for n in range(4999)], [4999])
    assert (len(drawing.boxes), drawing.is_partial) == (MOST_BOXES, True)
    assert drawing.boxes[-1].title == "m4999.ll"
