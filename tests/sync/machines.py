"""Several machines, each with a store of its own: driven by command line in an `Office`, or by Python in a `Team`."""

import os
import shlex
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from random import Random
from unittest.mock import patch

import pytest

from contextui.store.database import Store
from tests.cli.shell import Result, Shell
from tests.support import Memory, git, make_repository, skipping_git

RELEASE = "ac32e18"
"""The commit that wrote format 1."""


class Machine(Shell):
    def __init__(self, folder, name, actor=None):
        self.directory, self.home, self.actor = folder / name / "shop", folder / name / "store", actor or name
        self.release = None
        """If set, the folder of an earlier contextui, which then runs the commands."""

    def run(self, words="", *verbatim, stdin=b"", **options):
        variables = {"CONTEXTUI_HOME": str(self.home), "CONTEXTUI_ACTOR": self.actor}
        if self.release or words.startswith("hook"):
            command = [sys.executable, "-m", "contextui", *shlex.split(words), *map(str, verbatim)]
            variables = os.environ | variables | ({"PYTHONPATH": str(self.release)} if self.release else {})
            given = stdin.encode() if isinstance(stdin, str) else stdin
            done = subprocess.run(command, cwd=self.directory, env=variables, input=given, capture_output=True)
            return Result(done.returncode, done.stdout.decode(), done.stderr.decode())
        with patch.dict(os.environ, variables), pytest.MonkeyPatch.context() as patcher:
            patcher.chdir(self.directory)
            return super().run(words, *verbatim, stdin=stdin, **options)

    def bodies(self, filter=""):
        return sorted(self.each("body", f"list {filter}"))

    def told(self, words, *verbatim):
        return " ".join(self(words, *verbatim).get("notices", []))


class Office:
    def __init__(self, folder):
        self.folder, self.origin = folder, folder / "origin.git"
        git(folder, "clone", "--bare", make_repository(folder / "first"), self.origin)

    def machine(self, name, actor=None):
        made = Machine(self.folder, name, actor)
        git(self.folder, "clone", self.origin, made.directory)
        return made

    def team(self, *names, actor=None, url="git+origin", release=None):
        """Machines that have joined one project, which has one note."""
        machines = [self.machine(name, actor) for name in names]
        for one in machines:
            one.release = release
            one("remote add origin", url)
        machines[0]("save Seed --key seed")
        sync(*machines, *machines[:-1])
        return machines


def sync(*machines):
    return [one("sync") for one in machines][-1]


@pytest.fixture
def office(tmp_path):
    return Office(tmp_path)


@pytest.fixture(scope="session")
def release(tmp_path_factory, request):
    """The source of the release, from this repository's history."""
    folder = tmp_path_factory.mktemp("release")
    command = ["git", "-C", Path(__file__).parents[2], "archive", RELEASE, "contextui"]
    if (archive := subprocess.run(command, capture_output=True)).returncode:
        (pytest.fail if request.config.getoption("--require-shared") else pytest.skip)("The git history is absent")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder


@pytest.fixture
def machine(tmp_path, clock):
    """Makes a folder with a store of its own, as on another computer."""
    stores, stack = [], ExitStack()

    def make(actor="developer", own_clock=clock):
        folder = Path(tempfile.mkdtemp(dir=tmp_path), "shop")
        folder.mkdir()
        stack.enter_context(skipping_git(folder))
        stores.append(Store(folder.with_name("store"), clock=own_clock, random=Random(len(stores) + 100)))
        stores[-1].run("PRAGMA synchronous = OFF")
        return Memory(stores[-1], folder, actor=actor)

    with stack:
        yield make
    for store in stores:
        store.close()


class Team:
    """Clones with stores of their own, and one remote."""

    def __init__(self, folder, url):
        self.folder, self.url, self.stores = folder, url, []

    def clone(self, name):
        self.stores.append(Store(self.folder / f"{name}-store"))
        if not (self.folder / "upstream").exists():
            make_repository(self.folder / "upstream")
        git(self.folder, "clone", "upstream", f"{name}-shop")
        memory = Memory(self.stores[-1], self.folder / f"{name}-shop", actor=name)
        memory.add_remote("origin", self.url)
        return memory

    def close(self):
        for store in self.stores:
            store.close()


@pytest.fixture
def team(tmp_path, remote_url):
    """Each kind of remote supplies `remote_url`: that of a new, empty one."""
    made = Team(tmp_path, remote_url)
    yield made
    made.close()
