"""Follows what one source's symbols mention, to the globals that they use."""

from collections.abc import Sequence
from itertools import filterfalse

from linkplan.ir.contents.node_graph import MetadataWalk
from linkplan.ir.scanning.references import references
from linkplan.link.destination import Arrival, Destination


class Uses:
    def __init__(self, destination: Destination, arrival: Arrival) -> None:
        self._arrival = arrival
        self._metadata = MetadataWalk(arrival.module.metadata, destination.debug_types)
        self._seen: set[str] = set()

    def new_in(self, mentions: Sequence[str]) -> tuple[list[str], list[str]]:
        """The globals and the structs that no earlier call has given.

        They are among `mentions`, or behind its attribute groups and its metadata.
        """
        seen, groups = self._seen, self._arrival.module.attribute_groups
        globals_, structs, batches = [], [], [[name for name in mentions if name[0] != "!"]]
        if len(batches[0]) < len(mentions) and not self._arrival.module.metadata.is_self_contained:
            behind = self._metadata.texts_from([name for name in mentions if name[0] == "!"])
            batches += [references(text, "@§") for text in behind]
        for batch in batches:
            for name in filterfalse(seen.__contains__, batch):
                seen.add(name)
                sigil = name[0]
                if sigil == "@":
                    globals_.append(name)
                elif sigil == "§":
                    structs.append(name)
                elif "§" in groups[name]:
                    batches.append(references(groups[name], "§"))
        return globals_, structs
