import itertools
import subprocess

import pytest

from linkplan.ir.text.reader import parse_module
from linkplan.journal.events import Linked, TargetSetting
from linkplan.journal.log import Log
from linkplan.target.attributes import Attributes, apply_attributes
from linkplan.target.compatibility import inlining_obstacle
from linkplan.target.features import feature_table, table_rows
from linkplan.target.settings import record_settings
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
    return parse_module("\n".join([f'target triple = "{triple}"', *functions]), "in.ll")


def applied(module, **attributes):
    log = Log()
    return apply_attributes(module, Attributes(**attributes), log, "the test"), log


@pytest.mark.parametrize("triple", PROCESSORS)
def test_verdicts_on_inlining_agree_with_llvm(triple):
    pairs = list(itertools.product(PROCESSORS[triple].split(), repeat=2))
    text = f'target triple = "{triple}"\n' + "".join(
        f"define void @callee{n}() {attribute_text(callee)} {{ ret void }}\n"
        f"define void @caller{n}() {attribute_text(caller)} {{\n"
        f"call void @callee{n}()\n ret void\n}}\n"
        for n, (caller, callee) in enumerate(pairs)
    )
    theirs, module = (
        tool("opt-22", "-S", "-passes=inline", stdin=text).decode(),
        parse_module(text, "in.ll"),
    )
    refused = [
        pair
        for n, pair in enumerate(pairs)
        if inlining_obstacle(module, module.symbols[f"@caller{n}"], module.symbols[f"@callee{n}"])
    ]
    assert refused == [pair for n, pair in enumerate(pairs) if f"call void @callee{n}(" in theirs]


def test_only_the_strongest_missing_features_are_named():
    module = module_of(X86, caller="x86-64//", callee="x86-64//+avx2,+bmi2")
    assert inlining_obstacle(module, *module.symbols.values()) == "the caller lacks +avx2, +bmi2"


def test_other_targets_compare_as_sets():
    module = module_of("riscv64", both="//+m,+v", one="//+v", other_cpu="rocket//+v")
    both, one, other_cpu = module.symbols.values()
    assert inlining_obstacle(module, both, one) == ""
    assert inlining_obstacle(module, one, both) == "the caller lacks +m"
    assert "rocket" in inlining_obstacle(module, both, other_cpu)


def test_more_features_may_not_change_how_a_callee_passes_vectors():
    text = f"""target triple = "{X86}"
    define void @caller() "target-features"="+avx" {{ ret void }}
    define void @callee() {{
      call void @takes(<8 x float> zeroinitializer)
      ret void
    }}
    declare void @takes(<8 x float>)"""
    module = parse_module(text, "in.ll")
    assert "`takes`" in inlining_obstacle(
        module, module.symbols["@caller"], module.symbols["@callee"]
    )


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
    _, log = applied(module_of(X86, f=f"//{old}"), target_features=(added,))
    assert log.events == [TargetSetting("target-features", new, "the test", ("f",))]


@pytest.mark.parametrize(
    ("triple", "attributes", "expected"),
    [
        (X86, {"target_cpu": "haswel"}, [("unknown-cpu", "did you mean `haswell`?")]),
        (X86, {"target_features": ("+sse42",)}, [("unknown-feature", "did you mean `+sse4.2`?")]),
        (ARM, {"target_features": ("+dotprd",)}, [("unknown-feature", "did you mean `+dotprod`?")]),
        (X86, {"target_features": ("+avx512er",)}, []),  # known only to older LLVMs
        (ARM, {"target_cpu": "cortex-a53"}, []),
        ("riscv64", {"target_cpu": "mine", "target_features": ("+mine",)}, []),
    ],
)
def test_an_unknown_name_warns_with_a_suggestion(triple, attributes, expected):
    _, log = applied(module_of(triple, f="//"), **attributes)
    assert [(found.code, found.help) for found in log.warnings] == expected


def test_taking_a_feature_away_warns_only_where_there_was_one():
    _, log = applied(module_of(X86, had="haswell//", lacked="x86-64//"), target_features=("-avx",))
    [found] = log.warnings
    assert found.message == "`had` was compiled with +avx2, +f16c, +fma, taken away by the test"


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
    for pattern, choices in table_rows("intrinsics"):
        table = feature_table(X86 if pattern.startswith("x86") else ARM)
        assert set(choices.split("|")) <= table.features.keys()


def test_the_journal_says_where_each_effective_setting_came_from():
    module, log = applied(module_of(X86, own="haswell//", linked="znver3//"), tune_cpu="generic")
    log.record(Linked("linked", "library", 0, "in.ll:3", "it is external"))
    record_settings(module, log)
    assert [event for event in events(log, TargetSetting) if event.symbols] == [
        ("tune-cpu", "generic", "the test", ("own", "linked")),
        ("target-cpu", "haswell", "in.ll", ("own",)),
        ("target-cpu", "znver3", "`library`", ("linked",)),
    ]


def test_a_setting_keeps_its_source_through_a_rename():
    pipeline = [{"attributes": {"target-cpu": "znver3"}}, {"rename": {"old": "new"}}]
    text, log = transform("define void @old() { ret void }", *pipeline)
    record_settings(parse_module(text, "in.ll"), log)
    assert log.events[-1] == ("target-cpu", "znver3", "the `attributes` pass", ("new",))
