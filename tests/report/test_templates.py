import sys

import pytest

from linkplan import LinkplanError, run_plan
from tests.passes.pipelines import refusal
from tests.project import calling, returning


@pytest.fixture
def render(project):
    """The template's report of a run that links `name`, and the `square` that it calls."""

    def render(source, extension=".txt", name="area"):
        project.write("mine.j2", source)
        shapes = returning("square") + calling(name, "square").partition("\n")[2]
        plan = {
            "version": 1,
            "name": "demo",
            "modules": {"app": {"ir": calling("main", name)}, "shapes": {"ir": shapes}},
            "edges": [{"from": "shapes", "to": "app", "only-needed": True}],
            "reports": [{"file": f"report{extension}", "template": "mine.j2"}],
        }
        journal = run_plan(plan, out_dir="out")
        if not journal.succeeded:
            raise LinkplanError(*journal.problems())
        return project.files()[f"report{extension}"].decode()

    return render


def test_a_template_sees_the_json_report(render):
    source = """\
{% for module in runs[0].modules %}
  {% for event in module.events if event.event == "linked" %}
{{ name }},{{ module.name }},{{ event.symbol }},{{ loop.index }}/{{ loop.length }}
  {% endfor %}
{% endfor %}
"""
    assert render(source, ".csv") == "demo,app,area,1/2\ndemo,app,square,2/2\n"


def test_a_byte_order_mark_and_crlf_change_nothing(render):
    assert render(b"\xef\xbb\xbf{{ name }}\r\n{{ version }}\r\n") == "demo\n1\n"


@pytest.mark.parametrize(
    ("extension", "escaped"),
    [
        (".txt", '<"*\\x1b'),
        (".md", '\\<"\\*\\\\x1b'),
        (".html", "&lt;&quot;*\\x1b"),
        (".xml", "&lt;&quot;*\\x1b"),
        (".dot", '<\\"*\\\\x1b'),
    ],
)
def test_values_are_escaped_once_for_the_reports_format(render, extension, escaped):
    source = (
        "{% macro m(x) %}<{{ x }}>{% endmacro %}"
        "{{ m(runs[0].modules[0].symbols|map(attribute='name')|min) }}"
    )
    assert render(source, extension, r'"<\22*\1B"') == f"<{escaped}>"


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        ("{{ nme }}", "`nme` is not defined; did you mean `name`?"),
        ("{% if false %}{{ modules }}{% endif %}", "`modules` is not defined"),
        ("{{ runs[0].moduls }}", "`moduls` is not defined; did you mean `modules`?"),
        ("{{ runs[7].modules }}", "no element 7"),
        ("{% for run in runs %}", "endfor"),
        ("{{ name | shout }}", "shout"),
        ("{{ version / 0 }}", "division by zero"),
        ("{% for x in version %}{% endfor %}", "not iterable"),
        ("{% macro again() %}{{ again() }}{% endmacro %}{{ again() }}", "recursion"),
        ("{{ name.__class__ }}", "unsafe"),
        ("{{ range.__globals__ }}", "unsafe"),
        ("{{ runs.clear() }}", "unsafe"),
        ("{% include 'mine.j2' %}", "cannot read other files"),
        ("{% import 'text.j2' as text %}", "cannot read other files"),
    ],
)
def test_a_mistake_is_an_error_at_its_line(render, mistake, words):
    found = refusal(render, f"one\n{{{{ name }}}}\n{mistake}")
    assert (found.code, found.place.line, found.excerpt) == ("template-error", 3, mistake)
    assert words in found.message


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (
            "{% set r = range(9999) %}{% for a in r %}{% for b in r %}{% endfor %}{% endfor %}",
            "3,000,000 turns",
        ),
        (
            "{% set x = ('x' * 10**6)|safe %}{% for a in range(999) %}{{ x }}{% endfor %}",
            "200,000,000 characters",
        ),
        ("{{ 'x' * 10**12 }}", "`*` is too large"),
        ("{{ 9 ** (9 ** 9) }}", "`**` is too large"),
    ],
)
def test_a_runaway_template_is_stopped(render, source, words):
    found = refusal(render, source)
    assert found.code == "limit-exceeded"
    assert words in found.message


def test_a_template_that_goes_missing_during_the_run_is_an_error(project):
    project.write("mine.j2", "{{ name }}")
    project.write("remove.py", "import os; os.remove('mine.j2')")
    project.plan(f"""
        generated: {{empty.ll: {{run: ['{sys.executable}', remove.py]}}}}
        modules: {{app: $(generated)/empty.ll}}
        reports: [{{file: report.txt, template: mine.j2}}]
    """)
    done = project.run()
    assert done.status == 1
    assert "cannot read the template" in done.err


def test_mistakes_that_need_no_journal_are_found_without_one(project):
    def said():
        done = project.linkplan("validate", "p.plan.yaml")
        assert done.status == 1
        return done.err

    project.app("reports: [{file: report.txt, template: mine.j2}]")
    assert "there is no file `mine.j2`" in said()
    project.write("mine.j2", b"caf\xe9")
    assert "not UTF-8" in said()
    project.write("mine.j2", "{% for run in runs %}\n{{ rnu }}{% endfor %}")
    assert "did you mean `run`" in said()
