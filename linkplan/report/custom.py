"""Users' own templates. They see plain data in a sandbox, and only get so much time and room."""

import traceback
from collections.abc import Iterable, Iterator, Mapping, Sized
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from jinja2 import StrictUndefined, TemplateError, TemplateSyntaxError, meta, nodes
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.utils import missing

from linkplan.diagnostics import LinkplanError, Place, did_you_mean, failure
from linkplan.journal.record import Journal
from linkplan.report.document import document
from linkplan.report.environment import configure

MOST_STEPS = 3_000_000  # turns of loops, and calls
MOST_CHARACTERS = 200_000_000
MOST_INTEGER_BITS = 4096

_TOP_NAMES = tuple(document(Journal("")))
_OTHER_FILES = (nodes.Include, nodes.Import, nodes.FromImport, nodes.Extends)
# What a template's own expressions can raise.
_MISTAKES = (
    TemplateError,
    ArithmeticError,
    AssertionError,
    AttributeError,
    LookupError,
    MemoryError,
    RecursionError,
    SyntaxError,
    TypeError,
    ValueError,
)


def check_template(template: Path) -> None:
    """Raises for the mistakes that show without a journal."""
    _UserTemplate(template, ".md")  # which has every filter


def render_template(journal: Journal, template: Path, extension: str) -> str:
    """`extension` is the report file's, and picks how values are escaped."""
    return _UserTemplate(template, extension).render(document(journal))


class _UserTemplate:
    def __init__(self, path: Path, extension: str) -> None:
        self._path = path
        self._source = _read(path)
        sandbox = _Sandbox(undefined=_Undefined)
        configure(sandbox, extension)
        sandbox.filters["metered"] = sandbox.metered
        del sandbox.filters["random"], sandbox.globals["lipsum"]  # a report is reproducible
        with self._placing_mistakes():
            tree = sandbox.parse(self._source)
            self._check_names(tree)
            for loop in list(tree.find_all(nodes.For)):
                loop.iter = nodes.Filter(
                    loop.iter, "metered", [], [], None, None, lineno=loop.lineno
                )
            self._template = sandbox.from_string(tree.set_environment(sandbox))  # type: ignore[arg-type]

    def render(self, context: Mapping[str, Any]) -> str:
        pieces, size = [], 0
        with self._placing_mistakes():
            for piece in self._template.generate(context):
                pieces.append(piece)
                size += len(piece)
                if size > MOST_CHARACTERS:
                    raise _TooMuchError(f"the template writes over {MOST_CHARACTERS:,} characters")
        return "".join(pieces)

    def _check_names(self, tree: nodes.Template) -> None:
        for statement in tree.find_all(_OTHER_FILES):
            raise TemplateSyntaxError("a template cannot read other files", statement.lineno)
        mentions = list(tree.find_all(nodes.Name))
        assigned = {name.name for name in mentions if name.ctx != "load"}
        unknown = meta.find_undeclared_variables(tree) - assigned - set(_TOP_NAMES)
        for name in mentions:
            if name.name in unknown:
                hint = _hint(name.name, [*_TOP_NAMES, *sorted(assigned)])
                raise self._failure(f"`{name.name}` is not defined; {hint}", name.lineno)

    @contextmanager
    def _placing_mistakes(self) -> Iterator[None]:
        try:
            yield
        except TemplateSyntaxError as mistake:
            raise self._failure(mistake.message or "bad syntax", mistake.lineno) from None
        except _TooMuchError as excess:
            place = Place(str(self._path), _template_line(excess))
            raise failure("limit-exceeded", str(excess), place) from None
        except _MISTAKES as mistake:
            message = str(mistake) or type(mistake).__name__
            raise self._failure(message, _template_line(mistake)) from None

    def _failure(self, message: str, line: int) -> LinkplanError:
        excerpt = "".join(self._source.split("\n")[line - 1 : line])
        return failure("template-error", message, Place(str(self._path), line), excerpt=excerpt)


class _TooMuchError(Exception):
    pass


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"*", "**"})
    _steps = 0

    def metered(self, items: Iterable[Any]) -> Iterator[Any]:
        for item in items:
            self._step()
            yield item

    def call(self, context: Context, function: Any, /, *arguments: Any, **named: Any) -> Any:
        self._step()
        return super().call(context, function, *arguments, **named)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if _is_huge(operator, left, right) or (operator == "*" and _is_huge("*", right, left)):
            raise _TooMuchError(f"the result of `{operator}` is too large")
        return super().call_binop(context, operator, left, right)

    def _step(self) -> None:
        self._steps += 1
        if self._steps > MOST_STEPS:
            raise _TooMuchError(f"the template takes over {MOST_STEPS:,} turns of loops and calls")


class _Undefined(StrictUndefined):
    __slots__ = ()

    @property
    def _undefined_message(self) -> str:
        owner, name = self._undefined_obj, str(self._undefined_name)
        if self._undefined_hint or not (owner is missing or isinstance(owner, dict)):
            return super()._undefined_message
        return f"`{name}` is not defined; {_hint(name, _TOP_NAMES if owner is missing else owner)}"


def _is_huge(operator: str, left: object, right: object) -> bool:
    if not isinstance(right, int):
        return False
    if isinstance(left, int):
        return left.bit_length() * (right if operator == "**" else 1) > MOST_INTEGER_BITS
    return isinstance(left, Sized) and len(left) * right > MOST_STEPS


def _hint(name: str, known: Iterable[str]) -> str:
    return did_you_mean(name, known) or f"here there are {', '.join(known) or 'no names'}"


def _template_line(mistake: BaseException) -> int:
    """Jinja puts the template's lines into the traceback. The innermost is the one at fault."""
    frames = traceback.extract_tb(mistake.__traceback__)
    return next((frame.lineno or 0 for frame in frames[::-1] if frame.filename == "<template>"), 0)


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as problem:
        message = f"cannot read the template: {problem.strerror}"
    except UnicodeDecodeError:
        message = "the template is not UTF-8 text"
    raise failure("template-error", message, Place(str(path)))
