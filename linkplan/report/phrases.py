"""The journal in words, so that every view says a thing the same way."""

from collections.abc import Iterable, Sequence
from typing import assert_never

from linkplan.demangling import demangled, symbols_called
from linkplan.diagnostics import LinkplanError, failure
from linkplan.journal import events
from linkplan.journal.record import InputSurvey, Survey, SymbolSurvey


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listed(names: Sequence[str], most: int | None = 3, separator: str = ", ") -> str:
    """`a, b, c and 7 more`."""
    if most is None or len(names) <= most + 1:
        return separator.join(names)
    return f"{separator.join(names[:most])} and {len(names) - most:,} more"


def listed_demangled(names: Sequence[str], most: int = 3) -> str:
    """As `listed`, with the names that are shown demangled."""
    return listed([*map(demangled, names[: most + 1]), *names[most + 1 :]], most)


def byte_size(size: int) -> str:
    if size < 1000:
        return f"{size} B"
    return f"{size / 1e3:.1f} kB" if size < 999_950 else f"{size / 1e6:.1f} MB"


def sizes(part: Survey | InputSurvey | SymbolSurvey) -> str:
    """`1.2 kB of IR and 300 B of debug info`."""
    debug = f" and {byte_size(part.debug_size)} of debug info" if part.debug_size else ""
    return f"{byte_size(part.size)} of IR{debug}"


def symbol_sizes(symbol: SymbolSurvey) -> str:
    others = symbol.retained_size - symbol.size
    return sizes(symbol) + (
        f", and it alone keeps {byte_size(others)} more alive" if others else ""
    )


def sentence(event: events.Event) -> str:
    """One decision and its reason."""
    match event:
        case events.SourceLinked():
            return f"{event.source} offered {event.selection}"
        case events.Linked():
            what = f"`{event.symbol}` came from {source_of(event)}"
        case events.Lost():
            what = f"`{event.symbol}` at {event.origin} lost to {event.winner}"
        case events.Clashed():
            what = f"`{event.symbol}` at {event.origin} clashed with {event.first_origin}"
        case events.LeftBehind():
            what = f"`{event.symbol}` was left in {event.source}"
        case events.Renamed():
            what = f"`{event.old_name}`{_at(event.origin)} became `{event.symbol}`"
        case events.Dropped():
            what = f"`{event.symbol}`{_at(event.origin)} was dropped"
        case events.LinkageChanged():
            what = f"`{event.symbol}` went from {event.old} to {event.new}"
        case events.TypeMapped():
            verbs = {"merged": "merged into", "completed": "completed", "renamed": "became"}
            what = f"`%{event.name}` of {event.source} {verbs[event.action]} `%{event.becomes}`"
        case events.ImportVerdict():
            outcome = "imported" if event.verdict == "imported" else "not imported"
            what = f"`{event.symbol}` was {outcome}"
            if event.source:
                what += f" from {event.source} (cost {event.cost}, limit {event.limit})"
        case events.InlineVerdict():
            outcome = "inlined" if event.inlined else "not inlined"
            what = f"`{event.callee}` was {outcome} into `{event.caller}`"
        case events.TargetSetting():
            scope = listed_demangled(event.symbols) or "the whole module"
            return f"{event.setting} is `{event.value}` for {scope}, from {event.came_from}"
        case events.PassRan():
            change = f"{byte_size(event.size_before)} -> {byte_size(event.size_after)}"
            what = f"`{event.name}` ran ({change})"
        case _:
            assert_never(event)
    return f"{what}, because {event.reason}" if event.reason else what


def source_of(linked: events.Linked) -> str:
    return f"{linked.source} for `{linked.needed_by}`" if linked.needed_by else linked.source


def _at(origin: str) -> str:
    return f" at {origin}" if origin else ""


def unknown_symbol(
    message: str, asked: str, names: Iterable[str], notes: Iterable[str] = ()
) -> LinkplanError:
    return failure("unknown-symbol", message, notes=notes, help=nearest_symbols(asked, names))


def nearest_symbols(asked: str, names: Iterable[str]) -> str:
    """Advice that lists the names which are close to `asked` or contain it, in either form.

    Parameters are easy to get wrong, as in `f(std::string)`, so every overload counts as close.
    """
    from difflib import get_close_matches

    forms = {form: name for name in names for form in (name, demangled(name))}
    containing = sorted((form for form in forms if asked.lower() in form.lower()), key=len)
    close = get_close_matches(asked, forms, cutoff=0.7)
    overloads = symbols_called(asked.rpartition("(")[0], forms.values()) if "(" in asked else []
    near = dict.fromkeys(f"`{forms[form]}`" for form in overloads[:3] + close + containing[:3])
    return f"did you mean {' or '.join(near)}?" if near else ""
