"""Serializing an input only saves work: a link gives the same bytes however that was done."""

from functools import cache

import pytest

from linkplan import Module, module_text, run_plan
from linkplan.bitcode.reading.symbols import SymbolDecoder
from linkplan.ir.input_file import InputFile
from linkplan.journal.events import Log
from linkplan.link.linker import Linker
from linkplan.link.options import LinkOptions
from linkplan.load import serialization
from linkplan.load.modules import open_input
from linkplan.load.serialization import (
    deserialize,
    serialize_for_linking,
    serialize_for_searching,
)
from tests.link.linking import Result, entities, llvm_link
from tests.llvm import assemble, tool

HEADER = """
int counter();
struct OnlyInShape { int unseen; };
struct Late;
template <int (*source)()> struct Shape {
  OnlyInShape *detail;
  __attribute__((noinline)) int area() { return source() + sizeof(*detail); }
};
static const char *name() { return __PRETTY_FUNCTION__; }
"""
UNITS = (
    "int first(Shape<counter> s, Late *) { return s.area() + *name(); }",
    "int second(Shape<counter> s) { return s.area() - *name(); }",
    "struct Late { int n; }; int third(Shape<counter> s, Late l) { return s.area() + l.n; }",
)


@cache
def units(*flags):
    command = ["clang++-22", "-xc++", "-g", "-emit-llvm", *(flags or ["-c"]), "-o", "-", "-"]
    return {f"{n}.bc": tool(*command, stdin=HEADER + unit) for n, unit in enumerate(UNITS)}


def opened(*flags):
    return [open_input(content, name, checked=False) for name, content in units(*flags).items()]


def stored(order=(0, 1, 2), flags=()):
    """The units, each serialized after those before it in `order`, and then restored."""
    files, seen = opened(*flags), set()
    made = {at: serialize_for_linking(files[at], seen) for at in order}
    return [deserialize(made[at]) for at in sorted(made)]


def linked(files):
    files, log = list(files), Log()
    linker = Linker(InputFile.of(Module("out")), files, log)
    for number, file in enumerate(files):
        linker.link([file], LinkOptions(), number)
    return Result(module_text(linker.finish().module()), log.warnings, log.events)


@pytest.mark.parametrize("flags", [(), ("-S",)])
def test_inputs_stored_in_any_order_give_the_same_link(flags):
    expected = linked(opened(*flags))
    assert linked(stored(flags=flags)) == expected
    assert linked(stored(order=(2, 1, 0), flags=flags)) == expected
    assert linked(deserialize(serialize_for_searching(f)) for f in opened(*flags)) == expected


def test_a_library_is_opened_from_its_saved_index(monkeypatch):
    monkeypatch.setattr(serialization, "_SYMBOLS_WORTH_AN_INDEX", 0)
    assert linked(deserialize(serialize_for_searching(f)) for f in opened()) == linked(opened())


def test_the_link_is_llvm_links():
    texts = [text.decode() for text in units("-S").values()]
    assert entities(linked(stored()).text, 22) == entities(llvm_link(texts, 22), 22)


def test_a_stored_input_serves_a_link_that_lacks_the_inputs_before_it():
    assert linked(stored()[1:]) == linked(opened()[1:])


def test_a_stored_input_is_still_the_whole_module():
    assert list(map(module_text, (f.module() for f in stored()))) == [
        module_text(file.module()) for file in opened()
    ]


def test_a_losing_copy_or_debug_type_is_never_decoded():
    for files in (opened(), stored()):
        linked(files)
        bodies = [template.text for file in files for template in file.templates.values()]
        nodes = [node for file in files for node in file.metadata.templates.values()]
        assert sum("call noundef i32 @_Z7counterv" in text for text in bodies) == 1
        assert sum('name: "unseen"' in text for text in nodes) == 1


def test_what_only_needed_leaves_is_neither_decoded_nor_upgraded(tmp_path, monkeypatch):
    functions = "".join(f"define i8* @f{n}(i8* %p) {{\n  ret i8* %p\n}}\n" for n in range(5000))
    (tmp_path / "old.bc").write_bytes(assemble(functions, 14))
    (tmp_path / "plan.yaml").write_text("""
        version: 1
        modules:
          old: old.bc
          new: {ir: "declare ptr @f7(ptr)"}
        edges: [{from: old, to: new, only-needed: true}]
        outputs: [{module: new, file: new.ll}]
    """)
    decoded, decode = set(), SymbolDecoder.__call__
    monkeypatch.setattr(SymbolDecoder, "__call__", lambda s, n: decoded.add(n) or decode(s, n))
    assert run_plan(tmp_path / "plan.yaml", out_dir=tmp_path).succeeded
    assert "define ptr @f7(ptr %p)" in (tmp_path / "new.ll").read_text()
    assert decoded == {"@f7"}


def test_workers_and_the_cache_write_what_one_process_does(project):
    strings = "".join(f"@s{n} = global ptr @s{n + 1}\n" for n in range(6000))
    project.write("many.ll", strings + "@s6000 = external global i8")
    for name, content in units().items():
        project.write(name, content)

    def output(*flags):
        ran = project.linkplan("link", "-S", "many.ll", *units(), "-o", "out.ll", *flags)
        assert ran.status == 0
        return (project.folder / "out.ll").read_text()

    cached = ("--cache-dir", "cache")
    assert output("-j1") == output("-j2") == output("-j2", *cached) == output("-j1", *cached)


@pytest.mark.parametrize("seen", [set(), {serialization._ANY_DEBUG_TYPE}])
def test_a_string_that_looks_like_a_reference_stays_as_it_is(seen):
    def unit(name):
        nodes = '!0 = distinct !{!"!1 \\00\\01", !1}\n!1 = !{!"@a !0", !2}\n!2 = !{}'
        return f"define void @{name}() !note !0 {{ ret void }}\n{nodes}"

    contents = [assemble(unit(name)) for name in "ab"]
    packed = [serialize_for_linking(open_input(c, "a.bc"), seen) for c in contents]
    text = linked(map(deserialize, packed)).text
    assert entities(text, 22) == entities(llvm_link([unit("a"), unit("b")], 22), 22)
    assert text.count('!"!1 \\00\\01"') == 2
    assert text.count('!"@a !0"') == 1
