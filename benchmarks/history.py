"""Reading the shared project's transcripts and commits: for the first time, and after one more turn or commit."""

import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from itertools import count
from pathlib import Path
from tempfile import mkdtemp

from benchmarks.bench import SMALL_STORE, Bench, Site, contextui, resident_megabytes
from benchmarks.results import Result
from contextui.core.workspace import Workspace
from contextui.errors import ContextuiError
from contextui.recall.past import reading
from contextui.store import past_commits, past_conversations
from contextui.store.past_file import PastFile


def measure(bench: Bench) -> Iterator[Result]:
    site = Site(bench.site.repository, Path(mkdtemp(dir=bench.scratch)))
    scale = max(bench.records / SMALL_STORE, 1)
    site.run(contextui("save", "A record starts the project"))
    site.run(contextui("config", "set", "history.commits", "false"))
    seconds, megabytes = _read(site)
    yield Result(f"First read of {bench.transcript_megabytes:,.0f} MB of transcripts", seconds, 30 * scale, "s")
    yield Result("Its peak memory", megabytes, 300, "MB")
    site.run(contextui("config", "unset", "history.commits"))
    seconds, megabytes = _read(site)
    yield Result(f"First read of {bench.records:,} commits", seconds, 10 * scale, "s", f"{megabytes:.0f} MB")

    chat, numbers = max(bench.chats, key=lambda one: one.size), count()
    chat.at = time.time_ns() // 1000

    def commit() -> None:
        (site.repository / "timed.txt").write_text(str(next(numbers)))
        site.run(["git", "add", "timed.txt"])
        site.run(["git", "commit", "--message", "Count once more"])

    def turn() -> None:
        chat.prompt(f"Count once more, to {next(numbers)}.")

    def prompts(file: PastFile) -> int:
        return past_conversations.with_id_part(file, chat.id)[0].prompts

    turn()
    _read(site)
    timers = {
        "turn": lambda: _catch_up(site, turn, prompts),
        "commit": lambda: _catch_up(site, commit, past_commits.count),
    }
    for name, taken in bench.medians(timers).items():
        yield Result(f"Catching up after one more {name}", 1000 * taken, 50, "ms")


def _read(site: Site) -> tuple[float, float]:
    """Return the seconds and the peak megabytes of a process that reads all that is new."""
    started = time.perf_counter()
    environment = site.environment | {"CONTEXTUI_MODEL": "none"}
    with subprocess.Popen(
        contextui("index"), cwd=site.repository, env=environment, stdout=subprocess.DEVNULL
    ) as process:
        peak = 0.0
        while process.poll() is None:
            with suppress(IndexError, subprocess.CalledProcessError):  # It has just ended.
                peak = max(peak, resident_megabytes(process.pid))
            time.sleep(0.02)
    if process.returncode:
        raise ContextuiError("Reading history failed.")
    return time.perf_counter() - started, peak


def _catch_up(site: Site, change: Callable[[], None], size: Callable[[PastFile], int]) -> float:
    """Time the reading that any command does in passing, and check that it found the change."""
    space = Workspace.open(site.repository, home=site.home)
    with closing(space.store):
        with reading.opened(space) as file:
            before = size(file)
        change()
        (space := space.fresh()).preload()
        started = time.perf_counter()
        with reading.opened(space) as file:
            after = size(file)
        taken = time.perf_counter() - started
    if after != before + 1:
        raise ContextuiError("Catching up missed the change.")
    return taken
