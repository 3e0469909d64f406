"""The MCP server over real standard streams: how soon it is ready, its warm calls, and its memory."""

import json
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count, cycle
from statistics import median
from typing import Any

from benchmarks.bench import Bench, Site, contextui, python, resident_megabytes
from benchmarks.results import Result
from contextui.errors import ContextuiError

_HANDSHAKE = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}
_WARMING_CALLS = 5
_CALLS_A_RUN = 4
_INDEXING_SECONDS = 4
_SMALLEST_BUDGET_RECORDS = 2000


class _Client:
    """Plain JSON-RPC, so that the time is the server's and not the SDK client's."""

    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        assert process.stdin and process.stdout
        self.pid, self._requests, self._replies = process.pid, process.stdin, process.stdout
        self._numbers = count()

    def send(self, method: str, **message: Any) -> None:
        self._requests.write(json.dumps({"jsonrpc": "2.0", "method": method, **message}).encode() + b"\n")
        self._requests.flush()

    def seconds(self, method: str, **params: Any) -> float:
        started = time.perf_counter()
        self.send(method, params=params, id=next(self._numbers))
        line = self._replies.readline()
        taken = time.perf_counter() - started
        if (reply := json.loads(line or "{}")).get("result", {"isError": True}).get("isError"):
            raise ContextuiError(f"The server failed at {method}: {reply}")
        return taken


def measure(bench: Bench) -> Iterator[Result]:
    site = bench.indexed_site
    floor = python("import peewee, click")
    seconds = bench.medians({"floor": lambda: site.seconds(floor), "ready": lambda: _seconds_to_ready(site)})
    yield Result.ratio("MCP server, spawn to `tools/list`", seconds["ready"], seconds["floor"], 2.5)
    rows = list(bench.corpus.notes(200))
    bodies = (f"{row['body'][:1000]}\n\nSeen again, time {number}." for number, row in enumerate(cycle(rows)))
    queries = (" ".join(row["body"].split()[:5]) for row in cycle(rows))
    site.run(contextui("search", "warm"))  # Caches the runtime's bytecode, whose compiling would count as memory.
    with _serving(site) as client:

        def milliseconds(tool: str, arguments: Iterator[dict[str, Any]]) -> float:
            calls = range(_WARMING_CALLS + _CALLS_A_RUN * bench.runs)
            timings = [client.seconds("tools/call", name=tool, arguments=next(arguments)) for _ in calls]
            return 1000 * median(timings[_WARMING_CALLS:])

        searches = ({"query": query} for query in queries)
        budget = 10 if bench.records <= _SMALLEST_BUDGET_RECORDS else bench.budget(16, 120)
        yield Result("MCP `search`", milliseconds("search", searches), budget, "ms")
        yield Result("MCP `brief`", milliseconds("brief", cycle([{}])), bench.budget(30, 60), "ms")
        saves = ({"body": body, "kind": "decision", "tags": ["timed"]} for body in bodies)
        yield Result("MCP `save`, with hints", milliseconds("save", saves), bench.budget(25, 40), "ms")
        megabytes = resident_megabytes(client.pid)
        site.run(contextui("config", "set", "hints", "false"))
        time.sleep(_INDEXING_SECONDS)
        yield Result("MCP `save`, without hints", milliseconds("save", saves), 8, "ms")
        site.run(contextui("config", "unset", "hints"))
        yield Result("MCP server's resident memory, model loaded", megabytes, bench.budget(220, 400), "MB")


@contextmanager
def _serving(site: Site) -> Iterator[_Client]:
    """A server that has listed its tools."""
    with subprocess.Popen(
        contextui("mcp"), cwd=site.repository, env=site.environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        client = _Client(process)
        client.seconds("initialize", **_HANDSHAKE)
        client.send("notifications/initialized")
        client.seconds("tools/list")
        yield client


def _seconds_to_ready(site: Site) -> float:
    started = time.perf_counter()
    with _serving(site):
        return time.perf_counter() - started
