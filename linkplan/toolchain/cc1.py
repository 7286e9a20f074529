"""The `clang -cc1` command that clang's driver would run for a source, as a value.

The driver turns a user's flags into this command, and `clang -###` prints it. With IR as its input
and LLVM's passes off, the same command generates the code that `clang -c` would have. So nothing
here needs to know what a flag means: all is kept but for the input, the outputs and the headers.
"""

import math
import os
import re
import shlex
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from linkplan.diagnostics import failure
from linkplan.toolchain.compiler import CompileJob, driver_listing
from linkplan.toolchain.dependencies import words_of_command
from linkplan.toolchain.process import Produced, Tool, scratch_folder

Cc1Option = tuple[str, ...]  # an option, with the words that are its value

_VALUE_MAY_BE_AN_OPTION = re.compile(r"-mllvm|-target-feature|-main-file-name|-plugin-arg-.*")
_JOB = re.compile(r'^ "(?:[^"\\]|\\.)*" "-cc1"((?: "(?:[^"\\]|\\.)*")*)', re.MULTILINE | re.DOTALL)
_INCLUDE_FOLDERS = ("-I", "-iquote", "-isystem")  # the assembler looks in these too
_LEFT_OUT = re.compile(
    # What is read and written. linkplan decides that, and debug info stays in the object.
    r"-[xoS]|-emit-(obj|llvm.*)|-main-file-name|-object-file-name|-dumpdir|-dependency-file|-MT"
    r"|-split-dwarf-.*|-stack-usage-file|-opt-record-.*|-ftime-trace.*|-stats-file|-coverage-.*"
    r"|-serialize-diagnostic-file|-mlink-.*|-fembed-offload-object|-f(no-)?lto.*|-ffat-lto-objects"
    # What only the preprocessor and the parser act on, and often differs from source to source.
    r"|-[DUW].*|-include.*|-imacros|-internal-.*|-std|-frandom-seed"
    # A time stamp in a COFF object, with which no two runs would agree.
    r"|-mincremental-linker-compatible"
    # The IR is text, with names, and it has been linked since it was verified.
    r"|-discard-value-names|-disable-llvm-verifier"
)

# How clang spells llc's options. Any other is LLVM's own, and follows `-mllvm`.
_WITH_VALUE = {
    "mcpu": "-target-cpu",
    "target-abi": "-target-abi",
    "relocation-model": "-mrelocation-model",
    "float-abi": "-mfloat-abi",
    "code-model": "-mcmodel=",
    "large-data-threshold": "-mlarge-data-threshold=",
    "debugger-tune": "-debugger-tuning=",
    "exception-model": "-exception-model=",
    "pass-remarks": "-Rpass=",
    "pass-remarks-missed": "-Rpass-missed=",
    "pass-remarks-analysis": "-Rpass-analysis=",
}
_SWITCHES = {
    "function-sections": ("-ffunction-sections", "true"),
    "data-sections": ("-fdata-sections", "true"),
    "unique-section-names": ("-fno-unique-section-names", "false"),
    "addrsig": ("-faddrsig", "true"),
    "emulated-tls": ("-femulated-tls", "true"),
    "split-machine-functions": ("-fsplit-machine-functions", "true"),
    "stack-size-section": ("-fstack-size-section", "true"),
    "partition-static-data-sections": ("-fpartition-static-data-sections", "true"),
    "enable-tlsdesc": ("-enable-tlsdesc", "true"),
    "enable-jmc-instrument": ("-fjmc", "true"),
}
# Options of the code generator that clang files under the language, and so ignores when its input
# is IR. Each has the first version that is known to heed it there.
_LANGUAGE_OPTIONS_UNTIL = {
    "-exception-model=sjlj": 22,
    "-exception-model=dwarf": 22,
    "-mthread-model single": math.inf,
    "-mabi=vec-extabi": math.inf,
    "-mignore-xcoff-visibility": math.inf,
}
_LEVELS = {"": 1, "g": 1, "s": 2, "z": 2, "fast": 3}


class Command(NamedTuple):
    arguments: tuple[Cc1Option, ...]
    job: CompileJob  # the compile that it belongs to
    language: str
    include_folders: tuple[Path, ...]

    def generate(self, clang: Tool, ir: bytes, subject: str, *, is_object: bool) -> Produced:
        """An object or assembly for `ir`, which is text or bitcode."""
        words = ["-cc1", *chain(*self.arguments), "-disable-llvm-passes"]
        folder, action = self.job.folder, "-emit-obj" if is_object else "-S"
        with scratch_folder() as scratch:
            # Not to a pipe, since WebAssembly's writer seeks.
            output, bitcode = str(Path(scratch, "output")), str(Path(scratch, "module.bc"))
            source = ["-x", "ir", "-"]
            if self._has_language_options(clang):
                # So clang compiles an empty source, into which it links the module.
                clang.run([*words, "-emit-llvm-bc", "-o", bitcode, *source], subject, ir, folder)
                source, ir = ["-mlink-bitcode-file", bitcode, "-Qn", "-x", self.language, "-"], b""
                source += ["-main-file-name", Path(self.job.source).name]
            made = clang.run([*words, action, "-o", output, *source], subject, ir, folder)
            return made._replace(content=Path(output).read_bytes())

    def _has_language_options(self, clang: Tool) -> bool:
        words = {" ".join(argument) for argument in self.arguments}
        return any(clang.version < _LANGUAGE_OPTIONS_UNTIL.get(word, 0) for word in words)

    def values(self, option: str) -> list[str]:
        """The value of each use of `option`, in order."""
        return [
            one[-1] if len(one) > 1 else one[0].partition("=")[2]
            for one in self.arguments
            if _name(one) == option.rstrip("=")
        ]

    @property
    def level(self) -> int:
        """The optimisation level of code generation, from 0 to 3."""
        last = ["0", *(one[0][2:] for one in self.arguments if _name(one) == "-O")][-1]
        return min(int(last), 3) if last.isdigit() else _LEVELS.get(last, 2)

    def without(self, *options: str) -> "Command":
        kept = (one for one in self.arguments if _name(one) not in options)
        return self._replace(arguments=tuple(kept))

    def with_arguments(self, *added: Cc1Option) -> "Command":
        """The added arguments replace any that have the same names."""
        rest = self.without(*map(_name, added))
        return self._replace(arguments=(*rest.arguments, *added))

    def with_level(self, level: int) -> "Command":
        # Older drivers add this to -O0, where it makes every branch a long one.
        rest = self.without("-mrelax-all") if level and not self.level else self
        return rest.without("-O").with_arguments((f"-O{level}",))

    def with_settings(self, settings: Iterable[tuple[str, str]]) -> "Command":
        """`settings` are llc's options by name, as in `CodegenOptions`. Features add up."""
        command = self
        for name, value in settings:
            if name == "mattr":
                features = [*command.values("-target-feature"), *filter(None, value.split(","))]
                command = command.with_arguments(*(("-target-feature", one) for one in features))
            elif name in _SWITCHES:
                option, meaning = _SWITCHES[name]
                is_given = value == meaning
                command = command.with_arguments((option,)) if is_given else command.without(option)
            elif (name, value) == ("float-abi", "default"):
                command = command.without(_WITH_VALUE[name])
            elif option := _WITH_VALUE.get(name, ""):
                spelled = (option + value,) if option.endswith("=") else (option, value)
                command = command.with_arguments(spelled)
            else:
                command = command.with_arguments(("-mllvm", f"-{name}={value}"))
        return command

    def run_from(self, folder: Path) -> "Command":
        """The same command, to be run in `folder`. Paths of files in it are made absolute."""

        def moved(word: str) -> str:
            option, equals, name = word.rpartition("=")
            file = os.path.join(self.job.folder, name)  # noqa: PTH118
            return option + equals + file if os.path.isfile(file) else word  # noqa: PTH113

        arguments = tuple(tuple(map(moved, one)) for one in self.arguments)
        return self._replace(arguments=arguments, job=self.job._replace(folder=str(folder)))

    def with_llvm_flags(self, flags: Iterable[str]) -> "Command":
        return self.with_arguments(*(("-mllvm", flag) for flag in flags))

    def settings(self) -> dict[str, str]:
        """The options of the command that llc has too, by llc's names."""
        found = {name: ",".join(self.values(option)[-1:]) for name, option in _WITH_VALUE.items()}
        found |= {name: value for name, (flag, value) in _SWITCHES.items() if self.values(flag)}
        found["mattr"] = ",".join(self.values("-target-feature"))
        return {name: value for name, value in found.items() if value}

    def differences_from(self, other: "Command") -> str:
        """The arguments that `other` lacks, quoted for a shell."""
        own = (one for one in dict.fromkeys(self.arguments) if one not in other.arguments)
        return shlex.join(chain(*own))


def command_for(job: CompileJob, clang: Tool, *, for_object: bool) -> Command:
    action = ["-c", "-fintegrated-as"] if for_object else ["-S"]
    jobs = _JOB.findall(os.fsdecode(driver_listing(job, clang, ["-fno-lto", *action])))
    if not jobs:
        raise failure("tool-failed", f"{clang} does not say how it would compile {job.source}")
    # Where the driver splits the work, as for -fembed-bitcode, the last job generates the code.
    arguments = list(_grouped(words_of_command(jobs[-1])))
    folders = (Path(job.folder, one[-1]) for one in arguments if one[0] in _INCLUDE_FOLDERS)
    kept = (one for one in arguments if not _LEFT_OUT.fullmatch(_name(one)))
    language = next(one[1] for one in reversed(arguments) if one[0] == "-x")
    return Command(tuple(kept), job, language, tuple(folders)).without(*_INCLUDE_FOLDERS)


def _grouped(words: Iterable[str]) -> Iterator[Cc1Option]:
    argument: Cc1Option = ()
    for word in words:
        awaits_value = len(argument) == 1 and _VALUE_MAY_BE_AN_OPTION.fullmatch(argument[0])
        if argument and word.startswith("-") and word != "-" and not awaits_value:
            yield argument
            argument = ()
        argument += (word,)
    yield argument


def _name(argument: Cc1Option) -> str:
    if argument[0] == "-mllvm":
        return f"-mllvm {argument[1].lstrip('-').partition('=')[0]}"
    return "-O" if argument[0].startswith("-O") else argument[0].partition("=")[0]
