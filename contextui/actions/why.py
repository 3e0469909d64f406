"""Explains code by its related records, and lists a note's causes and dependents. Most of these count as reads."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from contextui.actions.arguments import FilePath, Page, Ref, as_reference, page
from contextui.core import usage
from contextui.core.workspace import Workspace
from contextui.model.items import Note
from contextui.model.past import EditOrigin
from contextui.model.records import StoredNote
from contextui.recall import causes
from contextui.recall.causes import Graph, Inference, Link, Step, find_note, graph
from contextui.recall.why import Author, Entry, Why, citation_counts, explain, grouped
from contextui.store import records

__all__ = ["Author", "Entry", "Graph", "Link", "Step", "Why", "citation_counts", "find_note", "graph", "grouped"]


class Steps(Page[Step]):
    """A page of the causes or dependents of `note`."""

    def __init__(self, note: Note, items: list[Step], total: int) -> None:
        super().__init__(items, total)
        self.note = note


class Edge(NamedTuple):
    """A link from a cause to its effect, by their ids."""

    cause: str
    effect: str
    inferred: bool


def why(
    space: Workspace, place: FilePath, *, limit: int | None = None, offset: int = 0, count_read: bool = True
) -> tuple[Why, int]:
    """Explain `PATH`, `PATH:LINE` or `PATH:FIRST-LAST`.

    Return the explanation with one page of its entries, and the total number of entries.

    The entries on the page count as read, unless `count_read` is false.
    """
    found = explain(space, os.fspath(place))
    shown = page(found.entries, limit, offset)
    if count_read:
        usage.record_read(space, (entry.item.uid for entry in shown))
    return replace(found, entries=shown), len(found.entries)


def origins_heading(origins: Sequence[EditOrigin], *, is_committed: bool) -> str:
    """Return the line that introduces the conversations behind a commit or behind uncommitted lines."""
    when = "before this commit" if is_committed else "since its last commit"
    doubt = "; any of them may have written these lines" if len(origins) > 1 else ""
    return f"{'Conversations' if doubt else 'The conversation'} that edited the file {when}{doubt}:"


def chain(
    space: Workspace,
    ref: Ref,
    *,
    stated: bool = False,
    all_projects: bool = False,
    limit: int | None = None,
    offset: int = 0,
    select: Callable[[Sequence[Link]], Sequence[Link]] | None = None,
) -> Steps:
    """Return a note's causes, root first. `stated` leaves out causes that were inferred rather than given.

    `select` picks among the links before their notes are loaded.
    """
    note = causes.find_note(space, as_reference(ref))
    links = causes.chain(space, note, stated=stated, all_projects=all_projects)
    return _steps(space, note, select(links) if select else links, limit, offset)


def dependents(
    space: Workspace,
    ref: Ref,
    *,
    stated: bool = False,
    all_projects: bool = False,
    limit: int | None = None,
    offset: int = 0,
) -> Steps:
    """Return everything that depends on a note, in any project. `stated` leaves out the inferred links."""
    note = causes.find_note(space, as_reference(ref))
    return _steps(space, note, causes.dependents(space, note, stated=stated, all_projects=all_projects), limit, offset)


def links_among(space: Workspace, notes: Sequence[Note]) -> list[Edge]:
    """Return the stated and inferred links among these notes. This does not count as a read."""
    ids, inference = {note.uid: note.id for note in notes}, Inference(space)
    found = []
    for note in sorted(StoredNote.among(records.where(space.store, "uid", *ids)), key=lambda note: note.created_at):
        links = [(note.caused_by, False), *((link.note.uid, True) for link in inference.causes(note))]
        found += [Edge(ids[uid], note.handle, inferred) for uid, inferred in links if uid and uid in ids]
    return found


def _steps(space: Workspace, note: Note, links: Sequence[Link], limit: int | None, offset: int) -> Steps:
    shown = causes.steps(space, page(links, limit, offset))
    usage.record_read(space)
    return Steps(note, shown, len(links))
