"""Journals built by hand, which have every kind of record in them."""

from linkplan.diagnostics import Place, error, warning
from linkplan.journal import events as e
from linkplan.journal.record import (
    EdgeRecord,
    ExpectationRecord,
    Journal,
    ModuleRecord,
    OutputRecord,
    Run,
    StepRecord,
    SymbolRecord,
)

HOSTILE = "</script><img src=x onerror=\"alert('x')\"> ]]> &amp; *a* [b](c) | `d` \\ \x1b[2J\n# e"


def function(name, origin="", linkage="external"):
    return SymbolRecord(name, "function", linkage, bool(origin), origin)


def sample_run(name="area", **combination):
    """`name` is used for a symbol, a module, a file and a reason."""
    app_events = [
        e.TargetSetting("target-cpu", "haswell", "the attributes of `app`", ("main",)),
        e.SourceLinked("shapes", 0, "only what is needed", 2),
        e.TypeMapped("completed", "Shape", "Shape", "shapes", 0, "it was opaque"),
        e.Linked(name, "shapes", 0, "shapes.ll:3", "`app` declares it"),
        e.Renamed("square.1", "square", "shapes.ll:9", "the name was taken"),
        e.Linked("square.1", "shapes", 0, "shapes.ll:9", f"`{name}` uses it", name),
        e.Lost("log", "shapes", 0, "shapes.ll:14", "app.ll:12", "it is weak"),
        e.LeftBehind("volume", "shapes", 0, "shapes.ll:20", "nothing needs it"),
        e.ImportVerdict("add", "", "int.bc", 1, "imported", 12, 150, "it is small"),
        e.ImportVerdict("overflow", "add", "err.bc", 1, "too-costly", 90, 75, "it is too large"),
        e.ImportVerdict("ticket", "", "seq.bc", 1, "refused", 4, 150, "`counter` is mutable"),
        e.InlineVerdict("main", "add", True, "it is small"),
        e.InlineVerdict("main", name, False, "it needs +avx512f"),
        e.PassRan("inline", "the pipeline lists it", 2400, 2600),
        e.LinkageChanged(name, "external", "internal", "`keep` does not list it"),
        e.Dropped("unused", "app.ll:20", "nothing uses it"),
        e.PassRan("globaldce", "the pipeline lists it", 2600, 1900),
    ]
    app_symbols = [
        function("main", "app.ll:1"),
        function("square", "app.ll:8", "internal"),
        function("log", "app.ll:12"),
        function(name, "shapes.ll:3", "internal"),
        function("square.1", "shapes.ll:9", "internal"),
        function("overflow"),
        function("ticket"),
    ]
    shapes = [function(name, "shapes.ll:3"), function("volume", "shapes.ll:20")]
    place = Place("demo.plan.yaml", 7, 5)
    return Run(
        combination,
        modules={
            "shapes": ModuleRecord("shapes", "built", ["shapes.ll"], shapes),
            "app": ModuleRecord("app", "built", ["app.ll"], app_symbols, app_events, [0.25, 0.002]),
            name: ModuleRecord(name, "skipped"),
        },
        libraries=["runtime"],
        edges=[
            EdgeRecord(0, "clone-into", ("shapes",), "app", "only-needed", place),
            EdgeRecord(1, "import", ("runtime",), "app", "", None),
        ],
        outputs=[OutputRecord("app", f"{name}.ll", 1900)],
        expectations=[ExpectationRecord("app", f"defines {name}", True, "", place)],
        diagnostics=[warning("target-mismatch", f"`{name}` is for another target", place)],
        expected_diagnostics=[error("duplicate-symbol", "`pick` is defined twice", notes=[name])],
    )


def sample(name="area"):
    steps = [StepRecord("app", True, "app.ll changed"), StepRecord("shapes", False, "it is cached")]
    return Journal("demo", f"Links {name} into an application.", [sample_run(name)], steps)


def failed_run(**combination):
    run = sample_run(**combination)
    run.modules["shapes"].status = "failed"
    run.diagnostics.append(error("duplicate-symbol", "`f` is defined twice", help="drop one"))
    run.expectations.append(ExpectationRecord("app", "absent log", False, "`log` is defined", None))
    return run


def large(symbols=43_000, modules=0):
    """One module of many symbols, fed by `modules` others."""
    names = [f"function_{number}" for number in range(symbols)]
    records = [function(name, f"file{index % 700}.ll:{index}") for index, name in enumerate(names)]
    history = [e.Linked(each.name, "src0", 0, each.origin, "it is external") for each in records]
    history += [e.Renamed(name, "f", "", "the name was taken") for name in names[::2]]
    sources = [f"src{number}" for number in range(modules)]
    run = Run(modules={name: ModuleRecord(name, "built", [f"{name}.ll"]) for name in sources})
    run.modules["all"] = ModuleRecord("all", "built", [], records, history)
    run.edges = [EdgeRecord(n, "link", (name,), "all", "", None) for n, name in enumerate(sources)]
    run.outputs = [OutputRecord("all", "all.ll", 10**8)]
    return Journal("large", runs=[run])
