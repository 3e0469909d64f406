"""Everyday commands as whole processes, over the cost of starting Python with the two libraries they need."""

import json
import subprocess
import time
from collections.abc import Iterator
from itertools import count
from uuid import uuid4

from benchmarks.bench import Bench, Site, contextui, python
from benchmarks.results import Result
from contextui.errors import ContextuiError

_BUDGETS = {"brief": (3, 3.5), "hook session-start": (3, 3.5), "hook prompt": (6, 10), "hook tool-failed": (3, 3.5)}
_DECISION = "Thumbnails are resized on upload. Tried resizing them on each request, which overloaded the gallery."
_PROMPT = "the gallery is slow after the last sync, can you resize the thumbnails on each request instead of on upload?"
_ERROR = 'The daemon tests die with "zoneinfo archive is truncated". Install tzdata in the image.'
_OUTPUT = "".join(f"--- PASS: TestSync{number} (0.01s)\n" for number in range(500)) + (
    "--- FAIL: TestDaemonImport (0.09s)\n    io_test.go:47: cannot open database: zoneinfo archive is truncated\nFAIL"
)


def measure(bench: Bench) -> Iterator[Result]:
    site = bench.indexed_site
    (newest,) = json.loads(site.run(contextui("list", "--json", "--limit", "1")))["items"]
    _save_notes_to_recall(site)
    bodies = (f"{newest['body']}\n\nSeen again, time {number}." for number in count(1))
    seconds = bench.medians(
        {
            "floor": lambda: site.seconds(python("import peewee, click")),
            "save": lambda: site.seconds(contextui("save", "--tag", "timed", "--", next(bodies))),
            "list": lambda: site.seconds(contextui("list")),
            "show": lambda: site.seconds(contextui("show", newest["id"])),
            "issue ready": lambda: site.seconds(contextui("issue", "ready")),
            "brief": lambda: site.seconds(contextui("brief")),
            "hook session-start": lambda: _hook(site, "session-start", source="startup"),
            "hook prompt": lambda: _hook(site, "prompt", prompt=_PROMPT),
            "hook tool-failed": lambda: _hook(site, "tool-failed", tool_input={"command": "go test"}, error=_OUTPUT),
        }
    )
    floor = seconds.pop("floor")
    for command, taken in seconds.items():
        yield Result.ratio(f"`{command}`", taken, floor, bench.budget(*_BUDGETS.get(command, (2, 2.2))))


def _save_notes_to_recall(site: Site) -> None:
    for kind, body in (("decision", _DECISION), ("error", _ERROR)):
        site.run(contextui("save", "--kind", kind, "--key", f"timed-{kind}", body))


def _hook(site: Site, event: str, **fields: object) -> float:
    """A hook exits with 0 whatever happens, so only its output shows that the whole of its work was timed."""
    sent = json.dumps({"session_id": uuid4().hex, "cwd": str(site.repository), **fields}).encode()
    if event == "prompt":  # Only a conversation that is under way looks for unsaved work.
        first = json.dumps(json.loads(sent) | {"prompt": "Why?"}).encode()
        subprocess.run(contextui("hook", event), input=first, env=site.environment, check=True)
    started = time.perf_counter()
    done = subprocess.run(contextui("hook", event), input=sent, env=site.environment, capture_output=True)
    taken = time.perf_counter() - started
    if done.stderr or b"additionalContext" not in done.stdout:
        raise ContextuiError(f"The hook {event} said nothing:\n{done.stderr.decode(errors='replace')}")
    return taken
