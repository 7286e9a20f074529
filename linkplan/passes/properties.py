"""The properties that IR can have, and a pass's contract about them.

A pass never names another pass: `lcssa` says that it preserves `stack-protected` without knowing
who establishes that. A plan may add properties of its own, by establishing them.
"""

from typing import NamedTuple

from linkplan.patterns import NamePatterns

CFG = "cfg"
LCSSA = "lcssa"
STACK_PROTECTED = "stack-protected"

PROPERTIES = {
    CFG: "each function keeps its blocks and the branches between them",
    LCSSA: "a value defined in a loop is used outside it only by a phi in an exit block",
    STACK_PROTECTED: "each function that needs a stack guard checks it before it returns",
}
# What a pass preserves when it changes no instruction.
BODY_PROPERTIES = tuple(PROPERTIES)
EVERYTHING = ("*",)


class Contract(NamedTuple):
    """What is not listed is not promised. `preserves` takes `*` patterns."""

    requires: tuple[str, ...] = ()
    establishes: tuple[str, ...] = ()
    preserves: tuple[str, ...] = ()

    def preserved(self, properties: tuple[str, ...]) -> tuple[str, ...]:
        kept = NamePatterns(self.preserves)
        return tuple(name for name in properties if name in kept)

    def after(self, before: tuple[str, ...]) -> tuple[str, ...]:
        """The properties that hold after the pass, given those that held before it."""
        return tuple(dict.fromkeys((*self.preserved(before), *self.establishes)))
