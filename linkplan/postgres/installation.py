"""A PostgreSQL installation on this machine: its bitcode, and what an extension has there."""

import glob
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

from linkplan.diagnostics import Place, did_you_mean, failure
from linkplan.ir.names import plain
from linkplan.link.importing.search_path import LIBDIR
from linkplan.load.indexes import INDEX_SUFFIX, REBUILD_INDEX, index_file
from linkplan.load.libraries import folder_library

_SERVER = "postgres"
_INFO_PREFIX = "pg_finfo_"  # of what PG_FUNCTION_INFO_V1 defines
_SETTING = re.compile(r"^\s*(\w+)\s*=?\s*'?([^'\s#]+)", re.MULTILINE)  # of a control file
_AFTER_AS = re.compile(r"\bAS\s+'([^'\s]+)'", re.IGNORECASE)


class Extension(NamedTuple):
    probin: str
    functions: list[str]  # those that SQL can call
    library: Path  # the folder to import from: the server's, or if that is not there, its own
    notes: list[str]


def bitcode_folder(given: Path | None) -> Path:
    """The folder that holds `postgres/`. `given` may be that, or `postgres/` itself."""
    folder = given or _pg_config("--pkglibdir") / "bitcode"
    if not folder.is_dir():
        raise failure(
            "missing-file",
            "there is no such folder of bitcode",
            Place(str(folder)),
            help="install the server with its JIT, or name a copy of its bitcode with --bitcode",
        )
    is_servers = folder.name == _SERVER and not (folder / _SERVER).is_dir()
    return folder.parent if is_servers else folder


def server_library(bitcode: Path) -> Path:
    if not (bitcode / _SERVER).is_dir():
        message = f"this folder has no `{_SERVER}` folder, which holds the server's bitcode"
        advice = "--bitcode takes what `pg_config --pkglibdir` prints, followed by `/bitcode`"
        raise failure("missing-file", message, Place(str(bitcode)), help=advice)
    return bitcode / _SERVER


def find_extension(name: str, given: Path | None) -> Extension:
    """`name` is a shared library's, or in pg_config's installation also a control file's."""
    bitcode = bitcode_folder(given)
    probin = (None if given else _probin(name)) or LIBDIR + name.removeprefix(LIBDIR)
    below = probin.removeprefix(LIBDIR) if probin.startswith(LIBDIR) else Path(probin).name
    library, has_server = below.removesuffix(".so"), (bitcode / _SERVER).is_dir()
    folder, notes = bitcode / library, []
    if not folder.is_dir() and (misplaced := _misplaced(bitcode, Path(library).name)):
        notes = [
            f"its bitcode is installed as {misplaced}, and the server looks only for {folder}: "
            "give the Makefile's module a name with no folder, as `MODULE_big` takes"
        ]
        folder = misplaced if has_server else folder
    if not below or not folder.is_dir():
        others = [each.name for each in bitcode.iterdir() if each.is_dir()]
        advice = did_you_mean(name, others) or "PGXS installs it when the server has `--with-llvm`"
        message = f"the extension `{name}` has no bitcode here"
        raise failure("missing-file", message, Place(str(bitcode)), notes=notes, help=advice)
    if not (has_server or index_file(folder).is_file()):
        message = "there is no such index, so the server imports nothing of this extension"
        raise failure("missing-file", message, Place(str(index_file(folder))), help=REBUILD_INDEX)
    source = bitcode / _SERVER if has_server else folder
    return Extension(probin, _sql_functions(folder), source, notes)


def _sql_functions(folder: Path) -> list[str]:
    names = sorted(map(plain, folder_library(folder.name, folder).defined_names()))
    marked = [name.removeprefix(_INFO_PREFIX) for name in names if name.startswith(_INFO_PREFIX)]
    return marked or names


def _misplaced(bitcode: Path, library: str) -> Path | None:
    """PGXS files the bitcode of `MODULES = src/x` under `src/x`, but installs `$libdir/x`."""
    indexes = bitcode.glob(f"*/**/{glob.escape(library)}{INDEX_SUFFIX}") if library else ()
    folders = (index.with_name(library) for index in sorted(indexes))
    return next(filter(Path.is_dir, folders), None)


def _probin(extension: str) -> str | None:
    """What the extension's script puts after `AS`. Most leave it to `module_pathname`."""
    folder = _pg_config("--sharedir") / "extension"
    settings = dict(_SETTING.findall(_text(folder / f"{extension}.control")))
    pathname = settings.get("module_pathname")
    script = _text(folder / f"{extension}--{settings.get('default_version')}.sql")
    library = Path(pathname or extension).stem
    spelled = (each for each in _AFTER_AS.findall(script) if Path(each).stem == library)
    return pathname if "MODULE_PATHNAME" in script else next(spelled, pathname)


def _text(file: Path) -> str:
    return file.read_text(encoding="latin-1") if file.is_file() else ""


def _pg_config(option: str) -> Path:
    try:
        printed = subprocess.check_output(["pg_config", option], text=True, stderr=subprocess.PIPE)
    except (OSError, subprocess.CalledProcessError):
        message = "`pg_config` is needed to find the server's bitcode, and it does not run"
        advice = "put the server's `pg_config` on PATH, or name the folder with --bitcode"
        raise failure("tool-missing", message, help=advice) from None
    return Path(printed.strip())
