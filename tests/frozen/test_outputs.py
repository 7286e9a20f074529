"""Generated files, compiled libraries, archives and templates. Users' plans rely on these."""

from pathlib import Path

from tests.llvm import need, tool
from tests.project import returning


def test_the_plan_writes_an_archive_an_array_and_a_text(project):
    need("clang-14")
    project.write("p.plan.yaml", Path(__file__).with_name("plan-1-outputs.yaml").read_text())
    project.write("answer.txt", returning("answer"))
    project.write("one.c", "int one;")
    project.write("names.j2", "{{ name }} of {{ module }}: {{ symbols[0].name|c_string }}")
    assert project.run().status == 0
    assert tool("llvm-ar-22", "t", "out/all.a").split() == [b"answer.bc", b"one.bc"]
    assert "unsigned char blob[]" in project.read("out/answer.h")
    assert project.read("out/answer.txt") == 'list of answer: "answer"'
