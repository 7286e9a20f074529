"""The plan that a `linkplan postgres` command line stands for.

Each module of each query gets an `import` edge from the server's library. A what-if has all of them
a second time, with `-what-if` after their names, so one journal holds both answers.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from linkplan.api import PipelineStep
from linkplan.ir.attributes import attribute_list
from linkplan.ir.input_file import InputFile
from linkplan.ir.names import spell
from linkplan.ir.text.writer import module_text
from linkplan.plan.writing import literal
from linkplan.postgres.dumps import UNDO_IMPORT, Dump
from linkplan.postgres.installation import Installation
from linkplan.postgres.outcomes import InliningStatus

Document = dict[str, Any]

_TARGET_KEYS = ('"target-cpu"', '"target-features"', '"tune-cpu"')


class QueryModule(NamedTuple):
    """One module of a query. There are several if the server compiles some parts later."""

    query: int  # from 1
    content: Dump | str  # or the IR that stands in for a dump
    level: int = 3  # of the server's optimisation


@dataclass
class Scenario:
    """A server, as it is or as it might be, and the queries that it compiles."""

    installation: Installation
    library: Path
    modules: list[QueryModule] = field(default_factory=list)
    inlining: InliningStatus = "unknown"
    replaced: Mapping[str, Path] = field(default_factory=dict)  # by the paths from `library`
    edge_options: Mapping[str, object] = field(default_factory=dict)
    suffix: str = ""  # of its names in the plan

    def named_modules(self) -> dict[str, QueryModule]:
        return {_name(at) + self.suffix: module for at, module in enumerate(self.modules)}

    def optimization(self, level: int) -> PipelineStep:
        if level:
            return "postgres-optimize"
        inliner = {} if self.installation.inlines_unoptimized else {"inliner": False}
        return {"postgres-optimize": {"level": 0, **inliner}}


def plan_of(scenarios: Sequence[Scenario], required: Sequence[str] = ()) -> Document:
    """The plan. It expects that the last scenario imports the symbols in `required`."""
    plan: Document = {"version": 1, "name": "postgres", "libraries": {}, "modules": {}, "edges": []}
    for scenario in scenarios:
        library: Document = {"dir": literal(scenario.library)}
        if scenario.replaced:
            library["replace"] = {literal(k): literal(v) for k, v in scenario.replaced.items()}
        is_shared = library == plan["libraries"].get("server")
        source = "server" if is_shared else f"server{scenario.suffix}"
        plan["libraries"][source] = library
        for name, module in scenario.named_modules().items():
            entry = _content(name, name.removesuffix(scenario.suffix), module.content, plan)
            if scenario.inlining == "predicted":
                entry["pipeline"] = [scenario.optimization(module.level)]
            plan["modules"][name] = entry
            edge = {"kind": "import", "from": source, "to": name, "policy": "postgres"}
            plan["edges"].append({**edge, **scenario.edge_options})
    if required:
        audit = next(iter(scenarios[-1].named_modules()))
        plan["expect"] = [{"module": audit, "imported": [literal(name)]} for name in required]
    return plan


def declaring(symbols: Iterable[str]) -> str:
    """A stand-in for a query that is enough to learn what is imported."""
    return "".join(f"declare void {spell('@', symbol)}()\n" for symbol in symbols)


def calling(symbols: Iterable[str], like: InputFile, target: Sequence[str]) -> str:
    """A stand-in for a query that calls each function once, with a constant, as the server does."""
    record = "%struct.FunctionCallInfoBaseData"
    pointer = f"{record}*" if like.typed_pointers else "ptr"
    lines = [f'target datalayout = "{like.datalayout}"', f'target triple = "{like.triple}"']
    lines += [f"{record} = type opaque"] if like.typed_pointers else []
    for number, name in enumerate(spell("@", symbol) for symbol in symbols):
        lines += [
            f"declare i64 {name}({pointer})",
            f"define i64 @evalexpr_0_{number}() {' '.join(target)} {{",
            f"  %result = call i64 {name}({pointer} inttoptr (i64 4096 to {pointer}))",
            "  ret i64 %result",
            "}",
        ]
    return "\n".join(lines) + "\n"


def target_attributes(file: InputFile) -> list[str]:
    """The CPU attributes of its first external function. A local one may be for another CPU."""
    for symbol in file.symbols.values():
        if symbol.kind == "function" and not (symbol.is_declaration or symbol.is_local):
            attributes = attribute_list(file.attribute_groups, symbol.attributes)
            return [each for each in attributes if each.startswith(_TARGET_KEYS)]
    return []


def _name(position: int) -> str:
    return f"query-{position + 1}" if position else "query"


def _content(name: str, shared_name: str, content: Dump | str, plan: Document) -> Document:
    """A module's entry. Any import in the dump is undone, so that ours can give the reasons."""
    if isinstance(content, str):
        return {"ir": content}
    if not content.path:
        return {"ir": module_text(content.before_import())}
    if not content.imports:
        return {"file": literal(content.path)}
    dumped = f"{shared_name}-as-dumped"
    plan["modules"][dumped] = {"file": literal(content.path), "pipeline": list(UNDO_IMPORT)}
    plan["edges"].append({"from": dumped, "to": name})
    return {}
