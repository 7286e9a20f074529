"""`f` and `"\\01_f"` are one symbol on Mach-O, as they would be to the native linker."""

import pytest

from tests.link.linking import library_of, link, link_edges, modules, refusal
from tests.llvm import execute, tool
from tests.project import calling, returning

MACH_O = 'target triple = "arm64-apple-macosx14.0.0"\n'
LINUX = 'target triple = "x86_64-pc-linux-gnu"\n'
BOTH_WAYS = [("f", '"\\01_f"'), ('"\\01_f"', "f")]


def optimized(text):
    return tool("opt-22", "-O2", "-S", stdin=text).decode()


@pytest.mark.parametrize(("used", "defined"), BOTH_WAYS)
@pytest.mark.parametrize("options", [{}, {"only_needed": True}, {"linkage": "internal"}])
def test_a_call_reaches_the_definition(used, defined, options):
    linked = link(MACH_O + calling("main", used), MACH_O + returning(defined, 7), **options)
    assert linked.warnings == []
    assert optimized(linked.text).count("ret i32 7") == 2
    assert "declare" not in linked.text


@pytest.mark.parametrize(("used", "defined"), BOTH_WAYS)
@pytest.mark.parametrize("take", ["symbols", "members"])
def test_a_library_gives_one_definition(tmp_path, used, defined, take):
    files = {name: tmp_path / name for name in ("first.ll", "second.ll")}
    files["first.ll"].write_text(MACH_O + returning(defined, 7))
    files["second.ll"].write_text(MACH_O + returning(used, 8))
    [app] = modules(MACH_O + calling("main", used))
    library = library_of(*files.values())
    linked = link_edges(app, ([library], {"only_needed": True, "take": take}))
    assert "ret i32 7" in linked.text and "ret i32 8" not in linked.text


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
@pytest.mark.parametrize("linkage", ["weak", "internal"])
def test_a_strong_definition_keeps_the_symbol(tmp_path, order, linkage):
    texts = returning("f", 1, linkage) + "@p = global ptr @f\n", returning('"\\01f"', 2)
    linked = link(*(LINUX + texts[n] for n in order), LINUX + calling("main", '"\\01f"'))
    assert execute(linked.text, tmp_path).returncode == 2


def test_two_strong_definitions_are_refused():
    found = refusal(MACH_O + returning('"\\01_f"'), MACH_O + returning("f"))
    assert found.code == "symbol-spelled-twice"
    assert found.notes == ("first in a.ll:2, again in b.ll:2",)


@pytest.mark.parametrize(("target", "used"), [(MACH_O, '"\\01f"'), (LINUX, '"\\01_f"')])
def test_another_prefix_is_another_symbol(target, used):
    assert "declare" in link(target + calling("main", used), target + returning("f")).text
