"""Who wrote a file, and so which LLVM's dialect it is read in.

LLVM names itself `LLVM19.1.7`. Vendors put their own names and numbers there, but every LLVM also
lists all the kinds of metadata attachment that it has built in, and that list dates it.
"""

from collections.abc import Collection
from typing import NamedTuple

from linkplan.bitcode.blocks import BlockId
from linkplan.bitcode.reading.container import Container
from linkplan.bitcode.reading.faults import Malformed, Unknown
from linkplan.bitcode.reading.operands import characters
from linkplan.bitcode.records import IdentificationCode
from linkplan.ir.tables.keywords import NEWEST, OLDEST
from linkplan.regexes import regex

_LLVM_VERSION = regex(r"LLVM ?([0-9]{1,3})\.")
_FIRST_WITH_KIND = {
    "!annotation": 12,
    "!func_sanitize": 15,
    "!kcfi_type": 16,
    "!coro.outside.frame": 17,
    "!mmra": 19,
    "!noalias.addrspace": 20,
    "!callee_type": 21,
    "!alloc_token": 22,
}


class Producer(NamedTuple):
    version: int  # of LLVM; 0 if nothing shows it

    @property
    def dialect(self) -> int:
        """Older bitcode is brought up to the oldest, and newer is read if it fits the newest."""
        return min(max(self.version, OLDEST), NEWEST)

    @property
    def needs_upgrades(self) -> bool:
        return self.version < OLDEST


def named_version(container: Container) -> int:
    """The version in the producer's name, or 0. From here on, errors name the producer."""
    blocks = container.blocks(BlockId.IDENTIFICATION)
    if not blocks:
        container.module()
        raise Unknown("format: it names no producer, as before LLVM 3.8")
    fields = {record[0]: record[1:] for record in container.stream.read(blocks[0]).records}
    name, epoch = fields.get(IdentificationCode.PRODUCER), fields.get(IdentificationCode.EPOCH)
    if name is None or not epoch:
        raise Malformed("its producer has no name or epoch")
    container.faults.producer = ascii(characters(name)[:100])[1:-1]
    if epoch != (0,):
        raise Unknown(f"epoch {epoch[0]}")
    found = _LLVM_VERSION.match(container.faults.producer)
    return int(found[1]) if found else 0


def version_from_kinds(kinds: Collection[str]) -> int:
    version = 0
    for kind, first in _FIRST_WITH_KIND.items():
        if kind not in kinds:
            break
        version = first
    return version
