"""The step that makes a finished module's bitcode, for an output or for clang."""

from dataclasses import replace
from typing import NamedTuple, TypeVar

from linkplan.bitcode.blocks import is_bitcode
from linkplan.ir.input_file import InputFile
from linkplan.ir.layout import Layout
from linkplan.ir.module import TopLevel
from linkplan.ir.names import quote
from linkplan.plan.model import Plan
from linkplan.run.building import Optimized, as_written
from linkplan.run.inputs import InputStore, Read
from linkplan.run.step import Outcome, Step, Values
from linkplan.target.sections import has_section_markers
from linkplan.toolchain.tools import Toolchain

Top = TypeVar("Top", bound=TopLevel)

_SECONDS_TO_ENCODE = 2e-7  # for a byte of IR text


def bitcode_step(name: str, module: Step, plan: Plan, inputs: InputStore) -> Step:
    """The step has no name. The value of `module` is encoded as the module `name`."""
    encode = EncodeBitcode(name, inputs.toolchain(plan))
    step = Step(
        "",
        "encoding",
        encode,
        (module,),
        # Only a later LLVM's syntax needs `llvm-as`.
        digests={"the tool": inputs.tools_digest(("llvm-as",), plan)},
        runs_in="this machine",
        seconds_a_byte=_SECONDS_TO_ENCODE,
    )
    read = module.action
    if not (isinstance(read, Read) and read.input.item.is_bitcode):
        return step
    step = replace(step, action=KeepBitcode(read, encode), inputs=module.inputs, size=module.size)
    # A compile has stored the same bytes already, and they need no check.
    return replace(step, caches="facts", runs_in="this process") if read.source else step


class EncodeBitcode(NamedTuple):
    """The value is a module's bitcode."""

    module: str
    toolchain: Toolchain

    def run(self, values: Values, jobs: int) -> Outcome:
        from linkplan.toolchain.bitcode_file import bitcode_file

        [built] = values
        if (
            isinstance(built, Optimized)
            and built.source_filename
            and not has_section_markers(built)
        ):
            return Outcome(built.opt_bitcode)
        written = with_source_filename(as_written(built, self.module))
        module = written if isinstance(written, Layout) else written.module()
        content, _, warnings = bitcode_file(module, self.toolchain, jobs)
        return Outcome(content, diagnostics=warnings)


class KeepBitcode(NamedTuple):
    """For a module that no step has changed. The value is its bitcode as it came.

    That keeps what linkplan does not write, such as a ThinLTO summary.
    """

    read: Read
    encode: EncodeBitcode  # in case the plan asks for bitcode of another LLVM

    def run(self, values: Values, jobs: int) -> Outcome:
        content, version = self.read.content_and_version(values)
        if version and is_bitcode(content):
            return Outcome(content)
        # It is not clang's bitcode, so it is decoded to see that it is not damaged.
        module = self.read.run(values, jobs).value.module()
        if is_bitcode(content) and self.encode.toolchain.version in (None, module.version):
            return Outcome(content)
        return self.encode.run([InputFile.of(module)], jobs)


def with_source_filename(module: Top) -> Top:
    """Otherwise LLVM would take it from whatever file or pipe the module comes through."""
    return replace(module, source_filename=module.source_filename or quote(module.name)[1:-1])
