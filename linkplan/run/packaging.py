"""The steps for archives, templates and embedded files, and the one that checks `max-size`."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from linkplan.diagnostics import failure
from linkplan.ir.input_file import InputFile
from linkplan.load.formats import ImageChoice, read_input, unpack
from linkplan.load.modules import open_input
from linkplan.plan.model import Output
from linkplan.run.building import as_written
from linkplan.run.encoding import add_bitcode
from linkplan.run.graph import PlanSteps
from linkplan.run.inputs import RawInput
from linkplan.run.outputs import FORMATS
from linkplan.run.step import Action, NotInKey, Outcome, Step, Values
from linkplan.toolchain.tools import Toolchain

_SECONDS_TO_FILL = 2e-7  # for a byte of IR text
_LARGEST_NAMED = 5


def add_archive(steps: PlanSteps, output: Output) -> list[Step]:
    plan, inputs = steps.plan, steps.inputs
    members: list[ArchiveMember] = []
    reads: list[Step] = []
    encoded: list[Step] = []
    for name in output.members:
        if name in plan.modules:
            members.append(ArchiveMember(name))
            encoded.append(_add_bitcode(steps, name, steps.value_of(name)))
            continue
        for each in _members_of(name, steps):
            if each.is_bitcode and not each.made_by:
                members.append(ArchiveMember(_stem(each), each.identity, NotInKey(each)))
                continue
            read = inputs.read_step(each, plan, each.name, is_whole=True, as_sections=False)
            if not each.made_by:  # clang's bitcode goes in without being decoded
                reads.append(read := steps.graph.add(read))
            members.append(ArchiveMember(_stem(each)))
            encoded.append(_add_bitcode(steps, each.source or each.name, read))
    step = Step(
        f"write {output.file}",
        "archiving",
        MakeArchive(members, inputs.toolchain(plan)),
        tuple(encoded),
        runs_in="this process",
    )
    return [*reads, *encoded, steps.graph.add(step)]


def _members_of(name: str, steps: PlanSteps) -> list[RawInput]:
    if name in steps.compiled:
        return steps.compiled[name].inputs
    library, inputs = steps.plan.libraries[name], steps.inputs
    paths: Sequence[Path] = library.paths
    if library.kind == "dir":
        replaced = {paths[0] / member: file for member, file in library.replaced}
        paths = [replaced.get(path, path) for path in inputs.members_of(paths[0])]
    images = ImageChoice(library.image)
    return [each for path in paths for each in inputs.open(path, images).inputs]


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

    def run(self, values: Values, jobs: int) -> Outcome:
        from linkplan.load.archive_writer import NewMember, write_archive

        encoded, members = iter(values), []
        for stem, _, file in self.members:
            bitcode = file.item.read() if file else next(encoded)
            name = file.item.name if file else stem
            module = open_input(bitcode, name, checked=False, toolchain=self.toolchain)
            members.append(NewMember.of(stem, bitcode, module))
        return Outcome(write_archive(members))


def _add_bitcode(steps: PlanSteps, module: str, built: Step) -> Step:
    return add_bitcode(steps, module, built, subject=f"`{module}`")


def add_template(steps: PlanSteps, output: Output) -> list[Step]:
    """The module is decoded or encoded only if the template names something that needs it."""
    from linkplan.report.custom import check_template

    assert output.template
    check = partial(check_template, output.template, is_output=True)
    module, names = steps.value_of(output.module), set(steps.inputs.once(output.template, check))
    taken = [module] if names & {"triple", "text", "symbols"} else []
    encoded = [_add_bitcode(steps, output.module, module)] if names & {"bitcode", "bytes"} else []
    fill = FillTemplate(output, output.template)
    return [*encoded, _add_filling(steps, output, fill, (*taken, *encoded))]


def add_embedding(steps: PlanSteps, output: Output) -> list[Step]:
    assert output.embedded
    return [_add_filling(steps, output, EmbedFile(output, output.embedded), ())]


def _add_filling(
    steps: PlanSteps, output: Output, action: Action, inputs: tuple[Step, ...]
) -> Step:
    files = [*filter(None, (output.embedded, output.template)), *output.depends]
    step = Step(
        f"write {output.file}",
        "writing",
        action,
        inputs,
        digests=steps.inputs.digests(files),
        reads=tuple(map(str, files)),
        runs_in="this machine",
        seconds_a_byte=_SECONDS_TO_FILL,
    )
    return steps.graph.add(step)


class FillTemplate(NamedTuple):
    """Takes the module, its bitcode, or both in that order. The value is the file's content."""

    plan: Output
    template: Path

    def run(self, values: Values, jobs: int) -> Outcome:
        output = self.plan

        def text() -> str:
            chunks = FORMATS["ll"].chunks(values[0], output, jobs)
            return b"".join(chunks).decode(errors="surrogateescape")

        def symbols() -> list[dict[str, Any]]:
            from linkplan.analysis.listing import symbol_records
            from linkplan.report.document import symbol_entry

            return [symbol_entry(symbol, None) for symbol in symbol_records(values[0].index)]

        return _filled(
            output,
            self.template,
            module=lambda: output.module,
            triple=lambda: values[0].triple,
            bitcode=lambda: values[-1],
            bytes=lambda: values[-1],
            text=text,
            symbols=symbols,
        )


def _filled(output: Output, template: Path, **variables: Callable[[], Any]) -> Outcome:
    from linkplan.report.custom import render_output

    common = {"name": lambda: output.name, "file": output.file.as_posix}
    return Outcome(render_output(template, common | variables).encode(errors="surrogateescape"))


class EmbedFile(NamedTuple):
    """The value is what the template makes of a file, or for a `.h` the file's own bytes."""

    plan: Output
    file: Path

    def run(self, values: Values, jobs: int) -> Outcome:
        content = read_input(self.file)
        if not self.plan.template:
            return Outcome(content)
        text = partial(content.decode, errors="surrogateescape")
        return _filled(self.plan, self.plan.template, bytes=lambda: content, text=text)


def add_size_check(steps: PlanSteps, output: Output, content: Step) -> Step:
    """If the output is of one module, the check takes that too, to name its largest symbols."""
    module = content if output.members or output.embedded else steps.value_of(output.module)
    inputs = tuple(dict.fromkeys((content, module)))
    return steps.graph.add(Step("", "measuring", CheckSize(output), inputs, runs_in="this process"))


class CheckSize(NamedTuple):
    """Fails if an output would be larger than its `max-size`."""

    plan: Output

    def run(self, values: Values, jobs: int) -> Outcome:
        output, content = self.plan, values[0]
        size = sum(map(len, FORMATS[output.format].chunks(content, output, jobs)))
        if output.max_size is None or size <= output.max_size:
            return Outcome(True)
        if output.format == "a":
            members = unpack(content, output.file.name, Path(), None)
            modules = [open_input(one.content, one.name, checked=False) for one in members]
        else:
            modules = [] if output.embedded else [as_written(values[-1], output.module)]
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
