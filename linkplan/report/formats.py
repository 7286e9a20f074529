"""The report formats, and how each keeps a user's text from being read as markup."""

import html
import re
from collections.abc import Callable

from linkplan.diagnostics import printable
from linkplan.regexes import regex

EXTENSIONS = (".txt", ".md", ".html", ".json", ".dot", ".xml")

# Messages and reasons put names between backticks.
_QUOTED = regex(r"(?<!`)`([^`\n]+)`(?!`)")
_MARKDOWN_SYNTAX = regex(
    r"""[\\`*\[\]<>&|~$#]
    | (?<![^\W_])_ | _(?![^\W_])    # inside a word, an underscore is only an underscore
    | :(?=//) | (?<=www)\.          # bare links
    | (?<!\S)[-+=](?=[-=]*(?:\s|$)) | (?<=\d)[.)](?=\s|$)  # lists and underlined headings
    """,
    re.VERBOSE,
)


def escaper(extension: str) -> Callable[[str], str]:
    """What makes any string plain text in a file of this kind."""
    return _ESCAPERS.get(extension.lower(), printable)


def printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


def xml_text(text: str) -> str:
    return html.escape(printable_lines(text))


def split_at_names(text: str) -> list[str]:
    """A sentence in pieces, of which every second was between backticks."""
    return _QUOTED.split(text)


def html_prose(text: str) -> str:
    """A sentence, with its quoted names set as code."""
    return _QUOTED.sub(r"<code>\1</code>", xml_text(text))


def dot_text(text: str) -> str:
    """For use between double quotes. Graphviz reads entities there too."""
    return printable(text).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")


def markdown_text(text: str) -> str:
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", printable(text))


def markdown_code(text: str) -> str:
    """A code span. Tables and paragraphs disagree on how one holds a `|`, so that takes HTML."""
    if "`" in text or "|" in text or not text:
        return f"<code>{markdown_text(text)}</code>"
    return f"`{printable(text)}`"


def markdown_prose(text: str) -> str:
    """A sentence, with its quoted names set as code."""
    pieces = split_at_names(" ".join(text.split()))
    pieces[::2] = map(markdown_text, pieces[::2])
    pieces[1::2] = map(markdown_code, pieces[1::2])
    return "".join(pieces)


def markdown_block(text: str) -> str:
    """A fenced block, whose fence is longer than any in the text."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{printable_lines(text)}\n{fence}"


_ESCAPERS: dict[str, Callable[[str], str]] = {
    ".md": markdown_text,
    ".dot": dot_text,
    ".gv": dot_text,
    ".html": xml_text,
    ".htm": xml_text,
    ".svg": xml_text,
    ".xml": xml_text,
}
