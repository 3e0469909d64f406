"""The index of commits follows the repository."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from contextui.git import runner
from contextui.recall.past import commit_index, reading
from contextui.store import past_commits
from contextui.store.past_file import PastFile
from tests.support import Memory, commit, git

TOKEN = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"


@pytest.fixture(autouse=True)
def project(memory):
    memory.save("A project needs a record")


def opened(memory):
    return closing(PastFile(memory.store.home, memory.project))


def indexed(memory):
    """Read all that is new, and return the indexed commits by subject."""
    with opened(memory) as file:
        assert commit_index.catch_up(memory.space, file, None)
        numbers = file.column("SELECT n FROM git_commit")
        assert sorted(numbers) == file.column("SELECT rowid FROM commit_words ORDER BY rowid")
        found = {one.subject: one for one in past_commits.numbered(file, numbers).values()}
        assert len(found) == past_commits.count(file)
        return found


def add_commits(repo, count):
    header = "commit refs/heads/main\ncommitter Dev <dev@example.com> {} +0000\ndata <<END\nStep {}\nEND\n"
    stream = header.format(2_000_000_000, 0) + "from refs/heads/main^0\n"
    stream += "".join(header.format(2_000_000_000 + number, number) for number in range(1, count))
    subprocess.run(["git", "fast-import", "--quiet"], cwd=repo, input=stream.encode(), check=True)


def cloned(store, repo, *options):
    git(repo, "config", "uploadpack.allowFilter", "true")
    git(repo.parent, "clone", *options, repo.as_uri(), "clone")
    clone = Memory(store, repo.parent / "clone")
    clone.save("A clone needs a record")
    return clone


def test_messages_and_paths_are_kept_masked_and_searchable(memory, repo):
    message = f"Drop Redis\n\nIt lost the key {TOKEN}.\n\nCo-Authored-By: Ann <ann@example.com>"
    id = commit(repo, message, **{"sessionCache.py": "", f"{TOKEN}.txt": "x"})
    found = indexed(memory)["Drop Redis"]
    assert (found.commit, found.author, found.paths[1]) == (id, "developer", "sessionCache.py")
    assert found.body.startswith("It lost the key") and "Ann" not in found.body
    with opened(memory) as file:
        assert past_commits.with_id_prefix(file, id[:7].upper()) == [found]
        assert file.column("SELECT count(*) FROM commit_words('paths: cache AND body: keys')") == [1]
    assert not any(TOKEN[4:].encode() in path.read_bytes() for path in memory.store.home.rglob("*.db*"))


def test_amends_resets_and_deleted_branches_are_followed(memory, repo):
    commit(repo, "Frist")
    git(repo, "checkout", "-b", "side")
    commit(repo, "Side")
    assert indexed(memory).keys() == {"Start", "Frist", "Side"}
    git(repo, "checkout", "main")
    git(repo, "commit", "--amend", "--allow-empty", "-m", "First")
    assert indexed(memory).keys() == {"Start", "Frist", "First", "Side"}
    git(repo, "branch", "-D", "side")
    assert indexed(memory).keys() == {"Start", "First"}
    git(repo, "reset", "--hard", "HEAD~")
    assert indexed(memory).keys() == {"Start"}
    git(repo, "reset", "--hard", "ORIG_HEAD")
    assert indexed(memory).keys() == {"Start", "First"}


def test_a_commit_that_git_has_pruned_is_dropped(memory, repo):
    commit(repo, "Mistake")
    indexed(memory)
    git(repo, "commit", "--amend", "--allow-empty", "-m", "Fix")
    git(repo, "reflog", "expire", "--expire=now", "--all")
    git(repo, "gc", "--prune=now")
    assert indexed(memory).keys() == {"Start", "Fix"}


def test_the_detached_head_of_another_worktree_counts(memory, repo):
    git(repo, "worktree", "add", "--detach", "../other")
    indexed(memory)
    commit(repo.parent / "other", "Elsewhere")
    assert "Elsewhere" in indexed(memory)
    git(repo, "worktree", "remove", "../other")
    assert "Elsewhere" not in indexed(memory)


def test_a_rebase_keeps_what_was_learned_and_what_was_reverted(memory, repo):
    git(repo, "checkout", "-b", "side")
    commit(repo, "Add a cache", cache="on")
    git(repo, "revert", "--no-edit", "HEAD")
    old = indexed(memory)["Add a cache"]
    with opened(memory) as file:
        file.run("UPDATE git_commit SET is_learned = 1 WHERE id = ?", [old.commit])
    git(repo, "checkout", "main")
    commit(repo, "Move on", other="")
    git(repo, "rebase", "main", "side")
    found = indexed(memory)
    new, revert = found["Add a cache"], found['Revert "Add a cache"']
    assert new.commit != old.commit and (new.reverted_by, revert.reverts) == (revert.commit, new.commit)
    with opened(memory) as file:
        assert file.column("SELECT id FROM git_commit WHERE is_learned") == [new.commit]


def test_a_commit_that_was_applied_again_is_not_reverted(memory, repo):
    id = commit(repo, "Add a cache", cache="on")
    revert = commit(repo, f"Take it out\n\nThis reverts commit {id[:9]} (Add a cache).", cache="")
    assert indexed(memory)["Add a cache"].reverted_by == revert
    git(repo, "revert", "--no-edit", "HEAD")
    assert indexed(memory)["Add a cache"].reverted_by is None


def test_only_merges_that_say_something_are_kept(memory, repo):
    for name, options in (("a", ["--no-edit"]), ("b", ["-m", "Merge pull request #2 from ann/b\n\nSpeed up"])):
        git(repo, "checkout", "-b", name)
        commit(repo, f"Add {name}", **{name: name})
        git(repo, "checkout", "main")
        git(repo, "merge", "--no-ff", *options, name)
    found = indexed(memory)
    assert found.keys() == {"Start", "Add a", "Add b", "Merge pull request #2 from ann/b"}
    assert found["Merge pull request #2 from ann/b"].paths == ["b"]


def test_odd_and_huge_commits_are_read(memory, repo):
    for name in (b"caf\xe9", b"two\nlines", b" R100"):
        (repo / os.fsdecode(name)).write_bytes(name)
    (message := repo.parent / "message").write_bytes(b"Caf\xe9\n\n" + b"word " * 100_000)
    git(repo, "add", "-A")
    git(repo, "-c", "i18n.commitEncoding=latin1", "commit", "-qF", message, "--date=@999999999999 +0000")
    commit(repo, "Vendor", **{f"file{number}": "" for number in range(commit_index.MAX_PATHS + 1)})
    found = indexed(memory)
    assert found["Café"].paths == [" R100", "caf\ufffd", "two\nlines"] and len(found["Café"].body) < 10_000
    assert len(found["Vendor"].paths) == commit_index.MAX_PATHS


def test_a_backlog_is_read_newest_first_and_a_little_at_each_call(memory, repo):
    add_commits(repo, 250)
    with opened(memory) as file:
        assert not commit_index.catch_up(memory.space, file, 0)
        subjects = file.column("SELECT subject FROM git_commit")
        assert "Step 249" in subjects and "Step 0" not in subjects
        commit(repo, "Meanwhile")
        assert any(commit_index.catch_up(memory.space, file, 0) for _ in range(4))
        assert past_commits.count(file) == 252


def test_progress_is_reported_and_an_unchanged_repository_runs_no_git(memory, repo, monkeypatch):
    add_commits(repo, 4)
    space, reports = memory.space, []
    reading.catch_up(space, lambda *report: reports.append(report))
    assert reports == [("Reading commits", 0, 5), ("Reading commits", 5, 5)]
    monkeypatch.setattr(runner, "run", lambda *_, **__: pytest.fail("git was run"))
    with opened(memory) as file:
        assert commit_index.catch_up(space, file, None)


def test_two_readers_at_once_read_each_commit_once(memory, repo):
    add_commits(repo, 1500)
    with opened(memory) as file:
        file.get_state("created")

    def read(space):
        with closing(PastFile(space.store.home, project)) as file:
            return commit_index.catch_up(space, file, None)

    project = memory.project
    with ThreadPoolExecutor() as pool:
        assert all(pool.map(read, [memory.space, memory.space]))
    assert len(indexed(memory)) == 1501


def test_a_shallow_clone_is_read_further_when_it_is_deepened(store, repo):
    commit(repo, "Second", second="2")
    commit(repo, "Third", third="3")
    clone = cloned(store, repo, "--depth=2")
    assert {subject: one.paths for subject, one in indexed(clone).items()} == {"Third": ["third"], "Second": []}
    git(clone.root, "fetch", "--unshallow")
    found = indexed(clone)
    assert (found["Second"].paths, found["Start"].paths) == (["second"], ["README"])


@pytest.mark.parametrize(("left_out", "paths"), [("blob:none", ["new", "old"]), ("tree:0", [])])
def test_a_partial_clone_is_read_without_fetching(store, repo, left_out, paths):
    commit(repo, "Add", old="line\n" * 50)
    git(repo, "rm", "old")
    commit(repo, "Move", new="line\n" * 51)
    clone = cloned(store, repo, f"--filter={left_out}")
    objects = git(clone.root, "count-objects", "-v")
    assert indexed(clone)["Move"].paths == paths
    assert git(clone.root, "count-objects", "-v") == objects


@pytest.mark.parametrize("is_repository", [True, False])
def test_a_folder_without_commits_has_none(store, tmp_path, is_repository):
    (folder := tmp_path / "empty").mkdir()
    if is_repository:
        git(folder, "init")
    (empty := Memory(store, folder)).save("A record")
    assert indexed(empty) == {}
