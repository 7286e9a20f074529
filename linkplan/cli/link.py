"""Link files without a plan. This takes llvm-link's options, with one dash or two, and @FILE.

With -manual, each input is a module named after its file, and the command line says which goes
into which.
"""

import argparse
import codecs
import re
import sys
from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path

from linkplan.cli.console import FILE_HELP, IMAGE_HELP, misuse, output_path, show_diagnostics
from linkplan.cli.link_plans import plan_of, plan_text
from linkplan.cli.running import DISABLE_VERIFY_HELP, add_jobs_option, terminal_progress
from linkplan.diagnostics import Diagnostic, LinkplanError, did_you_mean, warning
from linkplan.host import split_command_line
from linkplan.journal.events import SourceLinked
from linkplan.journal.record import Journal
from linkplan.plan.model import Output, Plan, PlanFile
from linkplan.regexes import regex
from linkplan.run.executor import execute as execute_plan
from linkplan.run.options import STANDARD_STREAM, Direct, RunOptions
from linkplan.version import __version__

EXAMPLES = """\
  linkplan link -S main.ll library.a -o linked.ll
  linkplan link --only-needed --internalize kernel.bc libdevice.bc -o kernel-linked.bc
  linkplan link -manual main1.ll main2.ll a.ll -clone-into main1:a -clone-into main2:a \\
      -output-file main1:main1-linked.ll -output-file main2:main2-linked.ll"""

_SWITCHES = {
    "-S": "write text, and not bitcode",
    "-f": "write bitcode even to a terminal",
    "-v": "say what is linked, and what made each input",
    "--only-needed": "from every file but the first, take only what is needed",
    "--internalize": "give what every file but the first brings internal linkage",
    "--suppress-warnings": "show no warnings",
    "--fatal-warnings": "fail, and write no output, if there is a warning",
    "--disable-verify": DISABLE_VERIFY_HELP,
    "--ignore-non-bitcode": "leave out an archive's members that are not bitcode",
    "--manual": "link only as -link and -clone-into say",
    "--clone": "make every -link a -clone-into",
    "--emit-plan": "print the equivalent plan instead of linking",
}
# Options of llvm-link that leave the linked program as it is.
_WITHOUT_EFFECT = (
    "--color",
    "--disable-lazy-loading",
    "--preserve-bc-uselistorder",
    "--preserve-ll-uselistorder",
)
# The help of these speaks of a plan's keys, which a command line does not have.
_CURED_BY_A_PLAN = (
    "duplicate-symbol",
    "duplicate-constructor",
    "duplicated-state",
    "linkonce-dropped",
    "module-flag-conflict",
)

_MAX_RESPONSE_FILES = 1000
_OPTION = regex(r"--?(?P<name>[^-=][^=]*)(?P<value>=.*)?", re.DOTALL)
_JOBS = regex(r"-j\d+")  # as Make has it, and argparse too
_TRUTH = {"=true": True, "=1": True, "=false": False, "=0": False}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="*", type=Path, metavar="FILE", help=FILE_HELP)
    add("-o", type=output_path, metavar="FILE", help="the output (default: -, standard output)")
    for name, meaning in _SWITCHES.items():
        add(name, action="store_true", help=meaning)
    add(*_WITHOUT_EFFECT, action="store_true", help="accepted as in llvm-link, and ignored")
    repeated = partial(add, action="append", default=[])
    repeated("--override", type=Path, metavar="FILE", help="link this last; its definitions win")
    meaning = "take this symbol under --only-needed, and keep it under --internalize"
    repeated("-u", metavar="SYMBOL", help=meaning)
    move = partial(repeated, dest="moves", metavar="TO:FROM")
    move("--link", type=partial(_move, "link"), help="link FROM into TO, using it up")
    move("--clone-into", type=partial(_move, "clone-into"), help="link a copy")
    repeated("--output-file", type=_pair, metavar="MODULE:FILE", help="write this module")
    add("--image", default="", metavar="TARGET", help=IMAGE_HELP)
    add_jobs_option(parser)
    add("--cache-dir", type=Path, metavar="DIR", help="keep finished work here (default: nowhere)")
    add("--version", action="version", version=f"linkplan {__version__}")


def execute(arguments: argparse.Namespace) -> int:
    if not arguments.inputs:
        raise misuse("name at least one input file")
    if [*arguments.inputs, *arguments.override].count(STANDARD_STREAM) > 1:
        raise misuse("standard input can be read only once")
    plan = plan_of(arguments)
    if arguments.emit_plan:
        if arguments.ignore_non_bitcode or STANDARD_STREAM in arguments.inputs + arguments.override:
            raise misuse("a plan has no --ignore-non-bitcode, and cannot read standard input")
        print(plan_text(plan), end="")
        return 0
    if any(output.format != "ll" for output in _to_terminal(plan)) and not arguments.f:
        raise misuse("bitcode would garble this terminal: use -S or -o FILE, or -f to insist")
    if arguments.v:
        from linkplan.cli.files import print_producers

        print_producers([*arguments.inputs, *arguments.override])
    journal = _link(plan, arguments)
    if arguments.v:
        print(*_narration(journal), sep="\n", file=sys.stderr)
    shown = ("error",) if arguments.suppress_warnings else ("error", "warning")
    reported = [*journal.problems(), *_never_defined(arguments.u, journal)]
    problems = (found for found in reported if found.severity in shown)
    show_diagnostics(_advised(found, manual=arguments.manual) for found in problems)
    return 0 if journal.succeeded else 1


def _to_terminal(plan: Plan) -> list[Output]:
    return [each for each in plan.outputs if each.file == STANDARD_STREAM and sys.stdout.isatty()]


def _link(plan: Plan, arguments: argparse.Namespace) -> Journal:
    direct = Direct(sys.stdin, sys.stdout, arguments.ignore_non_bitcode)
    try:
        with terminal_progress(wanted=not _to_terminal(plan)) as progress:
            options = RunOptions(
                out_dir=Path(),
                jobs=arguments.jobs,
                cache_dir=arguments.cache_dir,
                fatal_warnings=arguments.fatal_warnings,
                disable_verify=arguments.disable_verify,
                progress=progress,
                is_brief=not arguments.u and all(output.format != "o" for output in plan.outputs),
            )
            return execute_plan(PlanFile("link", (plan,)), options, direct)
    except LinkplanError as failed:
        advised = (_advised(found, manual=arguments.manual) for found in failed.diagnostics)
        raise LinkplanError(*advised) from None


def _never_defined(wanted: list[str], journal: Journal) -> Iterator[Diagnostic]:
    """A linker passes over a `-u` that nothing defines, but it is most likely a typo."""
    if not (wanted and journal.succeeded):
        return
    from linkplan.patterns import NamePatterns, matching

    modules = journal.runs[0].modules.values()
    defined = {symbol.name for module in modules for symbol in module.symbols if symbol.defined}
    for name in (name for name in NamePatterns(wanted).wanted if not matching(name, defined)):
        message = f"-u names `{name}`, which no input defines"
        yield warning("unknown-symbol", message, help=did_you_mean(name, defined))


def _advised(found: Diagnostic, *, manual: bool) -> Diagnostic:
    """`found`, with help that someone who has no plan can follow."""
    if found.code == "duplicate-symbol" and not manual:
        return found._replace(help="to let one file's definitions win, give it as --override FILE")
    if found.code in _CURED_BY_A_PLAN:
        return found._replace(help=f"{found.help} (--emit-plan gives a plan to edit)")
    return found


def _pair(text: str) -> tuple[str, str]:
    first, _, second = text.partition(":")
    if not (first and second):
        raise argparse.ArgumentTypeError(f"`{text}` is not two names with a colon between them")
    return first, second


def _move(kind: str, text: str) -> tuple[str, str, str]:
    return kind, *_pair(text)


def _narration(journal: Journal) -> Iterator[str]:
    [run] = journal.runs
    for module in run.modules.values():
        for event in module.events:
            if isinstance(event, SourceLinked):
                yield f"Linking in '{event.source}' ({event.selection})"
    yield from (f"Wrote '{output.file}' ({output.size} bytes)" for output in run.outputs)


def normalize(arguments: list[str], parser: argparse.ArgumentParser) -> list[str]:
    """llvm-link's spellings as argparse takes them. An unknown option is refused by name.

    They are one dash or two, `=` or a space before a value, `-S=false`, `@FILE` and `--`.
    """
    actions = {name.lstrip("-"): one for one in parser._actions for name in one.option_strings}
    normal: list[str] = []
    words = _with_response_files(arguments)
    for word in words:
        option = _OPTION.fullmatch(word)
        if word == "--":
            normal += [f"./{path}" if _OPTION.fullmatch(path) else path for path in words]
        elif option is None or _JOBS.fullmatch(word):
            normal.append(word)
        else:
            name, value = option["name"], option["value"] or ""
            flag = f"-{name}" if len(name) == 1 else f"--{name}"
            if name not in actions:
                raise _unknown(word.partition("=")[0], actions)
            if actions[name].nargs != 0:
                value = value[1:] or next(words, "")
                if not value:
                    raise misuse(f"`{word}` needs a value")
                normal.append(f"{flag}={value}")
            elif _TRUTH.get(value.lower(), True):
                normal.append(flag if value.lower() in _TRUTH else flag + value)
    return normal


def _unknown(option: str, names: Collection[str]) -> argparse.ArgumentError:
    dashes = "--" if option.startswith("--") else "-"
    hint = did_you_mean(option, (dashes + name for name in names if len(name) > 1))
    return misuse(f"`{option}` is not an option that linkplan has" + (hint and f"; {hint}"))


def _with_response_files(arguments: list[str]) -> Iterator[str]:
    waiting, opened = arguments[::-1], 0
    while waiting:
        word = waiting.pop()
        if not word.startswith("@"):
            yield word
            continue
        opened += 1
        if opened > _MAX_RESPONSE_FILES:
            message = f"more than {_MAX_RESPONSE_FILES} response files: does {word} name itself?"
            raise misuse(message)
        try:
            content = Path(word[1:]).read_bytes()
            is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))  # PowerShell's
            text = content.decode("utf-16" if is_wide else "utf-8-sig", "surrogateescape")
            waiting += split_command_line(text.replace("\r\n", "\n"))[::-1]
        except (OSError, ValueError) as problem:
            raise misuse(f"cannot read the response file {word[1:]}: {problem}") from None
