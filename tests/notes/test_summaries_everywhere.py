"""Summaries and suggested tags through each front end."""

from contextui.core import checkpoints
from tests.app.driving import running
from tests.cli.shell import Shell
from tests.mcp.clients import in_memory
from tests.notes.test_summaries import LONG
from tests.support import reread, save

SHORT, TAGS = "Redis evicts sessions", ["evicts", "redis", "sessions"]


def test_the_command_line(space, repo, monkeypatch):
    monkeypatch.chdir(repo)
    cli, short, long = Shell(), save(space, SHORT), save(space, LONG)
    shown = cli("show", short.id)
    assert (shown["summary"], sorted(shown["suggested_tags"]), shown["tags"]) == (SHORT, TAGS, [])
    assert cli.text("show", short.id).count(SHORT) == 1 and "#redis" in cli.text("show", short.id)
    assert "summary: Webhook deliveries" in cli.text("show", long.id)
    assert cli("tag --suggested", short.id)["tags"] == TAGS
    assert "suggested" not in cli.text("show", short.id)
    assert cli("tag --suggested --filter tag:none")["total"] == 0


async def test_the_server(space):
    short, long = save(space, SHORT), save(space, LONG)
    async with in_memory(space) as call:
        shown = await call("show", ids=[short.id, long.id])
        assert (shown.count("- summary: "), shown.count("- suggested tags: ")) == (1, 2)
        await call("edit", ids=[short.id], add_suggested_tags=True)
    assert reread(space, short).tags == TAGS


async def test_the_app(space):
    notes = [save(space, "Redis listens on 6380"), save(space, SHORT), save(space, LONG)]
    checkpoints.create_checkpoint(space, "all")
    async with running(space) as ui:
        await ui.press("4")
        assert "summary Webhook deliveries" in ui.screen_text and "[#] accepts" in ui.main.preview.text
        await ui.press("S")
        assert "#redis?" in ui.screen_text
        await ui.press("escape", "4", "j", "space", "space", "#")
        assert [bool(reread(space, note).tags) for note in notes] == [True, True, False]
        await ui.press("u")
    assert [reread(space, note).tags for note in notes] == [[], [], []]
