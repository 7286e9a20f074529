"""An installed linkplan has all that the checkout has."""

import subprocess
import sys
from zipfile import ZipFile

from hatchling.builders.wheel import WheelBuilder

from tests.docs.manual import ROOT


def test_the_wheel_holds_every_file_of_the_package_and_runs_by_itself(tmp_path):
    [wheel] = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with ZipFile(wheel) as archive:
        archive.extractall(tmp_path)
        held = set(archive.namelist())
    patterns = ("**/*.py", "schemas/*", "codes/*", "report/templates/**/*", "target/tables/*")
    needed = [path for pattern in patterns for path in ROOT.glob(f"linkplan/{pattern}")]
    assert {path.relative_to(ROOT).as_posix() for path in needed if path.is_file()} - held == set()

    recipe = ROOT / "recipes/inline-features/inline-features.plan.yaml"
    # `-m` looks in the current folder first, which is where the wheel was unpacked.
    command = [sys.executable, "-m", "linkplan", "run", recipe, "--report", "report.html"]
    subprocess.run(command, cwd=tmp_path, capture_output=True, check=True)
    assert "inline-features" in (tmp_path / "report.html").read_text(encoding="utf-8")
