"""The screen that shows what agents were told."""

import json

import pytest

from contextui.actions import hooks, records
from contextui.store.database import Store
from tests.app.driving import NARROW, running, stored
from tests.cli.shell import process
from tests.support import Memory

NOTE = "Invoice PDFs are rendered by a worker, after checkout"
PROMPT = "Why are invoice PDFs rendered by a worker after checkout?"


def listed(ui):
    """Return the text of each row of the list."""
    rows = ui.app.screen.rows
    return [" ".join("".join(cell.text for cell in rows.row(key)).split()) for key in rows.cursor.keys]


def at_cursor(ui):
    return listed(ui)[ui.app.screen.rows.cursor.index]


async def test_briefings_start_folded_and_the_cursor_on_the_last_note_that_came_up(demo):
    async with running(demo, NARROW) as ui:
        await ui.press("b", "w")
        assert [row.split()[:2] for row in listed(ui)[:7]] == [
            ["▾", "claude-code"],
            ["▾", "Prompt"],
            ["decision", "Invoice"],
            ["▾", "Prompt"],
            ["reminder", "Rotate"],
            ["▸", "Briefing"],
            ["▸", "Subagent"],
        ]
        assert NOTE in at_cursor(ui) and "Rendering takes four seconds" in ui.app.screen.detail.text
        await ui.press("j", "j", "j", "l", "j")
        assert "Money is whole cents" in at_cursor(ui)
        await ui.press("h")
        assert at_cursor(ui).startswith("▸ Briefing")
        await ui.press("escape")
        assert "What an agent is told" in ui.screen_text


async def test_one_key_marks_a_note_on_all_its_rows_and_is_undone(demo):
    async with running(demo) as ui:
        await ui.press("w", *"jjjj", "enter", "j", "enter", "g", "j", "j", "-")
        assert "unhelpful" in stored(demo, f"{NOTE}.").tags and "ranks lower" in ui.message
        await ui.press("u")
        assert "unhelpful" not in stored(demo, f"{NOTE}.").tags
        await ui.press("G", "k", "-")
        assert [row.endswith("unhelpful") for row in listed(ui) if "An order must be" in row] == [True, True]
        await ui.press("-")
        assert "unhelpful" not in stored(demo, "fulfil-time").tags


async def test_only_notes_are_marked(demo):
    async with running(demo) as ui:
        await ui.press("w", "k", "-")
        assert "Only a note" in ui.message
        await ui.press(*"jjjj", "l", "j", "j")
        assert at_cursor(ui) == "plan Payments"
        await ui.press("-")
        assert "Only a note" in ui.message
        await ui.press("space", "k", "k", "space", "-")
    assert "unhelpful" in stored(demo, "money").tags and "unhelpful" not in stored(demo, "Payments").tags


async def test_record_actions_work_and_enter_goes_to_the_record(demo):
    async with running(demo) as ui:
        await ui.press("w", "p", "enter")
        assert ui.app.screen is ui.main
        assert ui.main.pane.current().title == f"{NOTE}." and ui.main.pane.current().pinned


async def test_it_follows_the_hooks_and_a_prompt_is_never_markup(memory, agent):
    memory.save(NOTE)
    async with running(memory) as ui:
        await ui.press("w")
        assert "No agent has been told anything" in ui.screen_text
        hooks.at_prompt(agent.space, "one", f"[/nope] \x1b[2J{PROMPT} {{back}}", 10_000)
        await ui.settle()
        assert NOTE in at_cursor(ui)
        assert "[/nope]" in ui.screen_text and "{back}" in ui.screen_text and "\x1b" not in ui.screen_text
        hooks.start_conversation(agent.space, "two", "nothing", 10_000, only_once=False)
        await ui.settle()
        assert "2 conversations" in ui.screen_text and NOTE in at_cursor(ui)


async def test_a_purged_note_leaves_only_its_id(memory, agent):
    note = memory.save(NOTE)
    hooks.at_prompt(agent.space, "one", PROMPT, 10_000)
    async with running(memory) as ui:
        await ui.press("w")
        records.purge(agent.space, note.id)
        await ui.press("j")
        assert at_cursor(ui) == f"record {note.id} purged" and "worker" not in ui.screen_text
        await ui.press("enter")
        assert "no longer exists" in ui.message


async def test_all_that_an_agent_asked_for_is_one_row(demo):
    agent = Memory(demo.store, demo.directory, actor=demo.actor._replace(name="gemini", instance="gemini/1"))
    hooks.start_conversation(agent.space, "new", "nothing", 10_000, only_once=False)
    for key in ("money", "test", "money"):
        agent.show(key)
    async with running(demo) as ui:
        await ui.press("w", "j", "j", "l")
        assert [row.split()[:3] for row in listed(ui)[2:5]] == [
            ["▾", "Asked", "for"],
            ["fact", "Money", "is"],
            ["command", "Run", "the"],
        ]


async def test_older_conversations_are_read_as_the_cursor_nears_them(memory, agent, monkeypatch):
    monkeypatch.setattr("contextui.tui.screens.told._PAGE", 2)
    memory.save(NOTE)
    for number in range(9):
        hooks.at_prompt(agent.space, str(number), f"{number}. {PROMPT}", 10_000)
    async with running(memory, NARROW) as ui:
        await ui.press("w")
        assert not any("“0." in row for row in listed(ui))
        for _ in range(3):
            await ui.press("G")
        assert "“0." in listed(ui)[-2]


@pytest.mark.parametrize("action", ["save", "briefing_task"])
async def test_a_users_own_binding_of_its_key_is_kept(memory, action):
    memory.settings.set(f"keys.{action}", "w")
    async with running(memory) as ui:
        assert ui.app.keymap.label("told") == ""
        await ui.run("what agents were told")
        assert "No agent has been told anything" in ui.screen_text


async def test_a_marked_note_no_longer_comes_up_at_the_same_prompt(home, repo):
    def reply(conversation):
        sent = json.dumps({"session_id": conversation, "cwd": str(repo), "prompt": PROMPT})
        done = process("hook", "prompt", "--client", "claude-code", input=sent.encode())
        assert (done.returncode, done.stderr) == (0, b"")
        return done.stdout.decode()

    with Memory(Store(home), repo) as memory:  # It has the real clock, as the hooks do.
        memory.save(NOTE)
        assert NOTE in reply("one")
        async with running(memory) as ui:
            await ui.press("w", "-")
            assert reply("two") == ""
            await ui.press("u")
            assert NOTE in reply("three")
