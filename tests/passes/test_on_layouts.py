"""Passes that need only headers give the same whether the bodies are text, templates or records."""

import pytest

import linkplan
from tests.bitcode.test_relocation import compiled
from tests.bitcode.test_writing import printed

PIPELINE = [
    {"rename": {"last*": "end*", "report": "say"}},
    {"remove": ["sum1"]},
    {"internalize": {"keep": ["name0", "sum0"]}},
    "globaldce",
    {"visibility": {"to": "hidden"}},
]


@pytest.mark.parametrize(("version", "flags"), [(14, "-O1 -g"), (22, "-O0 -g"), (22, "-O2")])
@pytest.mark.parametrize("output", ["out.bc", "out.ll"])
def test_the_result_is_that_of_the_passes_on_a_module(project, version, flags, output):
    files = [str(project.write(f"{copy}.bc", compiled(version, flags, copy))) for copy in (0, 1)]
    plan = {
        "version": 1,
        "modules": {"app": {"files": files, "pipeline": PIPELINE}},
        "outputs": [{"module": "app", "file": output}],
    }
    journal = linkplan.run_plan(plan, out_dir="out")
    assert journal.succeeded, list(journal.problems())

    empty = linkplan.Module("app", source_filename="app")
    linked = linkplan.link_into(empty, *map(linkplan.read_module, files)).module
    expected = linkplan.run_passes(linked, PIPELINE)
    assert "say" in expected.module.symbol_names() and "name1" not in expected.module.symbol_names()
    ours = (project.folder / "out" / output).read_bytes()
    if output == "out.bc":
        assert printed(ours, version) == printed(linkplan.module_bitcode(expected.module), version)
    else:
        assert ours.decode() == linkplan.module_text(expected.module)
        sizes = [
            each for each in journal.runs[0].modules["app"].events if "size_after" in each._fields
        ]
        assert sizes == [each for each in expected.decisions if "size_after" in each._fields]
