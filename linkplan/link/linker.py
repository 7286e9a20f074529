"""Builds one module from a destination and the edges into it. No input is ever changed.

For each edge, a `Selection` decides what comes in from each source, and enters that in the
`Destination`. A `LibrarySearch` chooses the members of libraries. At the end, a `Mover` gives
everything its final name. An `Input` is the link's state for one `InputFile`.
"""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from linkplan.analysis.assembly import defined_in_assembly
from linkplan.diagnostics import LinkplanError, Place, warning
from linkplan.ir.input_file import InputFile
from linkplan.ir.layout import Layout
from linkplan.ir.metadata.flags import DEBUG_INFO_VERSION, MODULE_FLAGS, integer_flag
from linkplan.ir.module import AVAILABLE_EXTERNALLY, LOCAL_LINKAGES, Module, Symbol
from linkplan.ir.names import VERBATIM, label_prefix
from linkplan.ir.tables.keywords import OPAQUE_POINTERS_SINCE
from linkplan.journal.events import Log, SourceLinked
from linkplan.link.destination import Destination, Input
from linkplan.link.flags import FlagMerger
from linkplan.link.hazards import hazards
from linkplan.link.moving import Mover
from linkplan.link.options import LinkOptions
from linkplan.link.selection import Selection
from linkplan.link.sources import Definers, Listed, Source, first_definitions, listed_symbols
from linkplan.link.target import TargetMerger
from linkplan.load.dialects.harmonize import Harmonizer

if TYPE_CHECKING:
    from linkplan.link.edge_linkage import EdgeLinkage
    from linkplan.link.search import LibrarySearch
    from linkplan.load.libraries import ModuleLibrary

    Given = InputFile | ModuleLibrary

_DEBUG_METADATA_VERSION = 3


class Linker:
    """Call `link` or `import_definitions` for each edge, then `finish`."""

    def __init__(self, destination: InputFile, sources: "Sequence[Given]", log: Log) -> None:
        """`sources` are those of all the edges, since the newest sets the dialect of the link."""
        self.log = log
        self._harmonizer = Harmonizer([destination, *sources], log)
        destination = self._harmonizer.file(destination)
        self._destination = Destination(log)
        self._target = TargetMerger(self._destination, destination)
        self._flags = FlagMerger(self._destination)
        self._edge_linkage: EdgeLinkage | None = None  # from the first edge that has a `linkage`
        # The current edge has one selection for each file, so that the file's locals come in once.
        self._selections: dict[InputFile, Selection] = {}
        self._open: list[Selection] = []  # those, and the ones of the edge's library members
        self._searches: list[LibrarySearch] = []  # of earlier edges
        # For each file, the input that a later edge from the same file reuses.
        self._inputs: dict[InputFile, Input] = {}
        self._linked_whole: set[InputFile] = set()
        self._edge: int | None = None
        self._add_own_content(destination)

    def upgraded(self, given: "Sequence[Given]") -> list[Source]:
        """Returns these sources in the dialect of the link."""
        return [self._harmonizer.source(each) for each in given]

    def link(self, given: "Sequence[Given]", options: LinkOptions, edge: int | None) -> None:
        """Links the sources of one edge. `edge` is its number, for the journal."""
        sources = self.upgraded(given)
        self._close_edge()
        self._edge = edge
        for source in sources:
            names = source.index if isinstance(source, InputFile) else source.defined_names()
            self._destination.note_verbatim_names(names)
        if options.duplicates == "override":
            self._searches.clear()  # no earlier library may replace what this edge forces in
        search = self._take_from(sources, options)
        self._resolve_against_members(search)
        for selection in self._open if options.only_needed else ():
            selection.note_unneeded()
        if search and options.linkage is None:
            self._searches.append(search)
        self._check_and_apply_linkage(options, f"the edge says `linkage: {options.linkage}`")
        if options.linkage in (*LOCAL_LINKAGES, AVAILABLE_EXTERNALLY):  # these copies are private
            used = {selection.input for selection in self._open}
            self._inputs = {file: each for file, each in self._inputs.items() if each not in used}
        self._close_edge()

    def import_definitions(
        self,
        source: InputFile,
        names: Sequence[str],
        options: LinkOptions,
        edge: int | None,
        reason: str,
    ) -> None:
        """Copies these definitions for inlining, with the local and linkonce ones that they use.

        `source` must be upgraded and have no debug information. Its module assembly stays behind.
        """
        if edge != self._edge:
            self._close_edge()
            self._edge = edge
        options = options._replace(symbols=tuple(names))
        self._selection(source, options, is_import=True).take_listed(names, reason)
        self._check_and_apply_linkage(options, "an import is only a copy, for inlining")

    def undefined(self) -> list[Symbol]:
        """The symbols that the destination only declares so far, in order."""
        declared, entries = dict.fromkeys(self._destination.declared), self._destination.entries
        return [e.symbol for e in declared if e.symbol.is_declaration and entries.get(e.name) is e]

    def defines(self, name: str) -> bool:
        entry = self._destination.entries.get(name)
        return entry is not None and not entry.symbol.is_declaration

    def finish(self) -> Layout:
        self._close_edge()
        destination, target = self._destination, self._target
        assembly = self._resolve_object_names()
        self.log.warnings += hazards(destination)
        files = [input.file for input in destination.inputs]
        version = max(file.version or 0 for file in files) or None
        mover = Mover(destination, target.datalayout, _has_typed_pointers(files, version))
        symbols = mover.move_symbols()
        named_metadata = self._move_named_metadata(mover, version)
        mover.freeze()
        destination.structs.refuse_self_containment()
        comdats = {name: c for name, c in destination.comdats.items() if c.members}
        origins = {flag.key: flag.origin for flag in self._flags.flags.values()}
        origins |= target.origins | {name: comdat.origin for name, comdat in comdats.items()}
        headers = Module(
            files[0].name,
            source_filename=files[0].source_filename,
            triple=target.triple,
            datalayout=target.datalayout,
            asm=assembly,
            types=destination.structs.bodies(mover.used_structs),
            comdats={name: comdat.kind for name, comdat in comdats.items()},
            symbols=symbols,
            attribute_groups=mover.groups.groups,
            metadata=mover.metadata.nodes,
            named_metadata=named_metadata,
            origins=origins,
            typed_pointers=mover.typed_pointers,
            version=version,
        )
        return self._harmonizer.finish(Layout.assemble(headers, mover.deferred_bodies))

    def _resolve_object_names(self) -> tuple[str, ...]:
        """Resolves the names that assembly or the object file uses. Returns the module assembly."""
        destination, target = self._destination, self._target
        lines: tuple[str, ...] = ()
        if destination.names_in_assembly or target.assembly:
            from linkplan.link import assembly

            assembly.assign_names(destination)
            lines = tuple(assembly.joined(destination, target.assembly, target.triple))
        if VERBATIM in "".join(destination.entries):
            from linkplan.link.spellings import merge_spellings

            merge_spellings(destination, label_prefix(target.datalayout, target.triple))
        if target.triple.startswith("wasm"):
            from linkplan.link.wasm_imports import merge_wasm_imports

            merge_wasm_imports(destination)
        if destination.errors:
            raise LinkplanError(*destination.errors)
        return lines

    def _add_own_content(self, file: InputFile) -> None:
        input = self._destination.add_input(self._with_valid_debug_info(file), None)
        input.structs.map_unchanged()
        for name, symbol in input.file.symbols.items():
            input.entries[name] = self._destination.add(symbol, input)
        for user in (None, *input.entries.values()):
            self._destination.note_uses_by_name(input, user)
        self._destination.defined_in_assembly.update(defined_in_assembly(file))
        self._flags.merge(input)

    def _selection(
        self, file: InputFile, options: LinkOptions, is_import: bool = False
    ) -> Selection:
        if file not in self._selections:
            input = self._input_for(file, options, self._edge, is_import)
            self._open.append(Selection(self._destination, input, options))
            self._selections[file] = self._open[-1]
        return self._selections[file]

    def _input_for(
        self, file: InputFile, options: LinkOptions, edge: int | None, is_import: bool = False
    ) -> Input:
        """A file that is on several edges is one input, so its statics and constructors are too.

        An import gets a new one. So does a file that has left `_inputs`, because an edge made
        private copies of it or it is linked whole again.
        """
        self.log.record(SourceLinked(file.name, edge, _what_is_taken(options), len(file.types)))
        if not is_import and (input := self._inputs.get(file)):
            input.edge = edge
            return input
        input = self._destination.add_input(
            file if is_import else self._with_valid_debug_info(file), edge
        )
        self._target.merge(file, options.target_mismatch)
        if not is_import:
            self._inputs[file] = input
            self._target.append_asm(file)
            self._destination.defined_in_assembly.update(defined_in_assembly(file))
        self._flags.merge(input)
        return input

    def _take_from(self, sources: Sequence[Source], options: LinkOptions) -> "LibrarySearch | None":
        files = [source for source in sources if isinstance(source, InputFile)]
        libraries = [source for source in sources if not isinstance(source, InputFile)]
        if options.symbols is None and not options.only_needed:
            for file in files:
                if file in self._linked_whole and options.duplicates == "error":
                    self._inputs.pop(file, None)  # as in llvm-link, it is linked twice
                self._linked_whole.add(file)
                self._selections.pop(file, None)
                self._selection(file, options).take_everything()
            self._take_from_files(files, [], options)
            if not libraries:
                return None
            return self._take_from(libraries, options._replace(only_needed=True))
        wanted = options.symbols
        listed = [] if wanted is None else listed_symbols(sources, wanted, self.log)
        if options.take == "members":
            options = options._replace(only_needed=True)
        elif not libraries:
            self._take_from_files(files, listed, options)
            return None
        from linkplan.link.search import LibrarySearch

        input_for = partial(self._input_for, options=options, edge=self._edge)
        search = LibrarySearch(self._destination, sources, options, input_for)
        search.run(listed + self._undefined_in(sources, options))
        return search

    def _resolve_against_members(self, search: "LibrarySearch | None") -> None:
        """Lets the library members chosen so far compete with the new symbols, to a fixed point.

        A member that an earlier edge used may have a strong definition of a new weak symbol.
        """
        has_grown = True
        while has_grown:
            has_grown = any(earlier.replace_weak_definitions() for earlier in self._searches)
            if search and not has_grown:
                has_grown = search.resolve_new_names()
        if search:
            self._open += search.selections.values()

    def _take_from_files(
        self, files: Sequence[InputFile], listed: Listed, options: LinkOptions
    ) -> None:
        """Repeats until nothing is lacking, since what one file gives may need any other."""
        for file, names in listed:
            self._selection(file, options).take_listed(names, "the edge lists it in `symbols`")
        for file, names in self._undefined_in(files, options):
            self._selection(file, options).take_listed(names, "the edge lists it in `undefined`")
        if not options.only_needed:
            return
        if len(files) == 1:  # then there is nothing to search
            self._selection(files[0], options).take_needed()
            return
        declared, definers, position = self._destination.declared, Definers(files), 0
        unopened = iter(files)  # a file's appending arrays come in even if nothing else does
        while position < len(declared) or (source := next(unopened, None)):
            if position < len(declared):
                name, position = declared[position].name, position + 1
                if self._destination.lacks(name) and (source := definers.first(name)):
                    self._selection(source, options).supply(name)
            elif source:
                self._selection(source, options).take_arrays()

    def _undefined_in(self, sources: Sequence[Source], options: LinkOptions) -> Listed:
        wanted = options.undefined
        return first_definitions(sources, wanted, self.defines) if wanted else []

    def _check_and_apply_linkage(self, options: LinkOptions, linkage_reason: str) -> None:
        """Raises the errors that have been gathered, or else applies the edge's `linkage`."""
        if self._destination.errors:
            raise LinkplanError(*self._destination.errors)
        if options.linkage and not self._edge_linkage:
            from linkplan.link.edge_linkage import EdgeLinkage

            self._edge_linkage = EdgeLinkage(self._destination)
        if self._edge_linkage:
            incoming = [entry for selection in self._open for entry in selection.defined]
            self._edge_linkage.apply(incoming, options, self._target.triple, linkage_reason)
        for selection in self._open:
            selection.defined.clear()

    def _close_edge(self) -> None:
        for selection in self._open:
            selection.close()
        self._open.clear()
        self._selections.clear()

    def _with_valid_debug_info(self, file: InputFile) -> InputFile:
        """LLVM ignores debug information that does not say which version it is."""
        is_valid = integer_flag(file, DEBUG_INFO_VERSION) == _DEBUG_METADATA_VERSION
        if is_valid or not file.has_debug_info:
            return file
        from linkplan.ir.metadata.stripping import without_debug_info

        stripped = without_debug_info(file)
        if stripped.named_metadata != file.named_metadata or any(
            "!dbg" in symbol.attachments for symbol in file.symbols.values()
        ):
            self.log.warn(
                warning(
                    "debug-info-dropped",
                    f"`{file.name}` loses its debug information: it has no module flag that "
                    f'sets "Debug Info Version" to {_DEBUG_METADATA_VERSION}',
                    next((Place(s.origin.file) for s in file.symbols.values()), None),
                    help='add `!{i32 2, !"Debug Info Version", i32 3}` to its `!llvm.module.flags`',
                )
            )
        return stripped

    def _move_named_metadata(self, mover: Mover, version: int | None) -> dict[str, tuple[str, ...]]:
        named: dict[str, dict[str, None]] = {}  # an operand that repeats is kept once
        for input in self._destination.inputs:
            for name, operands in input.file.named_metadata.items():
                listed = named.setdefault(name, {})
                if name != MODULE_FLAGS:
                    listed.update((mover.move_operand(input, each), None) for each in operands)
        is_modern = mover.typed_pointers is False or (version or 0) >= OPAQUE_POINTERS_SINCE
        for flag in self._flags.flags.values():
            # Modern LLVM makes a joined list and its flag distinct, so that they can grow in place.
            grows = is_modern and flag.items is not None
            add = mover.metadata.add_distinct if grows else mover.metadata.add
            named[MODULE_FLAGS][add(flag.moved(mover.move_operand, add).text)] = None
        return {name: tuple(operands) for name, operands in named.items()}


def merged(name: str, files: Sequence[InputFile], options: LinkOptions, log: Log) -> Layout:
    """Links several files, such as the members of an archive, into one module."""
    linker = Linker(InputFile.of(Module(name)), files, log)
    for file in files:
        linker.link([file], options, None)
    return linker.finish()


def _has_typed_pointers(files: Sequence[InputFile], version: int | None) -> bool | None:
    shown = {file.typed_pointers for file in files}
    if False in shown or (True not in shown and (version or 0) >= OPAQUE_POINTERS_SINCE):
        return False
    return True if True in shown else None


def _what_is_taken(options: LinkOptions) -> str:
    if options.take == "members":
        return "whole members, as needed"
    needed = "what the destination lacks" * options.only_needed
    if options.symbols is None:
        return needed or "everything"
    return "only the listed symbols" + f" and {needed}" * options.only_needed
