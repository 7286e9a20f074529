"""Jinja, set up so that whatever a template prints is escaped for the format being written."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined, pass_eval_context
from jinja2.bccache import Bucket, FileSystemBytecodeCache
from markupsafe import Markup

from linkplan.demangling import demangled, demangled_prose, in_both_forms
from linkplan.report import formats, phrases
from linkplan.version import __version__

TEMPLATES = Path(__file__).with_name("templates")
_COMPILED = Path(__file__).with_name("__pycache__")


class _CompiledTemplates(FileSystemBytecodeCache):
    """Compiling takes longer than a small link. So the code is kept where Python keeps its own."""

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):
            super().dump_bytecode(bucket)


def configure(environment: Environment, extension: str) -> None:
    escape = formats.escaper(extension)

    # Autoescaping knows only HTML, but it does tell a template's own text from a value. So each
    # value is escaped here and handed on as finished markup. Asking for the context keeps Jinja
    # from escaping constants its own way while it compiles.
    @pass_eval_context
    def finalize(_: object, value: object) -> Markup:
        return value if isinstance(value, Markup) else Markup(escape(str(value)))

    environment.autoescape = True
    environment.finalize = finalize
    environment.trim_blocks = environment.lstrip_blocks = environment.keep_trailing_newline = True
    environment.filters |= {
        "counted": phrases.counted,
        "listed": phrases.listed,
        "byte_size": phrases.byte_size,
        "demangled": demangled,
    }
    for name, function in _MARKUP_FILTERS.get(extension.lower(), {}).items():
        environment.filters[name] = partial(_marked_up, function)


def render_builtin(name: str, **context: Any) -> str:
    """Renders templates/NAME.j2; the name's extension picks the escaping."""
    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        undefined=StrictUndefined,
        bytecode_cache=_CompiledTemplates(str(_COMPILED), f"%s.{__version__}.jinja"),
    )
    configure(environment, Path(name).suffix)
    environment.filters |= {
        "sentence": lambda event: demangled_prose(phrases.sentence(event)),
        "listed_symbols": phrases.listed_demangled,
        "in_both_forms": in_both_forms,
        "sizes": phrases.sizes,
        "symbol_sizes": phrases.symbol_sizes,
    }
    return environment.get_template(f"{name}.j2").render(context)


def _marked_up(function: Callable[[str], str], value: object) -> Markup:
    return Markup(function(str(value)))


_MARKUP_FILTERS: dict[str, dict[str, Callable[[str], str]]] = {
    ".md": {
        "code": formats.markdown_code,
        "prose": formats.markdown_prose,
        "block": formats.markdown_block,
    },
    ".html": {"prose": formats.html_prose},
}
