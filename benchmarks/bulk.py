"""Filling an empty store in one command, as a whole process."""

import shutil
from collections.abc import Iterator

from benchmarks.bench import SMALL_STORE, Bench, Command, contextui
from benchmarks.results import Result

_MOST_RUNS = 3


def measure(bench: Bench) -> Iterator[Result]:
    issues, notes = bench.issue_file(bench.records), bench.note_file(bench.records)
    seconds = bench.medians(
        {
            "import beads": lambda: _into_empty_store(bench, contextui("import", "beads", issues)),
            "save --from": lambda: _into_empty_store(bench, contextui("save", "--from", notes)),
        },
        runs=min(bench.runs, _MOST_RUNS),
    )
    budget = 5 * max(bench.records / SMALL_STORE, 1)
    for command, taken in seconds.items():
        yield Result(f"`{command}`", taken, budget, "s", f"{bench.records / taken:,.0f} records a second")


def _into_empty_store(bench: Bench, command: Command) -> float:
    site = bench.empty_site()
    seconds = site.seconds(command)
    shutil.rmtree(site.home)
    return seconds
