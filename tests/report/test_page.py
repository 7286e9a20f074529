"""The HTML report, in a real browser."""

import re

import pytest
from playwright.sync_api import expect, sync_playwright
from pydemumble import demangle

from linkplan.cli import main
from linkplan.journal import events
from linkplan.journal.record import Journal, ModuleRecord
from linkplan.report.render import render_report
from tests.llvm import need
from tests.project import returning
from tests.report.journals import HOSTILE, failed_run, large, sample, sample_run

FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]
AREA = "_ZN3geo4areaEi"
PROGRAM = f"""
version: 1
modules:
  shapes:
    ir: |
      @table = internal constant [400 x i8] c"{"x" * 400}"
      define ptr @{AREA}(i32 %side) {{ ret ptr @table }}
  app:
    ir: |
      declare ptr @{AREA}(i32)
      define ptr @main() {{
        %area = call ptr @{AREA}(i32 2)
        ret ptr %area
      }}
    pipeline: [internalize: {{keep: [main]}}, globaldce]
edges: [{{from: shapes, to: app}}]
outputs: [{{module: app, file: app.ll}}]
"""


@pytest.fixture(scope="module")
def tab():
    chromium = str(need("chromium"))
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS).new_page()


@pytest.fixture
def browse(tab, tmp_path, monkeypatch):
    """Opens the report of a journal, or of a plan's text. An error in its script fails the test."""
    monkeypatch.chdir(tmp_path)
    file, errors = tmp_path / "report.html", []

    def browse(subject, fragment=""):
        if isinstance(subject, Journal):
            file.write_text(render_report(subject, ".html"), encoding="utf-8")
        else:
            (tmp_path / "p.plan.yaml").write_text(subject)
            main(["run", "p.plan.yaml", "--no-cache", "--out-dir=out", f"--report={file}"])
        tab.goto(file.as_uri() + fragment)
        tab.wait_for_selector("body[aria-busy=false]")
        return tab

    def note(error):
        errors.append(error)

    tab.on("pageerror", note)
    yield browse
    tab.remove_listener("pageerror", note)
    assert not errors


def column(page, title):
    return page.locator(f'#rows td[data-title="{title}"]')


def test_the_page_names_no_other_file_or_host():
    page = render_report(sample(), ".html")
    assert "default-src 'none'" in page
    assert not re.search(r"https?:|\b(src|href)=|@import|url\((?!#)", page)


def test_it_opens_on_the_failed_run_and_every_table_can_be_reached(browse):
    page = browse(Journal("demo", runs=[sample_run(cpu="a"), failed_run(cpu="b")]))
    expect(page.locator(".run:visible h2")).to_have_text("cpu=b failed")
    expect(page.locator("#modules")).to_have_value("shapes")
    page.click("#runs >> text=cpu=a")
    expect(page.locator(".run:visible h2")).to_have_text("cpu=a succeeded")
    page.click(".run:visible .built[data-module=app]")
    for title, heading, cells in [
        ("Edges", "came in", ["area, square.1", "add"]),
        ("Sources", "offered", ["only what is needed"]),
        ("Types", "action", ["completed"]),
        ("Imports", "cost and limit", ["12 / 150", "90 / 75", "4 / 150"]),
        ("Inlining", "why", ["it is small", "it needs +avx512f"]),
        ("Target", "value", ["haswell"]),
        ("Passes", "change", ["+8.3%", "-26.9%"]),
    ]:
        page.click(f"#tab-{title}")
        expect(column(page, heading)).to_have_text(cells)


def test_the_keyboard_passes_through_the_graph_and_opens_and_closes_a_story(browse):
    page = browse(sample())
    page.focus("[data-module=shapes]")
    page.keyboard.press("Enter")
    expect(page.locator("#modules")).to_have_value("shapes")
    page.evaluate("addEventListener('keydown', (event) => window.kept ||= event.defaultPrevented)")
    for key in ("PageDown", "Control+f", "Tab"):
        page.keyboard.press(key)
    assert page.evaluate("window.kept") is False
    expect(page.locator(".built[data-module=app]")).to_be_focused()
    page.keyboard.type("/volume")
    name = column(page, "symbol").locator("a")
    expect(name).to_have_text(["volume"])
    name.press("Enter")
    expect(page.locator("#story")).to_be_focused()
    page.keyboard.press("Escape")
    expect(name).to_be_focused()


def test_a_name_links_to_what_why_says_and_so_do_the_names_in_that(browse, capsys):
    page = browse(PROGRAM)
    page.click("#rows a >> text=table")
    expect(page.locator("#story h2")).to_have_text("table")
    capsys.readouterr()
    main(["why", "p.plan.yaml", "app", "table", "--no-cache"])
    printed = capsys.readouterr().out.replace("`", "").replace(f" [{AREA}]", "")
    shown = page.locator("#story h3, #story p:not(.place)").all_text_contents()
    assert shown == [line.strip(" :") for line in printed.splitlines() if line]
    assert {"Used by", "Kept alive", "main uses geo::area(int)"} <= set(shown)
    page.click("#story a >> text=geo::area(int)")
    expect(page.locator("#story .place")).to_have_text(AREA)
    page.go_back()
    expect(page.locator("#story h2")).to_have_text("table")


def test_back_and_reload_restore_the_view_with_its_filters(browse):
    page = browse(sample())
    page.select_option("[aria-label=state]", "declared")
    expect(column(page, "symbol")).to_have_text(["overflow", "ticket"])
    page.locator("#search").press_sequentially("tick")
    expect(column(page, "symbol")).to_have_text(["ticket"])
    page.click("#tab-Imports")
    page.go_back()
    page.reload()
    expect(page.locator("#search")).to_have_value("tick")
    expect(page.locator("[aria-label=state]")).to_have_value("declared")
    page.go_back()
    expect(column(page, "symbol")).to_have_text(["overflow", "ticket"])


def test_a_search_takes_any_form_of_a_name_and_looks_in_every_module(browse):
    page = browse(PROGRAM, "#module=shapes&table=Sizes")
    for typed, rows in [("GEO::area", 2), ("@main", 0), (f'@"{AREA}"', 2), ("@main", 0)]:
        page.fill("#search", typed)
        expect(page.locator("#rows tr")).to_have_count(rows)
    page.click("#elsewhere a")
    expect(page.locator("#modules")).to_have_value("app")
    expect(column(page, "symbol").first).to_have_text("main")


def test_sizes_sort_and_the_treemap_nests_what_a_symbol_keeps_alive(browse):
    page = browse(PROGRAM, "#table=Sizes")
    expect(column(page, "symbol").first).to_have_text("table")
    page.click("th >> text=with what it alone keeps")
    expect(column(page, "symbol")).to_have_text(["main", "geo::area(int)", "table"])
    outer, middle, inner = (tile.bounding_box() for tile in page.locator("#treemap a").all())
    assert outer["width"] > middle["width"] > inner["width"] > outer["width"] / 2
    page.locator("#treemap a").last.click()
    expect(page.locator("#story h2")).to_have_text("table")


def test_what_differs_between_runs_is_marked(browse):
    first, second = sample_run(cpu="a"), sample_run(cpu="b")
    app = second.modules["app"]
    app.events[0] = app.events[0]._replace(value="znver3")
    app.events.append(events.TargetSetting("tune-cpu", "generic", "the plan"))
    app.pass_seconds = [1, 2]
    page = browse(Journal("demo", runs=[first, second]), "#run=1&table=Target")
    expect(page.locator(".variant")).to_have_text(["cpu=a: haswell", "cpu=a: absent"])
    expect(page.locator("#tabs .differs")).to_have_text(["Target2"])
    expect(page.locator("#modules option")).to_have_text(["shapes", "app ≠", "area"])


def test_a_run_that_failed_does_not_make_every_row_differ(browse):
    first, second, failed = (sample_run(cpu=cpu) for cpu in "abc")
    app = second.modules["app"]
    app.events[0] = app.events[0]._replace(value="znver3")
    failed.modules["app"] = ModuleRecord("app", "failed")
    page = browse(Journal("demo", runs=[first, second, failed]), "#run=1&module=app&table=Target")
    expect(page.locator(".variant")).to_have_text(["cpu=a: haswell"])
    expect(page.locator("#tabs .differs")).to_have_text(["Target1"])


MATRIX = """
version: 1
matrix: {size: [small, same, large, broken]}
modules:
  app: $(size).ll
outputs: [{module: app, file: $(size).ll}]
"""


@pytest.fixture
def matrix(browse, tmp_path):
    """`same` is `small` in another order and spelling. `large` changes `limit`, and has `extra`."""
    start = "define i32 @main() {\n  %r = call i32 @limit()\n  ret i32 %r\n}\n"
    for name, text in {
        "small": start + returning("limit", 1),
        "same": returning("limit", "u0x1") + start.replace("%r", "%s"),
        "large": start + returning("limit", 2) + returning("extra"),
        "broken": start + "nonsense",
    }.items():
        (tmp_path / f"{name}.ll").write_text(text)
    return lambda fragment: browse(MATRIX, fragment)


def row(page, name):
    return page.locator("#rows tr", has=page.locator("td:first-child", has_text=name))


def test_a_matrix_shows_what_diff_prints(matrix, capsys):
    page = matrix("#run=0&table=Differences")
    expect(column(page, "symbol")).to_have_text(["extra", "limit"])
    expect(column(page, "change")).to_have_text(["added", "changed"])
    expect(column(page, "run")).to_have_text(["size=large"] * 2)
    capsys.readouterr()
    main(["diff", "small.ll", "large.ll", "limit"])
    shown = row(page, "limit").locator(".diff div").all_text_contents()
    assert shown == capsys.readouterr().out.splitlines()[1:-1] == ["-   ret i32 1", "+   ret i32 2"]
    page.click("#runs >> text=size=same")
    expect(page.locator("#tab-Differences")).to_have_count(0)


def test_a_changed_body_and_another_runs_definition_show_among_the_symbols(matrix):
    page = matrix("#run=1")
    expect(row(page, "extra")).to_contain_text(re.compile("only in size=large.*absent"))
    expect(row(page, "limit").locator("td").first).to_have_text("limitsize=large: other IR")
    expect(row(page, "main").locator("td").first).to_have_text("main")
    page.click("#runs >> text=size=large")
    expect(row(page, "extra")).to_contain_text("size=small, size=same: absent")
    page.click("text=other IR")
    expect(page.locator(".diff .added")).to_have_text(["+ ret i32 2"])


def test_runs_with_two_variables_can_be_told_apart_in_a_list(matrix, browse):
    plan = MATRIX.replace("same, large, broken]", "large], n: [1, 2]")
    page = browse(plan.replace("file: ", "file: $(n)"), "#table=Differences")
    expect(column(page, "run")).to_have_text(["size=large, n=1; size=large, n=2"] * 2)


def test_a_failed_module_does_not_deny_its_own_symbols(matrix):
    page = matrix("#run=0&symbol=limit")
    page.click("#runs >> text=size=broken")
    expect(page.locator("#story")).to_contain_text("app was not built")


def test_rows_are_paired_by_what_they_say_and_lists_have_no_order(browse):
    def run(cpu, *settings):
        made = sample_run(cpu=cpu)
        made.modules["app"].events[:1] = [events.TargetSetting("target-cpu", *s) for s in settings]
        return made

    first = run("a", ("haswell", "its IR", ("area",)), ("nehalem", "its IR", ("add", "main")))
    second = run("b", ("nehalem", "its IR", ("main", "add")))
    page = browse(Journal("demo", runs=[first, second]), "#run=1&table=Target")
    expect(column(page, "value")).to_have_text(["nehalem", "haswell"])
    expect(page.locator(".variant")).to_have_text(["only in cpu=a"])


def test_a_compilers_caret_stays_under_its_mistake(browse, tmp_path):
    need("clang-22")
    (tmp_path / "a.c").write_text("int illicit = missing;")
    page = browse(
        "version: 1\nllvm: 22\nmodules: {a: {compile: a.c}}\noutputs: [{module: a, file: a.ll}]"
    )
    expect(page.locator(".note", has_text="^")).to_have_css("font-family", re.compile("monospace"))


def test_what_opt_inlined_leads_to_its_former_users(browse):
    need("opt-22")
    page = browse(PROGRAM.replace("globaldce", "opt: inline"), f"#symbol={AREA}")
    expect(page.locator("#story")).to_contain_text("before that it was used by main")
    page.locator("#story p", has_text="before that").get_by_text("main").click()
    expect(page.locator("#story h2")).to_have_text("main")


@pytest.mark.parametrize("width", [1280, 1024])
def test_the_reasons_stay_in_sight_beside_long_names(browse, width):
    page = browse(sample("a_long_name_" * 12))
    page.set_viewport_size({"width": width, "height": 720})
    reason = column(page, "why").first.bounding_box()
    page.set_viewport_size({"width": 1280, "height": 720})
    assert 250 < reason["width"] <= width - reason["x"]


def test_on_a_narrow_screen_values_have_labels_and_focus_stays_in_the_story(browse):
    page = browse(sample(), "#table=Inlining&symbol=area")
    page.set_viewport_size({"width": 640, "height": 720})
    label = "cell => getComputedStyle(cell, '::before').content"
    shown = column(page, "caller").first.evaluate(label)
    page.set_viewport_size({"width": 1280, "height": 720})
    assert "caller" in shown
    for key in ["Shift+Tab"] + ["Tab"] * (page.locator("#story a").count() + 1):
        page.keyboard.press(key)
        expect(page.locator("#story :focus")).to_have_count(1)


def test_back_returns_to_the_rows_and_the_place_and_an_input_opens_at_the_top(browse):
    functions = "".join(f"define void @f{n}() {{ ret void }} " for n in range(250))
    page = browse(f"version: 1\nmodules: {{app: {{ir: '{functions}'}}}}", "#table=Sizes")
    page.click("#more")
    link = column(page, "input").locator("a").nth(180)
    link.click()
    expect(page.locator("#rows tr")).to_have_count(100)
    expect(page.locator("#tabs")).to_be_in_viewport()
    page.go_back()
    expect(page.locator("#rows tr")).to_have_count(200)
    expect(link).to_be_in_viewport()


def test_a_tall_graph_opens_on_its_destination(browse):
    names = [f"m{number}" for number in range(26)]
    modules = ", ".join(f"{name}: {{}}" for name in [*names, "app"])
    edges = f"[{{from: [{', '.join(names)}], to: app}}]"
    page = browse(f"version: 1\nmodules: {{{modules}}}\nedges: {edges}")
    expect(page.locator(".built[data-module=app]")).to_be_in_viewport(ratio=0.9)


def test_a_filtered_tree_keeps_true_parents(browse):
    page = browse(sample(), "#table=Imports&only.verdict=too-costly")
    expect(column(page, "candidate")).to_have_text(["add", "└ overflow"])
    expect(page.locator("tr.context")).to_contain_text(["add"])


def test_a_failed_link_shows_both_sides_of_the_clash_on_a_narrow_screen(browse):
    page = browse(PROGRAM.replace(f"declare ptr @{AREA}(i32)", f"@{AREA} = global i8 0"))
    expect(page.locator(".run")).to_contain_text("No output was written, because the run failed.")
    states = column(page, "state").all_text_contents()
    assert states[:2] == ["clashed", "clashed"]
    assert "dropped" not in states
    page.set_viewport_size({"width": 640, "height": 720})
    reason = column(page, "why").first.bounding_box()
    page.set_viewport_size({"width": 1280, "height": 720})
    assert 500 < reason["width"] < 640 - reason["x"]
    page.click(".notice a >> text=geo::area(int)")
    expect(page.locator("#story")).to_contain_text("clashed with")


def test_a_long_name_is_abbreviated_but_whole_in_its_story(browse):
    name = "_ZNSt3mapIiiSt4lessIiESaISt4pairIKiiEEE6insertERKSt6vectorIS4_S5_E"
    page = browse(sample(name))
    link = column(page, "symbol").locator("a", has_text="insert")
    expect(link).to_contain_text("<…>")
    link.click()
    expect(page.locator("#story h2")).to_have_text(demangle(name))


def test_names_stay_text(browse):
    page = browse(sample(HOSTILE))
    column(page, "symbol").locator("a").first.click()
    expect(page.locator("#story h2")).to_have_text(HOSTILE.replace("\x1b", "\\x1b"))
    expect(page.locator("#story")).to_contain_text("is defined in app")
    expect(page.locator("img")).to_have_count(0)


def test_a_large_module_is_compressed_drawn_a_page_at_a_time_and_searched_whole(browse):
    page = browse(large(symbols=4000, modules=1))
    assert "function_3999" not in page.content()
    page.click("#more")
    expect(page.locator("#rows tr")).to_have_count(200)
    page.fill("#search", "function_3999")
    expect(column(page, "symbol")).to_have_text(["function_3999"])
    page.click("#tab-Edges")
    expect(column(page, "came in")).to_have_text(re.compile("^function_3999, .* 3,995 more$"))
