import pytest

from tests.sync.contract import Team


@pytest.fixture
def team(tmp_path, remote_url):
    """Each kind of remote supplies `remote_url`: that of a new, empty one."""
    made = Team(tmp_path, remote_url)
    yield made
    made.close()
