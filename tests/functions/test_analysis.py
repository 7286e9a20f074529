from linkplan import parse_module
from linkplan.analysis.control_flow import ControlFlow, Loops
from linkplan.analysis.dominators import Dominators
from linkplan.graphs import postorder
from linkplan.ir.body.reader import open_function
from tests.functions.random_flow import random_function


def flow_of(text):
    return ControlFlow(open_function(parse_module(text, "in.ll").symbols["@f"]))


def reached_without(avoided, start, edges):
    return set(postorder([start], {**edges, avoided: []}))


def test_a_block_dominates_what_cannot_be_reached_without_it():
    for seed in range(60):
        flow = flow_of(random_function(seed))
        dominators, blocks = Dominators(flow.entry, flow.successors), flow.reachable()
        for above in blocks:
            dominated = {below for below in blocks if dominators.dominates(above, below)}
            bypassing = reached_without(above, flow.entry, flow.successors)
            assert dominated == set(blocks) - bypassing | {above}


def test_a_loop_is_what_comes_back_to_its_header():
    for seed in range(60):
        flow = flow_of(random_function(seed))
        dominators, blocks = Dominators(flow.entry, flow.successors), set(flow.reachable())
        loops, expected = Loops(flow, dominators), {}
        for latch in blocks:
            for header in flow.successors[latch]:
                if dominators.dominates(header, latch):
                    members = reached_without(header, latch, flow.predecessors) & blocks
                    expected.setdefault(header, set()).update(members)
        assert expected == {
            loop.header: {label for label in blocks if loops.contains(loop, label)}
            for loop in loops.inner_first
        }


def test_loops_nest_deeper_than_the_stack():
    depth = 5000
    down = "".join(f"h{n}: br label %h{n + 1}\n" for n in range(depth))
    up = "".join(f"br i1 %c, label %h{n}, label %t{n}\nt{n}: " for n in reversed(range(depth)))
    flow = flow_of(f"define void @f(i1 %c) {{ br label %h0\n{down}h{depth}: {up} ret void }}")
    loops = Loops(flow, Dominators(flow.entry, flow.successors))
    assert [loop.header for loop in loops.inner_first] == [f"%h{n}" for n in reversed(range(depth))]
