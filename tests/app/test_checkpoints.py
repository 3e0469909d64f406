from contextui.core import checkpoints, edits, issues, notes, plans
from contextui.transfer import importer, sources
from tests.app.driving import running, stored, titles


def held(space, name):
    return sorted(titles(checkpoints.held_notes(space, name)))


async def test_the_whole_job_on_a_real_tracker(space, shared):
    importer.run(space, "beads", sources.open_source(str(shared / "data" / "tracker.jsonl")))
    async with running(space) as ui:
        await ui.press("5", "l", "l", "l", "G")
        assert "Closed 2,090" in ui.screen_text
        assert ui.main.board.current().uid == issues.board(space)["closed"].uids[-1]
        await ui.press("1", "j")
        assert ui.main.plans.current().parent
        for body in ("Use JWT", "Rotate tokens", "Index by sku"):
            await ui.type(f"s{body}", "ctrl+s")
        await ui.type("tdb", "enter")
        await ui.type("j  tauth", "enter")
        await ui.type("cbefore", "enter", "S", "enter")
        assert (held(space, "auth"), held(space, "db")) == (["Rotate tokens", "Use JWT"], ["Index by sku"])
        await ui.type("4gddechanged", "ctrl+s")
        assert titles(notes.listing(space)) == ["Use JWTchanged"]
        await ui.press("3", "r")
        assert "- Use JWTchanged" in ui.screen_text and "+ Rotate tokens" in ui.screen_text
        await ui.press("enter")
        assert sorted(titles(notes.listing(space))) == ["Rotate tokens", "Use JWT"]
        await ui.press("u")
    assert titles(notes.listing(space)) == ["Use JWTchanged"]


async def test_a_checkpoint_takes_the_marked_notes_or_the_filter(demo):
    async with running(demo) as ui:
        await ui.type("  cpicked", "enter")
        await ui.type("4/tag:db", "enter")
        await ui.type("cfiltered", "tab", "tab", "tab", *"Ship", "ctrl+s", "I")
        await ui.press("4", "escape", "g", "+")
        assert held(demo, "filtered") == ["Back off exponentially, five tries", stored(demo, "soft-delete").title]
        await ui.press("-")
    assert len(held(demo, "picked")) == 2
    assert held(demo, "filtered") == [stored(demo, "soft-delete").title]
    assert stored(demo, "Ship").record == "issue"


async def test_rearranging_the_proposed_split(space):
    for body, tags in (("One", ["a"]), ("Two", ["a"]), ("Three", ["b"]), ("Four", []), ("Five", ["c"])):
        notes.save(space, body, tags=tags)
    checkpoints.create_checkpoint(space, "all")
    async with running(space) as ui:
        await ui.press("S")
        assert "1 note in no part" in ui.screen_text
        await ui.press("space", "space", "2", "7")
        assert "no part 7" in ui.message
        assert "every note placed" in ui.screen_text and "empty, left out" in ui.screen_text
        await ui.type("Gnlast", "enter")
        await ui.press("tab", "g", "e", *"!", "enter", "escape", "enter")
        assert len(checkpoints.listing(space)) == 1
        await ui.press("enter")
    assert titles(checkpoints.listing(space)) == ["all", "a!", "b", "last"]
    assert [held(space, name) for name in ("a!", "b", "last")] == [["Two"], ["Five", "Four", "Three"], ["One"]]


async def test_restore_switches_leave_out_a_tag_and_delete_newer_notes(space):
    notes.save(space, "Auth then", key="auth", tags=["auth"])
    notes.save(space, "Db then", key="db", tags=["db"])
    checkpoints.create_checkpoint(space, "then")
    for key in ("auth", "db", "newer"):
        notes.save(space, f"{key} now", key=key)
    async with running(space) as ui:
        await ui.press("r", "space")
        assert "1 note to change" in ui.screen_text
        await ui.press("G", "k", "space", "enter")
        assert ui.app.screen is ui.main
        assert sorted(titles(notes.listing(space))) == ["Db then", "auth now"]
        await ui.press("r", "space", "enter")
        assert "Nothing would change" in ui.message


async def test_restore_and_resume_say_that_a_plan_was_cancelled_since(space):
    plans.create_plan(space, "Polling", "- Poll the API")
    checkpoints.create_checkpoint(space, "then")
    edits.edit(space, "Polling", {"status": "cancelled"})
    async with running(space) as ui:
        await ui.press("r")
        assert "“Polling” was cancelled since" in ui.screen_text
        await ui.press("escape")
        assert "← next" not in ui.screen_text
        await ui.press("R")
        assert "Poll the API (cancelled since)" in ui.screen_text


async def test_comparing_with_now_and_with_another(demo):
    async with running(demo) as ui:
        await ui.press("3", "=")
        assert "pre-refactor → now" in ui.screen_text and "+ Stripe's API version is set per" in ui.screen_text
        await ui.press("escape", "*", "=")
        assert "auth-done → pre-refactor" in ui.screen_text and "soft-deleted" in ui.screen_text
