"""Drift: its flags against the syntax trees of this project's own code, and its cost with a thousand citations."""

import ast
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

from benchmarks import mutations
from benchmarks.bench import Bench, Site, contextui, python
from benchmarks.corpus import write_lines
from benchmarks.mutations import Function
from benchmarks.results import Result
from contextui.actions import briefing
from contextui.core import drift, notes
from contextui.core.workspace import Workspace

_PROJECT = Path(__file__).parents[1]
_NOTES, _COMMITS = 1000, 5000
_COMMITS_BACK = 40
_FORMATS = (("80", "single"), ("160", "double"))
"""The line lengths and quote styles that the code is reformatted with."""
_WHOLE = ("lines", "symbol")

Name = tuple[str, str]
"""A function's path and qualified name."""


def measure(bench: Bench) -> Iterator[Result]:
    yield from accuracy(bench)
    yield from history(bench)
    yield from speed(bench)


def accuracy(bench: Bench) -> Iterator[Result]:
    """Cite every function, then reformat the code, and then change one thing in every function."""
    site = _clone(bench, "edited", "HEAD")
    functions = _functions(site.repository)
    cited = _cite(site, functions, (*_WHOLE, "one line"))
    for length, quotes in _FORMATS:
        style = ["--config", f"format.quote-style='{quotes}'", "--config", "format.skip-magic-trailing-comma=true"]
        site.run([sys.executable, "-m", "ruff", "format", "--isolated", "--line-length", length, *style, "contextui"])
        flagged = _flagged(site)
        for way, uids in cited.items():
            count = sum(uid in flagged for uid in uids.values())
            label = f"Drift, flagged by reformatting to {length} columns and {quotes} quotes: cited by {way}"
            yield Result(label, 100 * count / len(uids), 2, "%", f"{count:,} of {len(uids):,}")
        site.run(["git", "checkout", "--quiet", "."])
    for kind in mutations.KINDS:
        changed: list[Name] = []
        for path in sorted({path for path, _ in functions}):
            file = site.repository / path
            mutated, names = mutations.mutate(file.read_bytes(), kind)
            file.write_bytes(mutated)
            changed += [(path, name) for name in names]
        flagged = _flagged(site)
        for way in _WHOLE:
            count = sum(cited[way][name] not in flagged for name in changed)
            label = f"Drift, changes of {kind} missed: cited by {way}"
            yield Result(label, 100 * count / len(changed), 2, "%", f"{count:,} of {len(changed):,}")
        site.run(["git", "checkout", "--quiet", "."])


def history(bench: Bench) -> Iterator[Result]:
    """Cite every function of an earlier commit by its symbol, and judge the flags at HEAD by its syntax tree."""
    site = _clone(bench, "replayed", f"HEAD~{_COMMITS_BACK}")
    then = _functions(site.repository)
    cited = _cite(site, then, ["symbol"])["symbol"]
    site.run(["git", "checkout", "--quiet", "-"])
    now, flagged = _functions(site.repository), _flagged(site)
    surviving = {mutations.meaning(function) for function in now.values()}
    same = [name for name in then if name in now and mutations.meaning(now[name]) == mutations.meaning(then[name])]
    changed = [name for name in then if mutations.meaning(then[name]) not in surviving]
    false, missed = sum(cited[name] in flagged for name in same), sum(cited[name] not in flagged for name in changed)
    scale = f"over {_COMMITS_BACK} commits"
    yield Result(f"Drift, false flags {scale}", 100 * false / len(same), 2, "%", f"{false:,} of {len(same):,}")
    yield Result(
        f"Drift, missed {scale}", 100 * missed / max(len(changed), 1), 2, "%", f"{missed:,} of {len(changed):,}"
    )


def _clone(bench: Bench, name: str, revision: str) -> Site:
    site = Site(bench.scratch / name, bench.scratch / f"{name}-store")
    subprocess.run(["git", "clone", "--quiet", _PROJECT, site.repository], check=True)
    site.run(["git", "checkout", "--quiet", "--detach", revision])
    return site


def _functions(root: Path) -> dict[Name, Function]:
    return {
        (file.relative_to(root).as_posix(), name): function
        for file in sorted(root.glob("contextui/**/*.py"))
        for name, function in mutations.functions(ast.parse(file.read_bytes())).items()
    }


def _cite(site: Site, functions: dict[Name, Function], ways: Sequence[str]) -> dict[str, dict[Name, str]]:
    """Save a note for each function and each way of citing it, and return the notes' uids."""
    places = {}
    for (path, name), function in functions.items():
        first = min(node.lineno for node in (function, *function.decorator_list))
        # The last statement's middle line is often only a part of it.
        middle = (function.body[-1].lineno + (function.end_lineno or 0)) // 2
        targets = {"lines": f":{first}-{function.end_lineno}", "symbol": f"::{name}", "one line": f":{middle}"}
        places |= {(way, (path, name)): path + targets[way] for way in ways}
    space = Workspace.open(site.repository, home=site.home)
    with closing(space.store):
        drafts = [notes.draft(space, {"body": str(n), "files": [place]}) for n, place in enumerate(places.values())]
        uids = dict(zip(places, notes.write_drafts(space, drafts), strict=True))
    return {way: {name: uids[way, name][0] for name in functions} for way in ways}


def _flagged(site: Site) -> set[str]:
    space = Workspace.open(site.repository, home=site.home)
    with closing(space.store):
        return drift.drifted(space)


def speed(bench: Bench) -> Iterator[Result]:
    """Each note cites a file of its own. A tenth have changed since, and one in fifty is renamed or deleted."""
    site = bench.empty_site()
    _grow_history(site)
    texts = enumerate(bench.corpus.notes(_NOTES))
    citing = ({**note, "kind": "fact", "files": [f"{_path(n)}:10-20"]} for n, note in texts)
    site.run(contextui("import", "beads", bench.issue_file(bench.records // 2)))
    site.run(contextui("save", "--from", bench.note_file(max(bench.records // 2, _NOTES + 1))))
    site.run(contextui("save", "--from", write_lines(bench.scratch / "citing.jsonl", citing)))
    for n in range(0, _NOTES, 10):
        file = site.repository / _path(n)
        file.write_text(file.read_text().replace("_15 =", "_15 = -"))
    for n in range(1, _NOTES, 100):
        (site.repository / _path(n)).rename(site.repository / f"moved_{n}.py")
        (site.repository / _path(n + 1)).unlink()
    site.run(["git", "add", "--all"])
    site.run(["git", "commit", "--message", "Change, move and delete"])
    first = site.seconds(contextui("brief"))
    commands = {"floor": python("import peewee, click"), "brief": contextui("brief"), "list": contextui("list")}
    seconds = bench.medians({name: lambda one=one: site.seconds(one) for name, one in commands.items()})  # type: ignore[misc]
    among = f"{_NOTES:,} cited files"
    yield Result.ratio(f"`brief`, {among}", seconds["brief"], seconds["floor"], bench.budget(3, 3.5))
    yield Result.ratio(f"`list`, {among}", seconds["list"], seconds["floor"], bench.budget(2, 2.2))
    space = Workspace.open(site.repository, home=site.home)

    def warm() -> float:
        started = time.perf_counter()
        briefing.brief(Workspace(space.store, space.directory, actor=space.actor, last_location=space.location))
        return time.perf_counter() - started

    def after_a_commit() -> float:
        site.run(["git", "commit", "--allow-empty", "--message", "Again"])
        return site.seconds(contextui("brief"))

    with closing(space.store):
        taken = bench.medians({"warm": warm})["warm"]
        yield Result(
            f"Warm briefing, {among}", taken * 1000, bench.budget(30, 60), "ms", f"{len(drift.drifted(space))} drifted"
        )
    later = bench.medians({"brief": after_a_commit, "floor": lambda: site.seconds(commands["floor"])})
    yield Result.ratio(f"`brief` after a commit, {among}", later["brief"], later["floor"], bench.budget(3, 3.5))
    yield Result(f"First `brief`, {among}", first, 2, "s")

    def save(text: str) -> float:
        return site.seconds(contextui("save", text.format(time.time_ns())))

    saves = bench.medians({"plain": lambda: save("Uses value {}"), "naming": lambda: save("Uses `VALUE_{}`")})
    yield Result.ratio("`save` that names an identifier, against a plain one", saves["naming"], saves["plain"], 1.25)


def _path(number: int) -> str:
    return f"src/part_{number % 40}/module_{number}.py"


def _grow_history(site: Site) -> None:
    stream = []
    for number in range(_COMMITS):
        n = number % _NOTES
        text = "".join(f"VALUE_{n}_{line} = {line}\n" for line in range(100)) + f"REVISION = {number}\n"
        stream += [
            f"commit refs/heads/main\ncommitter developer <developer@example.com> {1_700_000_000 + number} +0000"
        ]
        stream += ["data 5\nEdit", *["from refs/heads/main^0"] * (number == 0)]
        stream += [f"M 644 inline {_path(n)}\ndata {len(text)}\n{text}"]
    subprocess.run(["git", "fast-import", "--quiet"], cwd=site.repository, input="\n".join(stream).encode(), check=True)
    site.run(["git", "reset", "--hard", "--quiet"])
