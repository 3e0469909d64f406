import pytest

from contextui import BadInput, NotFound
from contextui.actions import timeline
from contextui.actions.briefing import NO_MATCH
from contextui.clock import SECOND
from tests.cli.shell import Shell
from tests.mcp.clients import in_memory
from tests.support import Memory, commit, git, purge


class Work:
    """A repository whose commits, like its notes, are dated by the test's clock."""

    def __init__(self, store, root, clock, monkeypatch, *options):
        self.store, self.root, self.clock, self._monkeypatch = store, root, clock, monkeypatch
        root.mkdir()
        git(root, "init", "-b", "main", *options)

    @property
    def space(self):
        return Memory(self.store, self.root)

    def git(self, *arguments):
        self._date()
        git(self.root, *arguments)
        self.clock.advance("1m")
        return git(self.root, "rev-parse", "HEAD")

    def commit(self, name):
        self._date()
        made = commit(self.root, f"Add {name}", **{name: f"{name}\n"})
        self.clock.advance("1m")
        return made

    def save(self, body, **options):
        return self.space.save(body, **options)

    def at(self, revision, task=None):
        return self.space.brief(task, at=revision).text

    def _date(self):
        self.clock.advance("1m")
        for role in ("AUTHOR", "COMMITTER"):
            self._monkeypatch.setenv(f"GIT_{role}_DATE", f"{self.clock() // SECOND} +0000")


@pytest.fixture
def work(request, store, tmp_path, clock, monkeypatch):
    return Work(store, tmp_path / "work", clock, monkeypatch, *getattr(request, "param", ()))


@pytest.mark.parametrize("work", [(), ("--object-format=sha256",)], indirect=True, ids=["sha1", "sha256"])
def test_nothing_of_the_present_leaks_in(work):
    first = work.commit("a")
    rule, doomed = work.save("Retry three times", kind="decision"), work.save("Redis is required", files=["a"])
    issue = work.space.create_issue("Add retries")
    work.space.create_checkpoint("before")
    then = work.space.brief().lines
    work.commit("b")
    work.space.edit(rule.id, body="Retry five times")
    work.space.delete(doomed.id)
    work.save("Later thinking", pinned=True)
    work.space.claim(issue.id)
    (work.root / "dirty").write_text("x")
    (work.root / "a").write_text("rewritten")
    past = work.space.brief(at="HEAD~1")
    assert past.text.splitlines()[1].startswith(f"As it stood at commit {first[:7]} “Add a”")
    assert [line.id for line in past.lines] == [line.id for line in then] and "Retry three times" in past.text
    assert not any(word in past.text for word in ("five", "Later", "laimed", "dirty", "cites"))
    assert NO_MATCH not in work.at(first, "three") and NO_MATCH in work.at(first, "five")
    assert "Later thinking" in work.at("HEAD") and "laimed" not in work.at("HEAD")


def test_expiry_and_decay_are_judged_when_the_next_commit_was_made(work):
    first = work.commit("a")
    work.save("Lasts an hour", ttl="1h")
    work.save("Lasts a week", ttl="7d")
    work.space.open_thread("Watch the queue", watch=True)
    work.clock.advance("2h")
    work.commit("b")
    work.clock.advance("30d")
    past = work.at(first)
    assert "Lasts a week" in past and "Watch the queue" in past and "an hour" not in past
    assert "Lasts a week" not in work.space.brief().text


def test_purged_text_stays_gone_and_nothing_is_written(work, home):
    first = work.commit("a")
    secret = work.save("The vault opens with swordfish", kind="decision")
    work.space.create_checkpoint("holding it")
    work.commit("b")
    purge(work.space, secret.id)

    def stored():
        return [work.store.run(f"SELECT * FROM {table}") for table in ("operation", "record", "reader", "use")]

    before, paths = stored(), set(home.rglob("*"))
    past = work.at(first, "vault")
    assert "holding it" in past and "swordfish" not in past and secret.id not in past
    assert (stored(), set(home.rglob("*"))) == (before, paths)


def test_commits_with_nothing_saved(work):
    oldest, _ = work.commit("a"), work.commit("b")
    work.save("Early")
    quiet, _ = work.commit("c"), work.commit("d")
    work.save("Late")
    assert "before this project's first record" in work.at(oldest) and "Early" not in work.at(oldest)
    past = work.at(quiet)
    assert "Nothing was saved at that commit" in past and "Early" in past and "Late" not in past


def test_later_work_on_the_parent_is_not_a_side_branch_s_past(work):
    work.commit("a")
    work.save("Early")
    work.git("checkout", "-b", "side")
    work.commit("b")
    work.git("checkout", "main")
    work.save("Late")
    assert "Early" in work.at("side") and "Late" not in work.at("side")


def test_amended_and_rebased_commits_find_their_notes(work):
    work.commit("base")
    work.git("checkout", "-b", "side")
    work.commit("a")
    work.save("Saved at a")
    work.git("commit", "--amend", "-m", "Add a, reworded")
    old = work.commit("b")
    work.save("Saved at b")
    work.commit("c")
    work.save("Saved at c")
    work.git("checkout", "main")
    work.commit("other")
    work.git("rebase", "main", "side")
    assert "Saved at a" in work.at("HEAD~2") and "Saved at b" not in work.at("HEAD~2")
    for revision in ("HEAD~1", old):
        assert "Saved at b" in work.at(revision) and "Saved at c" not in work.at(revision)
    listed = timeline.Timeline(work.space.space)
    notes = {
        entry.subject: len(listed.notes.get(source, [])) for source, entry in listed.load(listed.sources()).items()
    }
    assert sorted(notes.values()) == [0, 0, 1, 1, 1] and notes["Add b"] == notes["Add c"] == 1


def test_unborn_and_detached_head(work):
    work.save("Before any commit")
    with pytest.raises(NotFound, match="no commit yet"):
        work.at("HEAD")
    assert timeline.Timeline(work.space.space).sources() == []
    first = work.commit("a")
    work.git("tag", "-a", "v1", "-m", "One")
    work.commit("b")
    work.save("On main")
    assert "Before any commit" in work.at("v1") and "On main" not in work.at(":/Add a")
    work.git("checkout", "--detach", first)
    work.save("While detached")
    assert "On main" in work.at("main") and "While detached" not in work.at("main")
    work.git("checkout", "main")
    assert "While detached" in work.at(first)


def test_a_shallow_clone(work, tmp_path):
    first, _ = work.commit("a"), work.commit("b")
    git(tmp_path, "clone", "--depth=1", work.root.as_uri(), "shallow")
    work.root = tmp_path / "shallow"
    work.save("In the clone")
    work.commit("c")
    assert "In the clone" in work.at("HEAD~1") and len(timeline.Timeline(work.space.space).sources()) == 2
    with pytest.raises(NotFound, match="unshallow"):
        work.at(first)


@pytest.mark.parametrize("revision", ["nope", "HEAD..HEAD", "^HEAD", "HEAD:README", "a\0b", "0" * 40, "HEAD^{tree}"])
def test_an_unknown_revision(memory, revision):
    with pytest.raises(NotFound, match="no commit"):
        memory.brief(at=revision)


def test_an_option_is_no_revision_and_git_is_needed(memory, store, tmp_path):
    with pytest.raises(BadInput, match="not a revision"):
        memory.brief(at="--all")
    (tmp_path / "plain").mkdir()
    with pytest.raises(BadInput, match="needs git"):
        Memory(store, tmp_path / "plain").brief(at="HEAD")


def test_the_least_budget_holds(work):
    first = work.commit("a")
    for number in range(12):
        work.save(f"Decision {number} " + "with reasons " * 5, kind="decision")
    work.commit("b")
    past = work.space.brief(at=first, budget=200)
    assert past.tokens <= 200 and past.lines


def test_commits_and_saves_within_one_second_on_the_command_line(repo, monkeypatch):
    monkeypatch.chdir(repo)
    cli = Shell()
    cli("save Early")
    quiet, _ = commit(repo, "Quiet"), commit(repo, "Busy")
    cli("save Late")
    for revision in ("HEAD~2", quiet):
        text = cli("brief --at", revision)["text"]
        assert "Early" in text and "Late" not in text
    assert "not a revision" in cli.fails(2, "brief --at=-p")


async def test_an_agent_goes_back(memory, repo):
    memory.save("Early")
    commit(repo)
    memory.save("Afterwards")
    async with in_memory(memory) as call:
        text = await call("brief", at="HEAD~1")
        assert "Early" in text and "Afterwards" not in text
