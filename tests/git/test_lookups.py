from contextui.git import worktree
from contextui.git.location import Location, has_any_commit, locate, user_name
from contextui.model import items
from tests.support import commit, git, make_repository


def test_a_subfolder_knows_its_root_branch_and_commit(repo):
    (repo / "src").mkdir()
    (repo / "src" / "HEAD").write_text("A file that could be taken for the revision.")
    head = git(repo, "rev-parse", "HEAD")
    assert locate(repo / "src") == Location(repo / "src", repo, repo / ".git", "main", head)
    assert has_any_commit(repo, ["0" * 40, head])
    assert not has_any_commit(repo, ["0" * 40])


def test_a_detached_head_has_no_branch(repo):
    git(repo, "checkout", "--detach")
    assert locate(repo)[3:] == (None, git(repo, "rev-parse", "HEAD"))


def test_a_new_repository_has_a_branch_but_no_commit(tmp_path):
    git(tmp_path, "init", "-b", "trunk", "new")
    assert locate(tmp_path / "new")[3:] == ("trunk", None)
    assert worktree.read_state(tmp_path / "new") == {}


def test_without_git_a_folder_is_just_a_folder(repo, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert locate(repo) == Location(repo)
    assert user_name(repo) is None


def test_a_hooks_variables_do_not_lead_to_another_repository(repo, tmp_path, monkeypatch):
    other = make_repository(tmp_path / "other")
    commit(other, "Elsewhere", other="x")
    monkeypatch.setenv("GIT_DIR", str(other / ".git"))
    assert locate(repo).common_dir == repo / ".git"
    assert len(worktree.read_state(repo)["recent_commits"]) == 1


def test_a_name_that_is_not_utf_8_is_still_storable(repo):
    git(repo, "config", "user.name", b"caf\xe9")
    assert user_name(repo) == "caf\ufffd"


def test_the_state_of_a_worktree(repo):
    for number in range(11):
        git(repo, "commit", "--allow-empty", "-m", f"Step {number}")
    (repo / "README").write_text("Changed.\n")
    (repo / "naïve name").write_text("one\ntwo\n")
    git(repo, "add", "naïve name")
    state = items.WorktreeState.of(worktree.read_state(repo))
    assert sorted(state.changed_files) == ["README", "naïve name"]
    assert "2 insertions" in state.staged
    assert "1 deletion" in state.unstaged
    assert [line.split(" ", 1)[1] for line in state.recent_commits] == [f"Step {n}" for n in range(10, 0, -1)]


def test_new_files_and_unpushed_commits_are_listed_apart(repo, tmp_path):
    git(tmp_path, "clone", repo, "clone")
    commit(clone := tmp_path / "clone", "Not pushed", committed="x", other="x")
    for name in ("README", "committed", "staged", "untracked"):
        (clone / name).write_text("Changed.\n")
    git(clone, "add", "staged")
    state = worktree.read_state(clone)
    assert (state["changed_files"], state["new_files"]) == (["README"], ["committed", "staged", "untracked"])
    assert [state[name][0].split(" ", 1)[1] for name in ("unpushed_commits", "recent_commits")] == [
        "Not pushed",
        "Start",
    ]
