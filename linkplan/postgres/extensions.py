"""An installed extension: its `probin`, its bitcode, and its functions that SQL can call."""

import glob
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from linkplan.diagnostics import Place, did_you_mean, failure
from linkplan.ir.input_file import InputFile
from linkplan.ir.names import plain, spell
from linkplan.link.importing.search_path import LIBDIR
from linkplan.load.indexes import INDEX_SUFFIX, REBUILD_INDEX, index_file
from linkplan.load.libraries import folder_library
from linkplan.postgres.installation import SERVER, pg_config

_INFO_PREFIX = "pg_finfo_"  # of what PG_FUNCTION_INFO_V1 defines
_SETTING = re.compile(r"^\s*(\w+)\s*=?\s*'?([^'\s#]+)", re.MULTILINE)  # of a control file
_AFTER_AS = re.compile(r"\bAS\s+'([^'\s]+)'", re.IGNORECASE)


class Extension(NamedTuple):
    probin: str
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
    """The `probin` for a shared library's name or, if it is installed, an extension's."""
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
    source = bitcode / SERVER if has_server else folder
    return Extension(probin, folder, source, notes)


def _misplaced(bitcode: Path, library: str) -> Path | None:
    """PGXS files the bitcode of `MODULES = src/x` under `src/x`, but installs `$libdir/x`."""
    indexes = bitcode.glob(f"*/**/{glob.escape(library)}{INDEX_SUFFIX}") if library else ()
    folders = (index.with_name(library) for index in sorted(indexes))
    return next(filter(Path.is_dir, folders), None)


def _scripted_probin(extension: str) -> str | None:
    """What the extension's script puts after `AS`. Most leave it to `module_pathname`."""
    folder = pg_config("--sharedir") / "extension"
    settings = dict(_SETTING.findall(_text(folder / f"{extension}.control")))
    pathname = settings.get("module_pathname")
    script = _text(folder / f"{extension}--{settings.get('default_version')}.sql")
    library = Path(pathname or extension).stem
    spelled = (each for each in _AFTER_AS.findall(script) if Path(each).stem == library)
    return pathname if "MODULE_PATHNAME" in script else next(spelled, pathname)


def _text(file: Path) -> str:
    return file.read_text(encoding="latin-1") if file.is_file() else ""
