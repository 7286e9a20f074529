import json
import pickle
import re

import pytest

from linkplan import LinkplanError
from linkplan.journal.events import PassRan
from linkplan.plan.loader import load_plan
from tests.passes.pipelines import declare, events, plan_of, refusal, transform

GUARD = declare("guard", ["stack-protector"], establishes="stack-protected")
ISEL = declare("isel", requires="lcssa stack-protected")
SECOND_ENTRY = ("p.plan.yaml", 6, 7)


@pytest.fixture
def schedule(project):
    """The passes that a plan runs. Each entry of the pipeline has a line of its own."""

    def schedule(declared, *pipeline, **options):
        passes = json.dumps(plan_of(pipeline, declared)["passes"])
        entries = "".join(f"    - {json.dumps(entry)}\n" for entry in pipeline)
        project.plan(f"modules:\n  app:\n    pipeline:\n{entries}passes: {passes}")
        journal = project.journal(cache_dir=None, **options)
        assert journal.succeeded, journal.problems()
        return events(journal.runs[0].modules["app"], PassRan)

    return schedule


def order(steps):
    return [step.name for step in steps]


def close_loops(preserves):
    return declare("close-loops", ["lcssa"], establishes="lcssa", preserves=preserves)


def test_a_conflict_names_the_passes_the_properties_and_the_cure(schedule):
    found = refusal(schedule, [close_loops("cfg"), GUARD, ISEL], "dce", "isel")
    assert (found.code, found.place) == ("pass-conflict", SECOND_ENTRY)
    assert found.notes == (
        "`close-loops` establishes `lcssa` but does not preserve `stack-protected`",
        "`guard` establishes `stack-protected` but does not preserve `lcssa`",
    )
    assert "`preserves: [cfg, stack-protected]` to `close-loops`" in found.help


def test_the_pass_that_preserves_the_other_runs_last(schedule):
    steps = schedule([close_loops("stack-protected"), GUARD, ISEL], "isel")
    assert [(step.name, step.reason) for step in steps] == [
        ("guard", "`isel` requires `stack-protected`"),
        ("close-loops", "`isel` requires `lcssa`"),
        ("isel", "the pipeline lists it"),
    ]


def test_passes_that_preserve_each_other_run_in_the_order_required(schedule):
    guard = declare("guard", establishes="stack-protected", preserves="lcssa")
    declared = [guard, close_loops("stack-protected"), ISEL]
    assert order(schedule(declared, "isel")) == ["close-loops", "guard", "isel"]


def test_built_in_passes_serve_when_the_plan_has_none(schedule):
    assert sorted(order(schedule([ISEL], "isel"))) == ["isel", "lcssa", "stack-protector"]


def test_a_property_is_established_again_only_once_it_is_lost(schedule):
    use = declare("use", requires="lcssa", preserves="lcssa")
    assert order(schedule([use], "use", "globaldce", "use", {"opt": "gvn"}, "use")) == [
        *("lcssa", "use", "globaldce", "use", "opt", "lcssa", "use")
    ]


def test_a_property_that_holds_is_redone_if_the_other_pass_destroys_it(schedule):
    declared = [close_loops("stack-protected"), GUARD, ISEL]
    assert order(schedule(declared, "close-loops", "isel")) == [
        "close-loops",
        "guard",
        "close-loops",
        "isel",
    ]


def test_added_passes_get_what_they_require_too(schedule):
    declared = [
        declare("a", establishes="x"),
        declare("b", requires="x", establishes="y"),
        declare("c", requires="y"),
    ]
    reasons = [step.reason for step in schedule(declared, "c")]
    assert reasons == ["`b` requires `x`", "`c` requires `y`", "the pipeline lists it"]


def test_another_establisher_is_tried_when_the_first_is_a_dead_end(schedule):
    declared = [
        declare("circular", requires="x", establishes="x"),
        declare("plain", establishes="x"),
        declare("use", requires="x"),
    ]
    assert order(schedule(declared, "use")) == ["plain", "use"]


def test_passes_that_wait_for_each_other_conflict(schedule):
    declared = [
        declare("a", requires="y", establishes="x"),
        declare("b", requires="x", establishes="y"),
        declare("use", requires="x"),
    ]
    assert refusal(schedule, declared, "use").code == "pass-conflict"


def test_a_conflict_among_many_friendly_passes_is_found_without_trying_every_order(schedule):
    friendly = [declare(f"p{n}", establishes=f"x{n}", preserves="*") for n in range(28)]
    rivals = [declare(name, establishes=name, preserves="x*") for name in ("left", "right")]
    use = declare("use", requires=" ".join(["left", "right", *(f"x{n}" for n in range(28))]))
    found = refusal(schedule, [*friendly, *rivals, use], "use")
    assert found.code == "pass-conflict"
    assert len(found.notes) == 2


@pytest.mark.parametrize("part", ["requires", "preserves"])
def test_a_misspelt_property_gets_a_suggestion(schedule, part):
    with pytest.raises(LinkplanError) as raised:
        schedule([declare("use", **{part: "lcsa"})], "dce")
    [found] = raised.value.diagnostics
    assert (found.code, found.help) == ("unknown-property", "did you mean `lcssa`?")


def test_a_pass_may_not_run_itself(schedule):
    found = refusal(schedule, [declare("a", ["b"]), declare("b", ["a"])], "a")
    assert (found.code, found.message) == ("pass-cycle", "the pass `a` runs itself: a -> b -> a")


def test_a_schedule_that_doubles_at_each_level_is_refused(schedule):
    declared = [declare(f"p{n}", [f"p{n + 1}"] * 2) for n in range(40)] + [declare("p40")]
    assert refusal(schedule, declared, "p0").code == "limit-exceeded"


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ("globaldec", "did you mean `globaldce`?"),
        ({"internalize": {"kep": ["main"]}}, "did you mean `keep`?"),
        ({"globaldce": {"keep": ["main"]}}, "takes no options"),
        ({"inline": {"threshold": "many"}}, "must be a whole number"),
        ({"linkage": {"from": "weak"}}, "needs the option `to`"),
        ({"linkage": {"to": "appending"}}, "cannot be `appending`"),
        ({"attributes": {"target-features": ["avx2"]}}, "`+` or `-`"),
        ({"attributes": {"add": ["nounwnd"]}}, "did you mean `nounwind`?"),
        ({"rename": {"f": "llvm.trap"}}, "LLVM's own"),
        ("opt", "needs a pipeline string"),
    ],
)
def test_a_wrong_entry_is_explained_at_its_place(schedule, entry, words):
    assert words in str(refusal(transform, "", "verify", entry))
    assert refusal(schedule, [], "verify", entry).place[:2] == SECOND_ENTRY[:2]


def test_the_cache_knows_a_schedule_by_its_options_and_not_by_its_lines(project):
    def is_built(name, blank_lines):
        module = f"{{pipeline: [{{internalize: {{keep: [{name}*]}}}}]}}"
        project.plan("modules:" + "\n" * blank_lines + f"  app: {module}")
        return "build app" in project.ran()

    assert [is_built("f", 1), is_built("f", 2), is_built("g", 2)] == [True, False, True]


def test_a_schedule_can_be_sent_to_another_machine(project):
    path = project.plan("modules: {app: {pipeline: [{internalize: {keep: [f]}}]}}")
    [plan] = load_plan(path).plans
    schedule = plan.modules["app"].schedule
    assert schedule and pickle.loads(pickle.dumps(schedule)) == schedule


def test_a_schedule_knows_whether_it_needs_tools(schedule):
    tune = declare("tune", [{"opt": "gvn"}])
    assert refusal(schedule, [tune], "tune", tools=False).code == "tools-refused"
    assert order(schedule([], "globaldce", tools=False)) == ["globaldce"]


def test_every_pass_that_an_error_lists_loads():
    names = re.search("the passes are (.*?);", refusal(transform, "", "?").help)[1].split(", ")
    assert len(names) >= 23
    for name in names:
        assert f"cannot set up `{name}`" in refusal(transform, "", {name: {"?": [[]]}}).message
