"""The frozen plan that has every key, and the files that it names."""

from pathlib import Path

EVERY_KEY = (Path(__file__).parents[1] / "frozen" / "plan-1.yaml").read_text()


def write_example(folder):
    (folder / "lib").mkdir()
    names = "a.ll b.ll a.c lib/c.ll libpacked.a compile_commands.json symbols.j2"
    for name in names.split():
        (folder / name).touch()
    (folder / "names.txt").write_text("exported\n")
    (folder / "plan.yaml").write_text(EVERY_KEY)
    return folder / "plan.yaml"
