"""Runs a plan. `_Execution.run` is the whole story, as a list of steps."""

from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from linkplan.diagnostics import LinkplanError
from linkplan.ir.writer import module_text
from linkplan.journal.record import Journal, OutputRecord, Run
from linkplan.plan.model import DEFAULT_OUTPUT_FOLDER, Compile, CompileCommands, Plan, PlanFile
from linkplan.run.builder import Builder
from linkplan.run.cache import Cache
from linkplan.run.compiling import Request, compile_all
from linkplan.run.delivery import Target, check_targets
from linkplan.run.depfile import depfile_text
from linkplan.run.expectations import judge
from linkplan.run.graph import Graph, Member, label_suffix, newest_inputs, source_names
from linkplan.run.inputs import Inputs, shown
from linkplan.run.options import STANDARD_STREAM, Direct, RunOptions
from linkplan.run.outputs import Outputs, Product, sectioned
from linkplan.run.pool import Pool
from linkplan.run.reports import Reports
from linkplan.run.staging import Staging
from linkplan.run.steps import Steps
from linkplan.run.tools import Tools
from linkplan.run.verdict import outline, placed, recorded, report


def execute(plan_file: PlanFile, options: RunOptions, direct: Direct | None = None) -> Journal:
    """A failed link or expectation is in the journal, and then only reports are written.

    Raises what stops the run as a whole, such as a missing tool or a full disk.
    """
    with ExitStack() as stack:
        pool = Pool(options.jobs, options.progress)
        if options.scheduler and not options.dry_run:
            from linkplan.run.cluster import cluster_executor

            pool = replace(pool, cluster=stack.enter_context(cluster_executor(options.scheduler)))
        return _Execution(plan_file, options, direct, pool).run()


def examine(plan_file: PlanFile, options: RunOptions, module: str = "") -> Journal:
    """Builds `module` and what it needs, or else every module. It writes only to the cache."""
    plans = tuple(_narrowed(plan, module) for plan in plan_file.plans)
    return execute(replace(plan_file, plans=plans), replace(options, reports=(), depfile=None))


def output_folder(plan_file: PlanFile, options: RunOptions) -> Path:
    return options.out_dir or Path(DEFAULT_OUTPUT_FOLDER, plan_file.name)


class _Execution:
    def __init__(
        self, plan_file: PlanFile, options: RunOptions, direct: Direct | None, pool: Pool
    ) -> None:
        self._file, self._plans, self._options = plan_file, plan_file.plans, options
        self._direct, self._pool = direct, pool
        self._folder = output_folder(plan_file, options)
        self._store = store = Cache(options.cache_dir, read_only=options.dry_run)
        self._steps = steps = Steps(store, (plan_file.name, plan_file.files_read[:1]))
        self._tools = Tools(allowed=options.tools, needs_digests=store.enabled)
        self._inputs = Inputs(direct, needs_digests=store.enabled, verify_each=options.verify_each)
        self._builder = Builder(self._inputs, store, steps, pool, verify_each=options.verify_each)
        self._outputs = Outputs(store, steps, pool, direct.standard_output if direct else None)
        self._reports = Reports(plan_file, self._folder, options.reports)

    def run(self) -> Journal:
        journal = Journal(self._file.name, self._file.description)
        self._tools.require(self._plans)
        self._compile()
        graph = Graph(self._inputs, self._tools, verify_each=self._options.verify_each)
        members = [graph.add(plan) for plan in self._plans]
        self._inputs.release()
        self._check_targets()
        self._tools.require_new_enough(self._plans, map(newest_inputs, members))
        self._builder.recall(list(graph.nodes.values()))
        products = [self._products(*each) for each in zip(self._plans, members, strict=True)]
        self._builder.settle()
        journal.steps = self._steps.ordered()
        combinations = list(zip(self._plans, members, products, strict=True))
        if self._options.dry_run:
            journal.runs = [_foreseen(plan, own) for plan, own, _ in combinations]
            return journal
        try:
            self._builder.build_missed()
            journal.steps = self._steps.ordered()
            journal.runs = [recorded(plan, own) for plan, own, _ in combinations]
            with Staging() as staging:
                self._produce(journal, combinations, staging)
                self._reports.stage(journal, staging)
                self._check_targets()  # linking may have found more inputs
                staging.commit()
            self._steps.save()
        finally:
            self._store.close()
        return journal

    def _compile(self) -> None:
        labels: dict[Request, str] = {}
        for plan in self._plans:
            for name, module in plan.modules.items():
                if isinstance(module.content, Compile | CompileCommands):
                    with suppress(LinkplanError):  # the module fails with it, once it is gathered
                        toolchain = self._tools.toolchain(plan)
                        for request in self._inputs.requests(module.content, plan, toolchain):
                            source = shown(Path(request.job.folder, request.job.source), plan)
                            label = f"compile {source} for {name}{label_suffix(plan)}"
                            labels.setdefault(request, label)
        dry_run = self._options.dry_run
        compiled = compile_all(labels, self._store, self._steps, self._pool, dry_run=dry_run)
        self._inputs.compiled = compiled

    def _prerequisites(self) -> list[Path]:
        read = [*self._file.files_read, *self._reports.templates, *self._inputs.paths]
        return list(dict.fromkeys(read))

    def _check_targets(self) -> None:
        within = None if self._direct else self._folder
        targets = [
            Target(self._folder / output.file, output.origin, within)
            for plan in self._plans
            for output in plan.outputs
            if not (self._direct and output.file == STANDARD_STREAM)
        ]
        targets += self._reports.targets
        targets += [Target(self._options.depfile)] if self._options.depfile else []
        check_targets(targets, self._prerequisites())

    def _products(self, plan: Plan, members: dict[str, Member]) -> list[Product]:
        for expectation in plan.expectations:
            if expectation.kind == "check":
                members[expectation.module].node.is_wanted = True
        products = [
            Product(
                output,
                members[output.module].node,
                self._folder / output.file,
                self._tools.digest_for(output, plan),
            )
            for output in plan.outputs
        ]
        for product in products:
            self._outputs.look_up(product)
        return products

    def _produce(
        self,
        journal: Journal,
        combinations: list[tuple[Plan, dict[str, Member], list[Product]]],
        staging: Staging,
    ) -> None:
        """Judges the expectations, and stages the outputs if every combination has succeeded."""
        has_linked = journal.succeeded
        ready = [
            (plan, run, product)
            for (plan, _, products), run in zip(combinations, journal.runs, strict=True)
            for product in products
            if has_linked and run.modules[product.output.module].status == "built"
        ]
        products = [product for _, _, product in ready]
        self._outputs.generate(products)
        for plan, run, product in ready:
            for found in product.made.diagnostics if product.made else ():
                report(run, plan, placed(found, product.output.origin, product.output.module))
        for (plan, members, _), run in zip(combinations, journal.runs, strict=True):
            text_of = cache(partial(_text_of, members))
            run.expectations = [judge(claim, run, text_of) for claim in plan.expectations]
        if not journal.succeeded:
            return
        written = []
        for position, (_, run, product) in enumerate(ready):
            self._pool.progress("writing", position, len(ready))
            if (size := self._outputs.stage(product, staging)) is not None:
                output = product.output
                run.outputs.append(OutputRecord(output.module, output.file.as_posix(), size))
                written.append(product.target)
        if depfile := self._options.depfile:
            # Ninja refuses a target that its build statement lacks, so reports are a last resort.
            reports = [target.path for target in self._reports.targets]
            watched = self._watched([depfile, *written, *reports])
            staging.add(depfile, [depfile_text(written or reports or [depfile], watched)])

    def _watched(self, written: list[Path]) -> list[Path]:
        """The files read, and the folders where a new one would be, unless runs write there."""
        changed = {path.resolve().parent for path in written}
        folders = dict.fromkeys([*self._file.folders_searched, *self._inputs.folders])
        return self._prerequisites() + [each for each in folders if each.resolve() not in changed]


def _text_of(members: dict[str, Member], name: str) -> str:
    return module_text(sectioned(members[name].node.held(), name).module)


def _foreseen(plan: Plan, members: dict[str, Member]) -> Run:
    """For a dry run: only what reading the inputs has reported."""
    run = outline(plan)
    for diagnostic in plan.warnings:
        report(run, plan, diagnostic)
    for name, member in members.items():
        for found in member.diagnostics:
            report(run, plan, placed(found, plan.modules[name].origin, name))
    return run


def _narrowed(plan: Plan, module: str) -> Plan:
    plan = replace(plan, outputs=(), reports=(), expectations=())
    if module not in plan.modules or plan.context == "shared":
        return plan
    sources, needed, waiting = source_names(plan), {module}, [module]
    while waiting:
        fresh = set(sources[waiting.pop()]) - needed
        needed |= fresh
        waiting += fresh
    modules = {name: each for name, each in plan.modules.items() if name in needed}
    edges = tuple(edge for edge in plan.edges if edge.destination in needed)
    return replace(plan, modules=modules, edges=edges)
