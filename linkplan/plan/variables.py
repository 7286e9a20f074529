"""`$(name)` and `when`, for one run of the matrix or one iteration of a loop.

A variable's value is text or a list, and may itself name variables. Those are looked up where the
value is used, so `flags: [-m$(bits)]` under `vars` works inside a loop over `bits`. A list stands
only where the whole scalar is `$(name)`; in another list it is spliced in. `$$(` is a literal `$(`.
"""

import re
from collections import ChainMap
from collections.abc import Collection, Iterable, Mapping

from linkplan.diagnostics import Diagnostic, error
from linkplan.plan import limits
from linkplan.plan.nodes import YamlNode, listing
from linkplan.plan.writing import NOT_SUBSTITUTED
from linkplan.regexes import regex

_NAME = r"[\w.-]+"
_REFERENCE = regex(rf"\$\$\(|\$\((?:({_NAME})\))?")
_PIPELINE_KEYS = {"modules": "pipeline", "passes": "run"}
_HOW_TO_DEFINE = "define it under `vars`; a loop's variables exist only inside its block"

VariableValue = YamlNode | Diagnostic  # a variable's value, or the error that using it is
# The variables that any value of an axis sets. For an axis that the plan spells out, its values.
Possible = Mapping[str, Collection[str] | None]
_Value = str | list[str]


class _UnusableError(Exception):
    """A reference has no value. The reason has been reported."""


def _unusable(code: str, message: str, use: YamlNode, advice: str = "") -> _UnusableError:
    use.error(code, message, help=advice)
    return _UnusableError()


def check_names(variables: Mapping[str, YamlNode]) -> None:
    for name, node in variables.items():
        if not re.fullmatch(_NAME, name):
            advice = "use letters, digits, `_`, `-` and `.`"
            message = f"`{node.label.value if node.key else name}` cannot name a variable"
            node.label.error("invalid-value", message, help=advice)


class Variables:
    """The variables in one scope. It never changes, so each value is expanded only once."""

    def __init__(self) -> None:
        self.definitions: ChainMap[str, VariableValue] = ChainMap()
        self._possible: ChainMap[str, Collection[str] | None] = ChainMap()
        self._expanded: dict[str, _Value] = {}
        self._expanding: list[str] = []

    def within(
        self, values: Mapping[str, VariableValue], possible: Possible | None = None
    ) -> "Variables":
        """These variables and `values`, which hide any of the same name."""
        inner = Variables()
        inner.definitions = self.definitions.new_child(dict(values))
        inner._possible = self._possible.new_child({**dict.fromkeys(values), **(possible or {})})
        return inner

    def with_defaults(self, values: Mapping[str, VariableValue]) -> "Variables":
        """These variables and `values`, which count only for names that have no value yet."""
        if not values:
            return self
        outer = Variables()
        outer.definitions = ChainMap(*self.definitions.maps, dict(values))
        outer._possible = self._possible
        return outer

    def text_of(self, name: str) -> str:
        """The value of a variable. It is empty for a list, and for a variable with an error."""
        node = self.definitions.get(name)
        value = self.substitute(node).value if isinstance(node, YamlNode) else None
        return value if isinstance(value, str) else ""

    def is_list(self, node: YamlNode) -> bool:
        """Whether `node` is a list, or names a variable that is one."""
        seen: set[str] = set()
        value: VariableValue | None = node
        while isinstance(value, YamlNode) and isinstance(value.value, str):
            whole = _REFERENCE.fullmatch(value.value)
            if not whole or whole[1] in seen:
                return False
            seen.add(whole[1])
            value = self.definitions.get(whole[1])
        return isinstance(value, YamlNode) and isinstance(value.value, list)

    def satisfy(self, condition: YamlNode) -> bool:
        """Whether each variable that a `when` or `exclude` names has one of its listed values."""
        # There is no short cut, so that every misspelling is reported.
        verdicts = [self._has(name, wanted) for name, wanted in condition.as_mapping().items()]
        return all(verdicts) and not condition.damaged

    def satisfy_any(self, conditions: Iterable[YamlNode]) -> bool:
        verdicts = list(map(self.satisfy, conditions))
        return any(verdicts)

    def rule_out(self, condition: YamlNode, undecided: Iterable[str]) -> bool:
        """Whether `condition` is false, whatever values the `undecided` variables will get."""
        probe = self.within(dict.fromkeys(undecided, error("undefined-variable", "")))
        diagnostics = condition.findings.diagnostics
        for name, wanted in condition.as_mapping().items():
            reported = len(diagnostics)
            holds = probe._has(name, wanted)
            if condition.findings.has_error_after(reported):
                del diagnostics[reported:]  # `satisfy` will tell whether the error is real
            elif not holds:
                return True
        return False

    def _has(self, name: str, wanted: YamlNode) -> bool:
        """Reports a misspelled name or value, with which the condition would just never hold."""
        definition = self.definitions.get(name)
        if isinstance(definition, Diagnostic):
            wanted.label.report(definition)
        elif definition is None and name not in self._possible:
            message = f"there is no variable or matrix axis `{name}`"
            advice = wanted.findings.suggest(name, {**self.definitions, **self._possible})
            wanted.label.error("undefined-variable", message, help=advice or _HOW_TO_DEFINE)
        if listed := self._possible.get(name):
            for value in wanted.as_list():
                if value.value not in listed and "$(" not in value.value:
                    message = f"the axis `{name}` is never `{value.value}`"
                    value.warn("unknown-axis-value", message, help=f"it is {listing(listed)}")
        return definition is not None and self.text_of(name) in (
            item.value for item in self.substitute(wanted).as_list()
        )

    def section(self, name: str, node: YamlNode) -> YamlNode:
        """A top-level key's value with its variables substituted, and each `when` decided."""
        if isinstance(node.value, dict):
            return self._mapping(node, name)
        if isinstance(node.value, list):
            return node.holding([self._list_entry(item, name) for item in node.value])
        return self.substitute(node)

    def _list_entry(self, entry: YamlNode, section: str) -> YamlNode:
        """Its `when` becomes true or false. A disabled entry is kept, to tell what is unused."""
        condition, except_key = entry.child("when"), NOT_SUBSTITUTED.get(section)
        if condition is None:
            return self.substitute(entry, except_key)
        if is_enabled := self.satisfy(condition):
            result = self.substitute(entry, except_key)
        else:
            with entry.findings.ignored():  # its variables need only make sense where it applies
                result = self.substitute(entry, except_key)
            for key in result.value.keys() & entry.value.keys():
                if any("$(" in one.value for one in entry.each(key) if isinstance(one.value, str)):
                    result.value[key] = result.value[key].excused()
        result.value["when"] = condition.holding(is_enabled)
        return result

    def _named_entry(self, name: str, entry: YamlNode, section: str) -> YamlNode:
        if section == "pipelines":
            entry = self._enabled_steps(entry)
        elif (key := _PIPELINE_KEYS.get(section)) and (pipeline := entry.child(key)):
            entry = entry.holding(entry.value | {key: self._enabled_steps(pipeline)})
        with entry.findings.about(name if section in ("modules", "libraries") else ""):
            return self.substitute(entry, NOT_SUBSTITUTED.get(section))

    def _enabled_steps(self, pipeline: YamlNode) -> YamlNode:
        """The entries of `pipeline` whose `when` holds. They lose that key."""
        if not isinstance(pipeline.value, list):
            return pipeline
        steps = []
        for step in pipeline.value:
            condition = step.child("when")
            if condition is None or len(step.value) == 1:
                steps.append(step)
            elif self.satisfy(condition):
                steps.append(step.without("when"))
        return pipeline.holding(steps)

    def substitute(self, node: YamlNode, except_key: str | None = None) -> YamlNode:
        if isinstance(node.value, dict):
            return self._mapping(node, except_key=except_key)
        if isinstance(node.value, list):
            items: list[YamlNode] = []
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

    def _mapping(
        self, node: YamlNode, section: str = "", except_key: str | None = None
    ) -> YamlNode:
        """With a `section`, each entry is one of that section's, such as a module."""
        result = node.holding({})
        for written, child in node.value.items():
            key = self._key(written, child, result)
            if key is None:
                result.damaged = True
            elif section:
                result.value[key] = self._named_entry(key, child, section)
            else:
                result.value[key] = child if key == except_key else self.substitute(child)
        return result

    def _key(self, written: str, child: YamlNode, mapping: YamlNode) -> str | None:
        key = self.substitute(child.label.holding(written)).value if "$(" in written else written
        if isinstance(key, list):
            child.label.error("invalid-value", "a key cannot be a list")
        elif key in mapping.value:
            message = f"the key `{key}` is given twice, once variables are substituted"
            child.label.error("duplicate-key", message)
        else:
            return key if isinstance(key, str) else None
        return None

    def _expand(self, node: YamlNode) -> _Value:
        whole = _REFERENCE.fullmatch(node.value)
        if whole and whole[1]:
            return self._value(whole[1], node)
        return _REFERENCE.sub(lambda found: self._replacement(found, node), node.value)

    def _replacement(self, found: re.Match[str], node: YamlNode) -> str:
        if found[0] == "$$(":
            return "$("
        if not found[1]:
            message = "`$(` is not followed by a variable's name and `)`"
            advice = "a plan runs no shell: pass values in with --set; a literal `$(` is `$$(`"
            raise _unusable("invalid-value", message, node, advice)
        value = self._value(found[1], node)
        if isinstance(value, list):
            message = f"`{found[1]}` is a list, and cannot be part of a text"
            raise _unusable("invalid-value", message, node)
        return value

    def _value(self, name: str, use: YamlNode) -> _Value:
        if name not in self._expanded:
            self._expanded[name] = self._expand_variable(name, use)
        value = self._expanded[name]
        texts = [value] if isinstance(value, str) else value
        use.add_to_size(len(texts), sum(map(len, texts)))
        return value

    def _expand_variable(self, name: str, use: YamlNode) -> _Value:
        if name not in self.definitions:
            advice = use.findings.suggest(name, self.definitions) or _HOW_TO_DEFINE
            if name in self._possible:
                advice = "only some values of an axis set it: give it a default under `vars`"
            raise _unusable("undefined-variable", f"there is no variable `{name}`", use, advice)
        if name in self._expanding:
            chain = " -> ".join([*self._expanding[self._expanding.index(name) :], name])
            raise _unusable("cycle", f"`{name}` is defined by itself: {chain}", use)
        if len(self._expanding) >= limits.VARIABLE_NESTING:
            message = f"variables are nested more than {limits.VARIABLE_NESTING} deep"
            use.fatal("limit-exceeded", message)
        definition = self.definitions[name]
        if isinstance(definition, Diagnostic):
            raise _unusable(definition.code, definition.message, use, definition.help)
        if definition.damaged:
            raise _UnusableError
        self._expanding.append(name)
        try:
            values = [self._expand(item) for item in definition.as_list()]
        finally:
            self._expanding.pop()
        if isinstance(definition.value, str):
            return values[0]
        return [text for value in values for text in ([value] if isinstance(value, str) else value)]
