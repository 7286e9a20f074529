"""The step that makes an object or assembly, through clang or llc. Its facts are a `Written`."""

from functools import partial

from linkplan.diagnostics import failure
from linkplan.ir.module import Module
from linkplan.plan.model import Output
from linkplan.run.scheduling.cache import key_of
from linkplan.run.scheduling.step import Context, Ingredients, Kind, Outcome, Step
from linkplan.run.steps.writing import with_source_filename
from linkplan.target.sections import assign_sections
from linkplan.target.triple import object_format
from linkplan.toolchain.backend import Request, generate_code
from linkplan.toolchain.dependencies import environment_of
from linkplan.toolchain.generate import IrText
from linkplan.toolchain.object_symbols import LISTED_FORMATS, undefined_symbols, unnamed_in
from linkplan.toolchain.tools import Toolchain

_GENERATING = Kind(4, "generating")
_SECONDS_A_TOOL, _SECONDS_A_BYTE = 0.05, 1e-6
_MAX_FILES_NAMED = 3


def generate_step(
    output: Output,
    module: Step,
    ingredients: Ingredients,
    size: int,
    request: Request,
    toolchain: Toolchain,
) -> Step:
    """Its value is the file's content. `size` is the module's as text."""
    ingredients = {**ingredients, "how it is generated": key_of(output.format, output.codegen)}
    if request.sources:
        commands = [(job, environment_of(job.flags, job.folder)) for _, job in request.sources]
        ingredients["a source's command"] = key_of(commands, request.has_other_code)
    return Step(
        _GENERATING,
        f"write {output.file}",
        key_of("generate", ingredients),
        ingredients,
        partial(_generate, output, request, toolchain),
        inputs=(module,),
        seconds=_SECONDS_A_TOOL + _SECONDS_A_BYTE * size,
        runs_in="this machine",
        rereads=tuple(map(str, output.depends)),
    )


def _generate(output: Output, request: Request, toolchain: Toolchain, context: Context) -> Outcome:
    from linkplan.load.dialects.upgrade import upgraded_alone

    [built] = context.values.values()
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
        late = tuple(unnamed_in(module, undefined_symbols(made, output.file.name, toolchain)))
    return Outcome(made.content, (len(made.content), late), made.warnings, tuple(map(str, read)))


def _with_its_files(module: Module) -> str:
    """What a tool's complaints call the module."""
    files = list(dict.fromkeys(symbol.origin.file for symbol in module.symbols.values()))
    sources = f" (from {', '.join(files)})" if 0 < len(files) <= _MAX_FILES_NAMED else ""
    return f"`{module.name}`{sources}"
