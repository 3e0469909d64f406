import pytest

from contextui.git.location import locate
from tests.support import git


@pytest.fixture(params=["clone", "worktree"])
def folder(request, repo, tmp_path):
    top = repo
    if request.param == "worktree":
        git(repo, "worktree", "add", "-b", "other", top := tmp_path / "tree")
    (top / "src").mkdir()
    return top / "src"


def test_an_answer_that_still_holds_needs_no_git(folder, monkeypatch):
    last = locate(folder)
    monkeypatch.setenv("PATH", "")
    assert last.commit and locate(folder, last) == last


def test_an_earlier_answer_never_survives_a_change(folder):
    last = locate(folder)
    for command in (
        "commit --allow-empty -m One", "checkout -b side", "branch -m renamed", "pack-refs --all",
        "commit --amend --allow-empty -m Two", "reset --hard HEAD~", "checkout --detach",
        "commit --allow-empty -m Three", "checkout --orphan fresh", "commit -m Four", "init -b nested",
    ):  # fmt: skip
        git(folder, *command.split())
        last = locate(folder, last)
        assert last == locate(folder), command
