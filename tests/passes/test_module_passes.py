import re

import pytest

from linkplan.journal.events import Dropped, LinkageChanged, PassRan, Renamed
from tests.llvm import assemble, execute, need, normalized, tool
from tests.passes.pipelines import events, refusal, transform

MANY_KINDS = """
$pair = comdat any
$alone = comdat any
$unused = comdat any
@llvm.used = appending global [1 x ptr] [ptr @pinned], section "llvm.metadata"
@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }]
    [{ i32, ptr, ptr } { i32 1, ptr @start, ptr null }]
@pinned = global i32 1
@tentative = common global i32 0
@hidden = hidden global ptr @through_alias
@pair = linkonce_odr global i32 0, comdat
@pair_guard = linkonce_odr global i8 0, comdat($pair)
@only_in_metadata = internal global i32 0
@through_alias = alias void (), ptr @aliased
@pair_alias = linkonce_odr alias i32, ptr @pair
declare void @never_called()
define void @aliased() { ret void }
define void @start() { store i32 2, ptr @pinned ret void }
define linkonce_odr void @alone() comdat { ret void }
define linkonce_odr void @unused() comdat { ret void }
define available_externally void @copy() { ret void }
define internal void @ping() { call void @pong() ret void }
define internal void @pong() { call void @ping() ret void }
define ptr @main() {
  store ptr @pair, ptr @hidden
  call void @copy()
  ret ptr @alone
}
!notes = !{!0}
!0 = !{ptr @only_in_metadata}
"""


def linkages(text):
    """Each symbol's header up to its name or kind, as LLVM prints it."""
    text = normalized(text)
    variables = re.findall(r"^(@\S+) = (.*?)(?:global|constant|alias|ifunc) ", text, re.MULTILINE)
    functions = re.findall(r"^(de(?:fine|clare) .*?)(@[^(]+)", text, re.MULTILINE)
    return dict(variables) | {name: header for header, name in functions}


@pytest.mark.parametrize("keep", ["main", "main,pair", "main,pair_alias"])
@pytest.mark.parametrize("rest", ["", "globaldce", "elim-avail-extern,globaldce"])
def test_internalize_and_the_removals_agree_with_llvm(keep, rest):
    passes = list(filter(None, rest.split(",")))
    ours, _ = transform(MANY_KINDS, {"internalize": {"keep": keep.split(",")}}, *passes, "verify")
    flags = [
        f"-passes={','.join(['internalize', *passes])}",
        f"-internalize-public-api-list={keep}",
    ]
    assert linkages(ours) == linkages(tool("opt-22", "-S", *flags, stdin=MANY_KINDS).decode())


def test_the_journal_has_each_change_and_then_its_pass(project):
    text = "define void @main() { ret void }\ndefine void @spare() { ret void }"
    project.write("in.ll", text)
    project.plan(
        "modules: {app: {file: in.ll, pipeline: [{internalize: {keep: [ma*]}}, globaldce]}}"
    )
    log = project.journal().runs[0].modules["app"]
    assert [(type(event), event[0]) for event in log.events] == [
        (LinkageChanged, "spare"),
        (PassRan, "internalize"),
        (Dropped, "spare"),
        (PassRan, "globaldce"),
    ]
    assert log.events[-1].size_after < log.events[-1].size_before
    assert len(log.pass_seconds) == 2


def test_a_misspelt_name_to_keep_warns():
    _, log = transform("define void @main() { ret void }", {"internalize": {"keep": ["mian"]}})
    assert [(w.code, w.help) for w in log.warnings] == [("unknown-symbol", "did you mean `main`?")]


def test_what_module_assembly_names_stays():
    text = 'module asm "entry: jmp target"\ndefine internal void @target() { ret void }'
    assert "@target" in transform(text, "internalize", "globaldce")[0]


def test_internalize_leaves_what_is_used_only_by_its_name():
    text = r"""target triple = "x86_64-pc-linux-gnu"
    @counter = global i8 0
    @spare = global i8 0
    declare void @"\01verbatim"()
    define void @verbatim() { ret void }
    define void @probe() { ret void }
    define void @f() "probe-stack"="probe" { call void asm "incb counter(%rip)", ""()  ret void }"""
    changed = events(transform(text, "internalize")[1], LinkageChanged)
    assert [event.symbol for event in changed] == ["spare", "f"]


def test_globaldce_follows_a_very_long_chain():
    chain = "".join(f"@g{n} = internal global ptr @g{n + 1}\n" for n in range(20_000))
    text = f"@root = global ptr @g10000\n{chain}@g20000 = external global i8"
    assert len(events(transform(text, "globaldce")[1], Dropped)) == 10_000


def test_linkage_changes_only_what_it_is_asked_to():
    text = """
    define weak void @a() { ret void }
    define weak void @b() { ret void }
    define void @c() { ret void }
    declare extern_weak void @d()
    """
    ours, _ = transform(text, {"linkage": {"from": "weak", "to": "linkonce_odr", "keep": ["b"]}})
    assert [header.split()[1] for header in linkages(ours).values()] == [
        *("linkonce_odr", "weak", "void", "extern_weak")
    ]


@pytest.mark.parametrize(
    "to", ["available_externally", "private", "weak_odr", "linkonce", "external"]
)
def test_any_new_linkage_gives_valid_ir(to):
    ours, _ = transform(MANY_KINDS, {"linkage": {"to": to}}, "verify")
    assert (to in linkages(ours)["@main"]) == (to != "external")
    tool("llc-22", "-o", "-", stdin=ours)


def test_constmerge_merges_tables_of_equal_strings_in_one_sweep():
    text = """
    @table = private unnamed_addr constant [1 x ptr] [ptr @first]
    @twin = private unnamed_addr constant [1 x ptr] [ptr @second]
    @first = private unnamed_addr constant [2 x i8] c"a\\00", align 1
    @second = private unnamed_addr constant [2 x i8] c"a\\00", align 16
    @root = global [2 x ptr] [ptr @table, ptr @twin]
    """
    ours = normalized(transform(text, "constmerge")[0])
    assert "[ptr @table, ptr @table]" in ours
    assert '@first = private unnamed_addr constant [2 x i8] c"a\\00", align 16' in ours
    assert "@second" not in ours


def test_constmerge_keeps_apart_what_a_program_could_tell_apart():
    text = """
    @llvm.used = appending global [1 x ptr] [ptr @used], section "llvm.metadata"
    @nameless = private unnamed_addr constant i32 7
    @compared = internal constant i32 7
    @also_compared = internal constant i32 7
    @exported = unnamed_addr constant i32 7
    @replaceable = weak unnamed_addr constant i32 7
    @placed = private unnamed_addr constant i32 7, section "mine"
    @used = private unnamed_addr constant i32 7
    @mutable = private unnamed_addr global i32 7
    @root = global ptr @nameless
    """
    ours, log = transform(text, "constmerge")
    assert [event.symbol for event in events(log, Dropped)] == ["nameless"]
    assert "@root = global ptr @compared" in normalized(ours)


def test_rename_swaps_and_binds_a_declaration_to_its_namesake(tmp_path):
    text = """
    declare i32 @missing()
    define i32 @one() { ret i32 1 }
    define i32 @main() { ret i32 2 }
    define i32 @"new main"() {
      %r = call i32 @missing()
      ret i32 %r
    }
    """
    ours, log = transform(
        text, {"rename": {"main": "new main", "new main": "main", "missing": "one"}}
    )
    assert execute(ours, tmp_path).returncode == 1
    assert events(log, Renamed)[0][:2] == ("new main", "main")


def test_a_renamed_function_takes_its_comdat_along():
    text = "$f = comdat any\ndefine linkonce_odr void @f() comdat { ret void }"
    assert "$g = comdat any" in normalized(transform(text, {"rename": {"f": "g"}})[0])


@pytest.mark.parametrize(
    ("renames", "code"), [({"a": "b"}, "duplicate-symbol"), ({"c": "d"}, "unknown-symbol")]
)
def test_a_rename_that_cannot_be_done_is_an_error_at_the_plans_line(project, renames, code):
    project.plan(f"""
        modules:
          app:
            ir: "@a = global i8 0  @b = global i8 0"
            pipeline: [{{rename: {renames}}}]
    """)
    [found] = project.journal().problems()
    assert (found.code, found.place[:2]) == (code, ("p.plan.yaml", 5))


def test_drop_takes_metadata_flags_and_arrays():
    text = """
    @g = global i8 0
    @llvm.used = appending global [1 x ptr] [ptr @g], section "llvm.metadata"
    !llvm.ident = !{!0}
    !llvm.module.flags = !{!1, !2, !3}
    !0 = !{!"a compiler"}
    !1 = !{i32 1, !"wchar_size", i32 4}
    !2 = !{i32 8, !"PIC Level", i32 2}
    !3 = !{i32 3, !"needs", !{!"wchar_size", i32 4}}
    """
    ours, log = transform(text, {"drop": ["llvm.ident", "wchar*", "llvm.used", "absent"]})
    assert re.findall(r"llvm\.[\w.]+|!\"[^\"]+", normalized(ours)) == [
        "llvm.module.flags",
        '!"PIC Level',
    ]
    assert not log.warnings


@pytest.mark.parametrize("version", [14, 22])
@pytest.mark.parametrize(
    "entry", ["strip-debug", {"drop": ["Debug Info Version"]}, {"drop": ["llvm.dbg.cu"]}]
)
def test_debug_information_goes_whole(version, entry):
    source = "int g; int sum(int n) { int s = 0; while (n--) s += g; return s; }"
    text = tool(f"clang-{version}", "-xc", "-g", "-S", "-emit-llvm", "-o-", "-", stdin=source)
    ours, _ = transform(text, "verify", entry, "verify")
    assert "!DI" not in normalized(ours, version)


def test_attributes_adds_and_removes_on_the_named_functions():
    text = """
    define void @f() #0 { ret void }
    define void @g() #0 { ret void }
    attributes #0 = { noinline optnone uwtable "frame-pointer"="all" "probe-stack"="p" }
    """
    options = {"add": ["alwaysinline", "frame-pointer=none"], "remove": ["probe-*"], "only": ["f"]}
    ours = normalized(transform(text, {"attributes": options})[0])
    assert '#0 = { alwaysinline uwtable "frame-pointer"="none" }' in ours
    assert '#1 = { noinline optnone uwtable "frame-pointer"="all" "probe-stack"="p" }' in ours


def test_opt_runs_llvms_passes_and_keeps_origins():
    text = """
    define internal i32 @five() { ret i32 5 }
    define i32 @main() {
      %r = call i32 @five()
      ret i32 %r
    }
    """
    ours, log = transform(text, {"opt": "default<O2>"}, "internalize", "globaldce")
    assemble(ours)
    assert [event[:2] for event in events(log, Dropped)] == [
        ("five", "in.ll:2"),
        ("main", "in.ll:3"),
    ]


def test_an_error_of_opt_is_placed_at_its_line_in_the_plan(project):
    need("opt-22")
    project.plan("""
        modules:
          app:
            pipeline:
              - verify
              - opt: no-such-pass
    """)
    [found] = project.journal().problems()
    assert "no-such-pass" in str(found)
    assert found.place[:2] == ("p.plan.yaml", 6)


def test_renaming_a_definition_that_assembly_uses_is_refused():
    text = '@g = global i8 0\ndefine void @f() {\n call void asm "incb g(%rip)", ""()\n ret void\n}'
    found = refusal(transform, text, {"rename": {"f": "rip", "g": "h"}})
    assert found.message == "assembly still names `g`, which is now `h`"


FLAGS = """
!llvm.module.flags = !{!0, !1, !2, !3, !4}
!0 = !{i32 1, !"wchar_size", i32 4}
!1 = !{i32 8, !"PIC Level", i32 1}
!2 = !{i32 7, !"switch", i1 true}
!3 = !{i32 1, !"target-abi", !"lp64"}
!4 = !{i32 3, !"needs", !{!"wchar_size", i32 4}}
"""


def test_set_flags_changes_values_and_nothing_else():
    ours, log = transform(FLAGS, {"set-flags": {"PIC Level": 2, "switch": "0", "PIE level": 2}})
    expected = FLAGS.replace('Level", i32 1', 'Level", i32 2').replace("true", "false")
    assert normalized(ours) == normalized(expected)
    assert [found.code for found in log.warnings] == ["no-effect"]


@pytest.mark.parametrize("values", [{"switch": 2}, {"target-abi": 1}, {"wchar_size": 2}])
def test_set_flags_refuses_a_value_that_the_flag_cannot_have(values):
    assert f"`{next(iter(values))}`" in refusal(transform, FLAGS, {"set-flags": values}).message


def test_drop_refuses_what_is_still_used():
    text = "@llvm.cmdline = private constant i8 0\n@user = global ptr @llvm.cmdline"
    assert "`user` uses it" in refusal(transform, text, {"drop": ["llvm.*"]}).message


@pytest.mark.parametrize("version", [14, 22])
def test_a_cpp_program_behaves_the_same_after_them_all(tmp_path, version):
    source = """
    extern "C" int puts(const char *);
    struct Base { virtual ~Base() { puts("gone"); } virtual int value() { return 1; } };
    struct Derived : Base { int value() override { throw 7; } } global;
    inline int next() { static int count = puts("once") * 0; return ++count; }
    int unused() { return puts("never") + next(); }
    int main() {
      const int odd[5] = {1, 3, 5, 7, 9}, again[5] = {1, 3, 5, 7, 9};
      try { static_cast<Base &>(global).value(); }
      catch (int thrown) { return thrown + odd[next()] + again[next()]; }
    }"""
    text = tool(f"clang-{version}", "-xc++", "-g", "-S", "-emit-llvm", "-o-", "-", stdin=source)
    pipeline = [{"linkage": {"from": "linkonce_odr", "to": "weak_odr"}}, "elim-avail-extern"]
    pipeline += [{"internalize": {"keep": "main"}}, "constmerge", "globaldce"]
    ours, _ = transform(text, *pipeline, {"rename": {"_Z4nextv": "step"}}, verify_each=True)
    assert "never" not in ours
    assert ours.count("i32 7, i32 9]") == 1
    done = execute(ours, tmp_path, version)
    assert (done.returncode, done.stdout) == (15, "once\ngone\n")


ALIAS_CHAIN = """$f = comdat any
define linkonce_odr void @f() comdat { ret void }
@near = linkonce_odr alias void (), ptr @f
@far = linkonce_odr alias void (), ptr @near
@chosen = ifunc void (), ptr @choose
define ptr @choose() { ret ptr null }
define void @main() { call void @f() ret void }
"""


@pytest.mark.parametrize("keep", ["main", "far"])
def test_an_alias_of_an_alias_is_in_the_comdat(keep):
    ours, _ = transform(ALIAS_CHAIN, "globaldce", {"internalize": {"keep": [keep]}})
    flags = ["-passes=globaldce,internalize", f"-internalize-public-api-list={keep}"]
    assert "@far" in linkages(ours)
    assert linkages(ours) == linkages(tool("opt-22", "-S", *flags, stdin=ALIAS_CHAIN).decode())


@pytest.mark.parametrize(("label", "merged"), [("", False), ("dso_local", True), ("hidden", True)])
def test_constmerge_merges_nothing_into_what_a_program_may_preempt(label, merged):
    text = f"""@label = {label} constant [4 x i8] c"lib\\00"
    @.str = private unnamed_addr constant [4 x i8] c"lib\\00"
    define ptr @own() {{ ret ptr @.str }}
    !llvm.module.flags = !{{!0}}
    !0 = !{{i32 1, !"SemanticInterposition", i32 1}}"""
    theirs = tool("opt-22", "-S", "-passes=constmerge", stdin=text).decode()
    for result in (transform(text, "constmerge")[0], theirs):
        assert ("ret ptr @label" in result) == merged


@pytest.mark.parametrize("version", [14, 22])
def test_strip_debug_leaves_strings_whole(version):
    string = "# see call void @llvm.dbg.value(x), !dbg !1 #dbg_value(y)"
    source = f'void f(int x) {{ __asm__ volatile("{string}"); }}'
    flags = ["-xc", "-", "-g", "-O2", "-S", "-emit-llvm", "-o-"]
    ours, _ = transform(tool(f"clang-{version}", *flags, stdin=source).decode(), "strip-debug")
    assert f'"{string}"' in normalized(ours, version)
    assert not re.search("(?i)dbg|debug|dwarf", ours.replace(string, ""))
