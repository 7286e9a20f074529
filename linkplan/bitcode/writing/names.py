"""The small tables whose entries are just names: sections, comdats, bundle tags and so on."""

from collections.abc import Collection

from linkplan.bitcode.blocks import BlockId
from linkplan.bitcode.records import BUNDLE_TAG, SYNC_SCOPE, MetadataCode, ModuleCode
from linkplan.bitcode.writing import tokens
from linkplan.bitcode.writing.bits import Block
from linkplan.bitcode.writing.encoding import Encoding
from linkplan.bitcode.writing.layouts import MODULE, Layouts
from linkplan.bitcode.writing.strings import StringTable
from linkplan.bitcode.writing.tokens import Token
from linkplan.ir.names import unescape
from linkplan.ir.tables.keywords import COMDAT_KINDS

_KINDS, _TAGS = Layouts(BlockId.METADATA_KINDS), Layouts(BlockId.BUNDLE_TAGS)
_SCOPES = Layouts(BlockId.SYNC_SCOPES)
_FIXED_SCOPES = (tokens.SYNC_SCOPE + "singlethread", tokens.SYNC_SCOPE)


class NameTables:
    def __init__(self, encoding: Encoding, strings: StringTable, mentions: Collection[str]) -> None:
        self.numbers: dict[str, int] = {}
        self.module_records: list[Token] = []
        for name in self._number(tokens.COMDAT, mentions, first=1):
            kind = encoding.code(COMDAT_KINDS, encoding.module.comdats[name])
            self.module_records += MODULE.record(ModuleCode.COMDAT, [*strings.name(name), kind])
        for letter, code in (
            (tokens.SECTION, ModuleCode.SECTION),
            (tokens.COLLECTOR, ModuleCode.COLLECTOR),
        ):
            for quoted in self._number(letter, mentions, first=1):
                self.module_records += MODULE.text(code, unescape(quoted[1:-1]))

        kinds: list[Token] = []
        for number, name in enumerate(self._number(tokens.ATTACHMENT_KIND, mentions)):
            kinds += _KINDS.record(
                MetadataCode.KIND, [number, *unescape(name[1:]).encode("latin-1")]
            )
        tags = self._number(tokens.BUNDLE_TAG, mentions)
        scopes = self._number(tokens.SYNC_SCOPE, dict.fromkeys([*_FIXED_SCOPES, *mentions]))
        self.blocks = [
            _KINDS.block(kinds),
            _listing(_TAGS, BUNDLE_TAG, tags),
            _listing(_SCOPES, SYNC_SCOPE, scopes),
        ]

    def _number(self, kind: str, mentions: Collection[str], first: int = 0) -> list[str]:
        names = tokens.of_kind(kind, mentions)
        self.numbers.update((name, number) for number, name in enumerate(names, first))
        return [name[1:] for name in names]


def _listing(layouts: Layouts, code: int, names: list[str]) -> Block:
    return layouts.block([bits for name in names for bits in layouts.text(code, unescape(name))])
