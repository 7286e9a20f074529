"""A module in canonical form: each symbol as short lines of text, printed by `printer.py`."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from linkplan.analysis.assembly import named_in_asm
from linkplan.comparison.printer import Printer, intrinsic_name, words
from linkplan.ir.attributes import attributes_of
from linkplan.ir.body.errors import blaming
from linkplan.ir.body.reader import open_function
from linkplan.ir.constants import USED_ARRAYS
from linkplan.ir.cursor import Mistake
from linkplan.ir.grammar.constants import parse_constant
from linkplan.ir.grammar.metadata import parse_node
from linkplan.ir.grammar.operations import parse_operation
from linkplan.ir.grammar.result_types import result_type
from linkplan.ir.grammar.symbols import (
    parse_attachments,
    parse_extras,
    parse_signature,
    parse_target,
)
from linkplan.ir.metadata.flags import DEBUG_FLAGS, MODULE_FLAGS
from linkplan.ir.metadata.nodes import node_text
from linkplan.ir.metadata.stripping import strip_debug
from linkplan.ir.module import Module, Symbol
from linkplan.ir.names import escape, is_numbered, plain, stem
from linkplan.ir.scanning.instructions import local_names, substitute_locals
from linkplan.ir.scanning.references import references, symbol_references, without_names
from linkplan.ir.scanning.syntax import split_commas, squeeze
from linkplan.ir.tables.opcodes import DEBUG_PREFIX
from linkplan.ir.text.writer import symbol_text
from linkplan.ir.types import OPAQUE, parse_type
from linkplan.load.dialects.dialect import LIFETIME_MARKERS

_LONGEST_INITIALIZER = 100  # a longer aggregate gets a line for each element
# `#pragma clang section` names a variable's section through one of these.
_SECTION_ATTRIBUTES = ('"bss-section"', '"data-section"', '"relro-section"', '"rodata-section"')
# With typed pointers, a GPU's compiler knows an image or an event only by its struct's name.
_BUILTIN_TYPES = ("opencl.", "spirv.")


class CanonicalLine(NamedTuple):
    text: str
    defines: tuple[str, ...] = ()  # local values and blocks


class CanonicalModule:
    """`symbols` and `lines` leave out intrinsics, and the anonymous constants, such as strings.

    A constant that is in `keep_names` does not count as anonymous.
    """

    def __init__(self, module: Module, *, debug_info: bool, keep_names: Collection[str]) -> None:
        self.module = module = module if debug_info else _without_debug_info(module)
        self._printer = Printer(module)
        self._debug_info = debug_info
        self._format_of = cache(self._format)
        self.text = cache(self._text)
        self.named_in_asm = named_in_asm(module, module.symbols.values())
        named = {*self.named_in_asm, *keep_names}
        self.constants = {n for n, s in module.symbols.items() if self._is_literal(s)} - named
        # An intrinsic is left out, since each call of it says all that its declaration does.
        self.symbols = {
            name: symbol
            for name, symbol in module.symbols.items()
            if name not in self.constants and not _is_known_intrinsic(symbol)
        }
        self.lines = {name: self._lines(symbol) for name, symbol in self.symbols.items()}
        self.properties = self._properties()

    def is_anonymous(self, name: str) -> bool:
        return name[0] in "§!" or name in self.constants

    def anonymous_in(self, text: str) -> list[str]:
        """The types, nodes and anonymous constants that `text` mentions, with repeats."""
        return list(filter(self.is_anonymous, references(text)))

    def sections(self) -> dict[str, list[str]]:
        """The definitions in each named section, in the order in which they are emitted."""
        members: dict[str, list[str]] = {}
        for symbol in sorted(self.symbols.values(), key=lambda symbol: symbol.kind):
            if symbol.is_declaration or symbol.section == '"llvm.metadata"':
                continue
            for section in self._sections_of(symbol):
                members.setdefault(section, []).append(symbol.name)
        return members

    def _is_literal(self, symbol: Symbol) -> bool:
        """Whether it is a string literal or the like, of which neither name nor address matters."""
        is_mergeable = symbol.linkage == "private" and symbol.constant and bool(symbol.unnamed_addr)
        return is_mergeable and not symbol.comdat and not self._sections_of(symbol)

    def _sections_of(self, symbol: Symbol) -> list[str]:
        if symbol.section.strip('"'):
            return [symbol.section]
        attributes = attributes_of(symbol, self.module)
        return [f'"{attributes[key].string}"' for key in _SECTION_ATTRIBUTES if key in attributes]

    def _properties(self) -> dict[str, list[str]]:
        """What belongs to no symbol, as lines under a title."""
        module = self.module
        used = {name for each in module.symbols.values() for name in symbol_references(each, "@")}
        unused = [symbol for name, symbol in module.symbols.items() if name not in used]
        properties = {
            "target triple": [f'"{module.triple}"'],
            "target datalayout": [f'"{module.datalayout}"'],
            "asm": [f'"{line}"' for text in module.asm for line in _asm_lines(text)],
            "unused constants": [self.text(s.name) for s in unused if s.name in self.constants],
            "unused intrinsics": [
                f"{intrinsic_name(symbol.name)}: {parse_signature(symbol).type}"
                for symbol in unused
                # LLVM removes the calls of these when it upgrades them.
                if _is_known_intrinsic(symbol)
                and not symbol.name.startswith((DEBUG_PREFIX, LIFETIME_MARKERS))
            ],
        }
        for name, nodes in module.named_metadata.items():
            properties[name] = [self._printer.node(node) for node in nodes]
        return properties

    def _text(self, name: str) -> str:
        """All of a symbol's lines, or the definition of something anonymous."""
        if not self.is_anonymous(name):
            return "\n".join([line.text for line in self.lines[name]])
        if name[0] == "@":
            return " ".join([line.text.strip() for line in self._lines(self.module.symbols[name])])
        if name[0] == "!":
            return f"{name} = {_without_unit_contents(self._printer.node(name))}"
        body = self.module.types[name]
        if body == OPAQUE and plain(name).startswith(_BUILTIN_TYPES):
            return f'{name} = type opaque "{escape(plain(stem(name)))}"'
        return f"{name} = type {body if body == OPAQUE else parse_type(body)}"

    def _lines(self, symbol: Symbol) -> list[CanonicalLine]:
        """The header, a line for each attribute and attachment, and the body."""
        printer = self._printer
        with blaming(symbol):
            attributes = attributes_of(symbol, self.module)
            if alignment := attributes.pop("align", None):
                symbol = symbol._replace(alignment=alignment.number or 0)
            properties = [
                *printer.attribute_list(attributes.values(), of_function=True),
                *self._comdat(symbol),
                *printer.attachments(parse_attachments(symbol)),
            ]
            bare = self._without_defaults(symbol)._replace(attributes="", comdat="", attachments="")
            is_function = symbol.kind == "function"
            header, *body = self._function(bare) if is_function else self._variable(bare)
        return [header, *(CanonicalLine(f"    {each}") for each in properties), *body]

    def _without_defaults(self, symbol: Symbol) -> Symbol:
        extras, is_function = parse_extras(symbol), symbol.kind == "function"
        usual_space = self._printer.layout.program_address_space if is_function else 0
        listed = [
            f'gc "{extras.gc}"' if extras.gc else "",
            *(f"{word} {self._printer.typed(one)}" for word, one in extras.constants.items()),
            extras.code_model and f'code_model "{extras.code_model}"',
            *sorted({*extras.sanitizer_flags}),
        ]
        return symbol._replace(
            address_space=None if symbol.address_space == usual_space else symbol.address_space,
            section=symbol.section.strip('"') and symbol.section,
            partition=symbol.partition.strip('"') and symbol.partition,
            extras=(" " if is_function else ", ").join(filter(None, listed)),
        )

    def _comdat(self, symbol: Symbol) -> list[str]:
        """A comdat that is named after a symbol is renamed with it, so it mentions the symbol."""
        if not symbol.comdat:
            return []
        leader = f"@{symbol.comdat[1:]}"
        name = leader if leader in self.module.symbols else symbol.comdat
        return [f"comdat {self.module.comdats[symbol.comdat]} of {name}"]

    def _variable(self, symbol: Symbol) -> list[CanonicalLine]:
        """Also for an alias or an ifunc."""
        type, content, elements = parse_type(symbol.type), None, []
        if symbol.kind != "variable":
            target = parse_target(symbol)
            if target.expression:  # the text may leave its type out
                types, is_typed = self.module.types, bool(self.module.typed_pointers)
                actual = result_type(target.expression, types, typed_pointers=is_typed)
                target = target._replace(type=actual)
            content = self._printer.typed(target)
        elif not symbol.is_declaration:
            try:
                content = self._printer.value(parse_constant(symbol.body, type))
            except Mistake:  # perhaps a later LLVM's syntax, which is compared as it is written
                content = squeeze(symbol.body)
            is_set = symbol.name in USED_ARRAYS
            # Names are not counted, since the two modules may spell the same one differently.
            is_long = len(without_names(content)) > _LONGEST_INITIALIZER
            if (is_set or is_long) and content[0] in "[{":
                content, elements = f"{content[0]}...{content[-1]}", split_commas(content[1:-1])
            if is_set:
                elements.sort(key=_stable_names)
        header = symbol_text(symbol._replace(type=type.text, content=content)).rstrip()
        return [CanonicalLine(header), *(CanonicalLine(f"  {element}") for element in elements)]

    def _function(self, symbol: Symbol) -> Iterator[CanonicalLine]:
        printer, signature = self._printer, parse_signature(symbol)
        function = None if symbol.is_declaration else open_function(symbol)
        names = [parameter.name for parameter in function.parameters] if function else []
        parameters = [
            printer.typed(parameter._replace(text=names[position] if names else "")).rstrip()
            for position, parameter in enumerate(signature.parameters)
        ]
        attributes, result = signature.result_attributes, signature.type.parts[0]
        header = symbol._replace(
            content="" if function else None,
            type=words(signature.convention, printer.attributes(attributes), result.text),
            parameters=", ".join(parameters + ["..."] * signature.type.is_variadic),
        )
        text = symbol_text(header).rstrip().removesuffix(" {}")
        if not function:
            yield CanonicalLine(text)
            return
        for label, block in function.blocks.items():
            # The header stands in for the entry's label.
            is_entry = block is function.entry
            yield (
                CanonicalLine(text, (label, *names))
                if is_entry
                else CanonicalLine(f"{label}:", (label,))
            )
            yield from (self._instruction(each.name, each.text) for each in block.instructions)

    def _instruction(self, name: str, text: str) -> CanonicalLine:
        """Most instructions differ from another only in their locals, so each form is parsed once.

        That more than halves the time of a comparison.
        """
        form = substitute_locals(text, lambda _: "%_")
        text = self._format_of(form).format(*local_names(text))
        return CanonicalLine(f"  {name} = {text}", (name,)) if name else CanonicalLine(f"  {text}")

    def _format(self, form: str) -> str:
        """An instruction's canonical text, as a format string with a field for each local."""
        try:
            operation = parse_operation(form)
            text = self._printer.instruction(operation, with_source_lines=self._debug_info)
        except Mistake:  # perhaps a later LLVM's syntax, which is compared as it is written
            text = squeeze(form)
        return substitute_locals(text.replace("{", "{{").replace("}", "}}"), lambda _: "{}")


def _stable_names(text: str) -> list[str]:
    """The globals that `text` mentions, without the numbers and suffixes that a link may change."""
    return [stem(name) for name in references(text, "@") if not is_numbered(name)]


def _asm_lines(text: str) -> list[str]:
    """As LLVM joins them: it ends each `module asm` with a newline, unless it has one."""
    return text.removesuffix("\\0A").split("\\0A") if text else []


def _is_known_intrinsic(symbol: Symbol) -> bool:
    return symbol.is_intrinsic and intrinsic_name(symbol.name) is not None


def _without_unit_contents(text: str) -> str:
    """A compile unit leads to all of its debug info, so any change would change all its functions.

    Where a node mentions one, only its file counts. It is compared in full in `!llvm.dbg.cu`.
    """
    node = parse_node(text) if "!DICompileUnit" in text else None
    if node is None or node.kind != "DICompileUnit":
        return text
    return str(node._replace(fields={"file": node.field("file") or "null"}))


def _without_debug_info(module: Module) -> Module:
    """`strip_debug` leaves module flags behind that a build without -g lacks."""
    module = strip_debug(module)
    flags = tuple(
        flag
        for flag in module.named_metadata.get(MODULE_FLAGS, ())
        if not any(key in node_text(module.metadata, flag) for key in DEBUG_FLAGS)
    )
    return replace(module, named_metadata={**module.named_metadata, MODULE_FLAGS: flags})
