import re
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from linkplan import Journal, LinkplanError, run_plan
from linkplan.report.render import render_report, render_summary
from tests.report.journals import HOSTILE, failed_run, large, sample, sample_run

EXTENSIONS = (".txt", ".md", ".html", ".json", ".dot", ".xml")
MARKDOWN = MarkdownIt().enable(["table", "strikethrough"])


def matrix(size):
    runs = [sample_run(cpu=f"cpu{number}") for number in range(size - 1)]
    return Journal("demo", runs=[*runs, failed_run(cpu="last")])


def test_the_summary_says_what_came_in_what_was_decided_and_why_steps_ran():
    lines = [" ".join(line.split()) for line in render_summary(sample()).splitlines()]
    assert "app: 5 definitions, 2 declarations (app.ll)" in lines
    assert "clone-into from shapes (only-needed): area, square.1; 1 left behind" in lines
    assert any("ticket" in line and "`counter` is mutable" in line for line in lines)
    assert "wrote area.ll (1.9 kB, from app)" in lines
    assert "ran app (app.ll changed)" in lines
    assert lines[-1].startswith("demo succeeded: 2 modules built, 1 output, 1 of 1 expectation")


def test_the_summary_of_a_large_link_is_a_screenful_with_the_result_in_it():
    summary = render_summary(large(symbols=5000, modules=500))
    assert len(summary.splitlines()) < 40
    assert "all: 5,000 definitions" in summary
    assert "and 489 more modules" in summary


def test_the_summary_has_colour_only_when_asked():
    assert "\x1b" not in render_summary(sample())
    assert "\x1b[32msucceeded" in render_summary(sample(), color=True)


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_a_report_does_not_depend_on_the_cache_or_but_for_html_on_time(extension):
    other = sample()
    other.steps = []
    if extension != ".html":
        other.runs[0].modules["app"].pass_seconds = []
    assert render_report(other, extension) == render_report(sample(), extension)


@pytest.mark.parametrize("extension", [*EXTENSIONS, "terminal"])
def test_every_run_of_a_matrix_is_shown(extension):
    journal = matrix(12)
    text = render_summary(journal) if extension == "terminal" else render_report(journal, extension)
    assert all(run.combination["cpu"] in text for run in journal.runs)


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_no_control_character_reaches_a_file(extension):
    text = render_report(sample(HOSTILE + "\0\x9b\u202e\udcff"), extension)
    assert text.replace("\n", "").isprintable()


def test_a_name_cannot_drive_the_terminal_or_start_a_line():
    summary = render_summary(sample(HOSTILE))
    assert HOSTILE.replace("\x1b", "\\x1b").replace("\n", "\\n") in summary
    assert "\x1b" not in summary
    assert "\n# e" not in summary


def test_markdown_has_the_same_elements_whatever_the_names():
    def elements(name):
        page = MARKDOWN.render(render_report(sample(name), ".md"))
        return [tag for tag in re.findall(r"<(\w+)", page) if tag != "code"]

    assert elements(HOSTILE + "\n```\n") == elements("area")


@pytest.mark.parametrize("value", ["description", "description|prose", "description|code"])
@pytest.mark.parametrize(
    "text", ["__init__", "a*b*c", "# x", "- x", "1. x", "---", "<b>", "a|b", "~~x~~", "&lt;", "x\\"]
)
def test_markdown_shows_text_as_it_is(project, value, text):
    project.write("mine.j2", f"{{{{ {value} }}}}")
    reports = [{"file": "r.md", "template": "mine.j2"}]
    plan = {"version": 1, "description": text, "modules": {"app": {}}, "reports": reports}
    run_plan(plan, out_dir="out")
    paragraph = ElementTree.fromstring(MARKDOWN.render(project.read("out/r.md")))
    assert {element.tag for element in paragraph.iter()} <= {"p", "code"}
    assert "".join(paragraph.itertext()) == text


@pytest.mark.parametrize("size", [100, 1000])
def test_markdown_fits_in_a_pull_request_comment(size):
    text = render_report(matrix(size), ".md")
    assert len(text) < 60_100
    assert "demo failed" in text
    assert "cpu=last" in text


def test_dot_has_the_graph_and_keeps_names_inside_strings():
    def outside_strings(name):
        return re.sub(r'"(?:[^"\\]|\\.)*"', "S", render_report(sample(name), ".dot"))

    assert '"shapes" -> "app" [label="clone-into\\nonly-needed"' in render_report(sample(), ".dot")
    assert outside_strings('"]; evil -> x \\') == outside_strings("area")


def test_junit_tells_passed_failed_invalid_and_skipped_plans_apart(project):
    app = "modules: {app: {ir: '@log = global i8 0'}}\n"
    project.plan(app + "expect: [{module: app, defines: [log]}]", "good.yaml")
    claim = "expect: [{module: app, absent: [log]}]"
    project.plan(f"matrix: {{cpu: [x]}}\n{app}{claim}", "bad.yaml")
    project.plan("modules: {a: {}}\nedges: [{from: a, to: a}]", "invalid.yaml")
    project.write("a.c", "int a;")
    project.plan("modules: {a: {compile: a.c}}", "skipped.yaml")
    project.write("broken.ll", "nonsense")
    project.plan("modules: {a: broken.ll}", "broken.yaml")
    plans = [f"{name}.yaml" for name in ("good", "bad", "broken", "invalid", "skipped")]
    said = project.linkplan("test", *plans, "--no-tools", "--junit=junit.xml").out
    root = ElementTree.fromstring(project.read("junit.xml"))
    counts = [root.get(key) for key in ("tests", "failures", "errors", "skipped")]
    assert counts == ["7", "2", "1", "1"]
    failure = root.find("*/testcase[@name='app: does not have log [cpu=x]']/failure")
    assert (failure.get("message"), failure.text[:11]) == ("it has log", "bad.yaml:4:")
    for outcome, plan, tag in [
        ("FAIL", "broken.yaml", "failure"),
        ("FAIL", "invalid.yaml", "error"),
        ("SKIP", "skipped.yaml", "skipped"),
    ]:
        message = root.find(f"*[@name='{plan}']/*/{tag}").get("message")
        assert f"{outcome} {plan}: {message}\n" in said


def test_junit_keeps_names_as_text():
    [suite] = ElementTree.fromstring(render_report(sample(HOSTILE), ".xml"))
    assert HOSTILE.partition("\x1b")[0] in suite[1].get("name")


def test_an_unknown_extension_suggests_a_known_one():
    with pytest.raises(LinkplanError, match=r"(?s)unknown-report-format.*did you mean `\.html`"):
        render_report(sample(), ".htm")
