"""What LLVM's tools make of IR text: optimised IR, objects and assembly."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from linkplan.diagnostics import LinkplanError
from linkplan.ir.module import Module
from linkplan.ir.writer import module_text
from linkplan.toolchain.module_options import codegen_defaults, gpu_options
from linkplan.toolchain.plugin_options import CodegenOptions, with_flags
from linkplan.toolchain.process import Produced
from linkplan.toolchain.tools import Toolchain

_REJECTED_INPUT = re.compile(
    r"<stdin>:\d+:\d+: error|does not verify|input module (is broken|cannot be)"
)

Arguments = Sequence[str] | Callable[[int], Sequence[str]]  # they may depend on LLVM's version


class IrText(NamedTuple):
    name: str  # for messages
    text: str
    version: int | None = None  # no LLVM before this one reads it: a Module's `version`
    llc_defaults: tuple[tuple[str, str], ...] = ()
    opt_defaults: tuple[tuple[str, str], ...] = ()

    @classmethod
    def of(cls, module: Module, name: str = "") -> "IrText":
        for_llc, for_opt = codegen_defaults(module).items(), gpu_options(module).items()
        text = module_text(module)
        return cls(name or module.name, text, module.version, tuple(for_llc), tuple(for_opt))


def optimize(
    ir: IrText, pipeline: str, toolchain: Toolchain, flags: Sequence[str] = ()
) -> Produced:
    """IR text after `opt -passes=PIPELINE`."""
    arguments = ["-S", f"-passes={pipeline}", *with_flags(ir.opt_defaults, flags)]
    return run_on(ir, "opt", arguments, toolchain)


def generate(
    ir: IrText, file: str, toolchain: Toolchain, options: CodegenOptions | None = None
) -> Produced:
    """The content of the output `file`, which is an object if it ends in `.o`, or else assembly."""
    options = options or CodegenOptions()
    for name, value in ir.llc_defaults:
        options = options.with_default(name, value)
    file_type = "-filetype=obj" if file.endswith(".o") else "-filetype=asm"
    return run_on(ir, "llc", [file_type, *options.llc_arguments()], toolchain)


def translate(ir: IrText, version: int, toolchain: Toolchain) -> Produced:
    """IR text as LLVM `version` or a later one prints it: `llvm-as-OLD | llvm-dis-NEW`."""
    any_version = Toolchain(None, toolchain.allowed, toolchain.folders)
    is_pinned_to_newer = (toolchain.version or 0) >= version
    printer = (toolchain if is_pinned_to_newer else any_version).find("llvm-dis", "", version)
    bitcode = run_on(ir, "llvm-as", [], any_version)
    text = printer.run(["-o", "-"], ir.name, bitcode.content)
    return text._replace(warnings=bitcode.warnings + text.warnings)


def run_on(ir: IrText, program: str, arguments: Arguments, toolchain: Toolchain) -> Produced:
    """Runs the oldest `program` that reads `ir`. `ir.version` is a floor, so each is tried."""
    stdin = ir.text.encode("latin-1")
    refusals: list[LinkplanError] = []
    for tool in toolchain.candidates(program, ir.name, ir.version):
        words = arguments(tool.version) if callable(arguments) else arguments
        try:
            return tool.run([*words, "-o", "-"], ir.name, stdin)
        except LinkplanError as refusal:
            if not _REJECTED_INPUT.search(str(refusal)):
                raise
            refusals.append(refusal)
    advice = "if the IR is of a later LLVM, install that one's tools; `llvm:` picks among them"
    raise LinkplanError(refusals[-1].diagnostics[0]._replace(help=advice))
