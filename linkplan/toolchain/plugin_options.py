"""`plugin-opts`, in the spelling that clang hands to lld and gold, as a value for llc."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from linkplan.diagnostics import did_you_mean, failure

_SWITCH = ("0", "1", "false", "true")
_ANY_VALUE = ()
# What each option may be set to. llc knows all of them by the same names.
_OPTIONS: dict[str, tuple[str, ...]] = {
    "mcpu": _ANY_VALUE,
    "mattr": _ANY_VALUE,
    "target-abi": _ANY_VALUE,
    "relocation-model": ("static", "pic", "dynamic-no-pic", "ropi", "rwpi", "ropi-rwpi"),
    "code-model": ("tiny", "small", "kernel", "medium", "large"),
    "debugger-tune": ("gdb", "lldb", "dbx", "sce"),
    "float-abi": ("default", "soft", "hard"),
    "frame-pointer": ("all", "non-leaf", "none"),
    "function-sections": _SWITCH,
    "data-sections": _SWITCH,
    "unique-section-names": _SWITCH,
    "addrsig": _SWITCH,
    "emulated-tls": _SWITCH,
    "generate-arange-section": _SWITCH,
    "split-machine-functions": _SWITCH,
    "stack-size-section": _SWITCH,
}


@dataclass(frozen=True)
class CodegenOptions:
    level: int = 2
    settings: tuple[tuple[str, str], ...] = ()  # sorted by name; a switch is `true` or `false`

    def with_default(self, name: str, value: str = "true") -> "CodegenOptions":
        """These options, with `name` set unless the user has set it. Features add up."""
        settings = {name: value} | dict(self.settings)
        if name == "mattr" and settings[name] != value:
            settings[name] = f"{value},{settings[name]}"
        return replace(self, settings=_sorted(settings))

    def llc_arguments(self) -> list[str]:
        return [f"-O{self.level}", *(f"-{name}={value}" for name, value in self.settings)]


def parse_plugin_options(words: Iterable[str]) -> CodegenOptions:
    """A later word overrides an earlier one. One that is not understood is an error."""
    level, settings = CodegenOptions.level, dict[str, str]()
    for word in words:
        option = re.sub(r"^(--?plugin-opt=)?-{0,2}", "", word)
        if re.fullmatch("O[0-3]", option):
            level = int(option[1])
            continue
        name, value = _setting(word, option)
        adds_features = name == "mattr" and name in settings
        settings[name] = f"{settings[name]},{value}" if adds_features else value
    return CodegenOptions(level, _sorted(settings))


def _setting(word: str, option: str) -> tuple[str, str]:
    name, equals, value = option.partition("=")
    if name not in _OPTIONS:
        advice = "write `mcpu=NAME`" if name in ("march", "mtune") else did_you_mean(name, _OPTIONS)
        raise failure(
            "unknown-plugin-opt",
            f"`{word}` is not a plugin option that linkplan understands",
            help=advice or f"it knows O0 to O3, {', '.join(_OPTIONS)}",
        )
    choices = _OPTIONS[name]
    if choices is _SWITCH and (not equals or value in choices):
        return name, "false" if value in ("0", "false") else "true"
    if not value or (choices and value not in choices):
        raise failure(
            "unknown-plugin-opt",
            f"`{word}` does not give `{name}` a value that it can have",
            help=f"use one of {', '.join(choices)}" if choices else f"write `{name}=VALUE`",
        )
    return name, value


def _sorted(settings: dict[str, str]) -> tuple[tuple[str, str], ...]:
    return tuple(sorted(settings.items()))
