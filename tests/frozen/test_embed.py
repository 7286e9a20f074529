"""A plan that embeds a generated text. Add to this file; never edit it."""

from pathlib import Path


def test_a_text_is_embedded(project):
    project.write("p.plan.yaml", Path(__file__).with_name("plan-1-embed.yaml").read_text())
    project.write("embed.j2", "char {{ name }}[{{ bytes|length }}] = {{ text|c_string }};")
    assert project.run("--no-tools").status == 0
    assert project.read("out/greeting.c") == 'char greeting[12] = "hello, world";'
