"""Completion, history and saved views of filters."""

import pytest

from contextui.actions import records
from contextui.actions.filter_completion import Completer
from contextui.model import filters
from tests.app.driving import running


@pytest.mark.parametrize(
    ("record", "typed", "first"),
    [
        ("note", "retry -ki", "retry -kind:"),
        ("note", "kind:fact,dec", "kind:fact,decision"),
        ("note", "tag:", 'tag:"two words"'),
        ("note", 'tag:"two w', 'tag:"two words"'),
        ("note", "by:gen", "by:agent"),
        ("note", "key:ret", "key:retries"),
        ("note", "sta", None),
        ("note", "stauts:op", None),
        ("issue", "status:in", "status:in_progress"),
        ("issue", "parent:check", 'parent:"Checkout, again"'),
        ("issue", "tag:", None),
    ],
)
def test_fields_and_values_are_completed_for_the_type_of_record(agent, record, typed, first):
    agent.save("Five tries", key="retries", tags=["two words"])
    agent.create_issue("Step", parent=agent.create_issue("Checkout, again", type="epic").id)
    assert next((one.text for one in Completer(agent.space, [record]).complete(typed)), None) == first


def test_every_completion_is_a_valid_filter(demo):
    completer = Completer(demo.space, ["note", "issue", "plan", "thread", "checkpoint"])
    offered = [one.text for field in filters.FIELDS for one in completer.complete(f"{field}:")]
    assert len(offered) > 50 and not [text for text in offered if filters.parse(text).hints]


async def test_tab_completes_and_steps_through_the_choices(memory):
    memory.save("One", tags=["pay", "payouts"])
    memory.save("Two", tags=["pay"])
    async with running(memory) as ui:
        await ui.type("/ta", "tab")
        assert "tab  pay  payouts" in ui.screen_text and ui.message == ""
        await ui.press("tab", "tab", "enter")
        assert (ui.main.memory.filter, len(ui.main.memory.listed())) == ("tag:payouts", 1)


async def test_half_a_word_does_not_leave_the_cursor_elsewhere(memory):
    for text in ("Be kind", "Second", "Newest"):
        memory.save(text)
    async with running(memory) as ui:
        await ui.type("/kind")
        assert ui.main.memory.current().title == "Be kind"
        await ui.type(":note\n")
        assert ui.main.memory.current().title == "Newest"


async def test_recent_filters_come_back_after_a_restart(demo):
    async with running(demo) as ui:
        await ui.type("/stripe\n", "escape")
        await ui.type("/kind:error\n", "escape")
    async with running(demo) as ui:
        await ui.press("/", "tab", "tab", "enter")
        assert ui.main.memory.filter == "stripe"


async def test_a_view_is_saved_applied_and_deleted(demo):
    async with running(demo) as ui:
        await ui.type("'")
        assert "no saved or recent filters" in ui.message
        await ui.type("/kind:error", "ctrl+r", "enter")
        await ui.type("[b]roken\n", "escape")
    async with running(demo) as ui:
        await ui.type("'rok\n")
        assert ui.main.memory.filter == "kind:error"
        await ui.type("'delete\n\n'")
        assert "roken" not in ui.screen_text and "recent" in ui.screen_text


async def test_a_purge_erases_the_views_and_history_that_quote_it(memory):
    memory.save("The door opens to swordfish", key="door")
    async with running(memory) as ui:
        await ui.type("/swordfish\n'\nfirst\n", "escape")
        await ui.type("/kind:fact\n'save\nabout swordfish\n", "escape")
        await ui.type("/kind:error\n'save\nkept\n")
    records.purge(memory.space, "door")
    (stored,) = (path.read_text() for path in (memory.store.home / "app").iterdir())
    assert "swordfish" not in stored and "kept" in stored
