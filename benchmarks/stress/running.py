"""One run, and its figures."""

import os
import re
import subprocess
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from statistics import median
from threading import Event

from benchmarks.app import Terminal, in_terminal
from benchmarks.bench import Site, contextui
from benchmarks.stress import checks
from benchmarks.stress.actions import KINDS, LOG, SEED_TAG, SEEDS, Attempt
from benchmarks.stress.writers import Writer
from contextui.core.workspace import Workspace
from contextui.errors import ContextuiError

_KEYS = "jjk12345"
_LAST_WORDS = "Written after the storm"


@dataclass
class Run:
    site: Site
    attempts: list[Attempt] = field(default_factory=list)
    screen: bytes = b""
    """All that the app drew while the writers ran."""
    complaints: str = ""
    killed_in_transaction: int = 0
    app_fault: str | None = None

    def faults(self) -> Iterator[str]:
        yield from (f"Failed: {one.kind} by {one.through}: {one.said}" for one in self.with_outcome("failed"))
        if not self.with_outcome("acknowledged"):
            yield "No write was acknowledged. Run for longer."
        if self.app_fault:
            yield self.app_fault
        if "Traceback" in (told := self.complaints + self.screen.decode(errors="replace")) or "met a fault" in told:
            yield f"A traceback was shown: {told[told.find('Traceback') :][:2000]}"
        with closing((space := self._space()).store):
            yield from checks.writes(space, self.attempts)
            yield from checks.claim_holders(space, self.attempts)
            yield from checks.files(space.store)

    def figures(self) -> dict[str, str]:
        done, killed = self.with_outcome("acknowledged"), self.with_outcome("killed")
        with closing((space := self._space()).store):
            present = checks.parts_present(space.store)
        landed = sum(bool(KINDS[one.kind].parts and present[one.marker]) for one in killed)
        figures = {"Acknowledged": f"{len(done):,} ({_tally(Counter(one.kind for one in done))})"}
        for through, name in (("command", "By command"), ("mcp", "By MCP")):
            if seconds := [one.seconds for one in done if one.through == through]:
                figures[name] = f"{len(seconds):,}; median {median(seconds):.2f} s, slowest {max(seconds):.1f} s"
        return figures | {
            "Killed before replying": f"{len(killed):,}, of which {landed} had committed",
            "Killed holding the write lock": f"{self.killed_in_transaction:,}",
            "Claims refused, naming the holder": f"{len(self.with_outcome('beaten')):,}",
            "Actions that the app drew": f"{len(set(re.findall(checks.MARKER[2:].encode(), self.screen))):,}",
        }

    def with_outcome(self, outcome: str) -> list[Attempt]:
        return [one for one in self.attempts if one.outcome == outcome]

    def _space(self) -> Workspace:
        return Workspace.open(self.site.repository, home=self.site.home, actor="checker")


def stress(
    folder: Path, *, seconds: float, writers: int, seed: int, until: Callable[[Run], bool] = lambda _: False
) -> Run:
    run, random, ending = Run(_prepared(folder)), Random(seed), Event()
    team = [Writer(run.site, f"writer-{n}", Random(random.random()), run.attempts, ending) for n in range(writers)]
    with in_terminal(run.site, contextui()) as app, ThreadPoolExecutor(writers) as pool:
        app.seconds_until(LOG.encode())
        deadline, tasks = time.monotonic() + seconds, [pool.submit(writer.run) for writer in team]
        try:
            while time.monotonic() < deadline and not until(run):
                app.seconds_until(b"", random.choice(_KEYS))
                run.screen += app.drain(0.5)
        finally:
            ending.set()
            for writer in team:
                writer.kill()
        for task in tasks:
            task.result()
        run.complaints = "".join(writer.complaints for writer in team)
        run.killed_in_transaction = sum(writer.killed_in_transaction for writer in team)
        run.app_fault = _app_fault(run, app)
    return run


def _prepared(folder: Path) -> Site:
    site = Site(folder / "project", folder / "store")
    subprocess.run(["git", "init", "--quiet", site.repository], check=True)
    site.run(contextui("config", "set", "backups.every", "1s"))
    site.run(contextui("issue", "create", LOG))
    for number in range(SEEDS):
        site.run(contextui("save", f"Seed {number}", "--tag", SEED_TAG))
    return site


def _app_fault(run: Run, app: Terminal) -> str | None:
    """It must draw a new record with no key pressed, and then quit as usual."""
    try:
        app.seconds_until(b"", "4g")
        run.screen += app.drain(0.5)
        run.site.run(contextui("save", _LAST_WORDS))
        app.seconds_until(_LAST_WORDS.encode())
        app.seconds_until(b"\x1b[?1049l", "q")  # It gives the screen back.
    except ContextuiError as error:
        return str(error)
    run.screen += app.drain(0.5)
    status = os.waitid(os.P_PID, app.pid, os.WEXITED | os.WNOWAIT)
    return f"The app exited with {status.si_status}." if status and status.si_status else None


def _tally(counts: Counter[str]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in counts.most_common())
