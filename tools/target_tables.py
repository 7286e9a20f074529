"""Measures LLVM's CPUs and features, and rewrites their tables in linkplan/target/tables/.

    python tools/target_tables.py

It needs g++, the headers of the `DUMPED` versions, and llc of the `NAMED` ones. The newest version
decides what a name means; older ones add only the names that it has dropped.
"""

import re
import subprocess
import tempfile
from pathlib import Path

DUMPED = (22, 14)
NAMED = (19, 16, 15, 13)
TRIPLES = {"x86": "x86_64-unknown-linux-gnu", "aarch64": "aarch64-unknown-linux-gnu"}
# Where a caller with more features than its callee may still be refused.
MATCHED = ("arm", "powerpc")
# LLVM aborts on these, unless other features are set to suit them.
UNMEASURABLE = re.compile(r"noarm|execute-only|spe|efpu2|aix.*")
MATCHED_HEADER = """\
# Written by tools/target_tables.py. Each line is a family of targets, and the features that LLVM's
# inliner lets a caller have beyond its callee's. All others must match.
"""
TOOLS = Path(__file__).parent
HEADER = """\
# Written by tools/target_tables.py. Each line is a kind, a name, and the features that it implies.
# `like` shares another line's features. LLVM's inliner does not compare the `inline ignores`
# features, and wants the `inline inverts` ones of the callee when the caller has them.
"""


def output(*command, stdin=None):
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, check=True)
    return done.stdout, done.stderr


def build_dumper(version, folder):
    flags = output(f"llvm-config-{version}", "--cxxflags", "--ldflags", "--libs")[0].split()
    program = folder / f"dump-{version}"
    output("g++", TOOLS / "dump_subtargets.cpp", "-w", "-fno-access-control", *flags, "-o", program)
    return program


def dumped(program, triple):
    lines = map(str.split, output(program, triple)[0].splitlines())
    return {(kind, name): implies for kind, name, *implies in lines}


def named(version, triple):
    listing = output(f"llc-{version}", f"-mtriple={triple}", "-mattr=help", stdin="")[1]
    cpus, features = listing.split("Available features")[:2]
    for kind, text in (("cpu", cpus), ("feature", features)):
        yield from ((kind, name) for name in re.findall(r"^  (\S+) +- ", text, re.MULTILINE))


def inlined(triple, features, in_caller, in_callee):
    """The features for which `opt` inlines a callee that differs from its caller in just that."""
    text = f'target triple = "{triple}"\n'
    for name, implies in features.items():
        common = "".join(f"+{other}," for other in implies)
        text += f"""
            define void @"callee {name}"() "target-features"="{common}{in_callee}{name}" {{
              ret void
            }}
            define void @"caller {name}"() "target-features"="{common}{in_caller}{name}" {{
              call void @"callee {name}"()
              ret void
            }}"""
    result = output(f"opt-{DUMPED[0]}", "-S", "-passes=inline", stdin=text)[0]
    return {name for name in features if f'call void @"callee {name}"' not in result}


def table_lines(triple, dumpers):
    table = dumped(dumpers[0], triple)
    # A mode is chosen by the triple, and LLVM aborts on code that contradicts it.
    features = {
        name: implies
        for (kind, name), implies in table.items()
        if kind == "feature" and not re.fullmatch(r"\d+bit(-mode)?", name)
    }
    gained, lost = inlined(triple, features, "-", "+"), inlined(triple, features, "+", "-")
    for dumper in dumpers[1:]:
        table = dumped(dumper, triple) | table
    for version in NAMED:
        table = {key: [] for key in named(version, triple)} | table
    yield " ".join(["inline ignores", *sorted(gained & lost)])
    yield " ".join(["inline inverts", *sorted(gained - lost)])
    first_with = {}
    for (kind, name), implies in sorted(table.items()):
        first = first_with.setdefault((kind, *implies), name)
        is_shared = first != name and len(implies) > 3
        yield " ".join([kind, name, *(["like", first] if is_shared else implies)])


def extra_features(triple):
    names = [name for kind, name in named(DUMPED[0], triple) if kind == "feature"]
    measurable = {name: [] for name in names if not UNMEASURABLE.fullmatch(name)}
    return inlined(triple, measurable, "+", "-")


def matched_table():
    lines = (" ".join([family, *sorted(extra_features(family))]) for family in MATCHED)
    return MATCHED_HEADER + "\n".join(lines) + "\n"


def main():
    tables = TOOLS.parent / "linkplan" / "target" / "tables"
    (tables / "inlining.txt").write_text(matched_table())
    with tempfile.TemporaryDirectory() as folder:
        dumpers = [build_dumper(version, Path(folder)) for version in DUMPED]
        for family, triple in TRIPLES.items():
            path = tables / f"{family}.txt"
            path.write_text(HEADER + "\n".join(table_lines(triple, dumpers)) + "\n")


if __name__ == "__main__":
    main()
