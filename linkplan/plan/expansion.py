"""Expands `include`, `for-each`, variables and `when`, for one run of the matrix.

    include: [common.yaml]                  # which has `modules: {app: main.ll}`
    for-each:
      - in: {bits: [32, 64]}
        modules: {m$(bits): m$(bits).ll}

becomes

    modules: {app: main.ll, m32: m32.ll, m64: m64.ll}

The plan itself, an included file and the body of a loop are all blocks. A block and the files that
it includes share their variables; each iteration of a loop adds some of its own. The other keys of
a block are sections. Those that are mappings are merged by name and those that are lists are
joined, so a new section needs nothing here, only its place in the schema.
"""

import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path

from linkplan.diagnostics import LinkplanError
from linkplan.globs import is_file
from linkplan.host import relative_path
from linkplan.journal.record import combination_text
from linkplan.plan import limits
from linkplan.plan.document import parse_document, read_text
from linkplan.plan.inputs import InputFinder, text_from
from linkplan.plan.matrix import (
    Axis,
    AxisChoice,
    Settings,
    definitions,
    names_set_by,
    read_axis,
    setters,
)
from linkplan.plan.model import GENERATED_FOLDER
from linkplan.plan.nodes import YamlNode, YamlSource, chain, where
from linkplan.plan.schema import INCLUDED_FILE, Validator, conform
from linkplan.plan.variables import Variables, check_names
from linkplan.plan.writing import literal

_NOT_SECTIONS = ("include", "vars", "matrix", "in", "exclude", "when")
_NOT_INHERITED = ("version", "description")  # an included file may have its own
_NAME_KEYS = ("from", "to", "module")  # where an entry names a module or library
_VALUES_PER_ITERATION = 10  # what each adds to the plan's size, even if it is empty or excluded


@dataclass
class _Scope:
    """A block and the files that it includes, directly or not."""

    variables: Variables  # all but those that the included files declare
    blocks: list[YamlNode] = field(default_factory=list)  # each after those that it includes
    files: dict[Path, YamlNode] = field(default_factory=dict)
    includes: dict[YamlNode, set[YamlNode]] = field(default_factory=dict)  # directly or not
    declared: dict[str, YamlNode] = field(default_factory=dict)  # the `vars` of the included files


class Expander:
    """Reads each included file once, however many runs and loops use it."""

    def __init__(
        self,
        plan: YamlNode,
        path: Path,
        validator: Validator,
        settings: Settings,
        inputs: InputFinder,
    ) -> None:
        self._plan, self._path = plan, path
        self._validator, self._settings, self._inputs = validator, settings, inputs
        self._findings = plan.findings
        self.included: dict[Path, YamlNode] = {}
        self._result = plan.holding({})
        # Whether a condition or an error kept a block out of this run, and its modules with it.
        self._has_skipped_block = self._has_broken_block = False

    def declared_variables(self, unknown: Collection[str]) -> dict[str, YamlNode]:
        """The `vars` that the matrix can use, while the variables in `unknown` have no value yet.

        A file whose path needs one of those is passed over for now.
        """
        own = self._plan.entries("vars")
        usable = self._settings.applied_to({k: v for k, v in own.items() if k not in unknown})
        scope = _Scope(Variables().within(usable))
        self._gather(self._plan, scope, (self._path,), unknown)
        return self._included_variables(scope, own) | own

    def expand(self, axis_variables: Variables) -> YamlNode:
        """The plan of one run. Each `when` that is left in it is true or false."""
        self._result = self._plan.holding({})
        self._has_skipped_block = self._has_broken_block = False
        variables = axis_variables.with_defaults(self._own_variables(self._plan))
        self._add_block(self._plan, variables, (self._path,))
        self._excuse_missing_names()
        self._result.damaged |= self._has_broken_block
        return self._result

    def _own_variables(self, block: YamlNode) -> dict[str, YamlNode]:
        declared = block.entries("vars")
        check_names(declared)
        return self._settings.applied_to(declared)

    def _add_block(self, block: YamlNode, variables: Variables, inside: tuple[Path, ...]) -> None:
        """`inside` are the files that led to this block, starting with the plan."""
        scope = _Scope(variables)
        self._gather(block, scope, inside)
        defaults = self._included_variables(scope, variables.definitions)
        variables = variables.with_defaults(self._settings.applied_to(defaults))
        if block is self._plan and any(map(_may_generate, scope.blocks)):
            variables = self._with_generated_folder(variables)
        paths = {node: (*inside, path) for path, node in scope.files.items()}
        for part in scope.blocks:
            self._has_broken_block |= part is not self._plan and part.damaged
            for key, node in part.as_mapping().items():
                if key == "for-each":
                    self._has_broken_block |= node.damaged
                    for loop in node.as_list():
                        self._add_loop(loop, variables, paths.get(part, inside))
                elif key not in _NOT_SECTIONS and (part is self._plan or key not in _NOT_INHERITED):
                    self._add_section(key, variables.section(key, node))

    def _with_generated_folder(self, variables: Variables) -> Variables:
        if "generated" in variables.definitions and (section := self._plan.child("generated")):
            message = "no path can name these files, since the plan has a variable `generated`"
            advice = "rename the variable, and `$(generated)` is the folder of these files"
            section.label.warn("no-effect", message, help=advice)
        return variables.with_defaults({"generated": self._plan.holding(literal(GENERATED_FOLDER))})

    def _gather(
        self,
        block: YamlNode,
        scope: _Scope,
        inside: tuple[Path, ...],
        unknown: Collection[str] = (),
    ) -> None:
        """Adds `block` to `scope`, after the files that it includes. Each file is added once."""
        scope.includes[block] = set()
        for item, path in self._included_paths(block, scope, unknown):
            self._check_include(item, path, inside)
            if path not in scope.files:
                scope.files[path] = file = self._read(path, item)
                scope.declared = file.entries("vars") | scope.declared
                self._gather(file, scope, (*inside, path), unknown)
            scope.includes[block] |= {scope.files[path], *scope.includes[scope.files[path]]}
        scope.blocks.append(block)

    def _included_paths(
        self, block: YamlNode, scope: _Scope, unknown: Collection[str]
    ) -> Iterator[tuple[YamlNode, Path]]:
        """Each item of `include` with each of its files. It may use earlier files' variables."""
        items = block.each("include")
        exclusions = [item for item in items if item.value.startswith("!")]
        for written in items:
            if written in exclusions:
                exclusions.remove(written)  # it leaves out only what is listed before it
                continue
            self._has_skipped_block |= "$(" in written.value
            declared = {name: node for name, node in scope.declared.items() if name not in unknown}
            variables = scope.variables.with_defaults(self._settings.applied_to(declared))
            with self._findings.ignored() if unknown else nullcontext():
                item = variables.substitute(written)
                globs = variables.substitute(written.holding(exclusions))
            if item.value == [] or (item.damaged and unknown):
                continue
            paths = self._inputs.files(item)
            if not (paths and all(map(is_file, paths))):
                self._findings.stop()  # each name that the file declares would be another error
            matchers = [self._inputs.matcher(glob.value[1:], ()) for glob in globs.as_list()]
            kept = (path for path in paths if not any(matches(path) for matches in matchers))
            yield from ((written, path.resolve()) for path in kept)

    def _check_include(self, item: YamlNode, path: Path, inside: tuple[Path, ...]) -> None:
        if path in inside:
            names = [self._inputs.relative(one) for one in (*inside[inside.index(path) :], path)]
            item.fatal("cycle", f"`{names[0]}` includes itself: {chain(names)}")
        if len(inside) > limits.NESTING:
            item.fatal("limit-exceeded", f"includes are nested more than {limits.NESTING} deep")

    def _read(self, path: Path, item: YamlNode) -> YamlNode:
        notes = (f"included from {item.source.file}:{item.line}", *item.source.notes)
        if path not in self.included:
            shown = self._shown(path)
            try:
                text = read_text(path, shown)
            except LinkplanError as failed:
                item.report(failed.diagnostics[0]._replace(notes=(shown,), place=None))
                self._findings.stop()
            item.add_to_size(0, len(text))
            written = parse_document(text, self._findings, shown, notes)
            self.included[path] = conform(
                written, self._validator, INCLUDED_FILE, is_expanded=False
            )
        file = self.included[path]
        return _copied(file, file.source._replace(notes=notes))

    def _shown(self, path: Path) -> str:
        """What messages call an included file: a path from the current folder, as for the plan."""
        beside = os.path.normpath(
            Path(self._findings.file).parent / relative_path(path, self._inputs.folder)
        )
        return beside if os.path.realpath(beside) == str(path) else text_from(path)

    def _included_variables(
        self, scope: _Scope, overridden: Collection[str]
    ) -> dict[str, YamlNode]:
        """A file's variable wins over that of a file that it includes. Any other pair clashes."""
        declared: dict[str, YamlNode] = {}
        owners: dict[str, YamlNode] = {}
        for file in reversed(scope.blocks[:-1]):
            check_names(file.entries("vars"))
            for name, node in file.entries("vars").items():
                owner = owners.setdefault(name, file)
                declared.setdefault(name, node)
                if not (owner is file or file in scope.includes[owner] or name in overridden):
                    advice = "give it a value in the file that includes both"
                    _report_duplicate(f"the variable `{name}`", node, declared[name], advice)
        return declared

    def _add_loop(self, loop: YamlNode, outside: Variables, inside: tuple[Path, ...]) -> None:
        own = self._own_variables(loop)
        outside = outside.within(own)
        axes, condition = loop.entries("in"), loop.child("when")
        # A condition on outer variables comes first, since the loop's files may not exist then.
        if condition and outside.rule_out(condition, names_set_by(axes)):
            self._has_skipped_block = True
            return
        body = loop.without("in")
        for variables in self._iterations(axes, outside):
            is_excluded = variables.satisfy_any(loop.each("exclude"))
            if is_excluded or (condition and not variables.satisfy(condition)):
                self._has_skipped_block = True
                continue
            values = combination_text({axis: variables.text_of(axis) for axis in axes})
            notes = (f"with {values}",) * bool(axes) + loop.source.notes
            source = loop.source._replace(notes=notes)
            self._add_block(_copied(body, source), variables, inside)

    def _iterations(self, axes: Mapping[str, YamlNode], outside: Variables) -> list[Variables]:
        """The variables of each iteration of a loop.

        An axis may use the axes before it. It is then read again for each of their combinations.
        """
        iterations: list[tuple[dict[str, AxisChoice], Variables]] = [({}, outside)]
        read: list[Axis] = []
        for name, node in axes.items():
            has_variables = "$(" in str(node.plain())
            longer = []
            for number, (chosen, variables) in enumerate(iterations):
                if number == 0 or has_variables:
                    read.append(read_axis(name, node, variables, self._inputs))
                node.add_to_size(len(read[-1].choices) * (_VALUES_PER_ITERATION + len(chosen)))
                longer += [chosen | {name: choice} for choice in read[-1].choices]
            set_by = setters(read)
            possible = dict.fromkeys(set_by) | {axis.name: axis.spelled_out for axis in read}
            iterations = [
                (one, outside.within(definitions(one, set_by), possible)) for one in longer
            ]
        self._has_broken_block |= any(axis.is_broken for axis in read)
        self._has_skipped_block |= any(axis.spelled_out is None for axis in read)
        return [variables for _, variables in iterations]

    def _add_section(self, key: str, node: YamlNode) -> None:
        self._has_broken_block |= node.value is None and key in ("modules", "libraries")
        merged = self._result.child(key)
        if merged is None or merged.value is None:
            is_collection = isinstance(node.value, dict | list)
            self._result.value[key] = node.holding(node.value.copy()) if is_collection else node
            return
        merged.damaged |= node.damaged
        if isinstance(merged.value, list):
            merged.value += node.as_list()
            return
        for name, entry in node.as_mapping().items():
            first = merged.value.setdefault(name, entry)
            if first is entry:
                continue
            is_repeated = first.origin.place == entry.origin.place
            # A file that a loop includes may bring the same pipeline each time.
            if is_repeated and key in ("pipelines", "passes") and first.plain() == entry.plain():
                continue
            advice = "put the loop's variables in its name" if is_repeated else "rename one"
            _report_duplicate(f"`{name}` of `{key}`", first, entry, advice)

    def _excuse_missing_names(self) -> None:
        """An unknown name is no error if a block that was not expanded may have declared it."""
        if not (self._has_broken_block or self._has_skipped_block):
            return
        for section in ("edges", "outputs", "expect"):
            for entry in self._result.each(section):
                if self._has_broken_block or not entry.get("when", True):
                    for key in entry.as_mapping().keys() & _NAME_KEYS:
                        entry.value[key] = entry.value[key].excused()


def _may_generate(block: YamlNode) -> bool:
    """Whether it has a `generated` section. The files that its loops include are not read yet."""
    loops = block.each("for-each")
    return bool(block.child("generated")) or any(
        loop.child("include") or _may_generate(loop) for loop in loops
    )


def _report_duplicate(what: str, first: YamlNode, second: YamlNode, advice: str) -> None:
    notes = [f"first {where(first.label.origin, second.label.origin)}"]
    second.label.error("duplicate-name", f"{what} is given twice", notes=notes, help=advice)


def _copied(node: YamlNode, source: YamlSource) -> YamlNode:
    """A deep copy that says that it comes from `source`. It counts towards the plan's limits."""
    value = node.value
    node.add_to_size(1, len(value) if isinstance(value, str) else 0)
    if isinstance(value, dict):
        value = {key: _copied(child, source) for key, child in value.items()}
    elif isinstance(value, list):
        value = [_copied(item, source) for item in value]
    key = node.key and _copied(node.key, source)
    return YamlNode(value, source, node.line, node.column, key, node.style, node.damaged)
