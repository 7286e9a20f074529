import pytest

from tests.llvm import assemble
from tests.passes import pipelines
from tests.passes.pipelines import refusal, transform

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
    def install(entry_point, source=PACKAGE):
        pipelines.install(source, entry_point, tmp_path, monkeypatch)

    return install


def test_another_package_adds_a_pass_with_typed_options(install):
    install("align = my_package:Align")
    text, _ = transform("@g = global i8 0", {"align": {"to-bytes": "64"}})
    assemble(text)
    assert "align 64" in text


def test_reduce_keeps_a_code_of_the_packages_own(install, project):
    refusing = PACKAGE.replace("symbols = {", "raise failure('crooked', 'no')\n        symbols = {")
    install("align = my_package:Align", f"from linkplan.passes.toolkit import failure{refusing}")
    project.plan("modules: {a: {pipeline: [dce, align]}, b: {}}")
    assert project.linkplan("reduce", "p.plan.yaml", "--diagnostic=crooked", "-osmall").status == 0
    assert project.read("small/reduced.plan.yaml").endswith("a:\n    pipeline: [align]\n")


def test_it_is_scheduled_for_its_property_and_its_version_is_in_the_cache_key(install, project):
    install("align = my_package:Align")
    project.plan("""
        passes: {use: {requires: [aligned]}}
        modules: {app: {pipeline: [use]}}
        expect: [{module: app, schedule: [align, use]}]
    """)
    assert "build app" in project.ran()
    assert not project.ran()
    project.write("my_package-1.5.dist-info/METADATA", "Name: my_package\nVersion: 1.6\n")
    assert "build app" in project.ran()


@pytest.mark.parametrize(
    "target", ["my_package:Missing", "no_such_package:Align", "my_package:replace"]
)
def test_an_entry_point_that_is_no_pass_is_an_error(install, target):
    install(f"align = {target}")
    assert refusal(transform, "", "align").code == "broken-pass"


FAULTY = """from dataclasses import dataclass
from linkplan.passes.base import FunctionPass, ModulePass

@dataclass(frozen=True)
class Faulty({kind}):
    name = "faulty"
    def __post_init__(self): {on_setup}
    def run(self, subject, context): {on_run}
{on_import}
"""
FUNCTION = "define i8 @f() { %a = add i8 1, 1  ret i8 %a }"


def fault(install, kind="ModulePass", **code):
    parts = dict.fromkeys(("on_setup", "on_run", "on_import"), "pass") | code
    install("faulty = my_package:Faulty", FAULTY.format(kind=kind, **parts))
    return refusal(transform, FUNCTION, "dce", "faulty")


@pytest.mark.parametrize(("when", "line"), [("on_setup", 7), ("on_run", 8), ("on_import", 9)])
@pytest.mark.parametrize("kind", ["ModulePass", "FunctionPass"])
def test_an_exception_names_the_pass_and_its_line(install, tmp_path, kind, when, line):
    found = fault(install, kind, **{when: "{}['key']"})
    assert found.code == "broken-pass"
    assert found.message.endswith("the pass `faulty` from `my_package` raised KeyError: 'key'")
    assert ("in function `f`" in found.message) == ((kind, when) == ("FunctionPass", "on_run"))
    assert found.notes[-1].startswith(f"at {tmp_path / 'my_package.py'}:{line}, in ")


def test_a_module_pass_must_return_a_module(install):
    assert fault(install).message == "the pass `faulty` did not return a module"


def test_a_function_that_a_pass_leaves_broken_names_the_pass(install):
    found = fault(install, "FunctionPass", on_run="return subject.entry.instructions.pop(0)")
    assert "`%a` is used but not defined" in found.message
    assert found.notes == ("found after changes by `faulty`",)
