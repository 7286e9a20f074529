import pytest

CPUS = """
matrix:
  cpu: [nehalem, haswell]
  level: [O1, O2]
  exclude: [{cpu: nehalem, level: O2}]
modules: {m: a.ll}
outputs: [{module: m, file: $(cpu)-$(level).o}]
"""


def files(plan_file):
    return [str(output.file) for plan in plan_file.plans for output in plan.outputs]


def test_variables_go_anywhere_but_ir_and_check(plans):
    plan = plans.one("""
        vars: {stem: a, file: $(stem).ll, needed: true, version: 16, name: app}
        llvm: $(version)
        modules: {a: $(file), $(name): {ir: "; $(stem)"}}
        edges: [{from: a, to: $(name), only-needed: $(needed), symbols: [$$(stem), $x]}]
        expect: [{module: a, check: "CHECK: $(stem)"}]
    """)
    assert (plan.llvm, plan.modules["a"].content.path.name) == (16, "a.ll")
    assert plan.modules["app"].content.text == "; $(stem)"
    assert plan.edges[0].options.only_needed is True
    assert plan.edges[0].options.symbols == ("$(stem)", "$x")
    assert plan.expectations[0].text == "CHECK: $(stem)"


def test_a_list_variable_is_spliced(plans):
    plan = plans.one("""
        vars: {common: [-O2, -g], none: }
        modules: {m: {compile: a.ll, flags: [$(common), $(none), -Wall]}}
    """)
    assert plan.modules["m"].content.flags == ("-O2", "-g", "-Wall")


def test_set_overrides_and_is_taken_literally(plans):
    plans.write("$(x).ll")
    plan = plans.one("vars: {file: a.ll}\nmodules: {m: $(file)}", file="$(x).ll")
    assert plan.modules["m"].content.path.name == "$(x).ll"


def test_a_matrix_gives_its_combinations_in_order(plans):
    loaded = plans.load(CPUS)
    assert files(loaded) == ["nehalem-O1.o", "haswell-O1.o", "haswell-O2.o"]
    assert loaded.plans[0].combination == {"cpu": "nehalem", "level": "O1"}


def test_set_pins_an_axis(plans):
    assert files(plans.load(CPUS, cpu="haswell")) == ["haswell-O1.o", "haswell-O2.o"]
    assert plans.error(CPUS, cpu="nehalem", level="O2").code == "empty-matrix"
    assert plans.error(CPUS, cpus="haswell").help == "did you mean `cpu`?"


def test_a_value_that_the_axis_lacks_is_used_with_a_warning(plans):
    plan = plans.one(CPUS, cpu="znver3", level="O1")
    assert str(plan.outputs[0].file) == "znver3-O1.o"
    assert [found.code for found in plan.warnings] == ["unknown-axis-value"]


def test_the_keys_of_a_mapping_value_become_variables(plans):
    text = """
        vars: {bits: 64}
        matrix: {target: [{cpu: i686, bits: 32}, {cpu: haswell}]}
        modules: {m: a.ll}
        outputs: [{module: m, file: $(target)/$(cpu)-$(bits).ll}]
    """
    assert files(plans.load(text)) == ["i686/i686-32.ll", "haswell/haswell-64.ll"]
    assert files(plans.load(text, cpu="i686")) == ["i686/i686-32.ll"]
    assert files(plans.load(text, target="haswell")) == ["haswell/haswell-64.ll"]
    assert files(plans.load(text, bits="64")) == ["haswell/haswell-64.ll"]
    assert plans.error(text, cpu="arm").code == "unknown-axis-value"


def test_a_module_that_only_disabled_edges_use_is_not_read(plans):
    plans.write("haswell.ll")
    generic, haswell = plans.load("""
        matrix: {cpu: [generic, {cpu: haswell, helper: b.ll}]}
        modules: {app: a.ll, tuned: $(cpu).ll, helper: $(helper)}
        edges:
          - {from: helper, to: tuned}
          - {from: tuned, to: app, when: {cpu: [haswell]}}
    """).plans
    assert (list(generic.modules), generic.edges) == (["app"], ())
    assert list(haswell.modules) == ["app", "tuned", "helper"]
    assert [edge.number for edge in haswell.edges] == [1, 2]


def test_when_works_on_plain_variables_outputs_and_expectations(plans):
    text = """
        vars: {debug: off}
        modules: {m: a.ll}
        outputs: [{module: m, file: m.ll, when: {debug: on}}]
        expect: [{module: m, absent: [trace], when: {debug: off}}]
    """
    for overrides, counts in (({}, (0, 1)), ({"debug": "on"}, (1, 0))):
        plan = plans.one(text, **overrides)
        assert (len(plan.outputs), len(plan.expectations)) == counts


def test_an_error_is_shown_once_and_names_its_combination_if_that_matters(plans):
    in_some, in_all = plans.errors("matrix: {x: [a, d]}\nmodules: {m: $(x).ll, n: e.ll}")
    assert in_some.notes[-1] == "with x=d"
    assert not any(note.startswith("with") for note in in_all.notes)


def test_combinations_share_a_report_and_an_output_that_is_the_same(plans):
    assert len(plans.load(CPUS + "reports: [{file: all.md}]").plans) == 3
    assert files(plans.load(CPUS.replace("$(cpu)-", ""))) == ["O1.o", "O2.o"]


@pytest.mark.parametrize(
    "differing",
    [
        "modules: {m: $(x).ll}",
        "modules: {m: {}, n: $(x).ll}\nedges: [{from: n, to: m}]",
        "modules: {m: {}, n: c.ll}\nedges: [{from: n, to: m, when: {x: a}}]",
        "modules: {m: {}}\nlibraries: {n: {files: $(x).ll}}\nedges: [{from: n, to: m}]",
        "modules: {m: {file: c.ll, pipeline: [{drop: $(x)}]}}",
    ],
)
def test_an_output_that_differs_between_runs_is_a_clash(plans, differing):
    found = plans.error("matrix: {x: [a, b]}\noutputs: [{module: m, file: m.ll}]\n" + differing)
    assert (found.code, "$(x)" in found.help) == ("output-clash", True)


@pytest.mark.parametrize(
    ("default", "given", "flags"),
    [
        ("[-DX]", "-DA -DB", ("-DA", "-DB")),
        ("[-DX]", "-DA '-DB=1 2'", ("-DA", "-DB=1 2")),
        ("[-DX]", '[-DA, "-Wl,a"]', ("-DA", "-Wl,a")),
        ("[-DX]", "", ()),
        ("[]", "[]", ()),
        ("$(other)", "-DA $(b)", ("-DA", "$(b)")),
        ("-DX", "[-DA, -DB]", ("-DA", "-DB")),
        ("-DX", "-DA=1 2", ("-DA=1 2",)),
        ("-DX", "[ab]*.[ch]", ("[ab]*.[ch]",)),
    ],
)
def test_set_gives_lists(plans, default, given, flags):
    text = "modules: {m: {compile: a.ll, flags: [$(defs)]}}\n"
    text += f"vars: {{defs: {default}, other: [x]}}"
    assert plans.one(text, defs=given).modules["m"].content.flags == flags


@pytest.mark.parametrize("given", ["'open", "[a, [b]]", "[-Wl,a]"])
def test_set_refuses_a_broken_list(plans, given):
    assert plans.error("vars: {v: []}\nmodules: {m: a.ll}", v=given).code == "invalid-value"


def test_set_pins_an_axis_to_several_values(plans):
    text = "matrix: {x: [a, b, c]}\nmodules: {m: $(x).ll}"
    assert [plan.combination["x"] for plan in plans.load(text, x="[c, a]").plans] == ["c", "a"]


def test_a_misspelled_value_in_when_warns(plans):
    loaded = plans.load(CPUS + "expect: [{module: m, defines: [f], when: {cpu: haswel}}]")
    assert [one.code for plan in loaded.plans for one in plan.warnings] == ["unknown-axis-value"]


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("description: $(nothing)", "undefined-variable"),
        ("description: $(pg_config --libdir)", "invalid-value"),
        ("vars: {a: $(b), b: $(a)}\ndescription: $(a)", "cycle"),
        ("vars: {a: [x, y]}\ndescription: in $(a)", "invalid-value"),
        ("vars: {a: maybe}\ncontext: $(a)", "invalid-value"),
        ("matrix: {a: []}\ndescription: $(a)", "invalid-value"),
        ("matrix: {a: [x, x]}", "invalid-value"),
        ("matrix: {a: [x, y]}\nname: $(a)", "invalid-value"),
        ("matrix: {a: [{v: x}], b: [{v: y}]}\ndescription: $(v)", "duplicate-name"),
        ("matrix: {a: [x], exclude: [{b: x}]}", "undefined-variable"),
        ("expect: [{module: m, defines: f, when: {b: x}}]", "undefined-variable"),
        ("vars: {a: x}\nedges: [{from: typo, to: m, when: {a: y}}]", "unknown-name"),
    ],
)
def test_one_fault_is_one_error(plans, text, code):
    assert plans.error("modules: {m: a.ll}\n" + text).code == code


def test_a_disabled_edge_may_name_what_only_other_combinations_have(plans):
    generic, haswell = plans.load("""
        matrix: {cpu: [{cpu: generic, how: none}, {cpu: haswell, how: internal}]}
        modules: {app: a.ll, for-haswell: b.ll}
        edges: [{from: for-$(cpu), to: app, linkage: $(how), when: {cpu: haswell}}]
    """).plans
    assert generic.edges == ()
    assert haswell.edges[0].sources == ("for-haswell",)
