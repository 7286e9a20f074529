import pytest


def doubling(first, next_line):
    return first + "".join(next_line.format(new=n + 1, old=n) for n in range(40))


@pytest.mark.parametrize(
    "make",
    [
        lambda: "#" * 32 * 2**20,
        lambda: "x-deep: " + "[" * 100_000,
        lambda: doubling("x-0: &a0 [x]\n", "x-{new}: &a{new} [*a{old}]\n"),
        lambda: doubling("x-0: &a0 [x]\n", "x-{new}: &a{new} [*a{old}, *a{old}]\n"),
        lambda: doubling("name: $(v40)\nvars:\n  v0: xx\n", "  v{new}: $(v{old})$(v{old})\n"),
        lambda: doubling("name: $(v40)\nvars:\n  v0: x\n", "  v{new}: [$(v{old}), $(v{old})]\n"),
        lambda: "name: $(v0)\nvars:\n" + "".join(f"  v{n}: $(v{n + 1})\n" for n in range(2000)),
        lambda: doubling("pipelines:\n  p0: [dce]\n", "  p{new}: [p{old}, p{old}]\n"),
        lambda: doubling("matrix:\n", "  axis{new}: [a, b]\n"),
        lambda: doubling("for-each:\n- in:\n", "    axis{new}: [a, b]\n"),
    ],
)
def test_a_plan_past_a_limit_is_refused(plans, make):
    assert plans.error("modules: {m: a.ll}\n" + make()).code == "limit-exceeded"


def test_the_limits_cover_nested_loops_and_included_files(plans):
    loop = "for-each: [{in: {x: [a, b, c, d]}, include: %d.yaml}]"
    for level in range(40):
        plans.write(f"{level}.yaml", content=loop % (level + 1))
    assert "nested" in plans.error("modules: {m: a.ll}\ninclude: 0.yaml").message
    plans.write("20.yaml", content=f"vars: {{v: [{'x, ' * 10_000}]}}")
    assert "2,000,000 values" in plans.error("modules: {m: a.ll}\ninclude: 0.yaml").message
    plans.write("0.yaml", content="x-deep: " + "[" * 100)
    assert plans.error("include: 0.yaml").code == "limit-exceeded"


def test_a_long_chain_of_modules_needs_no_deep_stack(plans):
    modules = "".join(f"  m{n}: {{}}\n" for n in range(5001))
    edges = "".join(f"  - {{from: m{n}, to: m{n + 1}}}\n" for n in range(5000))
    assert len(plans.one(f"modules:\n{modules}edges:\n{edges}").modules) == 5001
    found = plans.error(f"modules:\n{modules}edges:\n{edges}  - {{from: m5000, to: m0}}")
    assert found.code == "cycle"
    assert len(found.message) < 200
