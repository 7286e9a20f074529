"""Command-line words in a plan."""

import shlex

from linkplan.diagnostics import error
from linkplan.plan.inputs import Inputs, is_file, path_from, text_from
from linkplan.plan.nodes import Findings, Node


def words(parent: Node, key: str, findings: Findings) -> tuple[str, ...]:
    """A list of command-line words, or one line of them. An empty variable stands for no word."""
    node = parent.child(key)
    if node is None or not isinstance(node.value, str):
        return tuple(filter(None, parent.texts(key)))
    try:
        return tuple(shlex.split(node.value))
    except ValueError as wrong:
        message = f"`{key}` cannot be split into words: {str(wrong).lower()}"
        findings.add(error("invalid-value", message, help="write it as a list"), node)
        return ()


def tool_flags(parent: Node, inputs: Inputs, findings: Findings) -> tuple[str, ...]:
    """The `flags` for opt or llc, which may run anywhere. So a file in them gets its full path."""
    flags = []
    for flag in words(parent, "flags", findings):
        option, equals, value = flag.partition("=") if flag.startswith("-") else ("", "", flag)
        path = inputs.folder / path_from(value)
        flags.append(f"{option}{equals}{text_from(path)}" if is_file(path) else flag)
    return tuple(flags)
