import re

from linkplan import Module, link_into, module_text, parse_module
from linkplan.journal.events import TypeMapped
from tests.link.linking import link, link_edges, modules, refusal
from tests.llvm import assemble


def types(result):
    assemble(result.text, 14)
    return dict(re.findall(r"^(%\S+) = type (.*)", result.text, re.MULTILINE))


def test_recursive_namesakes_merge():
    first = "%node = type { %tree*, %node* }\n%tree = type { %node* }\n@a = global %node* null"
    second = (
        "%tree.7 = type {%node.2*}\n%node.2 = type {%tree.7 *,%node.2*}\n@b = global %tree.7* null"
    )
    assert types(link(first, second)) == {"%node": "{ %tree*, %node* }", "%tree": "{ %node* }"}


def test_namesakes_that_differ_deep_inside_stay_apart():
    texts = [
        f"%outer = type {{ %inner* }}\n%inner = type {{ i{n} }}\n@g{n} = global %outer* null"
        for n in (8, 16)
    ]
    assert types(link(*texts, texts[1].replace("@g16", "@h"))) == {
        "%inner": "{ i8 }",
        "%outer": "{ %inner* }",
        "%inner.1": "{ i16 }",
        "%outer.1": "{ %inner.1* }",
    }


def test_equal_layout_alone_merges_nothing():
    result = link(
        "%Inches = type { i32 }\n@a = global %Inches { i32 1 }",
        "%Grams = type { i32 }\n@b = global %Grams { i32 1 }",
    )
    assert list(types(result)) == ["%Inches", "%Grams"]


def test_structs_that_meet_in_a_symbol_merge_without_a_cast():
    result = link(
        "%File = type opaque\ndeclare void @close(%File*)\n@p = global void (%File*)* @close",
        "%Stream = type { i32 }\ndefine void @close(%Stream* %s) { ret void }",
    )
    assert types(result) == {"%File": "{ i32 }"}
    assert "bitcast" not in result.text


def test_an_opaque_struct_is_completed_in_the_destination_only():
    main, a, b = modules(
        "", "%t = type opaque\n@a = global %t* null", "%t = type { i8 }\n@b = global %t* null"
    )
    result = link_edges(main, ([a], {}), ([b], {}))
    assert types(result) == {"%t": "{ i8 }"}
    [event] = result.events(TypeMapped)
    assert (event.action, event.source, event.first_source) == ("completed", "c.ll", "b.ll")
    opaque = parse_module(a.text)
    before = module_text(opaque)
    link_into(Module("out"), opaque, parse_module(b.text))
    assert module_text(opaque) == before
    assert "%t = type opaque" in module_text(link_into(Module("out"), opaque).module)


def test_a_local_with_a_renamed_types_name_keeps_its_own():
    result = link(
        "%t = type { i8 }\n%0 = type { i8 }\n@a = global { %t, %0 } zeroinitializer",
        "%t = type { i32 }\n%0 = type { i32 }\n"
        "define i32 @f(%0* %0) {\n %t = alloca %t\n %p = getelementptr %t, %t* %t, i32 0, i32 0\n"
        " %v = load %0, %0* %0\n ret i32 0\n}",
    )
    assert len(types(result)) == 4
    assert "getelementptr %t.1, %t.1* %t, i32 0" in result.text
    assert "load %1, %1* %0" in result.text


def test_attribute_groups_and_parameters_follow_a_renamed_type():
    result = link(
        "%t = type { i8 }\n@a = global %t* null",
        "%t = type { i32 }\ndefine void @f(%t* byval(%t) %p) #0 { ret void }\n"
        "attributes #0 = { preallocated(%t) }",
    )
    assert "@f(%t.1* byval(%t.1) %p)" in result.text
    assert "preallocated(%t.1)" in result.text


def copying(function, body):
    return (
        f"%pair = type {body}\ndeclare %pair* @llvm.ssa.copy.p0s_pairs(%pair*)\n"
        f"define %pair* @{function}(%pair* %p) {{\n"
        " %q = call %pair* @llvm.ssa.copy.p0s_pairs(%pair* %p)\n ret %pair* %q\n}"
    )


def test_an_intrinsic_is_named_after_its_mapped_types():
    result = link(copying("f", "{ i8 }"), copying("g", "{ i32 }"), copying("h", "{ i8 }"))
    assemble(result.text, 14)
    assert re.findall(r"declare (.*)", result.text) == [
        "%pair* @llvm.ssa.copy.p0s_pairs(%pair*)",
        "%pair.1* @llvm.ssa.copy.p0s_pair.1s(%pair.1*)",
    ]


def test_a_long_chain_of_structs_merges():
    chain = (
        "".join(f"%s{n} = type {{ %s{n + 1}* }}\n" for n in range(20_000)) + "%s20000 = type {}\n"
    )
    text = link(chain + "@a = global %s0* null", chain + "@b = global %s0* null").text
    assert text.count(" = type ") == 20_001


def test_structs_that_would_contain_each_other_are_refused():
    found = refusal(
        "%in = type opaque\n%out = type { %in }\n@a = global %out* null",
        "%in = type { [2 x %out] }\n%out = type opaque\n@b = global %in* null",
    )
    assert found.code == "recursive-struct"
    assert sorted(found.notes) == ["`in` is `{ [2 x %out] }` in b.ll", "`out` is `{ %in }` in a.ll"]
