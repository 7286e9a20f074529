"""`opt`, set up as `llvm_optimize_module` sets up LLVM for a query that is worth optimising.

The server runs -O3 with an inlining threshold of 512, and gives LLVM no target machine. So LLVM
cannot compare two functions' features, and inlines only where their targets are spelled alike.
"""

import tempfile
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from linkplan.toolchain.generate import IrText, run_on
from linkplan.toolchain.process import Produced
from linkplan.toolchain.tools import Toolchain

# Until LLVM 17 the server uses the legacy pass manager, whose -O3 `opt` has only until LLVM 14.
_LAST_WITH_LEGACY_PIPELINE = 14
APPROXIMATE_VERSIONS = (15, 16)

# Given the first, `opt` drops the usual limit for cold functions, which the server keeps.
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


def optimize_as_server(
    ir: IrText, triple: str, toolchain: Toolchain
) -> tuple[Produced, list[Remark]]:
    """The result has lost its triple."""
    import yaml

    with tempfile.TemporaryDirectory(prefix="linkplan-") as folder:
        file = Path(folder, "remarks.yaml")
        produced = run_on(ir, "opt", partial(_arguments, triple, file), toolchain)
        written = file.read_text(encoding="utf-8", errors="replace")
    documents = yaml.load_all(written, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    return produced, [remark for each in documents if (remark := _remark(each))]


def _arguments(triple: str, remarks: Path, version: int) -> list[str]:
    """`opt` makes no target machine for an unknown architecture."""
    if version <= _LAST_WITH_LEGACY_PIPELINE:
        pipeline = ["-enable-new-pm=0", "-O3", "-mtriple=unknown"]
    else:
        # The new pass manager still asks the triple which functions libc has.
        system = triple.partition("-")[2]
        pipeline = ["-passes=default<O3>", f"-mtriple=unknown-{system}", _NO_BONUS_IN_LOOPS]
    reporting = [f"-pass-remarks-output={remarks}", "-pass-remarks-filter=^inline$"]
    return ["-S", *pipeline, *_THRESHOLDS, *reporting]


def _remark(document: dict[str, Any]) -> Remark | None:
    said = {key: value for part in document.get("Args", ()) for key, value in part.items()}
    if not {"Caller", "Callee"} <= said.keys():
        return None
    inlined = document["Name"] in ("Inlined", "AlwaysInline")
    details = (said.get(key, "") for key in ("Cost", "Threshold", "Reason"))
    return Remark(said["Caller"], said["Callee"], inlined, *details)
