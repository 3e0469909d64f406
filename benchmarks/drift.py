"""Drift: its flags against the syntax trees of this project's own history, and its cost with a thousand citations."""

import ast
import subprocess
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from functools import cache
from pathlib import Path

from benchmarks.bench import Bench, Site, contextui, python
from benchmarks.corpus import write_lines
from benchmarks.results import Result
from contextui.actions import briefing
from contextui.core import drift, loading, notes
from contextui.core.workspace import Workspace
from contextui.model.items import Note

_PROJECT = Path(__file__).parents[1]
_CITED_AGAIN_EVERY = 10
_NOTES, _COMMITS = 1000, 5000

Function = tuple[str, str]
"""A path and a qualified name."""


def measure(bench: Bench) -> Iterator[Result]:
    yield from replay(bench)
    yield from speed(bench)


def replay(bench: Bench) -> Iterator[Result]:
    """Replay the history, and judge every note at every commit. Now and then, each uncited function gets a note."""
    site = Site(bench.scratch / "replayed", bench.scratch / "replayed-store")
    subprocess.run(["git", "clone", "--quiet", _PROJECT, site.repository], check=True)
    commits = site.run(["git", "rev-list", "--reverse", "--first-parent", "HEAD"]).split()
    cited: dict[str, tuple[Function, str]] = {}
    counts: Counter[str] = Counter()
    ever: dict[str, set[str]] = {}
    for number, commit in enumerate(commits):
        site.run(["git", "checkout", "--quiet", "--detach", commit])
        moves = site.run(["git", "diff-tree", "-r", "-M", "--diff-filter=R", "--name-status", "--no-commit-id", commit])
        renamed = {old: new for _, old, new in (line.split("\t") for line in moves.splitlines())}
        cited = {uid: ((renamed.get(path, path), name), text) for uid, ((path, name), text) in cited.items()}
        present = _functions(site.repository)
        space = Workspace.open(site.repository, home=site.home)
        with closing(space.store):
            flagged = drift.drifted(space)
            for uid, (function, text) in cited.items():
                outcome = _outcome(space, uid, function, text, present.get(function, ("", ""))[1], uid in flagged)
                counts[outcome] += 1
                ever.setdefault(outcome, set()).add(uid)
            if number % _CITED_AGAIN_EVERY == 0:
                known = set(cited.values())
                new = [(function, *found) for function, found in present.items() if (function, found[1]) not in known]
                values = ({"body": f"{len(cited) + n}", "files": [place]} for n, (_, place, _) in enumerate(new))
                written = notes.write_drafts(space, [notes.draft(space, one) for one in values])
                cited |= {uid: (one[0], one[2]) for (uid, _), one in zip(written, new, strict=True)}

    def told(outcome: str) -> str:
        return f"{counts[outcome]:,} {outcome} ({len(ever.get(outcome, ())):,} notes)"

    scale = f"{len(cited):,} notes over {len(commits)} commits"
    yield Result(f"Drift, false flags: {scale}", counts["false"], 0, "verdicts", told("rightly quiet"))
    detail = f"{told('rightly flagged')}; {told('with its lines intact')}"
    yield Result(f"Drift, missed changes: {scale}", counts["missed"], 0, "verdicts", detail)


def _outcome(space: Workspace, note: str, function: Function, then: str, now: str, is_flagged: bool) -> str:
    """Judge a note's flag against its function's source, `then` and `now`.

    A function that has gained a decorator or a last line, or moved to another class, still has the cited lines. So does
    one that moved to another file, provided that the note's citation has followed it there.
    """
    if then == now:
        return "false" if is_flagged else "rightly quiet"
    if is_flagged:
        return "rightly flagged"

    def has_lines(path: str) -> bool:
        file = space.root / path
        return file.is_file() and f"\n{then}\n" in f"\n{file.read_text()}"

    if has_lines(function[0]) or has_lines(loading.load(space, Note, note).files[0].partition(":")[0]):
        return "with its lines intact"
    return "missed"


def _functions(root: Path) -> dict[Function, tuple[str, str]]:
    """Return each function's citation and source."""
    return {
        (path, name): (f"{path}:{first}-{last}", text)
        for file in sorted(root.glob("contextui/**/*.py"))
        for path in [file.relative_to(root).as_posix()]
        for name, first, last, text in _defined(file.read_text())
    }


@cache
def _defined(source: str) -> list[tuple[str, int, int, str]]:
    lines, tree = source.split("\n"), ast.parse(source)
    scopes = [("", tree.body), *((f"{node.name}.", node.body) for node in tree.body if isinstance(node, ast.ClassDef))]
    return [
        (prefix + node.name, first, node.end_lineno, "\n".join(lines[first - 1 : node.end_lineno]))
        for prefix, body in scopes
        for node in body
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.end_lineno
        for first in [min(one.lineno for one in (node, *node.decorator_list))]
    ]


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
