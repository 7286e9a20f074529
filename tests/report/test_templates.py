import pytest

from linkplan import LinkplanError
from linkplan.report import custom
from linkplan.report.custom import check_template, render_template
from tests.report.journals import sample


@pytest.fixture
def render(tmp_path):
    def render(source, extension=".txt", name="area"):
        (tmp_path / "mine.j2").write_bytes(source if isinstance(source, bytes) else source.encode())
        return render_template(sample(name), tmp_path / "mine.j2", extension)

    return render


def refusal(function, *arguments):
    with pytest.raises(LinkplanError) as raised:
        function(*arguments)
    return raised.value.diagnostics[0]


def test_a_template_sees_the_json_report(render):
    source = """\
{% for module in runs[0].modules %}
  {% for event in module.events if event.event == "linked" %}
{{ name }},{{ module.name }},{{ event.symbol }},{{ loop.index }}/{{ loop.length }}
  {% endfor %}
{% endfor %}
"""
    assert render(source, ".csv") == "demo,app,area,1/2\ndemo,app,square.1,2/2\n"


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
    source = "{% macro m(x) %}<{{ x }}>{% endmacro %}{{ m(runs[0].modules[2].name) }}"
    assert render(source, extension, '<"*\x1b') == f"<{escaped}>"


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
    "source",
    [
        "{% set r = range(9999) %}{% for a in r %}{% for b in r %}{% endfor %}{% endfor %}",
        "{% for a in range(999) %}{{ 'x' * 999 }}{% endfor %}",
        "{{ 'x' * 10**12 }}",
        "{{ 9 ** (9 ** 9) }}",
    ],
)
def test_a_runaway_template_is_stopped(render, source, monkeypatch):
    monkeypatch.setattr(custom, "MOST_STEPS", 10_000)
    monkeypatch.setattr(custom, "MOST_CHARACTERS", 10_000)
    assert refusal(render, source).code == "limit-exceeded"


def test_mistakes_that_need_no_journal_are_found_without_one(tmp_path):
    template = tmp_path / "mine.j2"
    assert "cannot read" in refusal(check_template, template).message
    template.write_bytes(b"caf\xe9")
    assert "not UTF-8" in refusal(check_template, template).message
    template.write_text("{% for run in runs %}\n{{ rnu }}{% endfor %}")
    assert "did you mean `run`" in refusal(check_template, template).message
