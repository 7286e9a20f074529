import pytest

MODULES = "libraries: {lib: {files: [c.ll]}}\nmodules: {app: a.ll, util: b.ll, empty: {}}\n"


def test_all_errors_come_at_once_in_order_each_at_its_place(plans):
    found = plans.errors("""
        modules:
          app: {file: a.ll, pipeline: [globaldec]}
          util: bb.ll
        edges:
          - {from: utl, to: app, duplicates: overide}
          - {form: util, to: app}
        outputs: [{module: app, file: ../app.ll}]
    """)
    assert [(one.code, *one.place[1:], one.help) for one in found] == [
        ("unknown-pass", 3, 32, "did you mean `globaldce`?"),
        ("missing-file", 4, 9, "did you mean `b.ll`?"),
        ("unknown-name", 6, 12, "did you mean `util`?"),
        ("invalid-value", 6, 38, "did you mean `override`?"),
        ("unknown-key", 7, 6, "did you mean `from`?"),
        ("output-escapes", 8, 31, "give a path inside it, and choose the folder with --out-dir"),
    ]
    assert found[1].excerpt == "  util: bb.ll"


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("edges: [{from: app, to: app}]", "cycle"),
        ("edges: [{from: app, to: lib}]", "library-as-module"),
        ("edges: [{from: app}]", "missing-key"),
        ("edges: [{from: [], to: app}]", "invalid-value"),
        ("edges: {from: util, to: app}", "invalid-value"),
        ("edges: [util -> app]", "invalid-value"),
        ("edges: [{from: util, to: app, budget: 5}]", "conflicting-keys"),
        ("edges: [{from: util, to: app, kind: imprt, budget: 5}]", "invalid-value"),
        ("edges: [{from: util, to: app, kind: import, symbols: [f]}]", "conflicting-keys"),
        ("edges: [{from: util, to: app, kind: import, decay: 1.5}]", "invalid-value"),
        ("edges: [{from: lib, to: app, only-needed: false}]", "conflicting-keys"),
        ("edges: [{from: util, to: app, symbols: ['@main']}]", "missing-file"),
        ("edges: [{kind: link, from: util, to: app}, {from: util, to: empty}]", "used-after-link"),
        ("outputs: [{module: lib, file: a.ll}]", "library-as-module"),
        ("outputs: [{module: app, file: a.exe}]", "unknown-output-format"),
        ("outputs: [{module: app, file: /a.ll}]", "output-escapes"),
        ("outputs: [{module: app, file: x/../../a.ll}]", "output-escapes"),
        ("outputs: [{module: app, file: a.ll}, {module: util, file: ./a.ll}]", "output-clash"),
        ("outputs: [{module: app, file: a.ll}, {module: app, file: a.ll/b.ll}]", "output-clash"),
        ("outputs: [{module: app, file: a.ll, plugin-opts: [O2]}]", "conflicting-keys"),
        ("outputs: [{module: app, file: a.o, plugin-opts: [O0, mcu=x]}]", "unknown-plugin-opt"),
        ("reports: [{file: r.pdf}]", "unknown-report-format"),
        ("reports: [{file: r.md}, {file: r.md}]", "output-clash"),
        ("reports: [{file: ../r.md}]", "output-escapes"),
        ("reports: [{file: r.csv, template: r.j2}]", "missing-file"),
        ("expect: [{module: app}]", "missing-key"),
        ("expect: [{defines: [f]}]", "missing-key"),
        ("pipelines: {x: [y], y: [x]}", "cycle"),
        ("pipelines: {unused: [{dce: {hard: true}}]}", "invalid-pass-option"),
        ("pipelines: {x: [{inline: {treshold: 5}}]}", "unknown-key"),
        ("pipelines: {x: [{internalize: , keep: [f]}]}", "invalid-value"),
        ("passes: {p: {requires: [nothing]}}", "unknown-property"),
        ("name: ../elsewhere", "invalid-value"),
        ("llvm: 14.0", "invalid-value"),
        ("output: []", "unknown-key"),
    ],
)
def test_one_fault_is_one_error(plans, text, code):
    found = plans.error(MODULES + text)
    assert (found.code, found.place.line, found.excerpt) == (code, 4, text)


@pytest.mark.parametrize(
    ("module", "code"),
    [
        ("{file: a.ll, ir: ''}", "conflicting-keys"),
        ("{file: a.ll, flags: [-O2]}", "conflicting-keys"),
        ("{duplicates: override}", "conflicting-keys"),
        ("{attributes: {target-cpu: haswell}}", "attributes-on-empty-module"),
        ("{fiel: a.ll, attributes: {target-cpu: haswell}}", "unknown-key"),
        ("{file: a.ll, attributes: {target-features: [avx2]}}", "invalid-value"),
        ("{files: ['*.bc']}", "no-match"),
        ("'*.ll'", "missing-file"),
        (".", "missing-file"),
        ("[a.ll, b.ll]", "invalid-value"),
        ("{compile: a.ll, flags: '-DX=\"'}", "invalid-value"),
    ],
)
def test_a_faulty_module_is_one_error(plans, module, code):
    assert (
        plans.error(f"modules: {{m: {module}}}\noutputs: [{{module: m, file: m.ll}}]").code == code
    )


@pytest.mark.parametrize("file", ["", "[b.ll]"])
def test_a_replacement_that_is_no_path_is_one_error(plans, file):
    library = f"libraries: {{lib: {{dir: ., replace: {{c.ll: {file}}}}}}}"
    assert plans.error("modules: {m: a.ll}\n" + library).code == "invalid-value"


@pytest.mark.parametrize("more", ["", "vars: {x: a}"])
def test_a_refused_section_does_not_hide_an_unknown_name(plans, more):
    found = plans.errors(f"{MODULES}llvm: 7\nedges: [{{from: typo, to: app}}]\n{more}")
    assert [one.code for one in found] == ["invalid-value", "unknown-name"]


def test_an_empty_module_takes_a_triple(plans):
    plan = plans.one("modules: {m: {attributes: {triple: wasm32}}}")
    assert plan.modules["m"].attributes.triple == "wasm32"


def test_a_cycle_is_spelled_out(plans):
    edges = "edges: [{from: app, to: util}, {from: util, to: empty}, {from: empty, to: app}]"
    assert plans.error(MODULES + edges).message.endswith("util -> empty -> app -> util")


def test_only_what_comes_after_a_link_is_refused(plans):
    edges = "edges: [{from: util, to: empty}, {kind: link, from: util, to: app}]\n"
    assert len(plans.one(MODULES + edges).edges) == 2
    found = plans.error(MODULES + edges + "outputs: [{module: util, file: util.ll}]")
    assert found.code == "used-after-link"
    assert found.notes == ("the edge on line 4 links it into `app`",)


def test_pipelines_are_spliced_and_may_have_the_name_of_a_pass(plans):
    plan = plans.one("""
        modules: {m: {file: a.ll, pipeline: [inline, verify]}}
        pipelines: {inline: [inline, tidy], tidy: [dce, {globaldce: }]}
    """)
    steps = plan.modules["m"].schedule.steps
    assert [step.name for step in steps] == ["inline", "dce", "globaldce", "verify"]


def test_a_misspelled_pipeline_is_suggested(plans):
    found = plans.error("modules: {m: {pipeline: tidyup}}\npipelines: {tidy-up: [dce]}")
    assert found.help == "did you mean `tidy-up`?"


CONFLICT = """
modules: {bad: {file: a.ll, pipeline: [isel]}, good: b.ll}
passes:
  close: {establishes: [closed]}
  guard: {establishes: [guarded]}
  isel: {requires: [closed, guarded]}
"""


@pytest.mark.parametrize("module", ["", "module: bad, "])
def test_an_expected_error_goes_with_its_module(plans, module):
    modules = plans.one(CONFLICT + f"expect: [{{{module}diagnostic: pass-conflict}}]").modules
    assert [(one.code, one.module) for one in modules["bad"].errors] == [("pass-conflict", "bad")]
    assert modules["good"].errors == ()


@pytest.mark.parametrize("more", ["", "expect: [{module: good, diagnostic: pass-conflict}]"])
def test_an_error_that_is_not_expected_there_is_raised(plans, more):
    assert plans.error(CONFLICT + more).code == "pass-conflict"


@pytest.mark.parametrize(
    "fault",
    [
        "edges: [{from: m, to: typo}]",
        "edges: [{from: m, to: m}]",
        "outputs: [{module: m, file: /}]",
    ],
)
def test_a_faulty_use_does_not_hide_a_missing_file(plans, fault):
    missing, _ = plans.errors("modules: {m: gone.ll}\n" + fault)
    assert missing.code == "missing-file"


@pytest.mark.parametrize(("pipeline", "warned"), [("[globaldce]", 1), ('[{opt: "lto<O2>"}]', 0)])
def test_a_plugin_level_warns_where_nothing_optimises_the_ir(plans, pipeline, warned):
    plan = plans.one(f"""
        modules: {{app: {{file: a.ll, pipeline: {pipeline}}}, copy: {{}}}}
        edges: [{{from: app, to: copy}}]
        outputs: [{{module: copy, file: a.o, plugin-opts: [O2]}}]
    """)
    assert [found.code for found in plan.warnings] == ["no-effect"] * warned


@pytest.mark.parametrize(
    ("edge", "code"),
    [
        ("from: ir, to: source, linkage: weak", "conflicting-keys"),
        ("from: source, to: ir", "conflicting-keys"),
        ("from: library, to: source", "library-as-module"),
        ("from: source, to: source", "cycle"),
    ],
)
def test_a_builtin_edge_leads_from_modules_to_one_that_compiles(plans, edge, code):
    found = plans.error(f"""
        libraries: {{library: {{files: b.ll}}}}
        modules: {{ir: a.ll, source: {{compile: c.ll}}}}
        edges: [{{kind: builtin, {edge}}}]
    """)
    assert found.code == code
