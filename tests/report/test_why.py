"""`linkplan why`, on real links."""

import json

import pytest

from tests.llvm import need


def function(name, *callees, linkage="", attributes=""):
    calls = " ".join(f"call void @{callee}()" for callee in callees)
    return f"define {linkage} void @{name}() {attributes} {{ {calls} ret void }}\n"


def declare(name):
    return f"declare void @{name}()\n"


@pytest.fixture
def ask(project):
    def ask(symbol, files, edges=(), pipeline=(), status=0, module="app", **more):
        for name, text in files.items():
            project.write(f"{name}.ll", text)
        modules = {name: {"file": f"{name}.ll"} for name in files}
        if pipeline:
            modules["app"]["pipeline"] = pipeline
        plan = {"version": 1, "modules": modules, "edges": list(edges), **more}
        project.write("p.plan.yaml", json.dumps(plan))
        done = project.linkplan("why", "p.plan.yaml", module, symbol, "--no-cache")
        assert done.status == status
        return done.err + done.out

    return ask


def edge(source, destination="app", **options):
    return {"from": source, "to": destination} | {
        k.replace("_", "-"): v for k, v in options.items()
    }


def in_order(text, *pieces):
    positions = [text.find(piece) for piece in pieces]
    return -1 not in positions and positions == sorted(positions)


APP = function("main", "entry") + declare("entry")


def test_the_chain_is_the_shortest(ask):
    library = function("entry", "far", "near", "other") + function("near", "goal")
    library += function("far", "farther") + function("other", "farther")
    library += function("farther", "goal") + function("goal")
    answer = ask("goal", {"app": APP, "lib": library}, [edge("lib", only_needed=True)])
    assert answer.startswith("`goal` is defined in app: external function, from lib.ll:6.")
    assert in_order(answer, "`entry` came from lib", "`near` came", "\n  `goal` came")
    assert "`farther` came" not in answer


def test_the_chain_goes_on_through_modules_and_renames(ask):
    helper = function("helper", linkage="internal")
    files = {
        "app": function("main", "entry", "helper") + declare("entry") + helper,
        "middle": function("entry", "deep") + declare("deep"),
        "base": function("deep", "helper") + helper,
    }
    edges = [edge("base", "middle", only_needed=True), edge("middle", only_needed=True)]
    answer = ask("helper.1", files, edges)
    assert in_order(
        answer, "In app:", "`entry` came", "became `helper.1`", "In middle:", "In base:"
    )
    assert "`helper` at base.ll:2 became `helper.1`" in ask("@helper", files, edges)


def test_the_definition_that_lost_is_named(ask):
    files = {"app": function("pick", linkage="weak"), "lib": "\n" + function("pick")}
    answer = ask("pick", files, [edge("lib")])
    assert in_order(answer, "from lib.ll:2.", "`pick` at app.ll:1 lost to lib.ll:2, because")


def test_an_old_name_leads_to_the_new_one(ask):
    answer = ask("old", {"app": function("old")}, pipeline=[{"rename": {"old": "new"}}])
    assert answer.startswith("`old`, renamed to `new`, is defined in app")


def test_a_dropped_symbol_has_its_whole_story(ask):
    files = {"app": function("main"), "lib": function("extra")}
    answer = ask("extra", files, [edge("lib")], [{"internalize": {"keep": ["main"]}}, "globaldce"])
    assert in_order(answer, "is not in app", "came from lib", "external to internal", "was dropped")


def test_changes_are_told_in_their_order(ask):
    app = function("main", "old") + function("old")
    pipeline = [{"internalize": {"keep": ["main"]}}, {"rename": {"old": "new"}}]
    answer = ask("new", {"app": app}, pipeline=pipeline)
    assert in_order(answer, "`old` is its own", "external to internal", "became `new`")


def test_two_copies_of_one_local_are_told_apart(ask):
    library = "".join(function(name, "local") for name in "ab") + function(
        "local", linkage="internal"
    )
    edges = [edge("lib", symbols=["a"]), edge("other", symbols=["b"])]
    files = {"app": function("main"), "lib": library, "other": library}
    assert "`local` came from lib for `a`" in ask("local", files, edges)
    assert "`local.1` came from other for `b`" in ask("local.1", files, edges)


def test_an_edge_that_did_not_select_it_is_named_however_far_away(ask):
    files = {"app": APP, "middle": function("m"), "base": function("entry") + function("b")}
    answer = ask("entry", files, [edge("base", "middle", symbols=["b"]), edge("middle")])
    assert in_order(answer, "is only declared in app", "On the way into middle:")
    assert "base" in answer.partition("into middle:")[2]


def test_a_missing_edge_is_pointed_out(ask):
    answer = ask("entry", {"app": APP, "lib": function("entry")})
    assert "lib defines it, but no edge leads from there to app" in answer


def test_an_unused_linkonce_definition_was_left_behind(ask):
    files = {"app": function("main"), "lib": function("spare", linkage="linkonce_odr")}
    assert "`spare` was left in lib, because" in ask("spare", files, [edge("lib")])


def test_a_refused_import_names_who_asked_and_the_variable(ask):
    library = function("entry", "ticket") + "@counter = internal global i32 0\n"
    library += "define void @ticket() { store i32 1, ptr @counter ret void }\n"
    answer = ask("ticket", {"app": APP, "lib": library}, [edge("lib", kind="import")])
    assert in_order(answer, "app declares `entry`", "(cost 2, limit 150)", "`entry` uses `ticket`")
    assert in_order(answer, "`ticket` was not imported", "counter")


def test_a_call_that_was_not_inlined_has_its_reason(ask):
    app = function("main", "slow", "slow") + function("slow", attributes="noinline")
    answer = ask("slow", {"app": app}, pipeline=["inline"])
    assert in_order(answer, "`slow` was not inlined into `main`", "noinline", "(2 calls)")


def test_runs_of_a_matrix_that_agree_share_an_answer(ask):
    files = {"app": APP, "lib": function("entry")}
    answer = ask(
        "entry", files, [edge("lib", when={"k": ["a", "c"]})], matrix={"k": ["a", "b", "c"]}
    )
    assert in_order(answer, "[k=a] [k=c]\n`entry` is defined", "[k=b]\n`entry` is only declared")


def test_a_long_chain_shows_its_ends(ask):
    library = function("entry", "f0") + function("f2000")
    library += "".join(function(f"f{n}", f"f{n + 1}") for n in range(2000))
    answer = ask("f2000", {"app": APP, "lib": library}, [edge("lib", only_needed=True)])
    assert in_order(answer, "`entry` came", "1,978 more", "`f1999` came")


@pytest.mark.parametrize(
    ("typed", "meant"), [("mian", "`main`"), ("are", "`Shape::area()` [_ZN5Shape4areaEv]")]
)
def test_a_near_miss_suggests_names(ask, typed, meant):
    answer = ask(typed, {"app": function("main") + function("_ZN5Shape4areaEv")}, status=1)
    assert in_order(answer, "error[unknown-symbol]", f"did you mean {meant}?")


def test_an_unknown_module_suggests_one(ask):
    assert "did you mean `app`?" in ask("main", {"app": function("main")}, module="ap", status=1)


def test_a_failed_link_shows_its_error(ask):
    answer = ask("f", {"app": function("f"), "lib": function("f")}, [edge("lib")], status=1)
    assert in_order(answer, "error[duplicate-symbol]", "app was not built")


def test_nothing_is_written(ask, tmp_path):
    ask(
        "main",
        {"app": APP},
        outputs=[{"module": "app", "file": "o.ll"}],
        reports=[{"file": "r.md"}],
    )
    assert sorted(path.name for path in tmp_path.iterdir()) == ["app.ll", "p.plan.yaml"]


@pytest.mark.parametrize(
    ("edges", "told"),
    [
        ([edge("runtime")], "runtime defines it in lib.ll, but nothing asked the clone-into edge"),
        ([], "runtime defines it, but no edge leads from there to app"),
    ],
)
def test_a_library_is_searched_for_what_nothing_needed(ask, tmp_path, edges, told):
    (tmp_path / "lib.ll").write_text(function("entry") + function("spare"))
    answer = ask("spare", {"app": APP}, edges, libraries={"runtime": {"files": ["lib.ll"]}})
    assert in_order(answer, "`spare` is not in app.", told)


@pytest.mark.parametrize(("attributes", "told"), [("", "was imported"), ("noinline", "noinline")])
def test_an_extensions_function_is_known_by_its_own_name(ask, tmp_path, attributes, told):
    for folder, text in ("server", function("f")), ("geo", function("area", attributes=attributes)):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "code.ll").write_text(text)
    files = {"app": declare('"pgextern.$libdir/geo.area"')}
    libraries = {"server": {"dir": "server"}}
    answer = ask("area", files, [edge("server", kind="import")], libraries=libraries)
    assert in_order(answer, "Import:", "app declares `pgextern.$libdir/geo.area`", told)


def test_a_definition_that_a_builtin_edge_offered_is_told(project):
    need("clang-22")
    project.write("app.c", "int main(void) { return 0; }")
    project.write("shapes.c", "int volume(void) { return 1; }")
    project.plan("""
        llvm: 22
        modules: {app: {compile: app.c}, shapes: {compile: shapes.c}}
        edges: [{kind: builtin, from: shapes, to: app}]
    """)
    answer = project.linkplan("why", "p.plan.yaml", "app", "volume").out
    edge = "the builtin edge at p.plan.yaml:4"
    assert f"shapes defines it at shapes.c, and {edge} handed that to clang" in answer
    assert "did not select it" not in answer
