"""Helpers shared by all tests."""

import json
import os
import re
import subprocess
import sys
import tempfile
import textwrap
import time
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from unittest.mock import patch

import contextui
from contextui.actions import hooks, records
from contextui.actions.demo import sample_project
from contextui.actions.notes import save_from_file
from contextui.actions.workspace import Workspace
from contextui.clock import parse_duration, to_moment
from contextui.core import workspace
from contextui.recall import model_download, models

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"
"""Public sample data that a user's clone does not have. Use it through the `shared` fixture."""

TIMEOUT = 180
"""Seconds to wait for something that must happen. It only ends a test that hangs, so it allows for a busy machine."""

_FOREIGN_PREFIXES = ("CONTEXTUI_", "GIT_", "XDG_", "CLAUDE_", "CODEX_", "GEMINI_", "OPENCODE_")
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
    """A clock that advances one microsecond each time it is read, so that events stay in order."""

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


class Memory(contextui.Memory):
    """The Python API on a given store, so that a test can supply the clock and the random numbers.

    `space` leads to the layers below, for what no front end can do or see.
    """

    def __init__(self, store, folder, **caller):
        self._unread = workspace.Notices()
        super().__init__(Workspace(store, folder, **caller))

    @classmethod
    def open(cls, folder=".", **options):
        """Like `contextui.open`, but it also takes the store's options, such as `clock` and `timeout`."""
        return cls.of(Workspace.open(folder, **options))

    @classmethod
    def of(cls, space):
        """Return the API for a workspace's caller."""
        memory = cls(space.store, space.directory)
        memory._space = space
        return memory

    def in_project(self, uid):
        return self.of(self._space.fresh(project=uid))

    store = property(lambda self: self._space.store)
    directory = property(lambda self: self._space.directory)
    actor = property(lambda self: self.space.actor)
    location = property(lambda self: self.space.location)
    project = property(lambda self: self.space.project)
    root = property(lambda self: self.space.root)
    settings = property(lambda self: self.space.settings)

    @property
    def space(self):
        """A fresh workspace, like the one that each call gets."""
        space = self._space = self._space.fresh()
        space.notices, space.keep_secrets = self._unread, self._keep_secrets
        return space

    @property
    def notices(self):
        return self._last_notices

    @notices.setter
    def notices(self, notices):
        self._last_notices = notices
        for notice in notices:
            self._unread.add(notice)

    def take_notices(self):
        """Return the notices of all calls since the last time."""
        return self._unread.take()

    def keep_secrets(self, keep=True):
        self._keep_secrets = keep

    @contextmanager
    def action(self, verb):
        """Hold the write lock, and make the block's calls one action."""
        space = self.space
        with patch.object(space, "fresh", lambda: space), space.action(verb) as action:
            yield action


@contextmanager
def sample_memory(clock):
    """The project that `contextui demo` shows."""
    with sample_project(clock) as space:
        yield Memory.of(space)


def skipping_git(folder):
    """Return a context in which git is not asked where this folder is, for as long as it is not a repository.

    Outside a repository that answer is not cached, so git would run twice for each call of the API.
    """
    locate = workspace.locate

    def locate_quickly(directory, last=None):
        is_plain_folder = directory == folder and not (folder / ".git").exists()
        return workspace.Location(folder) if is_plain_folder else locate(directory, last)

    return patch.object(workspace, "locate", locate_quickly)


def save_all(memory, notes):
    """Save bodies, or dictionaries of fields, in one action, as `contextui save --from FILE` does."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "notes.jsonl")
        lines = (json.dumps({"body": note} if isinstance(note, str) else note) for note in notes)
        path.write_text("\n".join(lines))
        save_from_file(memory.space, str(path))


def purge(memory, reference):
    """Purge a record, as `contextui purge --yes` does. The Python API has no such call."""
    return records.purge(memory.space, reference)


def reread(memory, item):
    """Return the record as it is now, deleted or not, without counting a read."""
    return records.load(memory.space, contextui.Item, item.uid)


def checkpoint_named(memory, reference):
    """Return a checkpoint by id, name or position, as `contextui checkpoint show` does, without counting a read."""
    (checkpoint,) = records.find(memory.space, reference, of_type=contextui.Checkpoint)
    return checkpoint


def summary_of(memory, note):
    """Return the summary and suggested tags that `contextui show` gives for a note, without counting a read."""
    return records.details(memory.space, [note])[0].summary


def approve_plan(memory, text, source):
    """Report an approved plan as the hook does. Return the plan that its reply names, or None if it has no reply."""
    reply = hooks.plan_approved(memory.space, text, source)
    return reply and records.find_exact(memory.space, re.search(r"\[(.+?)]", reply)[1])


def titles(items):
    return [item.title for item in items]


def found(memory, text, **options):
    return titles(hit.item for hit in memory.search(text, **options))


def told(memory):
    return " ".join(memory.take_notices())


def switch_branch(memory, branch):
    """Check out a branch, which is made at HEAD, and return the same caller."""
    git(memory.directory, "checkout", "-B", branch)
    return memory


def on_branch(memory, branch):
    """Return the same caller in a new worktree, on a branch that is made at HEAD. `memory` stays where it is."""
    folder = memory.directory.with_name(f"worktree-{branch.replace('/', '-')}")
    git(memory.directory, "worktree", "add", "-B", branch, folder)
    return Memory(memory.store, folder, actor=memory.actor)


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
    """Start a process that waits for a line, then runs `script` with `memory` open on a folder as `actor`."""
    opening = (
        "import sys, contextui\n"
        "from contextui import Conflict, NotFound, StoreError\n"
        "print('ready', flush=True)\n"
        "input()\n"
        "actor = sys.argv[2]\n"
        "memory = contextui.open(sys.argv[1], actor=actor)\n"
    )
    command = [sys.executable, "-c", opening + textwrap.dedent(script), *map(str, arguments)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, cwd=ROOT, **options)


def start_together(*processes):
    """Let processes from `start_python` open the store at the same moment."""
    for process in processes:
        assert process.stdout.readline() == "ready\n"
    for process in processes:
        process.stdin.write("\n")
        process.stdin.flush()


def run_together(count, script, folder):
    """Run a script in `count` processes at once, as the actors `writer-N`, and return what each printed."""
    processes = [start_python(script, folder, f"writer-{number}") for number in range(count)]
    start_together(*processes)
    printed = [process.communicate(timeout=TIMEOUT)[0].strip() for process in processes]
    assert [process.returncode for process in processes] == [0] * count
    return printed


def cached_model(name):
    """The folder of a real model, which is downloaded into the checkout at its first use."""
    model = models.Model(name, ROOT / ".cache" / name.replace("/", "--"), is_local=False)
    model_download.download(model)
    return model.folder


def section(briefing, heading):
    """Return the lines under one heading of a briefing's text."""
    return briefing.partition(f"## {heading}\n")[2].partition("\n\n")[0]
