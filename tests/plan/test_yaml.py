import pytest

from linkplan import LinkplanError
from linkplan.diagnostics import Place
from linkplan.plan.loader import load_plan

CLEAN = "version: 1\nmodules:\n  größe:\n    ir: |\n      ; é\n      @x = global i8 0\n  b: b.ll\n"


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        ("\ufeff" + CLEAN).encode("utf-16-be"),
        CLEAN.rstrip().encode(),
        f"# A comment.\n---\n{CLEAN}...\n".encode(),
    ],
)
def test_however_it_is_saved_a_plan_is_the_same(plans, saved):
    (plans.folder / "p.yaml").write_bytes(saved)
    modules = load_plan(plans.folder / "p.yaml").plans[0].modules
    assert list(modules) == ["größe", "b"]
    assert modules["größe"].content.text == "; é\n@x = global i8 0\n"


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16-le", "utf-32"])
def test_another_encoding_is_named_as_the_cause(plans, encoding):
    (plans.folder / "p.yaml").write_bytes(CLEAN.encode(encoding))
    with pytest.raises(LinkplanError, match=r"(?s)yaml-syntax.*UTF-8"):
        load_plan(plans.folder / "p.yaml")


def test_scalars_stay_as_typed(plans):
    plan = plans.one("""
        modules: {on: a.ll, 3.10: b.ll, null: {}}
        edges: [{from: [on, 3.10], to: null, symbols: [010, no, 1e3, ~], only-needed: Yes}]
    """)
    (edge,) = plan.edges
    assert (edge.sources, edge.destination) == (("on", "3.10"), "null")
    assert edge.options.symbols == ("010", "no", "1e3", "~")
    assert edge.options.only_needed is True


def test_anchors_and_merge_keys(plans):
    plan = plans.one("""
        x-shared: &shared {to: app, duplicates: override, ctors: drop}
        modules: {a: &file a.ll, b: *file, app: {}}
        edges:
          - {<<: *shared, from: a}
          - {ctors: keep, <<: [{duplicates: keep-first}, *shared], from: b}
    """)
    assert plan.modules["b"].content.path.name == "a.ll"
    options = [(edge.options.duplicates, edge.options.ctors) for edge in plan.edges]
    assert options == [("override", "drop"), ("keep-first", "keep")]


def test_a_section_that_is_all_commented_out_is_empty(plans):
    assert plans.one("modules: {a: a.ll}\nedges:\n  # - {from: b, to: a}\nvars:\n").edges == ()


def test_a_duplicate_key_names_both_lines(plans):
    found = plans.error("modules:\n  a: a.ll\n  a: b.ll\n")
    assert (found.code, found.place.line, found.excerpt) == ("duplicate-key", 4, "  a: b.ll")
    assert found.notes == ("first on line 3",)


@pytest.mark.parametrize(
    ("module", "cause"),
    [
        ("{pipeline: [{internalize: {keep: [*_init]}}]}", 'quote it: "*_init"'),
        ("{pipeline: [{internalize: {keep: [@main]}}]}", "without `@`"),
        ("{pipeline: [{drop: [%struct.a]}]}", 'quote it: "%struct.a"'),
        ("{pipeline: [{drop: [!llvm.ident ]}]}", "without `!`"),
        ("{pipeline: [{drop: [!llvm.ident]}]}", "without `!`"),
        ("{files: [*.ll]}", 'quote it: "*.ll"'),
        ("\n    files: **/*.ll", 'quote it: "**/*.ll"'),
        ("{pipeline: [function(sroa,gvn)]}", "the comma after `function(sroa`"),
        ("{pipeline: [{opt: function(sroa,gvn)}]}", "the comma after `function(sroa`"),
        ("{file: a.ll, attributes: {target-features: +avx2,+fma}}", "the comma after `+avx2`"),
        ("{file: a.ll, attributes: {target-features: +avx2, +fma}}", "the comma after `+avx2`"),
        ("{compile: a.ll, flags: [-fsanitize=address,undefined]}", "the comma after"),
        ("{compile: a.ll, flags: [-Wp,-DX]}", "the comma after `-Wp`"),
        ("{file:a.ll}", "put a space after the colon"),
        ("\n\tfile: a.ll", "indented with a tab"),
        ('"dir\\a.ll\\x"', "backslash"),
        ("\n    ir: >\n      ; comment\n      @x = global i8 0", "YAML joins these lines"),
        ("\n    ir:\n      @x = global i8 0", "`|`"),
        ("\n    ir:\n      ; comment\n      declare void @f()", "`|`"),
        ("a.ll\n```", "Markdown fence"),
        ("a.ll\n  n:\xa0b.ll\n  o: c.ll", "no-break space"),
        ("{file:\xa0a.ll}", "no-break space"),
        ("${file}", "`$(name)`"),
        ("# a.ll", "write `{}`"),
        ("a.ll\n---\nversion: 1", "second YAML document"),
    ],
)
def test_a_trap_is_named(plans, module, cause):
    assert cause in str(plans.error(f"modules:\n  m: {module}\n"))


def test_commas_that_are_meant_pass(plans):
    plan = plans.one("""
        modules:
          m:
            compile: [a.ll,b.ll]
            flags: [-O2,-DX=1,-g, "-Wp,-DY"]
            attributes:
              target-features: +avx2,+fma
    """)
    assert plan.modules["m"].content.flags == ("-O2", "-DX=1", "-g", "-Wp,-DY")
    assert plan.modules["m"].attributes.target_features == ("+avx2", "+fma")


def test_inline_ir_knows_where_it_starts(plans):
    plan = plans.one("modules:\n  m:\n    ir: |\n      @x = global i8 0\n")
    assert plan.modules["m"].content.origin.place == Place(str(plans.folder / "p.plan.yaml"), 5, 7)


@pytest.mark.parametrize("text", ["", "# nothing\n", "- a\n", "define void @f()\n"])
def test_a_file_that_is_no_plan_gets_one_error(plans, text):
    plans.write("p.yaml", content=text)
    with pytest.raises(LinkplanError, match="linkplan init") as raised:
        load_plan(plans.folder / "p.yaml")
    assert len(raised.value.diagnostics) == 1


def test_a_later_version_is_the_only_error(plans):
    plans.write("p.yaml", content="version: 2\nnovelty: true\n")
    with pytest.raises(LinkplanError) as raised:
        load_plan(plans.folder / "p.yaml")
    assert [found.code for found in raised.value.diagnostics] == ["unsupported-version"]
