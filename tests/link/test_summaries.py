"""A summary only saves work: a link gives the same bytes with any summary or with none."""

from dataclasses import replace
from functools import cache

import pytest

from linkplan.api import run_plan
from linkplan.bitcode.reading.function import Function
from linkplan.bitcode.reading.metadata import MetadataScope
from linkplan.bitcode.reading.stream import Stream
from linkplan.bitcode.reading.symbols import SymbolDecoder
from linkplan.ir.grammar.values import Operation
from linkplan.ir.module import Module
from linkplan.journal.log import Log
from linkplan.link.linker import Linker
from linkplan.link.options import LinkOptions
from linkplan.load import packing
from linkplan.load.modules import load_module
from linkplan.load.packing import pack_module, summarise, unpack_module
from linkplan.run.steps import writing
from tests.link.linking import entities, link_edges, llvm_link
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


def loaded(*flags):
    return [load_module(content, name, checked=False) for name, content in units(*flags).items()]


def summarised(order=(0, 1, 2), whole=True, flags=()):
    """They are made in `order`, each after those before it."""
    modules, contents, seen = loaded(*flags), [*units(*flags).values()], set()
    made = {at: summarise(modules[at], contents[at], whole=whole, seen=seen) for at in order}
    return [unpack_module(made[at]) for at in sorted(made)]


def linked(modules):
    return link_edges(Module("out"), *(([module], {}) for module in modules))


@pytest.mark.parametrize("flags", [(), ("-S",)])
def test_summaries_made_in_any_order_give_the_same_link(flags):
    expected = linked(loaded(*flags))
    assert linked(summarised(flags=flags)) == expected
    assert linked(summarised(order=(2, 1, 0), flags=flags)) == expected
    assert linked(summarised(whole=False, flags=flags)) == expected


def test_a_large_library_is_opened_from_what_was_skimmed(monkeypatch):
    expected = linked(loaded())
    monkeypatch.setattr(packing, "_SYMBOLS_WORTH_SKIMMING", 0)
    given = zip(loaded(), units().values(), strict=True)
    packed = [summarise(module, content, whole=False, seen=set()) for module, content in given]
    monkeypatch.setattr(Stream, "read_outer", None)
    assert linked(map(unpack_module, packed)) == expected


def test_the_link_is_llvm_links():
    texts = [text.decode() for text in units("-S").values()]
    assert entities(linked(summarised()).text, 22) == entities(llvm_link(texts, 22), 22)


def test_a_summary_serves_a_link_that_lacks_the_inputs_before_it():
    assert linked(summarised()[1:]) == linked(loaded()[1:])


def test_a_link_of_summaries_opens_no_bitcode(monkeypatch):
    modules = summarised()
    monkeypatch.setattr(packing, "_read_bitcode", None)
    assert "OnlyInShape" in linked(modules).text


@pytest.mark.parametrize("read", [loaded, summarised])
def test_a_losing_copy_or_debug_type_is_never_decoded(read, monkeypatch):
    bodies, nodes = set(), set()

    def spy(kind, method, seen):
        original = getattr(kind, method)

        def spying(self, *arguments):
            seen.add((self if kind is Function else id(self), text := original(self, *arguments)))
            return text

        monkeypatch.setattr(kind, method, spying)

    spy(Function, "__call__", bodies)
    spy(MetadataScope, "spell", nodes)
    linked(read())
    assert sum("call noundef i32 @_Z7counterv" in text for _, text in bodies) == 1
    assert sum('name: "unseen"' in text for _, text in nodes) == 1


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
    assert decoded <= {"@f0", "@f7"}  # the first tells where they all are from


def test_a_plain_link_parses_no_instruction(monkeypatch):
    monkeypatch.setattr(Operation, "__init__", None)
    assert "@_Z5third" in linked(loaded("-S")).text


def test_workers_and_the_cache_write_what_one_process_does(monkeypatch):
    def result():
        linker = Linker(Module("out"), Log())
        linker.link(summarised(), LinkOptions(), None)
        return linker.finish()

    monkeypatch.setattr(writing, "_SYMBOLS_WORTH_WORKERS", 0)
    expected = "".join(writing.write_module(result(), 1))
    assert "".join(writing.write_module(result(), 2)) == expected
    assert "".join(writing.write_module(unpack_module(pack_module(result())), 1)) == expected
    # The writer takes the linker's word that nothing is unused.
    assert "".join(writing.write_module(replace(result()), 1)) == expected


@pytest.mark.parametrize("seen", [set(), {packing._SOME_DEBUG_TYPE}])
def test_a_string_that_looks_like_a_reference_stays_as_it_is(seen):
    def unit(name):
        nodes = '!0 = distinct !{!"!1 \\00\\01", !1}\n!1 = !{!"@a !0", !2}\n!2 = !{}'
        return f"define void @{name}() !note !0 {{ ret void }}\n{nodes}"

    contents = [assemble(unit(name)) for name in "ab"]
    packed = [summarise(load_module(c, "a.bc"), c, whole=True, seen=seen) for c in contents]
    text = linked(map(unpack_module, packed)).text
    assert entities(text, 22) == entities(llvm_link([unit("a"), unit("b")], 22), 22)
    assert text.count('!"!1 \\00\\01"') == 2
    assert text.count('!"@a !0"') == 1
