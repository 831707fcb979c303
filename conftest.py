"""Settings for the tests and the doctests."""

import os
from unittest.mock import patch

import pytest

os.environ["SUBTLEVISION_PROGRESS"] = "0"


@pytest.fixture(autouse=True)
def own_environment(tmp_path_factory):
    with patch.dict(os.environ, TORCH_HOME=str(tmp_path_factory.getbasetemp() / "torch")):
        yield


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("SUBTLEVISION_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"Skipped, which CI forbids: {report.longrepr}"
    return report
