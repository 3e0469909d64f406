"""Reading a past conversation, making notes of it and forgetting it."""

from datetime import UTC, datetime

import pytest

from contextui.actions import past
from contextui.clock import DAY
from contextui.model.past import PastTurn
from contextui.recall.past import reading
from contextui.tui import passages
from tests.app.driving import NARROW, running
from tests.app.past import talk
from tests.support import Memory, commit

OPEN = ("6", ".", "enter")
FILLER = "The rest of this paragraph only makes the reply a long one. " * 4
REPLY = f"The cache is emptied at each deploy. {FILLER}\n\nSigned tokens would survive one. {FILLER}"


@pytest.fixture
def project(memory):
    memory.save("A first note")
    return memory


@pytest.fixture
def long_talk(project):
    turns = [("reply", f"Step {n} is done." if n % 1000 else f"Step {n} retried the upload.") for n in range(1, 3001)]
    talk(project, "long", DAY, ("prompt", "Migrate everything"), *turns)
    return project


def at_cursor(ui):
    return " ".join(line.strip("│▌▕ ") for line in ui.screen_text.splitlines() if "▌" in line)


async def test_turns_are_told_apart_and_a_run_of_edits_unfolds(project):
    edits = [("edit", "shop/auth.py"), ("edit", "shop/tokens.py"), ("edit", "shop/auth.py")]
    hostile = "Fix [/x] [@click=app.quit]it \x1b]0;title\x07\u202e"
    talk(project, "one", DAY, ("prompt", hostile), *edits, failure="make test", plan="Use `Vec<T>`", summary="So far")
    async with running(project, NARROW) as ui:
        await ui.press(*OPEN)
        shown = ["You", "Fix [/x] [@click=app.quit]it", "▸ Edited 2 files", "✗ Failed  make test", "Plan", "Vec<T>"]
        assert all(text in ui.screen_text for text in [*shown, "Summary of the conversation"])
        assert not {"\x1b", "\u202e"} & set(ui.screen_text) and "shop/tokens.py" not in ui.screen_text
        await ui.press("j", "enter")
        assert "shop/tokens.py" in ui.screen_text


async def test_a_paragraph_becomes_a_note_that_leads_back_to_it(project):
    talk(project, "one", DAY, prompt="Why are people signed out?", reply=REPLY)
    async with running(project, NARROW) as ui:
        await ui.press(*OPEN, "j", "j", "s", "ctrl+s")
        note = project.notes()[0]
        assert (note.body, note.source) == (f"Signed tokens would survive one. {FILLER.strip()}", "conversation:one")
        await ui.press("escape", "escape", "g", "enter")
        assert "learned from a conversation with codex “Why are people signed out?”" in ui.screen_text
        await ui.press("o")
        assert at_cursor(ui).startswith("Signed tokens")


async def test_marked_passages_become_one_note_in_their_order_and_it_can_be_edited_first(project):
    talk(project, "one", DAY, ("prompt", "First"), ("reply", "Second"), ("prompt", "Third"))
    async with running(project) as ui:
        await ui.press(*OPEN, "G", "space", "g", "space", "s", "!", "ctrl+s")
        assert (project.notes()[0].body, project.notes()[0].source) == ("First\n\nThird!", "conversation:one")
        assert "1 note" in ui.screen_text and not ui.app.screen.rows.marks


async def test_a_search_steps_through_its_matches_and_wraps_around(long_talk):
    async with running(long_talk, NARROW) as ui:
        await ui.press(*OPEN)
        await ui.type("/UPLOAD retried\n")
        assert "Step 1000" in at_cursor(ui) and "1 of 3" in ui.screen_text
        await ui.press("n")
        assert "Step 2000" in at_cursor(ui)
        await ui.press("N", "N")
        assert "Step 3000" in at_cursor(ui)
        await ui.type("/nowhere\nn")
        assert "no match" in ui.message and "Step 3000" in at_cursor(ui)
        await ui.press("escape", "escape")
        assert "History" in ui.screen_text


async def test_from_a_search_it_opens_at_the_match_even_in_another_inflection(long_talk):
    async with running(long_talk, NARROW) as ui:
        await ui.type("6/retries 2000\n\n")
        assert at_cursor(ui) == "Step 2000 retried the upload." and "1 of 1" in ui.screen_text


async def test_every_line_of_a_passage_taller_than_the_screen_can_be_reached(project):
    talk(project, "one", DAY, prompt="\n".join(f"line {n}." for n in range(90)), reply="That is long.")
    async with running(project, NARROW) as ui:
        await ui.press(*OPEN)
        seen = ui.screen_text
        for _ in range(9):
            await ui.press("j")
            seen += ui.screen_text
        assert all(f"line {n}." in seen for n in range(90)) and at_cursor(ui) == "That is long."
        await ui.type("g/70.\n")
        assert "line 70." in ui.screen_text


async def test_pages_leave_out_no_passage(long_talk):
    async with running(long_talk, NARROW) as ui:
        await ui.press(*OPEN)
        for key in ("pagedown", "pageup"):
            seen = ui.screen_text
            for _ in range(4):
                await ui.press(key)
                seen += ui.screen_text
            assert all(f"Step {n} is" in seen for n in range(1, 40))


async def test_new_turns_appear_without_moving_the_cursor(project):
    chat = talk(project, "one", DAY, prompt="Add refunds", reply="Looking at the orders.")
    async with running(project, NARROW) as ui:
        await ui.press(*OPEN, "j")
        chat.reply("Refunds are in.")
        reading.catch_up(project.space)
        await ui.until(lambda: "Refunds are in." in ui.screen_text)
        assert at_cursor(ui) == "Looking at the orders."


async def test_forgetting_asks_first_and_keeps_the_notes(project):
    talk(project, "one", DAY, prompt="Add refunds")
    project.save("Refunds take five days", source="conversation:one")
    async with running(project) as ui:
        await ui.press(*OPEN, "d")
        assert "for good" in ui.screen_text and "own transcript stays" in ui.screen_text
        await ui.press("enter")
        assert past.list_conversations(project.space).total == 1
        await ui.press("d", "j", "enter")
        assert past.list_conversations(project.space).total == 0
        assert "no conversations here" in ui.screen_text and "Forgot" in ui.message and "Undo" not in ui.message
        await ui.press("escape", "o")
        assert "Refunds take five days" in ui.screen_text and "not in this machine's history" in ui.message


async def test_a_conversation_that_is_forgotten_elsewhere_leaves_the_screen(project, agent):
    talk(project, "one", DAY, prompt="Add refunds", reply="Something private")
    async with running(project) as ui:
        await ui.press(*OPEN)
        past.forget_conversation(agent.space, "one")
        await ui.settle()
        await ui.press("j", "pagedown", "enter", "s")
        assert "has been forgotten" in ui.screen_text and "private" not in ui.screen_text


async def test_the_inbox_shows_and_opens_the_commit_that_a_note_was_learned_from(project, store, repo):
    source = commit(repo, "Drop Redis", cache="none")
    commit(repo, "Something later", other="")
    Memory(store, repo, actor="codex").save("Sessions are not kept in Redis", kind="fact", source=f"commit:{source}")
    async with running(project) as ui:
        await ui.press("0")
        assert f"learned from commit {source[:7]} “Drop Redis”" in ui.screen_text
        await ui.press("o")
        assert ui.app.screen.rows.cursor.key == f"commit:{source}"


def test_a_long_turn_is_cut_between_paragraphs_and_never_inside_code():
    code = "```python\nfirst()\n\nsecond()\n```"
    parts = [
        f"## Cause\n\n{FILLER}",
        code,
        f"- One. {FILLER}\n\n  More of one.",
        f"- Two. {FILLER}",
        "```\nnever\n\nclosed",
    ]
    turn = PastTurn("reply", datetime.now(UTC), "\n\n".join(parts))
    assert [passage.text for passage in passages.cut([turn])] == parts
