"""Links IR given as text, and compares the result with llvm-link's."""

import re
import subprocess
import tempfile
from contextlib import chdir
from pathlib import Path
from typing import NamedTuple

import pytest

from linkplan import LinkplanError, run_plan
from tests.llvm import need, normalized

_ENTITY = re.compile(r"^define .*?^\}|^(?:[@$]|declare|module asm)[^\n]*", re.MULTILINE | re.DOTALL)
_NAME = r'[#!]\d+\b|%(?:[-\w$.]+|"[^"]*")'
_MENTION = re.compile(rf'"[^"]*"|{_NAME}')
_DEFINITION = re.compile(rf"^(?:attributes )?({_NAME}) = (.*)", re.MULTILINE)
_NAMED_METADATA = re.compile(r"^(![a-zA-Z]\S*) = !\{(.*)\}", re.MULTILINE)
_DEPTH = 12  # how many references are followed


class Result(NamedTuple):
    text: str
    diagnostics: list
    decisions: list

    @property
    def warnings(self):
        return [found.code for found in self.diagnostics]

    def events(self, kind):
        return [event for event in self.decisions if isinstance(event, kind)]


class File(NamedTuple):
    name: str
    text: str | bytes


class Library(NamedTuple):
    name: str
    members: tuple[Path, ...]


def modules(*texts):
    """They are called a.ll, b.ll and so on."""
    return [File(f"{chr(ord('a') + n)}.ll", text) for n, text in enumerate(texts)]


def library_of(*members):
    return Library(members[0].name, members)


def link_edges(destination, *edges):
    """Runs a plan, and raises its errors. Each edge is a list of sources and a dict of options.

    A `destination` of None is an empty module.
    """
    target = destination.name if destination else "out"
    plan = {"version": 1, "modules": {target: {}}, "libraries": {}, "edges": []}
    plan["outputs"] = [{"module": target, "file": "linked.ll"}]
    for sources, options in edges:
        edge = {"from": [each.name for each in sources], "to": target}
        spelled = {key.replace("_", "-"): value for key, value in options.items()}
        plan["edges"].append(edge | {k: v for k, v in spelled.items() if v is not None})
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for each in [destination, *(each for sources, _ in edges for each in sources)]:
            if isinstance(each, Library):
                plan["libraries"][each.name] = {"files": list(map(str, each.members))}
            elif each:
                content = each.text if isinstance(each.text, bytes) else each.text.encode()
                Path(each.name).write_bytes(content)
                plan["modules"][each.name] = {"file": each.name}
        journal = run_plan(plan, out_dir="out", verify=False)
        [run] = journal.runs
        if not journal.succeeded:
            raise LinkplanError(*(found for found in run.diagnostics if found.severity == "error"))
        text = Path("out/linked.ll").read_text()
    return Result(text, run.diagnostics, run.modules[target].events)


def link(*texts, **options):
    """As llvm-link does it: all go into an empty module, and the options skip the first."""
    first, *rest = modules(*texts)
    return link_edges(None, ([first], {}), *(([each], options) for each in rest))


def refusal(*texts, **options):
    with pytest.raises(LinkplanError) as raised:
        link(*texts, **options)
    return raised.value.diagnostics[0]


def llvm_link(texts, version, flags=()):
    """The result as text, or None if it refuses. Flags go before the last input."""
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{number}.ll") for number in range(len(texts))]
        for file, text in zip(files, texts, strict=True):
            file.write_text(text)
        command = [need(f"llvm-link-{version}"), "-S", *files[:-1], *flags, files[-1]]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    return None if done.returncode else done.stdout


def entities(text, version):
    """What a module says, but for order, comments, and the names that a linker is free to choose.

    A type, an attribute group or a metadata node stands as a digest of all that it leads to.
    """
    printed = re.sub(r" *;.*", "", normalized(text, version))
    printed = re.sub(r"(@(?!llvm\.)[\w.]+?)\.\d+\b|@\d+", r"\1", printed)
    # llvm-link makes a node distinct when it deletes a global that the node mentions.
    printed = printed.replace("distinct !{null}", "!{null}")
    definitions = dict(_DEFINITION.findall(printed))
    digests = dict.fromkeys(definitions, "")

    def expanded(text):
        return _MENTION.sub(lambda found: digests.get(found[0], found[0]), text)

    for _ in range(_DEPTH):
        digests = {name: f"<{hash(expanded(body)):x}>" for name, body in definitions.items()}
    lists = [
        f"{name} {sorted(set(expanded(listed).split(', ')))}"
        for name, listed in _NAMED_METADATA.findall(printed)
    ]
    return sorted([*map(expanded, _ENTITY.findall(printed)), *lists])


def agreed(*texts, version=22, flags=(), **options):
    """Our result, once it is known to be valid and the same as llvm-link's."""
    ours = link(*texts, **options)
    assert entities(ours.text, version) == entities(llvm_link(texts, version, flags), version)
    return ours
