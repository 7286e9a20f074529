"""The step that makes a finished module's bitcode, for an output or for clang."""

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from linkplan.bitcode.blocks import is_bitcode
from linkplan.ir.input_file import InputFile
from linkplan.ir.layout import Layout
from linkplan.ir.module import TopLevel
from linkplan.ir.names import quote
from linkplan.plan.model import Output
from linkplan.run.building import Optimized, as_written
from linkplan.run.inputs import Read
from linkplan.run.step import Outcome, Step, Values
from linkplan.target.sections import has_section_markers
from linkplan.toolchain.tools import Toolchain

if TYPE_CHECKING:
    from linkplan.run.graph import PlanSteps

Top = TypeVar("Top", bound=TopLevel)

_SECONDS_TO_ENCODE = 2e-7  # for a byte of IR text


def add_bitcode_output(steps: "PlanSteps", output: Output) -> list[Step]:
    return [
        add_bitcode(steps, output.module, steps.value_of(output.module), f"write {output.file}")
    ]


def add_bitcode(
    steps: "PlanSteps", module: str, built: Step, name: str = "", subject: str = "its content"
) -> Step:
    """Adds a step that encodes the value of `built`, as the module that is called `module`."""
    plan, inputs = steps.plan, steps.inputs
    encode = EncodeBitcode(module, inputs.toolchain(plan))
    step = Step(
        name,
        "encoding",
        encode,
        (built,),
        subject,
        # Only a later LLVM's syntax needs `llvm-as`.
        digests={"the tool": inputs.tools_digest(("llvm-as",), plan)},
        runs_in="this machine",
        seconds_a_byte=_SECONDS_TO_ENCODE,
    )
    read = built.action
    if isinstance(read, Read) and read.input.item.is_bitcode:
        step = replace(step, action=KeepBitcode(read, encode), inputs=built.inputs, size=built.size)
        if read.source:  # the compile has stored the same bytes already, and they need no check
            step = replace(step, caches="facts", runs_in="this process")
    return steps.graph.add(step)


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
