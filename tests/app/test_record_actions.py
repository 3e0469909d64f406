"""Replacing, merging and changing records in bulk."""

from contextui.tui.record_actions import RecordActions
from tests.app.driving import NARROW, running, stored


async def test_replace_starts_from_the_whole_note_and_shows_it_beside_the_form(memory):
    (memory.space.root / "hooks.py").write_text("TRIES = 5\n")
    given = {"key": "retry", "rationale": "Limits", "what_failed": "A delay", "priority": "high", "pinned": True}
    old = memory.save("Five tries", kind="decision", tags=["hooks"], files=["hooks.py"], source="a call", **given)
    (memory.space.root / "hooks.py").write_text("TRIES = 3\n")
    async with running(memory) as ui:
        await ui.press("X", "escape")
        assert ui.app.screen is ui.main
        await ui.press("X")
        assert "TRIES = 3" in ui.screen_text and "Replace note" in ui.screen_text
        await ui.type(", or three", "ctrl+s")
        assert ui.message.startswith("Replaced note")
    new = stored(memory, "retry")
    assert stored(memory, old.id).superseded_by == new.id and new.body == "Five tries, or three" and not new.drifted
    for name in (*given, "kind", "tags", "files", "source"):
        assert getattr(new, name) == getattr(old, name)


async def test_marked_notes_merge_into_one(memory):
    memory.save("Back off", what_failed="A delay")
    memory.save("Retry", kind="decision")
    async with running(memory, NARROW) as ui:
        await ui.press("*", "X")
        assert "Merge 2 notes into one" in ui.screen_text and "esc cancel" in ui.screen_text
        await ui.press("ctrl+s")
        assert [(n.body, n.kind, n.what_failed) for n in memory.notes()] == [
            ("Retry\n\nBack off", "decision", "A delay")
        ]
        await ui.press("u")
    assert len(memory.notes()) == 2


async def test_editing_marked_notes_sets_only_the_changed_fields(memory):
    memory.save("First", priority="high", pinned=True)
    memory.save("Second", kind="fact")
    async with running(memory) as ui:
        await ui.press("*", "e", "d", "tab", "tab")
        await ui.type("7d", "enter")
        found = [(note.kind, note.priority, note.ttl, note.pinned) for note in memory.notes()]
        assert sorted(found) == [("decision", "high", "7d", True), ("decision", "normal", "7d", False)]
        await ui.press("u")
    assert sorted((note.kind, note.ttl) for note in memory.notes()) == [("fact", None), ("note", None)]


async def test_a_minus_removes_a_tag_that_only_some_have(memory):
    memory.save("First", tags=["all", "old"])
    memory.save("Second", tags=["all"])
    async with running(memory) as ui:
        await ui.press("*", "t")
        assert "#old (1)" in ui.screen_text
        await ui.type("new -ol", "tab", "enter")
    assert [note.tags for note in memory.notes()] == [["all", "new"]] * 2


async def test_renaming_a_tag_to_another_merges_them_on_every_type_of_record(memory):
    note, issue = memory.save("First", tags=["hooks", "webhooks"]), memory.create_issue("Fix", tags=["hooks"])
    async with running(memory) as ui:
        await ui.press("ctrl+t", "enter", "enter")
        await ui.type("webhooks", "enter")
    assert stored(memory, note.id).tags == stored(memory, issue.id).tags == ["webhooks"]


async def test_an_action_leaves_out_the_records_that_it_does_not_suit(memory):
    note, issue = memory.save("First"), memory.create_issue("Fix")
    async with running(memory) as ui:
        chosen = [note.uid, issue.uid]
        ui.main.memory.actions = RecordActions(ui.main.memory, lambda: issue, chosen=lambda: chosen)
        await ui.press("p")
        assert "That is for notes, so it left out 1 issue." in ui.message and stored(memory, note.id).pinned
        await ui.press("e", "h", "enter")
        assert stored(memory, note.id).priority == stored(memory, issue.id).priority == "high"
        chosen.clear()
        await ui.press("X")
        assert ui.message == "That is for notes, not for issues."


async def test_chatter_is_filtered_and_deleted(memory):
    for text in ("Ran the tests.", "Tokens last an hour", "Now looking at the next file."):
        memory.save(text)
    async with running(memory) as ui:
        await ui.type("/is:chatter", "enter", "*", "d")
    assert [note.body for note in memory.notes()] == ["Tokens last an hour"]
