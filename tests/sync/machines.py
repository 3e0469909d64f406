"""Several machines that share one repository, each with a store of its own, driven through the command line."""

import os
import shlex
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

import pytest

from tests.cli.shell import Result, Shell
from tests.support import git, make_repository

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
