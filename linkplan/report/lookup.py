"""What to say when no symbol has the name that someone typed."""

from collections.abc import Iterable
from difflib import get_close_matches

from linkplan.demangling import demangled
from linkplan.diagnostics import LinkplanError, failure


def unknown_symbol(
    message: str, asked: str, names: Iterable[str], notes: Iterable[str] = ()
) -> LinkplanError:
    """The error, with the names that are close to `asked` or that contain it, in either form."""
    forms = {form: name for name in names for form in (name, demangled(name))}
    holding = sorted((form for form in forms if asked.lower() in form.lower()), key=len)
    close = get_close_matches(asked, forms, cutoff=0.7)
    near = dict.fromkeys(f"`{forms[form]}`" for form in close + holding[:3])
    advice = f"did you mean {' or '.join(near)}?" if near else ""
    return failure("unknown-symbol", message, notes=notes, help=advice)
