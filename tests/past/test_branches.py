"""Commits that other branches have, and the copies that a rebase leaves there."""

import pytest

from tests.support import commit, git


@pytest.fixture(autouse=True)
def project(memory):
    memory.save("The shop sells tea")


@pytest.fixture
def rebase(repo, monkeypatch):
    def rebase(count):
        """Rewrite the last commits, and leave the old ones on a branch."""
        git(repo, "branch", "old")
        monkeypatch.setenv("GIT_COMMITTER_DATE", "2031-01-01T00:00:00Z")
        git(repo, "rebase", "--force-rebase", f"HEAD~{count}")

    return rebase


def lowered(memory):
    (found,) = (one for one in memory.search_past("timeout", "commits") if one.subject == "Lower the timeout")
    return found


def test_an_unmerged_commit_says_so_everywhere_until_it_is_merged(repo, cli):
    git(repo, "switch", "-c", "mongo")
    id = commit(repo, "Drop Postgres for MongoDB\n\nBecause schemas slow us down.", db="mongo")
    git(repo, "switch", "main")
    commands = ("search why did we drop Postgres", "brief drop Postgres for MongoDB", "learn", f"show commit:{id}")
    assert ["only on “mongo”" in cli.text(command) for command in commands] == [True] * 4
    git(repo, "merge", "mongo")
    assert [id[:7] in (text := cli.text(command)) and "only on" not in text for command in commands] == [True] * 4


def test_a_revert_holds_for_the_rebased_copy(memory, repo, rebase):
    commit(repo, "Lower the timeout", timeout="1")
    git(repo, "revert", "--no-edit", "HEAD")
    rebase(2)
    found = lowered(memory)
    assert [found.commit, found.reverted_by] == git(repo, "rev-parse", "HEAD~1", "HEAD").split()


def test_so_does_the_revert_of_a_revert(memory, repo, rebase):
    commit(repo, "Lower the timeout", timeout="1")
    for _ in range(2):
        git(repo, "revert", "--no-edit", "HEAD")
    rebase(3)
    assert (lowered(memory).reverted_by, lowered(memory).only_on) == (None, None)


def test_a_revert_on_another_branch_does_not_count_here(memory, repo):
    commit(repo, "Lower the timeout", timeout="1")
    git(repo, "switch", "-c", "trial")
    git(repo, "revert", "--no-edit", "HEAD")
    assert lowered(memory).reverted_by
    git(repo, "switch", "main")
    assert lowered(memory).reverted_by is None
