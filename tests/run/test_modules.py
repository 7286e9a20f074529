"""The module graph: what a module's value is, and who is blamed when it has none."""

from itertools import pairwise
from pathlib import Path

import linkplan
from tests.llvm import assemble, need, tool
from tests.llvm import execute as run_program
from tests.project import calling, returning


def test_the_linked_program_runs(project):
    project.app()
    assert project.run().status == 0
    assert run_program(project.read("out/app.ll"), project.folder).returncode == 7


def test_attributes_come_before_edges_and_the_pipeline_after(project):
    project.write("main.ll", calling("main", "helper"))
    project.write("helper.ll", returning("helper") + returning("spare"))
    project.plan("""
        modules:
          app:
            files: [main.ll]
            attributes: {tune-cpu: haswell}
            pipeline: [{internalize: {keep: [main]}}, globaldce]
          helper: helper.ll
        edges: [{from: helper, to: app}]
        expect:
          - module: app
            absent: [spare]
            check: |
              CHECK-DAG: define i32 @main() #0 {
              CHECK-DAG: define internal i32 @helper() {
    """)
    assert project.run()[::2] == (0, "")


def test_an_edge_carries_its_sources_final_value_whatever_the_listed_order(project):
    for name, callee in (("a", "b"), ("b", "c")):
        project.write(f"{name}.ll", calling(name, callee))
    project.write("c.ll", returning("c"))
    project.plan("""
        modules: {a: a.ll, b: b.ll, c: c.ll}
        edges: [{from: b, to: a}, {from: c, to: b}]
        expect: [{module: a, defines: [a, b, c]}]
    """)
    assert project.run().status == 0


def test_a_link_error_is_under_its_edge_and_names_both_files(project):
    project.app()
    project.write("helper.ll", "\n\n" + returning("main"))
    status, _, err = project.run()
    assert status == 1
    assert err.startswith("p.plan.yaml:3:9: error[duplicate-symbol]")
    assert "    3 | edges: [{from: helper, to: app}]" in err
    assert "main.ll:2" in err and "helper.ll:3" in err


def test_a_syntax_error_stays_in_its_file_and_names_the_plan_line(project):
    project.app()
    project.write("helper.ll", "\n@x = globl i32 0\n")
    status, _, err = project.run()
    assert status == 1
    assert err.startswith("helper.ll:2:")
    assert "read for `helper` at p.plan.yaml:2:" in err


def test_a_syntax_error_in_inline_ir_is_at_its_line_of_the_plan(project):
    project.plan("""
        modules:
          a:
            ir: |
              @x = global i32 0
              @y = globl i32 0
    """)
    assert project.run().err.startswith("p.plan.yaml:6:")


def test_an_expected_error_is_success_and_independent_modules_still_run(project):
    project.write("f.ll", returning("f"))
    project.plan("""
        modules: {clash: f.ll, again: f.ll, after: {}, apart: f.ll}
        edges: [{from: again, to: clash}, {from: clash, to: after}]
        outputs: [{module: apart, file: apart.ll}, {module: after, file: after.ll}]
        expect: [{diagnostic: duplicate-symbol, module: clash}]
    """)
    journal = project.journal()
    statuses = {name: module.status for name, module in journal.runs[0].modules.items()}
    assert journal.succeeded
    assert statuses == {"clash": "failed", "again": "built", "after": "skipped", "apart": "built"}
    assert list(project.files()) == ["apart.ll"]


def test_every_independent_failure_is_shown_in_one_run(project):
    project.write("a.ll", "junk\n")
    project.write("b.ll", b"\x7fELF\x02\x01")
    project.plan("modules: {a: a.ll, b: b.ll}")
    assert [found.code for found in project.journal().problems()] == ["invalid-ir", "not-ir"]


def test_a_chain_deeper_than_the_stack(tmp_path):
    names = [f"m{number}" for number in range(1500)]
    plan = {
        "version": 1,
        "modules": {name: {} for name in reversed(names)} | {"m0": {"ir": returning("f")}},
        "edges": [{"from": source, "to": destination} for source, destination in pairwise(names)],
        "expect": [{"module": names[-1], "defines": ["f"]}],
    }
    assert linkplan.run_plan(plan, out_dir=tmp_path, cache_dir=None).succeeded


def test_bitcode_that_only_a_part_is_taken_from_is_not_decoded_whole(project):
    project.write("main.ll", calling("main", "f"))
    project.write("many.bc", assemble(returning("f") + returning("g")))
    project.plan("""
        modules: {app: main.ll, many: many.bc}
        edges: [{from: many, to: app, only-needed: true}]
        expect: [{module: app, defines: [f], absent: [g]}]
    """)
    assert "decode many.bc" in project.ran()
    project.plan("modules: {many: many.bc}\noutputs: [{module: many, file: many.ll}]")
    assert project.ran()["decode many.bc"] == "how much of it is used changed"


def test_files_takes_an_archive_whole(project):
    project.write("f.bc", assemble(returning("f")))
    project.write("g.bc", assemble(returning("g")))
    tool("llvm-ar-22", "rc", "both.a", "f.bc", "g.bc")
    project.plan("""
        modules: {app: {files: [both.a]}}
        expect: [{module: app, defines: [f, g]}]
    """)
    assert "decode both.a(g.bc)" in project.ran()


def test_a_plan_gives_the_same_from_another_folder(project, monkeypatch):
    project.app()
    project.journal()
    monkeypatch.chdir(project.write("elsewhere/note", "").parent)
    journal = linkplan.run_plan(Path("..", "p.plan.yaml"), out_dir="out")
    assert project.files("elsewhere/out") == project.files()
    assert journal.runs[0].modules["app"].inputs == ["main.ll"]


def test_combinations_share_their_common_work(project):
    project.write("common.bc", assemble(returning("f")))
    project.plan("""
        matrix: {cpu: [haswell, znver2]}
        modules:
          common: {files: [common.bc]}
          app: {pipeline: [{attributes: {tune-cpu: $(cpu)}}]}
        edges: [{from: common, to: app}]
        outputs: [{module: app, file: $(cpu).ll}]
    """)
    steps = [name for name in project.ran(cache_dir=None) if not name.startswith("write")]
    assert steps == [
        "decode common.bc",
        "build common [cpu=haswell]",
        "build app [cpu=haswell]",
        "build app [cpu=znver2]",
    ]
    assert '"tune-cpu"="znver2"' in project.read("out/znver2.ll")


def test_an_error_of_a_pass_is_under_that_pass(project):
    need("opt-14")
    project.write("a.ll", returning("f"))
    project.plan("""
        pipelines:
          tidy:
            - dce
            - opt: nonsense
        modules: {a: {file: a.ll, pipeline: tidy}}
    """)
    first, excerpt, *notes = project.run().err.splitlines()
    assert first.startswith("p.plan.yaml:5:7: error[tool-failed]")
    assert excerpt == "    5 |     - opt: nonsense" and "nonsense" in notes[0]


def test_ptx_is_written_only_for_nvptx(project):
    need("llc-14")
    project.plan("modules: {a: a.ll}\noutputs: [{module: a, file: a.ptx}]")
    project.write("a.ll", returning("f"))
    assert "error[target-mismatch]: a .ptx output needs an nvptx target" in project.run().err
    project.write("a.ll", 'target triple = "nvptx64-nvidia-cuda"\n' + returning("f"))
    assert project.run().status == 0 and ".visible .func" in project.read("out/a.ptx")


def test_a_module_whose_source_failed_does_not_count_as_run(project):
    project.app()
    project.write("helper.ll", "not IR")
    assert {step.name for step in project.journal().steps} == {"parse helper.ll", "parse main.ll"}
