"""Everyday commands as whole processes, over the cost of starting Python with the two libraries they need."""

import json
from collections.abc import Iterator
from itertools import count

from benchmarks.bench import Bench, contextui, python
from benchmarks.results import Result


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
        }
    )
    floor = seconds.pop("floor")
    for command, taken in seconds.items():
        yield Result.ratio(f"`{command}`", taken, floor, bench.budget(2, 2.2))
