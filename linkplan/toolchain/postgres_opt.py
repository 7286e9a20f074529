"""`opt`, set up as the server's `llvm_optimize_module` sets up LLVM.

For a query that is worth optimising, the server runs -O3 with an inlining threshold of 512. For one
that is only worth inlining, it runs `mem2reg` and the inliner, with LLVM's default threshold. It
gives LLVM no target machine. So LLVM cannot compare two functions' features, and inlines only where
their targets are spelled alike.
"""

from pathlib import Path
from typing import Any, NamedTuple

from linkplan.toolchain.opt_and_llc import IrText
from linkplan.toolchain.process import Produced, Tool, scratch_folder
from linkplan.toolchain.tools import Toolchain

# Until LLVM 17 the server uses the legacy pass manager, whose -O3 `opt` has only until LLVM 14.
_LAST_WITH_LEGACY_PIPELINE = 14
APPROXIMATE_VERSIONS = (15, 16)

# Given only the first, `opt` would drop the usual limit for cold functions. The server keeps that.
_THRESHOLDS = ("-inline-threshold=512", "-inlinecold-threshold=45")
_NO_BONUS_IN_LOOPS = "-locally-hot-callsite-threshold=512"  # -O3 adds one, but not to the server's


class Remark(NamedTuple):
    """What LLVM's inliner said of one call."""

    caller: str
    callee: str
    inlined: bool
    cost: str  # these three are "" where LLVM does not give them
    threshold: str
    reason: str


class Pipeline(NamedTuple):
    level: int  # 0 or 3
    has_inliner: bool  # at level 0


def with_full_costs(
    remarks: list[Remark], ir: IrText, triple: str, pipeline: Pipeline, toolchain: Toolchain
) -> list[Remark]:
    """LLVM stops counting a call's cost at its threshold, unless `-inline-cost-full` is given.

    That flag can change a decision, since a cost may fall again. So it gets a run of its own.
    """
    _, counted = optimize_as_server(ir, triple, pipeline, toolchain, "-inline-cost-full")
    full = {each._replace(cost="", threshold=""): each for each in counted if not each.inlined}
    return [full.get(each._replace(cost="", threshold=""), each) for each in remarks]


def optimize_as_server(
    ir: IrText, triple: str, pipeline: Pipeline, toolchain: Toolchain, *flags: str
) -> tuple[Produced, list[Remark]]:
    """Returns the IR, which has lost its triple, and what the inliner said."""
    import yaml

    with scratch_folder() as folder:
        file = Path(folder, "remarks.yaml")
        common = ["-S", f"-pass-remarks-output={file}", "-pass-remarks-filter=^inline$", *flags]

        def run(opt: Tool, stdin: bytes) -> Produced:
            arguments = _arguments(triple, pipeline, opt.version)
            return opt.run([*arguments, *common, "-o", "-"], ir.name, stdin)

        produced = ir.run_by(ir.tools("opt", toolchain), run)
        written = file.read_text(encoding="utf-8", errors="replace")
    documents = yaml.load_all(written, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    return produced, [remark for each in documents if (remark := _remark(each))]


def _arguments(triple: str, pipeline: Pipeline, version: int) -> list[str]:
    """`opt` makes no target machine for an unknown architecture."""
    inliner = ["inline"] if pipeline.has_inliner else []
    if version <= _LAST_WITH_LEGACY_PIPELINE:
        passes = ["O3"] if pipeline.level else ["mem2reg", "always-inline", *inliner]
        arguments = ["-enable-new-pm=0", "-mtriple=unknown", *(f"-{name}" for name in passes)]
    else:
        passes = ["default<O3>"] if pipeline.level else ["default<O0>", "mem2reg", *inliner]
        # The new pass manager still asks the triple which functions libc has.
        arguments = [f"-passes={','.join(passes)}", f"-mtriple=unknown-{triple.partition('-')[2]}"]
        arguments += [_NO_BONUS_IN_LOOPS] if pipeline.level else []
    return [*arguments, *_THRESHOLDS] if pipeline.level else arguments


def _remark(document: dict[str, Any]) -> Remark | None:
    said = {key: value for part in document.get("Args", ()) for key, value in part.items()}
    if not {"Caller", "Callee"} <= said.keys():
        return None
    inlined = document["Name"] in ("Inlined", "AlwaysInline")
    details = (said.get(key, "") for key in ("Cost", "Threshold", "Reason"))
    return Remark(said["Caller"], said["Callee"], inlined, *details)
