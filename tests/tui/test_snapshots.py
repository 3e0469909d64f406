"""Pictures of each pane and screen. `pytest tests/tui/test_snapshots.py --snapshot-update` redraws them."""

import pytest

from contextui.memory import branches, checkpoints, notes
from contextui.memory.workspace import Workspace
from contextui.tui.app import ContextuiApp
from tests.tui.driving import NARROW, WIDE, Driver

VIEWS = {
    "plans": ["1"],
    "threads": ["2"],
    "checkpoints": ["3"],
    "memory": ["4"],
    "board": ["5", "z"],
    "activity": ["a"],
    "branches": ["B"],
    "briefing": ["b", "j", "j"],
    "timeline": ["@"],
    "statistics": ["%"],
    "drift": ["V"],
    "split": ["S"],
    "restore": ["r"],
    "comparison": ["3", "="],
    "new-note": ["s"],
    "palette": ["ctrl+p"],
    "find": ["f"],
}
OF_A_RECORD = {
    "reading": ["3", "enter"],
    "history": ["j", "H"],
    "past-briefing": ["@", "j", "enter"],
    "graph": ["O"],
    "why-file": ["i"],
    "why": ["i", "enter"],
    "edit": ["e"],
    "tag": ["space", "space", "t", "w"],
    "filter": ["/", *"stripe"],
    "help": ["?"],
}
CASES = [(name, "empty") for name in VIEWS] + [(name, "full") for name in VIEWS | OF_A_RECORD]


def empty_space(request, view):
    folder = request.getfixturevalue("tmp_path") / "shop"
    folder.mkdir()
    space = Workspace(request.getfixturevalue("store"), folder)
    if view in ("split", "restore", "comparison"):
        checkpoints.create_checkpoint(space, "nothing-yet")
    return space


def compare(snap_compare, space, theme, size, keys):
    app = ContextuiApp(space, theme)
    return snap_compare(app, terminal_size=size, run_before=lambda pilot: Driver(pilot).press(*keys))


@pytest.mark.parametrize("size", [NARROW, WIDE], ids=["80x24", "140x40"])
@pytest.mark.parametrize("theme", ["dark", "light"])
@pytest.mark.parametrize(("view", "content"), CASES)
def test_view(snap_compare, request, view, content, theme, size):
    space = request.getfixturevalue("demo") if content == "full" else empty_space(request, view)
    assert compare(snap_compare, space, theme, size, (VIEWS | OF_A_RECORD)[view])


@pytest.mark.parametrize("view", ["plans", "split", "restore", "activity", "edit", "graph", "statistics"])
def test_without_colour(snap_compare, demo, monkeypatch, view):
    monkeypatch.setenv("NO_COLOR", "1")
    assert compare(snap_compare, demo, None, NARROW, (VIEWS | OF_A_RECORD)[view])


@pytest.mark.parametrize("size", [NARROW, WIDE], ids=["80x24", "140x40"])
@pytest.mark.parametrize("theme", ["dark", "light"])
def test_conflicts(snap_compare, demo, theme, size):
    branches.start(demo, "patience")
    notes.save(demo, "Back off exponentially, eight tries\n\nStripe tries for three days.", key="webhook-retry")
    notes.save(demo, "Back off linearly\n\nStripe tries for three days.", key="webhook-retry", scope="project")
    branches.merge(demo)
    assert compare(snap_compare, demo, theme, size, ["~"])
