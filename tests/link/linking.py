"""Links IR given as text, and compares the result with llvm-link's."""

import re
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import pytest

from linkplan.diagnostics import LinkplanError
from linkplan.ir.input_file import InputFile
from linkplan.ir.module import Module
from linkplan.ir.text.reader import parse_module
from linkplan.ir.text.writer import module_text
from linkplan.journal.log import Log
from linkplan.link.linker import Linker
from linkplan.link.options import LinkOptions
from tests.llvm import need, normalized

_ENTITY = re.compile(r"^define .*?^\}|^(?:[@$]|declare|module asm)[^\n]*", re.MULTILINE | re.DOTALL)
_NAME = r'[#!]\d+\b|%(?:[-\w$.]+|"[^"]*")'
_MENTION = re.compile(rf'"[^"]*"|{_NAME}')
_DEFINITION = re.compile(rf"^(?:attributes )?({_NAME}) = (.*)", re.MULTILINE)
_NAMED_METADATA = re.compile(r"^(![a-zA-Z]\S*) = !\{(.*)\}", re.MULTILINE)
_DEPTH = 12  # how many references are followed


class Result(NamedTuple):
    text: str
    log: Log

    @property
    def warnings(self):
        return [found.code for found in self.log.warnings]

    def events(self, kind):
        return [event for event in self.log.events if isinstance(event, kind)]


def modules(*texts):
    """They are called a.ll, b.ll and so on."""
    return [parse_module(text, f"{chr(ord('a') + n)}.ll") for n, text in enumerate(texts)]


def link_edges(destination, *edges):
    """Each edge is a list of sources and a dictionary of options."""
    log = Log()
    files = {id(each): _input(each) for sources, _ in edges for each in sources}
    edges = [([files[id(each)] for each in sources], options) for sources, options in edges]
    linker = Linker(_input(destination), [each for sources, _ in edges for each in sources], log)
    for number, (sources, options) in enumerate(edges):
        linker.link(sources, LinkOptions(**options), number)
    return Result(module_text(linker.finish()), log)


def _input(source):
    return InputFile.of(source) if isinstance(source, Module) else source


def link(*texts, **options):
    """As llvm-link does it: all go into an empty module, and the options skip the first."""
    first, *rest = modules(*texts)
    return link_edges(Module("out"), ([first], {}), *(([each], options) for each in rest))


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
