"""The commands that answer questions about files, as scripts use them: add, never edit."""

import json

from tests.project import calling, returning

SYMBOL_KEYS = {
    *("name", "kind", "linkage", "defined", "origin", "demangled", "size", "debug_size"),
    *("retained_size", "users", "root_reason", "kept_by", "retained_by", "input", "source"),
}
APP = calling("main", "puts") + returning("_Z6helperv", 123456789, "linkonce_odr")


def test_symbols(project):
    project.write("a.ll", APP)

    def listed(*options):
        return json.loads(project.linkplan("symbols", "a.ll", "--json", *options).out)

    assert all(symbol.keys() >= SYMBOL_KEYS for symbol in listed())
    assert [(each["name"], each["users"]) for each in listed("--undefined")] == [("puts", ["main"])]
    assert [each["demangled"] for each in listed("--sort", "name")] == ["helper()", "main", "puts"]
    for order in ("size", "retained"):
        assert [each["name"] for each in listed("--sort", order)] == ["_Z6helperv", "main", "puts"]
    assert "_Z6helperv" in project.linkplan("symbols", "a.ll", "a.ll", "--mangled").out


def test_why_of_a_file(project):
    project.write("a.ll", APP)
    assert "main" in project.linkplan("why", "a.ll", "puts").out
    assert [project.linkplan("why", "a.ll", name).status for name in ("helper()", "x")] == [0, 1]


def test_extract_and_diff(project):
    project.write("a.ll", APP)
    assert (
        project.linkplan("extract", "a.ll", "main", "--recursive", "-S", "-o", "b.ll").status == 0
    )
    assert "define" in project.read("b.ll") and "helper" not in project.read("b.ll")
    assert project.linkplan("diff", "a.ll", "a.ll", "--debug-info").status == 0
    assert project.linkplan("diff", "a.ll", "b.ll", "--brief").status == 1


def test_reduce(project):
    project.write("a.ll", APP)
    project.plan("vars: {file: none.ll}\nmodules: {app: {files: [a.ll, $(file)]}}")
    for folder, failure in {
        "one": "--diagnostic=duplicate-symbol",
        "two": "--test=test -f",
    }.items():
        arguments = ["p.plan.yaml", failure, "-o", folder, "--set", "file=a.ll", "-j", "1"]
        assert project.linkplan("reduce", *arguments).status == 0
        assert project.linkplan("validate", f"{folder}/reduced.plan.yaml").status == 0


def test_sizes_and_names_in_the_json_report_and_in_templates(project):
    project.write("a.ll", APP)
    project.write("names.j2", "{{ '_Z6helperv' | demangled }} {{ demangled['_Z6helperv'] }}")
    project.plan("modules: {app: a.ll}\nreports: [{file: r.json}, {file: n, template: names.j2}]")
    assert project.run().status == 0
    [module] = json.loads(project.read("out/r.json"))["runs"][0]["modules"]
    assert all(symbol.keys() >= SYMBOL_KEYS for symbol in module["symbols"])
    [share] = module["sizes"]["inputs"]
    assert (share["name"], share["definitions"], share["debug_size"]) == ("a.ll", 2, 0)
    assert (module["sizes"]["size"], module["sizes"]["debug_size"]) == (share["size"], 0)
    assert project.read("out/n") == "helper() helper()"
