"""A chain is never followed by recursion: these are several times deeper than Python's stack."""

import pytest

from tests.project import returning

LENGTH = 2500
PLAN = """
    modules:
      a: a.ll
      app:
        pipeline: [verify, {internalize: {keep: [main]}}, inline, globaldce, strip-debug, verify]
    edges: [{from: a, to: app}]
    outputs: [{module: app, file: app.ll}]
    reports: [{file: r.html}, {file: r.md}, {file: r.json}, {file: r.dot}]
"""
# What `main` does, one link of the chain, and its end.
CHAINS = {
    "metadata": ("fence seq_cst, !note !0", "!{0} = distinct !{{!{1}}}", '!{0} = !{{!"end"}}'),
    "types": ("alloca %t0", "%t{0} = type {{ %t{1} }}", "%t{0} = type {{ i13 }}"),
    "aliases": ("load i8, ptr @g0", "@g{0} = alias i8, ptr @g{1}", "@g{0} = global i8 77"),
    "calls": (
        "call void @g0()",
        "define linkonce_odr void @g{0}() {{\n  call void @g{1}()\n  ret void\n}}",
        "define linkonce_odr void @g{0}() {{\n  fence acquire\n  ret void\n}}",
    ),
}


def write_chain(project, kind):
    start, link, end = CHAINS[kind]
    links = [link.format(number, number + 1) for number in range(LENGTH)]
    main = f"define void @main() {{\n  {start}\n  ret void\n}}"
    project.write("a.ll", "\n".join([*links, end.format(LENGTH), main]))
    project.plan(PLAN)


@pytest.mark.parametrize(
    ("kind", "end"),
    [("metadata", '!"end"'), ("types", "i13"), ("aliases", "i8 77"), ("calls", "fence acquire")],
)
def test_its_end_survives_links_passes_and_reports(project, kind, end):
    write_chain(project, kind)
    assert project.run().status == 0
    assert end in project.read("out/app.ll")


def test_why_shortens_a_chain_of_aliases(project):
    write_chain(project, "aliases")
    status, out, _ = project.linkplan("why", "p.plan.yaml", "app", f"g{LENGTH}")
    assert status == 0 and 0 < len(out.splitlines()) < 100


def test_a_long_chain_of_keepers_is_told_by_its_ends(project):
    write_chain(project, "calls")
    out = project.linkplan("why", "a.ll", f"g{LENGTH}").out
    assert "`main` is a root" in out and f"`g{LENGTH - 1}` uses `g{LENGTH}`" in out
    assert f"... {LENGTH + 2 - 24:,} more ..." in out


def test_why_follows_a_chain_of_modules(project):
    project.write("a.ll", returning("f"))
    modules = "".join(f"  m{number + 1}: {{}}\n" for number in range(1100))
    edges = "".join(f"  - {{from: m{number}, to: m{number + 1}}}\n" for number in range(1100))
    project.plan(f"modules:\n  m0: a.ll\n{modules}edges:\n{edges}")
    status, out, _ = project.linkplan("why", "p.plan.yaml", "m1100", "f", "--no-cache")
    assert status == 0 and "a.ll:1" in out
