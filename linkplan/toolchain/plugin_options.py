"""`plugin-opts`, in the spelling that clang hands to lld and gold, as a value."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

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
    "partition-static-data-sections": _SWITCH,
    "enable-tlsdesc": _SWITCH,
    "enable-jmc-instrument": _SWITCH,
    "global-isel": _SWITCH,
    "vector-library": _ANY_VALUE,
    "pass-remarks": _ANY_VALUE,
    "pass-remarks-missed": _ANY_VALUE,
    "pass-remarks-analysis": _ANY_VALUE,
    "crash-diagnostics-dir": _ANY_VALUE,
    "enable-machine-outliner": ("always", "never"),
}
_MEANING_ALONE = {"enable-machine-outliner": "always"}
# What clang hands to a linker and is nothing to llc, each with the reason.
_WITHOUT_EFFECT = {
    r"thinlto.*|unified-lto|jobs|lto-partitions|force-import-all": (
        "an output is generated from one whole module; `-j` sets the number of workers"
    ),
    r"dwo_dir": "debug info stays in the object; `flags: [-split-dwarf-output=...]` is llc's way",
    r"march|mtune": "the triple picks the architecture; for a processor, write `mcpu=NAME`",
    r"sample-profile|cs-profile-.*|(new|legacy|debug)-pass-manager|avail-extern-.*|amdgpu-"
    r"(internalize-symbols|enable-hipstdpar)": (
        "it is for the passes that optimise the IR, which run in an `opt` step, with its `flags`"
    ),
    r"opt-remarks-.*|stats-file|time-(trace.*|passes)|save-temps|obj-path|cache-(dir|policy)": (
        "a plan writes only its `outputs` and `reports`"
    ),
    r"disable-verify|pass-through|fresolution": "it is for the linker itself",
}


class CodegenOptions(NamedTuple):
    level: int | None = None  # None leaves it to the sources; for llc it is 2
    settings: tuple[tuple[str, str], ...] = ()  # sorted by name; a switch is `true` or `false`
    flags: tuple[str, ...] = ()  # the user's own for llc, which override the rest

    def with_default(self, name: str, value: str = "true") -> "CodegenOptions":
        """These options, with `name` set unless the user has set it. Features add up."""
        settings = {name: value} | dict(self.settings)
        if name == "mattr" and settings[name] != value:
            settings[name] = f"{value},{settings[name]}"
        return self._replace(settings=_sorted(settings))

    def with_flags_as_settings(self) -> "CodegenOptions":
        """For clang, which spells these in its own way. The flags that are left are LLVM's."""
        words, flags = [f"{name}={value}" for name, value in self.settings], []
        remaining = iter(self.flags)
        for flag in remaining:
            name, equals, value = flag.lstrip("-").partition("=")
            takes_value = name == "I" or _OPTIONS.get(name, _SWITCH) is not _SWITCH
            if takes_value and not equals and name not in _MEANING_ALONE:
                equals, value = "=", next(remaining, "")
            if level := re.fullmatch("--?O=?([0-3])", flag):
                words.append(f"O{level[1]}")
            elif name in _OPTIONS and (value in (*_OPTIONS[name], "") or not _OPTIONS[name]):
                words.append(name + equals + value)
            elif name != "I":
                flags.append(f"-{name}={value}" if takes_value else flag)
        parsed = parse_plugin_options(words)
        level_given = self.level if parsed.level is None else parsed.level
        return CodegenOptions(level_given, parsed.settings, tuple(flags))

    def llc_arguments(self) -> list[str]:
        has_level = any(re.fullmatch("--?O=?[0-3]?", flag) for flag in self.flags)
        level = [] if has_level else [f"-O{2 if self.level is None else self.level}"]
        return [*level, *with_tool_flags(self.settings, self.flags)]


def with_tool_flags(settings: Iterable[tuple[str, str]], flags: Sequence[str]) -> list[str]:
    """Arguments for a tool. LLVM 14 refuses an option that is given twice, unless it is a list."""
    overridden = {flag.lstrip("-").partition("=")[0] for flag in flags} - {"mattr"}
    return [*(f"-{name}={value}" for name, value in settings if name not in overridden), *flags]


def parse_plugin_options(words: Iterable[str]) -> CodegenOptions:
    """A later word overrides an earlier one. One that is not understood is an error."""
    level, settings = CodegenOptions().level, dict[str, str]()
    for word in words:
        option = _without_prefix(word)
        if why_without_effect(word):
            continue
        if re.fullmatch("O[0-3]", option):
            level = int(option[1])
            continue
        name, value = _setting(word, option)
        adds_features = name == "mattr" and name in settings
        settings[name] = f"{settings[name]},{value}" if adds_features else value
    return CodegenOptions(level, _sorted(settings))


def why_without_effect(word: str) -> str:
    """Empty if `word` has an effect, or is not understood."""
    name = _without_prefix(word).partition("=")[0]
    return next((why for names, why in _WITHOUT_EFFECT.items() if re.fullmatch(names, name)), "")


def asks_to_optimise(word: str) -> bool:
    return _without_prefix(word) in ("O1", "O2", "O3")


def _without_prefix(word: str) -> str:
    return re.sub(r"^(-Wl,)?(--?plugin-opt=)?-{0,2}", "", word)


def _setting(word: str, option: str) -> tuple[str, str]:
    name, equals, value = option.partition("=")
    if name not in _OPTIONS:
        raise failure(
            "unknown-plugin-opt",
            f"`{word}` is not a plugin option that linkplan understands",
            help=did_you_mean(name, _OPTIONS) or "the output's `flags` go to llc as they are",
        )
    choices = _OPTIONS[name]
    value = value if equals else _MEANING_ALONE.get(name, "")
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
