from threading import Event

from contextui.setup import doctor
from contextui.setup.checks import broken
from tests.app.driving import NARROW, running
from tests.setup.stand_in import load, put
from tests.support import TIMEOUT, sample_memory


async def test_connecting_from_the_empty_screen(memory, user, repo):
    (user / ".claude").mkdir()
    put(repo, {"Makefile": "test:\n"})
    async with running(memory) as app:
        assert "[ctrl+g] connects a coding agent" in app.screen_text
        await app.press("ctrl+g")
        assert "~/.claude/settings.json" in app.screen_text
        assert "mcp__contextui" in app.screen_text
        await app.press("space", "j", "space")
        assert "~/.claude/settings.json" not in app.screen_text
        assert not (user / ".codex").exists()
        await app.press("enter")
        assert "Changed 3 files" in app.message
        assert "make test" in app.screen_text
    assert "contextui" in load(user / ".codex/config.toml")["mcp_servers"]
    assert not (user / ".claude.json").exists()


async def test_a_file_left_alone_stays_on_screen(memory, user):
    put(user, {".cursor/mcp.json": "{"})
    async with running(memory, NARROW) as app:
        await app.press("ctrl+g", "enter")
        assert "left 1 alone" in app.message
        assert '"mcpServers"' in app.app.screen.detail.text


async def test_the_sample_project_is_not_connected(clock):
    with sample_memory(clock) as memory:
        async with running(memory) as app:
            await app.press("ctrl+g")
            assert "sample project" in app.message


async def test_findings_come_in_while_keys_still_work(memory, monkeypatch):
    go_on = Event()

    def slow(_):
        go_on.wait(TIMEOUT)
        yield broken("It is [b]late", "Wait less.")

    monkeypatch.setattr(doctor, "CHECKS", [doctor.CHECKS[0], ("slow", slow)])
    async with running(memory) as app:
        await app.run("Check the set-up")
        await app.until(lambda: "sound:" in app.screen_text)  # One word, since a long path wraps the line.
        await app.press("?")
        assert "Keys" in app.screen_text
        await app.press("escape")
        assert "Checking…" in app.screen_text
        go_on.set()
        await app.until(lambda: "Wait less." in app.screen_text)
        assert "It is [b]late" in app.screen_text
        assert "1 broken" in app.screen_text
