"""What the sample project shows a new user, without a search model."""

import pytest

from contextui import transcripts
from contextui.actions import inbox, past, timeline
from contextui.actions.demo import sample_project
from tests.app.driving import running


def test_its_inbox_has_each_type_of_entry_that_one_machine_can_have(demo):
    assert {entry.section for entry in inbox.entries(demo.space)} == {
        "question",
        "alert",
        "chatter",
        "similar",
        "drifted",
        "written",
    }


def test_one_of_its_two_agents_is_at_work(demo):
    workers = inbox.workers(demo.space)
    assert [(worker.name, len(worker.claimed)) for worker in workers] == [("claude-code", 1), ("codex", 0)]


async def test_its_first_keys_show_cited_code_and_a_contradicted_rule(demo):
    async with running(demo) as ui:
        assert "def retry_delay(attempt):" in ui.screen_text
        await ui.press("0", "j")
        assert "Never run migrations" in ui.screen_text


async def test_the_top_bar_names_both_agents_and_the_question_has_its_comment_once(demo):
    async with running(demo, (120, 35)) as ui:
        await ui.count_needs()
        assert "claude-code on SHOP-" in ui.screen_text and "codex idle" in ui.screen_text
        await ui.press("0")
        assert ui.screen_text.count("One address tried") == 1


def test_it_never_looks_for_the_users_transcripts(clock, monkeypatch):
    monkeypatch.setattr(transcripts, "find", lambda *_, **__: pytest.fail("It looked for transcripts."))
    with sample_project(clock) as space:
        assert past.list_conversations(space).total == 5
        assert timeline.read_more(space) and not timeline.Timeline(space).switched_off()
