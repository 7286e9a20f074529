"""Module flags whose name, value or merge behaviour LLVM has changed."""

from dataclasses import replace

from linkplan.ir.input_file import InputFile
from linkplan.ir.metadata.flags import (
    MODULE_FLAGS,
    Behaviour,
    Flag,
    integer_value,
    module_flags,
    with_flags,
)
from linkplan.ir.metadata.nodes import operands_of
from linkplan.ir.module import TopLevel
from linkplan.ir.tables.keywords import OPAQUE_POINTERS_SINCE

MINIMUM_FLAGS_SINCE = 16
FUNCTION_PROTECTION_SINCE = 19  # code generation looks only at a function's attributes
COPIED_PROTECTION_SINCE = 22  # a flag's value says whether the functions have those attributes

# Arm's branch protection. Each of these is the name of a flag and of a function attribute.
SIGNING = '"sign-return-address"'
PROTECTION_SWITCHES = (
    '"branch-target-enforcement"',
    '"branch-protection-pauth-lr"',
    '"guarded-control-stack"',
)
_SIGNING_FLAGS = (SIGNING, '"sign-return-address-all"', '"sign-return-address-with-bkey"')
_PROTECTION_FLAGS = (*PROTECTION_SWITCHES, *_SIGNING_FLAGS)
_COPIED = 2

_PIC_LEVEL, _PIE_LEVEL = '!"PIC Level"', '!"PIE Level"'
_OBJC_VERSION = '!"Objective-C Image Info Version"'
_OBJC_PROPERTIES = '!"Objective-C Class Properties"'
_OBJC_SECTION = '!"Objective-C Image Info Section"'
_OBJC_COLLECTION = '!"Objective-C Garbage Collection"'
# The behaviours that have since become "min". Unequal behaviours cannot be linked.
_NOW_MINIMUM = {
    _PIC_LEVEL: (Behaviour.ERROR, Behaviour.MAX),
    '!"branch-target-enforcement"': (Behaviour.ERROR,),
    **{f"!{name}": (Behaviour.ERROR,) for name in _SIGNING_FLAGS},
}
_ARC_MARKER = "clang.arc.retainAutoreleasedReturnValueMarker"
_LINKER_OPTIONS = "!llvm.linker.options"
_RENAMED_SINCE = 19
_RENAMED = {'!"amdgpu_code_object_version"': '!"amdhsa_code_object_version"'}


def has_minimum_flags(module: TopLevel) -> bool:
    flags = module_flags(module)
    return any(flag.key in _NOW_MINIMUM and flag.behaviour == Behaviour.MIN for flag in flags)


def version_from_flags(module: TopLevel) -> int:
    """The oldest LLVM that gives the module's flags their meaning, or 0 for any."""
    if _COPIED in protection_flags(module).values():
        return COPIED_PROTECTION_SINCE
    is_renamed = any(flag.key in _RENAMED.values() for flag in module_flags(module))
    return _RENAMED_SINCE if is_renamed else 0


def leaves_protection_to_flags(module: InputFile, own: int, wanted: int) -> bool:
    """Whether its functions need attributes for branch protection, or have those of an old form.

    LLVM 22 cannot tell the flags of LLVM 19 to 21 from older ones, and upgrades those too.
    """
    values = protection_flags(module).values()
    if _COPIED in values or FUNCTION_PROTECTION_SINCE <= own <= wanted < COPIED_PROTECTION_SINCE:
        return False
    return any(values) or (own < FUNCTION_PROTECTION_SINCE <= wanted and _is_for_arm(module))


def _is_for_arm(module: TopLevel) -> bool:
    return module.triple.startswith(("arm", "thumb", "aarch64"))


def protection_flags(module: TopLevel) -> dict[str, int | None]:
    """The values of the branch protection flags, by their names in quotes."""
    flags = module_flags(module) if _is_for_arm(module) else ()
    return {f.key[1:]: integer_value(f.value) for f in flags if f.key[1:] in _PROTECTION_FLAGS}


def with_minimum_flags(module: InputFile) -> InputFile:
    def upgraded(flag: Flag) -> Flag:
        is_old = flag.behaviour in _NOW_MINIMUM.get(flag.key, ())
        return flag._replace(behaviour=Behaviour.MIN) if is_old else flag

    return _with_flags(module, list(map(upgraded, module_flags(module))))


def with_new_flags(module: InputFile, wanted: int) -> InputFile:
    """With the names and values of LLVM `wanted`. Its functions must be upgraded already."""
    protection = protection_flags(module)

    def upgraded(flag: Flag) -> Flag:
        name = flag.key[1:]
        is_on = protection.get(name) and (name in PROTECTION_SWITCHES or protection.get(SIGNING))
        if is_on and wanted >= COPIED_PROTECTION_SINCE:
            return Flag(Behaviour.MIN, flag.key, f"i32 {_COPIED}")
        if flag.key in _RENAMED and wanted >= _RENAMED_SINCE:
            return flag._replace(key=_RENAMED[flag.key])
        if flag.key in (_PIC_LEVEL, _PIE_LEVEL) and flag.behaviour == Behaviour.ERROR:
            is_least = flag.key == _PIC_LEVEL and wanted >= OPAQUE_POINTERS_SINCE
            return flag._replace(behaviour=Behaviour.MIN if is_least else Behaviour.MAX)
        if flag.key == _OBJC_SECTION and flag.value.startswith('!"'):
            return flag._replace(value=flag.value.replace(" ", ""))
        return flag

    flags = [each for flag in module_flags(module) for each in _unpacked(upgraded(flag))]
    keys = {flag.key for flag in flags}
    if _OBJC_VERSION in keys and _OBJC_PROPERTIES not in keys:
        flags.append(Flag(Behaviour.OVERRIDE, _OBJC_PROPERTIES, "i32 0"))
    return _with_flags(module, flags)


def _unpacked(flag: Flag) -> list[Flag]:
    """Swift once kept its versions in the upper bytes of Objective-C's flag for collection."""
    if flag.key != _OBJC_COLLECTION or not flag.value.startswith("i32 "):
        return [flag]
    major, minor, abi, collection = ((integer_value(flag.value) or 0) % (1 << 32)).to_bytes(4)
    values = {_OBJC_COLLECTION: f"i8 {collection}"}
    if major or minor or abi:
        values['!"Swift ABI Version"'] = f"i32 {abi}"
        values['!"Swift Major Version"'] = f"i8 {major}"
        values['!"Swift Minor Version"'] = f"i8 {minor}"
    return [Flag(Behaviour.ERROR, key, value) for key, value in values.items()]


def with_linker_options(module: InputFile) -> InputFile:
    """They were once a flag."""
    options = next((f.value for f in module_flags(module) if f.key == '!"Linker Options"'), None)
    if not options or _LINKER_OPTIONS in module.named_metadata:
        return module
    listed = operands_of(module.metadata, options)
    return replace(module, named_metadata={**module.named_metadata, _LINKER_OPTIONS: listed})


def has_arc_flag(module: TopLevel) -> bool:
    return any(flag.key == f'!"{_ARC_MARKER}"' for flag in module_flags(module))


def with_arc_flag(module: InputFile) -> InputFile:
    """Objective-C's marker instruction was once named metadata, and no module can have both forms.

    Where it can, the old form stays: it tells LLVM to turn the runtime's calls into intrinsics.
    """
    named = dict(module.named_metadata)
    nodes = named.pop(f"!{_ARC_MARKER}", ())
    if not nodes or not (marker := operands_of(module.metadata, nodes[0])):
        return module
    text = marker[0].replace("#", ";") if marker[0].count("#") == 1 else marker[0]
    flags = [*module_flags(module), Flag(Behaviour.ERROR, f'!"{_ARC_MARKER}"', text)]
    return _with_flags(replace(module, named_metadata=named), flags)


def _with_flags(module: InputFile, flags: list[Flag]) -> InputFile:
    """To add a flag takes reading the whole file. To change one does not."""
    listed = module.named_metadata.get(MODULE_FLAGS, ())
    if len(flags) != len(listed):
        return InputFile.of(with_flags(module.module(), flags))
    pairs = zip(listed, module_flags(module), flags, strict=True)
    changed = {name: new.text for name, old, new in pairs if new != old}
    if not changed:
        return module
    # A flag may be written in the list itself.
    listed = tuple(each if each in module.metadata else changed.get(each, each) for each in listed)
    named = {**module.named_metadata, MODULE_FLAGS: listed}
    return replace(module.with_nodes(changed.get), named_metadata=named)
