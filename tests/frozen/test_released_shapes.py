"""What programs do with the first release's values. A failure here breaks users: never edit."""

import inspect
import pickle
from fractions import Fraction
from pathlib import Path

import pytest

import linkplan
from linkplan import diagnostics
from linkplan.journal import events, record
from tests.project import calling, returning

TUPLES = {
    diagnostics.Place: "file line column",
    diagnostics.Diagnostic: "severity code message place notes help excerpt module",
    events.SourceLinked: "source edge selection struct_types",
    events.Linked: "symbol source edge origin reason needed_by",
    events.Lost: "symbol source edge origin winner reason",
    events.LeftBehind: "symbol source edge origin reason",
    events.Renamed: "symbol old_name origin reason",
    events.Dropped: "symbol origin reason",
    events.LinkageChanged: "symbol old new reason",
    events.TypeMapped: (
        "action name becomes source edge reason first_source first_edge first_name"
    ),
    events.ImportVerdict: "symbol asked_by source edge verdict cost limit reason cure",
    events.InlineVerdict: "caller callee inlined reason",
    events.TargetSetting: "setting value came_from symbols",
    events.PassRan: "name reason size_before size_after",
    record.SymbolRecord: "name kind linkage defined origin",
    record.EdgeRecord: "number kind sources destination options place",
    record.OutputRecord: "module file size",
    record.ExpectationRecord: "module description held detail place excerpt",
    record.StepRecord: "name ran reason",
}
PARAMETERS = {
    record.ModuleRecord: "name status inputs symbols events pass_seconds",
    record.Run: (
        "combination modules libraries edges outputs expectations diagnostics expected_diagnostics"
    ),
    record.Journal: "name description runs steps",
    linkplan.Imported: "module verdicts warnings",
    linkplan.import_into: "destination sources budget decay",
    linkplan.module_text: "module",
    linkplan.open_library: "path more",
    linkplan.parse_module: "content name",
    linkplan.read_module: "path",
    linkplan.run_plan: "plan out_dir settings reports cache_dir jobs tools dry_run",
}
LIBRARY = calling("used", "inner") + returning("weakly", linkage="weak")
QUERY = "declare i32 @used()\ndeclare i32 @weakly()\n"


@pytest.mark.parametrize("kind", TUPLES)
def test_a_tuple_unpacks_into_its_fields(kind):
    assert list(kind._fields) == TUPLES[kind].split()


@pytest.mark.parametrize("function", PARAMETERS)
def test_parameters_are_only_added_at_the_end_and_with_defaults(function):
    names = PARAMETERS[function].split()
    parameters = list(inspect.signature(function).parameters.values())
    assert [each.name for each in parameters[: len(names)]] == names
    assert all(each.default is not each.empty for each in parameters[len(names) :])


def imported(**options):
    library = linkplan.parse_module(LIBRARY, Path("library.ll"))
    return linkplan.import_into(linkplan.parse_module(QUERY), library, **options)


def test_results_are_values():
    assert imported() == imported() == pickle.loads(pickle.dumps(imported()))
    assert imported().module != imported(budget=0).module


def test_a_number_may_be_of_any_class():
    assert imported(budget=Fraction(150), decay=Fraction(1, 2)).module == imported().module


def test_a_verdict_has_its_cure_among_its_fields(project):
    plan = {
        "version": 1,
        "modules": {"library": {"ir": LIBRARY}, "query": {"ir": QUERY}},
        "edges": [{"kind": "import", "from": "library", "to": "query"}],
    }
    fresh, cached = (linkplan.run_plan(plan, cache_dir="cache") for _ in range(2))
    found = [journal.runs[0].modules["query"].events for journal in (fresh, cached)]
    for decisions in (*found, pickle.loads(pickle.dumps(imported().verdicts))):
        [refusal] = [each for each in decisions if getattr(each, "verdict", "") == "refused"]
        assert len(refusal) == 9 and "remove `weak`" in refusal.cure
