"""A project keeps its memory across worktrees, bare repositories, submodules and moves."""

import pytest

from contextui.actions import projects
from tests.support import Memory, commit, git, make_repository, titles


@pytest.fixture
def at(store):
    return lambda folder: Memory(store, folder)


def test_a_worktree_reads_no_stale_copy_of_the_store(at, repo, tmp_path):
    git(repo, "branch", "old")
    commit(repo)
    at(repo).save("From main")
    git(repo, "worktree", "add", tmp_path / "tree", "old")
    (tmp_path / "tree" / "src").mkdir()
    assert titles(at(tmp_path / "tree" / "src").notes()) == ["From main"]
    at(tmp_path / "tree" / "src").save("From the worktree")
    git(repo, "worktree", "remove", "--force", tmp_path / "tree")
    assert [note.branch for note in at(repo).notes()] == ["old", "main"]


def test_git_is_not_assumed_to_be_a_folder_in_a_bare_repository_with_worktrees(at, repo, tmp_path):
    bare = tmp_path / "api.git"
    git(tmp_path, "clone", "--bare", repo, bare)
    git(bare, "worktree", "add", tmp_path / "main", "main")
    git(bare, "worktree", "add", tmp_path / "dev")
    for folder in (tmp_path / "main", tmp_path / "dev", bare):
        at(folder).save(folder.name)
    assert titles(projects.listing(at(bare).space)) == ["api"]
    assert len(at(tmp_path / "dev").notes()) == 3


def test_git_is_not_assumed_to_be_a_folder_in_a_submodule(at, repo, tmp_path):
    git(repo, "-c", "protocol.file.allow=always", "submodule", "add", make_repository(tmp_path / "lib"), "lib")
    at(repo).save("Outer")
    at(repo / "lib").save("Inner")
    moved = repo.rename(tmp_path / "moved")
    assert [titles(at(folder).notes()) for folder in (moved, moved / "lib")] == [["Outer"], ["Inner"]]
    assert projects.current(at(moved / "lib").space).name == "lib"


def test_git_is_not_assumed_to_be_a_normal_clone_without_commits_or_a_branch(at, tmp_path):
    git(tmp_path, "init", "-b", "main", "new")
    at(tmp_path / "new").save("No commit")
    head = commit(tmp_path / "new")
    git(tmp_path / "new", "checkout", "--detach")
    at(tmp_path / "new").save("Detached")
    assert [(note.branch, note.commit) for note in at(tmp_path / "new").notes()] == [
        (None, head),
        ("main", None),
    ]


def test_changing_the_remote_or_moving_the_folder_orphans_no_memory(at, tmp_path):
    first, second = make_repository(tmp_path / "one" / "api"), make_repository(tmp_path / "two" / "api")
    git(first, "remote", "add", "origin", "../old.git")
    for body in "ABC":
        at(first).save(body)
    at(second).save("Unrelated")
    git(first, "remote", "set-url", "origin", "../new.git")
    assert titles(at(first.rename(tmp_path / "moved")).notes()) == ["C", "B", "A"]
    assert titles(at(second).notes()) == ["Unrelated"]
