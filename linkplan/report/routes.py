"""The ways by which a definition could have reached a module, followed backwards."""

from collections import deque
from collections.abc import Collection
from typing import NamedTuple

from linkplan.journal.record import EdgeRecord
from linkplan.report.index import RunIndex


class Routes(NamedTuple):
    rank: dict[str, int]  # the modules that they pass, the nearest first
    starts: dict[str, list[tuple[EdgeRecord, str]]]  # by module, its edges from a definer
    connected: set[str]  # the definers that have a route


def routes_to(run: RunIndex, module: str, definers: Collection[str]) -> Routes:
    """`definers` are the modules and libraries that have the definition."""
    routes = Routes({module: 0}, {}, {module})
    waiting = deque([module])
    while waiting:
        destination = waiting.popleft()
        for edge in run.modules[destination].overview.edges:
            for source in edge.sources:
                if source in definers:
                    routes.starts.setdefault(destination, []).append((edge, source))
                    routes.connected.add(source)
                elif source in run.modules and source not in routes.rank:
                    routes.rank[source] = len(routes.rank)
                    waiting.append(source)
    return routes
