"""Settings for the tests and the doctests."""

import os

import pytest

os.environ["SUBTLEVISION_PROGRESS"] = "0"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("SUBTLEVISION_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"Skipped, which CI forbids: {report.longrepr}"
    return report
