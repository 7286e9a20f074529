"""Keeps assembly meaning what it meant in its own input, once all inputs are one module.

Separate objects have separate symbol tables, macros and assembler states. One module has one of
each, and assembly is only text, which does not follow a symbol to a new name. This file repairs
what it can, and the rest is an error that names both inputs.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from linkplan.analysis.assembly import Mention, ir_name
from linkplan.analysis.assembly_parser import ParsedAssembly, parse_assembly, usual_mode
from linkplan.diagnostics import Place, error, warning
from linkplan.ir.edit import as_declaration
from linkplan.ir.input_file import InputFile
from linkplan.ir.names import escape, label_prefix, other_spelling, plain
from linkplan.ir.scanning.references import references
from linkplan.link.destination import Destination, Entry, Input, NameInAssembly
from linkplan.link.resolution import gives_way
from linkplan.link.target import ModuleAssembly

_PASS_AS_OPERAND = "pass the symbol to the assembly as an operand, or rename one of the two"


def assign_names(destination: Destination) -> None:
    """Gives each name that assembly mentions to the symbol that the assembly means by it."""
    by_name: dict[str, list[NameInAssembly]] = defaultdict(list)
    for use in (*destination.names_in_assembly, *_names_in_included_files(destination)):
        if use.user is None or use.user.input is use.input:  # else its function was replaced
            by_name[use.name].append(use)
    for name, uses in by_name.items():
        holder = destination.entries.get(name)
        if holder is None:
            continue
        # A certain mention goes before a possible one, and then a local before an external.
        uses.sort(key=lambda use: (use.mention is Mention.POSSIBLE, not _own_local(use)))
        first, meant = uses[0], _own_local(uses[0])
        if holder is not meant and _was_local(holder):
            destination.give_name(name, meant)
        holder = destination.entries.get(name)
        for use in uses:
            local = _own_local(use)
            if holder and holder is not local and (local or holder is meant):
                _report_rival(destination, use, holder, first if holder is meant else None)
                break
            if local and not holder:
                _report_rival(destination, first, local, use)
                break


def _names_in_included_files(destination: Destination) -> Iterator[NameInAssembly]:
    """A file that `.include` names is not read. It may mention any static that is marked `used`."""
    for input in destination.inputs:
        if ".include" in "".join(input.file.asm):
            arrays = (array for array in input.arrays if array.name.endswith(".used"))
            for name in (name for array in arrays for name in references(array.body, "@")):
                if input.file.symbols[name].is_local and name in input.entries:
                    yield NameInAssembly(name, Mention.POSSIBLE, input, None)


def _own_local(use: NameInAssembly) -> Entry | None:
    """The local of the assembly's own input that has this name, if there is one."""
    entry = use.input.entries.get(use.name)
    return entry if entry and entry.input is use.input and _was_local(entry) else None


def _was_local(entry: Entry) -> bool:
    """Whether it was local in its input, and not only made so by an edge's `linkage`."""
    written = entry.input.file.symbols.get(entry.symbol.name)
    return entry.symbol.is_local and (written is None or written.is_local)


def _report_rival(
    destination: Destination, use: NameInAssembly, rival: Entry, pin: NameInAssembly | None
) -> None:
    """Reports that `rival` needs the name too: it is not local, or `pin` mentions it."""
    name, place = plain(use.name), _place_of_use(use)
    is_certain = all(each.mention is not Mention.POSSIBLE for each in (use, pin) if each)
    meant = _own_local(use)
    ours = f"the local at {meant.symbol.origin}" if meant else "a symbol outside its IR"
    why = "is named by its own input's assembly" if pin else "is not local"
    (destination.errors if is_certain else destination.log.warnings).append(
        (error if is_certain else warning)(
            "asm-renamed-symbol",
            f"assembly in `{use.input.file.name}` names `{name}`, "
            "and another symbol must have that name",
            place,
            notes=[
                f"the assembly in {place} means {ours}",
                f"the `{name}` at {rival.symbol.origin} {why}, so it cannot be renamed",
            ],
            help=_PASS_AS_OPERAND,
        )
    )


def joined(
    destination: Destination, pieces: Sequence[ModuleAssembly], triple: str
) -> Iterator[str]:
    """The lines of all inputs' module assembly. Each starts in the assembler's initial state."""
    parsed = [parse_assembly(piece.lines, triple) for piece in pieces]
    _check_definitions(destination, pieces, parsed)
    _check_sections(destination, pieces, parsed)
    defaults = {"section": ".text", "syntax": ".att_syntax", "mode": usual_mode(triple)}
    changed: set[str] = set()
    macros: dict[str, tuple[str, InputFile]] = {}
    for piece, found in zip(pieces, parsed, strict=True):
        for kind in filter(changed.__contains__, defaults):
            if kind in found.relies_on:
                changed.remove(kind)
                yield defaults[kind]
        changed -= found.leaves.keys()
        changed |= {kind for kind, directive in found.leaves.items() if directive}
        for name in found.purged_macros:
            macros.pop(name, None)
        for name, text in found.macros.items():
            if name in macros:
                yield escape(f".purgem {name}")
            first_text, first = macros.setdefault(name, (text, piece.module))
            if text != first_text:  # inline assembly sees only the last definition
                message = f"the assembly of two inputs defines the macro `{name}` differently"
                _clash(destination, message, _place(first), piece.module, "rename one")
        if "options" in found.leaves and piece is not pieces[-1]:  # RISC-V's have no default
            yield from (".option push", *piece.lines, ".option pop")
        else:
            yield from piece.lines


def _check_sections(
    destination: Destination, pieces: Sequence[ModuleAssembly], parsed: list[ParsedAssembly]
) -> None:
    sections: dict[str, tuple[str, InputFile]] = {}  # by name, the flags and their first input
    for (module, _), found in zip(pieces, parsed, strict=True):
        for name, flags in found.section_flags.items():
            first_flags, first = sections.setdefault(name, (flags, module))
            if flags != first_flags:
                message = (
                    f"the assembly of two inputs gives the section `{name}` "
                    f'the flags "{first_flags}" and "{flags}"'
                )
                _clash(destination, message, _place(first), module, "give both the same flags")


def _check_definitions(
    destination: Destination, pieces: Sequence[ModuleAssembly], parsed: list[ParsedAssembly]
) -> None:
    """Checks each label against the other inputs' labels, and against the symbols of the IR."""
    definers: dict[str, int] = {}
    exported = {label for found in parsed for label in found.exported}
    for number, ((module, _), found) in enumerate(zip(pieces, parsed, strict=True)):
        for label in found.definitions:
            if (first := definers.setdefault(label, number)) != number:
                message = f"the assembly of two inputs defines the symbol `{label}`"
                cure = "rename one, or guard both with `.ifndef`"
                _clash(destination, message, _place(pieces[first].module), module, cure)
                continue
            # A macro may export it.
            is_private = label not in exported and not any(each.macros for each in parsed)
            name = ir_name(label, module)
            other = other_spelling(name, label_prefix(module.datalayout, module.triple)) or ""
            for entry in filter(None, map(destination.entries.get, (name, other))):
                _resolve_label(destination, entry, module, label in exported, is_private)


def _resolve_label(
    destination: Destination, entry: Entry, module: InputFile, is_exported: bool, is_private: bool
) -> None:
    """Resolves a label in the assembly of `module` against the IR's symbol of that name."""
    symbol, name = entry.symbol, plain(entry.name)
    if not symbol.is_emitted:
        user = _other_user(destination, entry, module) if is_private else None
        if user:
            message = f"a local label `{name}` in assembly would take another input's uses of it"
            place = user.file.symbols[symbol.name].origin
            _clash(destination, message, place, module, "rename the label, or add `.globl` for it")
    elif symbol.linkage == "private" or _is_from(entry.input, module):
        return  # any clash was there before the link
    elif is_exported and gives_way(symbol) and not entry.input.is_aliased(symbol):
        destination.replace(entry, as_declaration(symbol), entry.input)
    else:
        message = f"`{name}` is defined both in assembly and in the IR"
        _clash(destination, message, symbol.origin, module, "rename or remove one of the two")


def _other_user(destination: Destination, entry: Entry, module: InputFile) -> Input | None:
    name = entry.symbol.name
    others = (each for each in destination.inputs if not _is_from(each, module))
    return next((each for each in others if each.uses(name, entry)), None)


def _is_from(input: Input, module: InputFile) -> bool:
    return (input.file.name, input.file.asm) == (module.name, module.asm)


def _place_of_use(use: NameInAssembly) -> Place:
    return use.user.symbol.origin if use.user else _place(use.input.file)


def _place(module: InputFile) -> Place:
    """Assembly has no recorded origin. This is the module's file, if it came from only one."""
    places = [*module.origins.values(), *(symbol.origin for symbol in module.index.values())]
    files = {place.file for place in places}
    return Place(files.pop() if len(files) == 1 else module.name)


def _clash(
    destination: Destination, message: str, other: Place, module: InputFile, cure: str
) -> None:
    here = _place(module)
    notes = [f"one is in {other}, the other in the assembly of {here}"]
    destination.errors.append(error("asm-clash", message, here, notes=notes, help=cure))
