import pytest

from contextui.actions import issues
from contextui.tui.app import create_app
from tests.app.driving import NARROW, SMALLEST, Driver, running, stored
from tests.support import git

LONG = "Custom league games are not matched to any stream when the provider renames a team in the middle of a season"


@pytest.fixture
def tracker(memory, agent, repo, monkeypatch):
    """A project with long titles in every column, and a commit whose id is always the same."""
    monkeypatch.setenv("GIT_COMMITTER_DATE", date := "2026-03-01T12:00:00Z")
    git(repo, "commit", "--amend", "--no-edit", "--date", date)
    epic = memory.create_issue("Match streams to events across providers", type="epic")
    bug = memory.create_issue(LONG, type="bug", priority="high", parent=epic.uid, assignee="dana")
    memory.create_issue("Normalise team names before comparing them", parent=epic.uid, status="closed")
    memory.create_issue("Collect golf stream formats from the three largest providers", blocked_by=[bug.uid])
    agent.claim(memory.create_issue("Model the default templates on the reference data", type="feature").uid)
    memory.create_issue("The guide import crashes on an empty channel list", type="bug", priority="critical")
    memory.create_issue("Document the environment variables of the container", priority="low", status="backlog")
    return memory


def rows(ui):
    return [ui.main.board.item(uid).title for uid in ui.main.board.cursor.keys]


def column_text(ui):
    """Return what the current column shows, as one line."""
    board = ui.main.board
    lines = (board.draw_line(board.cursor, y, board._in_view[board.status]) for y in range(len(board.cursor.lines)))
    return " ".join(word for line in lines for word in line.text[1:-1].split())


async def test_the_ten_oldest_open_bugs_are_deferred_in_one_step(memory):
    memory.create_issue("The oldest, but no bug")
    memory.create_issue("An old bug that is fixed", type="bug", status="closed")
    memory.create_issue("An old bug under way", type="bug", status="in_progress")
    bugs = [memory.create_issue(f"Bug {n}", type="bug", priority="high" if n > 6 else "low").id for n in range(13)]
    async with running(memory, NARROW) as ui:
        await ui.type("5|/type:bug status:open\n,old\n")
        await ui.press(*["space"] * 10, "p", "enter")
        assert [issue.id for issue in issues.listing(memory.space, "status:deferred", sort="created")] == bugs[:10]
        assert rows(ui) == ["Bug 10", "Bug 11", "Bug 12"] and not ui.main.board.marks
        await ui.press("u")
    assert not issues.listing(memory.space, "status:deferred")


@pytest.mark.parametrize("size", [NARROW, (120, 35), (200, 50)])
async def test_a_card_shows_its_whole_title_and_its_facts(tracker, size):
    bug = stored(tracker, LONG)
    async with running(tracker, size) as ui:
        await ui.press("5", "z", "j")
        assert f"! {LONG} {bug.id} · bug" in column_text(ui)
        assert "@dana" in column_text(ui) and "↳ Match str" in column_text(ui)
        await ui.press("j")
        assert "epic 1/2" in column_text(ui)
        await ui.press("l")
        assert "→ agent" in column_text(ui)
        await ui.press("l")
        assert f"waits for {bug.id}" in column_text(ui)


async def test_cards_of_any_height_scroll_and_can_be_clicked(memory):
    with memory.action("issue.create"):
        for number in range(30):
            memory.create_issue(f"Card{number} {'word ' * (number % 4 * 9)}end{number}")
    async with running(memory, SMALLEST) as ui:
        await ui.press("5", "z")
        for key, number in [*(("j", n) for n in range(1, 9)), ("G", 29), ("k", 28), ("g", 0)]:
            await ui.press(key)
            assert f"Card{number} " in column_text(ui) and f"end{number} " in column_text(ui)
        await ui.pilot.click("#board", offset=(5, 5))
        assert ui.main.board.current().title.startswith("Card1 ")


async def test_the_cursor_stays_in_its_column_when_a_card_leaves_it(memory):
    for title in ("First", "Second", "Third", "Fourth"):
        memory.create_issue(title)
    async with running(memory) as ui:
        await ui.type("5>Cmback", "enter")
        assert ui.main.board.current().title == "Fourth" and "Backlog 1" in ui.screen_text
        assert [stored(memory, title).status for title in ("First", "Second", "Third")] == [
            "in_progress",
            "in_progress",
            "backlog",
        ]
        await ui.type("l>l>l>")
        assert "no column there" in ui.message
    assert stored(memory, "First").status == "closed"


async def test_a_card_that_cannot_leave_its_column_is_not_changed(memory):
    blocker = memory.create_issue("Plaster")
    paint = memory.create_issue("Paint", blocked_by=[blocker.uid])
    memory.create_issue("Paint the door", parent=paint.uid)
    async with running(memory) as ui:
        await ui.type("5ll<")
        assert f"stays in Blocked: waits for {blocker.id}" in ui.message
        await ui.type("j<")
        assert "stays in Blocked: under a blocked issue" in ui.message
        await ui.type("hhx")
    assert [stored(memory, title).status for title in ("Paint", "Paint the door")] == ["open", "open"]


async def test_the_board_is_entered_on_a_card(memory):
    memory.save("So that the app starts in Memory")
    memory.create_issue("Later", status="backlog")
    memory.create_issue("Under way", status="in_progress")
    async with running(memory) as ui:
        await ui.press("5")
        assert ui.main.board.current().title == "Under way"


async def test_a_narrow_board_signals_the_columns_out_of_view(demo):
    async with running(demo, SMALLEST) as ui:
        await ui.press("5")
        assert "+2 ›" in ui.screen_text and "Closed 7" in ui.main.board.border_subtitle
        await ui.press("l", "l", "l")
        assert "‹ +2" in ui.screen_text and "✓ Closed 7" in ui.screen_text
        await ui.pilot.resize_terminal(140, 40)
        await ui.settle()
        assert "Open 9" in ui.screen_text and "webhook-retry" in ui.screen_text


async def test_closed_cards_give_way_until_they_are_asked_for(tracker):
    async with running(tracker, (140, 40)) as ui:
        await ui.press("5", "z")
        assert "Closed 1" in ui.main.board.border_subtitle and "Normalise" not in ui.screen_text
        await ui.press(".")
        assert "Normalise" in ui.screen_text


async def test_clearing_a_filter_brings_the_columns_back(memory):
    memory.create_issue("Needle", status="closed")
    with memory.action("issue.create"):
        for number in range(30):
            memory.create_issue(f"Hay {number}", status="closed")
        for status in ("open", "in_progress", "blocked"):
            memory.create_issue(f"Work {status}", status=status)
    async with running(memory, SMALLEST) as ui:
        await ui.type("5/needle\n")
        assert ui.main.board.current().title == "Needle"
        await ui.press("escape")
        assert ui.main.board.current().title == "Work open" and "‹" not in ui.screen_text
        await ui.type("lll")
        assert (ui.main.board.status, ui.main.board.cursor.index) == ("closed", 0)


async def test_the_table_sorts_both_ways_groups_by_epic_and_is_remembered(tracker):
    async with running(tracker, (160, 40)) as ui:
        await ui.type("5zj|")
        assert ui.main.board.current().title == LONG and len(rows(ui)) == 6
        await ui.type(",title\n")
        assert rows(ui) == sorted(rows(ui)) and "Title↑" in ui.screen_text
        await ui.type(",title", "down", "enter")
        assert rows(ui) == sorted(rows(ui), reverse=True)
        await ui.press("=", ".")
        grouped = rows(ui)
        assert [title.split()[0] for title in grouped[:4]] == ["Match", "Normalise", "Custom", "The"]
        assert "In no epic" in ui.screen_text
    async with running(tracker, (160, 40)) as ui:
        assert rows(ui) == grouped
        await ui.type("/custom\n")
        assert "Match streams to events across providers" in column_text(ui)
        await ui.press(">")
        assert "columns of cards" in ui.message


LOOKS = {"dark-120x35": ("dark", (120, 35)), "light-80x24": ("light", NARROW), "colourless-200x50": (None, (200, 50))}


@pytest.mark.parametrize("look", LOOKS)
@pytest.mark.parametrize(
    ("view", "keys"), [("cards", ""), ("table", "|"), ("epics", "=")], ids=["cards", "table", "epics"]
)
def test_picture(snap_compare, monkeypatch, tracker, look, view, keys):
    theme, size = LOOKS[look]
    if theme is None:
        monkeypatch.setenv("NO_COLOR", "1")

    async def press_keys(pilot):
        ui = Driver(pilot)
        await ui.settle()
        await ui.count_needs()
        await ui.type(f"z5{keys}")

    assert snap_compare(create_app(tracker.space, theme), terminal_size=size, run_before=press_keys)


async def test_a_plans_preview_counts_the_same_tasks_as_its_bar(memory):
    plan = memory.create_plan("Release", "- Build\n  - [x] Linux\n  - macOS\n  - Windows\n- Announce")
    async with running(memory) as ui:
        await ui.press("1")
        assert "▱ 1/4" in ui.screen_text and "1/4 tasks done" in ui.screen_text
    assert (plan.done, plan.total) == (0, 2)
