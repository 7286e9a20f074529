"""The destination's triple, data layout and module assembly, as sources join it."""

import re
from pathlib import PurePath

from linkplan.diagnostics import Place, error, warning
from linkplan.ir.module import Module
from linkplan.link.destination import Destination
from linkplan.target.triple import architecture, merged_triple, same_target

_LIBDEVICE_TRIPLES = ("nvptx64-nvidia-gpulibs", "nvptx-unknown-unknown")
_LIBDEVICE_LAYOUT = "e-i64:64-v16:16-v32:32-n16:32:64"
# ARM and Thumb modules may be linked, so each one's assembly must say which it is.
_ASSEMBLY_MODES = {
    "arm": (".text", ".balign 4", ".arm"),
    "thumb": (".text", ".balign 2", ".thumb"),
}


class Target:
    def __init__(self, destination: Destination, module: Module) -> None:
        self._destination = destination
        self.triple, self.datalayout, self.asm = module.triple, module.datalayout, list(module.asm)
        self.origins = {key: module.origin_of(key) for key in ("triple", "datalayout")}

    def admit(self, source: Module, on_mismatch: str) -> None:
        if not self.triple and source.triple:
            self.triple, self.origins["triple"] = source.triple, source.origin_of("triple")
        if not self.datalayout and source.datalayout:
            self.datalayout = source.datalayout
            self.origins["datalayout"] = source.origin_of("datalayout")
        if on_mismatch == "retarget" or self._is_libdevice(source):
            return
        if not same_target(self.triple, source.triple):
            self._report("triple", self.triple, source.triple, source, on_mismatch)
        elif source.datalayout and _entries(source.datalayout) != _entries(self.datalayout):
            self._report("datalayout", self.datalayout, source.datalayout, source, on_mismatch)
        self.triple = merged_triple(self.triple, source.triple)

    def append_asm(self, source: Module) -> None:
        if source.asm:
            mode = re.match(r"arm(?!64)|thumb|", source.triple)
            self.asm += [*_ASSEMBLY_MODES.get(mode[0] if mode else "", ()), *source.asm]

    def _is_libdevice(self, source: Module) -> bool:
        """CUDA's libdevice is written to fit every NVPTX target."""
        file = PurePath(source.origin_of("triple").file).name
        return (
            file.startswith("libdevice")
            and architecture(self.triple).startswith("nvptx")
            and source.triple in _LIBDEVICE_TRIPLES
            and source.datalayout in ("", _LIBDEVICE_LAYOUT)
        )

    def _report(self, key: str, ours: str, theirs: str, source: Module, on_mismatch: str) -> None:
        place: Place = source.origin_of(key)
        what = "target triple" if key == "triple" else "data layout"
        message = f"`{source.name}` has a different {what}"
        notes = f"{self.origins[key]} has `{ours}`", f"{place} has `{theirs}`"
        if on_mismatch == "warn":
            self._destination.log.warn(warning("target-mismatch", message, place, notes=notes))
        else:
            cure = "rebuild it for this target, or add `target-mismatch: retarget` or `warn`"
            self._destination.errors.append(
                error("target-mismatch", message, place, notes=notes, help=cure)
            )


def _entries(layout: str) -> set[str]:
    return set(layout.split("-"))
