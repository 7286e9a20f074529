"""Making an object or assembly from a finished module, through clang or llc."""

from pathlib import Path
from typing import NamedTuple

from linkplan.diagnostics import failure
from linkplan.ir.module import Module
from linkplan.load.dialects.upgrade import upgraded_alone
from linkplan.plan.model import Output, linked_into
from linkplan.run.compiling import CompileSource
from linkplan.run.encoding import with_source_filename
from linkplan.run.graph import PlanSteps, ToolUse
from linkplan.run.late_symbols import late_symbols
from linkplan.run.step import SECONDS_A_TOOL, Outcome, Step, Values
from linkplan.target.sections import assign_sections
from linkplan.target.triple import object_format
from linkplan.toolchain.backend import CodeRequest, CompiledSource, generate_code
from linkplan.toolchain.dependencies import environment_of
from linkplan.toolchain.opt_and_llc import IrText, undefined_symbols
from linkplan.toolchain.tools import Toolchain

_FORMATS_OF_LLVM_NM = ("ELF", "Mach-O", "COFF", "Wasm")
_MAX_FILES_NAMED = 3
_SECONDS_TO_GENERATE = 1e-6  # for a byte of IR text


def add_code(steps: PlanSteps, output: Output) -> list[Step]:
    plan, inputs = steps.plan, steps.inputs
    request = _request(steps, output)
    tools: tuple[str, ...] = ("llc", "clang") if request.sources else ("llc",)
    # clang generates the code of what it compiled, and llc is then only there to fall back on.
    if not request.sources:
        purpose = f"the .{output.format} output of `{output.module}`"
        steps.tool_uses.append(ToolUse("llc", output.module, purpose, output.origin))
    digests = inputs.depends_digest(output.depends)
    tools = (*tools, "llvm-nm") if request.is_object else tools
    digests["the tool"] = inputs.tools_digest(tools, plan)
    environments = [environment_of(job.flags, job.folder) for _, job, _ in request.sources]
    nameless = output._replace(file=Path(), depends=())  # so that outputs can share the step
    step = Step(
        f"write {output.file}",
        "generating",
        GenerateCode(nameless, request, environments, inputs.toolchain(plan)),
        (steps.value_of(output.module),),
        digests=digests,
        reads=tuple(map(str, output.depends)),
        runs_in="this machine",
        seconds=SECONDS_A_TOOL,
        seconds_a_byte=_SECONDS_TO_GENERATE,
    )
    return [steps.graph.add(step)]


def _request(steps: PlanSteps, output: Output) -> CodeRequest:
    """Says which sources the module's code came from, and whether it has any other code."""
    plan, sources, has_other_code = steps.plan, [], False
    for name in linked_into(output.module, plan):
        own = steps.modules.get(name) or steps.compiled.get(name)
        inputs = own.inputs if own else []
        has_other_code |= plan.modules[name].runs_opt if name in plan.modules else not inputs
        for each in inputs:
            if each.made_by and isinstance(compilation := each.made_by.action, CompileSource):
                shown = f"{each.source} of `{name}`"
                sources.append(CompiledSource(shown, compilation.command, each.source))
            else:
                has_other_code = True
    return CodeRequest(output.format == "o", output.codegen, sources, has_other_code, plan.folder)


class GenerateCode(NamedTuple):
    """The value is the file's content.

    The facts are the symbols that an object needs although its IR never names them.
    """

    plan: Output
    request: CodeRequest
    environment: object  # the variables that clang reads
    toolchain: Toolchain

    def run(self, values: Values, jobs: int) -> Outcome:
        output, request, _, toolchain = self
        [built] = values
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
        if output.format == "o" and object_format(module.triple) in _FORMATS_OF_LLVM_NM:
            needed = undefined_symbols(made, f"the object of `{output.module}`", toolchain)
            late = tuple(late_symbols(module, needed))
        return Outcome(made.content, late, made.warnings, tuple(map(str, read)))


def _with_its_files(module: Module) -> str:
    """What a tool's complaints call the module."""
    files = list(dict.fromkeys(symbol.origin.file for symbol in module.symbols.values()))
    sources = f" (from {', '.join(files)})" if 0 < len(files) <= _MAX_FILES_NAMED else ""
    return f"`{module.name}`{sources}"
