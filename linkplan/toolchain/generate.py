"""What LLVM's tools make of IR text: optimised IR, objects and assembly."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from linkplan.diagnostics import LinkplanError
from linkplan.ir.metadata.local_imports import RETAINED_IMPORTS_SINCE, with_retained_imports
from linkplan.ir.module import Module
from linkplan.ir.text.writer import module_text
from linkplan.toolchain.module_options import LLC_OPTIONS_SINCE, codegen_defaults, gpu_options
from linkplan.toolchain.plugin_options import CodegenOptions, with_flags
from linkplan.toolchain.process import Produced, Tool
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
    module: Module | None = None  # that the text is of

    @classmethod
    def of(cls, module: Module, name: str = "") -> "IrText":
        for_llc, for_opt = codegen_defaults(module).items(), gpu_options(module).items()
        text, name = module_text(module), name or module.name
        return cls(name, text, module.version, tuple(for_llc), tuple(for_opt), module)

    def text_for(self, version: int) -> str:
        """With the upgrades that this LLVM would make only to bitcode."""
        if self.module and version >= RETAINED_IMPORTS_SINCE:
            upgraded = with_retained_imports(self.module)
            if upgraded is not self.module:
                return module_text(upgraded)
        return self.text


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
    file_type = "-filetype=obj" if file.endswith(".o") else "-filetype=asm"

    def arguments(version: int) -> list[str]:
        chosen = options or CodegenOptions()
        for name, value in ir.llc_defaults:
            if version >= LLC_OPTIONS_SINCE.get(name, 0):
                chosen = chosen.with_default(name, value)
        return [file_type, *chosen.llc_arguments()]

    return run_on(ir, "llc", arguments, toolchain)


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
    refusals: list[LinkplanError] = []
    for tool, stdin in _attempts(ir, toolchain.candidates(program, ir.name, ir.version)):
        words = arguments(tool.version) if callable(arguments) else arguments
        try:
            return tool.run([*words, "-o", "-"], ir.name, stdin)
        except LinkplanError as refusal:
            if not _REJECTED_INPUT.search(str(refusal)):
                raise
            refusals.append(refusal)
    advice = "if the IR is of a later LLVM, install that one's tools; `llvm:` picks among them"
    raise LinkplanError(refusals[-1].diagnostics[0]._replace(help=advice))


def _attempts(ir: IrText, tools: Sequence[Tool]) -> Iterator[tuple[Tool, bytes]]:
    """Text for each tool, and at last bitcode: LLVM still reads retired syntax in that form."""
    for tool in tools:
        yield tool, ir.text_for(tool.version).encode("latin-1")
    if ir.module:
        from linkplan.bitcode.writing.writer import write_bitcode

        try:
            bitcode = write_bitcode(ir.module)
        except LinkplanError:
            return  # what the tools said of the text stands
        if later := [tool for tool in tools if tool.version > bitcode.version]:
            yield later[0], bitcode.content
