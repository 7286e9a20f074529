"""Files that hold code for several targets, and which of it a link takes.

Each target's share of such a file is an image. A universal Mach-O file has one for each
architecture, and clang's offloading containers have one for each GPU. A host object may have IR of
its own beside its images.
"""

import struct
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from linkplan.diagnostics import LinkplanError, Place, failure
from linkplan.ir.attributes import attribute_list
from linkplan.ir.input_file import InputFile
from linkplan.load import offloading
from linkplan.load.formats import (
    BUNDLE_MAGIC,
    OFFLOAD_SECTION,
    Image,
    ImageChoice,
    Member,
    ObjectSection,
    Target,
    byte_range,
    image_format,
)
from linkplan.load.modules import open_input
from linkplan.target.features import processor_in
from linkplan.target.triple import architecture, differing_parts, is_unknown

_HOST = "host"
_HOW_TO_CHOOSE = "name one with `image:` in a plan, or with `--image` on the command line"

_ANY_CPU = ("", "generic")
_TARGET_ID_FEATURES = ("sramecc", "xnack")  # which AMD's GPU names may end in, as `gfx90a:xnack+`
# A slice's CPU type and subtype, and its start and size; by the last byte of the file's magic.
_SLICES = {0xBE: struct.Struct(">IIII4x"), 0xBF: struct.Struct(">IIQQ8x")}
_SUBTYPE_MASK = 0xFFFFFF
# By CPU type and subtype. None stands for every subtype that is not listed.
_MACH_O_ARCHITECTURES = {
    (7, None): "i386", (0x1000007, None): "x86_64", (0x1000007, 8): "x86_64h",
    (12, None): "arm", (12, 6): "armv6", (12, 9): "armv7", (12, 11): "armv7s", (12, 12): "armv7k",
    (12, 14): "armv6m", (12, 15): "armv7m", (12, 16): "armv7em",
    (0x100000C, None): "arm64", (0x100000C, 2): "arm64e", (0x200000C, None): "arm64_32",
    (18, None): "ppc", (0x1000012, None): "ppc64",
}  # fmt: skip


def images_in(
    file: Member, sections: Sequence[ObjectSection], own: Sequence[Member]
) -> list[Image]:
    """Every image of `file`, which has these sections and these modules of its own."""
    try:
        images = list(_container_images(file.content))
        for name, section in sections:
            if name.startswith(OFFLOAD_SECTION):
                images += offloading.binary_images(section)
            elif name.startswith(prefix := BUNDLE_MAGIC.decode()):
                images.append(offloading.bundled(name.removeprefix(prefix), section))
        # A fat LTO object has its images twice: in a section, and in the module that it embeds.
        return images or [one for host in _opened(own) for one in offloading.embedded_images(host)]
    except (ValueError, struct.error) as problem:
        why = problem if isinstance(problem, ValueError) else "it ends inside a header"
        message = f"the images in this file cannot be read: {why}"
        advice = "if the file is cut or corrupt, build or copy it again"
        raise failure("not-ir", message, Place(file.name), help=advice) from None


def _container_images(content: bytes) -> Iterable[Image]:
    if image_format(content) == "a compressed offload bundle":
        content = offloading.decompressed(content)
    match image_format(content):
        case "a universal Mach-O file":
            return _slices(content)
        case "an offload binary":
            return offloading.binary_images(content)
        case "an offload bundle":
            return offloading.bundle_images(content)
        case "an offload bundle of text":
            return offloading.text_bundle_images(content)
    return ()


def _slices(content: bytes) -> Iterator[Image]:
    entry, count = _SLICES[content[3]], int.from_bytes(content[4:8], "big")
    for cpu, subtype, start, size in entry.iter_unpack(byte_range(content, 8, count * entry.size)):
        general = _MACH_O_ARCHITECTURES.get((cpu, None), f"cputype{cpu}")
        name = _MACH_O_ARCHITECTURES.get((cpu, subtype & _SUBTYPE_MASK), general)
        yield Image(Target(name), byte_range(content, start, size))


def chosen_modules(
    file: Member, own: list[Member], images: list[Member], choice: ImageChoice
) -> list[Member]:
    """Chooses among a file's `own` modules and the modules in its `images`.

    The result is empty if the file has no code for the destination's target.
    """
    if choice.name == _HOST and (host := own or [one for one in images if one.is_host]):
        return host
    if choice.name:
        return _for_target(file, images, _named_target(file, own, images, choice.name))
    destination = choice.destination()
    if own and (not destination or _is_for(own, destination)):
        return own
    return _for_target(file, images, destination) or own


def _is_for(modules: list[Member], destination: Target) -> bool:
    target = target_of_members(modules)
    return not target or _same_machine(target.triple, destination.triple)


def _named_target(file: Member, own: list[Member], images: list[Member], name: str) -> Target:
    targets = _targets(images)
    named = [one for one in targets if name in (str(one), one.cpu)] or [
        one
        for one in targets
        if _same_machine(name, one.triple) or (one.cpu and _same_cpu(one.cpu, name))
    ]
    if not named:
        message = f"this file has no image for `{name}`"
        notes = choice_notes([*own, *images])
        raise failure("unknown-image", message, Place(file.name), notes=notes)
    return _only_one(file, named)


def _for_target(file: Member, images: list[Member], wanted: Target | None) -> list[Member]:
    """As in clang's linker, an image for no particular CPU comes along with the one that fits."""
    fitting = [one for one in _targets(images) if not wanted or _fits(one, wanted)]
    if not fitting:
        return []
    best = wanted if wanted and wanted.cpu and wanted in fitting else _only_one(file, fitting)
    taken = [one for one in fitting if one == best or _is_generic_for(one, best)]
    return [one for one in images if one.target in taken]


def _only_one(file: Member, targets: list[Target]) -> Target:
    distinct = [one for one in targets if not any(_is_generic_for(one, other) for other in targets)]
    if len(distinct) > 1:
        message = "this file has images for several targets, and nothing says which to take"
        notes = [f"it has `{target}`" for target in distinct]
        raise failure(
            "ambiguous-image", message, Place(file.name), notes=notes, help=_HOW_TO_CHOOSE
        )
    return distinct[0]


def choice_notes(members: Sequence[Member]) -> list[str]:
    """Notes that say what a file has to choose from."""
    names = (str(one.target) if one.target else _HOST for one in members)
    return [f"it has `{name}`" for name in dict.fromkeys(names)]


def _targets(images: list[Member]) -> list[Target]:
    return list(dict.fromkeys(one.target for one in images if one.target))


def _is_generic_for(one: Target, other: Target) -> bool:
    return one.triple == other.triple and one.cpu in _ANY_CPU and other.cpu not in _ANY_CPU


def _fits(image: Target, wanted: Target) -> bool:
    is_for_any_cpu = image.cpu in _ANY_CPU or wanted.cpu in _ANY_CPU
    return _same_machine(image.triple, wanted.triple) and (
        is_for_any_cpu or _same_cpu(image.cpu, wanted.cpu)
    )


def _same_cpu(first: str, second: str) -> bool:
    """`gfx90a` goes with `gfx90a:xnack+` and with `gfx90a:xnack-`, but those two do not."""
    (cpu, *features), (other_cpu, *other_features) = first.split(":"), second.split(":")
    opposites = {one.translate(str.maketrans("+-", "-+")) for one in other_features}
    return cpu == other_cpu and opposites.isdisjoint(features)


def _same_machine(first: str, second: str) -> bool:
    """Compares two triples. A universal file names only an architecture, so that will do too."""
    if "-" not in first or "-" not in second:
        first, second = architecture(first), architecture(second)
    return not differing_parts(first, second)


def target_of(module: InputFile) -> Target | None:
    """The module's triple, and the CPU of the first attribute group that names one."""
    if not module.triple or is_unknown(module.triple):
        return None
    groups = module.attribute_groups
    for cpu, _, features in (processor_in(attribute_list(groups, group)) for group in groups):
        if cpu:
            suffixes = sorted(f":{f[1:]}{f[0]}" for f in features if f[1:] in _TARGET_ID_FEATURES)
            return Target(module.triple, cpu + "".join(suffixes))
    return Target(module.triple)


def target_of_members(members: Iterable[Member]) -> Target | None:
    return first_target(map(target_of, _opened(members)))


def first_target(targets: Iterable[Target | None]) -> Target | None:
    """A link's target: its first input's. If that names no CPU, a later input may."""
    first = None
    for target in filter(None, targets):
        first = first or target
        if target.cpu not in _ANY_CPU and _same_machine(first.triple, target.triple):
            return target
    return first


def _opened(members: Iterable[Member]) -> Iterator[InputFile]:
    for member in members:
        with suppress(LinkplanError):  # the link that reads it says what is wrong
            yield open_input(member.content, member.name, checked=False)
