"""The kinds of debug info node, each with its fields in the order in which LLVM prints them."""

from typing import Literal, NamedTuple

from linkplan.ir.tables import dwarf
from linkplan.ir.tables.keywords import OLDEST, Enumeration

NODE_SIZES_SINCE = 21  # before, a `size` or an `offset` could only be a number

Form = Literal[
    "unsigned",
    "signed",
    "optional",  # unsigned; stored plus one, so that 0 says that it is absent
    "boolean",
    "string",  # stored as its ID plus one; 0 if it is absent or empty
    "node",  # any metadata, or `null`; stored likewise
    "node id",  # never `null`, and stored as its ID itself
    "nodes",  # `{!1, !2}`, which fills the rest of the record
    "word",  # a name from `words`, or a number
    "flags",  # names from `words` and numbers, joined by `|`
    "size",  # unsigned, or a node; a number is stored as an `i64` where `sizes_bit` is set
    "bound",  # signed, or a node; a number is stored as an `i64`
    "expression bound",  # likewise, but a number is stored as a `DIExpression`
    "wide",  # an integer of any width, in several words
]


class Field(NamedTuple):
    name: str
    # Its place in the record. 0 holds the record's code, and 1 holds `distinct` and other flags.
    # A field at 0 is a spelling that LLVM still reads, and folds into another field.
    position: int
    form: Form = "node"
    words: Enumeration | None = None
    default: int = 0  # of a number that the text leaves out
    printed: bool = False  # even when it has its default
    required: bool = False  # and so always printed
    nullable: bool = True
    bits: int = 32  # how wide a number may be
    shift: int | None = None  # its lowest bit, if it shares its place in the record
    since: int = OLDEST


class NodeKind(NamedTuple):
    name: str
    code: int
    fields: dict[str, Field]
    version_bits: int  # the bits beside `distinct` that say which layout the record has
    sizes_bit: int  # the bit that says that sizes are stored as nodes
    since: int


def _node(
    name: str,
    code: int,
    *fields: Field,
    version_bits: int = 0,
    sizes_bit: int = 0,
    since: int = OLDEST,
) -> NodeKind:
    return NodeKind(
        name, code, {field.name: field for field in fields}, version_bits, sizes_bit, since
    )


def _tag(usual: str = "") -> Field:
    default = dwarf.TAGS.codes[f"DW_TAG_{usual}"] if usual else 0
    return Field("tag", 2, "word", dwarf.TAGS, default, required=not usual, bits=16)


def _name(position: int, *, required: bool = False) -> Field:
    return Field("name", position, "string", required=required)


def _line(position: int) -> Field:
    return Field("line", position, "unsigned")


def _size(position: int) -> Field:
    return Field("size", position, "size", bits=64)


def _align(position: int) -> Field:
    return Field("align", position, "unsigned")


def _flags(position: int) -> Field:
    return Field("flags", position, "flags", dwarf.FLAGS)


def _encoding(position: int) -> Field:
    return Field("encoding", position, "word", dwarf.ENCODINGS, bits=8)


def _bounds(form: Form) -> list[Field]:
    names = ("count", "lowerBound", "upperBound", "stride")
    return [Field(name, position, form, bits=64) for position, name in enumerate(names, 2)]


_LOCAL_SCOPE = Field("scope", 2, required=True, nullable=False)

_ROWS = (
    _node(
        "DILocation", 7,
        Field("line", 2, "unsigned", printed=True),
        Field("column", 3, "unsigned", bits=16),
        Field("scope", 4, "node id", required=True, nullable=False),
        Field("inlinedAt", 5),
        Field("isImplicitCode", 6, "boolean"),
        Field("atomGroup", 7, "unsigned", bits=64, since=21),
        Field("atomRank", 8, "unsigned", bits=8, since=21),
    ),
    _node(
        "GenericDINode", 12, _tag(), Field("header", 4, "string"), Field("operands", 5, "nodes")
    ),
    _node("DISubrange", 13, *_bounds("bound"), version_bits=4),
    _node(
        "DIEnumerator", 14, _name(3, required=True),
        Field("value", 4, "wide", required=True),  # its width is at 2
        Field("isUnsigned", 1, "boolean", shift=1),
        version_bits=4,
    ),
    _node(
        "DIBasicType", 15, _tag("base_type"), _name(3), _size(4), _align(5),
        Field("dataSize", 9, "unsigned", since=22),
        _encoding(6),
        Field("num_extra_inhabitants", 8, "unsigned", since=20),
        _flags(7),
        sizes_bit=2,
    ),
    _node(
        "DIFile", 16,
        Field("filename", 2, "string", required=True),
        Field("directory", 3, "string", required=True),
        Field("checksumkind", 4, "word", dwarf.CHECKSUM_KINDS),
        Field("checksum", 5, "string"),
        Field("source", 6, "string"),  # the one string for which empty and absent differ
    ),
    _node(
        "DIDerivedType", 17, _tag(), _name(3), Field("scope", 6), Field("file", 4), _line(5),
        Field("baseType", 7, required=True),
        _size(8), _align(9), Field("offset", 10, "size", bits=64), _flags(11),
        Field("extraData", 12),
        Field("dwarfAddressSpace", 13, "optional"),
        Field("annotations", 14, since=14),
        Field("ptrAuthKey", 15, "unsigned", bits=3, shift=0, since=19),
        Field("ptrAuthIsAddressDiscriminated", 15, "boolean", shift=4, since=19),
        Field("ptrAuthExtraDiscriminator", 15, "unsigned", bits=16, shift=5, since=19),
        Field("ptrAuthIsaPointer", 15, "boolean", shift=21, since=19),
        Field("ptrAuthAuthenticatesNullValues", 15, "boolean", shift=22, since=19),
        sizes_bit=2,
    ),
    _node(
        "DICompositeType", 18, _tag(), _name(3), Field("scope", 6), Field("file", 4), _line(5),
        Field("baseType", 7), _size(8), _align(9), Field("offset", 10, "size", bits=64),
        Field("num_extra_inhabitants", 23, "unsigned", since=20),
        _flags(11),
        Field("elements", 12),
        Field("runtimeLang", 13, "word", dwarf.LANGUAGES, bits=16),
        Field("vtableHolder", 14),
        Field("templateParams", 15),
        Field("identifier", 16, "string"),
        Field("discriminator", 17),
        Field("dataLocation", 18),
        Field("associated", 19),
        Field("allocated", 20),
        Field("rank", 21, "bound", bits=64),
        Field("annotations", 22, since=14),
        Field("specification", 24, since=20),
        Field("enumKind", 25, "word", dwarf.ENUM_KINDS, default=0xFFFFFFFF, since=21),
        Field("bitStride", 26, since=21),
        version_bits=2, sizes_bit=4,
    ),
    _node(
        "DISubroutineType", 19, _flags(2),
        Field("cc", 4, "word", dwarf.CONVENTIONS, bits=8),
        Field("types", 3, required=True),
        version_bits=2,
    ),
    _node(
        "DICompileUnit", 20,
        Field("language", 2, "word", dwarf.LANGUAGES, bits=16),
        # It stands instead of `language`, and is stored with bit 63 set.
        Field("sourceLanguageName", 2, "word", dwarf.LANGUAGE_NAMES, since=22),
        Field("sourceLanguageVersion", 23, "unsigned", since=22),
        Field("file", 3, required=True, nullable=False),
        Field("producer", 4, "string"),
        Field("isOptimized", 5, "boolean", printed=True),
        Field("flags", 6, "string"),
        Field("runtimeVersion", 7, "unsigned", printed=True),
        Field("splitDebugFilename", 8, "string"),
        Field("emissionKind", 9, "word", dwarf.EMISSION_KINDS, printed=True, bits=2),
        Field("enums", 10),
        Field("retainedTypes", 11),
        Field("globals", 13),
        Field("imports", 14),
        Field("macros", 16),
        Field("dwoId", 15, "unsigned", bits=64),
        Field("splitDebugInlining", 17, "boolean", default=1),
        Field("debugInfoForProfiling", 18, "boolean"),
        Field("nameTableKind", 19, "word", dwarf.NAME_TABLE_KINDS, bits=2),
        Field("rangesBaseAddress", 20, "boolean"),
        Field("sysroot", 21, "string"),
        Field("sdk", 22, "string"),
    ),
    _node(
        "DISubprogram", 21, _name(3),
        Field("linkageName", 4, "string"),
        Field("scope", 2, printed=True),
        Field("file", 5), _line(6), Field("type", 7),
        Field("scopeLine", 8, "unsigned"),
        Field("containingType", 9),
        Field("virtualIndex", 11, "unsigned"),
        Field("thisAdjustment", 17, "signed"),
        _flags(12),
        Field("spFlags", 10, "flags", dwarf.SUBPROGRAM_FLAGS, printed=True),
        Field("unit", 13),
        Field("templateParams", 14),
        Field("declaration", 15),
        Field("retainedNodes", 16),
        Field("thrownTypes", 18),
        Field("annotations", 19, since=14),
        Field("targetFuncName", 20, "string", since=15),
        Field("keyInstructions", 21, "boolean", since=21),
        # Without `spFlags`, these are its bits.
        Field("virtuality", 0, "word", dwarf.VIRTUALITIES, bits=2, shift=0),
        Field("isLocal", 0, "boolean", shift=2),
        Field("isDefinition", 0, "boolean", default=1, shift=3),
        Field("isOptimized", 0, "boolean", shift=4),
        version_bits=6,
    ),
    _node(
        "DILexicalBlock", 22, _LOCAL_SCOPE, Field("file", 3), _line(4),
        Field("column", 5, "unsigned", bits=16),
    ),
    _node(
        "DILexicalBlockFile", 23, _LOCAL_SCOPE, Field("file", 3),
        Field("discriminator", 4, "unsigned", required=True),
    ),
    _node(
        "DINamespace", 24, _name(3),
        Field("scope", 2, required=True),
        Field("exportSymbols", 1, "boolean", shift=1),
    ),
    _node(
        "DITemplateTypeParameter", 25, _name(2),
        Field("type", 3, required=True),
        Field("defaulted", 4, "boolean"),
    ),
    _node(
        "DITemplateValueParameter", 26, _tag("template_value_parameter"), _name(3),
        Field("type", 4),
        Field("defaulted", 5, "boolean"),
        Field("value", 6, required=True),
    ),
    _node(
        "DIGlobalVariable", 27, _name(3),
        Field("linkageName", 4, "string"),
        Field("scope", 2, printed=True),
        Field("file", 5), _line(6), Field("type", 7),
        Field("isLocal", 8, "boolean", printed=True),
        Field("isDefinition", 9, "boolean", default=1, printed=True),
        Field("declaration", 10),
        Field("templateParams", 11),
        _align(12),
        Field("annotations", 13, since=14),
        version_bits=4,
    ),
    _node(
        "DILocalVariable", 28, _name(3),
        Field("arg", 7, "unsigned", bits=16),
        _LOCAL_SCOPE, Field("file", 4), _line(5), Field("type", 6), _flags(8), _align(9),
        Field("annotations", 10, since=14),
        version_bits=2,
    ),
    _node("DIExpression", 29, version_bits=6),  # it has operands, and no fields
    _node(
        "DIObjCProperty", 30, _name(2), Field("file", 3), _line(4),
        Field("setter", 5, "string"),
        Field("getter", 6, "string"),
        Field("attributes", 7, "unsigned"),
        Field("type", 8),
    ),
    _node(
        "DIImportedEntity", 31, _tag(), _name(6),
        Field("scope", 3, required=True),
        Field("entity", 4), Field("file", 7), _line(5),
        Field("elements", 8, since=14),
    ),
    _node(
        "DIModule", 32,
        Field("scope", 3, required=True),
        _name(4, required=True),
        Field("configMacros", 5, "string"),
        Field("includePath", 6, "string"),
        Field("apinotes", 7, "string"),
        Field("file", 2), _line(8),
        Field("isDecl", 9, "boolean"),
    ),
    _node(
        "DIMacro", 33,
        Field("type", 2, "word", dwarf.MACRO_KINDS, required=True, bits=8),
        _line(3), _name(4, required=True),
        Field("value", 5, "string"),
    ),
    _node(
        "DIMacroFile", 34,
        Field("type", 2, "word", dwarf.MACRO_KINDS, default=3, bits=8),
        _line(3),
        Field("file", 4, required=True),
        Field("nodes", 5),
    ),
    _node(
        "DIGlobalVariableExpression", 37,
        Field("var", 2, required=True),
        Field("expr", 3, required=True),
    ),
    _node(
        "DILabel", 40, _LOCAL_SCOPE, _name(3, required=True),
        Field("file", 4, required=True),
        Field("line", 5, "unsigned", required=True),
        Field("column", 6, "unsigned", bits=16, since=21),
        Field("isArtificial", 1, "boolean", shift=1, since=21),
        Field("coroSuspendIdx", 7, "unsigned", default=(1 << 64) - 1, since=21),
    ),
    _node(
        "DIStringType", 41, _tag("string_type"), _name(3),
        Field("stringLength", 4),
        Field("stringLengthExpression", 5),
        Field("stringLocationExpression", 6, since=14),  # before, the next three came one earlier
        _size(7), _align(8), _encoding(9),
        sizes_bit=2,
    ),
    _node(
        "DICommonBlock", 44,
        Field("scope", 2, required=True),
        Field("declaration", 3, printed=True),
        _name(4), Field("file", 5), _line(6),
    ),
    _node("DIGenericSubrange", 45, *_bounds("expression bound")),
    _node("DIArgList", 46),  # it has operands, and no fields
    _node("DIAssignID", 47, since=16),
    _node(
        "DISubrangeType", 48, _name(2), Field("scope", 5), Field("file", 3), _line(4), _size(6),
        _align(7), _flags(8),
        Field("baseType", 9, printed=True),
        Field("lowerBound", 10, "bound", bits=64),
        Field("upperBound", 11, "bound", bits=64),
        Field("stride", 12, "bound", bits=64),
        Field("bias", 13, "bound", bits=64),
        sizes_bit=2, since=21,
    ),
    _node(
        "DIFixedPointType", 49, _tag("base_type"), _name(3), _size(4), _align(5), _encoding(6),
        _flags(7),
        Field("kind", 8, "word", dwarf.FIXED_POINT_KINDS, printed=True, bits=2),
        Field("factor", 9, "signed", bits=64),
        Field("numerator", 10, "wide"),  # each starts with its count of words and its width
        Field("denominator", 11, "wide"),
        sizes_bit=2, since=21,
    ),
)  # fmt: skip
NODE_KINDS = {row.name: row for row in _ROWS}
