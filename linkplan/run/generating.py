"""Making an object or assembly from a finished module, through clang or llc."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from linkplan.diagnostics import failure
from linkplan.ir.module import Module
from linkplan.load.dialects.upgrade import upgraded_alone
from linkplan.plan.model import Output, Plan
from linkplan.run.compiling import CompileSource
from linkplan.run.inputs import RawInput
from linkplan.run.outputs import with_source_filename
from linkplan.run.step import Context, Outcome
from linkplan.target.sections import assign_sections
from linkplan.target.triple import object_format
from linkplan.toolchain.backend import Request, Source, generate_code
from linkplan.toolchain.dependencies import environment_of
from linkplan.toolchain.generate import IrText
from linkplan.toolchain.object_symbols import LISTED_FORMATS, undefined_symbols, unnamed_in
from linkplan.toolchain.tools import Toolchain

_MAX_FILES_NAMED = 3


def generate_code_action(
    output: Output, plan: Plan, linked: Mapping[str, Sequence[RawInput]], toolchain: Toolchain
) -> "GenerateCode":
    """`linked` has the inputs of each module and library that is linked into the output's."""
    sources, has_other_code = [], False
    for name, inputs in linked.items():
        for each in inputs:
            if each.made_by and isinstance(compilation := each.made_by.action, CompileSource):
                shown = f"{each.source} of `{name}`"
                sources.append(Source(shown, compilation.command, each.source))
            else:
                has_other_code = True
        module = plan.modules.get(name)
        has_other_code |= not (module or inputs) or bool(
            module and module.schedule and module.schedule.needs_tools
        )
    request = Request(output.format == "o", output.codegen, sources, has_other_code, plan.folder)
    environments = [environment_of(job.flags, job.folder) for _, job, _ in sources]
    # Outputs that differ only in their names share the step.
    return GenerateCode(output._replace(file=Path(), depends=()), request, environments, toolchain)


class GenerateCode(NamedTuple):
    """The value is the file's content.

    The facts are the symbols that an object needs although its IR never names them.
    """

    plan: Output
    request: Request
    environment: object  # the variables that clang reads
    toolchain: Toolchain

    def run(self, context: Context) -> Outcome:
        output, request, _, toolchain = self
        [built] = context.values
        module = upgraded_alone(built.called(output.module)).module()
        module, flags = assign_sections(module, for_llc=True)
        if output.format == "ptx" and object_format(module.triple) != "PTX":
            raise failure(
                "target-mismatch",
                f"a .ptx output needs an nvptx target, and `{module.name}` is for "
                f"{module.triple or 'no target in particular'}",
                help="compile for `nvptx64-nvidia-cuda`, or name the file .s",
            )
        module = with_source_filename(module)
        options = output.codegen
        for flag in flags:
            options = options.with_default(flag.lstrip("-"))
        ir = IrText.of(module, _with_its_files(module))
        made, read = generate_code(ir, request._replace(options=options), toolchain)
        late: tuple[str, ...] = ()
        if output.format == "o" and object_format(module.triple) in LISTED_FORMATS:
            late = tuple(
                unnamed_in(
                    module, undefined_symbols(made, f"the object of `{output.module}`", toolchain)
                )
            )
        return Outcome(made.content, late, made.warnings, tuple(map(str, read)))


def _with_its_files(module: Module) -> str:
    """What a tool's complaints call the module."""
    files = list(dict.fromkeys(symbol.origin.file for symbol in module.symbols.values()))
    sources = f" (from {', '.join(files)})" if 0 < len(files) <= _MAX_FILES_NAMED else ""
    return f"`{module.name}`{sources}"
