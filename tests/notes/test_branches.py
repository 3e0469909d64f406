import pytest

from contextui.core import (
    branches,
    checkpoint_restore,
    checkpoints,
    conflicts,
    edits,
    history,
    notes,
    references,
    undo,
    usage,
)
from contextui.core.workspace import Workspace
from contextui.errors import BadInput, Conflict, NotFound
from contextui.recall import briefing
from contextui.recall.search import search
from tests.app.driving import running
from tests.cli.shell import Shell
from tests.mcp.clients import in_memory
from tests.support import commit, found, git, reread, save, titles


@pytest.fixture
def side(space, store, repo, tmp_path):
    """A worktree on the git branch `side`, with a context branch in force. The project has the key `cache`."""
    save(space, "Cache in SQLite", key="cache", kind="decision", tags=["db"])
    git(repo, "worktree", "add", tmp_path / "side")
    there = Workspace(store, tmp_path / "side")
    branches.start(there, "redis", "Caching in Redis")
    return there


def keyed(space):
    return references.show(space, ["cache"])[0]


def seen(space):
    """What lists, search and the briefing agree on."""
    listed = sorted(titles(notes.listing(space)))
    told = briefing.brief(space).text
    assert sorted(found(space, "cache")) == listed == sorted(line for line in listed if line in told)
    assert told.count("Cache in") == len(listed)
    return listed


def test_its_notes_shadow_the_projects_only_where_it_is_in_force(space, side):
    own = save(side, "Cache in Redis", key="cache")
    assert (own.scope, own.context_branch, own.kind, own.tags) == ("branch", "redis", "decision", ["db"])
    assert (seen(side), seen(space)) == (["Cache in Redis"], ["Cache in SQLite"])
    assert (keyed(side).title, keyed(space).title) == ("Cache in Redis", "Cache in SQLite")
    assert titles(notes.listing(space, "context:redis")) == ["Cache in Redis"]
    assert save(side, "Cache in Valkey", key="cache").id == own.id
    save(side, "Cache in files", key="cache", scope="project")
    assert "shadowed" in side.notices.take()[-1] and seen(space) == ["Cache in files"]


def test_merging_hands_over_keys_and_supersedings_and_can_be_undone(space, side):
    old, rule = keyed(space), save(space, "Cache in one place")
    new = save(side, "Cache in Redis", key="cache")
    save(side, "Cache in two places", supersedes=[rule.id])
    edits.tag(space, [old.id], add=["unrelated"])
    before = ["Cache in SQLite", "Cache in one place"]
    assert (seen(space), seen(side)) == (before, ["Cache in Redis", "Cache in two places"])

    merged = branches.merge(space, "redis")

    assert (merged.merged, merged.conflicts, merged.branch.status) == (2, [], "merged")
    assert seen(space) == seen(side) == ["Cache in Redis", "Cache in two places"]
    assert (keyed(space).id, keyed(space).scope, reread(space, old).superseded_by) == (new.id, "project", new.id)
    undo.undo(space)
    assert seen(space) == before and branches.current(side).name == "redis"


@pytest.fixture
def conflict(space, side):
    theirs = save(side, "Cache in Redis", key="cache")
    ours = save(space, "Cache in Postgres", key="cache")
    assert branches.merge(side).conflicts == [theirs.id]
    return ours, theirs


def test_a_key_changed_on_both_sides_is_a_visible_conflict(space, conflict):
    ours, theirs = conflict
    assert seen(space) == ["Cache in Postgres", "Cache in Redis"] and keyed(space).id == ours.id
    assert {note.conflicts_with for note in notes.listing(space, "is:conflicted")} == {ours.id, theirs.id}
    assert f"conflicts with [{theirs.id}]" in briefing.brief(space).text


@pytest.mark.parametrize(
    ("choice", "left"),
    [
        ({"keep": "current"}, ["Cache in Postgres"]),
        ({"keep": "other"}, ["Cache in Redis"]),
        ({"keep": "both"}, ["Cache in Postgres", "Cache in Redis"]),
        ({"text": "Cache in both"}, ["Cache in both"]),
    ],
)
def test_a_conflict_is_settled_in_one_undoable_step(space, conflict, choice, left):
    conflicts.resolve(space, "cache", **choice)
    assert (seen(space), keyed(space).title, conflicts.listing(space)) == (left, left[0], [])
    with pytest.raises(NotFound, match="no conflict"):
        conflicts.resolve(space, "cache", "current")
    undo.undo(space)
    assert len(conflicts.listing(space)) == 1


def test_a_key_made_on_both_sides_conflicts_unless_the_texts_agree(space, side):
    for where, text in ((side, "80"), (space, "443")):
        save(where, text, key="port")
        save(where, "example.com", key="host")
    branches.merge(side)
    assert [one.current.key for one in conflicts.listing(space)] == ["port"]
    assert titles(notes.listing(space, "example")) == ["example.com"]


def test_an_abandoned_branch_stays_findable_as_tried(space, side):
    save(side, "Cache in Redis", key="cache")
    branches.abandon(side, reason="every deploy emptied it")
    for where in (space, side):
        assert "Cache in Redis" not in titles(notes.listing(where)) and keyed(where).title == "Cache in SQLite"
        assert [hit.item.abandoned for hit in search(where, '"cache in redis" kind:decision').hits] == [True]
        assert "Caching in Redis: every deploy emptied it" in briefing.brief(where).text
    assert branches.merge(space, "redis").merged == 1 and keyed(space).title == "Cache in Redis"


@pytest.mark.parametrize("how", ["merge", "squash", "squash and delete"])
def test_it_merges_by_itself_when_its_git_branch_does(space, side, repo, how):
    commit(side.directory, cache="redis")
    save(side.fresh(), "Cache in Redis", key="cache")
    commit(repo, other="work")
    assert seen(space.fresh()) == ["Cache in SQLite"]
    git(repo, "merge", "--no-edit" if how == "merge" else "--squash", "side")
    if how != "merge":
        git(repo, "commit", "--message", "Squashed")
    if "delete" in how:
        git(repo, "worktree", "remove", side.directory)
        git(repo, "branch", "-D", "side")
    assert "Cache in Redis" in briefing.brief(space.fresh()).text and seen(space.fresh()) == ["Cache in Redis"]
    (operation,) = history.log(space, 1)
    assert (operation.verb, operation.actor) == ("branch.merge", "system")
    undo.undo(space, operation.id)
    assert branches.merge_landed(space.fresh()) == [] and seen(space.fresh()) == ["Cache in SQLite"]


def test_a_child_git_branch_or_no_commit_at_all_merges_nothing(space, side):
    assert branches.merge_landed(space) == []
    commit(side.directory, cache="redis")
    git(side.directory, "switch", "-c", "child")
    assert branches.merge_landed(side.fresh()) == []


def test_restoring_after_a_merge_does_not_put_a_note_back_on_the_branch(space, side):
    note = save(side, "Cache in Redis", key="cache")
    checkpoints.create_checkpoint(side, "before")
    branches.merge(side)
    edits.edit(side, note.id, {"body": "Cache in Valkey"})
    checkpoint_restore.restore(side, "before")
    assert (keyed(space).title, keyed(space).scope) == ("Cache in Redis", "project")


def test_mistakes_are_refused_and_no_git_is_needed(store, tmp_path):
    (tmp_path / "plain").mkdir()
    space = Workspace(store, tmp_path / "plain")
    with pytest.raises(BadInput, match="branch start"):
        save(space, "x", scope="branch")
    with pytest.raises(NotFound, match="branch list"):
        branches.merge(space)
    branches.start(space, "one")
    assert save(space, "x").context_branch == "one"
    with pytest.raises(Conflict, match="in force here"):
        branches.start(space, "two")
    branches.merge(space)
    with pytest.raises(Conflict, match="merged already"):
        branches.abandon(space, "one")


def test_on_the_command_line(repo, monkeypatch):
    monkeypatch.chdir(repo)
    cli = Shell()
    assert cli("branch start redis")["current"]
    cli("save Redis --key cache")
    cli("save Postgres --key cache --scope project")
    assert "1 note" in cli.text("branch list")
    (theirs,) = cli("branch merge redis")["conflicts"]
    assert cli.each("id", "conflicts") == [theirs] and "Postgres" in cli.text("conflicts")
    assert "Say which" in cli.fails(2, f"resolve {theirs}")
    assert cli(f"resolve {theirs} --keep other")["key"] == "cache"
    cli("branch start other")
    assert cli("branch abandon --reason slow")["status"] == "abandoned"


async def test_through_mcp(space):
    async with in_memory(space) as agent:
        await agent("session", action="start_branch", name="redis")
        await agent("save", body="Cache in Redis")
        assert "in force here" in await agent("list", what="branches")
        await agent("session", action="abandon_branch", reason="Too slow")
        assert "tried on the abandoned context branch redis" in await agent("search", query="cache")
        await agent("session", action="merge_branch", name="redis")
    assert "Cache in Redis" in titles(notes.listing(space))


async def test_in_the_app_from_start_to_a_settled_conflict(space):
    save(space, "Cache in SQLite", key="cache")
    async with running(space) as ui:
        await ui.press("B", "enter")
        await ui.type("redis", "enter")
        assert "↳ redis" in ui.screen_text
        save(space, "Cache in [/x] Redis", key="cache")
        save(space, "Cache in Postgres", key="cache", scope="project")
        await ui.press("B")
        await ui.type("merge", "enter")
        assert "1 conflict" in ui.screen_text
        await ui.press("~")
        assert "+ Cache in Postgres" in ui.app.screen.current.text and "[/x] Redis" in ui.app.screen.other.text
        await ui.press(">")
        assert keyed(space).title == "Cache in [/x] Redis" and "no conflicts" in ui.screen_text
        await ui.press("u", "e", "ctrl+s")
        assert keyed(space).body == "Cache in Postgres\n\nCache in [/x] Redis"


def test_the_past_of_the_trunk_is_not_told_as_the_experiment_saw_it(space, side, repo):
    save(side, "Cache in Redis", key="cache")
    commit(repo, first="change")
    commit(repo, second="change")
    for revision in ("HEAD~1", "HEAD~2"):
        told = briefing.brief(space.fresh(), at=revision).text
        assert "Cache in SQLite" in told and "Redis" not in told


def test_a_shadow_is_a_new_note_and_hidden_notes_are_in_no_count(space, side):
    assert notes.save(side, "Cache in Redis", key="cache").created and "Replaced" not in str(side.notices.take())
    assert [sum(usage.tier_counts(where).values()) for where in (space, side)] == [1, 1]
