"""The HTML report, in a real browser."""

import html
import json
import os
import re
import subprocess

import pytest

from linkplan.journal.record import Journal
from linkplan.report.render import render_report
from tests.llvm import need
from tests.report.journals import HOSTILE, failed_run, large, sample, sample_run

FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
    *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
]
AS_A_USER = """
const all = (selector) => [...document.querySelectorAll(selector)];
const rows = () => all("#rows tr").map((row) => [...row.cells].map((cell) => cell.textContent));
const press = (words) => all("button").find((b) => b.textContent.includes(words)).click();
function enter(selector, words) {
  const field = document.querySelector(selector);
  const option = [...(field.options ?? [])].find((each) => each.text.startsWith(words));
  field.value = option?.value ?? words;
  for (const kind of ["input", "change"]) field.dispatchEvent(new Event(kind, { bubbles: true }));
}
"""


@pytest.fixture
def browse(tmp_path):
    def browse(page, fragment=""):
        (tmp_path / "report.html").write_text(page, encoding="utf-8")
        address = (tmp_path / "report.html").as_uri() + fragment
        command = [need("chromium"), *FLAGS, f"--user-data-dir={tmp_path}/profile", "--dump-dom"]
        return subprocess.run(
            [*command, address], capture_output=True, timeout=120, check=True
        ).stdout.decode()

    return browse


@pytest.fixture
def drive(browse):
    def drive(journal, script):
        """What `script` puts in `seen`. The page's own policy would not let it run."""
        page = re.sub("<meta http-equiv[^>]*>", "", render_report(journal, ".html"), count=1)
        finish = "document.body.dataset.seen = JSON.stringify(seen);"
        page += f"<script>{AS_A_USER} const seen = {{}}; {script} {finish}</script>"
        return json.loads(html.unescape(re.search(r'<body data-seen="([^"]*)"', browse(page))[1]))

    return drive


def test_the_page_names_no_other_file_or_host():
    page = render_report(sample(), ".html")
    assert "default-src 'none'" in page
    assert not re.search(r"https?:|\b(src|href)=|@import|url\((?!#)", page)


def test_an_address_opens_a_search(browse):
    page = browse(render_report(sample(), ".html"), "#module=shapes&search=VOLUME")
    assert re.findall(r'<tr><td class="name">(\w+)', page) == ["volume"]


def test_it_opens_on_the_failed_run_and_every_table_can_be_reached(drive):
    script = """
        seen.run = all(".run:not([hidden]) h2").map((heading) => heading.textContent);
        seen.first = byId("modules").value;
        press("cpu=a");
        all("[data-module=app]")[0].onclick();
        enter("[aria-label=state]", "left behind"); seen.left = rows();
        for (const tab of ["Types", "Imports", "Inlining", "Target", "Passes"]) {
          press(tab); seen[tab] = rows();
        }"""
    seen = drive(Journal("demo", runs=[sample_run(cpu="a"), failed_run(cpu="b")]), script)
    assert (seen["run"], seen["first"]) == (["cpu=b failed"], "shapes")
    assert [(row[0], row[-1]) for row in seen["left"]] == [
        ("volume", "left in shapes: nothing needs it")
    ]
    assert seen["Types"][0][:3] == ["%Shape", "shapes", "completed"]
    assert seen["Imports"][1][:3] == ["└\xa0overflow", "too-costly", "90 / 75"]
    assert seen["Inlining"][1] == ["area", "main", "not inlined", "1", "it needs +avx512f"]
    assert seen["Target"][0][:2] == ["target-cpu", "haswell"]
    assert seen["Passes"][0][:5] == ["inline", "2.4 kB", "2.6 kB", "+8.3%", "250.0 ms"]


def test_names_stay_text(drive):
    script = 'seen.images = all("img").length; seen.names = rows().map((row) => row[0]);'
    seen = drive(sample(HOSTILE), script)
    assert seen["images"] == 0
    assert HOSTILE.replace("\x1b", "\\x1b") in seen["names"]


def test_a_large_module_is_drawn_a_page_at_a_time_and_searched_whole(drive):
    script = """
        seen.sizes = [rows().length];
        press("Show more"); seen.sizes.push(rows().length);
        enter("#search", "function_999 file299"); seen.found = rows().map((row) => row[0]);"""
    seen = drive(large(symbols=13_000), script)
    assert seen == {"sizes": [100, 200], "found": ["function_999"]}
