"""Who needs a symbol, what keeps it alive and what it costs: a survey, in words."""

from collections.abc import Mapping

from linkplan.journal.survey import Survey
from linkplan.report.chains import Chains
from linkplan.report.phrases import symbol_sizes


def size_lines(survey: Survey, name: str) -> list[str]:
    symbol = survey.symbols[name]
    return [f"It is {symbol_sizes(symbol)}."] if symbol.size else []


def user_lines(survey: Survey, name: str, origins: Mapping[str, str]) -> list[str]:
    return [
        f"`{user}`, from {whence(survey, user, origins[user])}"
        for user in survey.symbols[name].users
    ] or ["no other symbol"]


def whence(survey: Survey | None, name: str, origin: str) -> str:
    """The origin, and the source's line if debug info has one that the origin does not give."""
    source = survey.symbols[name].source if survey else ""
    is_news = source and not origin.endswith(source.rpartition("/")[2])
    return f"{origin} ({source})" if is_news else origin


def chain_lines(survey: Survey, keepers: Chains[str], name: str) -> list[str]:
    def tell(kept: str) -> str:
        symbol = survey.symbols[kept]
        if symbol.kept_by:
            verb = "uses" if symbol.kept_by in symbol.users else "is in one comdat with"
            return f"`{symbol.kept_by}` {verb} `{kept}`"
        if symbol.root_reason:
            return f"`{kept}` is a root, because {symbol.root_reason}"
        return "by nothing: no root leads to it, so `globaldce` would remove it"

    return keepers.lines(name, tell)
