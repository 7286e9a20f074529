"""Upgrades all the inputs of a link to one dialect: the syntax of the newest LLVM among them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, cast

from linkplan.diagnostics import Place, failure
from linkplan.ir.input_file import InputFile
from linkplan.ir.layout import Layout, laid_out
from linkplan.journal.events import Log
from linkplan.load.dialects.dialect import dialect_of, newest
from linkplan.load.dialects.upgrade import upgrade, with_new_imports

if TYPE_CHECKING:
    from linkplan.load.libraries import ModuleLibrary


class Harmonizer:
    """Finds the newest dialect among a link's inputs, and upgrades each input on request."""

    def __init__(self, inputs: "Sequence[InputFile | ModuleLibrary]", log: Log) -> None:
        self.log = log
        files = [each for each in inputs if isinstance(each, InputFile)]
        self._libraries = {
            each: each.for_link(files) for each in inputs if not isinstance(each, InputFile)
        }
        libraries = self._libraries.values()
        log.warnings += [found for library in libraries for found in library.warnings()]
        self._own = {each: dialect_of(each) for each in files}
        of_libraries = (dialect for library in libraries for dialect in library.dialects)
        self.dialect = newest([*self._own.values(), *of_libraries])
        self._realigned: list[InputFile] = []  # files whose upgrade changed the alignment of i128
        self._upgraded: dict[InputFile | ModuleLibrary, InputFile | LibraryInDialect] = {}

    def file(self, given: InputFile) -> InputFile:
        return cast(InputFile, self.source(given))

    def source(self, given: "InputFile | ModuleLibrary") -> "InputFile | LibraryInDialect":
        """Upgrades one of the inputs. Asked again, it returns the same object."""
        if given not in self._upgraded:
            if isinstance(given, InputFile):
                file = self._upgraded[given] = upgrade(given, self._own[given], self.dialect)
                self.note_upgrade(given, file)
            else:
                self._upgraded[given] = LibraryInDialect(self._libraries[given], self)
        return self._upgraded[given]

    def note_upgrade(self, before: InputFile, after: InputFile) -> None:
        if "i128:128" in after.datalayout and "i128:128" not in before.datalayout:
            self._realigned.append(before)

    def finish(self, linked: Layout) -> Layout:
        """Makes the upgrades and checks that depend on which symbols were linked."""
        if self._realigned:
            from linkplan.load.dialects.i128 import check_i128

            check_i128(self._realigned, linked, self.log)
        return laid_out(with_new_imports(linked, self.dialect.version))


class LibraryInDialect:
    """A library whose members are upgraded for one link as they are loaded.

    The upgraded members are kept in the library itself, for the next link in the same dialect.
    """

    def __init__(self, library: "ModuleLibrary", harmonizer: Harmonizer) -> None:
        from linkplan.load.libraries import UpgradedMembers

        self._library, self._dialect, self._harmonizer = library, harmonizer.dialect, harmonizer
        self._members = library.upgraded.setdefault(self._dialect, UpgradedMembers({}, {}))
        self._loaded: set[str] = set()
        self._siblings: dict[str, LibraryInDialect] = {}
        self.name, self.indexes = library.name, library.indexes
        self.analyses = self._members.analyses
        # Names are the same in every dialect.
        self.defined_names, self.supplier = library.defined_names, library.supplier
        self.definers, self.definer_in = library.definers, library.definer_in

    def load(self, member: str) -> InputFile:
        harmonizer, original = self._harmonizer, self._library.load(member)
        if member not in self._members.files:
            file = upgrade(original, dialect_of(original), self._dialect)
            self._refuse_if_newer(file)
            self._members.files[member] = file
        file = self._members.files[member]
        if member not in self._loaded:
            self._loaded.add(member)
            harmonizer.log.warnings += self._library.member_warnings[member]
            harmonizer.note_upgrade(original, file)
        return file

    def sibling(self, name: str) -> "LibraryInDialect | None":
        if name not in self._siblings and (sibling := self._library.sibling(name)):
            self._siblings[name] = LibraryInDialect(sibling, self._harmonizer)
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
