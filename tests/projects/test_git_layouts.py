"""A project keeps its memory across worktrees, bare repositories, submodules and moves."""

import pytest

from contextui.core import notes, projects
from contextui.core.workspace import Workspace
from tests.support import commit, git, make_repository, save, titles


@pytest.fixture
def at(store):
    return lambda folder: Workspace(store, folder)


def test_a_worktree_reads_no_stale_copy_of_the_store(at, repo, tmp_path):
    git(repo, "branch", "old")
    commit(repo)
    save(at(repo), "From main")
    git(repo, "worktree", "add", tmp_path / "tree", "old")
    (tmp_path / "tree" / "src").mkdir()
    assert titles(notes.listing(at(tmp_path / "tree" / "src"))) == ["From main"]
    save(at(tmp_path / "tree" / "src"), "From the worktree")
    git(repo, "worktree", "remove", "--force", tmp_path / "tree")
    assert [note.branch for note in notes.listing(at(repo))] == ["old", "main"]


def test_git_is_not_assumed_to_be_a_folder_in_a_bare_repository_with_worktrees(at, repo, tmp_path):
    bare = tmp_path / "api.git"
    git(tmp_path, "clone", "--bare", repo, bare)
    git(bare, "worktree", "add", tmp_path / "main", "main")
    git(bare, "worktree", "add", tmp_path / "dev")
    for folder in (tmp_path / "main", tmp_path / "dev", bare):
        save(at(folder), folder.name)
    assert titles(projects.listing(at(bare))) == ["api"]
    assert len(notes.listing(at(tmp_path / "dev"))) == 3


def test_git_is_not_assumed_to_be_a_folder_in_a_submodule(at, repo, tmp_path):
    git(repo, "-c", "protocol.file.allow=always", "submodule", "add", make_repository(tmp_path / "lib"), "lib")
    save(at(repo), "Outer")
    save(at(repo / "lib"), "Inner")
    moved = repo.rename(tmp_path / "moved")
    assert [titles(notes.listing(at(folder))) for folder in (moved, moved / "lib")] == [["Outer"], ["Inner"]]
    assert projects.current(at(moved / "lib")).name == "lib"


def test_git_is_not_assumed_to_be_a_normal_clone_without_commits_or_a_branch(at, tmp_path):
    git(tmp_path, "init", "-b", "main", "new")
    save(at(tmp_path / "new"), "No commit")
    head = commit(tmp_path / "new")
    git(tmp_path / "new", "checkout", "--detach")
    save(at(tmp_path / "new"), "Detached")
    assert [(note.branch, note.commit) for note in notes.listing(at(tmp_path / "new"))] == [
        (None, head),
        ("main", None),
    ]


def test_changing_the_remote_or_moving_the_folder_orphans_no_memory(at, tmp_path):
    first, second = make_repository(tmp_path / "one" / "api"), make_repository(tmp_path / "two" / "api")
    git(first, "remote", "add", "origin", "../old.git")
    for body in "ABC":
        save(at(first), body)
    save(at(second), "Unrelated")
    git(first, "remote", "set-url", "origin", "../new.git")
    assert titles(notes.listing(at(first.rename(tmp_path / "moved")))) == ["C", "B", "A"]
    assert titles(notes.listing(at(second))) == ["Unrelated"]
