"""Filtering the activity, going to its records and acting on them."""

from contextui.actions import live
from tests.app.driving import NARROW, running, stored, titles
from tests.support import save_all

LONG = "Webhook deliveries that fail are retried with exponential backoff and then parked in the dead letter queue"


async def test_a_filter_reaches_old_operations_and_enter_goes_to_the_record(memory, agent):
    wanted = agent.save(LONG)
    for number in range(230):
        memory.save(f"Chatter {number}")
    async with running(memory, NARROW) as ui:
        await ui.type("a/by:agent letter -chatter", "enter")
        await ui.until(lambda: len(ui.app.screen.rows.cursor.keys) == 1)
        await ui.settle()
        assert "queue”" in ui.screen_text
        await ui.press("enter")
        assert ui.app.screen is ui.main and ui.main.memory.current().id == wanted.id


async def test_a_filter_finds_a_note_that_was_saved_in_a_batch(memory):
    save_all(memory, ["Use Postgres", "Use Redis"])
    memory.save("Other")
    async with running(memory) as ui:
        await ui.type("a/redis", "enter")
        assert "saved 2 notes" in ui.screen_text and "Other" not in ui.screen_text
        await ui.press("enter", "down", "enter")
        assert ui.main.memory.current().title == "Use Redis"


async def test_marked_rows_take_record_actions_and_undo_then_takes_back_that_action(memory, agent):
    for body in ("Keep", "Junk one", "Junk two"):
        agent.save(body)
    async with running(memory) as ui:
        await ui.press("a", "space", "space", "d")
        assert titles(memory.notes()) == ["Keep"]
        await ui.press("p")
        assert stored(memory, "Keep").pinned
        await ui.press("u", "u")
        assert len(memory.notes()) == 3 and not stored(memory, "Keep").pinned
        await ui.press("k", "space", "space", "u")
        assert titles(memory.notes()) == ["Junk two"]
        await ui.type("?take back")
        assert "whoever made it" in ui.screen_text


async def test_a_row_stands_for_the_successor_and_not_for_the_note_that_it_replaced(memory, agent):
    old = memory.save("Five tries")
    agent.save("Three tries", supersedes=[old.uid])
    async with running(memory) as ui:
        await ui.press("a", "p")
    assert stored(memory, "Three tries").pinned and not stored(memory, old.id).pinned


async def test_claims_are_listed_and_lead_to_their_issue(memory, agent):
    issue = memory.create_issue("Retry webhooks")
    agent.claim(issue.id)
    agent.claim("the staging database")
    async with running(memory) as ui:
        await ui.press("a", "u")
        assert "claimed “the staging database”" in ui.screen_text and "Only its holder" in ui.message
        await ui.press("e")
        assert "not a record" in ui.message
        await ui.press("j", "enter")
        assert ui.main.pane.current().id == issue.id


async def test_only_the_rows_that_were_in_view_stop_being_new(memory, agent):
    for number in range(40):
        agent.save(f"Note {number}")
    async with running(memory, NARROW) as ui:
        await ui.press("a")
        shown = ui.screen_text.count("● agent")
        await ui.press("escape")
        assert [one.new for one in memory.log(limit=40)] == [False] * shown + [True] * (40 - shown)
        await ui.press("a", "R")
    assert not live.overview(memory.space).unseen


async def test_a_save_that_was_taken_back_has_no_record_to_go_to(memory):
    memory.save("Gone")
    memory.undo()
    async with running(memory) as ui:
        await ui.press("a", "enter")
        assert "no record to go to" in ui.message
