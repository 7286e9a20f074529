"""A link's own quick scans find what the grammar finds."""

from functools import cache

from linkplan import parse_module
from linkplan.ir.grammar.constants import parse_constant, values_within
from linkplan.ir.grammar.metadata import is_reference, parse_node
from linkplan.ir.grammar.symbols import parse_attachments, parse_body, parse_extras, parse_signature
from linkplan.ir.grammar.values import Node
from linkplan.ir.scanning.references import header_references, references
from linkplan.ir.scanning.syntax import field
from linkplan.ir.template import Template
from linkplan.ir.types import parse_type
from tests.llvm import tool

PROGRAM = r"""
struct Text { const char *at = "@not !1 #2 %names"; bool operator!(); ~Text(); };
struct Base { virtual int size(Text) = 0; virtual ~Base() {} };
template <int (*f)()> struct Sized : Base { int size(Text t) override { return f() + !t; } };
int odd() asm("odd name, scope: !3");
Base *make(int n) {
  asm volatile("# @nothing !4");
  try { Text t; return n ? new Sized<odd> : nullptr; } catch (int) { return nullptr; }
}
"""


@cache
def compiled(*flags):
    command = ["clang++-22", "-xc++", "-g", "-O1", "-emit-llvm", *flags, "-o", "-", "-"]
    return parse_module(tool(*command, stdin=PROGRAM), "program", verify=False)


def globals_in(values):
    return {each.text for value in values for each in values_within(value) if each.kind == "global"}


def nodes_in(metadata):
    if isinstance(metadata, Node):
        return set().union(*map(nodes_in, (*metadata.operands, *metadata.fields.values())))
    return {metadata} if is_reference(metadata) else set()


def with_sigil(names, sigil):
    return {name for name in names if name[0] == sigil}


def test_a_body_mentions_what_its_operations_use():
    functions = [s for s in compiled("-S").symbols.values() if s.kind == "function" and s.content]
    assert len(functions) > 3
    for function in functions:
        operations = [each.operation for each in parse_body(function.body) if each.operation]
        values = [value for each in operations for value in each.operands]
        metadata = [node for each in operations for _, node in each.attachments]
        metadata += [value.metadata for value in values]
        groups = {one.name for each in operations if each.call for one in each.call.attributes}
        mentions = Template.of(function.body).references
        assert with_sigil(mentions, "@") == globals_in(values)
        assert with_sigil(mentions, "!") == set().union(*map(nodes_in, metadata))
        assert with_sigil(mentions, "#") == with_sigil(groups, "#")


def test_the_top_level_is_cut_where_the_grammar_ends_each_part():
    for symbol in compiled("-S").symbols.values():
        attached = {node for _, node in parse_attachments(symbol)}
        assert with_sigil(header_references(symbol), "!") == attached
        if symbol.kind == "function":
            assert parse_type(symbol.value_type) == parse_signature(symbol).type
            parse_extras(symbol)
        elif symbol.kind == "variable" and symbol.content:
            initializer = parse_constant(symbol.body, parse_type(symbol.type))
            assert with_sigil(Template.of(symbol.body).references, "@") == globals_in([initializer])


TRICKY = (
    '!DISubprogram(linkageName: "a, name: ", name:"b(" , scope:!1)',
    '!DICompositeType(tag: DW_TAG_class_type, scope: !DIFile(filename: "a", directory: ""))',
    '!DICompositeType(elements: !{!DIEnumerator(name: "inner", value: 1), !2}, name: "outer")',
    '!DIDerivedType(flags: DIFlagPublic | DIFlagFwdDecl, name: "!7")',
)


def test_a_field_and_the_operands_of_a_node_are_the_grammars():
    for text in (*compiled("-S").metadata.values(), *TRICKY):
        node = parse_node(text)
        assert set(references(text, "!")) == nodes_in(node)
        for name in (
            "tag",
            "name",
            "linkageName",
            "identifier",
            "scope",
            "flags",
            "templateParams",
        ):
            assert field(text, name) == (node.field(name) or ""), text
