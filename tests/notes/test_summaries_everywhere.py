"""Summaries and suggested tags through each front end."""

from tests.app.driving import running
from tests.cli.shell import Shell
from tests.mcp.clients import in_memory
from tests.notes.test_summaries import LONG
from tests.support import reread

SHORT, TAGS = "Keep sessions in Redis", ["redis"]


def test_the_command_line(memory, repo, monkeypatch):
    monkeypatch.chdir(repo)
    cli, short, long = Shell(), memory.save(SHORT), memory.save(LONG)
    shown = cli("show", short.id)
    assert (shown["summary"], sorted(shown["suggested_tags"]), shown["tags"]) == (SHORT, TAGS, [])
    assert cli.text("show", short.id).count(SHORT) == 1 and "#redis" in cli.text("show", short.id)
    assert cli.text("show", long.id).count("lost under load") == 1
    assert cli("tag --suggested", short.id)["tags"] == TAGS
    assert "suggested" not in cli.text("show", short.id)
    assert cli("tag --suggested --filter tag:none")["total"] == 0


async def test_the_server(memory):
    short, long = memory.save(SHORT), memory.save(LONG)
    async with in_memory(memory) as call:
        shown = await call("show", ids=[short.id, long.id])
        assert (shown.count("- summary"), shown.count("- suggested tags: ")) == (0, 1)
        await call("edit", ids=[short.id], add_suggested_tags=True)
    assert reread(memory, short).tags == TAGS


async def test_the_app(memory):
    notes = [memory.save("Reach Redis on 6380"), memory.save(SHORT), memory.save(LONG)]
    memory.create_checkpoint("all")
    async with running(memory) as ui:
        await ui.press("4")
        assert "lost under load" in ui.main.preview.text and "summary" not in ui.main.preview.text
        await ui.press("S")
        assert "#redis?" in ui.screen_text
        await ui.press("escape", "4", "j")
        assert "[#] accepts" in ui.main.preview.text
        await ui.press("space", "space", "#")
        assert [bool(reread(memory, note).tags) for note in notes] == [True, True, False]
        await ui.press("u")
    assert [reread(memory, note).tags for note in notes] == [[], [], []]
