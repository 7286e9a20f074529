"""The step that makes an object or assembly, through llc. Its facts are a `Written`."""

from functools import partial
from pathlib import Path

from linkplan.analysis.assembly import assembly_text
from linkplan.diagnostics import failure
from linkplan.ir.module import Module
from linkplan.plan.model import Output
from linkplan.run.scheduling.cache import key_of
from linkplan.run.scheduling.step import Context, Ingredients, Kind, Outcome, Step
from linkplan.run.steps.writing import with_source_filename
from linkplan.target.mangling import unnamed_in
from linkplan.target.sections import assign_sections
from linkplan.target.triple import object_format
from linkplan.toolchain.generate import IrText, generate
from linkplan.toolchain.named_files import include_folders, named_by_assembly
from linkplan.toolchain.object_symbols import LISTED_FORMATS, undefined_symbols
from linkplan.toolchain.tools import Toolchain

_GENERATING = Kind(4, "generating")
_SECONDS_A_TOOL, _SECONDS_A_BYTE = 0.05, 1e-6
_MAX_FILES_NAMED = 3


def generate_step(
    output: Output,
    module: Step,
    ingredients: Ingredients,
    size: int,
    folder: Path,
    toolchain: Toolchain,
) -> Step:
    """Its value is the file's content. `size` is the module's as text, and `folder` the plan's."""
    ingredients = {**ingredients, "how it is generated": key_of(output.format, output.codegen)}
    return Step(
        _GENERATING,
        f"write {output.file}",
        key_of("generate", ingredients),
        ingredients,
        partial(_generate, output, folder, toolchain),
        inputs=(module,),
        seconds=_SECONDS_A_TOOL + _SECONDS_A_BYTE * size,
        runs_in="this machine",
        rereads=tuple(map(str, output.depends)),
    )


def _generate(output: Output, folder: Path, toolchain: Toolchain, context: Context) -> Outcome:
    [built] = context.values.values()
    module, flags = assign_sections(built.called(output.module).module(), for_llc=True)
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
    # llc looks in the current folder, then in those of its flags, and then in these.
    listed = include_folders(options.flags)
    added = [*(folder / each for each in listed), folder]
    searched = [Path(), *map(Path, listed), *added]
    if included := _included_by_assembly(module, searched):
        options = options._replace(flags=(*options.flags, *(f"-I={each}" for each in added)))
    ir = IrText.of(module, _with_its_files(module))
    made = generate(ir, f"{output.file.stem}.{output.format}", toolchain, options)
    late: tuple[str, ...] = ()
    if output.format == "o" and object_format(module.triple) in LISTED_FORMATS:
        late = tuple(unnamed_in(module, undefined_symbols(made, output.file.name, toolchain)))
    return Outcome(made.content, (len(made.content), late), made.warnings, included)


def _included_by_assembly(module: Module, folders: list[Path]) -> tuple[str, ...]:
    assembly = assembly_text(module, module.symbols.values())
    text = assembly.encode("latin-1").decode(errors="surrogateescape")
    return tuple(map(str, named_by_assembly(text, folders)))


def _with_its_files(module: Module) -> str:
    """What a tool's complaints call the module."""
    files = list(dict.fromkeys(symbol.origin.file for symbol in module.symbols.values()))
    sources = f" (from {', '.join(files)})" if 0 < len(files) <= _MAX_FILES_NAMED else ""
    return f"`{module.name}`{sources}"
