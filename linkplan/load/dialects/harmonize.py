"""Bringing everything that will be linked into one module to the newest dialect among it."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from linkplan.diagnostics import Place, failure
from linkplan.ir.input_file import InputFile
from linkplan.ir.layout import Layout, laid_out
from linkplan.ir.metadata.local_imports import (
    RETAINED_IMPORTS_SINCE,
    lists_local_imports,
    with_retained_imports,
)
from linkplan.journal.log import Log
from linkplan.load.dialects.dialect import Dialect, dialect_of, newest
from linkplan.load.dialects.layouts import gains_i128_alignment, warn_of_i128
from linkplan.load.dialects.retired import RetiredSyntaxError
from linkplan.load.dialects.upgrade import upgrade
from linkplan.toolchain.tools import Toolchain

if TYPE_CHECKING:
    from linkplan.load.indexes import Indexes
    from linkplan.load.libraries import ModuleLibrary

Inputs = Sequence["InputFile | ModuleLibrary"]


def link_in_one_dialect(
    inputs: Inputs,
    toolchain: Toolchain,
    log: Log,
    link: Callable[[list["InputFile | LibraryInDialect"]], Layout],
) -> Layout:
    """What `link` makes of a destination and all its sources, once they are in one dialect.

    Only what the link reads is upgraded. If that has syntax which only LLVM's tools can translate,
    they need its whole module, so `log` is wound back and `link` is called a second time.
    """
    events, warnings = len(log.events), list(log.warnings)
    harmonizer = _Harmonizer(toolchain, log, searches_all=False)
    try:
        linked = link(harmonizer.harmonize(inputs))
    except RetiredSyntaxError:
        log.events[events:], log.warnings[:] = [], warnings
        harmonizer = _Harmonizer(toolchain, log, searches_all=True)
        linked = link(harmonizer.harmonize(inputs))
    warn_of_i128(harmonizer.realigned, linked, log)
    if harmonizer.mixes_imports and lists_local_imports(linked):
        return laid_out(with_retained_imports(linked.module()))
    return linked


def harmonize(
    inputs: Inputs, toolchain: Toolchain, log: Log
) -> list["InputFile | LibraryInDialect"]:
    """The inputs in one dialect, for a reader of all of them."""
    return _Harmonizer(toolchain, log, searches_all=True).harmonize(inputs)


class _Harmonizer:
    def __init__(self, toolchain: Toolchain, log: Log, *, searches_all: bool) -> None:
        self.toolchain, self.log = toolchain, log
        self.searches_all = searches_all  # for retired syntax, before anything is linked
        self.realigned: list[InputFile] = []  # those whose data layout now aligns i128
        self.mixes_imports = False  # whether an input is too old for where `using` now stands

    def harmonize(self, inputs: Inputs) -> list["InputFile | LibraryInDialect"]:
        libraries = [each for each in inputs if not isinstance(each, InputFile)]
        self.log.warnings += [found for library in libraries for found in library.warnings()]
        of_libraries = [dialect for library in libraries for dialect in library.dialects]
        modules = given = [each for each in inputs if isinstance(each, InputFile)]
        while True:
            owns = [dialect_of(module) for module in modules]
            wanted = newest(owns + of_libraries)
            oldest = min((dialect.version for dialect in owns + of_libraries), default=0)
            self.mixes_imports |= oldest < RETAINED_IMPORTS_SINCE <= wanted.version
            modules = [
                upgrade(module, own, wanted, self.toolchain, self.log, self.searches_all)
                for module, own in zip(modules, owns, strict=True)
            ]
            # A tool that is newer than any input sets a new dialect for all the others.
            if all((module.version or 0) <= wanted.version for module in modules):
                break
        pairs = zip(given, modules, strict=True)
        self.realigned += [old for old, new in pairs if gains_i128_alignment(old, new)]
        upgraded = iter(modules)
        return [
            next(upgraded) if isinstance(each, InputFile) else LibraryInDialect(each, wanted, self)
            for each in inputs
        ]


class LibraryInDialect:
    """A library as one link sees it. What is costly stays with the library, for the next link."""

    def __init__(self, library: "ModuleLibrary", dialect: Dialect, harmonizer: _Harmonizer) -> None:
        from linkplan.load.libraries import UpgradedMembers

        self._library, self._dialect, self._harmonizer = library, dialect, harmonizer
        key = dialect, harmonizer.searches_all
        self._members = library.upgraded.setdefault(key, UpgradedMembers({}, {}))
        self._loaded: set[str] = set()
        self._siblings: dict[str, LibraryInDialect] = {}

    @property
    def name(self) -> str:
        return self._library.name

    @property
    def studied(self) -> dict[str, Any]:
        return self._members.studied

    @property
    def indexes(self) -> "Indexes | None":
        return self._library.indexes

    def defined_names(self) -> Sequence[str]:
        return self._library.defined_names()

    def definers(self, symbol: str) -> Sequence[str]:
        return self._library.definers(symbol)

    def supplier(self, symbol: str) -> str:
        return self._library.supplier(symbol)

    def definer_in(self, file: str, symbol: str) -> str:
        return self._library.definer_in(file, symbol)

    def load(self, member: str) -> InputFile:
        harmonizer, original = self._harmonizer, self._library.load(member)
        if member not in self._members.modules:
            own, log = dialect_of(original), Log()
            module = upgrade(
                original, own, self._dialect, harmonizer.toolchain, log, harmonizer.searches_all
            )
            self._refuse_if_newer(module)
            self._members.modules[member] = module, log.warnings
        module, warnings = self._members.modules[member]
        if member not in self._loaded:
            self._loaded.add(member)
            harmonizer.log.warnings += [*self._library.member_warnings[member], *warnings]
            harmonizer.realigned += [original] if gains_i128_alignment(original, module) else []
        return module

    def sibling(self, name: str) -> "LibraryInDialect | None":
        if name not in self._siblings and (sibling := self._library.sibling(name)):
            self._siblings[name] = LibraryInDialect(sibling, self._dialect, self._harmonizer)
        return self._siblings.get(name)

    def _refuse_if_newer(self, member: InputFile) -> None:
        own = dialect_of(member)
        for change, is_new in own.changes().items():
            if is_new and self._dialect.changes()[change] is False:
                raise failure(
                    "mixed-dialects",
                    f"{member.name} is of {own}, with {change}, but the link began in the "
                    f"dialect of {self._dialect.witness} (LLVM {self._dialect.version or 14})",
                    Place(member.name),
                    help="give the edge this file as a module, or rebuild it with the older LLVM",
                )
