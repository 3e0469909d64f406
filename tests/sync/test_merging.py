"""Changes that two machines make without knowing of each other."""

import pytest

from contextui.actions import branches
from contextui.store import health
from tests.importing.test_journal_file import contents, exchange, exported, imported
from tests.mcp.clients import in_memory
from tests.support import FakeClock, Memory, found, reread, titles


@pytest.fixture
def pair(machine):
    here, there = machine("alpha"), machine("beta")
    here.save("Log", key="log")
    imported(there, exported(here))
    yield here, there
    exchange(here, there)
    assert (
        contents(here) == contents(there)
        and health.count_mismatched_records(here.store) == health.count_mismatched_records(there.store) == 0
    )


def body(memory, key="log"):
    return memory.show(key).body


def disputes(memory):
    return [one.texts for one in memory.conflicts()]


@pytest.mark.parametrize(
    ("make", "field"),
    [
        (lambda memory: memory.save("Start"), "body"),
        (lambda memory: memory.create_issue("Issue", description="Start"), "description"),
        (lambda memory: memory.open_thread("Question?"), "answer"),
    ],
)
def test_appends_merge(pair, make, field):
    here, there = pair
    item = make(here)
    exchange(here, there)
    for memory, line in ((here, "one"), (there, "two"), (here, "three")):
        memory.edit(item.id, append=line)
    exchange(here, there)
    there.edit(item.id, append="zebra")
    exchange(here, there)
    assert getattr(reread(here, item), field).split()[-4:] == ["one", "two", "three", "zebra"]
    assert disputes(here) == [] and len(found(here, "zebra")) == len(found(there, "zebra")) == 1


@pytest.mark.parametrize("append_first", [True, False])
def test_a_line_survives_a_rewrite_that_had_not_seen_it(pair, append_first):
    here, there = pair
    steps = [lambda: here.edit("log", append="Line"), lambda: there.save("Rewritten", key="log")]
    for step in steps if append_first else steps[::-1]:
        step()
    exchange(here, there)
    assert body(there) == "Rewritten\nLine"
    there.save("Cleared", key="log")
    exchange(here, there)
    assert body(here) == "Cleared"


def test_an_append_is_journaled_as_its_line_and_can_be_undone(memory):
    memory.save("x" * 50_000, key="log")
    before = memory.store.value("SELECT sum(length(fields)) FROM change")
    for number in range(20):
        memory.edit("log", priority="high", append=f"Line {number}")
    assert memory.store.value("SELECT sum(length(fields)) FROM change") - before < 10_000
    memory.undo()
    assert body(memory).endswith("\nLine 17\nLine 18")


@pytest.mark.parametrize(
    "carry_on",
    [
        lambda memory: memory.edit("log", append="More"),
        lambda memory: memory.edit("log", body="Third"),
        lambda memory: memory.save("Third", key="log"),
        lambda memory: (memory.delete("log"), memory.undelete("log")),
    ],
)
@pytest.mark.parametrize("side", branches.SIDES)
def test_a_conflict_ends_only_when_it_is_settled(pair, carry_on, side):
    here, there = pair
    here.save("First", key="log"), there.save("Second", key="log")
    exchange(here, there)
    carry_on(there)
    exchange(here, there)
    assert len(disputes(here)) == 1 and disputes(there)[0][1].startswith("First")
    here.resolve("log", side)
    assert disputes(here) == [] and ("First" in body(here)) == (side != "current")
    here.undo()
    assert len(disputes(here)) == 1
    here.redo()
    exchange(here, there)
    assert disputes(there) == []


@pytest.mark.parametrize("delete_first", [True, False])
@pytest.mark.parametrize(
    "remove",
    [lambda memory: memory.delete("log"), Memory.undo],
    ids=["delete", "undo"],
)
@pytest.mark.parametrize(
    "keep",
    [
        lambda memory: memory.save("New", key="log"),
        lambda memory: memory.save("Log", key="log"),
        lambda memory: memory.edit("log", append="New"),
        lambda memory: memory.edit("log", pinned=True),
    ],
)
def test_a_save_survives_a_deletion_that_had_not_seen_it(pair, remove, keep, delete_first):
    here, there = pair
    for step, memory in [(remove, here), (keep, there)][:: 1 if delete_first else -1]:
        step(memory)
    wanted = body(there)
    exchange(here, there)
    assert body(here) == wanted
    here.delete("log")
    exchange(here, there)
    assert titles(there.notes()) == [] and there.undelete("log")[0].body == wanted


def test_a_tag_does_not_bring_a_deleted_note_back(pair):
    here, there = pair
    here.delete("log"), there.tag("log", add=["old"])
    exchange(here, there)
    assert titles(there.notes()) == []


def test_equal_texts_become_one_note_with_the_best_of_both(pair):
    here, there = pair
    here.save("Use  Postgres", key="db", kind="reminder", tags=["a"])
    there.save("Use Postgres", key="DB", kind="decision", tags=["b"], priority="high", rationale="Transactions")
    for memory in pair:
        memory.edit("log", body="The same")
    exchange(here, there), exchange(here, there)
    (note,) = there.notes("key:db")
    assert (note.kind, note.tags, note.priority, note.rationale) == ("decision", ["a", "b"], "high", "Transactions")
    assert disputes(here) == disputes(there) == [] and len(here.notes()) == 2


def test_a_duplicate_that_was_edited_meanwhile_is_a_conflict(pair):
    here, there = pair
    here.save("Port 80", key="port"), there.save("Port 80", key="port")
    imported(here, exported(there))
    there.save("Port 443", key="port")
    exchange(here, there)
    assert disputes(here) == [("Port 80", "Port 443")]


@pytest.mark.parametrize("skew", ["5m", "1d", "400d"])
@pytest.mark.parametrize("busier", [0, 1])
def test_one_fast_clock_decides_no_later_change(machine, clock, skew, busier):
    fast = FakeClock()
    fast.advance(skew)
    *spaces, skewed = machine("alpha"), machine("beta"), machine("gamma", fast)
    issue = skewed.create_issue("Task")
    skewed.create_checkpoint("old"), skewed.create_checkpoint("less old")
    for memory in spaces:
        imported(memory, exported(skewed))
    for number in range(3):
        spaces[busier].save(f"Filler {number}")
    for memory, priority in zip(spaces, ("low", "critical"), strict=True):
        clock.advance("1s")
        memory.edit(issue.id, priority=priority)
        memory.create_checkpoint(f"by {memory.actor.name}")
    exchange(*spaces)
    clock.advance("500d")
    for memory in spaces:
        assert reread(memory, issue).priority == "critical" and memory.resume().checkpoint.name == "by beta"
        assert titles(memory.checkpoints(all=True)).index("less old") < titles(memory.checkpoints(all=True)).index(
            "old"
        )


@pytest.mark.parametrize("edit", [{"body": "Mine"}, {"append": "Mine"}])
@pytest.mark.parametrize(
    ("format", "name", "content"),
    [
        ("markdown", "docs/setup.md", "{}\n"),
        ("beads", "issues.jsonl", '{{"id": "x-1", "title": "Setup", "status": "open", "description": "{}"}}\n'),
        ("devmcp", "ai-context/decisions.md", "# decisions\n\n### setup\n\n{}\n"),
    ],
)
def test_an_import_keeps_a_text_that_it_overwrites_as_a_conflict(machine, format, name, content, edit):
    memory = machine()
    (path := memory.directory / name).parent.mkdir(exist_ok=True)

    def run_import(text):
        path.write_text(content.format(text))
        memory.import_data(format, path if format == "beads" else path.parent)

    run_import("First")
    (item,) = [*memory.notes(), *memory.issues()]
    memory.edit(item, **edit)
    run_import("Second")
    assert [(current, other[-4:]) for current, other in disputes(memory)] == [("Second", "Mine")]
    memory.undo()
    assert disputes(memory) == []
    memory.redo(), run_import("Third")
    assert [(current, other[-4:]) for current, other in disputes(memory)] == [("Third", "Mine")]


def test_a_teammate_is_offered_a_plans_steps_in_their_order(pair):
    here, there = pair
    steps = [f"Step {number}" for number in range(8)]
    here.create_plan("Plan", "".join(f"- {step}\n" for step in steps))
    exchange(here, there)
    assert titles(there.ready()) == steps


async def test_an_agent_sees_a_conflict_between_two_texts_and_can_settle_it(memory, machine):
    memory.save("Log", key="log", pinned=True)
    imported(there := machine("beta"), exported(memory))
    there.save("Use Redis", key="log"), memory.save("Use SQLite", key="log")
    (export := there.directory / "export.jsonl").write_text(exported(there))
    memory.import_data("contextui", export)
    async with in_memory(memory) as call:
        assert "conflicting version" in await call("brief")
        assert "Use SQLite" in await call("list", what="notes", filter="is:conflicted")
        assert "> Use Redis" in await call("show", ids=["log"])
        assert "The present body is by " in await call("show", ids=["log"])
        await call("edit", ids=["log"], action="resolve", body="Use both")
        assert "conflicting" not in await call("brief") + await call("show", ids=["log"])
    assert (body(memory), disputes(memory)) == ("Use both", [])


def test_an_edit_survives_a_deletion_though_it_follows_an_undo_that_lost(pair):
    here, there = pair
    there.tag("log", add=["kept"])
    here.undo()
    tagged = exported(there)
    there.delete("log")
    here.redo(), here.undo()
    imported(here, tagged)
    here.save("New", key="log")
    exchange(here, there)
    assert body(there) == "New"


def test_an_undone_line_stays_out_of_a_concurrent_rewrite_and_the_text_before_it_stays_in_view(pair):
    here, there = pair
    here.save("Mine", key="log"), here.edit("log", append="Mistake"), here.undo()
    there.save("Theirs", key="log")
    exchange(here, there)
    assert disputes(here) == [("Theirs", "Mine")]


def test_comments_from_both_machines_are_all_kept_once_and_the_holder_is_told(pair):
    here, there = pair
    issue = here.create_issue("Retry")
    exchange(here, there)
    there.comment(issue, "Same")
    here.comment(issue, "Same")
    here.claim(issue)
    exchange(here, there), exchange(here, there)
    assert sum("commented on" in notice for notice in (here.issues() and here.take_notices())) == 1
    assert [one.body for one in here.show(issue).comments] == ["Same", "Same"]
    assert (here.show(issue).comments, here.conflicts()) == (there.show(issue).comments, [])


def test_a_comment_keeps_a_record_that_was_deleted_without_seeing_it(pair):
    here, there = pair
    there.comment("log", "Still needed")
    here.delete("log")
    exchange(here, there)
    assert not here.show("log").deleted


def test_two_successors_of_one_note_conflict_over_its_key(pair):
    here, there = pair
    here.save("Log to a file", supersedes=["log"])
    there.save("Log to syslog", supersedes=["log"])
    exchange(here, there)
    assert [sorted(texts) for texts in disputes(there)] == [["Log to a file", "Log to syslog"]]


def test_the_key_stays_with_the_successor_when_the_old_note_is_saved_elsewhere(pair):
    here, there = pair
    here.save("Log to a file", supersedes=["log"])
    there.save("Log more", key="log")
    exchange(here, there)
    assert body(there) == "Log to a file" and titles(there.notes("is:superseded")) == ["Log more"]
