"""The tables say which LLVM has a keyword, and each installed LLVM agrees."""

import re
import subprocess

import pytest

from linkplan.ir.tables import dwarf
from linkplan.ir.tables.attributes import ATTRIBUTES, PARAMETER
from linkplan.ir.tables.debug_info import NODE_KINDS
from linkplan.ir.tables.keywords import CALLING_CONVENTIONS
from tests.llvm import need, normalized

VERSIONS = [14, 16, 19, 22]
X86_INTERRUPT = 83  # it needs other parameters than the rest
ARGUMENTS = {
    "alignment": "(8)", "bytes": "(8)", "type": "(i8)", "range": "(i8 0, 1)", "ranges": "((0, 1))",
    "pair": "(1)", "memory": "(read)", "captures": "(none)", "float classes": "(nan)",
    "allocation kinds": '("free")',
}  # fmt: skip
FIELD_VALUES = {"string": '"s"', "boolean": "true", "nodes": "{}", "node": "!{}", "node id": "!{}"}


def parses(lines, version):
    command = [need(f"llvm-as-{version}"), "--disable-verify", "--disable-output"]
    done = subprocess.run(command, input="\n".join(lines).encode(), capture_output=True)
    return done.stderr.decode() if done.returncode else ""


def assert_known_just_since(version, rows):
    """All that the version has go in one file, and each of the next ones in its own."""
    assert parses([text for since, text in rows if since <= version], version) == ""
    following = next((later for later in VERSIONS if later > version), version)
    for since, text in rows:
        assert not version < since <= following or parses([text], version), text


@pytest.mark.parametrize("version", VERSIONS)
def test_attributes(version):
    rows = []
    for name, row in ATTRIBUTES.items():
        attribute = name + ARGUMENTS.get(row.argument, "")
        is_on_value = row.places & PARAMETER
        place = f"(i8 {attribute} 0)" if is_on_value else f"() {attribute}"
        rows.append((row.since, f"define void @{name}() {{ call void null{place} ret void }}"))
    assert_known_just_since(version, rows)


@pytest.mark.parametrize("version", VERSIONS)
def test_debug_fields(version):
    rows = []
    for kind in NODE_KINDS.values():
        for field in kind.fields.values():
            names = {field.name, *(one.name for one in kind.fields.values() if one.required)}
            if kind.name == "DICompileUnit":
                names.add("sourceLanguageName" if "sourceLang" in field.name else "language")
            names |= {"checksum", "checksumkind"} if kind.name == "DIFile" else set()
            names |= {"name"} & kind.fields.keys()
            listed = ", ".join(f"{name}: {value_for(kind.fields[name])}" for name in sorted(names))
            text = f"!{len(rows)} = distinct !{kind.name}({listed})"
            rows.append((max(kind.since, field.since), text))
    assert_known_just_since(version, rows)


@pytest.mark.parametrize("version", VERSIONS)
def test_dwarf_names(version):
    nodes = {
        dwarf.TAGS: "!GenericDINode(tag: {})",
        dwarf.LANGUAGES: "distinct !DICompileUnit(language: {}, file: !{{}})",
        dwarf.OPERATIONS: "!DIExpression({})",
    }
    words = [(word, node) for names, node in nodes.items() for word in names.words.values()]
    rows = [(w.since, f"!{n} = {node.format(w.name)}") for n, (w, node) in enumerate(words)]
    assert_known_just_since(version, rows)


def value_for(field):
    return (
        min(field.words.words.values(), key=lambda word: word.since).name
        if field.words
        else FIELD_VALUES.get(field.form, "1")
    )


@pytest.mark.parametrize("version", VERSIONS)
def test_calling_conventions(version):
    codes = [code for code in CALLING_CONVENTIONS.names if code not in (0, X86_INTERRUPT)]
    text = "".join(f"declare cc {code} void @f{code}(i1)\n" for code in codes)
    printed = dict(
        map(reversed, re.findall(r"declare (\S+) +void @f(\d+)", normalized(text, version)))
    )
    named = {code: CALLING_CONVENTIONS.name_in(version, code) or f"cc{code}" for code in codes}
    assert {int(code): name for code, name in printed.items()} == named
