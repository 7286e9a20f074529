"""Compares what the bitcode reader gives with the text reader's view of llvm-dis's output."""

import re

from linkplan import parse_module
from tests.llvm import tool

FREELY_NUMBERED = re.compile(r'"[^"]*"|[#!][0-9]+|§[0-9]+(?![-\w$.])')


def listing(module):
    """Every line of a module, with groups, nodes and unnamed types numbered by first use."""
    tables = {"#": module.attribute_groups, "!": module.metadata, "§": module.types}
    numbers, queue = {}, []

    def renumber(found):
        name = found[0]
        if name[0] == '"':
            return name
        text = tables[name[0]][name]
        # LLVM keeps equal locations once, where the reader may have one for each use in bitcode.
        key = text if text.startswith("!DILocation") else name
        if key not in numbers:
            numbers[key] = f"{name[0]}{len(numbers)}"
            queue.append(text)
        return numbers[key]

    queue += [repr((module.source_filename, module.triple, module.datalayout, module.asm))]
    queue += sorted(f"{name} = {kind}" for name, kind in module.comdats.items())
    for symbol in module.symbols.values():
        header = symbol._replace(origin=None, content=symbol.is_declaration)
        queue += [" | ".join(map(str, header)), symbol.body]
    queue += [f"{name} = {' '.join(nodes)}" for name, nodes in module.named_metadata.items()]
    queue += sorted(f"{n} = {text}" for n, text in module.types.items() if not n[1:].isdigit())
    return [line for text in queue for line in FREELY_NUMBERED.sub(renumber, text).split("\n")]


def listings(data, version):
    text = tool(f"llvm-dis-{version}", "-o", "-", stdin=data)
    return listing(parse_module(data, "input.bc")), listing(parse_module(text, "input.ll"))


def assert_reads_as_llvm_dis(data, version):
    ours, theirs = listings(data, version)
    assert ours == theirs
