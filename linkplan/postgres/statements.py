"""As much of SQL's lexical rules as it takes to find where a statement ends, and its `$1`."""

import re
from collections.abc import Iterator, Sequence

_TOKEN = re.compile(
    r"""(?P<blank> \s+ | --[^\n]* )
      | (?P<comment> /\* )
      | (?P<parameter> \$\d+ )
      | [eE]'(?: [^'\\] | \\. | '' )*' | '[^']*' | "[^"]*"
      | (?P<tag> \$(?:[^\W\d]\w*)?\$ ) .*? (?P=tag)
      | \w[\w$]* | .""",
    re.VERBOSE | re.DOTALL,
)
_COMMENT_MARK = re.compile(r"/\*|\*/")


def statements(script: str) -> list[str]:
    """The script's statements, each without its semicolon and the comments before it."""
    found = [""]
    for kind, text in _tokens(script):
        if text == ";":
            found.append("")
        elif found[-1] or kind not in ("blank", "comment"):
            found[-1] += text
    return [statement.rstrip() for statement in found if statement]


def parameter_count(query: str) -> int:
    return max((int(text[1:]) for kind, text in _tokens(query) if kind == "parameter"), default=0)


def with_values(query: str, values: Sequence[str]) -> str:
    """Each `$N` becomes a literal with no type, so the server infers one, as for a parameter."""
    escaped = (value.replace("\\", "\\\\").replace("'", "''") for value in values)
    literals = {number: f" E'{value}' " for number, value in enumerate(escaped, 1)}
    return "".join(
        literals.get(int(text[1:]), text) if kind == "parameter" else text
        for kind, text in _tokens(query)
    )


def _tokens(text: str) -> Iterator[tuple[str | None, str]]:
    start = 0
    while token := _TOKEN.match(text, start):
        end = _comment_end(text, start) if token.lastgroup == "comment" else token.end()
        yield token.lastgroup, text[start:end]
        start = end


def _comment_end(text: str, start: int) -> int:
    """Comments nest."""
    depth = 0
    for mark in _COMMENT_MARK.finditer(text, start):
        depth += 1 if mark[0] == "/*" else -1
        if not depth:
            return mark.end()
    return len(text)
