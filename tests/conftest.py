import os

import pytest

from linkplan import LinkplanError
from tests.project import project  # noqa: F401


@pytest.fixture(autouse=True)
def _own_cache(tmp_path_factory, monkeypatch):
    """No test touches the user's cache, or finds another test's results."""
    monkeypatch.setenv("LINKPLAN_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """A test is skipped if linkplan itself lacks one of LLVM's tools, and says which."""
    try:
        return (yield)
    except LinkplanError as failed:
        if all(found.code == "tool-missing" for found in failed.diagnostics):
            pytest.skip(failed.diagnostics[0].message)
        raise


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs everything that the tests need, so there a skip is a failure."""
    report = yield
    if report.skipped and os.environ.get("CI") and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"skipped in CI: {report.longrepr[2]}"
    return report
