"""Time travel, in a project whose records were saved in the middle of 5,000 commits."""

import subprocess
import time
from collections.abc import Iterator
from contextlib import closing

from benchmarks.bench import Bench, Site, contextui
from benchmarks.results import Result
from contextui.actions.timeline import Timeline
from contextui.core.workspace import Workspace
from contextui.errors import ContextuiError

_COMMITS, _PAGE = 5_000, 120


def measure(bench: Bench) -> Iterator[Result]:
    site = bench.empty_site()
    _commit(site, _COMMITS // 2)
    site.run(contextui("import", "beads", bench.issue_file(bench.records // 2)))
    site.run(contextui("save", "--from", bench.note_file(bench.records // 2), "--json"))
    _commit(site, _COMMITS // 2)
    site.run(contextui("tag", "--filter", "kind:decision", "--add", "later"))
    site.run(contextui("conversation", "list"))  # This fills the index of commits too.
    brief = contextui("brief", "--at", f"HEAD~{_COMMITS // 2}")
    if "Left out" not in site.run(brief):
        raise ContextuiError("The briefing of the past is not of the filled store.")
    seconds = bench.medians(
        {
            "`brief --at`": lambda: site.seconds(brief),
            "`brief TASK --at`": lambda: site.seconds([*brief, "retry the failed sync"]),
            "Timeline, first page": lambda: _first_page(site),
        }
    )
    budgets = (bench.budget(1, 5), bench.budget(3, 30), bench.budget(0.1, 0.5))
    for (name, taken), budget in zip(seconds.items(), budgets, strict=True):
        yield Result(name, taken, budget, "s")


def _commit(site: Site, count: int) -> None:
    entry = f"commit refs/heads/main\ncommitter a <a@example.com> {time.time():.0f} +0000\ndata 5\nMore\n"
    stream = f"{entry}from refs/heads/main^0\n{entry * (count - 1)}"
    subprocess.run(["git", "fast-import", "--quiet"], cwd=site.repository, input=stream.encode(), check=True)


def _first_page(site: Site) -> float:
    space = Workspace.open(site.repository, home=site.home)
    with closing(space.store):
        started = time.perf_counter()
        listed = Timeline(space)
        listed.load(listed.sources()[:_PAGE])
        return time.perf_counter() - started
