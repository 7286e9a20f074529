"""`$(name)` and `when`, for one combination of the matrix.

A variable's value is text or a list, and may itself name variables. A list stands only where the
whole scalar is `$(name)`; in another list it is spliced in. `$$(` is a literal `$(`.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace

from linkplan.diagnostics import Diagnostic, error
from linkplan.plan import limits
from linkplan.plan.nodes import Findings, Node
from linkplan.regexes import regex

NAME = r"[\w.-]+"
_REFERENCE = regex(rf"\$\$\(|\$\((?:({NAME})\))?")
_NOT_SUBSTITUTED = {"modules": "ir", "expect": "check"}

_Value = str | list[str]


class _UnusableError(Exception):
    """A reference has no value. The reason has been reported."""


def _excused(node: Node) -> Node:
    """`node`, marked so that no later check complains of it."""
    is_list = isinstance(node.value, list)
    return replace(
        node, value=list(map(_excused, node.value)) if is_list else node.value, damaged=True
    )


class Variables:
    def __init__(
        self, values: Mapping[str, Node], known: Collection[str], findings: Findings
    ) -> None:
        """`known` are the variables of all the combinations together."""
        self._values = values
        self._known = known
        self._findings = findings
        self._expanded: dict[str, _Value] = {}
        self._expanding: list[str] = []

    def text_of(self, name: str) -> str:
        value = self.substitute(self._values[name]).value if name in self._values else None
        return value if isinstance(value, str) else ""

    def satisfy(self, condition: Node) -> bool:
        """Whether each variable that a `when` or `exclude` names has one of its listed values."""
        return not condition.damaged and all(
            name in self._values
            and self.text_of(name) in (item.value for item in self.substitute(wanted).as_list())
            for name, wanted in condition.as_mapping().items()
        )

    def apply(self, plan: Node) -> Node:
        """`plan` with its variables substituted, and each `when` turned into true or false."""
        result = plan.holding({})
        for section, node in plan.value.items():
            if section in ("modules", "libraries") and node.value:
                result.value[section] = self._mapping(node, section)
            elif section in ("edges", "outputs", "expect") and isinstance(node.value, list):
                items = [self._conditional(item, section) for item in node.value]
                result.value[section] = node.holding(items)
            elif section not in ("vars", "matrix"):
                result.value[section] = self.substitute(node)
        return result

    def _conditional(self, item: Node, section: str) -> Node:
        condition = item.child("when")
        if condition is None:
            return self.substitute(item, _NOT_SUBSTITUTED.get(section))
        is_enabled, reported = self.satisfy(condition), len(self._findings.diagnostics)
        result = self.substitute(item, _NOT_SUBSTITUTED.get(section))
        if not is_enabled:  # its variables need only make sense where it applies
            del self._findings.diagnostics[reported:]
            for key in result.value.keys() & item.value.keys():
                if any("$(" in str(one.value) for one in item.each(key)):
                    result.value[key] = _excused(result.value[key])
        result.value["when"] = condition.holding(is_enabled)
        return result

    def substitute(self, node: Node, except_key: str | None = None) -> Node:
        if isinstance(node.value, dict):
            return self._mapping(node, except_key=except_key)
        if isinstance(node.value, list):
            items: list[Node] = []
            for item in node.value:
                new = self.substitute(item)
                is_spliced = isinstance(item.value, str) and isinstance(new.value, list)
                items += new.value if is_spliced else [new]
            return node.holding(items)
        if not isinstance(node.value, str) or "$(" not in node.value:
            return node
        try:
            value = self._expand(node)
        except _UnusableError:
            return node.refused()
        return node.holding(value if isinstance(value, str) else [node.holding(v) for v in value])

    def _mapping(self, node: Node, section: str = "", except_key: str | None = None) -> Node:
        """With a `section`, each entry is a module or library, and its errors are its own."""
        result = node.holding({})
        for written, child in node.value.items():
            key = self._key(written, child, result)
            if key is None:
                result.damaged = True
            elif section:
                with self._findings.about(key):
                    result.value[key] = self.substitute(child, _NOT_SUBSTITUTED.get(section))
            else:
                result.value[key] = child if key == except_key else self.substitute(child)
        return result

    def _key(self, written: str, child: Node, mapping: Node) -> str | None:
        key = self.substitute(child.label.holding(written)).value if "$(" in written else written
        if isinstance(key, list):
            self._findings.add(error("invalid-value", "a key cannot be a list"), child.label)
        elif key in mapping.value:
            message = f"the key `{key}` is given twice, once variables are substituted"
            self._findings.add(error("duplicate-key", message), child.label)
        else:
            return key if isinstance(key, str) else None
        return None

    def _expand(self, node: Node) -> _Value:
        whole = _REFERENCE.fullmatch(node.value)
        if whole and whole[1]:
            return self._value(whole[1], node)
        return _REFERENCE.sub(lambda found: self._replacement(found, node), node.value)

    def _replacement(self, found: re.Match[str], node: Node) -> str:
        if found[0] == "$$(":
            return "$("
        if not found[1]:
            message = "`$(` is not followed by a variable's name and `)`"
            advice = "a plan runs no shell: pass values in with --set; a literal `$(` is `$$(`"
            raise self._unusable(error("invalid-value", message, help=advice), node)
        value = self._value(found[1], node)
        if isinstance(value, list):
            message = f"`{found[1]}` is a list, and cannot be part of a text"
            raise self._unusable(error("invalid-value", message), node)
        return value

    def _value(self, name: str, use: Node) -> _Value:
        if name not in self._expanded:
            self._expanded[name] = self._expand_variable(name, use)
        value = self._expanded[name]
        texts = [value] if isinstance(value, str) else value
        self._findings.expand(len(texts), sum(map(len, texts)), use)
        return value

    def _expand_variable(self, name: str, use: Node) -> _Value:
        if name not in self._values:
            advice = self._findings.suggest(name, self._values) or "define it under `vars`"
            if name in self._known:
                advice = "only some values of the matrix set it: give it a default under `vars`"
            message = f"there is no variable `{name}`"
            raise self._unusable(error("undefined-variable", message, help=advice), use)
        if name in self._expanding:
            chain = " -> ".join([*self._expanding[self._expanding.index(name) :], name])
            raise self._unusable(error("cycle", f"`{name}` is defined by itself: {chain}"), use)
        if len(self._expanding) >= limits.VARIABLE_NESTING:
            message = f"variables are nested more than {limits.VARIABLE_NESTING} deep"
            self._findings.stop(error("limit-exceeded", message), use)
        definition = self._values[name]
        items = [] if definition.damaged else definition.as_list()
        self._expanding.append(name)
        try:
            values = [self._expand(item) for item in items]
        finally:
            self._expanding.pop()
        if definition.damaged:
            raise _UnusableError
        if isinstance(definition.value, str):
            return values[0]
        return [text for value in values for text in ([value] if isinstance(value, str) else value)]

    def _unusable(self, diagnostic: Diagnostic, node: Node) -> _UnusableError:
        self._findings.add(diagnostic, node)
        return _UnusableError()
