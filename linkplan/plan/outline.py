"""A plan's outline: its structure as JSON, with every scalar alike and nothing said twice.

    modules: {a: a.ll, b: b.ll, c: c.ll, d: {}}
    {"modules": {"#0": "text", "#1": "text", "#2": {}}}

jsonschema validates this, and so takes as long for 100,000 modules as for three. Where it objects
to "text", the schema wants a number, a switch or a certain word, and gets the real scalar too.
"""

from linkplan.plan.nodes import Node
from linkplan.plan.schema import known_keys

_TEXT = '"text"'


class Outline:
    def __init__(self, root: Node) -> None:
        # For each list and mapping, the index or key of what stands for each child, in order.
        self.places: dict[Node, list[int] | list[str]] = {}
        self._known_keys = known_keys()
        self.json = self._of(root)

    def _of(self, node: Node) -> str:
        if isinstance(node.value, dict):
            return self._of_mapping(node)
        if isinstance(node.value, list):
            indices: dict[str, int] = {}
            items = map(self._of, node.value)
            self.places[node] = [indices.setdefault(item, len(indices)) for item in items]
            return f"[{','.join(indices)}]"
        return "null" if node.value is None else _TEXT

    def _of_mapping(self, node: Node) -> str:
        places: list[str] = []
        numbers: dict[str, int] = {}
        entries = {}
        for key, child in node.value.items():
            part = self._of(child)
            if key not in self._known_keys:
                # The first stands only for itself, so that several entries never look like one.
                key = f"#{numbers.setdefault(part, len(numbers) + 1) if places else 0}"
            places.append(key)
            entries[key] = f'"{key}":{part}'
        self.places[node] = places
        return f"{{{','.join(entries.values())}}}"
