"""One field of a debug node, found without parsing the node."""

from linkplan.ir.names import STRING
from linkplan.regexes import regex

_FIELD_VALUE = regex(rf" ?({STRING}|[^,)]*)")


def field(node: str, name: str) -> str:
    """The text of a debug node's field, or "" if it has none."""
    label = f"{name}:"
    at = node.find(label)
    if at >= 0 and (node.count("!DI") > 1 or "!{" in node):  # the field may be an inner node's
        from linkplan.ir.grammar.metadata import parse_node

        parsed = parse_node(node)
        return (parsed and parsed.field(name)) or ""
    while at >= 0:
        is_in_string = node.count('"', 0, at) % 2
        if node[at - 1] in "(, " and not is_in_string:
            value = _FIELD_VALUE.match(node, at + len(label))
            return value[1].rstrip() if value else ""
        at = node.find(label, at + 1)
    return ""
