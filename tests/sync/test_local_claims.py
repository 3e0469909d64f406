from contextui.actions import claims
from contextui.core import issues
from contextui.sync import addresses
from tests.support import git


def test_a_claim_says_that_it_is_local_only_once_there_is_a_git_remote(space, tmp_path):
    first, second = issues.create_issue(space, "First"), issues.create_issue(space, "Second")
    assert claims.claim(space, first.id).mine and space.notices.take() == []
    git(tmp_path, "init", "--bare", "host.git")
    addresses.add(space, "origin", f"git+{tmp_path / 'host.git'}")
    assert claims.claim_next(space).id == second.id and "claim is local" in space.notices.take()[0]
    assert claims.release(space, second.id, force=True).issue == second.id
