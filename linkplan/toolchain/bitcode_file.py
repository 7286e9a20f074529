"""A module as a `.bc` file: linkplan's own bitcode, in the wrapper that the target may call for."""

import struct

from linkplan.bitcode.blocks import WRAPPER_MAGIC
from linkplan.bitcode.writing.encoding import UnknownSyntax
from linkplan.bitcode.writing.writer import write_bitcode
from linkplan.diagnostics import LinkplanError
from linkplan.ir.layout import Layout
from linkplan.ir.module import Module
from linkplan.target.triple import object_format, parse_triple
from linkplan.toolchain.process import Produced
from linkplan.toolchain.tools import Toolchain

# After the magic: a version, where the bitcode starts, its size, and Mach-O's number for the CPU.
_WRAPPER = struct.Struct("<4sIIII")
_64_BIT, _ANY_CPU = 1 << 24, 0xFFFFFFFF
_CPU_TYPES = {"i386": 7, "x86_64": 7 | _64_BIT, "powerpc": 18, "powerpc64": 18 | _64_BIT}
_ARM = 12
_IF_NEWER = "if a later LLVM printed this, bitcode can be made of it only with that `llvm-as`"


def bitcode_file(module: Module | Layout, toolchain: Toolchain, jobs: int = 1) -> Produced:
    """For the toolchain's LLVM, if it names one. Only syntax that linkplan lacks starts a tool."""
    try:
        content, version, warnings = write_bitcode(module, toolchain.version, jobs)
    except UnknownSyntax as unknown:
        return _through_llvm_as(
            module.module() if isinstance(module, Layout) else module, toolchain, unknown
        )
    if object_format(module.triple) == "Mach-O":
        content = _wrapped(content, parse_triple(module.triple).architecture)
    return Produced(content, version, warnings)


def _through_llvm_as(module: Module, toolchain: Toolchain, unknown: UnknownSyntax) -> Produced:
    from linkplan.toolchain.opt_and_llc import IrText

    ir = IrText.of(module)
    try:
        tools = ir.tools("llvm-as", toolchain)
        return ir.run_by(tools, lambda tool, stdin: tool.run(["-o", "-"], ir.name, stdin))
    except LinkplanError:
        # Our own error is the one that knows the original file and line.
        first, *others = unknown.diagnostics
        guess = first.help if first.help.startswith("did you mean") else ""
        raise LinkplanError(
            first._replace(notes=(*first.notes, _IF_NEWER), help=guess), *others
        ) from None


def _wrapped(bitcode: bytes, architecture: str) -> bytes:
    is_arm = architecture.startswith(("arm", "thumb"))
    cpu = _ARM if is_arm else _CPU_TYPES.get(architecture, _ANY_CPU)
    content = _WRAPPER.pack(WRAPPER_MAGIC, 0, _WRAPPER.size, len(bitcode), cpu) + bitcode
    return content + bytes(-len(content) % 16)
