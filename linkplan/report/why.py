"""What `linkplan why` prints: a symbol's story in each run, as text."""

from collections.abc import Sequence

from linkplan.demangling import demangled_prose
from linkplan.diagnostics import printable
from linkplan.journal.record import Journal, combination_text
from linkplan.report.histories import decided_on, mentioned
from linkplan.report.phrases import unknown_symbol
from linkplan.report.story import Definers, Story, Storyteller

MOST_LINES = 30  # of one paragraph


def why(
    journal: Journal, module: str, symbol: str, in_libraries: Sequence[Definers] | None = None
) -> str:
    """The answer for each run that built the module; runs that agree share one.

    A journal knows only the needed members of a library. `in_libraries` adds the rest, run by run.
    """
    every = zip(journal.runs, in_libraries or [{}] * len(journal.runs), strict=True)
    asked = [(run, definers) for run, definers in every if module in run.modules]
    runs = [run for run, _ in asked]
    built = all(run.modules[module].status == "built" for run in runs)
    if built and not any(in_libraries or ()) and symbol not in mentioned(runs):
        searched = in_libraries is not None and any(run.libraries for run in runs)
        message = f"no module of the plan mentions `{symbol}`"
        notes = ["no library exports it either"] if searched else []
        raise unknown_symbol(message, symbol, mentioned(runs), notes)
    answers: dict[str, list[str]] = {}
    for run, definers in asked:
        answer = _text(Storyteller(run).story(module, symbol, definers))
        answers.setdefault(answer, []).append(combination_text(run.combination))
    if len(answers) == 1:
        return next(iter(answers))
    headed = (
        printable(f"[{'] ['.join(titles)}]") + f"\n{text}" for text, titles in answers.items()
    )
    return "\n".join(headed)


def has_definition(journal: Journal, name: str) -> bool:
    """Whether any module has or had a definition of this name, or weighed one for import."""
    return any(
        any(symbol.defined and symbol.name == name for symbol in module.symbols)
        or name in decided_on(module)
        for run in journal.runs
        for module in run.modules.values()
    )


def _text(story: Story) -> str:
    lines = list(story.summary)
    for heading, body in story.paragraphs:
        lines += ["", f"{heading}:", *(f"  {line}" for line in _shortened(body))]
    return demangled_prose("".join(f"{printable(line)}\n" for line in lines), keep_mangled=True)


def _shortened(lines: list[str]) -> list[str]:
    if len(lines) <= MOST_LINES:
        return lines
    half = MOST_LINES // 2
    return [*lines[:half], f"... {len(lines) - 2 * half:,} more ...", *lines[-half:]]
