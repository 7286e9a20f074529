"""Splices named pipelines into one another, and hands them to the scheduler."""

from graphlib import TopologicalSorter

from linkplan.diagnostics import LinkplanError
from linkplan.passes.properties import Contract
from linkplan.passes.registry import BUILTIN_PASSES
from linkplan.passes.schedule import DeclaredPass, PipelineEntry, Schedule
from linkplan.passes.scheduler import PassScheduler
from linkplan.plan.edges import cycles
from linkplan.plan.inputs import InputFinder
from linkplan.plan.nodes import YamlNode, chain, listing

_HOW_TO_INDENT = "indent a pass's options further than its name, and start each pass with `-`"


class Pipelines:
    """The `pipelines` and `passes` of one combination. Making it checks them all."""

    def __init__(self, plan: YamlNode, inputs: InputFinder) -> None:
        self._inputs = inputs
        self._findings = plan.findings
        self._passes = plan.entries("passes")
        self._written = plan.entries("pipelines")
        self._spliced: dict[str, list[PipelineEntry]] = {}  # each with those that it names
        self._schedules: dict[str, Schedule] = {}  # many modules may run one named pipeline
        for name in self._in_order_of_use():
            self._spliced[name] = self._entries(self._written[name], inside=name)
        declared = [self._declared(*entry) for entry in self._passes.items()]
        self._scheduler = PassScheduler(declared, self._suggest)
        plan.report(*self._scheduler.check_declared())
        for name, pipeline in self._written.items():
            own = [step for step in pipeline.as_list() if not self._pipeline_named(step, name)]
            entries = self._entries(pipeline.holding(own), name)
            pipeline.report(*self._scheduler.check_entries(entries))

    def schedule(self, pipeline: YamlNode) -> Schedule | None:
        name = self._pipeline_named(pipeline, "")
        if name in self._schedules:
            return self._schedules[name]
        try:
            schedule = self._scheduler.schedule(self._entries(pipeline))
        except LinkplanError as failed:
            pipeline.report(*failed.diagnostics)
            return None
        if name:
            self._schedules[name] = schedule
        return schedule

    def _suggest(self, name: str, passes: list[str]) -> str:
        return self._findings.suggest(name, [*self._written, *passes])

    def _in_order_of_use(self) -> list[str]:
        uses = {
            name: [used for step in node.as_list() if (used := self._pipeline_named(step, name))]
            for name, node in self._written.items()
        }
        found = [cycle[::-1] for cycle in cycles(uses)]
        for names in found:
            message = f"the pipeline `{names[0]}` includes itself: {chain(names)}"
            self._written[names[0]].label.error("cycle", message)
        return [] if found else list(TopologicalSorter(uses).static_order())

    def _pipeline_named(self, step: YamlNode, inside: str) -> str:
        """The pipeline that `step` names, or "".

        A pipeline may have a pass's name. Inside that pipeline, the name still means the pass.
        """
        name = step.value
        if isinstance(name, dict) and len(name) == 1:  # `{NAME: {}, when: ...}`, without its `when`
            name = next((key for key, options in name.items() if not options.value), None)
        if not isinstance(name, str) or name not in self._written:
            return ""
        is_pass = name in self._passes or name in BUILTIN_PASSES
        return "" if name == inside and is_pass else name

    def _entries(self, pipeline: YamlNode, inside: str = "") -> list[PipelineEntry]:
        entries: list[PipelineEntry] = []
        for step in pipeline.as_list():
            place = step.origin.place
            if name := self._pipeline_named(step, inside):
                entries += self._spliced.get(name, ())
                step.add_to_size(len(self._spliced.get(name, ())))
            elif isinstance(step.value, str):
                entries.append(PipelineEntry(step.value, None, place))
            elif step.damaged:
                continue
            elif len(step.value) > 1:
                passes = listing(step.value, "and")
                message = f"a pipeline's entry names one pass, and this has {passes}"
                step.error("invalid-value", message, help=_HOW_TO_INDENT)
            elif step.child("when"):
                advice = "write `{PASS: {}, when: ...}`"
                step.error("missing-key", "this `when` has no pass", help=advice)
            else:
                ((name, options),) = step.value.items()
                reported = len(self._findings.diagnostics)
                entry = PipelineEntry(name, self._options(name, options), place)
                if len(self._findings.diagnostics) == reported:
                    entries.append(entry)
        return entries

    def _options(self, name: str, node: YamlNode) -> object:
        if name == "opt" and node.child("flags"):
            flags = self._inputs.tool_flags(node)
            return {"pipeline": node.get("pipeline"), "flags": list(flags)}
        return self._plain(node)

    def _plain(self, node: YamlNode) -> object:
        """A pass's options as dicts, lists and scalars, with "@FILE" lists read."""
        if isinstance(node.value, dict):
            return {key: self._plain(child) for key, child in node.value.items()}
        is_list = isinstance(node.value, list)
        is_text = all(isinstance(item.value, str) for item in node.as_list())
        if is_text and (is_list or str(node.value).startswith("@")):
            return list(self._inputs.names(node))
        return [self._plain(item) for item in node.value] if is_list else node.value

    def _declared(self, name: str, node: YamlNode) -> DeclaredPass:
        run = node.child("run")
        contract = Contract(*map(node.texts, ("requires", "establishes", "preserves")))
        entries = self._entries(run) if run else []
        return DeclaredPass(name, tuple(entries), contract, node.label.origin.place)
