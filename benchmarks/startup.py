"""Times `linkplan --help` beside a Python that only imports argparse.

Run it from the checkout: python -m benchmarks.startup
"""

import sys
from pathlib import Path

from benchmarks.measure import compare, report


def main() -> None:
    commands = {
        "python -c 'import argparse'": [sys.executable, "-c", "import argparse"],
        "linkplan --help": [str(Path(sys.executable).with_name("linkplan")), "--help"],
    }
    peer, cost = compare(commands, Path.cwd(), rounds=50).values()
    report("start-up time", cost.seconds / peer.seconds, 2)


if __name__ == "__main__":
    main()
