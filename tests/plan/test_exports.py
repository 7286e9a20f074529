"""The claim `exports`, `linkplan test --update`, and `!PATTERN` in lists of symbols."""

import pytest

from tests.project import calling, returning

LIBRARY = (
    calling("api_open", "puts")
    + "".join(map(returning, ["api_close", "leak", '"@fast@8"']))
    + returning("helper", linkage="internal")
    + returning("copy", linkage="available_externally")
    + '@llvm.used = appending global [1 x ptr] [ptr @helper], section "llvm.metadata"\n'
)
CLAIM = 'expect: [{module: m, exports: "@api.txt"}]'


@pytest.fixture
def library(project):
    project.write("m.ll", LIBRARY)
    project.plan(f"modules: {{m: m.ll}}\n{CLAIM}")
    return project


def test_a_failure_lists_what_leaked_and_what_is_missing(library):
    library.write("api.txt", "api_*\n*fast*\nhelper\nold_*\n")
    done = library.run()
    assert done.status == 1
    assert "leaked: leak" in done.out + done.err
    assert "missing: helper, old_*" in done.out + done.err


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (None, "*fast@8\napi_close\napi_open\nleak\n"),
        ("# API\n\napi_*\ngone\nleak", "# API\n\n*fast@8\napi_*\nleak\n"),
        ("leak\n# the rest\n*_*\n!*_open\n", "leak\n# the rest\n*_*\n!*_open\n*fast@8\napi_open\n"),
        ("*\r\n", "*\r\n"),
    ],
)
def test_update_rewrites_the_list(library, before, after):
    if before:
        library.write("api.txt", before)
    assert library.linkplan("test", "p.plan.yaml", "--update").status == 0
    assert (library.folder / "api.txt").read_bytes().decode() == after
    assert library.linkplan("test", "p.plan.yaml").status == 0


@pytest.mark.parametrize("other", [returning("other"), "define"])
def test_update_leaves_a_list_that_it_cannot_make_right(library, other):
    library.write("n.ll", other)
    library.write("api.txt", "old\n")
    library.plan(f"matrix: {{x: [m, n]}}\nmodules: {{m: $(x).ll}}\n{CLAIM}")
    assert library.linkplan("test", "p.plan.yaml", "--update").status == 1
    assert library.read("api.txt") == "old\n"


@pytest.mark.parametrize(
    ("claim", "holds"),
    [
        ("defines: ['api_*', '!*_open']", True),
        ("defines: ['api_o*', '!*_open']", False),
        ("declares: ['p*', '!leak']", True),
        ("absent: ['l*', '!leak', '!llvm.*']", True),
        ("allow-undefined: ['*', '!puts']", False),
    ],
)
def test_a_claim_takes_exclusions(library, claim, holds):
    library.plan(f"modules: {{m: m.ll}}\nexpect: [{{module: m, {claim}}}]")
    assert library.journal().succeeded == holds


@pytest.mark.parametrize(
    "source", ["modules: {app: {}, m: m.ll}", "modules: {app: {}}\nlibraries: {m: {files: m.ll}}"]
)
def test_an_edges_symbols_take_exclusions(library, source):
    library.plan(
        f"{source}\nedges: [{{from: m, to: app, symbols: [leak, 'api_*', '!*_open', '!l*']}}]\n"
        "expect: [{module: app, exports: [api_close]}]"
    )
    assert library.journal().problems() == []
