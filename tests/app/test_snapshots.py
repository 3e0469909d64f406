"""Pictures of each pane and screen. `pytest tests/app/test_snapshots.py --snapshot-update` redraws them."""

import pytest

from contextui.tui.app import create_app
from tests.app.driving import NARROW, SMALLEST, WIDE, Driver
from tests.support import Memory

VIEWS = {
    "plans": ["1"],
    "threads": ["2"],
    "checkpoints": ["3"],
    "memory": ["4"],
    "board": ["z", "5"],
    "activity": ["a"],
    "branches": ["B"],
    "briefing": ["b", "j", "j"],
    "told": ["w"],
    "timeline": ["6"],
    "statistics": ["%"],
    "drift": ["V"],
    "inbox": ["0"],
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
    "past-briefing": ["6", *"jjjj", "enter"],
    "commit": ["6", "j", "j"],
    "timeline-search": ["6", "/", *"redis", "enter", "j"],
    "conversation": ["6", "/", *"redis", "enter", "j", "enter"],
    "forget": ["6", "d"],
    "graph": ["O"],
    "why-file": ["i"],
    "why": ["i", "enter"],
    "edit": ["e"],
    "edit-marked": ["space", "space", "e"],
    "merge": ["space", "space", "X"],
    "tags": ["ctrl+t"],
    "tag": ["space", "space", "t", "w"],
    "filter": ["/", *"stripe"],
    "help": ["?"],
    "purge": ["ctrl+p", *"purge", "enter"],
}
LOOKS = {"dark-140x40": ("dark", WIDE), "light-80x24": ("light", NARROW), "colourless-60x20": (None, SMALLEST)}
CASES = [(name, "empty") for name in VIEWS] + [(name, "full") for name in VIEWS | OF_A_RECORD]


def empty_memory(request, view):
    folder = request.getfixturevalue("tmp_path") / "shop"
    folder.mkdir()
    memory = Memory(request.getfixturevalue("store"), folder)
    if view in ("split", "restore", "comparison"):
        memory.create_checkpoint("nothing-yet")
    return memory


@pytest.fixture(params=LOOKS)
def looks_as_before(request, snap_compare, monkeypatch):
    theme, size = LOOKS[request.param]
    if theme is None:
        monkeypatch.setenv("NO_COLOR", "1")

    def compare(memory, keys):
        async def press_keys(pilot):
            ui = Driver(pilot)
            await ui.settle()
            await ui.main.top_bar.git.check()  # Its timer would otherwise race with the picture.
            await ui.count_needs()
            for key in keys:  # One at a time, or a dialog may cover the panes before they are redrawn.
                await ui.press(key)

        return snap_compare(create_app(memory.space, theme), terminal_size=size, run_before=press_keys)

    return compare


@pytest.mark.parametrize(("view", "content"), CASES)
def test_view(looks_as_before, request, view, content):
    memory = request.getfixturevalue("demo") if content == "full" else empty_memory(request, view)
    assert looks_as_before(memory, (VIEWS | OF_A_RECORD)[view])


def test_conflicts(looks_as_before, demo):
    demo.start_branch("patience")
    demo.save("Back off exponentially, eight tries\n\nStripe tries for three days.", key="webhook-retry")
    demo.save("Back off linearly\n\nStripe tries for three days.", key="webhook-retry", scope="project")
    demo.merge_branch()
    assert looks_as_before(demo, ["~"])


def test_long_notes_with_cited_code(looks_as_before, demo):
    (demo.space.root / "limits.py").write_text("def allow(key):\n    return hits[key] < 100\n")
    for number in range(1, 15):
        demo.save(
            f"Checkout attempt {number} is refused once a card has been tried a hundred times within the same minute",
            key=f"rate-limit-{number}" if number % 3 else None,
            files=["limits.py::allow"],
        )
    assert looks_as_before(demo, ["j"])


@pytest.mark.parametrize("keys", [["0", "enter"], ["0", "j"]], ids=["answer", "alert"])
def test_inbox(looks_as_before, memory, clock, keys):
    codex = Memory(memory.store, memory.space.directory, actor="codex")
    rule = "{} push straight to main, because the release job deploys whatever is on that branch within a minute"
    memory.save(rule.format("Never"), key="pushing", pinned=True)
    codex.save(rule.format("Always"), key="pushing")
    codex.save("The importer reads the whole JSONL file into memory before it validates the first line", kind="fact")
    for number in range(12):
        codex.save(f"Ran the tests and all {number} passed.")
    codex.open_thread("May the importer overwrite local edits when the JSONL file is newer than the database?")
    assert looks_as_before(memory, keys)


@pytest.mark.parametrize("form", {"issue": "e", "comment": ";", "assign": "&"}.items(), ids=lambda form: form[0])
def test_issue_with_comments(looks_as_before, demo, form):
    issue = demo.create_issue(
        "Refund events that arrive before their charge are dropped instead of being retried later",
        type="bug",
        assignee="codex",
        description="Stripe does not promise the order of events.",
        details="Park the event under its charge id.\nReplay it when the charge arrives.",
    )
    demo.comment(issue, "It also happens with disputes, about once a day in production.")
    assert looks_as_before(demo, ["5", "/", *"dropped", "enter", form[1]])


@pytest.mark.parametrize(
    "keys", [["a", "j", "space"], ["f"], ["enter", "/", *"card", "enter"]], ids=["activity", "find", "reader"]
)
def test_long_titles(looks_as_before, demo, keys):
    for number in range(1, 13):
        demo.save(
            f"Checkout attempt {number} is refused once a card has been tried a hundred times within the same minute"
            "\n\nThe limit is for each card, since a shared office has one address."
        )
    assert looks_as_before(demo, keys)
