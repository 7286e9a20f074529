"""What to say when no symbol has the name that someone typed."""

from collections.abc import Iterable

from linkplan.demangling import demangled, symbols_called
from linkplan.diagnostics import LinkplanError, failure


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
    holding = sorted((form for form in forms if asked.lower() in form.lower()), key=len)
    close = get_close_matches(asked, forms, cutoff=0.7)
    overloads = symbols_called(asked.rpartition("(")[0], forms.values()) if "(" in asked else []
    near = dict.fromkeys(f"`{forms[form]}`" for form in overloads[:3] + close + holding[:3])
    return f"did you mean {' or '.join(near)}?" if near else ""
