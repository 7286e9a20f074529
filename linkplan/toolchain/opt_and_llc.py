"""Runs opt, llc and llvm-nm on a module, and picks a version of each that understands it."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from linkplan.bitcode.blocks import is_bitcode
from linkplan.diagnostics import LinkplanError, failure
from linkplan.ir.metadata.local_imports import with_retained_imports
from linkplan.ir.metadata.nodes import wide_enumerators
from linkplan.ir.module import Module
from linkplan.ir.names import plain
from linkplan.ir.tables.keywords import RETAINED_IMPORTS_SINCE
from linkplan.ir.text.writer import module_text
from linkplan.toolchain.module_options import LLC_OPTIONS_SINCE, llc_options, opt_options
from linkplan.toolchain.plugin_options import CodegenOptions, with_tool_flags
from linkplan.toolchain.process import Produced, Tool
from linkplan.toolchain.tools import Toolchain

_REJECTED_INPUT = re.compile(
    r"<stdin>:\d+:\d+: error|does not verify|input module (is broken|cannot be)|Broken module"
    r"|invalid LLVM IR|unknown intrinsic|unable to get target|No available targets"
    r"|unknown target CPU"
)
_UNKNOWN_PROCESSOR = re.compile(r"'[^']*' is not a recognized (?:processor|feature)")
# Lines of assembly that may mention an intrinsic without calling it: directives and comments.
_NOT_AN_INSTRUCTION = re.compile(rb"^\s*[.#;/@!].*|\s(#|//|;|@)\s.*", re.MULTILINE)

RunTool = Callable[[Tool, bytes], Produced]  # runs a tool on IR
RunBackend = Callable[[Tool, bytes, bool], Produced]  # the same; True asks for an object


class IrText(NamedTuple):
    """A module that is about to be given to a tool."""

    module: Module
    name: str  # for messages
    text: str

    @classmethod
    def of(cls, module: Module, name: str = "") -> "IrText":
        return cls(module, name or module.name, module_text(module))

    def tools(self, program: str, toolchain: Toolchain) -> list[Tool]:
        """Each version of `program` that may read the module, oldest first."""
        return toolchain.candidates(program, self.name, self.module.version)

    def run_by(self, tools: Sequence[Tool], run: RunTool) -> Produced:
        """The result of the first of `tools` that reads the IR and knows the processors in it.

        A module's version is only a lower bound, so the tools are tried in turn. If all ignore some
        processor or feature, the result comes from the one that ignores the fewest.
        """
        refusals: list[LinkplanError] = []
        results: list[Produced] = []
        for tool, stdin in self._attempts(tools, lambda: not results):
            try:
                results.append(run(tool, stdin))
            except LinkplanError as refusal:
                if not (results or is_too_old(refusal)):
                    raise
                refusals.append(refusal)
            if results and not _unknown_processors(results[-1]):
                break
        if results:
            return min(results, key=_unknown_processors)
        advice = "if the IR is of a later LLVM, install that one's tools; `llvm:` picks among them"
        raise LinkplanError(refusals[-1].diagnostics[0]._replace(help=advice))

    def _attempts(
        self, tools: Sequence[Tool], is_unread: Callable[[], bool]
    ) -> Iterator[tuple[Tool, bytes]]:
        """Each tool with the module as text. If none reads that, each with it as bitcode.

        LLVM upgrades retired syntax only in bitcode. And text does not say how wide an enumerator
        is, so a module with a wide one is tried as bitcode first.
        """
        if wide_enumerators(self.module.metadata):
            yield from self._as_bitcode(tools)
        for tool in tools:
            yield tool, self._text_for(tool.version).encode("latin-1")
        if is_unread():
            yield from self._as_bitcode(tools)

    def _as_bitcode(self, tools: Sequence[Tool]) -> Iterator[tuple[Tool, bytes]]:
        from linkplan.bitcode.writing.writer import write_bitcode

        with suppress(LinkplanError):  # what the tools say of the text then stands
            bitcode = write_bitcode(self.module)
            yield from (
                (tool, bitcode.content) for tool in tools if tool.version >= bitcode.version
            )

    def _text_for(self, version: int) -> str:
        """With the upgrades that this LLVM would make only to bitcode."""
        if version >= RETAINED_IMPORTS_SINCE:
            upgraded = with_retained_imports(self.module)
            if upgraded is not self.module:
                return module_text(upgraded)
        return self.text


def is_too_old(refusal: LinkplanError) -> bool:
    """Whether a later LLVM's tool may succeed where this one failed."""
    said = str(refusal)
    is_unknown = _REJECTED_INPUT.search(said) or _UNKNOWN_PROCESSOR.search(said)
    return bool(is_unknown) or refusal.diagnostics[0].code == "tool-too-old"


def optimize(
    ir: IrText,
    pipeline: str,
    toolchain: Toolchain,
    flags: Sequence[str] = (),
    keep_bitcode: Callable[[bytes], None] | None = None,
) -> Produced:
    """IR text after `opt -passes=PIPELINE`.

    With `keep_bitcode`, opt writes bitcode, which is passed to that function. A second run of opt
    then prints it as text.
    """
    defaults = opt_options(ir.module).items()
    arguments = [f"-passes={pipeline}", *with_tool_flags(defaults, flags), "-o", "-"]
    shown = ["-S", *arguments]  # a command that is pasted should print text
    arguments = arguments if keep_bitcode else shown
    tools = _from_first_to_know_intrinsics(ir, ir.tools("opt", toolchain))
    made = ir.run_by(
        tools, lambda opt, stdin: opt.run(arguments, ir.name, stdin, shown_arguments=shown)
    )
    if keep_bitcode:
        keep_bitcode(made.content if is_bitcode(made.content) else b"")
    if not is_bitcode(made.content):
        return made
    opt = next(tool for tool in tools if tool.version == made.version)
    text = opt.run(["-S", "-disable-verify", "-o", "-"], ir.name, made.content)
    return made._replace(content=text.content)


def generate_with_llc(
    ir: IrText, toolchain: Toolchain, options: CodegenOptions, is_object: bool
) -> Produced:
    defaults = llc_options(ir.module)

    def run(llc: Tool, stdin: bytes, is_object: bool) -> Produced:
        chosen = options
        for name, value in defaults.items():
            if llc.version >= LLC_OPTIONS_SINCE.get(name, 0):
                chosen = chosen.with_default(name, value)
        file_type = "-filetype=obj" if is_object else "-filetype=asm"
        return llc.run([file_type, *chosen.llc_arguments(), "-o", "-"], ir.name, stdin)

    return generate_with(ir, ir.tools("llc", toolchain), run, is_object)


def generate_with(ir: IrText, tools: Sequence[Tool], run: RunBackend, is_object: bool) -> Produced:
    """Code from the first of `tools` that knows all that the module needs.

    Older LLVMs take an intrinsic that they don't know for a function, and call it without a word.
    """
    names = [plain(name).encode() for name in _intrinsics(ir)]

    def checked(tool: Tool, stdin: bytes) -> Produced:
        made = run(tool, stdin, is_object)
        # The name may also be in a string or in debug info, which assembly tells from a call.
        if mentioned := [name for name in names if name in made.content]:
            assembly = run(tool, stdin, False) if is_object else made
            code = _NOT_AN_INSTRUCTION.sub(b"", assembly.content)
            if called := [name.decode() for name in mentioned if name in code]:
                message = f"{tool} does not know the intrinsic `{called[0]}`, which {ir.name} calls"
                raise failure("tool-too-old", message)
        return made

    return ir.run_by(tools, checked)


def undefined_symbols(made: Produced, file: str, toolchain: Toolchain) -> list[str]:
    """Nothing requires llvm-nm, so without it the list is empty."""
    listers = [tool for tool in toolchain.installed("llvm-nm") if tool.version >= made.version]
    if not listers:
        return []
    # Without the last flag it would list the bitcode that an object embeds, and not the code.
    arguments = ["-", "--undefined-only", "--format=just-symbols", "--quiet", "--no-llvm-bc"]
    return listers[0].run(arguments, file, made.content).content.decode("latin-1").splitlines()


def _intrinsics(ir: IrText) -> list[str]:
    return [symbol.name for symbol in ir.module.symbols.values() if symbol.is_intrinsic]


def _from_first_to_know_intrinsics(ir: IrText, opts: list[Tool]) -> list[Tool]:
    """The oldest of `opts` that knows the most of the module's intrinsics, and all later ones.

    Each is given the declarations without attributes. It adds its own to those that it knows.
    """
    module, names = ir.module, _intrinsics(ir)
    if not names or len(opts) == 1:
        return opts
    symbols = {n: module.symbols[n]._replace(attributes="", attachments="") for n in names}
    declared = module_text(replace(module, symbols=symbols, named_metadata={}, asm=()))
    unknown: dict[int, int] = {}
    for index, opt in enumerate(opts):
        with suppress(LinkplanError):
            printed = opt.run(["-S", "-o", "-"], ir.name, declared.encode("latin-1")).content
            lines = (line for line in printed.splitlines() if line.startswith(b"declare "))
            unknown[index] = sum(b" #" not in line for line in lines)
            if not unknown[index]:
                break
    return opts[min(unknown, key=unknown.__getitem__, default=0) :]


def _unknown_processors(produced: Produced) -> int:
    said = "\n".join(note for warning in produced.warnings for note in warning.notes)
    return len(set(_UNKNOWN_PROCESSOR.findall(said)))
