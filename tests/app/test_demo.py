"""What the sample project shows a new user, without a search model."""

from contextui.actions import inbox
from tests.app.driving import running


def test_its_inbox_has_each_type_of_entry_that_one_machine_can_have(demo):
    assert {entry.type for entry in inbox.entries(demo.space)} == {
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
