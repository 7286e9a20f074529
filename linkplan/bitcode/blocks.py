"""The bitstream's own numbers: how a file starts, what its blocks are and how a field is packed."""

MAGIC = b"BC\xc0\xde"
WRAPPER_MAGIC = b"\xde\xc0\x17\x0b"  # of the header that Apple's targets put before MAGIC
TOP_LEVEL_WIDTH = 2  # of the abbreviation id that starts each of a file's own blocks

# Each entry of a block starts with one of these, or with the id of an abbreviation.
END_BLOCK, ENTER_BLOCK, DEFINE_ABBREVIATION, UNABBREVIATED, FIRST_ABBREVIATION = range(5)

# How an abbreviation packs a field.
LITERAL, FIXED, VBR, ARRAY, CHAR6, BLOB = range(6)
CHAR6_ALPHABET = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._"


class BlockId:
    BLOCK_INFO = 0
    MODULE = 8
    ATTRIBUTE_LISTS = 9
    ATTRIBUTE_GROUPS = 10
    CONSTANTS = 11
    FUNCTION = 12
    IDENTIFICATION = 13
    VALUE_NAMES = 14
    METADATA = 15
    ATTACHMENTS = 16
    TYPES = 17
    USE_LISTS = 18
    MODULE_PATHS = 19
    THIN_SUMMARY = 20
    BUNDLE_TAGS = 21
    METADATA_KINDS = 22
    STRING_TABLE = 23
    FULL_SUMMARY = 24
    SYMBOL_TABLE = 25
    SYNC_SCOPES = 26


def is_bitcode(data: bytes) -> bool:
    return data.startswith((MAGIC, WRAPPER_MAGIC))


def is_plainly_one_module(data: bytes) -> bool:
    """Whether it is the usual file: one module, with no wrapper or padding. This reads only the
    headers of the top-level blocks, so that a run which decodes nothing imports no reader."""
    at, modules = len(MAGIC), 0
    while at < len(data) and data[at] & 3 == ENTER_BLOCK:
        header = int.from_bytes(data[at : at + 8], "little")
        block_id, words = header >> 2 & 0xFF, header >> 32
        modules += block_id == BlockId.MODULE
        at += 8 + 4 * words
    return data.startswith(MAGIC) and at == len(data) and modules == 1
