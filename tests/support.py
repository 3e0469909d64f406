"""What tests of every layer share."""

import subprocess
from datetime import UTC, datetime
from pathlib import Path

from contextui.clock import parse_duration, to_moment

SHARED = Path(__file__).resolve().parents[2] / "shared"
"""Public sample data that a user's clone does not have. Use it through the `shared` fixture."""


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
