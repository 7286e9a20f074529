"""The steps that make an archive, fill in a template, embed a file, and check `max-size`."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from linkplan.diagnostics import failure
from linkplan.ir.input_file import InputFile
from linkplan.load.formats import ImageChoice, read_input, unpack
from linkplan.load.modules import open_input
from linkplan.plan.model import LibraryPlan, Output, Plan
from linkplan.run.inputs import InputStore, RawInput
from linkplan.run.outputs import FORMATS, as_written
from linkplan.run.step import Context, Graph, NotInKey, Outcome, Step, key_of
from linkplan.toolchain.tools import Toolchain

_SECONDS_TO_FILL = 2e-7  # for a byte of IR text
_LARGEST_NAMED = 5

# Gives the step that makes a `.bc` output of the module that another step has as its value.
BitcodeStep = Callable[[Output, Step], Step]


def archive_step(
    output: Output,
    plan: Plan,
    modules: Mapping[str, Step],
    compiled: Mapping[str, Sequence[RawInput]],
    inputs: InputStore,
    graph: Graph,
    bitcode_step: BitcodeStep,
) -> tuple[Step, list[Step]]:
    """Adds the archive's step, and returns it with those that read and encode its members.

    `modules` have the values of the plan's modules, and `compiled` the members of its libraries.
    """
    members: list[ArchiveMember] = []
    reads: list[Step] = []
    encoded: list[Step] = []

    def add_encoded(stem: str, name: str, module: Step) -> None:
        members.append(ArchiveMember(stem))
        encoded.append(_add_bitcode(name, module, graph, bitcode_step))

    for name in output.members:
        if name in modules:
            add_encoded(name, name, modules[name])
            continue
        library = plan.libraries[name]
        for each in compiled[name] if name in compiled else _files_of(library, plan, inputs):
            if each.is_bitcode and not each.made_by:
                members.append(ArchiveMember(_stem(each), each.identity, NotInKey(each)))
            else:
                read = inputs.read_step(each, plan, each.name, is_whole=True, as_sections=False)
                if not each.made_by:  # clang's bitcode goes in without being decoded
                    reads.append(read := graph.add(read))
                add_encoded(_stem(each), each.source or each.name, read)
    step = Step(
        f"write {output.file}",
        "archiving",
        MakeArchive(members, inputs.toolchain(plan)),
        tuple(encoded),
        digests={"what it `depends` on": key_of(inputs.digests(output.depends, plan))},
        runs_in="this process",
    )
    return graph.add(step), reads + encoded


def _add_bitcode(name: str, module: Step, graph: Graph, bitcode_step: BitcodeStep) -> Step:
    step = bitcode_step(Output(name, Path(), "bc"), module)
    step.name, step.subject = "", f"`{name}`"
    return graph.add(step)


def _files_of(library: LibraryPlan, plan: Plan, inputs: InputStore) -> Iterator[RawInput]:
    paths: Sequence[Path] = library.paths
    if library.kind == "dir":
        replaced = {paths[0] / member: file for member, file in library.replaced}
        paths = [replaced.get(path, path) for path in inputs.members_of(paths[0])]
    for path in paths:
        yield from inputs.open(path, plan, ImageChoice(library.image)).inputs


def _stem(member: RawInput) -> str:
    """`sin` for `src/sin.c`, and for `libm.a(sin.o)`."""
    name = member.source or member.name
    in_archive = re.search(r"\((.*)\)(#\d+)?$", name)
    return PurePath(in_archive[1] if in_archive else name).stem


class ArchiveMember(NamedTuple):
    stem: str
    # These are for a file of bitcode, which goes in as it is. Any other member is a step's value.
    identity: str = ""
    file: NotInKey[RawInput] | None = None


class MakeArchive(NamedTuple):
    """The value is the archive."""

    members: Sequence[ArchiveMember]
    toolchain: Toolchain

    def run(self, context: Context) -> Outcome:
        from linkplan.load.archive_writer import NewMember, write_archive

        encoded, members = iter(context.values), []
        for stem, _, file in self.members:
            bitcode = file.item.read() if file else next(encoded)
            name = file.item.name if file else stem
            module = open_input(bitcode, name, checked=False, toolchain=self.toolchain)
            members.append(NewMember.of(stem, bitcode, module))
        return Outcome(write_archive(members))


def template_step(
    output: Output,
    plan: Plan,
    module: Step,
    inputs: InputStore,
    graph: Graph,
    bitcode_step: BitcodeStep,
) -> tuple[Step, list[Step]]:
    """Adds the template's step, and returns it with the one that encodes the module, if any does.

    The module is decoded or encoded only if the template names something that needs it.
    """
    assert output.template
    names = set(output.template_names)
    taken = [module] if names & {"triple", "text", "symbols"} else []
    needs_bitcode = names & {"bitcode", "bytes"}
    encoded = [_add_bitcode(output.module, module, graph, bitcode_step)] if needs_bitcode else []
    step = Step(
        f"write {output.file}",
        "writing",
        FillTemplate(output, output.template),
        (*taken, *encoded),
        digests=inputs.digests((output.template, *output.depends), plan),
        reads=(str(output.template),),
        runs_in="this machine",
        seconds_a_byte=_SECONDS_TO_FILL,
    )
    return graph.add(step), encoded


class FillTemplate(NamedTuple):
    """Takes the module, its bitcode, or both in that order. The value is the file's content."""

    plan: Output
    template: Path

    def run(self, context: Context) -> Outcome:
        from linkplan.report.custom import render_output

        output, taken = self.plan, context.values

        def text() -> str:
            chunks = FORMATS["ll"].chunks(taken[0], output, context.jobs)
            return b"".join(chunks).decode(errors="surrogateescape")

        def symbols() -> list[dict[str, Any]]:
            from linkplan.analysis.listing import symbol_records
            from linkplan.report.document import symbol_entry

            return [symbol_entry(symbol, None) for symbol in symbol_records(taken[0].index)]

        values: dict[str, Callable[[], Any]] = {
            "name": lambda: output.name,
            "file": output.file.as_posix,
            "module": lambda: output.module,
            "triple": lambda: taken[0].triple,
            "bitcode": lambda: taken[-1],
            "bytes": lambda: taken[-1],
            "text": text,
            "symbols": symbols,
        }
        return Outcome(render_output(self.template, values).encode(errors="surrogateescape"))


def embedding_step(output: Output, plan: Plan, inputs: InputStore) -> Step:
    assert output.embedded
    files = (output.embedded, *filter(None, [output.template]), *output.depends)
    return Step(
        f"write {output.file}",
        "writing",
        EmbedFile(output, output.embedded),
        digests=inputs.digests(files, plan),
        reads=tuple(map(str, files)),
        runs_in="this machine",
    )


class EmbedFile(NamedTuple):
    """The value is what the template makes of a file, or for a `.h` the file's own bytes."""

    plan: Output
    file: Path

    def run(self, context: Context) -> Outcome:
        output, content = self.plan, read_input(self.file)
        if not output.template:
            return Outcome(content)
        from linkplan.report.custom import render_output

        values: dict[str, Callable[[], Any]] = {
            "name": lambda: output.name,
            "file": output.file.as_posix,
            "bytes": lambda: content,
            "text": lambda: content.decode(errors="surrogateescape"),
        }
        return Outcome(render_output(output.template, values).encode(errors="surrogateescape"))


def size_step(output: Output, content: Step | None, module: Step | None) -> Step:
    """An archive or an embedded file has only its `content`, and text has only its `module`."""
    inputs = tuple(filter(None, (content, module)))
    return Step("", "measuring", CheckSize(output), inputs, runs_in="this process")


class CheckSize(NamedTuple):
    """Fails if an output would be larger than its `max-size`."""

    plan: Output

    def run(self, context: Context) -> Outcome:
        output, content = self.plan, context.values[0]
        size = sum(map(len, FORMATS[output.format].chunks(content, output, context.jobs)))
        if output.max_size is None or size <= output.max_size:
            return Outcome(True)
        if output.format == "a":
            members = unpack(content, output.file.name, Path(), None)
            modules = [open_input(one.content, one.name, checked=False) for one in members]
        else:
            modules = [] if output.embedded else [as_written(context.values[-1], output.module)]
        raise failure(
            "output-too-large",
            f"{output.file} is {size:,} bytes, and its `max-size` is {output.max_size:,}",
            notes=_largest_symbols(modules),
        )


def _largest_symbols(modules: Sequence[InputFile]) -> Iterator[str]:
    from linkplan.analysis.survey import survey
    from linkplan.report.phrases import byte_size, sizes

    surveys = [survey(module.module()) for module in modules]
    defined = [(name, one) for each in surveys for name, one in each.symbols.items() if one.size]
    defined.sort(key=lambda pair: -pair[1].size)
    yield from (f"`{name}` is {sizes(symbol)}" for name, symbol in defined[:_LARGEST_NAMED])
    if debug_size := sum(each.debug_size for each in surveys):
        yield f"debug info is {byte_size(debug_size)} of IR in all"
