"""Sync through a git remote on this disk: ten changes at two lengths of the journal, and a first pull."""

import time
from collections.abc import Callable, Iterator
from itertools import count

from benchmarks.bench import Bench, Site, contextui
from benchmarks.results import Result
from contextui.core import notes
from contextui.core.workspace import Workspace
from contextui.sync import engine, remotes

_SHORT = 1_000
_CHANGES = 10


def measure(bench: Bench) -> Iterator[Result]:
    (short, _), (long, first_pull) = (_pair(bench, length) for length in (_SHORT, bench.records))
    seconds = bench.medians({"short": short, "long": long})
    name = f"Sync of {_CHANGES} changes at {bench.records:,} operations, over that at {_SHORT:,}"
    yield Result.ratio(name, seconds["long"], seconds["short"], 1.5)
    yield Result(f"First pull of {bench.records:,} operations", first_pull, bench.budget(5, 50), "s")


def _pair(bench: Bench, length: int) -> tuple[Callable[[], float], float]:
    """Two clones that share so many operations. Returns a timer of a push and its pull, and the first pull's time."""
    sites = bench.empty_site(), bench.empty_site()
    # Their first commits may differ in time, and sync refuses a repository that has none of the other's commits.
    sites[1].run(["git", "fetch", sites[0].repository, "main"])
    sites[1].run(["git", "reset", "--hard", "FETCH_HEAD"])
    host = sites[0].repository.with_name("host.git")
    sites[0].run(["git", "init", "--bare", host])
    writer, reader = (_with_remote(site, f"git+{host}") for site in sites)
    with writer.store.transaction():
        for row in bench.corpus.notes(length):
            notes.write_drafts(writer, [notes.draft(writer, row)])
    sites[0].run(contextui("push"))
    first_pull = sites[1].seconds(contextui("pull"))
    numbers = count()

    def timer() -> float:
        for _ in range(_CHANGES):
            notes.save(writer, f"Change {next(numbers)}")
        started = time.perf_counter()
        for space in (writer, reader):
            engine.sync(space, remotes.find(space)[0])
        return time.perf_counter() - started

    return timer, first_pull


def _with_remote(site: Site, url: str) -> Workspace:
    space = Workspace.open(site.repository, home=site.home)
    remotes.add(space, "origin", url)
    return space
