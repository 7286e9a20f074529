"""The steps that compile a module's sources."""

import os
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from linkplan.diagnostics import LinkplanError, Place
from linkplan.journal.record import combination_suffix
from linkplan.load.formats import Target
from linkplan.plan.model import Compile, CompileCommands, ModulePlan, Plan
from linkplan.run.inputs import (
    TEXT_FOR_BITCODE,
    InputGroup,
    InputStore,
    RawInput,
    display_name,
    generated_folder_of,
)
from linkplan.run.step import Graph, Outcome, Step, Values, digest, file_digest, key_of
from linkplan.toolchain.compiler import CompileJob, clang_for, compile_source
from linkplan.toolchain.database_jobs import Jobs, database_jobs
from linkplan.toolchain.dependencies import environment_of
from linkplan.toolchain.named_files import loads_plugin
from linkplan.toolchain.tools import Toolchain

_SECONDS_A_SOURCE = 0.15


def add_compiles(
    module: ModulePlan, plan: Plan, builtins: tuple[Step, ...], inputs: InputStore, graph: Graph
) -> InputGroup:
    """Adds a step for each source. clang links in the bitcode that `builtins` make."""
    assert isinstance(module.content, Compile | CompileCommands)
    jobs, warnings = _jobs(module.content, plan, inputs)
    clang = inputs.tools_digest(("clang",), plan)
    depends = inputs.digests(module.depends)
    compiled = []
    for job in jobs:
        path = Path(os.path.normpath(Path(job.folder, job.source)))
        source = inputs.name_of(path)
        digests = {"its source": inputs.digest(path), "`clang`": clang}
        # Only a plugin of clang can read a file that clang does not report.
        has_plugin = bool(depends) and loads_plugin(job.flags, Path(job.folder))
        environment = environment_of(job.flags, job.folder)
        step = Step(
            f"compile {source} for {module.name}{combination_suffix(plan.combination)}",
            "compiling",
            CompileSource(job, environment, inputs.toolchain(plan), _generated_in(job, plan)),
            inputs=builtins,
            digests=digests | depends if has_plugin else digests,
            reads=tuple(map(str, module.depends if has_plugin else ())),
            runs_in="this machine",
            seconds=_SECONDS_A_SOURCE,
        )
        # An error in the IR is not at a line of the source, so the names must differ.
        name = f"{source} (compiled)"
        compiled.append(
            RawInput(name, None, is_bitcode=True, made_by=graph.add(step), source=source)
        )
    return InputGroup(compiled, warnings=tuple(warnings))


def compile_target(plan: Plan, inputs: InputStore, module: ModulePlan) -> Target | None:
    """What the module's first source is compiled for, according to clang's driver."""
    from linkplan.toolchain.cc1 import command_for

    if isinstance(module.content, Compile | CompileCommands):
        with suppress(LinkplanError):  # the compile says what is wrong
            for job in _jobs(module.content, plan, inputs).jobs:
                clang = clang_for(job, inputs.toolchain(plan))
                values = command_for(job, clang, for_object=False).values
                cpu = "".join(values("-target-cpu")[-1:])
                # AMD's target IDs, such as `gfx90a:xnack+`, are whole only in the flags.
                named = (flag.partition("=")[2] for flag in reversed(job.flags))
                cpu = next((each for each in named if each.startswith(f"{cpu}:")), cpu)
                return Target(values("-triple")[-1], cpu)
    return None


def _jobs(content: Compile | CompileCommands, plan: Plan, inputs: InputStore) -> Jobs:
    if isinstance(content, Compile):
        sources = ((_spelling(path, plan), flags) for path, flags in content.sources())
        return Jobs([CompileJob(one, flags, str(plan.folder)) for one, flags in sources], [])
    return inputs.once(content, partial(_jobs_of_database, content, plan, inputs))


def _jobs_of_database(content: CompileCommands, plan: Plan, inputs: InputStore) -> Jobs:
    from linkplan.toolchain.compile_commands import parse_compile_commands

    path, name = content.path, inputs.name_of(content.path)
    entries = parse_compile_commands(inputs.read(path), path, name)
    folders = plan.folder, path.parent
    return database_jobs(
        entries, Place(name), content.flags, content.entries, folders, content.file_flags
    )


def _spelling(source: Path, plan: Plan) -> str:
    """How clang, which starts in the plan's folder, is told of a source."""
    is_generated = generated_folder_of(source, plan.folder)
    return source.as_posix() if is_generated else display_name(source, plan.folder)


def _generated_in(job: CompileJob, plan: Plan) -> str:
    """The real `$(generated)`, if the job's source or one of its flags names that."""
    folder = plan.generated_folder.as_posix() if plan.generated_folder else ""
    return folder if any(folder in word for word in (job.source, *job.flags)) else ""


class CompileSource(NamedTuple):
    """Runs clang on one source. The value is its IR, and clang's version.

    Later steps depend on the digest of the IR, so an edit that leaves it the same reruns nothing.
    """

    command: CompileJob
    environment: object  # the variables that clang reads
    toolchain: Toolchain
    generated_folder: str = ""  # the IR is to call it `generated`, wherever it is

    def run(self, values: Values, jobs: int) -> Outcome:
        ir, version, found, warnings = compile_source(
            self.command, self.toolchain, values, self.generated_folder
        )
        return Outcome(
            (ir, version),
            diagnostics=warnings,
            read=tuple(map(str, found.read)),
            wrote=tuple((file, file_digest(file)) for file in map(str, found.written)),
            searched=found.searches,
            why_volatile=found.why_volatile,
            digest=key_of(digest(ir), version),
            size=len(ir) * TEXT_FOR_BITCODE,
        )
