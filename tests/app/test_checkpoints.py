import re

from contextui.actions import checkpoints, issues
from contextui.actions.checkpoints import FOLDER
from tests.app.driving import running, stored, titles


def held(memory, name):
    return sorted(titles(checkpoints.held_notes(memory.space, name)))


async def test_the_whole_job_on_a_real_tracker(memory, shared):
    memory.import_data("beads", shared / "data" / "tracker.jsonl")
    async with running(memory) as ui:
        await ui.press("5", "l", "l", "l", "G")
        assert "Closed 2,090" in ui.screen_text
        assert ui.main.board.current().uid == issues.board(memory.space)["closed"].uids[-1]
        await ui.press("1", "j")
        assert ui.main.plans.current().parent
        for body in ("Use JWT", "Rotate tokens", "Index by sku"):
            await ui.type(f"s{body}", "ctrl+s")
        await ui.type("tdb", "enter")
        await ui.type("j  tauth", "enter")
        await ui.type("cbefore", "enter", "S", "enter")
        assert (held(memory, "auth"), held(memory, "db")) == (["Rotate tokens", "Use JWT"], ["Index by sku"])
        await ui.type("4gddechanged", "ctrl+s")
        assert titles(memory.notes()) == ["Use JWTchanged"]
        await ui.press("3", "r")
        assert "- Use JWTchanged" in ui.screen_text and "+ Rotate tokens" in ui.screen_text
        await ui.press("enter")
        assert sorted(titles(memory.notes())) == ["Rotate tokens", "Use JWT"]
        await ui.press("u")
    assert titles(memory.notes()) == ["Use JWTchanged"]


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


async def test_rearranging_the_proposed_split(memory):
    for body, tags in (("One", ["a"]), ("Two", ["a"]), ("Three", ["b"]), ("Four", []), ("Five", ["c"])):
        memory.save(body, tags=tags)
    memory.create_checkpoint("all")
    async with running(memory) as ui:
        await ui.press("S")
        assert "1 note in no part" in ui.screen_text
        await ui.press("space", "space", "2", "7")
        assert "no part 7" in ui.message
        assert "every note placed" in ui.screen_text and "empty, left out" in ui.screen_text
        await ui.type("Gnlast", "enter")
        await ui.press("tab", "g", "e", *"!", "enter", "escape", "enter")
        assert len(memory.checkpoints(all=True)) == 1
        await ui.press("enter")
    assert titles(memory.checkpoints(all=True)) == ["all", "a!", "b", "last"]
    assert [held(memory, name) for name in ("a!", "b", "last")] == [["Two"], ["Five", "Four", "Three"], ["One"]]


async def test_restore_switches_leave_out_a_tag_and_delete_newer_notes(memory):
    memory.save("Auth then", key="auth", tags=["auth"])
    memory.save("Db then", key="db", tags=["db"])
    memory.create_checkpoint("then")
    for key in ("auth", "db", "newer"):
        memory.save(f"{key} now", key=key)
    async with running(memory) as ui:
        await ui.press("r", "space")
        assert "1 note to change" in ui.screen_text
        await ui.press("G", "k", "space", "enter")
        assert ui.app.screen is ui.main
        assert sorted(titles(memory.notes())) == ["Db then", "auth now"]
        await ui.press("r", "space", "enter")
        assert "Nothing would change" in ui.message


async def test_restore_and_resume_say_that_a_plan_was_cancelled_since(memory):
    memory.create_plan("Polling", "- Poll the API")
    memory.create_checkpoint("then")
    memory.edit("Polling", status="cancelled")
    async with running(memory) as ui:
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
        assert "auth-done → pre-refactor" in ui.screen_text and "+ Rotate the staging keys" in ui.screen_text


async def test_the_form_shows_the_text_that_the_checkpoint_gets(memory):
    memory.save("Use [/x] Postgres", kind="decision")
    memory.save("Moved the [/y] cart", kind="progress")
    memory.open_thread("Who owns [/z] refunds?")
    async with running(memory) as ui:
        await ui.press("c")
        await ui.until(lambda: "Drafted from 2 notes" in ui.screen_text)
        shown = ui.app.screen.preview.text
        assert re.search(r"Summary +Moved the \[/y] cart", ui.screen_text) and "- Who owns [/z]" in ui.screen_text
        await ui.type("now", "enter")
    saved = stored(memory, "now")
    assert saved.summary in shown and saved.decisions.removeprefix("- ") in shown and saved.remaining[0] in shown


async def test_the_split_lists_each_parts_notes_as_they_move(memory):
    for body, tag in (("One", "a"), ("Two", "b")):
        memory.save(body, tags=[tag])
    memory.create_checkpoint("all")
    async with running(memory) as ui:
        await ui.press("S")
        assert ui.app.screen.preview.text.startswith("a  1 note\n• One\n\nb  1 note\n• Two")
        await ui.press("1")
        assert ui.app.screen.preview.text.startswith("a  2 notes\n• Two\n• One\n\nThe original")


async def test_a_checkpoint_is_written_as_a_file_and_a_newer_file_is_resumed(memory, repo):
    memory.create_checkpoint("stored")
    async with running(memory) as ui:
        await ui.press("3", "ctrl+e")
        (path,) = (repo / FOLDER).iterdir()
        assert path.name in ui.message
        path.with_name("20260311-090000-by-hand.md").write_text(
            "---\nbranch: main\n---\n## Remaining Work\n- Ship it\n"
        )
        await ui.press("R")
        assert "by hand" in ui.screen_text and "Ship it" in ui.screen_text
