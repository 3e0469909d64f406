import json

import pytest
from rich.cells import cell_len

from contextui.cli.layout import cells, wrapped
from tests.cli.shell import uncoloured

AWKWARD = ["[/x]", "[@click=app.quit]", "Vec<T>", "ship 🚀 it", "种子库存", "100% {0} %s \\n"]
VIEWS = [
    "list", "thread list", "plan list", "issue list", "issue board", "issue tree", "issue ready", "checkpoint list",
    "checkpoint show 1", "resume", "session list", "session show", "project list", "project show", "log", "log --diff",
    "history k", "show k", "search key:k", "claims", "tags",
]  # fmt: skip


def fill(cli, text):
    cli("project edit --name", text)
    cli("session start", text)
    cli("save --key k --tag", text, text)
    cli("claim", f"work on {text}")
    for words in ("thread open", "plan create", "issue create", "checkpoint create"):
        cli(words, text)


@pytest.mark.parametrize("text", AWKWARD)
def test_awkward_text_shows_as_written(cli, text):
    fill(cli, text)
    assert cli("show k")["body"] == text
    assert [view for view in VIEWS if text not in uncoloured(cli.text(view, terminal=True))] == []


def test_control_characters_never_reach_the_terminal(cli):
    text = "a\x1b]0;title\x07\x9b2J\u202eb"
    fill(cli, text)
    for view in VIEWS:
        shown = cli.text(view)
        assert "␛" in shown, view
        assert not set(shown) & set("\x1b\x07\x9b\u202e"), view
    assert "\x1b" not in cli.run("show", "\x1b[2Jabsent").err
    printed = cli.text("--json show k")
    assert printed.isascii()
    assert json.loads(printed)["body"] == text


def test_colour_is_for_terminals_only(cli, monkeypatch):
    cli("save hello")
    assert "\x1b[" in cli.text("list", terminal=True)
    assert "\x1b" not in cli.text("list")
    monkeypatch.setenv("NO_COLOR", "1")
    assert cli.text("list", terminal=True) == cli.text("list")


def test_rows_align_and_fit_in_cells_on_a_terminal_but_are_whole_in_a_pipe(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "50")
    cli("save --key 库存", "Title " + "种子" * 60)
    cli("save --key plain", "Title " + "x" * 120)
    rows = uncoloured(cli.text("list", terminal=True)).splitlines()
    assert all(cell_len(row) in (49, 50) and row.endswith("…") for row in rows)
    assert len({cell_len(row.partition("Title")[0]) for row in rows}) == 1
    assert "种子" * 60 in cli.text("list")


@pytest.mark.parametrize("text", ["abc", "库存", "🚀", "e\u0301", "❤\ufe0f", "👩\u200d💻"])
def test_cell_widths(text):
    assert cells(text) == cell_len(text)


def test_wrapping_hangs_under_a_list_item():
    assert list(wrapped("- one two three four", 10)) == ["- one two", "  three", "  four"]


def test_an_empty_list_exits_0_and_hints_on_stderr(cli):
    code, out, err = cli.run("list")
    assert (code, out) == (0, "")
    assert "contextui save" in err


def test_notices_go_to_stderr_or_into_the_json(cli):
    assert "notices" not in cli("list")
    assert "decision" in cli("list kind:decison")["notices"][0]
    assert "decision" in cli.run("list kind:decison").err
