import pytest

from tests.release.scenario import Stage


def pytest_addoption(parser):
    parser.addoption("--pin", choices=["add", "anew"], help="Write the pins: only what they lack, or from nothing.")


@pytest.fixture
def pinning(request):
    return request.config.getoption("--pin", None)


@pytest.fixture
def stage(tmp_path, monkeypatch):
    return Stage(tmp_path / "projects", monkeypatch)
