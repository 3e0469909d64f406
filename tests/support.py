"""What tests of every layer share."""

import os
import subprocess
import sys
import textwrap
import time
from datetime import UTC, datetime
from pathlib import Path

from contextui.clock import parse_duration, to_moment
from contextui.core import loading, notes
from contextui.model.items import Item
from contextui.recall.meaning import downloading, models
from contextui.recall.search import search

SHARED = Path(__file__).resolve().parents[2] / "shared"
"""Public sample data that a user's clone does not have. Use it through the `shared` fixture."""

TIMEOUT = 180
"""Seconds to wait for something that must happen. It only ends a test that hangs, so it allows for a busy machine."""

_FOREIGN_PREFIXES = ("CONTEXTUI_", "GIT_", "XDG_", "CLAUDE_", "CODEX_", "GEMINI_")
# Without the last two sections, each commit starts a second git process and waits for the disk.
_GIT_SETTINGS = """[user]
name = developer
email = developer@example.com
[maintenance]
auto = false
[core]
fsync = none
"""


def isolate(folder, monkeypatch):
    """Work in `folder`, hidden from the user's home, agents, git settings, terminal and time zone."""
    for name in list(os.environ):
        if name.startswith(_FOREIGN_PREFIXES) or name in ("NO_COLOR", "FORCE_COLOR", "VISUAL", "EDITOR"):
            monkeypatch.delenv(name)
    user = folder / "user"
    user.mkdir()
    (user / ".gitconfig").write_text(_GIT_SETTINGS)
    monkeypatch.setenv("HOME", str(user))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(folder))
    monkeypatch.setenv("CONTEXTUI_HOME", str(folder / "store"))
    monkeypatch.setenv("CONTEXTUI_ACTOR", "developer")
    monkeypatch.setenv("CONTEXTUI_MODEL", "none")
    monkeypatch.setenv("TZ", "UTC")
    monkeypatch.chdir(folder)
    time.tzset()


class FakeClock:
    """Stands still but for a microsecond a reading, so that later events are later."""

    def __init__(self, start=datetime(2026, 3, 10, 12, 0, tzinfo=UTC)):
        self.moment = to_moment(start)

    def __call__(self):
        self.moment += 1
        return self.moment

    def advance(self, duration):
        self.moment += parse_duration(duration)


def git(folder, *arguments):
    done = subprocess.run(["git", "-C", folder, *arguments], check=True, capture_output=True, text=True)
    return done.stdout.strip()


def commit(folder, message="Change something", **files):
    """Write the files, whose names are the keywords, and commit everything."""
    for name, content in files.items():
        Path(folder, name).write_text(content)
    git(folder, "add", "-A")
    git(folder, "commit", "--allow-empty", "-m", message)
    return git(folder, "rev-parse", "HEAD")


def make_repository(folder):
    folder.mkdir(parents=True)
    git(folder, "init", "-b", "main")
    commit(folder, "Start", README="A project.\n")
    return folder


def save(space, body, **options):
    return notes.save(space, body, **options).note


def reread(space, item):
    """The record as it is now, deleted or not."""
    return loading.load(space, Item, item.uid)


def titles(items):
    return [item.title for item in items]


def found(space, text, **options):
    return titles(hit.item for hit in search(space, text, **options).hits)


def told(space):
    return " ".join(space.notices.take())


def switch_branch(space, branch):
    """The same caller after checking out a branch, which is made at HEAD."""
    git(space.directory, "checkout", "-B", branch)
    return space.fresh()


def files_holding(folder, text):
    """The files under `folder` that hold the text.

    Another process reads them, since closing a file drops every lock that SQLite has on it in this one.
    """
    script = (
        "import pathlib, sys\n"
        "for path in pathlib.Path(sys.argv[1]).rglob('*'):\n"
        "    if path.is_file() and sys.argv[2].lower().encode() in path.read_bytes().lower(): print(path.name)"
    )
    return subprocess.check_output([sys.executable, "-S", "-c", script, folder, text], text=True).split()


def start_python(script, *arguments, **options):
    """A real process, in which `space` is open on the folder that is the first argument once a line is sent."""
    opening = (
        "import sys\n"
        "from contextui.errors import *\n"
        "from contextui.core import edits\n"
        "from contextui.core import notes\n"
        "from contextui.core import claims; from contextui.core import issues\n"
        "from contextui.core.workspace import Workspace\n"
        "print('ready', flush=True)\n"
        "input()\n"
        "space = Workspace.open(sys.argv[1], actor=sys.argv[2])\n"
    )
    command = [sys.executable, "-c", opening + textwrap.dedent(script), *map(str, arguments)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, **options)


def let_go(*processes):
    """Have processes from `start_python` open the store at the same moment."""
    for process in processes:
        assert process.stdout.readline() == "ready\n"
    for process in processes:
        process.stdin.write("\n")
        process.stdin.flush()


def run_together(count, script, folder):
    """What each of `count` processes printed. They are the actors `writer-0` and on, and all must succeed."""
    processes = [start_python(script, folder, f"writer-{number}") for number in range(count)]
    let_go(*processes)
    printed = [process.communicate(timeout=120)[0].strip() for process in processes]
    assert [process.returncode for process in processes] == [0] * count
    return printed


def cached_model(name):
    """The folder of a real model, which is downloaded into the checkout at its first use."""
    model = models.Model(name, Path(__file__).parents[1] / ".cache" / name.replace("/", "--"), is_local=False)
    downloading.download(model)
    return model.folder


def save_all(space, bodies):
    return notes.write_drafts(space, [notes.draft(space, {"body": body}) for body in bodies])
