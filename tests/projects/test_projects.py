import os
import shutil
from pathlib import Path

import pytest

from contextui.core import history, issue_trees, issues, notes, projects
from contextui.core.workspace import Workspace
from contextui.errors import BadInput
from tests.support import commit, found, git, make_repository, save, titles, told


@pytest.fixture
def seen_from(store):
    return lambda folder: titles(notes.listing(Workspace(store, folder)))


def test_a_project_appears_at_the_first_write_and_leaves_the_tree_alone(space, repo):
    assert (list(notes.listing(space)), found(space, "x"), issue_trees.roots(space), history.log(space)) == (
        [],
        [],
        [],
        [],
    )
    assert (projects.current(space), len(projects.listing(space))) == (None, 0)
    save(space, "First")
    project = projects.current(space)
    assert (project.name, project.prefix, project.folders) == ("shop", "SHOP", [str(repo)])
    assert git(repo, "status", "--porcelain", "--ignored") == ""


def test_a_new_prefix_leaves_old_ids_alone(space):
    old = issues.create_issue(space, "Old")
    assert projects.update(space, name="Store", description="Sells", prefix="st").description == "Sells"
    new = issues.create_issue(space, "New")
    assert [issue.id for issue in issues.listing(space)] == [old.id, new.id]
    assert (old.id[:5], new.id[:3]) == ("SHOP-", "ST-")
    with pytest.raises(BadInput, match="letters or digits"):
        projects.update(space, prefix="a-b")


def test_subfolders_and_symlinks_are_the_same_project(space, repo, tmp_path):
    save(space, "Here")
    (repo / "src").mkdir()
    (tmp_path / "link").symlink_to(repo / "src")
    assert Workspace.open(tmp_path / "link").project == space.project


def test_a_moved_repository_keeps_its_project_when_another_takes_its_path(space, store, repo, tmp_path, seen_from):
    commit(repo, "Only in the first")
    save(space.fresh(), "The first's")
    repo.rename(tmp_path / "moved")
    save(Workspace(store, make_repository(repo)), "The second's")
    assert (seen_from(tmp_path / "moved"), seen_from(repo)) == (["The first's"], ["The second's"])
    moved = Workspace(store, tmp_path / "moved")
    save(moved, "More")
    assert projects.current(moved).folders == [str(tmp_path / "moved")]


def test_cloning_again_to_the_same_path_finds_the_project(space, repo, tmp_path, seen_from):
    save(space, "Kept")
    git(tmp_path, "clone", "--bare", repo, "origin.git")
    shutil.rmtree(repo)
    git(tmp_path, "clone", "origin.git", repo)
    assert seen_from(repo) == ["Kept"]


def test_link_attaches_another_clone(space, store, repo, tmp_path, seen_from):
    save(space, "Shared")
    git(tmp_path, "clone", repo, "clone")
    clone = Workspace(store, tmp_path / "clone")
    save(clone, "Saved too early")
    projects.link(clone, "shop")
    assert seen_from(tmp_path / "clone") == ["Shared"]
    assert "stays in project" in told(clone)


def test_outside_git_the_root_is_the_nearest_known_folder_but_never_home(store, seen_from):
    inner = Path.home() / "papers" / "draft"
    inner.mkdir(parents=True)
    save(Workspace(store, Path.home()), "At home")
    assert seen_from(inner) == []
    save(Workspace(store, inner.parent), "Papers")
    assert seen_from(inner) == ["Papers"]


def test_a_folder_keeps_its_project_through_git_init(store, tmp_path, seen_from):
    (tmp_path / "plain").mkdir()
    save(Workspace(store, tmp_path / "plain"), "Before git")
    git(tmp_path / "plain", "init")
    assert seen_from(tmp_path / "plain") == ["Before git"]


def test_a_folder_outside_git_keeps_its_project_when_moved(store, tmp_path, seen_from):
    (tmp_path / "plain").mkdir()
    save(Workspace(store, tmp_path / "plain"), "Moves along")
    if hasattr(os, "listxattr") and not os.listxattr(tmp_path / "plain"):
        pytest.skip("This file system has no extended attributes")
    assert seen_from((tmp_path / "plain").rename(tmp_path / "moved")) == ["Moves along"]


def test_a_missing_folder_is_refused(tmp_path):
    with pytest.raises(BadInput, match="no folder"):
        Workspace.open(tmp_path / "missing")
