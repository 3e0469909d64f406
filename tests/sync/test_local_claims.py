from tests.support import git


def test_a_claim_says_that_it_is_local_only_once_there_is_a_git_remote(memory, tmp_path):
    first, second = memory.create_issue("First"), memory.create_issue("Second")
    assert memory.claim(first.id).mine and memory.take_notices() == []
    git(tmp_path, "init", "--bare", "host.git")
    memory.add_remote("origin", f"git+{tmp_path / 'host.git'}")
    assert memory.claim_next().id == second.id and "claim is local" in memory.take_notices()[0]
    assert memory.release(second.id, force=True).issue == second.id
