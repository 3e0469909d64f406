"""The app, in a pseudo-terminal: from a start or a key press to the bytes that redraw the screen."""

import fcntl
import os
import pty
import select
import shutil
import struct
import subprocess
import termios
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import cycle
from statistics import median, quantiles

from benchmarks.bench import Bench, Command, Site, contextui, python, resident_megabytes
from benchmarks.results import Result
from contextui.core import notes
from contextui.core.workspace import Workspace
from contextui.errors import ContextuiError
from contextui.store.database import Store

_FLOOR = """
from textual.app import App
from textual.widgets import Footer, Static
class Floor(App):
    def compose(self):
        yield Static("Ready")
        yield Footer()
Floor().run()
"""
_UNREVIEWED = 3_000
_ROWS, _COLUMNS = 40, 140
_CURSOR = "▌".encode()
_FILTERS = ("daemon sync error", "kind:decision import", "the test")


class Terminal:
    def __init__(self, descriptor: int, pid: int) -> None:
        self._descriptor, self.pid = descriptor, pid

    def seconds_until(self, expected: bytes, keys: str = "") -> float:
        started = time.perf_counter()
        os.write(self._descriptor, keys.encode())
        seen = b""
        while expected not in seen:
            if not select.select([self._descriptor], [], [], 30)[0]:
                raise ContextuiError(f"The app never drew {expected!r}. Its last output: {seen[-300:]!r}")
            seen += os.read(self._descriptor, 1 << 16)
        return time.perf_counter() - started

    def drain(self, seconds: float) -> bytes:
        deadline, seen = time.perf_counter() + seconds, b""
        while (left := deadline - time.perf_counter()) > 0:
            if select.select([self._descriptor], [], [], left)[0]:
                seen += os.read(self._descriptor, 1 << 16)
        return seen


@contextmanager
def in_terminal(site: Site, command: Command) -> Iterator[Terminal]:
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", _ROWS, _COLUMNS, 0, 0))
    environment = site.environment | {"TERM": "xterm-256color", "COLORTERM": "truecolor"}
    environment |= {"LINES": str(_ROWS), "COLUMNS": str(_COLUMNS)}  # Inherited ones would overrule the terminal.
    process = subprocess.Popen(
        command, cwd=site.repository, env=environment, stdin=theirs, stdout=theirs, stderr=theirs
    )
    try:
        yield Terminal(ours, process.pid)
    finally:
        process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)


def _first_frame(site: Site, command: Command, expected: bytes) -> float:
    started = time.perf_counter()
    with in_terminal(site, command) as terminal:
        terminal.seconds_until(expected)
        return time.perf_counter() - started


def _cursor_moves(terminal: Terminal) -> Iterator[float]:
    """A held key, at 30 repeats a second: down the plans, the notes, the closed cards and the table of issues."""
    for pane in ("1.", "4", "5lllll", "|"):
        terminal.seconds_until(_CURSOR, pane)
        terminal.drain(0.5)
        for _ in range(60):
            seconds = terminal.seconds_until(_CURSOR, "j")
            yield seconds
            terminal.drain(max(1 / 30 - seconds, 0.005))


def _filter_keystrokes(terminal: Terminal) -> Iterator[float]:
    """Until the pane's border shows the new filter with its count. Half-typed filters redraw nothing."""
    for pane in "45|1":  # The board is a table by now, and "|" turns it back into cards.
        for text in _FILTERS:
            terminal.seconds_until(b"keep", f"{pane}/")
            start = text.index(" ") if ":" in text else 0
            terminal.seconds_until(b"", text[:start])
            for end in range(start, len(text)):
                terminal.drain(0.15)
                if text[end] == " ":
                    terminal.seconds_until(b"", " ")
                else:
                    yield terminal.seconds_until(f"/{text[: end + 1]}  ".encode(), text[end])
            terminal.seconds_until(b"help", "\x1b")
            terminal.drain(0.3)


def _with_unreviewed_notes(bench: Bench) -> Site:
    """Return a copy of the shared project, in which two agents have saved thousands of notes one by one."""
    site = Site(bench.indexed_site.repository, bench.scratch / "unreviewed")
    shutil.copytree(bench.site.home, site.home)
    with closing(Store(site.home)) as store:
        agents = [Workspace(store, site.repository, actor=name) for name in ("claude-code", "codex")]
        for agent, row in zip(cycle(agents), bench.corpus.notes(_UNREVIEWED)):
            notes.write_drafts(agent, [notes.draft(agent, {"body": f"Seen: {row['body']}"})])
    return bench.indexed(site)


def _inbox(bench: Bench) -> Iterator[Result]:
    """Opening it, from the key to its first rows; and a verdict, from the key to the cursor on the next entry."""
    with in_terminal(_with_unreviewed_notes(bench), contextui()) as terminal:
        terminal.seconds_until(b"Inbox")
        terminal.drain(4)
        openings, verdicts = [], []
        for _ in range(5):
            openings.append(terminal.seconds_until(b"Inbox \x1b", "0"))
            terminal.drain(1)
            for _ in range(8):
                verdicts.append(terminal.seconds_until(_CURSOR, "x"))
                terminal.drain(0.7)
            terminal.seconds_until(b"Memory", "\x1b")
            terminal.drain(1.5)
    detail = f"{_UNREVIEWED:,} unreviewed notes"
    yield Result("Inbox: open", median(openings) * 1000, 150, "ms", f"{detail}; at first {openings[0] * 1000:.0f} ms")
    yield Result("Inbox: next entry", median(verdicts) * 1000, 16, "ms", detail)


def measure(bench: Bench) -> Iterator[Result]:
    site = bench.indexed_site
    frames = bench.medians(
        {
            "floor": lambda: _first_frame(site, python(_FLOOR), b"Ready"),
            "app": lambda: _first_frame(site, contextui(), _CURSOR),
        }
    )
    yield Result.ratio("First frame with data", frames["app"], frames["floor"], bench.budget(1.6, 1.8))
    with in_terminal(site, contextui()) as terminal:
        terminal.seconds_until(_CURSOR)
        terminal.drain(4)
        for name, timings, budget in (
            ("Cursor move", list(_cursor_moves(terminal)), 16),
            ("Filter keystroke", list(_filter_keystrokes(terminal)), bench.budget(50, 100)),
        ):
            slow = quantiles(timings, n=20)[-1]
            yield Result(
                f"{name}, 95th percentile", slow * 1000, budget, "ms", f"median {median(timings) * 1000:.1f} ms"
            )
        for key in "f" + _FILTERS[0]:
            terminal.seconds_until(b"", key)
        terminal.drain(2)
        megabytes = resident_megabytes(terminal.pid)
        yield Result("The app's resident memory, model loaded", megabytes, bench.budget(220, 400), "MB")
    yield from _inbox(bench)
