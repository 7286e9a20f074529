import os

import pytest

from tests.postgres import first_missing, scratch_server


@pytest.fixture(scope="session")
def running_server():
    if missing := first_missing():
        pytest.skip(f"{missing} is not installed")
    with scratch_server() as running:
        yield running


@pytest.fixture
def server(running_server):
    return running_server


@pytest.fixture
def ask(server, project, monkeypatch):
    """`linkplan postgres`, with PG* variables that name only the scratch server."""
    for name in [name for name in os.environ if name.startswith("PG")]:
        monkeypatch.delenv(name)
    for name, value in server.variables.items():
        monkeypatch.setenv(name, value)
    server.take_dumps()
    return lambda *arguments: project.linkplan("postgres", "--bitcode", server.bitcode, *arguments)
