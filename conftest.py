"""Fixtures for the tests and for the examples in the docs."""

import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

DATA = Path(os.environ.get("TRIALWISE_DATA", Path(__file__).parent.parent / "shared" / "data"))


@pytest.fixture
def data():
    """The folder of public evaluation data, which is not part of the repository."""
    if not DATA.is_dir():
        pytest.skip("no public evaluation data: set TRIALWISE_DATA to its folder")
    return DATA


def pytest_addoption(parser):
    parser.addoption(
        "--require-data", action="store_true", help="fail a test of the public data that skips"
    )


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    skipped = report.skipped and not hasattr(report, "wasxfail")
    uses_data = "data" in getattr(item, "fixturenames", ())
    if skipped and uses_data and item.config.getoption("--require-data"):
        report.outcome, report.longrepr = "failed", f"--require-data: {report.longrepr[-1]}"
    return report


@pytest.fixture(autouse=True)
def _examples_write_to_scratch(request, monkeypatch):
    if isinstance(request.node, pytest.DoctestItem):
        monkeypatch.chdir(request.getfixturevalue("tmp_path"))
