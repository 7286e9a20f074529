"""Random small modules, with llvm-link as the judge."""

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from linkplan import LinkplanError, Module, link_into, module_text, parse_module
from tests.link.linking import entities, link, llvm_link

NAMES = ["ant", "bee", "cat", "dog", "eel"]
DECLARED = ["external", "extern_weak"]
LOCAL = ["internal", "private"]
LINKAGES = ["", "weak", "weak_odr", "linkonce", "linkonce_odr", "available_externally"]
MODES = {
    "": {},
    "--only-needed": {"only_needed": True},
    "--internalize": {"linkage": "internal"},
}

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=60)


@st.composite
def symbols(draw, name, others, mark):
    """`mark` shows in the result which module's definition won."""
    linkage = draw(st.sampled_from(LINKAGES + LOCAL + DECLARED))
    visibility = "" if linkage in LOCAL else draw(st.sampled_from(["", "", "hidden", "protected"]))
    address = draw(st.sampled_from(["", "", "unnamed_addr", "local_unnamed_addr"]))
    can_share = linkage.startswith(("weak", "linkonce"))
    comdat = f"${name} = comdat any\n" if can_share and draw(st.booleans()) else ""
    used = draw(st.sampled_from(others))
    if draw(st.booleans()):
        value = "" if linkage in DECLARED else f"{{ i8 {mark}, ptr @{used} }}"
        head = f"@{name} = {linkage} {visibility} {address} global {{ i8, ptr }} {value}"
        return f"{comdat}{head}{', comdat' * bool(comdat)}\n"
    head = f"{linkage} {visibility} i8 @{name}() {address}"
    if linkage in DECLARED:
        return f"declare {head}\n"
    body = f"{{\n call void @{used}()\n ret i8 {mark}\n}}"
    return f"{comdat}define {head} {'comdat' * bool(comdat)} {body}\n"


@st.composite
def sources(draw):
    texts = []
    for mark in range(draw(st.integers(2, 3))):
        names = draw(st.lists(st.sampled_from(NAMES), min_size=1, unique=True))
        texts.append("".join(draw(symbols(name, names, mark)) for name in names))
    return texts


@pytest.mark.parametrize("flag", MODES)
@seeded
@given(texts=sources())
def test_we_link_what_llvm_link_links(flag, texts):
    expected = llvm_link(texts, 22, [flag] if flag else [])
    if expected is None:
        with pytest.raises(LinkplanError, match="defined twice"):
            link(*texts, **MODES[flag])
    else:
        assert entities(link(*texts, **MODES[flag]).text, 22) == entities(expected, 22)


@seeded
@given(texts=sources())
def test_reading_what_we_wrote_changes_nothing(texts):
    written = link(*texts, duplicates="keep-first").text
    assert module_text(parse_module(written, "out")) == written


@seeded
@given(texts=sources(), clones=st.integers(2, 4))
def test_a_source_is_the_same_after_any_number_of_clones(texts, clones):
    listed = list(map(parse_module, texts))
    before = list(map(module_text, listed))
    results = [link_into(Module("out"), *listed, duplicates="keep-first") for _ in range(clones)]
    assert len({module_text(result.module) for result in results}) == 1
    assert list(map(module_text, listed)) == before


def test_output_does_not_depend_on_the_hash_seed(project):
    @settings(seeded, max_examples=4)
    @given(texts=sources())
    def check(texts):
        assume(sum(map(len, texts)) > 400)
        for number, text in enumerate(texts):
            project.write(f"{number}.ll", text)
        listed = ", ".join(f"{number}.ll" for number in range(len(texts)))
        project.plan(
            f"modules: {{all: {{files: [{listed}], duplicates: keep-first}}}}\n"
            "outputs: [{module: all, file: all.ll}]\nreports: [{file: report.json}]"
        )
        for seed in "12":
            arguments = "run", "p.plan.yaml", "--no-cache", "--out-dir", seed
            with project.start(*arguments, environment={"PYTHONHASHSEED": seed}) as process:
                process.communicate()
        assert project.files("1") == project.files("2") != {}

    check()
