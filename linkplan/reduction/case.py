"""A plan that stands alone with its inputs: as a value, and as files in a folder."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from linkplan.host import relative_path
from linkplan.plan.standalone import Document
from linkplan.plan.writing import literal_plan, plan_yaml

PLAN_FILE = "reduced.plan.yaml"
# In a case's document, an entry with one of these keys has its inputs in `Case.inputs`.
INPUT_KEYS = ("file", "files", "dir")


class CaseInput(NamedTuple):
    owner: str  # a module or library, or "" for an output's template or embedded file
    path: str  # from the plan's folder
    content: bytes


class Case(NamedTuple):
    """Neither part is ever changed in place."""

    document: Document
    inputs: tuple[CaseInput, ...]

    def plan_text(self) -> str:
        paths: dict[str, list[str]] = {}
        for owner, path, _ in self.inputs:
            paths.setdefault(owner, []).append(path)
        document = dict(self.document)
        for section in document.keys() & {"modules", "libraries"}:
            entries = document[section].items()
            document[section] = {
                name: _with_paths(each, paths.get(name, [])) for name, each in entries
            }
        return plan_yaml(literal_plan(document))


class Folder:
    """Holds one case after another, and writes only what differs from the one before."""

    def __init__(self, path: Path) -> None:
        self.plan = path / PLAN_FILE
        self._path = path
        self._held: dict[str, bytes] = {}

    def hold(self, case: Case) -> None:
        files = {path: content for _, path, content in case.inputs}
        files[PLAN_FILE] = case.plan_text().encode()
        for name in self._held.keys() - files.keys():
            (self._path / name).unlink(missing_ok=True)
            with suppress(OSError):  # a trial sees no empty folder, as the result has none
                os.removedirs((self._path / name).parent)
        for name, content in files.items():
            if self._held.get(name) is not content:
                (self._path / name).parent.mkdir(parents=True, exist_ok=True)
                (self._path / name).write_bytes(content)
        self._held = files


def _with_paths(entry: dict[str, Any], paths: list[str]) -> dict[str, Any]:
    if "file" in entry:
        return entry | {"file": paths[0]}
    if "replace" in entry:  # such a member may be gone, or have become text
        stems = {Path(path).with_suffix("") for path in entry["replace"].values()}
        left = [path for path in paths if Path(path).with_suffix("") in stems]
        return entry | {"replace": {relative_path(path, entry["dir"]): path for path in left}}
    return entry | {"files": paths} if "files" in entry else entry
