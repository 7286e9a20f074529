"""Merges each source's triple, data layout and module assembly into the destination's."""

import re
from typing import NamedTuple

from linkplan.analysis.assembly import Mention, module_asm_mentions
from linkplan.diagnostics import Diagnostic, error, warning
from linkplan.ir.input_file import InputFile
from linkplan.link.destination import Destination
from linkplan.regexes import regex
from linkplan.target.data_layout import conflicts, is_later_edition
from linkplan.target.triple import differing_parts, is_of_libdevice, merged_triple

_LIBDEVICE_LAYOUT = "e-i64:64-v16:16-v32:32-n16:32:64"
_MEMBER = regex(r"(.+)\(.*\)")  # `libm.a(sin.o)`
# ARM and Thumb modules may be linked, so each one's assembly must say which it is.
_ASSEMBLY_MODES = {
    "arm": (".text", ".balign 4", ".arm"),
    "thumb": (".text", ".balign 2", ".thumb"),
}


class ModuleAssembly(NamedTuple):
    """One input's share of the module assembly."""

    module: InputFile
    lines: tuple[str, ...]


class TargetMerger:
    def __init__(self, destination: Destination, module: InputFile) -> None:
        self._destination = destination
        self.triple, self.datalayout = module.triple, module.datalayout
        self.assembly = [ModuleAssembly(module, module.asm)] if module.asm else []
        self.origins = {key: module.origin_of(key) for key in ("triple", "datalayout")}
        # For each mismatch: its diagnostic as it now stands, and the inputs that have it.
        self._reported: dict[tuple[object, ...], tuple[Diagnostic, list[str]]] = {}

    def merge(self, source: InputFile, on_mismatch: str) -> None:
        if not self.triple:
            self._take_triple(source)
        if not self.datalayout:
            self._take_layout(source)
        is_same = (source.triple, source.datalayout) == (self.triple, self.datalayout)
        if is_same or on_mismatch == "retarget":
            return
        triple = merged_triple(self.triple, source.triple)
        if parts := differing_parts(self.triple, source.triple):
            what = f"target triple, in its {' and '.join(parts)}"
            self._report_mismatch("triple", what, self.triple, source.triple, source, on_mismatch)
        elif source.datalayout and not _is_libdevice(source.triple, source.datalayout):
            self._merge_layout(source, triple, on_mismatch)
        if triple != self.triple:
            self._take_triple(source)

    def append_asm(self, source: InputFile) -> None:
        """Skips the assembly of a file that is linked twice, if it would define a symbol twice."""
        if source.asm:
            is_repeated = any(each.module is source for each in self.assembly)
            if is_repeated and Mention.DEFINITION in module_asm_mentions(source).values():
                return
            mode = re.match(r"arm(?!64)|thumb|", source.triple)
            lines = *_ASSEMBLY_MODES.get(mode[0] if mode else "", ()), *source.asm
            self.assembly.append(ModuleAssembly(source, lines))

    def _take_triple(self, source: InputFile) -> None:
        self.triple, self.origins["triple"] = source.triple, source.origin_of("triple")

    def _take_layout(self, source: InputFile) -> None:
        self.datalayout = source.datalayout
        self.origins["datalayout"] = source.origin_of("datalayout")

    def _merge_layout(self, source: InputFile, triple: str, on_mismatch: str) -> None:
        ours, theirs = self.datalayout, source.datalayout
        if _is_libdevice(self.triple, ours) or is_later_edition(theirs, ours, triple):
            self._take_layout(source)
        elif found := conflicts(ours, theirs, triple):
            ours, theirs = ("-".join(filter(None, side)) for side in zip(*found, strict=True))
            self._report_mismatch("datalayout", "data layout", ours, theirs, source, on_mismatch)

    def _report_mismatch(
        self, key: str, what: str, ours: str, theirs: str, source: InputFile, on_mismatch: str
    ) -> None:
        place, message = source.origin_of(key), f"`{source.name}` has a different {what}"
        notes = [
            f"{origin} has " + (f"`{parts}`" if parts else "no such part")
            for origin, parts in ((self.origins[key], ours), (place, theirs))
        ]
        if on_mismatch == "warn":
            found = warning("target-mismatch", message, place, notes=notes)
        else:
            cure = "rebuild it for this target, or add `target-mismatch: retarget` or `warn`"
            found = error("target-mismatch", message, place, notes=notes, help=cure)
        edge, member = self._destination.inputs[-1].edge, _MEMBER.fullmatch(source.name)
        self._add_once((edge, member and member[1], on_mismatch, ours, theirs), found, source.name)

    def _add_once(self, mismatch: tuple[object, ...], found: Diagnostic, source: str) -> None:
        """Reports a mismatch once, with a count, since a library's members mostly share one."""
        destination = self._destination
        reports = destination.errors if found.severity == "error" else destination.log.warnings
        earlier, sources = self._reported.get(mismatch, (None, []))
        sources.append(source)
        if earlier is None:
            reports.append(found)
        else:
            more = f" and {len(sources) - 2:,} more" if len(sources) > 2 else ""
            note = f"the same holds for {sources[1]}{more}"
            found = earlier._replace(notes=(*earlier.notes[:2], note))
            reports[reports.index(earlier)] = found
        self._reported[mismatch] = found, sources


def _is_libdevice(triple: str, layout: str) -> bool:
    return is_of_libdevice(triple) and layout == _LIBDEVICE_LAYOUT
