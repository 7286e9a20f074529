"""How much of a run's input is checked in full for damage."""

import math
from collections.abc import Iterable
from contextlib import suppress

from linkplan.load.soundness import CHECKED_BYTES, Budget
from linkplan.plan.model import File, Files, Plan


def soundness_budget(plans: Iterable[Plan], *, verify_each: bool) -> Budget:
    """Files that LLVM wrote are checked in full only where all of the plan's files can be."""
    if verify_each:
        return Budget(math.inf, covers_printed=True)
    contents = [module.content for plan in plans for module in plan.modules.values()]
    paths = {content.path for content in contents if isinstance(content, File)}
    paths.update(*(content.paths for content in contents if isinstance(content, Files)))
    size = 0
    for path in paths:
        with suppress(OSError):
            size += path.stat().st_size
        if size > CHECKED_BYTES:
            return Budget()
    return Budget(covers_printed=True)
