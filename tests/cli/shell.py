"""Helpers that run the command line, in this process or in a new one."""

import io
import json
import re
import shlex
import subprocess
import sys
from typing import NamedTuple
from unittest.mock import patch

from contextui.cli.root import run
from tests.support import TIMEOUT

PROGRAM = [sys.executable, "-m", "contextui"]


class Result(NamedTuple):
    code: int
    out: str
    err: str


class Pipe(io.TextIOWrapper):
    def __init__(self, content=b"", *, terminal=False):
        super().__init__(io.BytesIO(content), encoding="utf-8", newline="")
        self.terminal = terminal

    def isatty(self):
        return self.terminal

    def text(self):
        return self.buffer.getvalue().decode()


class Shell:
    """Runs commands in this process. The first argument is split as a shell would; the others are passed as is."""

    def run(self, words="", *verbatim, stdin=b"", terminal=False):
        given = stdin.encode() if isinstance(stdin, str) else stdin
        source, out, err = Pipe(given, terminal=terminal), Pipe(terminal=terminal), Pipe(terminal=terminal)
        with patch.multiple(sys, stdin=source, stdout=out, stderr=err):
            code = run([*shlex.split(words), *map(str, verbatim)])
        return Result(code, out.text(), err.text())

    def __call__(self, words, *verbatim, **options):
        """Run a command that must succeed, and return its JSON."""
        code, out, err = self.run(f"--json {words}", *verbatim, **options)
        assert (code, err) == (0, "")
        return json.loads(out)

    def text(self, words, *verbatim, **options):
        code, out, err = self.run(words, *verbatim, **options)
        assert code == 0, err
        return out

    def each(self, field, words, *verbatim):
        return [item[field] for item in self(words, *verbatim)["items"]]

    def fails(self, expected, words, *verbatim, **options):
        """Run a command that must exit with this code, and return its message."""
        code, out, err = self.run(f"--json {words}", *verbatim, **options)
        assert (code, out) == (expected, ""), err
        return json.loads(err)["error"]["message"]


def process(*arguments, **options):
    return subprocess.run([*PROGRAM, *arguments], capture_output=True, timeout=TIMEOUT, **options)


def uncoloured(text):
    return re.sub(r"\x1b\[[0-9;]*m", "", text)
