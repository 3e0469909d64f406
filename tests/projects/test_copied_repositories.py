"""A copy of a repository with another origin is a new project; the repository itself keeps its memory."""

import shutil

import pytest

from contextui.actions import projects, sync
from contextui.core import folders
from tests.support import Memory, git, titles, told

ORIGIN, OTHER = "https://host.test/acme/shop.git", "https://host.test/acme/other.git"


@pytest.fixture
def at(store):
    return lambda folder: Memory(store, folder)


@pytest.fixture
def saved_in(at):
    return lambda folder: sorted(titles(at(folder).notes()))


@pytest.fixture(params=["current", "format 1"])
def original(request, repo, store, at):
    git(repo, "remote", "add", "origin", ORIGIN)
    at(repo).save("First")
    if request.param == "format 1":
        with store.transaction():
            store.run("DELETE FROM local WHERE name LIKE 'repository:%'")
    return repo


@pytest.fixture
def copy(original, tmp_path):
    return shutil.copytree(original, tmp_path / "copy")


@pytest.mark.parametrize(
    "commands",
    [
        [f"set-url origin {OTHER}"],
        ["remove origin"],
        ["rename origin upstream", f"add origin {OTHER}"],
        ["remove origin", f"add client {OTHER}"],
    ],
)
@pytest.mark.parametrize("was_used", [False, True])
def test_a_copy_with_another_origin_starts_empty(original, copy, at, saved_in, tmp_path, commands, was_used):
    at(original).add_remote("backup", f"git+{tmp_path}/backup.git")
    if was_used:
        at(copy).save("First")
    for command in commands:
        git(copy, "remote", *command.split())
    assert saved_in(copy) == [] and sync.list_remotes(at(copy).space) == []
    (in_copy := at(copy)).save("Second")
    assert "project link" in told(in_copy)
    moved = copy.rename(tmp_path / "moved")
    assert (saved_in(original), saved_in(moved)) == (["First"], ["Second"])


@pytest.mark.parametrize("command", ["rename origin upstream", "set-url origin git@host.test:acme/shop"])
def test_a_copy_with_the_same_origin_shares_the_memory(original, copy, at, saved_in, command):
    git(copy, "remote", *command.split())
    at(copy).save("Second")
    assert saved_in(original) == saved_in(copy) == ["First", "Second"]


def test_the_original_keeps_its_memory_when_its_origin_changes_and_it_moves(original, copy, at, saved_in, tmp_path):
    at(copy).save("Second")
    git(original, "remote", "set-url", "origin", OTHER)
    assert saved_in(original) == ["First", "Second"]
    assert saved_in(original.rename(tmp_path / "moved")) == ["First", "Second"]


def test_a_move_to_another_file_system_keeps_the_memory(original, at, saved_in, tmp_path):
    git(original, "remote", "set-url", "origin", OTHER)
    at(original).save("Second")
    moved = shutil.copytree(original, tmp_path / "moved")
    shutil.rmtree(original)
    at(moved).save("Third")
    git(moved, "remote", "set-url", "origin", ORIGIN)
    assert saved_in(moved) == ["First", "Second", "Third"]


def test_a_copy_is_told_from_an_original_that_has_moved(original, at, saved_in, tmp_path):
    at(original).save("Second")
    moved = original.rename(tmp_path / "moved")
    git(copy := shutil.copytree(moved, tmp_path / "copy"), "remote", "set-url", "origin", OTHER)
    assert (saved_in(copy), saved_in(moved)) == ([], ["First", "Second"])


def test_a_copy_can_be_linked(original, copy, at, saved_in):
    git(copy, "remote", "set-url", "origin", OTHER)
    projects.link(at(copy).space, "shop")
    at(copy).save("Second")
    assert saved_in(original) == saved_in(copy) == ["First", "Second"]


def test_a_copy_whose_git_folder_is_read_only_is_known_by_its_path(original, copy, at, saved_in, monkeypatch):
    git(copy, "remote", "set-url", "origin", OTHER)
    monkeypatch.setattr(folders, "_write_token", lambda anchor, _: folders._read_token(anchor))
    at(copy).save("Second"), at(copy).save("Third")
    assert (saved_in(original), saved_in(copy)) == (["First"], ["Second", "Third"])
