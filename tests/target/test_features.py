import itertools
import subprocess
from importlib.resources import files

import pytest

from linkplan.journal.events import TargetSetting
from tests.functions.checked import verdicts
from tests.llvm import need, tool
from tests.passes.pipelines import events, refusal, transform

X86, ARM = "x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu"
# Each is `cpu/tune-cpu/features`.
PROCESSORS = {
    X86: """// x86-64// x86-64/generic/+sse2 x86-64-v2// x86-64-v3// x86-64-v4// nehalem// haswell//
        haswell/generic/ haswell//-avx2 haswell//-sse4.2,+avx skylake// skylake-avx512// znver3//
        atom// //+avx //+avx2 //+avx512f //+avx2,+fma //+bmi2 //+cx16 x86-64//+avx512vl,-fma""",
    ARM: """// generic//+neon generic//-neon //+crc //+v8.2a //+v8.4a //+sve //+sve2 //+sve2,-sve
        //+dotprod //+execute-only cortex-a53// cortex-a76// cortex-a76/generic/ neoverse-n1//
        neoverse-v1// neoverse-v1/generic/+sve2 apple-m1// apple-m2/apple-m1/""",
}
GATHER_BITS = f"""target triple = "{X86}"
declare i64 @llvm.x86.bmi.pext.64(i64, i64)
define i64 @gather_bits(i64 %x) alwaysinline "target-cpu"="haswell" {{
  %r = call i64 @llvm.x86.bmi.pext.64(i64 %x, i64 85)
  ret i64 %r
}}
"""


def attribute_text(processor):
    pairs = zip(("target-cpu", "tune-cpu", "target-features"), processor.split("/"), strict=True)
    return " ".join(f'"{key}"="{value}"' for key, value in pairs if value)


def module_of(triple, **processors):
    functions = [
        f"define void @{n}() {attribute_text(p)} {{ ret void }}" for n, p in processors.items()
    ]
    return "\n".join([f'target triple = "{triple}"', *functions])


def applied(text, **attributes):
    """The log of the `attributes` pass."""
    options = {key.replace("_", "-"): value for key, value in attributes.items()}
    return transform(text, {"attributes": options})[1]


def calls_between(triple, pairs):
    """For each pair of processors, a caller for the first and its callee for the second."""
    return f'target triple = "{triple}"\n' + "".join(
        f"define void @callee{n}() {attribute_text(callee)} {{ ret void }}\n"
        f"define void @caller{n}() {attribute_text(caller)} {{\n"
        f"call void @callee{n}()\n ret void\n}}\n"
        for n, (caller, callee) in enumerate(pairs)
    )


def obstacle(triple, caller, callee):
    [verdict] = verdicts(calls_between(triple, [(caller, callee)]), "inline")
    return "" if verdict.inlined else verdict.reason


def settings_of(project):
    return events(project.journal().runs[0].modules["app"], TargetSetting)


@pytest.mark.parametrize("triple", PROCESSORS)
def test_verdicts_on_inlining_agree_with_llvm(triple):
    pairs = list(itertools.product(PROCESSORS[triple].split(), repeat=2))
    text = calls_between(triple, pairs)
    ours = transform(text, "inline")[0]
    theirs = tool("opt-22", "-S", "-passes=inline", stdin=text).decode()

    def refused(result):
        return [pair for n, pair in enumerate(pairs) if f"call void @callee{n}(" in result]

    assert refused(ours) == refused(theirs)


def test_only_the_strongest_missing_features_are_named():
    assert obstacle(X86, "x86-64//", "x86-64//+avx2,+bmi2") == "the caller lacks +avx2, +bmi2"


def test_other_targets_compare_as_sets():
    assert obstacle("riscv64", "//+m,+v", "//+v") == ""
    assert obstacle("riscv64", "//+v", "//+m,+v") == "the caller lacks +m"
    assert "rocket" in obstacle("riscv64", "//+m,+v", "rocket//+v")


def test_more_features_may_not_change_how_a_callee_passes_vectors():
    text = f"""target triple = "{X86}"
    define void @caller() "target-features"="+avx" {{
      call void @callee()
      ret void
    }}
    define void @callee() {{
      call void @takes(<8 x float> zeroinitializer)
      ret void
    }}
    declare void @takes(<8 x float>)"""
    [verdict] = [each for each in verdicts(text, "inline") if each.callee == "callee"]
    assert not verdict.inlined
    assert "`takes`" in verdict.reason


@pytest.mark.parametrize(
    ("old", "added", "new"),
    [
        ("+sse4.2,+cx16", "+avx2", "+sse4.2,+cx16,+avx2"),
        ("+avx,+avx2,+bmi,+sse4.2", "-avx", "+bmi,+sse4.2,-avx"),
        ("-avx,-avx2", "+avx2", "+avx2"),
        ("+avx2", "-avx2", "+avx2,-avx2"),  # which leaves `avx` on
    ],
)
def test_features_are_laid_over_those_that_are_there(old, added, new):
    log = applied(module_of(X86, f=f"//{old}"), target_features=[added])
    assert log.events[:-1] == [("target-features", new, "the `attributes` pass", ("f",))]


@pytest.mark.parametrize(
    ("triple", "attributes", "expected"),
    [
        (X86, {"target_cpu": "haswel"}, [("unknown-cpu", "did you mean `haswell`?")]),
        (X86, {"target_features": ["+sse42"]}, [("unknown-feature", "did you mean `+sse4.2`?")]),
        (ARM, {"target_features": ["+dotprd"]}, [("unknown-feature", "did you mean `+dotprod`?")]),
        (X86, {"target_features": ["+avx512er"]}, []),  # known only to older LLVMs
        (ARM, {"target_cpu": "cortex-a53"}, []),
        ("riscv64", {"target_cpu": "mine", "target_features": ["+mine"]}, []),
    ],
)
def test_an_unknown_name_warns_with_a_suggestion(triple, attributes, expected):
    log = applied(module_of(triple, f="//"), **attributes)
    assert [(found.code, found.help) for found in log.warnings] == expected


def test_taking_a_feature_away_warns_only_where_there_was_one():
    log = applied(module_of(X86, had="haswell//", lacked="x86-64//"), target_features=["-avx"])
    [found] = log.warnings
    assert found.message == (
        "`had` was compiled with +avx2, +f16c, +fma, taken away by the `attributes` pass"
    )


@pytest.mark.parametrize(
    "options",
    [{"target-features": ["-bmi2"]}, {"target-cpu": "x86-64"}, {"remove": ["target-cpu"]}],
)
def test_taking_away_what_an_intrinsic_needs_is_an_error(options):
    found = refusal(transform, GATHER_BITS, {"attributes": options})
    assert (found.code, str(found.place)) == ("missing-feature", "in.ll:3")
    assert "`gather_bits` would call `llvm.x86.bmi.pext.64` without `+bmi2`" in found.message


def test_opt_may_not_inline_an_intrinsic_into_a_caller_without_its_feature():
    need("opt-22")
    caller = "define i64 @query(i64 %x) {\n %r = call i64 @gather_bits(i64 %x)\n ret i64 %r\n}"
    found = refusal(transform, GATHER_BITS + caller, {"opt": "always-inline"})
    assert found.code == "missing-feature"
    assert "`query`" in found.message


@pytest.mark.parametrize(
    ("triple", "feature", "type", "intrinsic"),
    [
        (X86, "bmi2", "i64", "x86.bmi.pext.64"),
        (X86, "aes", "<2 x i64>", "x86.aesni.aesenc"),
        (X86, "avx2", "<32 x i8>", "x86.avx2.pshuf.b"),
        (ARM, "crc", "i32", "aarch64.crc32w"),
    ],
)
def test_llc_cannot_compile_what_is_refused(triple, feature, type, intrinsic):
    text = f"""target triple = "{triple}"
    declare {type} @llvm.{intrinsic}({type}, {type})
    define {type} @f({type} %x) "target-features"="+{feature}" {{
      %r = call {type} @llvm.{intrinsic}({type} %x, {type} %x)
      ret {type} %r
    }}"""
    assert (
        f"`+{feature}`"
        in refusal(transform, text, {"attributes": {"target-features": f"-{feature}"}}).message
    )
    tool("llc-22", stdin=text)
    stripped = text.replace("+", "-").encode()
    assert subprocess.run(
        [need("llc-22"), "--disable-symbolication"], input=stripped, capture_output=True
    ).returncode


def test_the_table_of_intrinsics_names_only_known_features():
    lines = (files("linkplan") / "target/tables/intrinsics.txt").read_text().splitlines()
    rows = [line.split() for line in lines if not line.startswith("#")]
    for triple in (X86, ARM):
        needs = [choices for name, choices in rows if name.startswith("x86") == (triple == X86)]
        features = [f"+{name}" for choices in needs for name in choices.split("|")]
        assert features
        assert applied(module_of(triple, f="//"), target_features=features).warnings == []


def test_the_journal_says_where_each_effective_setting_came_from(project):
    project.write("in.ll", module_of(X86, own="haswell//"))
    project.write("library.ll", module_of(X86, linked="znver3//"))
    project.plan("""
        modules:
          app: {file: in.ll, pipeline: [{attributes: {tune-cpu: generic}}]}
          library: library.ll
        edges: [{from: library, to: app}]
    """)
    assert [event for event in settings_of(project) if event.symbols] == [
        ("tune-cpu", "generic", "the `attributes` pass", ("own", "linked")),
        ("target-cpu", "haswell", "in.ll", ("own",)),
        ("target-cpu", "znver3", "`library`", ("linked",)),
    ]


def test_a_setting_keeps_its_source_through_a_rename(project):
    project.plan("""
        modules:
          app:
            ir: "define void @old() { ret void }"
            pipeline: [{attributes: {target-cpu: znver3}}, {rename: {old: new}}]
    """)
    assert settings_of(project)[-1] == ("target-cpu", "znver3", "the `attributes` pass", ("new",))
