"""The programs that stand before the compiler in a command, such as `ccache` and `cmake -E env`."""

import re
from pathlib import PureWindowsPath
from typing import NamedTuple

# Each launcher, and those of its options that take the next word as their value.
_LAUNCHERS = {
    **dict.fromkeys(("ccache", "sccache", "buildcache", "distcc", "icecc", "gomacc"), ()),
    "env": ("-u", "--unset"),
    "time": ("-f", "-o"),
    "nice": ("-n",),
    "xcrun": ("-sdk", "--sdk", "-toolchain", "--toolchain"),
    "cmake -E env": ("--modify",),
    "cmake -E time": (),
}
_ASSIGNMENT = re.compile(r"(\w+)=(.*)", re.S)
_MODIFICATION = re.compile(r"(\w+)=(\w+):(.*)", re.S)


class Launch(NamedTuple):
    command: list[str]  # the compiler and its arguments
    environment: dict[str, str | None]  # what the launchers set. None unsets a variable
    sdk: str  # as given to xcrun


def without_launchers(words: list[str]) -> Launch:
    """Raises ValueError for what cannot be followed."""
    rest, sdk, launcher = list(words), "", ""
    environment: dict[str, str | None] = {}
    while rest:
        program = PureWindowsPath(rest[0]).name.removesuffix(".exe")  # either kind of slash
        name = " ".join([program, *rest[1:3]]) if program == "cmake" else program
        if assignment := _ASSIGNMENT.fullmatch(rest[0]):
            environment[assignment[1]] = assignment[2]
            del rest[0]
        elif launcher and rest[0].startswith("-"):
            option, _, value = rest.pop(0).partition("=")
            if option in _LAUNCHERS[launcher] and rest and not value:
                value = rest.pop(0)
            if option in ("-u", "--unset"):
                environment[value] = None
            elif option in ("-sdk", "--sdk"):
                sdk = value
            elif option == "--modify":
                _modify(environment, value)
            elif launcher == "env" and option.startswith(("-C", "--chdir", "-S", "--split")):
                raise ValueError(f"`env {option}` is not supported")
        elif name in _LAUNCHERS:
            launcher = name
            del rest[: len(name.split())]
        else:
            return Launch(rest, environment, sdk)
    raise ValueError("its command names no compiler")


def _modify(environment: dict[str, str | None], change: str) -> None:
    """CMake's `NAME=OPERATION:VALUE`. A list starts empty: the build's own value is not known."""
    found = _MODIFICATION.fullmatch(change)
    if not found:
        raise ValueError(f"`--modify {change}` is not NAME=OPERATION:VALUE")
    name, operation, value = found.groups()
    if operation == "reset":
        environment.pop(name, None)
    elif operation in ("set", "unset"):
        environment[name] = value if operation == "set" else None
    else:
        separator = {"path": ":", "cmake": ";"}.get(operation.partition("_")[0], "")
        old = environment.get(name)
        parts = (old, value) if operation.endswith("append") else (value, old)
        environment[name] = separator.join(filter(None, parts))
