import pytest

OPAQUE = "%t = type opaque\ndefine void @use(%t* %p) {\n  ret void\n}\n"
COMPLETE = "%t = type { i32 }\n@value = global %t zeroinitializer\n"


@pytest.fixture
def shared(project):
    def run(*edges):
        project.write("a.ll", OPAQUE)
        project.write("b.ll", COMPLETE)
        listed = "".join(f"  - {{from: {source}, to: {to}}}\n" for source, to in edges)
        project.plan(
            "context: shared\nmodules: {a: a.ll, b: b.ll, one: {}, two: {}, last: {}}\n"
            f"edges:\n{listed}"
        )
        return project.journal().runs[0]

    return run


def test_a_source_whose_type_was_completed_cannot_be_read_again(shared):
    run = shared(("a", "one"), ("b", "one"), ("a", "two"), ("b", "two"), ("two", "last"))
    [fault] = [found for found in run.diagnostics if found.severity == "error"]
    assert (fault.code, fault.module, fault.place.line) == ("shared-type-mutation", "two", 7)
    assert (
        fault.message == "edge 3 reads `a`, whose opaque type `%t` was completed by `b` at edge 2"
    )
    assert [run.modules[name].status for name in ("one", "two", "last")] == [
        "built",
        "failed",
        "skipped",
    ]
    assert run.modules["one"].events and not run.modules["two"].events


@pytest.mark.parametrize(
    "edges",
    [
        [("b", "one"), ("a", "one"), ("b", "two"), ("a", "two")],
        [("a", "one"), ("a", "two"), ("b", "one")],
    ],
)
def test_another_order_of_edges_is_safe(shared, edges):
    assert shared(*edges).succeeded


def test_the_leak_counts_each_further_destination(shared):
    [leak] = shared(("b", "one"), ("b", "two"), ("b", "last")).diagnostics
    assert leak.code == "shared-type-leak"
    assert "each of its 3 destinations would leave 2 more struct types" in leak.message
