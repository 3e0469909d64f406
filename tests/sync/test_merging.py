"""Changes that two machines make without knowing of each other."""

import pytest

from contextui.core import checkpoints, conflicts, deletion, edits, issues, notes, plans, references, threads, undo
from contextui.store import health
from contextui.transfer import importer
from contextui.transfer.sources import open_source
from tests.importing.test_journal_file import contents, exchange, exported, imported
from tests.mcp.clients import in_memory
from tests.support import FakeClock, found, reread, save, titles


@pytest.fixture
def pair(machine):
    here, there = machine("alpha"), machine("beta")
    save(here, "Log", key="log")
    imported(there, exported(here))
    yield here, there
    exchange(here, there)
    assert (
        contents(here) == contents(there)
        and health.count_mismatched_records(here.store) == health.count_mismatched_records(there.store) == 0
    )


def body(space, key="log"):
    return references.show(space, [key])[0].body


def disputes(space):
    return [one.texts for one in conflicts.listing(space)]


@pytest.mark.parametrize(
    ("make", "field"),
    [
        (lambda space: save(space, "Start"), "body"),
        (lambda space: issues.create_issue(space, "Issue", description="Start"), "description"),
        (lambda space: threads.open_thread(space, "Question?"), "answer"),
    ],
)
def test_appends_merge(pair, make, field):
    here, there = pair
    item = make(here)
    exchange(here, there)
    for space, line in ((here, "one"), (there, "two"), (here, "three")):
        edits.edit(space, item.id, append=line)
    exchange(here, there)
    edits.edit(there, item.id, append="zebra")
    exchange(here, there)
    assert getattr(reread(here, item), field).split()[-4:] == ["one", "two", "three", "zebra"]
    assert disputes(here) == [] and len(found(here, "zebra")) == len(found(there, "zebra")) == 1


@pytest.mark.parametrize("append_first", [True, False])
def test_a_line_survives_a_rewrite_that_had_not_seen_it(pair, append_first):
    here, there = pair
    steps = [lambda: edits.edit(here, "log", append="Line"), lambda: save(there, "Rewritten", key="log")]
    for step in steps if append_first else steps[::-1]:
        step()
    exchange(here, there)
    assert body(there) == "Rewritten\nLine"
    save(there, "Cleared", key="log")
    exchange(here, there)
    assert body(here) == "Cleared"


def test_an_append_is_journaled_as_its_line_and_can_be_undone(space):
    save(space, "x" * 50_000, key="log")
    before = space.store.value("SELECT sum(length(fields)) FROM change")
    for number in range(20):
        edits.edit(space, "log", {"priority": "high"}, append=f"Line {number}")
    assert space.store.value("SELECT sum(length(fields)) FROM change") - before < 10_000
    undo.undo(space)
    assert body(space).endswith("\nLine 17\nLine 18")


@pytest.mark.parametrize(
    "carry_on",
    [
        lambda space: edits.edit(space, "log", append="More"),
        lambda space: edits.edit(space, "log", {"body": "Third"}),
        lambda space: save(space, "Third", key="log"),
        lambda space: (deletion.delete(space, ["log"]), deletion.undelete(space, ["log"])),
    ],
)
@pytest.mark.parametrize("side", conflicts.SIDES)
def test_a_conflict_ends_only_when_it_is_settled(pair, carry_on, side):
    here, there = pair
    save(here, "First", key="log"), save(there, "Second", key="log")
    exchange(here, there)
    carry_on(there)
    exchange(here, there)
    assert len(disputes(here)) == 1 and disputes(there)[0][1].startswith("First")
    conflicts.resolve(here, "log", side)
    assert disputes(here) == [] and ("First" in body(here)) == (side != "current")
    undo.undo(here)
    assert len(disputes(here)) == 1
    undo.redo(here)
    exchange(here, there)
    assert disputes(there) == []


@pytest.mark.parametrize("delete_first", [True, False])
@pytest.mark.parametrize(
    "remove",
    [lambda space: deletion.delete(space, ["log"]), undo.undo],
    ids=["delete", "undo"],
)
@pytest.mark.parametrize(
    "keep",
    [
        lambda space: save(space, "New", key="log"),
        lambda space: save(space, "Log", key="log"),
        lambda space: edits.edit(space, "log", append="New"),
        lambda space: edits.edit(space, "log", {"pinned": True}),
    ],
)
def test_a_save_survives_a_deletion_that_had_not_seen_it(pair, remove, keep, delete_first):
    here, there = pair
    for step, space in [(remove, here), (keep, there)][:: 1 if delete_first else -1]:
        step(space)
    wanted = body(there)
    exchange(here, there)
    assert body(here) == wanted
    deletion.delete(here, ["log"])
    exchange(here, there)
    assert titles(notes.listing(there)) == [] and deletion.undelete(there, ["log"])[0].body == wanted


def test_a_tag_does_not_bring_a_deleted_note_back(pair):
    here, there = pair
    deletion.delete(here, ["log"]), edits.tag(there, ["log"], add=["old"])
    exchange(here, there)
    assert titles(notes.listing(there)) == []


def test_equal_texts_become_one_note_with_the_best_of_both(pair):
    here, there = pair
    save(here, "Use  Postgres", key="db", kind="reminder", tags=["a"])
    save(there, "Use Postgres", key="DB", kind="decision", tags=["b"], priority="high", rationale="Transactions")
    for space in pair:
        edits.edit(space, "log", {"body": "The same"})
    exchange(here, there), exchange(here, there)
    (note,) = notes.listing(there, "key:db")
    assert (note.kind, note.tags, note.priority, note.rationale) == ("decision", ["a", "b"], "high", "Transactions")
    assert disputes(here) == disputes(there) == [] and len(notes.listing(here)) == 2


def test_a_twin_that_was_edited_meanwhile_is_a_conflict(pair):
    here, there = pair
    save(here, "Port 80", key="port"), save(there, "Port 80", key="port")
    imported(here, exported(there))
    save(there, "Port 443", key="port")
    exchange(here, there)
    assert disputes(here) == [("Port 80", "Port 443")]


@pytest.mark.parametrize("skew", ["5m", "1d", "400d"])
@pytest.mark.parametrize("busier", [0, 1])
def test_one_fast_clock_decides_no_later_change(machine, clock, skew, busier):
    fast = FakeClock()
    fast.advance(skew)
    *spaces, skewed = machine("alpha"), machine("beta"), machine("gamma", fast)
    issue = issues.create_issue(skewed, "Task")
    checkpoints.create_checkpoint(skewed, "old"), checkpoints.create_checkpoint(skewed, "less old")
    for space in spaces:
        imported(space, exported(skewed))
    for number in range(3):
        save(spaces[busier], f"Filler {number}")
    for space, priority in zip(spaces, ("low", "critical"), strict=True):
        clock.advance("1s")
        edits.edit(space, issue.id, {"priority": priority})
        checkpoints.create_checkpoint(space, f"by {space.actor.name}")
    exchange(*spaces)
    clock.advance("500d")
    for space in spaces:
        assert reread(space, issue).priority == "critical" and checkpoints.find(space).get("title") == "by beta"
        assert titles(checkpoints.listing(space)).index("less old") < titles(checkpoints.listing(space)).index("old")


@pytest.mark.parametrize("edit", [{"values": {"body": "Mine"}}, {"append": "Mine"}])
@pytest.mark.parametrize(
    ("format", "name", "content"),
    [
        ("markdown", "docs/setup.md", "{}\n"),
        ("beads", "issues.jsonl", '{{"id": "x-1", "title": "Setup", "status": "open", "description": "{}"}}\n'),
        ("devmcp", "ai-context/decisions.md", "# decisions\n\n### setup\n\n{}\n"),
    ],
)
def test_an_import_keeps_a_text_that_it_overwrites_as_a_conflict(machine, format, name, content, edit):
    space = machine()
    (path := space.directory / name).parent.mkdir(exist_ok=True)

    def bring(text):
        path.write_text(content.format(text))
        importer.run(space, format, open_source(str(path if format == "beads" else path.parent)))

    bring("First")
    (item,) = [*notes.listing(space), *issues.listing(space)]
    edits.edit(space, item.id, **edit)
    bring("Second")
    assert [(current, other[-4:]) for current, other in disputes(space)] == [("Second", "Mine")]
    undo.undo(space)
    assert disputes(space) == []
    undo.redo(space), bring("Third")
    assert [(current, other[-4:]) for current, other in disputes(space)] == [("Third", "Mine")]


def test_a_teammate_is_offered_a_plans_steps_in_their_order(pair):
    here, there = pair
    steps = [f"Step {number}" for number in range(8)]
    plans.create_plan(here, "Plan", "".join(f"- {step}\n" for step in steps))
    exchange(here, there)
    assert titles(issues.ready(there)) == steps


async def test_an_agent_sees_a_conflict_between_two_texts_and_can_settle_it(space, machine):
    save(space, "Log", key="log", pinned=True)
    imported(there := machine("beta"), exported(space))
    save(there, "Use Redis", key="log"), save(space, "Use SQLite", key="log")
    (export := there.directory / "export.jsonl").write_text(exported(there))
    importer.run(space, "contextui", open_source(str(export)))
    async with in_memory(space) as call:
        assert "conflicting version" in await call("brief")
        assert "Use SQLite" in await call("list", what="notes", filter="is:conflicted")
        assert "> Use Redis" in await call("show", ids=["log"])
        await call("edit", ids=["log"], action="resolve", body="Use both")
        assert "conflicting" not in await call("brief") + await call("show", ids=["log"])
    assert (body(space), disputes(space)) == ("Use both", [])


def test_an_edit_survives_a_deletion_though_it_follows_an_undo_that_lost(pair):
    here, there = pair
    edits.tag(there, ["log"], add=["kept"])
    undo.undo(here)
    tagged = exported(there)
    deletion.delete(there, ["log"])
    undo.redo(here), undo.undo(here)
    imported(here, tagged)
    save(here, "New", key="log")
    exchange(here, there)
    assert body(there) == "New"


def test_an_undone_line_stays_out_of_a_concurrent_rewrite_and_the_text_before_it_stays_in_view(pair):
    here, there = pair
    save(here, "Mine", key="log"), edits.edit(here, "log", append="Mistake"), undo.undo(here)
    save(there, "Theirs", key="log")
    exchange(here, there)
    assert disputes(here) == [("Theirs", "Mine")]
