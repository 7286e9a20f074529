"""A live server is the judge of what an import takes."""

import re

import pytest

from linkplan.ir.writer import module_text
from linkplan.load.libraries import folder_library
from linkplan.load.modules import load_module
from tests.importing.imports import imported
from tests.llvm import need, normalized, tool
from tests.postgres import scratch_server, server_bitcode


@pytest.fixture(scope="module")
def server():
    need("pg_config")
    with scratch_server() as running:
        yield running


@pytest.fixture(scope="module")
def library(server):
    return folder_library("server", server_bitcode())


def definitions(text):
    """Each function's linkage and name, without what a clash adds."""
    found = re.findall(
        r"^define (available_externally|internal) [^@]*@(.+?)(?:\.\d+)?\(", text, re.M
    )
    return set(found)


@pytest.mark.parametrize(
    "query",
    [
        "select a * 3, b - a from t where a <> 4",
        "select max(f), count(*) from t where s like 'x1%' and d < date '2025-01-01'",
        "select a from t where tag = 'tag3'",
    ],
)
def test_an_import_takes_what_the_server_takes(server, library, query):
    module, _ = imported(load_module(server.dump(query, inlined=False), "query.bc"), library)
    theirs = tool("llvm-dis-22", stdin=server.dump(query, inlined=True)).decode()
    assert definitions(normalized(module_text(module))) == definitions(theirs)
    assert "available_externally" in dict(definitions(theirs))
