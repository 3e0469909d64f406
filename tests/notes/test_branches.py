import re

import pytest

from contextui import BadInput, Conflict, NotFound
from contextui.actions import branches, live, notes
from tests.app.driving import running
from tests.cli.shell import Shell
from tests.mcp.clients import in_memory
from tests.support import Memory, commit, found, git, reread, titles


@pytest.fixture
def side(memory, store, repo, tmp_path):
    """A worktree on the git branch `side`, with a context branch in force. The project has the key `cache`."""
    memory.save("Cache in SQLite", key="cache", kind="decision", tags=["db"])
    git(repo, "worktree", "add", tmp_path / "side")
    there = Memory(store, tmp_path / "side")
    there.start_branch("redis", "Caching in Redis")
    return there


def keyed(memory):
    return memory.show("cache")


def seen(memory):
    """Return the notes' titles, after checking that lists, search and the briefing agree on them."""
    listed = sorted(titles(memory.notes()))
    told = memory.brief().text
    assert sorted(found(memory, "cache")) == listed == sorted(line for line in listed if line in told)
    assert told.count("Cache in") == len(listed)
    return listed


def test_its_notes_shadow_the_projects_only_where_it_is_in_force(memory, side):
    own = side.save("Cache in Redis", key="cache")
    assert (own.scope, own.context_branch, own.kind, own.tags) == ("branch", "redis", "decision", ["db"])
    assert (seen(side), seen(memory)) == (["Cache in Redis"], ["Cache in SQLite"])
    assert (keyed(side).title, keyed(memory).title) == ("Cache in Redis", "Cache in SQLite")
    assert titles(memory.notes("context:redis")) == ["Cache in Redis"]
    assert side.save("Cache in Valkey", key="cache").id == own.id
    side.save("Cache in files", key="cache", scope="project")
    assert "shadowed" in side.take_notices()[-1] and seen(memory) == ["Cache in files"]


def test_merging_hands_over_keys_and_supersedings_and_can_be_undone(memory, side):
    old, rule = keyed(memory), memory.save("Cache in one place")
    new = side.save("Cache in Redis", key="cache")
    side.save("Cache in two places", supersedes=[rule.id])
    memory.tag(old.id, add=["unrelated"])
    before = ["Cache in SQLite", "Cache in one place"]
    assert (seen(memory), seen(side)) == (before, ["Cache in Redis", "Cache in two places"])

    merged = memory.merge_branch("redis")

    assert (merged.merged, merged.conflicts, merged.branch.status) == (2, [], "merged")
    assert seen(memory) == seen(side) == ["Cache in Redis", "Cache in two places"]
    assert (keyed(memory).id, keyed(memory).scope, reread(memory, old).superseded_by) == (new.id, "project", new.id)
    memory.undo()
    assert seen(memory) == before and branches.current(side.space).name == "redis"


@pytest.fixture
def conflict(memory, side):
    theirs = side.save("Cache in Redis", key="cache")
    ours = memory.save("Cache in Postgres", key="cache")
    assert side.merge_branch().conflicts == [theirs.id]
    return ours, theirs


def test_a_key_changed_on_both_sides_is_a_visible_conflict(memory, conflict):
    ours, theirs = conflict
    assert seen(memory) == ["Cache in Postgres", "Cache in Redis"] and keyed(memory).id == ours.id
    assert {note.conflicts_with for note in memory.notes("is:conflicted")} == {ours.id, theirs.id}
    assert f"conflicts with [{theirs.id}]" in memory.brief().text


@pytest.mark.parametrize(
    ("choice", "left"),
    [
        ({"keep": "current"}, ["Cache in Postgres"]),
        ({"keep": "other"}, ["Cache in Redis"]),
        ({"keep": "both"}, ["Cache in Postgres", "Cache in Redis"]),
        ({"text": "Cache in both"}, ["Cache in both"]),
    ],
)
def test_a_conflict_is_settled_in_one_undoable_step(memory, conflict, choice, left):
    memory.resolve("cache", **choice)
    assert (seen(memory), keyed(memory).title, memory.conflicts()) == (left, left[0], [])
    with pytest.raises(NotFound, match="no conflict"):
        memory.resolve("cache", "current")
    memory.undo()
    assert len(memory.conflicts()) == 1


def test_a_key_made_on_both_sides_conflicts_unless_the_texts_agree(memory, side):
    for where, text in ((side, "80"), (memory, "443")):
        where.save(text, key="port")
        where.save("example.com", key="host")
    side.merge_branch()
    assert [one.current.key for one in memory.conflicts()] == ["port"]
    assert titles(memory.notes("example")) == ["example.com"]


def test_an_abandoned_branch_stays_findable_as_tried(memory, side):
    side.save("Cache in Redis", key="cache")
    side.abandon_branch(reason="every deploy emptied it")
    for where in (memory, side):
        assert "Cache in Redis" not in titles(where.notes()) and keyed(where).title == "Cache in SQLite"
        assert [hit.item.abandoned for hit in where.search('"cache in redis" kind:decision')] == [True]
        assert "Caching in Redis: every deploy emptied it" in where.brief().text
    assert memory.merge_branch("redis").merged == 1 and keyed(memory).title == "Cache in Redis"


@pytest.mark.parametrize("how", ["merge", "squash", "squash and delete"])
def test_it_merges_by_itself_when_its_git_branch_does(memory, side, repo, how):
    commit(side.directory, cache="redis")
    side.save("Cache in Redis", key="cache")
    commit(repo, other="work")
    assert seen(memory) == ["Cache in SQLite"]
    git(repo, "merge", "--no-edit" if how == "merge" else "--squash", "side")
    if how != "merge":
        git(repo, "commit", "--message", "Squashed")
    if "delete" in how:
        git(repo, "worktree", "remove", side.directory)
        git(repo, "branch", "-D", "side")
    assert "Cache in Redis" in memory.brief().text and seen(memory) == ["Cache in Redis"]
    (operation,) = memory.log(limit=1)
    assert (operation.verb, operation.actor) == ("branch.merge", "system")
    memory.undo(operation.id)
    assert live.merge_landed(memory.space) == [] and seen(memory) == ["Cache in SQLite"]


def test_a_child_git_branch_or_no_commit_at_all_merges_nothing(memory, side):
    assert live.merge_landed(memory.space) == []
    commit(side.directory, cache="redis")
    git(side.directory, "switch", "-c", "child")
    assert live.merge_landed(side.space) == []


def test_restoring_after_a_merge_does_not_put_a_note_back_on_the_branch(memory, side):
    note = side.save("Cache in Redis", key="cache")
    side.create_checkpoint("before")
    side.merge_branch()
    side.edit(note.id, body="Cache in Valkey")
    side.restore("before")
    assert (keyed(memory).title, keyed(memory).scope) == ("Cache in Redis", "project")


def test_mistakes_are_refused_and_no_git_is_needed(store, tmp_path):
    (tmp_path / "plain").mkdir()
    memory = Memory(store, tmp_path / "plain")
    with pytest.raises(BadInput, match="branch start"):
        memory.save("x", scope="branch")
    with pytest.raises(NotFound, match="branch list"):
        memory.merge_branch()
    memory.start_branch("one")
    assert memory.save("x").context_branch == "one"
    with pytest.raises(Conflict, match="in force here"):
        memory.start_branch("two")
    memory.merge_branch()
    with pytest.raises(Conflict, match="merged already"):
        memory.abandon_branch("one")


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


async def test_through_mcp(memory):
    async with in_memory(memory) as agent:
        await agent("session", action="start_branch", name="redis")
        await agent("save", body="Cache in Redis")
        assert "in force here" in await agent("list", what="branches")
        await agent("session", action="abandon_branch", reason="Too slow")
        assert "tried on the abandoned context branch redis" in await agent("search", query="cache")
        await agent("session", action="merge_branch", name="redis")
    assert "Cache in Redis" in titles(memory.notes())


async def test_in_the_app_from_start_to_a_settled_conflict(memory):
    memory.save("Cache in SQLite", key="cache")
    async with running(memory) as ui:
        await ui.press("B", "enter")
        await ui.type("redis", "enter")
        assert "↳ redis" in ui.screen_text
        memory.save("Cache in [/x] Redis", key="cache")
        memory.save("Cache in Postgres", key="cache", scope="project")
        await ui.press("B")
        await ui.type("merge", "enter")
        await ui.count_needs()
        assert "1 conflict" in ui.screen_text
        await ui.press("~")
        assert re.search(r"Cache in Postgres +Cache in \[/x\] Redis", ui.app.screen.detail.text)
        await ui.press(">")
        assert keyed(memory).title == "Cache in [/x] Redis" and "Nothing like that needs you" in ui.screen_text
        await ui.press("u", "e", "ctrl+s")
        assert keyed(memory).body == "Cache in Postgres\n\nCache in [/x] Redis"


def test_the_past_of_the_trunk_is_not_told_as_the_experiment_saw_it(memory, side, repo):
    side.save("Cache in Redis", key="cache")
    commit(repo, first="change")
    commit(repo, second="change")
    for revision in ("HEAD~1", "HEAD~2"):
        told = memory.brief(at=revision).text
        assert "Cache in SQLite" in told and "Redis" not in told


def test_a_shadow_is_a_new_note_and_hidden_notes_are_in_no_count(memory, side):
    assert notes.save(side.space, "Cache in Redis", key="cache").created and "Replaced" not in str(side.take_notices())
    assert [sum(where.stats().by_tier.values()) for where in (memory, side)] == [1, 1]


def test_superseding_by_a_branchs_note_holds_only_on_that_branch(memory, side):
    old, new = keyed(memory), side.save("Cache in Redis")
    side.supersede(old, new)
    assert (seen(side), seen(memory)) == (["Cache in Redis"], ["Cache in SQLite"])
    side.supersede(old, None)
    assert titles(side.notes()) == ["Cache in Redis", "Cache in SQLite"]
