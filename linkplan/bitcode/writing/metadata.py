"""The module's metadata: all the strings, then the values, then the nodes."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import count, filterfalse

from linkplan.bitcode.records import MetadataCode
from linkplan.bitcode.writing import tokens
from linkplan.bitcode.writing.bitstream import (
    METADATA,
    BitWriter,
    EncodedBlock,
    Packed,
    Token,
    ValueId,
    number_bits,
    packed,
)
from linkplan.bitcode.writing.constants import ConstantPool, Constants, with_parts
from linkplan.bitcode.writing.encoding import Encoding, placing_errors
from linkplan.bitcode.writing.nodes import NodeEncoder, metadata_token
from linkplan.bitcode.writing.tokens import PROVISIONAL, Emitter
from linkplan.ir.grammar.constants import read_typed_value
from linkplan.ir.grammar.metadata import read_metadata
from linkplan.ir.names import unescape
from linkplan.ir.scanning.references import SEPARATOR
from linkplan.regexes import regex
from linkplan.verify.context import parsed
from linkplan.verify.symbols import check_list

_NODES_A_BATCH = 4000
_NODE = regex("![0-9]+")
_STARTS_OF_METADATA = f'!"{tokens.METADATA_VALUE}'


class MetadataEncoder:
    """Encodes all that `mentions` and the named metadata lead to.

    It takes the metadata out of `mentions`, and adds the types of its values.
    """

    def __init__(self, encoding: Encoding, constants: Constants, mentions: Counter[str]) -> None:
        self._encoding, self._nodes = encoding, NodeEncoder(encoding)
        self._named = self._named_records()
        mentions.update(tokens.mentions([self._named]))

        # These are most of all names, and no other table has to look through them.
        own = dict.fromkeys([name for name in mentions if name[0] in _STARTS_OF_METADATA])
        for name in own:
            mentions.pop(name)

        self.encoded_nodes: list[str] = []
        nodes = dict.fromkeys(_operands_first(_nodes_in(own), encoding.module.metadata))
        pending = list(nodes)
        while pending:
            starts = range(0, len(pending), _NODES_A_BATCH)
            batches = [pending[start : start + _NODES_A_BATCH] for start in starts]
            for encoded, mentioned, since in encoding.map(self._encode, batches):
                self.encoded_nodes.append(encoded)
                own |= mentioned
                encoding.need(since, "its metadata")
            pending = _nodes_in(filterfalse(nodes.__contains__, own))  # those without a number
            nodes.update(dict.fromkeys(pending))

        others = list(filterfalse(nodes.__contains__, own))
        values = tokens.of_kind(tokens.METADATA_VALUE, others)
        self.constants, self._value_records = self._encode_values(values, constants)
        mentions.update(tokens.mentions([self.constants.records, self._value_records]))

        # A string stands without its `!` in the field of a debug info node.
        strings = [name for name in others if name[0] == '"' or name[:2] == '!"']
        self._strings = list(dict.fromkeys(name.removeprefix("!") for name in strings))
        in_order = [*self._strings, *values, *nodes]
        self.count = len(in_order)
        self.numbers = dict(zip(in_order, count(1)))
        self.numbers.update((name, self.numbers[name.removeprefix("!")]) for name in strings)

    def block(self, nodes: Iterable[Packed], attachments: Iterable[Packed]) -> EncodedBlock:
        """`nodes` are the bits of each of `encoded_nodes`."""
        parts: list[list[Token] | Packed | bytes] = []
        if self._strings:
            strings = [unescape(quoted[1:-1]) for quoted in self._strings]
            writer = BitWriter()
            writer.add(packed("".join([number_bits[len(string)] for string in strings])))
            lengths = bytes(writer.aligned())
            blob = lengths + "".join(strings).encode("latin-1")
            parts += METADATA.blob(MetadataCode.STRINGS, [len(strings), len(lengths)], blob)
        parts += self._value_records, *nodes, self._named, *attachments
        return METADATA.block(*parts)

    def _encode(self, names: Sequence[str]) -> tuple[str, dict[str, None], int]:
        """The nodes as one text, the names that they mention, and the LLVM that they need."""
        with placing_errors(self._encoding.module.name, self._encoding):
            encoded = "".join(map(self._nodes.encode, names))
        names = encoded.replace(SEPARATOR + tokens.METADATA_ID, SEPARATOR).split(SEPARATOR)[1::2]
        return encoded, dict.fromkeys(names), self._encoding.since

    def _encode_values(
        self, names: Sequence[str], constants: Constants
    ) -> tuple[ConstantPool, list[Token]]:
        wrapped = []
        for name in names:
            with placing_errors(name[1:], self._encoding):
                wrapped.append(constants.checked(parsed(read_typed_value, name[1:])))
        pool = ConstantPool(with_parts(wrapped), PROVISIONAL)
        records: list[Token] = []
        for one in wrapped:
            records += METADATA.encoded(MetadataCode.VALUE, [one.type, ValueId(pool.ids[one])])
        return pool, records

    def _named_records(self) -> list[Token]:
        records: list[Token] = []
        for name, members in self._encoding.module.named_metadata.items():
            with placing_errors(name, self._encoding):
                nodes = [metadata_token(parsed(read_metadata, member)) for member in members]
                check_list(name, self._encoding.context)
            records += METADATA.text(MetadataCode.NAME, unescape(name[1:]))
            ids = [tokens.METADATA_ID + node for node in nodes]
            records += METADATA.record(MetadataCode.NAMED_NODE, ids)
        return records


def node_bits(encoded: str, emitter: Emitter) -> Packed:
    pieces = encoded.split(SEPARATOR)
    pieces[1::2] = map(emitter.__getitem__, pieces[1::2])
    return packed("".join(pieces))


def _nodes_in(names: Iterable[str]) -> list[str]:
    return [name for name in names if name[0] == "!" and name[1] != '"']


def _operands_first(roots: Iterable[str], table: Mapping[str, str]) -> list[str]:
    """LLVM reads a node slowly if an operand comes later, unless one of the two is distinct.

    What only looks like an operand in a string does no harm, and a missing node is met later.
    """
    ordered, seen, operands = [], set[str](), _NODE.findall
    waiting = list(roots)
    for root in filterfalse(seen.__contains__, waiting):
        seen.add(root)
        path = [(root, iter(operands(table.get(root, root))))]
        while path:
            for operand in path[-1][1]:
                if operand not in seen and (text := table.get(operand)):
                    if text[0] == "d":  # it is `distinct`
                        waiting.append(operand)
                        continue
                    seen.add(operand)
                    path.append((operand, iter(operands(text))))
                    break
            else:
                ordered.append(path.pop()[0])
    return ordered
