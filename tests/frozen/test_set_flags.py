"""A plan that changes a module flag. Add to this file; never edit it."""

from pathlib import Path


def test_its_expectation_holds(project):
    project.write("p.plan.yaml", Path(__file__).with_name("plan-1-set-flags.yaml").read_text())
    assert project.journal().succeeded
