"""Module flags whose merge behaviour LLVM has changed. Unequal behaviours cannot be linked."""

from linkplan.ir.flags import Behaviour, Flag, module_flags, with_flags
from linkplan.ir.module import Module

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
    flags = module_flags(module)
    upgraded = [_upgraded(flag) for flag in flags]
    return module if upgraded == flags else with_flags(module, upgraded)


def _upgraded(flag: Flag) -> Flag:
    was_usual = flag.behaviour in (Behaviour.ERROR, Behaviour.MAX, Behaviour.OVERRIDE)
    return (
        flag._replace(behaviour=Behaviour.MIN) if was_usual and flag.key in _NOW_MINIMUM else flag
    )
