"""Search by meaning as a whole process, which has to load the model."""

from collections.abc import Iterator
from itertools import cycle

from benchmarks.bench import Bench, contextui, python
from benchmarks.results import Result


def measure(bench: Bench) -> Iterator[Result]:
    site = bench.indexed_site
    queries = (" ".join(row["body"].split()[:5]) for row in cycle(bench.corpus.notes(200)))
    seconds = bench.medians(
        {
            "floor": lambda: site.seconds(python("import peewee, click")),
            "search": lambda: site.seconds(contextui("search", "--", next(queries))),
        }
    )
    yield Result.ratio("`search` by meaning", seconds["search"], seconds["floor"], bench.budget(7, 10))
