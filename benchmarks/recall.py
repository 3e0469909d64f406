"""Whether the right note comes up at the right moment, and none otherwise: on saving, on planning and for a task."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import mean
from typing import NamedTuple

from benchmarks.bench import Bench, contextui
from benchmarks.results import Result
from contextui.actions import briefing, history, issues, notes
from contextui.core.workspace import Workspace
from contextui.recall.vector_index import index_all

_MOST_TOLD = 3


class Row(NamedTuple):
    moment: str
    label: str
    target: float
    is_least: bool
    """Whether the cases have notes that must be found. Otherwise the row counts those that name a wrong note."""


_ROWS = {
    "reversal": Row("save", "Saving a reversal: found", 0.85, is_least=True),
    "duplicate": Row("save", "Saving a duplicate: found", 0.85, is_least=True),
    "distinct": Row("save", "Saving a distinct note: wrong", 0.15, is_least=False),
    "retry": Row("plan", "Planning a dead end again: found", 0.70, is_least=True),
    "step": Row("plan", "Planning a harmless step: wrong", 0.10, is_least=False),
    "prompt": Row("task", "A task that a note concerns: found", 0.60, is_least=True),
    "unanswered": Row("task", "A task that no note concerns: wrong", 0.15, is_least=False),
}


def measure(bench: Bench) -> Iterator[Result]:
    folders = sorted(bench.tracker.with_name("recall").iterdir())
    for suffix, with_tracker in {"": False, ", with the tracker's issues": True}.items():
        spaces = {folder: filled_project(bench, folder, with_tracker=with_tracker) for folder in folders}
        with_model = _shares(spaces)
        for space in spaces.values():
            space.settings.set("search.model", "none")
        by_words = _shares(spaces)
        for case, row in _ROWS.items():
            detail = f"by words alone {by_words[case]:.3f}"
            yield Result(row.label + suffix, with_model[case], row.target, "", detail, is_least=row.is_least)


def filled_project(bench: Bench, folder: Path, *, with_tracker: bool = False) -> Workspace:
    """Return a new project that has the notes of a recall set, and their vectors."""
    site = bench.empty_site()
    if with_tracker:
        site.run(contextui("import", "beads", bench.tracker))
    site.run(contextui("save", "--from", folder / "notes.jsonl"))
    space = Workspace.open(site.repository, home=site.home)
    index_all(space)
    return space


def _shares(spaces: dict[Path, Workspace]) -> dict[str, float]:
    outcomes = defaultdict(list)
    for folder, space in spaces.items():
        keys = {note.id: note.key for note in notes.listing(space)[:]}
        for case in map(json.loads, (folder / "cases.jsonl").read_text(encoding="utf-8").splitlines()):
            if row := _ROWS.get(case["case"]):
                ids = dict.fromkeys(re.findall(r"\[(\w+)\]", _reply(space.fresh(), row.moment, case["text"])))
                told = [keys[one] for one in ids if one in keys]
                named = {*told[:_MOST_TOLD]} & {*case["expected"]} if row.is_least else {*told} - {*case["tolerated"]}
                outcomes[case["case"]].append(bool(named))
    return {case: mean(found) for case, found in outcomes.items()}


def _reply(space: Workspace, moment: str, text: str) -> str:
    if moment == "task":
        return briefing.compose(space, text).text.partition("Relevant to the task")[2].partition("\n#")[0]
    if moment == "save":
        notes.save(space, text, kind="decision")
    else:
        issues.create_issue(space, text)
    reply = " ".join(space.notices.take())
    history.undo(space)
    return reply
