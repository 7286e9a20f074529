"""Users' own templates. They see plain data in a sandbox, and only get so much time and room."""

import re
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from jinja2 import StrictUndefined, TemplateError, TemplateSyntaxError, meta, nodes
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from linkplan.diagnostics import LinkplanError, Place, did_you_mean, failure
from linkplan.journal.record import Journal
from linkplan.report.document import document
from linkplan.report.environment import configure

MOST_STEPS = 3_000_000  # turns of loops, and calls
MOST_CHARACTERS = 200_000_000
MOST_INTEGER_BITS = 4096

_REPORT_NAMES = tuple(document(Journal("")))
_EMBEDDING_NAMES = ("name", "file", "bytes", "text")
_OUTPUT_NAMES = (*_EMBEDDING_NAMES, "module", "triple", "bitcode", "symbols")
_EXTRA_STEPS_PER_BYTE = 4  # for an output's template, which may loop over the module's bytes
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


def check_template(
    template: Path, *, is_output: bool = False, embeds: bool = False
) -> tuple[str, ...]:
    """Returns the names that it uses. Raises for the mistakes that show without their values."""
    if is_output:
        checked = _UserTemplate(template, None, _EMBEDDING_NAMES if embeds else _OUTPUT_NAMES)
    else:
        checked = _UserTemplate(template, ".md", _REPORT_NAMES)  # Markdown has every filter
    return tuple(sorted(checked.names))


def render_template(journal: Journal, template: Path, extension: str) -> str:
    """`extension` is the report file's, and picks how values are escaped."""
    return _UserTemplate(template, extension, _REPORT_NAMES).render(document(journal))


def render_output(template: Path, values: Mapping[str, Callable[[], Any]]) -> str:
    """Nothing is escaped. Of `values`, only those that the template names are worked out."""
    user_template = _UserTemplate(template, None, tuple(values))
    context = {name: value() for name, value in values.items() if name in user_template.names}
    size = sum(len(context.get(name, "")) for name in ("bytes", "bitcode", "text"))
    return user_template.render(context, MOST_STEPS + _EXTRA_STEPS_PER_BYTE * size)


def _c_string(text: str | bytes) -> str:
    """A string literal for C. An octal escape has three digits, so no digit can run on into it."""
    raw = text.encode(errors="surrogateescape") if isinstance(text, str) else bytes(text)
    escaped = re.sub(rb'[^ -~]|["?\\]', lambda found: b"\\%03o" % found[0][0], raw)
    return f'"{escaped.decode()}"'


class _UserTemplate:
    def __init__(self, path: Path, extension: str | None, known: Sequence[str]) -> None:
        """`extension` is a report's. An output's template has none."""
        self._path = path
        self._source = _read(path)
        self._sandbox = sandbox = _Sandbox(undefined=_Undefined)
        configure(sandbox, extension or "")
        if extension is None:
            sandbox.autoescape, sandbox.finalize = False, None
            sandbox.filters["c_string"] = _c_string
        sandbox.filters["metered"] = sandbox.metered
        del sandbox.filters["random"], sandbox.globals["lipsum"]  # the result is reproducible
        with self._as_diagnostics():
            tree = sandbox.parse(self._source)
            self.names = meta.find_undeclared_variables(tree)
            self._check_names(tree, known)
            # The sandbox sees calls but not loops, so `for x in y` becomes `for x in y | metered`.
            for loop in list(tree.find_all(nodes.For)):
                loop.iter = nodes.Filter(
                    loop.iter, "metered", [], [], None, None, lineno=loop.lineno
                )
            self._template = sandbox.from_string(tree.set_environment(sandbox))  # type: ignore[arg-type]

    def render(self, context: Mapping[str, Any], most_steps: int = MOST_STEPS) -> str:
        pieces, size = [], 0
        self._sandbox.most_steps = most_steps
        with self._as_diagnostics():
            for piece in self._template.generate(context):
                pieces.append(piece)
                size += len(piece)
                if size > MOST_CHARACTERS:
                    raise _LimitError(f"the template writes over {MOST_CHARACTERS:,} characters")
        return "".join(pieces)

    def _check_names(self, tree: nodes.Template, known: Sequence[str]) -> None:
        for statement in tree.find_all(_OTHER_FILES):
            raise TemplateSyntaxError("a template cannot read other files", statement.lineno)
        mentions = list(tree.find_all(nodes.Name))
        assigned = {name.name for name in mentions if name.ctx != "load"}
        unknown = self.names - assigned - set(known)
        for name in mentions:
            if name.name in unknown:
                hint = _hint(name.name, [*known, *sorted(assigned)])
                raise self._failure(f"`{name.name}` is not defined; {hint}", name.lineno)

    @contextmanager
    def _as_diagnostics(self) -> Iterator[None]:
        try:
            yield
        except TemplateSyntaxError as mistake:
            raise self._failure(mistake.message or "bad syntax", mistake.lineno) from None
        except _LimitError as excess:
            place = Place(str(self._path), _template_line(excess))
            raise failure("limit-exceeded", str(excess), place) from None
        except _MISTAKES as mistake:
            message = str(mistake) or type(mistake).__name__
            raise self._failure(message, _template_line(mistake)) from None

    def _failure(self, message: str, line: int) -> LinkplanError:
        excerpt = "".join(self._source.split("\n")[line - 1 : line])
        return failure("template-error", message, Place(str(self._path), line), excerpt=excerpt)


class _LimitError(Exception):
    pass


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"*", "**"})
    _steps = most_steps = 0

    def metered(self, items: Iterable[Any]) -> Iterator[Any]:
        for item in items:
            self._step()
            yield item

    def call(self, context: Context, function: Any, /, *arguments: Any, **named: Any) -> Any:
        self._step()
        return super().call(context, function, *arguments, **named)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if _is_huge(operator, left, right) or (operator == "*" and _is_huge("*", right, left)):
            raise _LimitError(f"the result of `{operator}` is too large")
        return super().call_binop(context, operator, left, right)

    def _step(self) -> None:
        self._steps += 1
        if self._steps > self.most_steps:
            turns = f"{self.most_steps:,} turns of loops and calls"
            raise _LimitError(f"the template takes over {turns}")


class _Undefined(StrictUndefined):
    """Suggests the nearest key for one that is missing."""

    __slots__ = ()

    @property
    def _undefined_message(self) -> str:
        owner, name = self._undefined_obj, str(self._undefined_name)
        if self._undefined_hint or not isinstance(owner, dict):
            return super()._undefined_message
        return f"`{name}` is not defined; {_hint(name, owner)}"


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
