"""Everyday commands as whole processes, over the cost of starting Python with the two libraries they need."""

import json
import subprocess
import time
from collections.abc import Iterator
from itertools import count

from benchmarks.bench import Bench, Site, contextui, python
from benchmarks.results import Result
from contextui.errors import ContextuiError


def measure(bench: Bench) -> Iterator[Result]:
    site = bench.site
    (newest,) = json.loads(site.run(contextui("list", "--json", "--limit", "1")))["items"]
    bodies = (f"{newest['body']}\n\nSeen again, time {number}." for number in count(1))
    seconds = bench.medians(
        {
            "floor": lambda: site.seconds(python("import peewee, click")),
            "save": lambda: site.seconds(contextui("save", "--tag", "timed", "--", next(bodies))),
            "list": lambda: site.seconds(contextui("list")),
            "show": lambda: site.seconds(contextui("show", newest["id"])),
            "issue ready": lambda: site.seconds(contextui("issue", "ready")),
            "brief": lambda: site.seconds(contextui("brief")),
            "hook session-start": lambda: _session_start(site),
        }
    )
    floor = seconds.pop("floor")
    for command, taken in seconds.items():
        budget = bench.budget(3, 3.5) if command in ("brief", "hook session-start") else bench.budget(2, 2.2)
        yield Result.ratio(f"`{command}`", taken, floor, budget)


def _session_start(site: Site) -> float:
    """A hook exits with 0 whatever happens, so only its output shows that the briefing was timed."""
    sent = json.dumps({"session_id": "timed", "cwd": str(site.repository), "source": "startup"}).encode()
    started = time.perf_counter()
    done = subprocess.run(contextui("hook", "session-start"), input=sent, env=site.environment, capture_output=True)
    taken = time.perf_counter() - started
    if done.stderr or b"additionalContext" not in done.stdout:
        raise ContextuiError(f"The hook printed no briefing:\n{done.stderr.decode(errors='replace')}")
    return taken
