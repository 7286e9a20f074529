"""An output's object code or assembly, from a finished module.

Much of what clang's flags ask for never reaches the IR: `-frwpi`, `-fwasm-exceptions` and
`-ffunction-sections` are options of the code generator. So if any part of a module was compiled by
the plan, clang generates its code, with the commands of those sources (see `cc1.py`). A module that
comes only from IR files goes to llc.

One object can be generated with only one command, so the sources' commands must agree. That is
tested by experiment: each generates the module, and the objects are compared.
"""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from linkplan.analysis.assembly import assembly_text
from linkplan.analysis.source_lines import input_of
from linkplan.diagnostics import LinkplanError, failure
from linkplan.ir.attributes import attribute_value
from linkplan.ir.metadata.stripping import strip_debug, without_compile_units
from linkplan.ir.module import Module
from linkplan.ir.names import quote
from linkplan.target.attributes import edit_attributes, with_attribute
from linkplan.target.triple import object_format, same_target
from linkplan.toolchain.cc1 import Command, command_for
from linkplan.toolchain.compiler import CompileJob, clang_for, compile_source, flags_without_outputs
from linkplan.toolchain.module_options import (
    check_one_processor,
    has_portable_functions,
    object_options,
    processor_options,
)
from linkplan.toolchain.named_files import include_folders, named_by_assembly, named_by_flags
from linkplan.toolchain.opt_and_llc import IrText, generate_with, generate_with_llc, is_too_old
from linkplan.toolchain.plugin_options import CodegenOptions
from linkplan.toolchain.process import Produced, Tool
from linkplan.toolchain.tools import Toolchain

# If one source asks for these, all get them. They only move symbols into other sections.
_SHARED_IF_ANY_ASKS = ("function-sections", "data-sections")
_PROCESSOR = ("mcpu", "mattr")


class CompiledSource(NamedTuple):
    name: str  # for messages
    job: CompileJob
    origin: str  # the file that its symbols name as their origin


class CodeRequest(NamedTuple):
    """How an output's code is to be generated."""

    is_object: bool  # or else assembly
    options: CodegenOptions  # the plan's
    sources: Sequence[CompiledSource]  # all that were compiled for the module
    has_other_code: bool  # from an IR file or an `opt` step, to which no source's -O0 applies
    folder: Path  # the plan's


def generate_code(
    ir: IrText, request: CodeRequest, toolchain: Toolchain
) -> tuple[Produced, list[Path]]:
    """Returns the code, and the files that it depends on, whether they exist or not."""
    if "mcpu" not in dict(request.options.with_flags_as_settings().settings):
        check_one_processor(ir.module)
    backend = _Backend(ir, request, toolchain)
    return backend.generate(), backend.read


class _Backend:
    def __init__(self, ir: IrText, request: CodeRequest, toolchain: Toolchain) -> None:
        self._ir, self._module, self._request, self._toolchain = ir, ir.module, request, toolchain
        self._options = request.options.with_flags_as_settings()
        # Sources with the same flags have the same command, so clang is asked about only one.
        alike: dict[CompileJob, list[CompiledSource]] = {}
        for source in _linked_sources(ir.module, request.sources):
            kind, flags = Path(source.job.source).suffix, tuple(flags_without_outputs(source.job))
            alike.setdefault(source.job._replace(source=kind, flags=flags), []).append(source)
        self._alike = {sources[0]: sources for sources in alike.values()}
        self._asked: dict[Tool, dict[CompiledSource, Command]] = {}
        jobs = [source.job for source in self._alike]
        self.read = [file for job in jobs for file in named_by_flags(job.flags, Path(job.folder))]

    def generate(self) -> Produced:
        if not self._alike:
            return self._by_llc(self._request.options)
        compilers = (clang_for(source.job, self._toolchain) for source in self._alike)
        compiler = max(compilers, key=lambda clang: clang.version)
        if not self._commands(compiler):
            return self._by_llc(self._request.options)
        try:
            needs = max(compiler.version, self._module.version or 0)
            clangs = self._toolchain.candidates("clang", self._ir.name, needs)
            ir = self._with_function_settings()
            return generate_with(ir, clangs, self._by_clang, self._request.is_object)
        except LinkplanError as failed:
            if not _llc_may_succeed(failed):
                raise
            return self._by_llc(self._options_for_llc(compiler, failed))

    def _commands(self, clang: Tool) -> dict[CompiledSource, Command]:
        """The command of each source, unless the plan has given the module another target."""
        if clang not in self._asked:
            commands = {source: self._command_for(source.job, clang) for source in self._alike}
            self._asked[clang] = {
                source: command
                for source, command in commands.items()
                if same_target(command.values("-triple")[-1], self._module.triple)
            }
        return self._asked[clang]

    def _command_for(self, job: CompileJob, clang: Tool) -> Command:
        return command_for(job, clang, for_object=self._request.is_object)

    def _by_clang(self, clang: Tool, stdin: bytes, is_object: bool) -> Produced:
        commands = self._unified(self._commands(clang))
        self._check_agreement(clang, commands)
        # Only the command of a source with -g has the options for writing debug info.
        chosen = max(commands.values(), key=lambda one: bool(one.values("-debug-info-kind")))
        return chosen.generate(clang, stdin, self._ir.name, is_object=is_object)

    def _unified(self, commands: Mapping[CompiledSource, Command]) -> dict[CompiledSource, Command]:
        """Overrides in each command what the module or the plan decides, and drops duplicates.

        The optimisation level and the processor are overridden too: each function records its own.
        """
        own = [command.settings() for command in commands.values()]
        shared = self._shared_processor(own)
        shared |= {name: "true" for name in _SHARED_IF_ANY_ASKS if any(name in one for one in own)}
        # Position-independent code also runs at a fixed address, so it suits both kinds of source.
        if {one.get("relocation-model") for one in own} == {"pic", "static"}:
            shared["relocation-model"] = "pic"
        # An option that the module implies, and no source asks for, comes from an IR file.
        asked = {name for one in own for name, value in one.items() if value != "static"}
        shared |= {k: value for k, value in object_options(self._module).items() if k not in asked}
        level = self._level(commands.values())
        added = [("-triple", self._module.triple)] if self._module.triple else []
        folders = self._assembly_folders(commands.values())
        added += [("-I", str(folder)) for folder in folders]
        distinct: dict[object, tuple[CompiledSource, Command]] = {}
        for source, command in commands.items():
            final = (
                command.without("-target-cpu", "-target-feature")
                .with_level(level)
                .with_arguments(*added)
                .with_settings([*shared.items(), *self._options.settings])
                .without("-mllvm frame-pointer")  # it is in the functions' attributes by now
                .with_llvm_flags(self._options.flags)
            )
            if folders:  # the assembler tries its current folder before any of these
                final = final.run_from(folders[0])
            distinct.setdefault(frozenset(final.arguments), (source, final))
        return dict(distinct.values())

    def _shared_processor(self, settings: Sequence[Mapping[str, str]]) -> dict[str, str]:
        if has_portable_functions(self._module):
            return {}
        cpus = {one.get("mcpu", "") for one in settings}
        lists = [one.get("mattr", "").split(",") for one in settings]
        features = [one for one in lists[0] if all(one in other for other in lists)]
        # The functions know best, since the plan's `attributes` may have changed their CPU.
        cpu = processor_options(self._module).get("mcpu", cpus.pop() if len(cpus) == 1 else "")
        return {"mattr": ",".join(features)} | ({"mcpu": cpu} if cpu else {})

    def _level(self, commands: Iterable[Command]) -> int:
        if self._options.level is not None:
            return self._options.level
        return max(2 * self._request.has_other_code, *(command.level for command in commands))

    def _check_agreement(self, clang: Tool, commands: Mapping[CompiledSource, Command]) -> None:
        """Raises `codegen-conflict` unless all the commands generate the same object."""
        if len(commands) == 1:
            return
        # Without debug info, so that sources may differ in how they want that.
        bare = IrText.of(without_compile_units(strip_debug(self._module)), self._ir.name)
        is_object = object_format(self._module.triple) != "PTX"

        def code_by(command: Command) -> bytes:
            def run(tool: Tool, stdin: bytes) -> Produced:
                return command.generate(tool, stdin, bare.name, is_object=is_object)

            return bare.run_by([clang], run).content

        outcomes: dict[bytes | None, CompiledSource] = {}
        failures = []
        for source, command in commands.items():
            try:
                outcomes.setdefault(code_by(command), source)
            except LinkplanError as failed:
                failures.append(failed)
                outcomes.setdefault(None, source)
            if len(outcomes) > 1:
                raise _conflict(self._ir.name, {one: commands[one] for one in outcomes.values()})
        if failures:
            raise failures[0]

    def _with_function_settings(self) -> IrText:
        """llc writes its `-mattr` and `-frame-pointer` into each function, and clang does not."""
        settings = dict(self._options.settings)
        if not {"mattr", "frame-pointer"} & settings.keys():
            return self._ir

        def edit(attributes: list[str]) -> list[str]:
            if "mattr" in settings and (own := attribute_value(attributes, "target-features")):
                added = quote(settings["mattr"])[1:]
                attributes = with_attribute(attributes, f'"target-features"="{own},{added}')
            if "frame-pointer" in settings and not attribute_value(attributes, "frame-pointer"):
                attributes = [*attributes, f'"frame-pointer"="{settings["frame-pointer"]}"']
            return attributes

        symbols = self._module.symbols.values()
        defined = (one for one in symbols if one.kind == "function" and not one.is_declaration)
        return IrText.of(edit_attributes(self._module, defined, edit), self._ir.name)

    def _options_for_llc(self, clang: Tool, why_not_clang: LinkplanError) -> CodegenOptions:
        """The sources' options, overridden by the plan's. Raises if llc lacks one of them."""
        commands = self._commands(clang)
        for_llc = next(iter(self._unified(commands).values())).settings()
        # llc gets the processor from the functions.
        for_llc = {name: value for name, value in for_llc.items() if name not in _PROCESSOR}
        decided = {*_SHARED_IF_ANY_ASKS, *dict(self._options.settings)} - {*_PROCESSOR}
        for first, command in commands.items():
            own = command.with_settings(one for one in for_llc.items() if one[0] in decided)
            plain = self._plain_command(clang, own).with_settings(for_llc.items())
            affected = (
                one for one in self._alike[first] if self._differ_on(clang, one, own, plain)
            )
            if source := next(affected, None):
                [cause, *_] = why_not_clang.diagnostics
                raise failure(
                    "codegen-conflict",
                    f"only clang can generate {source.name} as its flags ask, "
                    f"and clang cannot generate {self._ir.name}",
                    notes=[f"llc would lack: {own.differences_from(plain)}", str(cause)],
                    help="install a clang that is as new as every input, "
                    "and take options that only llc has out of the output's `flags`",
                )
        options = self._request.options._replace(level=self._level(commands.values()))
        for name, value in for_llc.items():
            options = options.with_default(name, value)
        return options

    def _plain_command(self, clang: Tool, like: Command) -> Command:
        """The command of a source that asks for nothing but this target, processor and level."""
        flags = (f"--target={like.values('-triple')[-1]}", f"-O{like.level}", "-xc")
        job = CompileJob(like.job.source, flags, like.job.folder)
        plain = self._command_for(job, clang)
        processor = (one for one in like.settings().items() if one[0] in _PROCESSOR)
        return plain.without("-target-cpu", "-target-feature").with_settings(processor)

    def _differ_on(self, clang: Tool, source: CompiledSource, *commands: Command) -> bool:
        """Whether the commands generate different code for this source alone."""
        (name, job, _), is_object = source, self._request.is_object
        ir = compile_source(job._replace(flags=(*job.flags, "-g0")), self._toolchain).ir
        codes = {one.generate(clang, ir, name, is_object=is_object).content for one in commands}
        return len(codes) > 1

    def _by_llc(self, options: CodegenOptions) -> Produced:
        own = (one for commands in self._asked.values() for one in commands.values())
        folders = self._assembly_folders(own)
        options = options._replace(flags=(*options.flags, *(f"-I={each}" for each in folders)))
        return generate_with_llc(self._ir, self._toolchain, options, self._request.is_object)

    def _assembly_folders(self, commands: Iterable[Command]) -> list[Path]:
        """Where `.incbin` and `.include` look, in order; none if the module has neither."""
        listed, folder = include_folders(self._request.options.flags), self._request.folder
        given = [Path(), *map(Path, listed), *(folder / each for each in listed), folder]
        given += [each for one in commands for each in (Path(one.job.folder), *one.include_folders)]
        folders = list(dict.fromkeys(each.absolute() for each in given))
        assembly = assembly_text(self._module, self._module.symbols.values())
        text = assembly.encode("latin-1").decode(errors="surrogateescape")
        included = named_by_assembly(text, folders)
        self.read += included
        return folders if included else []


def _linked_sources(module: Module, sources: Sequence[CompiledSource]) -> Sequence[CompiledSource]:
    """The sources that have a definition in the module, or all if that cannot be told."""
    origins = {input_of(symbol) for symbol in module.symbols.values() if not symbol.is_declaration}
    linked = [source for source in sources if source.origin in origins]
    return linked if linked and not module.asm else sources


def _llc_may_succeed(failed: LinkplanError) -> bool:
    """No clang is new enough for the module, or the output's `flags` have one of llc's own."""
    return is_too_old(failed) or "Unknown command line argument" in str(failed)


def _conflict(subject: str, pair: Mapping[CompiledSource, Command]) -> LinkplanError:
    ((first, *_), one), ((second, *_), other) = pair.items()
    sides = (first, one.differences_from(other)), (second, other.differences_from(one))
    return failure(
        "codegen-conflict",
        f"{first} and {second} ask for different code generation, and {subject} is one object",
        notes=[f"only for {name}, clang -cc1 gets: {words}" for name, words in sides if words],
        help="give both the same flags or an output each, or choose with `plugin-opts`",
    )
