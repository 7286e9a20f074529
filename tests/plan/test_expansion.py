"""`include`, `for-each`, axes, patterns in `from`, and `linkplan expand`."""

import pytest

from linkplan.plan.loader import load_plan
from tests.project import calling, returning

KNOBS = """
    include: common.yaml
    for-each:
      - in: {source: {files: ["knobs/*.ll"]}, bits: $(widths)}
        exclude: [{source.stem: slow, bits: 32}]
        modules:
          knob-$(source.stem)-$(bits): $(source)
        outputs:
          - {module: knob-$(source.stem)-$(bits), file: $(source.stem)_$(bits).ll}
    edges:
      - {from: ["knob-*-64"], to: app}
    outputs: [{module: app, file: app.ll}]
"""


@pytest.fixture
def knobs(project):
    project.write("common.yaml", "vars: {widths: [32, 64]}\nmodules: {app: main.ll}\n")
    project.write("main.ll", calling("main", "fast"))
    project.write("knobs/fast.ll", returning("fast"))
    project.write("knobs/slow.ll", returning("slow"))
    project.plan(KNOBS)
    return project


def steps(module):
    return [step.name for step in module.schedule.steps]


def test_a_loop_builds_each_file_and_an_edge_gathers_the_results(knobs):
    assert knobs.run("--depfile", "out.d").status == 0
    assert list(knobs.files()) == ["app.ll", "fast_32.ll", "fast_64.ll", "slow_64.ll"]
    assert "define i32 @slow" in knobs.read("out/app.ll")
    assert {f"{knobs.folder}/common.yaml:", f"{knobs.folder}/knobs:"} < set(
        knobs.read("out.d").split()
    )
    assert "knob-fast-64" in knobs.linkplan("why", "p.plan.yaml", "app", "fast").out
    assert knobs.ran() == {}


def test_the_depfile_does_not_watch_a_cache_that_a_glob_walks_through(knobs):
    knobs.plan("modules: {m: {files: '**/*.ll'}}\noutputs: [{module: m, file: m.bc}]")
    assert [knobs.run("--depfile", "out/m.d").status for _ in range(2)] == [0, 0]
    assert f"{knobs.folder}/cache" not in knobs.read("out/m.d")


def test_a_failed_link_in_a_loop_names_its_values(knobs):
    knobs.write("knobs/slow.ll", "define")
    assert "with source=knobs/slow.ll, bits=64" in knobs.run().err


def test_a_mistake_that_fails_each_repetition_is_shown_once(project):
    project.plan("""
        for-each:
          - in: {n: [1, 2, 3], name: [x, y]}
            modules: {$(name)$(n): {ir: "@g = global i8 0", pipeline: [{rename: {$(name): z}}]}}
    """)
    done = project.run()
    assert done.err.count("error[unknown-symbol]") == 2 and "2 errors" in done.out
    assert "with n=1, name=y\n  the same in 2 more repetitions" in done.err


def test_reduce_needs_neither_the_included_file_nor_the_loop(knobs):
    knobs.write("knobs/again.ll", returning("slow"))
    done = knobs.linkplan("reduce", "p.plan.yaml", "--diagnostic", "duplicate-symbol", "-o", "r")
    assert done.status == 0
    assert len(knobs.files("r")) == 3
    knobs.write("common.yaml", "")
    assert "duplicate-symbol" in knobs.linkplan("run", "r/reduced.plan.yaml").err


def test_an_output_cannot_replace_an_included_file(project):
    project.write("list.json", '{"modules": {"m": {}}}')
    project.plan("include: list.json\nreports: [{file: list.json}]")
    assert "output-overwrites-input" in project.run("--out-dir", ".").err
    assert project.read("list.json") == '{"modules": {"m": {}}}'


def test_included_entries_come_first_and_the_including_files_variables_win(plans):
    plans.write("sub/base.yaml", content="vars: {x: a, y: a}\nmodules: {base: $(y).ll}")
    plans.write(
        "sub/more.yaml",
        content="include: sub/base.yaml\nvars: {x: b, y: b}\nedges: [{from: base, to: app}]",
    )
    text = """
        edges: [{from: own, to: app}]
        modules: {app: {}, own: $(x).ll}
        vars: {x: c}
        include: [sub/base.yaml, sub/more.yaml]
    """
    plan = plans.one(text)
    assert list(plan.modules) == ["base", "app", "own"]
    assert [edge.sources for edge in plan.edges] == [("base",), ("own",)]
    assert [plan.modules[name].content.path.name for name in ("base", "own")] == ["b.ll", "c.ll"]
    assert plans.one(text, y="c").modules["base"].content.path.name == "c.ll"


def test_the_matrix_may_choose_the_included_file_and_take_its_values_from_one(plans):
    plans.write("all.yaml", content="vars: {arches: [x86, arm]}")
    plans.write("x86.yaml", content="vars: {file: a.ll}")
    plans.write("arm.yaml", content="vars: {file: b.ll}")
    text = "include: [all.yaml, $(arch).yaml]\nmatrix: {arch: $(arches)}\nmodules: {m: $(file)}"
    for settings, files in (({}, ["a.ll", "b.ll"]), ({"arches": "arm", "file": "c.ll"}, ["c.ll"])):
        runs = plans.load(text, **settings).plans
        assert [plan.modules["m"].content.path.name for plan in runs] == files


def test_a_file_included_in_a_loop_is_a_template(plans):
    plans.write(
        "template.yaml",
        content="vars: {pass: dce}\npipelines: {tidy: [globaldce]}\n"
        "modules: {$(x): {file: $(x).ll, pipeline: [$(pass), tidy]}}",
    )
    plan = plans.one("for-each: [{in: {x: [a, b]}, vars: {pass: verify}, include: template.yaml}]")
    assert [steps(plan.modules[name]) for name in "ab"] == [["verify", "globaldce"]] * 2


def test_every_kind_of_axis(plans):
    plans.write("src/x/one.tar.ll", "src/y/$(two).ll")
    plans.write("dirs.txt", content="x\n# not this\ny\n")
    plan = plans.one("""
        vars: {label: $(cpu.name)-$(os.name)-$(bits)}
        for-each:
          - in: {dir: "@dirs.txt", f: {files: src/$(dir)/*.ll}}
            modules: {"$(f.dir) $(f.stem) $(f.name)": $(f)}
          - in: {cpu: [{name: arm, bits: 32}], os: [{name: linux}, {name: mac}]}
            when: {os: mac}
            for-each: [{in: {n: [1, 2]}, modules: {$(label)-$(n): {}}}]
    """)
    assert list(plan.modules) == [
        "src/x one.tar one.tar.ll",
        "src/y $(two) $(two).ll",
        "arm-mac-32-1",
        "arm-mac-32-2",
    ]


def test_a_block_that_when_disables_reads_nothing_and_declares_nothing(plans):
    text = """
        vars: {mode: release, none: []}
        modules: {app: a.ll}
        for-each:
          - {when: {mode: debug}, in: {f: {files: "absent/*"}}, modules: {trace: $(f)}}
          - {in: {x: $(none)}, modules: {$(x): {}}}
        edges: [{from: trace, to: app, when: {mode: debug}}]
    """
    assert list(plans.one(text).modules) == ["app"]
    assert plans.error(text, mode="debug").code == "no-match"


def test_a_blocks_condition_may_need_the_loops_own_variables(plans):
    plan = plans.one("""
        vars: {chosen: b.ll}
        for-each:
          - {in: {x: [a, b]}, when: {chosen: $(x).ll}, modules: {$(x): {}}}
          - {in: {x: [c, d]}, vars: {y: $(x)}, when: {y: d}, modules: {$(x): {}}}
    """)
    assert list(plan.modules) == ["b", "d"]


def test_include_takes_globs_and_exclusions(plans):
    for name in "abc":
        plans.write(f"parts/{name}.yaml", content=f"modules: {{{name}: {{}}}}")
    plan = plans.one("include: ['parts/*.yaml', '!parts/[ab].yaml', parts/a.yaml]")
    assert list(plan.modules) == ["c", "a"]


def test_patterns_in_from_match_in_the_order_of_declaration(plans):
    plan = plans.one("""
        modules: {m-z: a.ll, m-all: {}, m-test: a.ll, m-a: b.ll, first: c.ll}
        edges: [{from: [first, "m-*", "!*-test", "*"], to: m-all}]
    """)
    assert plan.edges[0].sources == ("first", "m-z", "m-a", "m-test")


def test_when_on_an_entry_of_a_pipeline(plans):
    debug, release = plans.load("""
        matrix: {mode: [debug, release]}
        pipelines: {small: [{strip-debug: {}, when: {mode: release}}, globaldce]}
        modules:
          m:
            pipeline:
              - verify:
                when: {mode: debug}
              - {small: {}, when: {mode: release}}
              - {drop: [llvm.ident], when: {mode: [debug, release]}}
    """).plans
    assert steps(debug.modules["m"]) == ["verify", "drop"]
    assert steps(release.modules["m"]) == ["strip-debug", "globaldce", "drop"]


def test_a_mistake_shows_its_line_its_values_and_the_including_line(plans):
    plans.write("inc.yaml", content="for-each:\n- in: {x: [a, d]}\n  modules: {m$(x): $(x).ll}")
    found = plans.error("name: p\ninclude: inc.yaml")
    assert found.place[:2] == (str(plans.folder / "inc.yaml"), 3)
    assert found.excerpt == "  modules: {m$(x): $(x).ll}"
    assert found.notes[1:] == ("with x=d", f"included from {plans.folder}/p.plan.yaml:3")


def test_a_named_pipeline_is_told_that_it_is_outside_the_loop(plans):
    found = plans.error("""
        pipelines: {p: [{dce: {}, when: {os: mac}}]}
        for-each: [{in: {os: [mac]}, modules: {m: {pipeline: p}}}]
    """)
    assert found.code == "undefined-variable" and "only inside its block" in found.help


def test_a_name_given_twice_shows_both_places(plans):
    plans.write("inc.yaml", content="\nmodules: {m: b.ll}")
    found = plans.error("include: inc.yaml\nmodules: {m: a.ll}")
    assert (found.code, found.place.line) == ("duplicate-name", 3)
    assert f"{plans.folder}/inc.yaml:2" in found.notes[0]


@pytest.mark.parametrize(
    ("included", "text", "code"),
    [
        ("include: p.plan.yaml", "include: inc.yaml", "cycle"),
        ("for-each: [{include: inc.yaml}]", "include: inc.yaml", "cycle"),
        ("", "include: absent.yaml\nedges: [{from: n, to: m}]", "missing-file"),
        ("", "include: $(absent).yaml", "undefined-variable"),
        ("", r'description: "\x24(absent)"', "undefined-variable"),
        ("", 'description: "$\\\n  (absent)"', "undefined-variable"),
        ("- a", "include: inc.yaml", "invalid-value"),
        ("a: [", "include: inc.yaml", "yaml-syntax"),
        ("matrix: {x: [a]}", "include: inc.yaml", "unknown-key"),
        ("module: {n: {}}", "include: inc.yaml\nedges: [{from: n, to: m}]", "unknown-key"),
        ("pipelines: {p: [typo]}", "include: inc.yaml", "unknown-pass"),
        ("vars: {v: 1}", "include: [inc.yaml, other.yaml]", "duplicate-name"),
        ("", "for-each: [{in: {x: [a, b, c]}, modules: {n: {}}}]", "duplicate-name"),
        ("", "for-each: [{in: {x: [a, b]}, outputs: [{module: m, file: o.ll}]}]", "output-clash"),
        ("", "for-each: [{in: {x: [a, b]}, when: {y: a}}]", "undefined-variable"),
        ("", "for-each: [{in: {x: $(y)}, modules: {$(x): {}}}]", "undefined-variable"),
        ("", "for-each: [{in: {x: {files: '*.c'}}}]\nedges: [{from: 'k*', to: m}]", "no-match"),
        ("", "for-each: [{in: {x: [a]}}]\ndescription: $(x)", "undefined-variable"),
        ("", "for-each: {in: {x: [a]}}", "invalid-value"),
        ("", "vars: {v: []}\nmatrix: {x: $(v)}", "empty-matrix"),
        ("", "edges: [{from: 'k*', to: m}]", "no-match"),
        ("", "outputs: [{module: m, file: '*.ll'}]", "invalid-value"),
        ("", "pipelines: {p: [{dce: {}, when: {x: a}}]}", "undefined-variable"),
        ("", "vars: {x: a}\npipelines: {p: [dce, {when: {x: a}}]}", "missing-key"),
    ],
)
def test_one_fault_is_one_error(plans, included, text, code):
    plans.write("inc.yaml", content=included)
    plans.write("other.yaml", content="vars: {v: 2}")
    assert plans.error("modules: {m: a.ll}\n" + text).code == code


@pytest.mark.parametrize("matrix", ["", "matrix: {v: [14, 16]}\nllvm: $(v)"])
def test_expand_prints_a_plan_that_means_the_same(knobs, matrix):
    for name in "src/a.c", "src/[b].c", "src/$(c).c", "src/d_test.c", "x86/a.c":
        knobs.write(name, "")
    knobs.write("keep.txt", "main\n")
    knobs.plan(f"""
vars: {{v: 14, widths: [32, 64]}}
{matrix}
include: common.yaml
modules:
  c: &c {{compile: ["*.c", "!*_test.c"], folders: [src, x86], file-flags: {{"[a[]*": -g}}}}
  d: {{<<: *c, folders: src, pipeline: [{{internalize: {{keep: "@keep.txt"}}}}]}}
  text: {{ir: "; $(kept)"}}
  unused: absent.ll
for-each:
  - in: {{f: {{files: "knobs/*"}}}}
    modules: {{k-$(f.stem): $(f)}}
edges: [{{from: "k-*", to: app}}, {{from: unused, to: app, when: {{widths: none}}}}]
outputs: [{{module: app, file: app-$(v).ll}}]
reports: [{{file: $(v).txt}}]
""")
    expanded = knobs.linkplan("expand", "p.plan.yaml").out
    assert not any(word in expanded for word in ("*", "@", "include", "unused", "folders"))
    before, after = load_plan("p.plan.yaml"), load_plan(knobs.write("e.yaml", expanded))
    assert after.name == "p"
    assert [one._replace(combination={}) for one in after.plans] == [
        one._replace(combination={}) for one in before.plans
    ]


@pytest.mark.parametrize("name", ["ir", "check"])
def test_expand_escapes_the_path_of_a_module_that_is_named_like_a_verbatim_key(project, name):
    project.write("$(x).ll", "")
    project.plan(f"modules: {{{name}: $$(x).ll}}")
    project.write("e.yaml", project.linkplan("expand", "p.plan.yaml").out)
    assert project.linkplan("validate", "e.yaml") == (0, "e.yaml: valid\n", "")


def test_expand_gives_each_alias_of_a_glob_its_own_files(project):
    project.write("x/a.ll", "")
    project.write("y/b.ll", "")
    project.plan('modules: {x: &x {files: "*.ll", folders: x}, y: {<<: *x, folders: y}}')
    expanded = project.linkplan("expand", "p.plan.yaml").out
    assert expanded.index("x/a.ll") < expanded.index("y/b.ll")
