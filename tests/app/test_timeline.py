import subprocess

from contextui.actions import timeline
from contextui.actions.checkpoints import FOLDER
from tests.app.driving import running, stored
from tests.support import Memory, commit


async def test_enter_opens_the_briefing_of_then_which_cannot_be_changed(memory, repo):
    note = memory.save("Retry three times")
    commit(repo, "Add [/x] retries")
    memory.edit(note.id, body="Retry five times")
    async with running(memory) as ui:
        await ui.press("@")
        assert "Add [/x] retries" in ui.screen_text and "1 note" in ui.screen_text
        await ui.press("j", "enter", "G")
        assert "read-only" in ui.screen_text and "three times" in ui.screen_text and "five" not in ui.screen_text
        await ui.press("p", "u")
        assert "only be read" in ui.message
        assert (stored(memory, note.id).pinned, stored(memory, note.id).body) == (False, "Retry five times")
        await ui.press("escape")
        assert "Timeline" in ui.screen_text


async def test_commits_are_loaded_a_page_at_a_time(memory, repo):
    entry = "commit refs/heads/main\ncommitter a <a@example.com> 1700000000 +0000\ndata 4\nMore\n"
    stream = entry + "from refs/heads/main^0\n" + entry * 249
    subprocess.run(["git", "fast-import", "--quiet"], cwd=repo, input=stream.encode(), check=True)
    async with running(memory) as ui:
        await ui.press("@")
        assert len(ui.app.screen.entries) == timeline.COMMITS_PER_PAGE
        for _ in range(3):
            await ui.press("G")
        assert len(ui.app.screen.entries) == 251 and "Start" in ui.screen_text


async def test_without_git_it_says_so(store, tmp_path):
    (tmp_path / "plain").mkdir()
    async with running(Memory(store, tmp_path / "plain")) as ui:
        await ui.press("@", "enter")
        assert "no commits here" in ui.screen_text and "no commit" in ui.message


async def test_a_checkpoint_is_written_as_a_file_and_a_newer_file_is_resumed(memory, repo):
    memory.create_checkpoint("stored")
    async with running(memory) as ui:
        await ui.press("3", "ctrl+e")
        (path,) = (repo / FOLDER).iterdir()
        assert path.name in ui.message
        path.with_name("20260311-090000-by-hand.md").write_text(
            "---\nbranch: main\n---\n## Remaining Work\n- Ship it\n"
        )
        await ui.press("R")
        assert "by hand" in ui.screen_text and "Ship it" in ui.screen_text
