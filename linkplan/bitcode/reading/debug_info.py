"""Debug info nodes: for each record, its fields in the order in which LLVM prints them.

A field is its name, its index in the record, and how it is shown. Index 1 holds `distinct` and
other flags. A field that an older producer's record lacks is left out.
"""

from collections.abc import Callable
from typing import NamedTuple

from linkplan.bitcode.reading import debug_fields as show
from linkplan.bitcode.reading import dwarf
from linkplan.bitcode.reading.abbreviations import Record
from linkplan.bitcode.reading.constants import MAX_INTEGER_BITS
from linkplan.bitcode.reading.debug_fields import EXPRESSION, Scope, Show, node, number, string
from linkplan.bitcode.reading.faults import TooLarge, Unknown, known, refuse_fields_past
from linkplan.bitcode.reading.stream import wide_integer

Fields = dict[str, str]
Adjust = Callable[[Fields, Record, Scope], None]

_VERSIONED_LANGUAGE = 1 << 63
_ABSENT = (1 << 64) - 1
_VIRTUALITY = 3
_SIGNED_FIXED = 0xD


class Layout(NamedTuple):
    name: str
    length: int | None  # of the longest record that is known; None if it has no fixed length
    fields: dict[str, tuple[int, Show]]
    adjust: Adjust | None  # for what depends on more than one operand
    sizes_are_nodes: int  # the flag that says so


LAYOUTS: dict[int, Layout] = {}


def node_text(record: Record, scope: Scope) -> str:
    if record[0] == EXPRESSION:
        return expression(record)
    name, length, layout, adjust, sizes_are_nodes = LAYOUTS[record[0]]
    present = len(record)
    if length and present > length:
        refuse_fields_past(length, record, f"`!{name}`")
    sizes_are_numbers = not record[1] & sizes_are_nodes
    fields = {}
    for field, (index, shown) in layout.items():
        if shown is show.size and sizes_are_numbers:
            shown = number
        fields[field] = shown(scope, record[index]) if index < present else ""
    if adjust:
        adjust(fields, record, scope)
    listed = ", ".join([f"{field}: {text}" for field, text in fields.items() if text])
    return f"{'distinct ' if record[1] & 1 else ''}!{name}({listed})"


def expression(record: Record) -> str:
    if record[1] >> 1 != 3:
        raise Unknown(f"`!DIExpression` of version {record[1] >> 1}")
    words, at = [], 2
    while at < len(record):
        operation = dwarf.OPERATIONS.get(record[at])
        end = at + 1 + dwarf.ARGUMENT_COUNTS.get(operation or "", 0)
        if operation is None or end > len(record):
            words = list(map(str, record[2:]))  # as LLVM prints one that it cannot follow
            break
        words += [f"DW_OP_{operation}", *map(str, record[at + 1 : end])]
        if operation == "LLVM_convert":
            words[-1] = f"DW_ATE_{known(dwarf.ENCODINGS, record[end - 1], 'encoding')}"
        at = end
    return f"!DIExpression({', '.join(words)})"


def _define(
    code: int,
    node_name: str,
    adjust: Adjust | None = None,
    /,
    *,
    last: int | None = 1,
    sizes_are_nodes: int = 0,
    **fields: tuple[int, Show],
) -> None:
    """`last` is the last index that `adjust` reads, or None if it reads to the record's end."""
    length = last and 1 + max([last, *(index for index, _ in fields.values())])
    LAYOUTS[code] = Layout(node_name, length, fields, adjust, sizes_are_nodes)


def _later(scope: Scope, value: int) -> str:
    """Keeps the field's place for the node's `adjust`."""
    return ""


def _flag_bit(scope: Scope, value: int) -> str:
    return show.if_true(scope, value & 2)


def _generic(fields: Fields, record: Record, scope: Scope) -> None:
    if record[5:]:
        fields["operands"] = f"{{{', '.join(map(scope.reference, record[5:]))}}}"


def _integer(words: Record, width: int, is_unsigned: int) -> str:
    if width > MAX_INTEGER_BITS:
        raise TooLarge(f"a number in debug info has more than {MAX_INTEGER_BITS:,} bits")
    value = wide_integer(words, width)
    return str(value % (1 << width) if is_unsigned else value)


def _enumerator(fields: Fields, record: Record, scope: Scope) -> None:
    fields["value"] = _integer(record[4:], record[2], record[1] & 2)


def _property(fields: Fields, record: Record, scope: Scope) -> None:
    if scope.version >= 22:  # earlier versions read these two the other way round
        fields.update(setter=fields["getter"], getter=fields["setter"])


def _fixed_point(fields: Fields, record: Record, scope: Scope) -> None:
    at, ratio = 10, {}
    for part in ("numerator", "denominator"):
        words, width = divmod(record[at], 1 << 32)
        ratio[part] = _integer(record[at + 1 : at + 1 + words], width, record[6] != _SIGNED_FIXED)
        at += 1 + words
    refuse_fields_past(at, record, "`!DIFixedPointType`")
    if fields["kind"] == "Rational":
        fields.update(ratio, factor="")


def _string_type(fields: Fields, record: Record, scope: Scope) -> None:
    if len(record) == 9:  # LLVM 13 has no `stringLocationExpression`
        record = (*record[:6], 0, *record[6:])
    fields["stringLocationExpression"] = node(scope, record[6])
    fields["size"] = (show.size if record[1] & 2 else number)(scope, record[7])
    fields["align"] = number(scope, record[8])
    fields["encoding"] = show.encoding(scope, record[9])


def _pointer_authentication(fields: Fields, record: Record, scope: Scope) -> None:
    if packed := sum(record[15:16]):
        fields.update(
            ptrAuthKey=number(scope, packed & 15),
            ptrAuthIsAddressDiscriminated=show.boolean(scope, packed >> 4 & 1),
            ptrAuthExtraDiscriminator=number(scope, packed >> 5 & 0xFFFF),
            ptrAuthIsaPointer=show.boolean(scope, packed >> 21 & 1),
            ptrAuthAuthenticatesNullValues=show.boolean(scope, packed >> 22 & 1),
        )


_language = show.dwarf_name("DW_LANG_", dwarf.LANGUAGES)
_language_name = show.dwarf_name("DW_LNAME_", dwarf.LANGUAGE_NAMES, omit=None)


def _compile_unit(fields: Fields, record: Record, scope: Scope) -> None:
    if record[2] & _VERSIONED_LANGUAGE:
        fields["sourceLanguageName"] = _language_name(scope, record[2] ^ _VERSIONED_LANGUAGE)
    else:
        fields["language"] = _language(scope, record[2]) or "0"


def _subprogram(fields: Fields, record: Record, scope: Scope) -> None:
    if record[10] & _VIRTUALITY:
        fields["virtualIndex"] = str(record[11])


def _file(fields: Fields, record: Record, scope: Scope) -> None:
    if record[4] and record[5]:
        fields["checksum"] = scope.string(record[5])


# fmt: off
_define(
    7, "DILocation", line=(2, show.always_number), column=(3, number), scope=(4, show.node_by_id),
    inlinedAt=(5, node), isImplicitCode=(6, show.if_true), atomGroup=(7, number),
    atomRank=(8, number),
)
_define(12, "GenericDINode", _generic, last=None, tag=(2, show.tag), header=(4, string))
_define(
    13, "DISubrange", count=(2, show.bound), lowerBound=(3, show.bound),
    upperBound=(4, show.bound), stride=(5, show.bound),
)
_define(
    14, "DIEnumerator", _enumerator, last=None, name=(3, show.always_string), value=(4, _later),
    isUnsigned=(1, _flag_bit),
)
_define(
    15, "DIBasicType", sizes_are_nodes=2, tag=(2, show.tag_unless(0x24)), name=(3, string),
    size=(4, show.size), align=(5, number), dataSize=(9, number), encoding=(6, show.encoding),
    num_extra_inhabitants=(8, number), flags=(7, show.flags),
)
_define(
    16, "DIFile", _file, filename=(2, show.always_string), directory=(3, show.always_string),
    checksumkind=(4, show.keyword("", "CSK_MD5", "CSK_SHA1", "CSK_SHA256")), checksum=(5, _later),
    source=(6, show.string_if_present),
)
_define(
    17, "DIDerivedType", _pointer_authentication, last=15, sizes_are_nodes=2, tag=(2, show.tag),
    name=(3, string), scope=(6, node), file=(4, node), line=(5, number),
    baseType=(7, show.always_node), size=(8, show.size), align=(9, number), offset=(10, show.size),
    flags=(11, show.flags), extraData=(12, node), dwarfAddressSpace=(13, show.number_plus_one),
    annotations=(14, node),
)
_define(
    18, "DICompositeType", sizes_are_nodes=4, tag=(2, show.tag), name=(3, string), scope=(6, node),
    file=(4, node), line=(5, number), baseType=(7, node), size=(8, show.size), align=(9, number),
    offset=(10, show.size), num_extra_inhabitants=(23, number), flags=(11, show.flags),
    elements=(12, node), runtimeLang=(13, _language), vtableHolder=(14, node),
    templateParams=(15, node), identifier=(16, string), discriminator=(17, node),
    dataLocation=(18, node), associated=(19, node), allocated=(20, node), rank=(21, show.bound),
    annotations=(22, node), specification=(24, node),
    enumKind=(25, show.dwarf_name("DW_APPLE_ENUM_KIND_", dwarf.ENUM_KINDS, omit=0xFFFFFFFF)),
    bitStride=(26, node),
)
_define(
    19, "DISubroutineType", flags=(2, show.flags),
    cc=(4, show.dwarf_name("DW_CC_", dwarf.CONVENTIONS)), types=(3, show.always_node),
)
_define(
    20, "DICompileUnit", _compile_unit, language=(2, _later), sourceLanguageName=(2, _later),
    sourceLanguageVersion=(23, number), file=(3, show.always_node), producer=(4, string),
    isOptimized=(5, show.boolean), flags=(6, string), runtimeVersion=(7, show.always_number),
    splitDebugFilename=(8, string),
    emissionKind=(9, show.keyword("NoDebug", "FullDebug", "LineTablesOnly", "DebugDirectivesOnly")),
    enums=(10, node), retainedTypes=(11, node), globals=(13, node), imports=(14, node),
    macros=(16, node), dwoId=(15, number), splitDebugInlining=(17, show.if_false),
    debugInfoForProfiling=(18, show.if_true),
    nameTableKind=(19, show.keyword("", "GNU", "None", "Apple")),
    rangesBaseAddress=(20, show.if_true), sysroot=(21, string), sdk=(22, string),
)
_define(
    21, "DISubprogram", _subprogram, name=(3, string), linkageName=(4, string),
    scope=(2, show.always_node), file=(5, node), line=(6, number), type=(7, node),
    scopeLine=(8, number), containingType=(9, node), virtualIndex=(11, number),
    thisAdjustment=(17, show.signed_number), flags=(12, show.flags),
    spFlags=(10, show.subprogram_flags), unit=(13, node), templateParams=(14, node),
    declaration=(15, node), retainedNodes=(16, node), thrownTypes=(18, node),
    annotations=(19, node), targetFuncName=(20, string), keyInstructions=(21, show.if_true),
)
_define(
    22, "DILexicalBlock", scope=(2, show.always_node), file=(3, node), line=(4, number),
    column=(5, number),
)
_define(
    23, "DILexicalBlockFile", scope=(2, show.always_node), file=(3, node),
    discriminator=(4, show.always_number),
)
_define(
    24, "DINamespace", name=(3, string), scope=(2, show.always_node), exportSymbols=(1, _flag_bit),
)
_define(
    25, "DITemplateTypeParameter", name=(2, string), type=(3, show.always_node),
    defaulted=(4, show.if_true),
)
_define(
    26, "DITemplateValueParameter", tag=(2, show.tag_unless(0x30)), name=(3, string),
    type=(4, node), defaulted=(5, show.if_true), value=(6, show.always_node),
)
_define(
    27, "DIGlobalVariable", name=(3, string), linkageName=(4, string), scope=(2, show.always_node),
    file=(5, node), line=(6, number), type=(7, node), isLocal=(8, show.boolean),
    isDefinition=(9, show.boolean), declaration=(10, node), templateParams=(11, node),
    align=(12, number), annotations=(13, node),
)
_define(
    28, "DILocalVariable", name=(3, string), arg=(7, number), scope=(2, show.always_node),
    file=(4, node), line=(5, number), type=(6, node), flags=(8, show.flags), align=(9, number),
    annotations=(10, node),
)
_define(
    30, "DIObjCProperty", _property, name=(2, string), file=(3, node), line=(4, number),
    setter=(6, string), getter=(5, string), attributes=(7, number), type=(8, node),
)
_define(
    31, "DIImportedEntity", tag=(2, show.tag), name=(6, string), scope=(3, show.always_node),
    entity=(4, node), file=(7, node), line=(5, number), elements=(8, node),
)
_define(
    32, "DIModule", scope=(3, show.always_node), name=(4, string), configMacros=(5, string),
    includePath=(6, string), apinotes=(7, string), file=(2, node), line=(8, number),
    isDecl=(9, show.if_true),
)
_define(
    33, "DIMacro", type=(2, show.macro_kind), line=(3, number), name=(4, string), value=(5, string),
)
_define(34, "DIMacroFile", line=(3, number), file=(4, show.always_node), nodes=(5, node))
_define(37, "DIGlobalVariableExpression", var=(2, node), expr=(3, node))
_define(
    40, "DILabel", scope=(2, show.always_node), name=(3, string), file=(4, node), line=(5, number),
    column=(6, number), isArtificial=(1, _flag_bit),
    coroSuspendIdx=(7, lambda scope, value: "" if value == _ABSENT else str(value)),
)
_define(
    41, "DIStringType", _string_type, last=9, tag=(2, show.tag_unless(0x12)), name=(3, string),
    stringLength=(4, node), stringLengthExpression=(5, node),
)
_define(
    44, "DICommonBlock", scope=(2, show.always_node), declaration=(3, show.always_node),
    name=(4, string), file=(5, node), line=(6, number),
)
_define(
    45, "DIGenericSubrange", count=(2, show.expression_bound),
    lowerBound=(3, show.expression_bound), upperBound=(4, show.expression_bound),
    stride=(5, show.expression_bound),
)
_define(47, "DIAssignID")
_define(
    48, "DISubrangeType", sizes_are_nodes=2, name=(2, string), scope=(5, node), file=(3, node),
    line=(4, number), size=(6, show.size), align=(7, number), flags=(8, show.flags),
    baseType=(9, show.always_node), lowerBound=(10, node), upperBound=(11, node), stride=(12, node),
    bias=(13, node),
)
_define(
    49, "DIFixedPointType", _fixed_point, last=None, sizes_are_nodes=2,
    tag=(2, show.tag_unless(0x24)), name=(3, string), size=(4, show.size), align=(5, number),
    encoding=(6, show.encoding), flags=(7, show.flags),
    kind=(8, show.keyword("Binary", "Decimal", "Rational")), factor=(9, show.signed_number),
)
# fmt: on
