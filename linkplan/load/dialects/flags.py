"""Module flags whose merge behaviour LLVM has changed. Unequal behaviours cannot be linked."""

from dataclasses import replace

from linkplan.ir.contents.flags import MODULE_FLAGS, Behaviour, Flag, module_flags
from linkplan.ir.module import Module
from linkplan.load.dialects.lazily import with_nodes

MINIMUM_FLAGS_SINCE = 16

_NOW_MINIMUM = (
    '!"PIC Level"',
    '!"branch-target-enforcement"',
    '!"sign-return-address"',
    '!"sign-return-address-all"',
    '!"sign-return-address-with-bkey"',
    '!"cf-protection-branch"',
    '!"cf-protection-return"',
)


def has_minimum_flags(module: Module) -> bool:
    flags = module_flags(module)
    return any(flag.key in _NOW_MINIMUM and flag.behaviour == Behaviour.MIN for flag in flags)


def with_minimum_flags(module: Module) -> Module:
    listed = module.named_metadata.get(MODULE_FLAGS, ())
    flags = zip(listed, module_flags(module), strict=True)
    changed = {name: new.text for name, flag in flags if (new := _upgraded(flag)) != flag}
    if not changed:
        return module
    # A flag may be written in the list itself.
    listed = tuple(each if each in module.metadata else changed.get(each, each) for each in listed)
    named = {**module.named_metadata, MODULE_FLAGS: listed}
    return replace(with_nodes(module, changed.get), named_metadata=named)


def _upgraded(flag: Flag) -> Flag:
    was_usual = flag.behaviour in (Behaviour.ERROR, Behaviour.MAX, Behaviour.OVERRIDE)
    return (
        flag._replace(behaviour=Behaviour.MIN) if was_usual and flag.key in _NOW_MINIMUM else flag
    )
