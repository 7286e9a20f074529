"""A module's flags as LLVM reads them: checked, and with old forms brought up to date."""

from collections.abc import Iterator

from linkplan.diagnostics import failure
from linkplan.ir.contents.flags import Behaviour, Flag, integer_value, module_flags
from linkplan.ir.contents.metadata import node_text, operands_of
from linkplan.ir.grammar.metadata import parse_node
from linkplan.ir.input_file import InputFile
from linkplan.ir.names import unquote

PIC_LEVEL = '!"PIC Level"'

_PIE_LEVEL = '!"PIE Level"'
_OBJC_VERSION = '!"Objective-C Image Info Version"'
_OBJC_PROPERTIES = '!"Objective-C Class Properties"'
_OBJC_SECTION = '!"Objective-C Image Info Section"'
_OBJC_COLLECTION = '!"Objective-C Garbage Collection"'


def flags_as_read(module: InputFile) -> list[Flag]:
    flags = [upgraded for flag in module_flags(module) for upgraded in _upgraded(flag, module)]
    keys: set[str] = set()
    for flag in flags:
        is_requirement = flag.behaviour == Behaviour.REQUIRE
        is_repeated = flag.key in keys and not is_requirement
        if fault := "is set twice" if is_repeated else _value_fault(flag, module):
            message = f"the module flag `{unquote(flag.key[1:])}` {fault}"
            raise failure("invalid-ir", message, module.origin_of(flag.key))
        if not is_requirement:
            keys.add(flag.key)
    if _OBJC_VERSION in keys and _OBJC_PROPERTIES not in keys:
        flags.append(Flag(Behaviour.OVERRIDE, _OBJC_PROPERTIES, "i32 0"))
    return flags


def _value_fault(flag: Flag, module: InputFile) -> str:
    match flag.behaviour:
        case Behaviour.MAX | Behaviour.MIN if integer_value(flag.value) is None:
            return f"merges by {flag.behaviour.name.lower()}, so its value must be an integer"
        case Behaviour.APPEND | Behaviour.APPEND_UNIQUE:
            is_list = parse_node(node_text(module.metadata, flag.value))
            return "" if is_list else "merges by appending, so its value must be a node"
        case Behaviour.REQUIRE:
            pair = operands_of(module.metadata, flag.value)
            is_pair = len(pair) == 2 and pair[0].startswith('!"')
            return "" if is_pair else "requires another, so its value must be a name and a value"
    return ""


def _upgraded(flag: Flag, module: InputFile) -> Iterator[Flag]:
    if flag.key in (PIC_LEVEL, _PIE_LEVEL) and flag.behaviour == Behaviour.ERROR:
        is_least = flag.key == PIC_LEVEL and module.typed_pointers is False
        yield flag._replace(behaviour=Behaviour.MIN if is_least else Behaviour.MAX)
    elif flag.key == _OBJC_SECTION and flag.value.startswith('!"'):
        yield flag._replace(value=flag.value.replace(" ", ""))
    elif flag.key == _OBJC_COLLECTION and flag.value.startswith("i32 "):
        yield from _unpacked_collection(integer_value(flag.value) or 0)
    else:
        yield flag


def _unpacked_collection(packed: int) -> Iterator[Flag]:
    """Swift once kept its versions in the upper bytes of this flag."""
    major, minor, abi, collection = (packed % (1 << 32)).to_bytes(4)
    yield Flag(Behaviour.ERROR, _OBJC_COLLECTION, f"i8 {collection}")
    if major or minor or abi:
        yield Flag(Behaviour.ERROR, '!"Swift ABI Version"', f"i32 {abi}")
        yield Flag(Behaviour.ERROR, '!"Swift Major Version"', f"i8 {major}")
        yield Flag(Behaviour.ERROR, '!"Swift Minor Version"', f"i8 {minor}")
