import itertools
import subprocess

import pytest

from contextui.actions import hooks
from contextui.core.commits import has_merged, successors, unmerged_branches
from contextui.store.database import Store
from tests import support
from tests.support import Memory, git


@pytest.fixture(params=["seconds apart", "in one second"])
def commit(request, monkeypatch):
    """Makes commits with separate dates, as a person does, or all in one second, as a script does."""
    dates = itertools.count(1_780_000_000, 60 if request.param == "seconds apart" else 0)

    def made(folder, message, **files):
        monkeypatch.setenv("GIT_AUTHOR_DATE", f"{next(dates)} +0000")
        monkeypatch.setenv("GIT_COMMITTER_DATE", f"{next(dates)} +0000")
        name = support.commit(folder, message, **files)
        monkeypatch.delenv("GIT_AUTHOR_DATE")
        monkeypatch.setenv("GIT_COMMITTER_DATE", f"{next(dates)} +0000")
        return name

    return made


@pytest.fixture
def feature(memory, repo, commit):
    """The fork and two commits, each with a note, on a branch that main has moved on from."""
    made = [git(repo, "rev-parse", "HEAD")]
    git(repo, "checkout", "-b", "feature")
    memory.save("At the fork")
    for name in ("one", "two"):
        made.append(commit(repo, f"Add {name}", **{name: f"{name}\n"}))
        memory.save(f"After {name}")
    git(repo, "checkout", "main")
    commit(repo, "Move on", other="other\n")
    return made


def now(memory, *commits):
    found = successors(memory.space, commits)
    return [found.get(name) for name in commits]


def head(repo, revision="HEAD"):
    return git(repo, "rev-parse", revision)


def collect(repo):
    git(repo, "reflog", "expire", "--expire=now", "--all")
    git(repo, "gc", "--prune=now")


def land(repo, way):
    if way == "merge":
        git(repo, "merge", "--no-edit", "feature")
    elif way == "rebase":
        git(repo, "rebase", "main", "feature")
        git(repo, "checkout", "main")
        git(repo, "merge", "--ff-only", "feature")
    elif way == "forge rebase":
        git(repo, "cherry-pick", "main..feature")
    else:
        git(repo, "merge", "--squash", "feature")
        git(repo, "commit", "-m", "The feature")


@pytest.mark.parametrize("deleted", [False, True])
@pytest.mark.parametrize("way", ["merge", "rebase", "forge rebase", "squash"])
def test_a_branch_is_unmerged_until_it_lands(memory, repo, feature, way, deleted):
    fork, one, two = feature
    assert unmerged_branches(memory.space) == {"feature"}
    assert not has_merged(memory.space, "feature", fork)
    assert now(memory, *feature) == [fork, None, None]
    land(repo, way)
    if deleted:
        git(repo, "branch", "-D", "feature")
    assert unmerged_branches(memory.space) == set()
    assert has_merged(memory.space, "feature", fork)
    expected = {"merge": [one, two], "squash": [head(repo)] * 2}.get(way, [head(repo, "HEAD~"), head(repo)])
    assert now(memory, one, two) == expected
    collect(repo)
    support.commit(repo, later="later\n")
    assert now(memory, one, two) == expected
    assert unmerged_branches(memory.space) == set()


def test_a_deleted_branch_is_judged_by_its_last_tip(memory, repo, commit):
    git(repo, "checkout", "-b", "spike")
    memory.save("Before any commit")
    commit(repo, "Try it", spike="x\n")
    git(repo, "checkout", "main")
    git(repo, "branch", "-D", "spike")
    assert unmerged_branches(memory.space) == {"spike"}
    collect(repo)
    assert unmerged_branches(memory.space) == {"spike"}


def test_picking_the_last_commit_merges_nothing(memory, repo, feature):
    git(repo, "cherry-pick", "feature")
    assert unmerged_branches(memory.space) == {"feature"}
    assert now(memory, *feature[1:]) == [None, head(repo)]


def test_the_trunk_a_child_and_catching_up_are_no_merges(memory, repo, feature):
    memory.save("On main")
    git(repo, "checkout", "-b", "idle", feature[0])
    git(repo, "merge", "main")
    git(repo, "checkout", "-b", "child", "feature")
    assert [has_merged(memory.space, name, feature[0]) for name in ("main", "feature", "idle")] == [False] * 3
    assert unmerged_branches(memory.space) == set()


def test_a_merge_on_the_remote_counts_once_fetched(memory, repo, feature, tmp_path):
    git(tmp_path, "clone", repo, "forge")
    git(tmp_path / "forge", "merge", "--squash", "origin/feature")
    git(tmp_path / "forge", "commit", "-m", "The feature")
    git(repo, "remote", "add", "origin", tmp_path / "forge")
    assert not has_merged(memory.space, "feature", feature[0])
    git(repo, "fetch")
    assert has_merged(memory.space, "feature", feature[0])
    assert not has_merged(memory.space, "feature", feature[2])


def test_amend_then_rebase_then_squash(memory, repo, feature):
    git(repo, "checkout", "feature")
    (repo / "two").write_text("quite different\n")
    git(repo, "commit", "-a", "--amend", "-m", "Reworded")
    git(repo, "rebase", "main")
    git(repo, "checkout", "main")
    land(repo, "squash")
    assert now(memory, *feature[1:]) == [head(repo)] * 2


def test_an_interactive_squash_onto_a_new_base(memory, repo, feature):
    git(repo, "-c", "sequence.editor=sed -i.old 2s/pick/fixup/", "rebase", "-i", "main", "feature")
    assert now(memory, *feature[1:]) == [head(repo)] * 2


def test_a_squash_with_conflicts_is_known_by_its_message(memory, repo, feature, commit):
    git(repo, "merge", "--squash", "feature")
    commit(repo, "The feature (#7)\n\n* Add one\n\n* Add two", one="resolved otherwise\n")
    assert now(memory, *feature[1:]) == [head(repo)] * 2


def test_a_rebase_is_followed_after_gc_took_the_originals(memory, repo, feature, monkeypatch):
    memory.notes()  # Reading notes caches what is needed to recognise their commits. Saving one does not.
    monkeypatch.setenv("GIT_COMMITTER_DATE", "1790000000 +0000")
    git(repo, "rebase", "main", "feature")
    collect(repo)
    assert now(memory, *feature[1:]) == [head(repo, "HEAD~"), head(repo)]


def test_a_dropped_commit_has_no_successor(memory, repo, feature, commit):
    git(repo, "checkout", "feature")
    git(repo, "reset", "--hard", "HEAD~")
    commit(repo, "Something else", three="three\n")
    assert now(memory, *feature[1:], "--not a commit") == [feature[1], None, None]


def test_no_git_runs_while_nothing_moves_or_under_the_lock(memory, repo, feature, monkeypatch):
    def answers(here):
        merged = has_merged(here.space, "feature", feature[0])
        return unmerged_branches(here.space), successors(here.space, feature), merged

    here = memory
    first = answers(here)
    with monkeypatch.context() as patch:
        patch.setattr(subprocess, "run", None)
        assert answers(here) == first
    git(repo, "branch", "another")
    with here.action("save"), monkeypatch.context() as patch:
        patch.setattr(subprocess, "run", None)
        assert answers(here) == first


def test_a_writer_holds_up_no_answer(memory, feature, home):
    writer = Store(home)
    with writer.transaction():
        assert unmerged_branches(memory.space) == {"feature"}
    writer.close()


def test_each_worktree_has_its_own_answers(memory, store, repo, feature, tmp_path):
    git(repo, "worktree", "add", "--detach", tmp_path / "other tree", "feature")
    other = Memory(store, tmp_path / "other tree")
    assert (unmerged_branches(other.space), now(other, *feature)) == (set(), feature)
    assert unmerged_branches(memory.space) == {"feature"}


@pytest.mark.parametrize("calls_before_gc", range(1, 8))
def test_git_gc_in_the_middle_of_a_trace_leaves_no_wrong_successor(memory, repo, calls_before_gc, monkeypatch):
    """Hooks run in the background, so the user's `git gc` can remove a commit between any two of their git calls."""
    old = support.commit(repo, "Retry", client="retries = 5\n")
    memory.save("Retry five times")
    assert now(memory, old) == [old]
    git(repo, "commit", "--amend", "-m", "Reworded")
    calls, run = itertools.count(1), subprocess.run

    def run_then_collect(command, **options):
        done = run(command, **options)
        if "log" in command and next(calls) == calls_before_gc:
            collect(repo)
        return done

    with monkeypatch.context() as patch:
        patch.setattr(subprocess, "run", run_then_collect)
        hooks.after_git_change(str(repo), [(old, head(repo))])
    assert now(memory, old) == [head(repo)]
