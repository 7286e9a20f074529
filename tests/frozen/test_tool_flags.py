"""`flags` for an `opt` step and for llc, and `plugin-opts` that have no effect."""

from pathlib import Path

from tests.llvm import need


def test_flags_reach_opt_and_llc(project):
    need("opt-14")
    project.write("sub/kept.txt", "kept\n")
    project.write("sub/p.plan.yaml", Path(__file__).with_name("plan-1-tool-flags.yaml").read_text())
    done = project.linkplan("run", "sub/p.plan.yaml", "--out-dir", "out")
    assert (done.status, done.err.count("warning[no-effect]")) == (0, 4)
    assembly = project.read("out/app.s")
    assert ".intel_syntax" in assembly
    assert "kept:" in assembly
    assert "dropped" not in assembly
    project.write("sub/kept.txt", "dropped\n")
    assert project.linkplan("run", "sub/p.plan.yaml", "--out-dir", "out").status == 0
    assert "dropped:" in project.read("out/app.s")
