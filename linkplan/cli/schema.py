"""Print the JSON Schema of plans, with which an editor completes and explains every key."""

import argparse

from linkplan.plan.schema import schema_text

EXAMPLES = """\
  linkplan schema > plan.schema.json
  and then, as a plan's first line:
  # yaml-language-server: $schema=plan.schema.json"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It has none."""


def execute(arguments: argparse.Namespace) -> int:
    print(schema_text(), end="")
    return 0
