import time
from datetime import UTC, datetime

import pytest
from textual import events

from contextui import BadInput
from contextui.actions import projects, sessions
from contextui.clock import to_moment
from contextui.settings import Settings
from contextui.tui import keymap
from contextui.tui.app import create_app
from tests.app.driving import running, stored, titles
from tests.support import Memory, make_repository


@pytest.mark.parametrize(
    ("typed", "pane", "title"),
    [
        ("invoice pdf", "plans", "Invoice PDF"),
        ("coupons", "board", "Cart total is a cent off with coupons"),
        ("apple", "threads", "Do we need sign-in with Apple?"),
        ("auth-done", "checkpoints", "auth-done"),
        ("lock out", "plans", "Lock out after ten failures"),
    ],
)
async def test_finding_selects_the_record_in_its_own_pane_and_goes_back(demo, typed, pane, title):
    async with running(demo) as ui:
        await ui.type(f"jf{typed}", "enter")
        assert (ui.main.pane.NAME, ui.main.pane.current().title) == (pane, title)
        await ui.press("backspace")
        assert ui.main.pane.current().key == "api-version"


async def test_the_palette_finds_by_id_and_links_lead_to_hidden_notes(demo):
    async with running(demo) as ui:
        await ui.run(stored(demo, "sessions").id)
        await ui.press("o", "enter")
        assert ui.main.pane.current().key == "sessions-v1"


async def test_own_keys_replace_the_defaults_in_use_and_in_the_help(memory):
    memory.save("First")
    memory.settings.set("keys.pin", "ctrl+t f2")
    memory.settings.set("keys.save", "w")
    async with running(memory) as ui:
        assert "w save" in ui.screen_text
        await ui.press("p")
        assert not stored(memory, "First").pinned
        await ui.press("f2")
        assert stored(memory, "First").pinned
        await ui.type("?pin")
        assert "ctrl+t f2" in ui.screen_text
        await ui.press("enter")
    assert not stored(memory, "First").pinned


@pytest.mark.parametrize(
    ("overrides", "complaint"),
    [({"svae": "w"}, "Did you mean save"), ({"save": "ctlr+s"}, "not a key"), ({"pin": "e"}, "both edit and pin")],
)
def test_bad_key_bindings_are_refused(overrides, complaint):
    with pytest.raises(BadInput, match=complaint):
        keymap.check(overrides)


def test_keys_can_be_swapped_and_shared_between_panes():
    assert [action.id for action in keymap.Keymap({"edit": "t", "tag": "e"}).bound_to("e")] == ["tag"]
    assert [action.id for action in keymap.Keymap({"archive": "p"}).bound_to("p")] == ["pin", "archive", "defer"]


async def test_every_action_is_reachable_and_survives_an_empty_store(memory):
    reached = {"all_projects", "unhelpful", "submit", "form_editor", "quit", "demo"}
    async with running(memory) as ui:
        for pane in "12345":
            for action in [None, *keymap.ACTIONS]:
                ui.main.enter(ui.main.panes[int(pane) - 1])
                is_new_here = action not in reached or hasattr(ui.main.pane, f"do_{action}")
                if is_new_here and action not in ("quit", "demo") and (method := ui.app.handler(action)):
                    reached.add(action)
                    with ui.app.showing_errors():
                        method()
                    await ui.app.idle()
                    if ui.app.screen is not ui.main or action == "filter":
                        await ui.settle()
                        reached.update(one.id for one in ui.app.available(ui.app.views[-1]))
                        await ui.press("escape")
                    assert ui.app.screen is ui.main, action
        await ui.settle()
    assert reached == set(keymap.ACTIONS)


async def test_a_theme_is_previewed_and_remembered(memory):
    async with running(memory) as ui:
        await ui.press("T", "down")
        assert ui.app.theme == "contextui-light"
        await ui.press("escape")
        assert ui.app.theme == "contextui-dark"
        await ui.type("Tnord", "enter")
    assert Settings(memory.store.home)["theme"] == "nord"
    assert create_app(memory.space).theme == "nord"
    with pytest.raises(BadInput, match="Did you mean nord"):
        create_app(memory.space, "nrod")


async def test_switching_sessions_and_projects(memory, tmp_path):
    other = Memory(memory.store, make_repository(tmp_path / "blog"))
    other.save("About the blog")
    async with running(memory) as ui:
        await ui.press("W", "enter")
        await ui.type("spike", "enter")
        assert sessions.current(memory.space).name == "spike" and "spike" in ui.screen_text
        await ui.type("Wpause", "enter")
        assert sessions.current(memory.space) is None
        await ui.type("Pblog", "enter")
        assert "About the blog" in ui.screen_text
        await ui.type("sAlso the blog", "ctrl+s")
        await ui.run("rename project")
        await ui.type("2", "enter")
    assert (stored(other, "Also the blog").project_uid, stored(other, "Also the blog").branch) == (
        other.project,
        "main",
    )
    assert titles(projects.listing(memory.space)) == ["blog2", "shop"]


async def test_the_mouse_picks_a_pane_and_a_row(demo):
    async with running(demo) as ui:
        await ui.pilot.click("#board", offset=(10, 3))
        await ui.settle()
        assert (ui.main.board.status, ui.main.board.cursor.index) == ("open", 1)
        await ui.pilot.click("#board", offset=(136, 1))  # The mark for the columns out of view.
        await ui.settle()
        assert ui.main.board.status == "closed"
        assert ui.main.pane is ui.main.board


@pytest.mark.parametrize(("zone", "found"), [("Pacific/Auckland", 1), ("America/Los_Angeles", 1), ("UTC", 0)])
async def test_today_is_the_local_day(memory, clock, monkeypatch, zone, found):
    monkeypatch.setenv("TZ", zone)
    time.tzset()
    clock.moment = to_moment(datetime(2026, 3, 10, 23, 30, tzinfo=UTC))
    memory.save("Late")
    clock.advance("1h")
    async with running(memory) as ui:
        await ui.type("/since:today", "enter")
        assert len(ui.main.memory.cursor.keys) == found


async def test_find_takes_every_line_of_a_pasted_error(memory):
    memory.save("The walrus table needs a migration")
    memory.save("Newer")
    async with running(memory) as ui:
        await ui.press("f")
        ui.app.post_message(events.Paste('Traceback:\n  File "a.py"\nKeyError: "public.walrus" -table'))
        await ui.press("enter")
        assert ui.main.pane.current().title == "The walrus table needs a migration"
