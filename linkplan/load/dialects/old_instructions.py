"""Instructions that LLVM's bitcode reader changes, and that its text reader takes as they are."""

from dataclasses import replace

from linkplan.ir.attributes import AttributeGroups, attribute_list, attributes_of
from linkplan.ir.body.function import Instruction, with_attachments
from linkplan.ir.input_file import InputFile
from linkplan.ir.module import Symbol
from linkplan.ir.names import STRING
from linkplan.load.dialects.calls import instructions_of, replace_instructions
from linkplan.regexes import regex

_GROUP = regex(rf"{STRING}|#\d+")
_UNSAFE_ATOMICS = '"amdgpu-unsafe-fp-atomics"'
_ATOMIC_PERMISSIONS = dict.fromkeys(
    (
        "!amdgpu.no.fine.grained.host.memory",
        "!amdgpu.no.remote.memory.access",
        "!amdgpu.ignore.denormal.mode",
    ),
    "!{}",
)


def without_stray_strictfp(module: InputFile) -> InputFile:
    """`strictfp` on a call once meant `nobuiltin`. Now it needs a caller that has it too."""
    groups, renames = AttributeGroups(module.attribute_groups), dict[str, str]()
    for name in module.attribute_groups:
        if "strictfp" in (attributes := attribute_list(module.attribute_groups, name)):
            words = ("nobuiltin" if one == "strictfp" else one for one in attributes)
            renames[name] = groups.add(dict.fromkeys(words))

    def relaxed(one: Instruction) -> str:
        if "@llvm.experimental.constrained." in one.text:
            return one.text
        return _GROUP.sub(lambda found: renames.get(found[0], found[0]), one.text)

    def upgraded(symbol: Symbol) -> str:
        body = symbol.body
        if symbol.kind != "function" or "strictfp" in attributes_of(symbol, module):
            return body
        if renames.keys().isdisjoint(_GROUP.findall(body)):
            return body
        return replace_instructions(symbol, instructions_of(symbol), relaxed)

    return replace(module.with_bodies(upgraded), attribute_groups=groups.groups)


def with_atomic_permissions(module: InputFile) -> InputFile:
    """Since LLVM 20, AMD's GPUs use their own floating-point atomics only where metadata allows."""

    def permitted(one: Instruction) -> str:
        if one.opcode != "atomicrmw" or not one.operation.variant.startswith("f"):
            return one.text
        text, attachments = one.split_attachments()
        return with_attachments(text, attachments | _ATOMIC_PERMISSIONS)

    def upgraded(symbol: Symbol) -> str:
        unsafe = attributes_of(symbol, module).get(_UNSAFE_ATOMICS)
        if symbol.kind != "function" or not unsafe or unsafe.string != "true":
            return symbol.body
        return replace_instructions(symbol, instructions_of(symbol), permitted)

    return module.with_bodies(upgraded)
