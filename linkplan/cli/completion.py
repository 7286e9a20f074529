"""Print a script that makes a shell complete linkplan's commands, options and file names."""

import argparse
from importlib import import_module
from pathlib import Path

from linkplan.cli import COMMANDS
from linkplan.cli.console import output_path

EXAMPLES = """\
  linkplan completion bash > ~/.local/share/bash-completion/completions/linkplan
  linkplan completion zsh > ~/.zfunc/_linkplan    (a folder in $fpath)
  linkplan completion fish > ~/.config/fish/completions/linkplan.fish"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "fish", "tcsh"), help="the shell")


def execute(arguments: argparse.Namespace) -> int:
    import shtab

    parser = argparse.ArgumentParser(prog="linkplan")
    parser.add_argument("--version", action="store_true", help="show the version")
    commands = parser.add_subparsers()
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        import_module(f"linkplan.cli.{name}").add_arguments(command)
        for action in command._actions:
            if action.type in (Path, output_path):
                vars(action)["complete"] = shtab.FILE
    print(shtab.complete(parser, arguments.shell))
    return 0
