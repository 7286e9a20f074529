"""A PostgreSQL installation with its extensions, and the choice of the one for a question.

Another server's bitcode gives answers that look right and are not. So an installation is used for
a dump or a running server only if nothing shows that it belongs to a different one.
"""

import glob
import os
import re
import subprocess
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from linkplan.bitcode.blocks import is_bitcode
from linkplan.bitcode.reading.reader import producer_version
from linkplan.diagnostics import LinkplanError, Place, did_you_mean, failure
from linkplan.ir.input_file import InputFile
from linkplan.ir.names import plain, spell
from linkplan.ir.scanning.references import references
from linkplan.link.importing.search_path import LIBDIR
from linkplan.load.formats import read_input
from linkplan.load.indexes import INDEX_SUFFIX, REBUILD_INDEX, index_file
from linkplan.load.libraries import folder_library
from linkplan.load.modules import open_input

SERVER = "postgres"  # the folder of the server's own bitcode
VERSION_MEMBER = "utils/adt/version.bc"  # it holds what SQL's `version()` returns

_BUILTINS_MEMBER = "utils/fmgrtab.bc"
_RELEASE = re.compile(r"PostgreSQL (\d[\w.]*)")
_LINKED_LLVM = re.compile(rb"libLLVM(?:-|\.so\.)(\d\d)")
# Where Debian's packages, the PostgreSQL project's RPMs and `make install` put the bitcode.
_USUAL_FOLDERS = (
    "/usr/lib/postgresql/*/lib/bitcode",
    "/usr/pgsql-*/lib/bitcode",
    "/usr/local/pgsql/lib/bitcode",
)

_INFO_PREFIX = "pg_finfo_"  # of what PG_FUNCTION_INFO_V1 defines
_SETTING = re.compile(r"^\s*(\w+)\s*=?\s*'?([^'\s#]+)", re.MULTILINE)  # of a control file
_AFTER_AS = re.compile(r"\bAS\s+'([^'\s]+)'", re.IGNORECASE)


class Installation:
    """A folder of bitcode, with what the files beside it tell. A copy may lack any of those."""

    def __init__(self, bitcode: Path) -> None:
        """`bitcode` may be the folder that holds `postgres/`, or `postgres/` itself."""
        if not bitcode.is_dir():
            raise failure(
                "missing-file",
                "there is no such folder of bitcode",
                Place(str(bitcode)),
                help="install the server with its JIT, or give a copy of its bitcode as --bitcode",
            )
        is_servers = bitcode.name == SERVER and not (bitcode / SERVER).is_dir()
        self.bitcode = bitcode.parent if is_servers else bitcode
        self.pkglibdir = Path(os.path.abspath(self.bitcode)).parent  # noqa: PTH100 (keeps links)

    def __str__(self) -> str:
        facts = {"PostgreSQL": self.release, "LLVM": self.llvm}
        known = ", ".join(f"{name} {value}" for name, value in facts.items() if value)
        return f"{self.bitcode} ({known})" if known else str(self.bitcode)

    @property
    def server(self) -> Path:
        if not (self.bitcode / SERVER).is_dir():
            message = f"this folder has no `{SERVER}` folder, which holds the server's bitcode"
            advice = "name what `pg_config --pkglibdir` prints, followed by `/bitcode`"
            raise failure("missing-file", message, Place(str(self.bitcode)), help=advice)
        return self.bitcode / SERVER

    @cached_property
    def release(self) -> str:
        """Such as "15.4", or "" if it is not known."""
        file = _open_if_any(self.bitcode / SERVER / VERSION_MEMBER)
        return release_in(" ".join(map(file.body, file.symbols.values()))) if file else ""

    @property
    def major(self) -> str:
        return re.split(r"\D", self.release)[0]

    @cached_property
    def llvm(self) -> int | None:
        """The LLVM that the server runs. It may be newer than the clang that wrote its bitcode."""
        if linked := _LINKED_LLVM.search(self._jit_library):
            return int(linked[1])
        sample = next((self.bitcode / SERVER).rglob("*.bc"), None)
        return llvm_that_wrote(read_input(sample), str(sample)) if sample else None

    @property
    def inlines_unoptimized(self) -> bool:
        """With LLVM 17 and later, older releases have no inliner in their pipeline for -O0."""
        strings = self._jit_library
        return b"default<O0>,mem2reg\0" not in strings or b",inline\0" in strings

    @cached_property
    def types(self) -> InputFile | None:
        """The module from which the JIT takes its struct types and its functions' attributes."""
        return _open_if_any(self.pkglibdir / "llvmjit_types.bc")

    @cached_property
    def _jit_library(self) -> bytes:
        file = self.pkglibdir / "llvmjit.so"
        return file.read_bytes() if file.is_file() else b""

    def builtins(self) -> list[str]:
        """The server's C functions that SQL can call."""
        file = self.server / _BUILTINS_MEMBER
        table = _open_if_any(file)
        if not table or "@fmgr_builtins" not in table.symbols:
            message = "the server's table of built-in functions is not here"
            raise failure("missing-file", message, Place(str(file)))
        names = dict.fromkeys(references(table.body(table.symbols["@fmgr_builtins"]), "@"))
        return [plain(name) for name in names if table.index[name].kind == "function"]


def release_in(version: str) -> str:
    found = _RELEASE.search(version)
    return found[1] if found else ""


def llvm_that_wrote(content: bytes, name: str) -> int | None:
    return (producer_version(content, name) or None) if is_bitcode(content) else None


def pg_config(option: str, program: str = "pg_config") -> Path:
    try:
        printed = subprocess.check_output([program, option], text=True, stderr=subprocess.PIPE)
    except (OSError, subprocess.CalledProcessError):
        message = "`pg_config` is needed to find the server's bitcode, and it does not run"
        advice = "put the server's `pg_config` on PATH, or name the folder with --bitcode"
        raise failure("tool-missing", message, help=advice) from None
    return Path(printed.strip())


def default_installation(given: Path | None) -> Installation:
    return Installation(given or pg_config("--pkglibdir") / "bitcode")


def fitting_installations(
    given: Path | None, objection: Callable[[Installation], str], first: Iterable[Path] = ()
) -> list[Installation]:
    """The installations to which there is no objection; it is an error if none is left.

    The candidates are the `given` folder, or else those in `first` and all that are installed.
    """
    known = [Installation(given)] if given else _installed(first) or [default_installation(None)]
    objections = {each: objection(each) for each in known}
    if fitting := [each for each in known if not objections[each]]:
        return fitting
    raise wrong_bitcode([f"{each}: {why}" for each, why in objections.items()])


def wrong_bitcode(notes: Sequence[str]) -> LinkplanError:
    advice = "copy that server's `$(pg_config --pkglibdir)/bitcode` here, and give it as --bitcode"
    message = "the bitcode here is another server's, and would give wrong answers"
    return failure("wrong-bitcode", message, notes=notes, help=advice)


def _installed(first: Iterable[Path]) -> list[Installation]:
    folders = list(first)
    for directory in os.get_exec_path():
        if os.access(program := Path(directory, "pg_config").absolute(), os.X_OK):
            with suppress(LinkplanError):
                folders.append(pg_config("--pkglibdir", str(program)) / "bitcode")
    folders += [Path(each) for usual in _USUAL_FOLDERS for each in sorted(glob.glob(usual))]  # noqa: PTH207
    distinct: dict[Path, Path] = {}
    for folder in folders:
        if os.path.isdir(folder / SERVER):  # noqa: PTH112 (never raises)
            distinct.setdefault((folder / SERVER).resolve(), folder)
    return list(map(Installation, distinct.values()))


def open_file(file: Path) -> InputFile:
    return open_input(read_input(file), str(file), checked=False)


def _open_if_any(file: Path) -> InputFile | None:
    return open_file(file) if file.is_file() else None


class Extension(NamedTuple):
    folder: Path  # of its own bitcode
    library: Path  # the folder to import from: the server's, or if that is not there, its own
    notes: list[str]

    def functions(self, replaced: Mapping[str, Path]) -> tuple[list[str], InputFile | None]:
        """The functions that SQL can call, and one member as a sample of the target."""
        own = {
            os.path.relpath(self.library / member, self.folder): (str(file), file)
            for member, file in replaced.items()
        }
        library = folder_library(self.folder.name, self.folder, replaced=own)
        names = sorted(map(plain, library.defined_names()))
        names = [n.removeprefix(_INFO_PREFIX) for n in names if n.startswith(_INFO_PREFIX)] or names
        definers = (member for name in names for member in library.definers(spell("@", name)))
        return names, next(map(library.load, definers), None)


def probin_of(name: str, *, is_installed: bool) -> str:
    """How `pg_proc.probin` names the shared library, such as `$libdir/citext`.

    `name` is the library's or, if it is installed, the extension's.
    """
    scripted = _scripted_probin(name) if is_installed else None
    return scripted or LIBDIR + name.removeprefix(LIBDIR)


def find_extension(probin: str, bitcode: Path) -> Extension:
    below = probin.removeprefix(LIBDIR) if probin.startswith(LIBDIR) else Path(probin).name
    library, has_server = below.removesuffix(".so"), (bitcode / SERVER).is_dir()
    folder, notes = bitcode / library, []
    if not folder.is_dir() and (misplaced := _misplaced(bitcode, Path(library).name)):
        notes = [
            f"its bitcode is installed as {misplaced}, and the server looks only for {folder}: "
            "give the Makefile's module a name with no folder, as `MODULE_big` takes"
        ]
        folder = misplaced if has_server else folder
    if not below or not folder.is_dir():
        others = [each.name for each in bitcode.iterdir() if each.is_dir()]
        advice = (
            did_you_mean(library, others) or "PGXS installs it when the server has `--with-llvm`"
        )
        message = f"the extension `{library}` has no bitcode here"
        raise failure("missing-file", message, Place(str(bitcode)), notes=notes, help=advice)
    if not (has_server or index_file(folder).is_file()):
        message = "there is no such index, so the server imports nothing of this extension"
        raise failure("missing-file", message, Place(str(index_file(folder))), help=REBUILD_INDEX)
    return Extension(folder, bitcode / SERVER if has_server else folder, notes)


def _misplaced(bitcode: Path, library: str) -> Path | None:
    """PGXS files the bitcode of `MODULES = src/x` under `src/x`, but installs `$libdir/x`."""
    indexes = bitcode.glob(f"*/**/{glob.escape(library)}{INDEX_SUFFIX}") if library else ()
    folders = (index.with_name(library) for index in sorted(indexes))
    return next(filter(Path.is_dir, folders), None)


def _scripted_probin(extension: str) -> str | None:
    """What the extension's script puts after `AS`. Most leave it to `module_pathname`."""
    folder = pg_config("--sharedir") / "extension"
    settings = dict(_SETTING.findall(text_if_any(folder / f"{extension}.control")))
    pathname = settings.get("module_pathname")
    script = text_if_any(folder / f"{extension}--{settings.get('default_version')}.sql")
    library = Path(pathname or extension).stem
    spelled = (each for each in _AFTER_AS.findall(script) if Path(each).stem == library)
    return pathname if "MODULE_PATHNAME" in script else next(spelled, pathname)


def text_if_any(file: Path) -> str:
    return file.read_text(encoding="latin-1") if file.is_file() else ""
