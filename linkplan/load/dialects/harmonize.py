"""Bringing everything that will be linked into one module to the newest dialect among it."""

from collections.abc import Sequence

from linkplan.diagnostics import Place, failure
from linkplan.ir.module import Module
from linkplan.journal.log import Log
from linkplan.link.importing.indexes import Indexes
from linkplan.link.importing.member import StudiedMember
from linkplan.link.options import Library
from linkplan.load.dialects.dialect import Dialect, dialect_of, newest
from linkplan.load.dialects.upgrade import upgrade
from linkplan.load.libraries import ModuleLibrary, Shelf
from linkplan.toolchain.tools import Toolchain


def harmonize(
    inputs: Sequence[Module | ModuleLibrary], toolchain: Toolchain, log: Log
) -> list[Module | Library]:
    """A destination and all its sources, in one dialect. Inputs of one age are not touched.

    A library's members are upgraded as they are loaded.
    """
    libraries = [each for each in inputs if isinstance(each, ModuleLibrary)]
    log.warnings += [found for library in libraries for found in library.warnings()]
    of_libraries = [dialect for library in libraries for dialect in library.dialects]
    modules = [each for each in inputs if isinstance(each, Module)]
    owns = [dialect_of(module) for module in modules]
    while True:
        wanted = newest(owns + of_libraries)
        modules = [
            upgrade(module, own, wanted, toolchain, log)
            for module, own in zip(modules, owns, strict=True)
        ]
        # A tool that is newer than any input sets a new dialect for all the others.
        if all((module.version or 0) <= wanted.version for module in modules):
            break
        owns = [dialect_of(module) for module in modules]
    upgraded = iter(modules)
    return [
        next(upgraded) if isinstance(each, Module) else _InDialect(each, wanted, toolchain, log)
        for each in inputs
    ]


class _InDialect:
    """A library as one link sees it. What is costly stays with the library, for the next link."""

    def __init__(
        self, library: ModuleLibrary, dialect: Dialect, toolchain: Toolchain, log: Log
    ) -> None:
        self._library, self._dialect, self._toolchain, self._log = library, dialect, toolchain, log
        self._shelf = library.shelves.setdefault(dialect, Shelf())
        self._warned_of: set[str] = set()
        self._siblings: dict[str, _InDialect] = {}

    @property
    def name(self) -> str:
        return self._library.name

    @property
    def studied(self) -> dict[str, StudiedMember]:
        return self._shelf.studied

    @property
    def indexes(self) -> Indexes | None:
        return self._library.indexes

    def defined_names(self) -> Sequence[str]:
        return self._library.defined_names()

    def definers(self, symbol: str) -> Sequence[str]:
        return self._library.definers(symbol)

    def load(self, member: str) -> Module:
        if member not in self._shelf.upgraded:
            module, log = self._library.load(member), Log()
            module = upgrade(module, dialect_of(module), self._dialect, self._toolchain, log)
            self._refuse_if_newer(module)
            self._shelf.upgraded[member] = module, log.warnings
        module, warnings = self._shelf.upgraded[member]
        if member not in self._warned_of:
            self._warned_of.add(member)
            self._log.warnings += warnings
        return module

    def sibling(self, name: str) -> Library | None:
        if name not in self._siblings and (sibling := self._library.sibling(name)):
            self._siblings[name] = _InDialect(sibling, self._dialect, self._toolchain, self._log)
        return self._siblings.get(name)

    def _refuse_if_newer(self, member: Module) -> None:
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
