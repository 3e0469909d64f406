"""`why` and the git hooks, with 1,000 notes that cite files in a repository of 5,000 commits."""

import subprocess
import time
from collections.abc import Iterator
from contextlib import closing
from random import Random

from benchmarks.bench import Bench, Site, contextui
from benchmarks.results import Result
from contextui.core import notes
from contextui.core.workspace import Workspace
from contextui.git.location import Location

COMMITS, NOTES, FILES, LINES = 5_000, 1_000, 100, 300
_BUSIEST = "src/module_0.py"
"""A tenth of the commits change it."""


def measure(bench: Bench) -> Iterator[Result]:
    site = bench.empty_site()
    _grow_history(site)
    _save_notes(site)
    commit = ["git", "commit", "--allow-empty", "--message", "More"]

    def after_a_commit() -> float:
        site.run(commit)
        return site.seconds(contextui("why", _BUSIEST))

    timings = bench.medians(
        {
            "`why FILE:LINE`": lambda: site.seconds(contextui("why", "src/module_7.py:120")),
            "`why FILE`, changed by 500 commits": lambda: site.seconds(contextui("why", _BUSIEST)),
            "The same, first after a commit": after_a_commit,
        }
    )
    yield from (Result(name, seconds, 1, "s") for name, seconds in timings.items())

    plain = bench.medians({"commit": lambda: site.seconds(commit)})["commit"]
    site.run(contextui("init", "--git-hooks", "--yes", "--no-facts"))

    def hooked() -> float:
        seconds = site.seconds(commit)
        time.sleep(1)  # For the hook's work in the background.
        return seconds

    added = bench.medians({"commit": hooked}, 5)["commit"] - plain
    yield Result("What the git hooks add to a commit", added * 1000, 30, "ms")


def _file(random: Random) -> int:
    return 0 if random.random() < 0.1 else random.randrange(1, FILES)


def _grow_history(site: Site) -> None:
    random, start = Random(1), int(time.time()) - 600 * COMMITS
    files = [[f"value_{file}_{line} = 0\n" for line in range(LINES)] for file in range(FILES)]
    stream = []
    for number in range(COMMITS):
        file, line = _file(random), random.randrange(LINES)
        files[file][line] = f"value_{file}_{line} = {number}\n"
        stream.append(f"commit refs/heads/main\ncommitter A <a@example.com> {start + 600 * number} +0000\n")
        stream.append(f"data <<END\nChange {number}\nEND\n")
        for changed in [file] if number else range(FILES):
            stream.append(f"M 644 inline src/module_{changed}.py\ndata <<END\n{''.join(files[changed])}END\n")
    subprocess.run(
        ["git", "fast-import", "--quiet", "--force"], cwd=site.repository, input="".join(stream).encode(), check=True
    )
    site.run(["git", "reset", "--hard"])


def _save_notes(site: Site) -> None:
    """Each at a commit of its own, a minute before the next."""
    random, moment = Random(2), [0]
    history = site.run(["git", "log", "--reverse", "--format=%H %ct"]).splitlines()
    space = Workspace.open(site.repository, home=site.home, actor="developer", clock=lambda: moment[0])
    here: Location = space.location
    with closing(space.store):
        for number, entry in enumerate(history[:: COMMITS // NOTES]):
            commit, seconds = entry.split()
            moment[0] = (int(seconds) + 540) * 1_000_000
            space.location = here._replace(commit=commit)
            first = random.randrange(1, LINES - 10)
            cited = f"src/module_{_file(random)}.py:{first}-{first + 9}"
            notes.save(space, f"Decision {number}", kind="decision", files=[cited])
