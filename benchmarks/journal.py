"""The same records after a short history and after a long one. What a person waits for must not tell them apart."""

import shlex
from collections.abc import Iterator
from functools import partial

from benchmarks.bench import Bench, Site, contextui
from benchmarks.results import Result
from contextui.core import notes
from contextui.core.workspace import Workspace

SET_UP = (
    "save 'Retry five times' --key retry --kind decision",
    "thread open 'Rate limits?'",
    "thread open 'Duplicates' --watch",
    "issue create Refunds",
    "plan create Payments",
    "checkpoint create start --kind decision",
)
ROUND = (
    "save 'Tokens last an hour' --key tokens",
    "undo",
    "redo",
    "edit retry --append More",
    "delete tokens",
    "issue next",
    "release Refunds",
    "list",
    "show retry",
    "search retry --mode words",
    "thread list",
    "issue ready",
    "plan list",
    "brief",
    "status",
    "log",
    "history retry",
    "checkpoint create again --kind decision",
    "checkpoint restore start",
    "resume",
)
"""Commands that can be run in this order any number of times."""
_SHORT = 1_000
_KEYS = 500


def lengthen(spaces: list[Workspace], operations: int, keys: int) -> None:
    """These callers take turns at saving to the same keys, an operation each time."""
    for space in spaces:
        space.preload()
    with spaces[0].store.transaction():
        for number in range(operations):
            notes.save(spaces[number % len(spaces)], f"Seen at {spaces[0].store.new_uid()}", key=f"k{number % keys}")


def measure(bench: Bench) -> Iterator[Result]:
    sites = {"short": _site(bench, _SHORT), "long": _site(bench, bench.records)}
    seconds = bench.medians(
        {
            f"{name} {line}": partial(site.seconds, contextui(*shlex.split(line)))
            for line in ROUND
            for name, site in sites.items()
        }
    )
    worst = max(ROUND, key=lambda line: seconds[f"long {line}"] / seconds[f"short {line}"])
    name = f"The worst of {len(ROUND)} commands (`{worst}`) at {bench.records:,} operations, over {_SHORT:,}"
    yield Result.ratio(name, seconds[f"long {worst}"], seconds[f"short {worst}"], 1.2)


def _site(bench: Bench, operations: int) -> Site:
    site = bench.empty_site()
    for line in SET_UP:
        site.run(contextui(*shlex.split(line)))
    own = Workspace.open(site.repository, home=site.home)
    lengthen([own, Workspace(own.store, site.repository, actor="agent")], operations, _KEYS)
    own.store.close()
    return site
