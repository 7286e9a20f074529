"""A step is a value: a function, the steps whose values it takes, and a key for its result.

The key is known before anything runs. What only running can tell, such as the headers that a source
includes, is in the outcome, and the scheduler watches those files.
"""

import marshal
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from linkplan.diagnostics import Diagnostic

# What a step is made from: digests, each under words that can precede "changed".
Ingredients = Mapping[str, str]


class Outcome(NamedTuple):
    """Other steps take the value, which may be large. The journal takes the facts."""

    value: Any = None  # None if the step failed. A step that packs it itself gives a Parcel
    facts: Any = None
    diagnostics: tuple[Diagnostic, ...] = ()
    read: tuple[str, ...] = ()  # files looked for, there or not; a library's folder ends in "/"
    wrote: tuple[tuple[str, str], ...] = ()  # files, each with its digest
    # Pairs of folders and names, where it matters which of the names are in which of the folders.
    searched: tuple[tuple[Sequence[str], Sequence[str]], ...] = ()
    why_volatile: str = ""  # why it must run every time, if it must


class Context(NamedTuple):
    """What a step's function is given."""

    values: Mapping[str, Any]  # of its inputs, by key
    jobs: int  # how many processes it may use
    will_be_packed: bool  # its value goes to the cache or to another process
    hints: set[str]  # left by earlier steps of its batch in this process. No result depends on them


class Codec(NamedTuple):
    """How a value or facts travel to the cache and to other processes."""

    pack: Callable[[Any], bytes] = marshal.dumps
    unpack: Callable[[bytes], Any] = marshal.loads


class Kind(NamedTuple):
    rank: int  # where its steps are listed
    activity: str  # for the progress bar
    value: Codec = Codec()
    facts: Codec = Codec()
    # Its key covers its inputs' values, so the files that those were made from do not matter.
    is_keyed_by_content: bool = False


class Step(NamedTuple):
    """Steps with one key are one piece of work. Compare keys: the inputs can be a long chain."""

    kind: Kind
    label: str  # "" keeps it out of the journal
    key: str
    ingredients: Ingredients  # the parts of the key that explain a rerun
    function: Callable[[Context], Outcome]  # picklable, if it can run anywhere
    inputs: tuple["Step", ...] = ()
    seconds: float = 0  # a rough cost, which only decides whether workers are worth starting
    runs_in: Literal["this process", "this machine", "any machine"] = "any machine"
    caches: Literal["nothing", "facts", "facts and value"] = "facts and value"
    # Files that the key covers and the function reads later, so they must not change in between.
    rereads: tuple[str, ...] = ()
    may_warn: bool = False  # so its diagnostics are wanted even when its value is not
