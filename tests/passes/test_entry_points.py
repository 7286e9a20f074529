import pytest

from linkplan.passes.scheduling.scheduler import Scheduler
from tests.llvm import assemble
from tests.passes.pipelines import declare, entries, refusal, transform

PACKAGE = """
from dataclasses import dataclass, replace
from linkplan.passes.base import ModulePass
from linkplan.passes.properties import Contract

@dataclass(frozen=True)
class Align(ModulePass):
    name = "align"
    contract = Contract(establishes=("aligned",))
    to_bytes: int = 16

    def run(self, module, context):
        symbols = {n: s._replace(alignment=self.to_bytes) for n, s in module.symbols.items()}
        return replace(module, symbols=symbols)
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    def install(entry_point):
        (tmp_path / "aligner.py").write_text(PACKAGE)
        info = tmp_path / "aligner-1.5.dist-info"
        info.mkdir()
        (info / "METADATA").write_text("Name: aligner\nVersion: 1.5\n")
        (info / "entry_points.txt").write_text(f"[linkplan.passes]\n{entry_point}\n")
        monkeypatch.syspath_prepend(tmp_path)

    return install


def test_another_package_adds_a_pass_with_typed_options(install):
    install("align = aligner:Align")
    text, _ = transform("@g = global i8 0", {"align": {"to-bytes": "64"}})
    assemble(text)
    assert "align 64" in text


def test_it_is_scheduled_for_its_property_and_its_version_is_in_the_cache_key(install):
    install("align = aligner:Align")
    schedule = Scheduler([declare("use", requires="aligned")]).schedule(entries("use"))
    assert [step.name for step in schedule.steps] == ["align", "use"]
    assert "aligner 1.5" in repr(schedule)


@pytest.mark.parametrize("target", ["aligner:Missing", "no_such_package:Align", "aligner:replace"])
def test_an_entry_point_that_is_no_pass_is_an_error(install, target):
    install(f"align = {target}")
    assert refusal(transform, "", "align").code == "broken-pass"
