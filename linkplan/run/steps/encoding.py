"""The step that writes a module as bitcode, or as a C array of that. Its facts are a `Written`."""

import re
from functools import partial

from linkplan.ir.layout import Layout
from linkplan.plan.model import Output
from linkplan.run.scheduling.cache import key_of
from linkplan.run.scheduling.step import Context, Ingredients, Kind, Outcome, Step
from linkplan.run.steps.writing import as_written, with_source_filename
from linkplan.toolchain.tools import Toolchain

_ENCODING = Kind(4, "encoding")
_SECONDS_A_BYTE = 2e-7
_BYTES_A_LINE = 16


def bitcode_step(
    output: Output, module: Step, ingredients: Ingredients, size: int, toolchain: Toolchain
) -> Step:
    """Its value is the file's content. `size` is the module's as text."""
    array_name = output.format == "h" and output.file.stem
    return Step(
        _ENCODING,
        f"write {output.file}",
        key_of("bitcode", output.module, ingredients, array_name),
        ingredients,
        partial(_encode, output, toolchain),
        inputs=(module,),
        seconds=_SECONDS_A_BYTE * size,
        runs_in="this machine",
    )


def _encode(output: Output, toolchain: Toolchain, context: Context) -> Outcome:
    from linkplan.toolchain.bitcode_file import bitcode_file

    [built] = context.values.values()
    written = with_source_filename(as_written(built, output.module))
    module = written if isinstance(written, Layout) else written.module()
    content, _, warnings = bitcode_file(module, toolchain, context.jobs)
    if output.format == "h":
        content = _c_array(output.file.stem, content)
    return Outcome(content, (len(content), ()), warnings)


def _c_array(stem: str, content: bytes) -> bytes:
    name = re.sub(r"\W|^(?=\d)", "_", stem, flags=re.ASCII)
    rows = (
        f"  0x{content[start : start + _BYTES_A_LINE].hex(' ').replace(' ', ', 0x')},\n"
        for start in range(0, len(content), _BYTES_A_LINE)
    )
    return (
        "/* LLVM bitcode, written by linkplan. */\n"
        "#pragma once\n\n"
        f"static const unsigned char {name}[] = {{\n{''.join(rows)}}};\n"
        f"enum {{ {name}_size = {len(content)} }};\n"
    ).encode()
