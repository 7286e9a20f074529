"""Ten times the modules, or the destinations, should take about ten times as long.

Run it from the checkout: python -m benchmarks.scaling
"""

import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks.measure import LINKPLAN, Command, compare, options, report


def clashing_module(number: int) -> str:
    """Its local names are every other module's too, and so is its type's, with another body."""
    return f"""\
%struct.state = type {{ i32, [{number + 1} x i8] }}
@state = internal global %struct.state zeroinitializer
@.str = private constant [3 x i8] c"hi\\00"
declare i32 @puts(ptr)
define internal i32 @helper() {{
  %said = call i32 @puts(ptr @.str)
  %value = load i32, ptr @state
  ret i32 %value
}}
define i32 @entry{number}() {{
  %value = call i32 @helper()
  ret i32 %value
}}
"""


def many_sources(folder: Path, size: int) -> str:
    for number in range(size):
        (folder / f"m{number}.ll").write_text(clashing_module(number))
    return 'modules: {all: {files: ["m*.ll"]}}\noutputs: [{module: all, file: all.ll}]\n'


def many_destinations(folder: Path, size: int) -> str:
    (folder / "source.ll").write_text(clashing_module(0))
    names = [f"d{number}" for number in range(size)]
    lines = [
        "modules:\n  source: source.ll",
        *(f"  {name}: {{}}" for name in names),
        "edges:",
        *(f"  - {{from: source, to: {name}}}" for name in names),
        "outputs:",
        *(f"  - {{module: {name}, file: {name}.ll}}" for name in names),
    ]
    return "\n".join(lines)


def measure(what: str, write_inputs: Callable[[Path, int], str], small: int, rounds: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        commands: dict[str, Command] = {}
        for size in (small, 10 * small):
            folder = Path(scratch, str(size))
            folder.mkdir()
            plan = folder / "scaling.plan.yaml"
            plan.write_text(f"version: 1\n{write_inputs(folder, size)}")
            run = [*LINKPLAN, "run", plan, "--no-cache", "--out-dir", folder / "out"]
            commands[f"{size} {what}"] = run
        few, many = compare(commands, Path(scratch), rounds).values()
        report(f"ten times the {what}, wall time", many.seconds / few.seconds, 12)


if __name__ == "__main__":
    rounds = options(__doc__).parse_args().rounds
    measure("clashing modules", many_sources, 1000, rounds)
    measure("destinations", many_destinations, 100, rounds)
