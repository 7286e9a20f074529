"""Describes the tools that made an input, for people."""

from contextlib import suppress

from linkplan.bitcode.blocks import is_bitcode
from linkplan.bitcode.reading.container import Container, named_version
from linkplan.diagnostics import LinkplanError
from linkplan.ir.metadata.nodes import operands_of
from linkplan.ir.module import TopLevel
from linkplan.ir.names import unquote


def producer(content: bytes, module: TopLevel) -> str:
    """The compilers in `!llvm.ident`, and the writer that bitcode names. Empty if it names none.

    `module` was read from `content`.
    """
    nodes = module.named_metadata.get("!llvm.ident", ())
    operands = (text for node in nodes for text in operands_of(module.metadata, node))
    parts = list(dict.fromkeys(unquote(text[1:]) for text in operands if text.startswith('!"')))
    if is_bitcode(content):
        with suppress(LinkplanError):  # before LLVM 3.8, bitcode did not name its writer
            container = Container(content, module.name)
            with container.faults:
                named_version(container)
            parts.append(f"bitcode of {container.faults.producer}")
    return "; ".join(parts)
