"""Random keys, pastes, clicks and resizes. For a long run, `FUZZ_SEEDS=100-200` names the seeds."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from contextui import BadInput
from contextui.store.database import Store
from contextui.tui.app import ContextuiApp
from contextui.tui.screens import transfer
from contextui.tui.widgets.fields import typed_path
from tests.app.driving import running
from tests.app.monkey import SIZES, Monkey
from tests.support import Memory

FIRST, _, LAST = os.environ.get("FUZZ_SEEDS", "").partition("-")
SEEDS, ROUNDS = (range(int(FIRST), int(LAST or FIRST) + 1), 250) if FIRST else ([1], 40)


@pytest.fixture(autouse=True)
def fenced(tmp_path, monkeypatch, editor):
    """Whatever is pressed, no program runs but git and this Python, and no typed path leads out of `tmp_path`."""

    def path_inside(root, typed):
        path = typed_path(root, typed)
        if not Path(os.path.normpath(Path(path).expanduser())).is_relative_to(tmp_path):
            raise BadInput("That is outside the test's folder.")
        return path

    def start(process, words, *arguments, **options):
        assert Path(words[0]).name in ("git", Path(sys.executable).name, "contextui"), words
        start_any(process, words, *arguments, **options)

    start_any, programs = subprocess.Popen.__init__, tmp_path / "bin"
    programs.mkdir()
    (programs / "git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(programs))
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(subprocess.Popen, "__init__", start)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(transfer, "typed_path", path_inside)
    monkeypatch.setattr(ContextuiApp, "exit", lambda *_: None)  # Quitting would only cut the run short.
    editor("size = path.stat().st_size\npath.write_text('Edited\\n\\n' * (size % 3))\nsys.exit(size % 5 == 0)")


@pytest.mark.parametrize("keys", [["6"], ["6", "G", "k", "enter"]], ids=["timeline", "conversation"])
@pytest.mark.parametrize("seed", SEEDS)
async def test_no_input_crashes_or_hangs_the_history(request, clock, demo, keys, seed):
    store = Store(demo.store.home, clock=clock)
    request.addfinalizer(store.close)
    async with running(demo, SIZES[seed % 4]) as ui:
        monkey = Monkey(ui, Memory(store, demo.directory, actor="agent"), f"{keys} {seed}")
        for _ in range(ROUNDS // 8):  # Random keys soon lead elsewhere.
            if ui.app.screen is ui.main:
                await ui.press("escape", *keys)
            await monkey.play(8)
            while len(ui.app.screen_stack) > 1:
                await ui.app.pop_screen()
    assert ("ConversationScreen" if "enter" in keys else "TimelineScreen") in monkey.screens_seen


@pytest.mark.parametrize("content", ["demo", "memory"], ids=["full", "empty"])
@pytest.mark.parametrize("seed", SEEDS)
async def test_no_input_crashes_or_hangs_the_app(request, clock, content, seed):
    memory = request.getfixturevalue(content)
    store = Store(memory.store.home, clock=clock)
    request.addfinalizer(store.close)
    async with running(memory, SIZES[seed % 4]) as ui:
        monkey = Monkey(ui, Memory(store, memory.directory, actor="agent"), f"{content} {seed}")
        await monkey.play(ROUNDS)
    print(sorted(monkey.screens_seen))
    assert len(monkey.screens_seen) > 2
