"""Why code is as it is: the decisions behind it, what they replaced, the dead ends and the open threads."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from contextui import clock, markdown
from contextui.core import drift, filters, loading
from contextui.core.loading import Listing
from contextui.core.workspace import Workspace
from contextui.errors import NotFound
from contextui.git import commits, files
from contextui.model import citations
from contextui.model.items import SPREAD, Item, Note, Thread
from contextui.model.records import StoredRecord
from contextui.recall import formatting, places, ties
from contextui.recall.places import Place
from contextui.recall.ties import Tie
from contextui.store import records
from contextui.store.models import Record, each
from contextui.text import quoted

SECTIONS = {
    "decision": "Decisions",
    "replaced": "What was replaced",
    "dead_end": "Dead ends",
    "thread": "Open threads",
    "note": "Other notes",
}
_DETAIL_LENGTH = 240

Ties = dict[str, list[Tie]]


@dataclass(frozen=True)
class Entry:
    item: Item = field(metadata=SPREAD)
    section: str
    ties: list[Tie]
    reason: str | None
    dead_end: str | None

    @property
    def how(self) -> str:
        return "; ".join(tie.text for tie in self.ties)

    @property
    def details(self) -> list[tuple[str, str]]:
        """What the title does not already say."""
        parts = (("Why", self.reason), ("Failed", self.dead_end))
        return [(label, text) for label, text in parts if text and text.rstrip(".…") not in self.item.title]


@dataclass(frozen=True)
class Author:
    """A commit that wrote some of the lines."""

    commit: str
    subject: str
    authored_at: datetime
    lines: int


@dataclass(frozen=True)
class Why:
    path: str
    first_line: int | None
    last_line: int | None
    commits: list[Author]
    """Newest first."""
    uncommitted_lines: int
    entries: list[Entry]
    """The most closely tied first."""

    @property
    def place(self) -> Place:
        return Place(self.path, self.first_line, self.last_line)


def explain(space: Workspace, target: str) -> Why:
    """For `PATH`, `PATH:LINE` or `PATH:FIRST-LAST`."""
    place = places.parse(space, target)
    written = _blame(space, place)
    authors = commits.read(space.root, written)
    found = _gathered([*ties.by_citation(space, place), *ties.by_name(space, place)])
    if not found and not os.path.lexists(space.root / place.path):
        raise NotFound(f"There is no file {quoted(place.path)}, and no note cites one. Check its name.")
    if written and space.project:
        dated = _gathered(ties.by_commit(space, written, authors))
        for uid in dated.keys() - _about_other_code(space, place, dated.keys() - found.keys()):
            found[uid] += dated[uid]
    newest = sorted(authors.values(), key=lambda commit: -commit.authored)
    listed = [Author(c.id, c.subject, clock.to_datetime(c.authored * clock.SECOND), written[c.id]) for c in newest]
    return Why(*place, listed, written[files.UNCOMMITTED], _entries(space, found))


def cited(space: Workspace, place: Place) -> list[Entry]:
    """Only what cites or names the code, which needs no blame and is no guess."""
    return _entries(space, _gathered([*ties.by_citation(space, place), *ties.by_name(space, place)]))


def grouped(entries: Sequence[Entry]) -> Iterator[tuple[str, list[Entry]]]:
    for section, heading in SECTIONS.items():
        if some := [entry for entry in entries if entry.section == section]:
            yield heading, some


def _blame(space: Workspace, place: Place) -> Counter[str]:
    if not space.location.root or (content := places.read(space, place.path)) is None:
        return Counter()
    if written := files.blame(space.root, *place):
        return written
    if space.location.commit and not files.is_untracked(space.root, place.path):
        if content and files.is_partial_clone(space.root):
            space.notices.add(
                f"This partial clone may lack the history of {place.path}. `git blame` on it fetches that."
            )
        return Counter()
    count = place.last - place.first + 1 if place.first and place.last else len(content.splitlines())
    return Counter({files.UNCOMMITTED: count})


def _gathered(pairs: Iterable[tuple[str, Tie]]) -> Ties:
    found: Ties = defaultdict(list)
    for uid, tie in dict.fromkeys(pairs):
        found[uid].append(tie)
    return found


def _about_other_code(space: Workspace, place: Place, uids: Iterable[str]) -> set[str]:
    """A commit changes many things. A note that says which code it means is taken at its word."""
    query = "SELECT source, target FROM link WHERE source IN (SELECT value FROM json_each(?)) AND +kind = 'cites'"
    citing = space.store.run(query, [records.encode(list(uids))])
    # Lines that it cited may have been rewritten since, as the ones asked about.
    unsure = {uid for uid, target in citing if citations.parse_target(target)[0] == place.path} & drift.drifted(space)
    return {uid for uid, _ in citing} - unsure


def _entries(space: Workspace, found: Ties) -> list[Entry]:
    states = _with_relatives(space, found)
    entries = []
    for item in loading.describe(space, Item, list(states.values())):
        own = sorted(found[item.uid], key=lambda tie: ties.KINDS.index(tie.kind))
        fields = states[item.uid].fields
        reason, failed = (
            formatting.flat(part(fields), _DETAIL_LENGTH) or None for part in (markdown.reason, markdown.dead_end)
        )
        if section := _section(item, failed, is_cited=any(tie.kind in ("lines", "file") for tie in own)):
            entries.append(Entry(item, section, own, reason, failed))

    def closeness(entry: Entry) -> tuple[bool, int, int, float]:
        rank = ties.KINDS.index(entry.ties[0].kind)
        return entry.section == "note", rank, -len(entry.ties), -entry.item.updated_at.timestamp()

    return sorted(entries, key=closeness)


def _section(item: Item, failed: str | None, *, is_cited: bool) -> str | None:
    if isinstance(item, Thread):
        return None if item.state in ("closed", "archived") else "thread"
    if not isinstance(item, Note) or (item.expired and not (is_cited or failed)):
        return None
    return (
        "replaced"
        if item.superseded_by
        else "decision"
        if item.kind == "decision"
        else "dead_end"
        if failed
        else "note"
    )


def _with_relatives(space: Workspace, found: Ties) -> dict[str, StoredRecord]:
    """Adds to `found` the notes that replaced those in it or were replaced by them, and its decisions' causes."""
    states: dict[str, StoredRecord] = {}
    fresh = _visible(space, found)
    while fresh:
        states |= {state.uid: state for state in fresh}
        related = [(s.get("superseded_by"), Tie("replaces", f"replaces {s.handle}")) for s in fresh]
        for old in records.where(space.store, "superseded_by", *(state.uid for state in fresh)):
            related.append((old.uid, Tie("replaced", f"replaced by {states[old.get('superseded_by')].handle}")))
        for uid, tie in related:
            if uid and (uid not in states or tie.kind == "replaced"):
                found[uid].append(tie)
        fresh = _visible(space, {uid for uid, _ in related if uid} - states.keys())
    decisions = [state for state in states.values() if state.get("kind") == "decision" and state.get("caused_by")]
    for decision in decisions:
        found[decision.get("caused_by")].append(Tie("cause", f"led to {decision.handle}"))
    return states | {state.uid: state for state in _visible(space, {one.get("caused_by") for one in decisions})}


def _visible(space: Workspace, uids: Iterable[str]) -> list[StoredRecord]:
    """A note of a session or of a context branch is for those who would see it in a list."""
    states = [s for s in records.where(space.store, "uid", *uids) if s.live and s.project == space.project]
    if scoped := [state.uid for state in states if state.get("scope")]:
        listed = filters.matching(space, "note", filters.read(space, "")) & Record.uid.in_(each(scoped))
        scoped = Listing.of(space, Note, listed).uids
    return [state for state in states if not state.get("scope") or state.uid in scoped]
