"""What all the rules share: the module, the rules of its types, and a cache of verdicts."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, TypeVar

from linkplan.diagnostics import LinkplanError
from linkplan.ir import types
from linkplan.ir.cursor import Cursor, Mistake
from linkplan.ir.data_layout import DataLayout, held_by_value
from linkplan.ir.grammar.metadata import is_reference, parse_metadata
from linkplan.ir.grammar.result_types import result_type
from linkplan.ir.grammar.symbols import signature_text
from linkplan.ir.grammar.values import Metadata, Node, Operation, Value
from linkplan.ir.module import Module, Symbol
from linkplan.ir.names import NAME, raw_name
from linkplan.ir.scanning.references import SEPARATOR, substitute
from linkplan.ir.tables.keywords import NEWEST, OLDEST
from linkplan.ir.types import OPAQUE, Type, parse_type
from linkplan.memo import Memo
from linkplan.regexes import regex

Parsed = TypeVar("Parsed")
Verdict = TypeVar("Verdict")

NOT_DATA = ("void", "label", "metadata", "function", "token")  # the types that memory cannot hold

_POINTER_TO_A_STRUCT = regex(rf"§{NAME}\*+")
_MOST_VERDICTS = 1 << 16  # of one check
_verdicts: defaultdict[Hashable, dict[Hashable, Any]] = defaultdict(dict)


class NotKnown(Mistake):
    """Text that no LLVM in the tables takes, and that a later one may have printed."""


class IllTyped(Mistake):
    """Text that would be sound if pointers were opaque."""


def require(condition: object, message: str, offset: int = 0) -> None:
    if not condition:
        raise Mistake(message, offset)


def check_name(name: str, offset: int = 0) -> None:
    if name[-1] == '"' and "\0" in raw_name(name):
        raise Mistake(f"the name `{name[:40]}` has a NUL byte", offset)


def parsed(read: Callable[[Cursor], Parsed], text: str) -> Parsed:
    """What `read` makes of the whole of `text`. A keyword that the tables lack is `NotKnown`."""
    cursor = Cursor(text)
    result = read(cursor)
    cursor.finish()
    if cursor.new_words:
        raise not_known(cursor.new_words[0][0])
    return result


def not_known(word: str, offset: int = 0) -> NotKnown:
    return NotKnown(f"`{word[:40]}` is not a keyword of LLVM {OLDEST} to {NEWEST}", offset, word)


class AttachmentSite(NamedTuple):
    """A kind of attachment, with all that its rule asks about the instruction that has it."""

    kind: str
    opcode: str
    type: Type  # of the result
    successors: int


class Context:
    def __init__(self, module: Module) -> None:
        self.module = module
        self.version = module.version or 0  # the module is at least this new
        self.types = TypeRules(module.types)
        self.sound_attachments: set[tuple[AttachmentSite, str]] = set()
        self._nodes: dict[str, Metadata] = {}

    @cached_property
    def verdicts(self) -> "Verdicts":
        return Verdicts(self)

    @cached_property
    def layout(self) -> DataLayout:
        return DataLayout(self.module.datalayout, self.module.types)

    def address_space(self, symbol: Symbol) -> int:
        if symbol.address_space is None and symbol.kind == "function":
            return self.layout.program_address_space
        return symbol.address_space or 0

    def is_intrinsic(self, value: Value) -> bool:
        return value.kind == "global" and self.module.symbols[value.text].is_intrinsic

    def result_type(self, operation: Operation) -> Type:
        return result_type(operation, self.module.types, typed_pointers=False)

    def site(self, kind: str, operation: Operation) -> AttachmentSite:
        type = self.result_type(operation)
        return AttachmentSite(kind, operation.opcode, type, len(operation.labels))

    def node(self, metadata: Metadata | None) -> Node | None:
        """The node that `metadata` is or refers to."""
        if isinstance(metadata, str) and is_reference(metadata):
            if metadata not in self._nodes:
                self._nodes[metadata] = parse_metadata(self.module.metadata[metadata])
            metadata = self._nodes[metadata]
        return metadata if isinstance(metadata, Node) else None


def without_pointees(text: str) -> str:
    """`text` with `i8*` for each pointer to a struct.

    No rule looks at what a pointer points at, and far more texts are equal without that.
    """
    return _POINTER_TO_A_STRUCT.sub("i8*", text)


def same(first: Type, second: Type) -> bool:
    """Pointees don't count, since a newer LLVM reads `i8*` as `ptr`."""
    return first.text == second.text or with_opaque_pointers(first) == with_opaque_pointers(second)


@lru_cache(maxsize=1 << 12)
def with_opaque_pointers(type: Type) -> Type:
    if "*" not in type.text or type.kind in ("named", "target"):
        return type
    if type.kind == "pointer":
        return types.pointer(type.address_space)
    first, *rest = parts = [with_opaque_pointers(part) for part in type.parts]
    match type.kind:
        case "array":
            return types.array(first, type.length)
        case "vector":
            return type.with_scalar(first)
        case "struct":
            return types.struct(parts, type.is_packed)
    return types.function(first, rest, type.is_variadic)


def expect_type(found: Type, wanted: Type, offset: int) -> None:
    if not same(found, wanted):
        message = f"expected the type `{wanted.text[:60]}`, found `{found.text[:60]}`"
        raise Mistake(message, offset)


class _Struct(NamedTuple):
    has_size: bool
    digest: int  # of its body, and of the bodies of the structs that it holds


class TypeRules:
    def __init__(self, structs: Mapping[str, str]) -> None:
        self._structs = structs
        self._sound: set[str] = set()
        self._structs_seen: dict[str, _Struct] = {}

    def check(self, type: Type, offset: int = 0) -> None:
        """Each level of the type must be able to hold its parts."""
        if type.parts and type.text not in self._sound:
            for position, part in enumerate(type.parts):
                if not _can_hold(type, part, position):
                    raise Mistake(f"`{type.text[:60]}` cannot hold a `{part.text[:60]}`", offset)
                self.check(part, offset)
            if type.kind == "vector" and not 0 < type.length < 1 << 32:
                raise Mistake(f"a vector cannot have {type.length} elements", offset)
            self._sound.add(type.text)

    def check_size(self, type: Type, offset: int) -> None:
        """It has none if it is or holds an opaque struct, or a struct that holds itself."""
        structs = map(self._struct, held_by_value(type))
        if type.kind in NOT_DATA or not all(struct.has_size for struct in structs):
            raise Mistake(f"`{type.text[:60]}` has no size", offset)

    def digest(self, name: str) -> int:
        """Equal for structs that no rule can tell apart."""
        return self._struct(name).digest

    def _struct(self, name: str) -> _Struct:
        """Without recursion, since structs can nest to any depth."""
        seen, pending = self._structs_seen, [(name, False)]
        while pending:
            current, has_members_done = pending.pop()
            body = self._structs.get(current, OPAQUE)
            if has_members_done:
                members = [seen[member] for member in _members(body)]
                has_size = body != OPAQUE and all(member.has_size for member in members)
                seen[current] = _Struct(has_size, hash((body, *members)))
            elif current not in seen:
                seen[current] = _Struct(False, hash(body))  # until it is done: a cycle has no size
                pending += [(current, True), *((member, False) for member in _members(body))]
        return seen[name]


@lru_cache(maxsize=1 << 12)
def _members(body: str) -> list[str]:
    return [] if body == OPAQUE else held_by_value(parse_type(body))


def _can_hold(outer: Type, part: Type, position: int) -> bool:
    match outer.kind:
        case "vector":
            return part.kind in ("integer", "float", "pointer", "target")
        case "pointer":
            return part.kind not in ("void", "label", "metadata") and part.text != "ptr"
        case "function" if position == 0:
            return part.kind not in ("function", "label", "metadata")
        case "function":
            return part.kind not in ("void", "function")
    return outer.kind == "target" or part.kind not in NOT_DATA


class Verdicts:
    """Caches the results of checks for the whole process, so that they serve many modules.

    The modules of a program repeat each other's declarations, types and instructions. A verdict on
    a text holds in any module where the names in it mean the same to the rules. So its key is the
    text with each name replaced by a summary of all that a rule can learn about that name:

        call void @exit(i32 %) #4       call void @<function 0 True>(i32 %) #<a hash of the group>
    """

    def __init__(self, context: Context) -> None:
        self._context = context
        self._dialect = context.version, context.layout.program_address_space
        self._summaries = Memo(self._summary)

    def table(self, subject: Hashable) -> dict[Hashable, Any]:
        """The verdicts of one check. `subject` tells it from the others."""
        known = _verdicts[subject, self._dialect]
        if len(known) > _MOST_VERDICTS:
            known.clear()
        return known

    def of_each(
        self, subject: Hashable, texts: Sequence[str], check: Callable[[str], Verdict]
    ) -> list[Verdict | None]:
        """What `check` returns for each text, or None where it raises an error.

        The result may depend only on `subject`, the text and the names in the text, and not on the
        content of a node. It is much quicker to ask about many texts at once than about each.
        """
        if not texts:
            return []
        known = self.table(subject)
        keys = substitute(SEPARATOR.join(texts), self._summaries.__getitem__, "@§#")
        verdicts = []
        for key, text in zip(map(hash, keys.split(SEPARATOR)), texts, strict=True):
            if key not in known:
                try:
                    known[key] = check(text)
                except LinkplanError:
                    known[key] = None
            verdicts.append(known[key])
        return verdicts

    def _summary(self, name: str) -> str:
        context, module = self._context, self._context.module
        if name[0] == "#":
            return f"#<{hash(module.attribute_groups.get(name))}>"
        if name[0] == "§":
            return f"{name}<{context.types.digest(name)}>"
        symbol = module.symbols.get(name)
        if symbol is None:
            return name  # a string, or a name that the check will miss too
        if symbol.is_intrinsic:
            return f"@<{hash((name, signature_text(symbol)))}>"
        return f"@<{symbol.kind} {context.address_space(symbol)} {symbol.is_declaration}>"
