import textwrap

import pytest

from linkplan import LinkplanError
from linkplan.plan.loader import load_plan


class Plans:
    """Loads plans in a folder that has a.ll, b.ll and c.ll. `version: 1` is line 1 of each."""

    def __init__(self, folder):
        self.folder = folder
        self.write("a.ll", "b.ll", "c.ll")

    def write(self, *names, content=""):
        for name in names:
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(content, "utf-8")

    def load(self, text, **overrides):
        self.write("p.plan.yaml", content="version: 1\n" + textwrap.dedent(text).lstrip("\n"))
        return load_plan(self.folder / "p.plan.yaml", overrides)

    def one(self, text, **overrides):
        (plan,) = self.load(text, **overrides).plans
        return plan

    def errors(self, text, **overrides):
        with pytest.raises(LinkplanError) as raised:
            self.load(text, **overrides)
        return raised.value.diagnostics

    def error(self, text, **overrides):
        (only,) = self.errors(text, **overrides)
        return only


@pytest.fixture
def plans(tmp_path):
    return Plans(tmp_path)
