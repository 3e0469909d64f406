"""Tests of the optional extras. They skip without theirs, unless `--no-skips` is given, as by `make test-all`."""

import pytest

from tests.extras.postgres_server import postgres  # noqa: F401 (a fixture)


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="Fail, rather than skip, a test of an extra.")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _unskipped((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _unskipped((yield), collector.config)


def _unskipped(report, config):
    if report.skipped and config.getoption("--no-skips", False):
        report.outcome, report.longrepr = "failed", f"It must not be skipped: {report.longrepr}"
    return report
