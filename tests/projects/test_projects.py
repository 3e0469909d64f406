import os
import shutil
from pathlib import Path

import pytest

from contextui import BadInput
from contextui.actions import plans, projects
from tests.support import Memory, commit, found, git, make_repository, titles, told


@pytest.fixture
def seen_from(store):
    return lambda folder: titles(Memory(store, folder).notes())


def test_a_project_appears_at_the_first_write_and_leaves_the_tree_alone(memory, repo):
    assert (list(memory.notes()), found(memory, "x"), plans.roots(memory.space), memory.log()) == (
        [],
        [],
        [],
        [],
    )
    assert (projects.current(memory.space), len(projects.listing(memory.space))) == (None, 0)
    memory.save("First")
    project = projects.current(memory.space)
    assert (project.name, project.prefix, project.folders) == ("shop", "SHOP", [str(repo)])
    assert git(repo, "status", "--porcelain", "--ignored") == ""


def test_a_new_prefix_leaves_old_ids_alone(memory):
    old = memory.create_issue("Old")
    assert projects.update(memory.space, name="Store", description="Sells", prefix="st").description == "Sells"
    new = memory.create_issue("New")
    assert [issue.id for issue in memory.issues()] == [old.id, new.id]
    assert (old.id[:5], new.id[:3]) == ("SHOP-", "ST-")
    with pytest.raises(BadInput, match="letters or digits"):
        projects.update(memory.space, prefix="a-b")


def test_subfolders_and_symlinks_are_the_same_project(memory, repo, tmp_path):
    memory.save("Here")
    (repo / "src").mkdir()
    (tmp_path / "link").symlink_to(repo / "src")
    assert Memory.open(tmp_path / "link").project == memory.project


def test_a_moved_repository_keeps_its_project_when_another_takes_its_path(memory, store, repo, tmp_path, seen_from):
    commit(repo, "Only in the first")
    memory.save("The first's")
    repo.rename(tmp_path / "moved")
    Memory(store, make_repository(repo)).save("The second's")
    assert (seen_from(tmp_path / "moved"), seen_from(repo)) == (["The first's"], ["The second's"])
    moved = Memory(store, tmp_path / "moved")
    moved.save("More")
    assert projects.current(moved.space).folders == [str(tmp_path / "moved")]


def test_cloning_again_to_the_same_path_finds_the_project(memory, repo, tmp_path, seen_from):
    memory.save("Kept")
    git(tmp_path, "clone", "--bare", repo, "origin.git")
    shutil.rmtree(repo)
    git(tmp_path, "clone", "origin.git", repo)
    assert seen_from(repo) == ["Kept"]


def test_link_attaches_another_clone(memory, store, repo, tmp_path, seen_from):
    memory.save("Shared")
    git(tmp_path, "clone", repo, "clone")
    clone = Memory(store, tmp_path / "clone")
    clone.save("Saved too early")
    projects.link(clone.space, "shop")
    assert seen_from(tmp_path / "clone") == ["Shared"]
    assert "stays in project" in told(clone)


def test_outside_git_the_root_is_the_nearest_known_folder_but_never_home(store, seen_from):
    inner = Path.home() / "papers" / "draft"
    inner.mkdir(parents=True)
    Memory(store, Path.home()).save("At home")
    assert seen_from(inner) == []
    Memory(store, inner.parent).save("Papers")
    assert seen_from(inner) == ["Papers"]


def test_a_folder_keeps_its_project_through_git_init(store, tmp_path, seen_from):
    (tmp_path / "plain").mkdir()
    Memory(store, tmp_path / "plain").save("Before git")
    git(tmp_path / "plain", "init")
    assert seen_from(tmp_path / "plain") == ["Before git"]


def test_a_folder_outside_git_keeps_its_project_when_moved(store, tmp_path, seen_from):
    (tmp_path / "plain").mkdir()
    Memory(store, tmp_path / "plain").save("Moves along")
    if hasattr(os, "listxattr") and not os.listxattr(tmp_path / "plain"):
        pytest.skip("This file system has no extended attributes")
    assert seen_from((tmp_path / "plain").rename(tmp_path / "moved")) == ["Moves along"]


def test_a_missing_folder_is_refused(tmp_path):
    with pytest.raises(BadInput, match="no folder"):
        Memory.open(tmp_path / "missing")
