import pytest

from tests.support import Memory, git
from tests.sync.contract import sync


@pytest.fixture
def remote_url(tmp_path):
    git(tmp_path, "init", "--bare", "--initial-branch", "main", "host.git")
    return f"git+{tmp_path / 'host.git'}"


def test_a_first_pull_counts_as_reviewed_and_later_ones_do_not(team):
    there = team.clone("there")
    agent = Memory(there.store, there.space.directory, actor="codex")
    agent.save("The queue is Redis")
    sync(there)
    here = team.clone("here")
    sync(here)
    assert here.inbox() == []
    later = agent.save("Tokens last an hour")
    sync(there, here)
    assert [entry.item.id for entry in here.inbox()] == [later.id]
