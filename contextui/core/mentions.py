"""Finds the notes and the work that are linked because the text of one has the id of the other."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from contextui.clock import HOUR
from contextui.core.workspace import Workspace
from contextui.model.records import SEARCHED_TEXTS, StoredIssue, StoredNote, StoredRecord
from contextui.store import briefing_queries, records
from contextui.text import fold, lead

_ID = re.compile(r"[^\W_]+(?:[-_.][^\W_]+)*")
_READ_LENGTH = 4_000
_MAX_MENTIONS = 100
_NOT_FIXED = r"(?i)\b(?:won['’]?t ?(?:fix|do)|not (?:planned|fixed|fixing|reproduc)|can(?:not|['’]t) repro|duplicate)"
_WRITE_UP_TIME = HOUR
"""An error that is saved longer than this after its issue was closed has come back, and is not fixed."""


class Fix(NamedTuple):
    """The closed issue that dealt with an error."""

    issue: str
    closed_at: int


def linked_notes(space: Workspace, work: Sequence[StoredRecord]) -> dict[str, list[StoredNote]]:
    """Return the notes that are linked to each of these issues or plans, newest first, by its id."""
    found: dict[str, list[StoredNote]] = {one.handle: [] for one in work}
    for one, note in sorted(_links(space, work, "note"), key=lambda pair: -pair[1].touched_at):
        found[one.handle].append(StoredNote.of(note))
    return found


def fixes(space: Workspace, errors: Sequence[StoredNote]) -> dict[str, Fix]:
    """Return the fix of each error whose issues are all closed, by uid.

    An error's issues are those linked to it, and those whose title is its first line.
    """
    if not errors:
        return {}
    issues: dict[str, list[StoredRecord]] = defaultdict(list)
    for error, issue in _links(space, errors, "issue"):
        issues[error.uid].append(issue)
    titled = {fold(lead(error.body)).rstrip("."): error for error in errors}
    for issue in _live(space, "issue", records.where(space.store, "name", *titled)):
        issues[titled[fold(issue.title)].uid].append(issue)
    return {error.uid: fix for error in errors if (fix := _fix(error, StoredIssue.among(issues[error.uid])))}


def _fix(error: StoredNote, issues: list[StoredIssue]) -> Fix | None:
    if not issues or any(issue.status != "closed" for issue in issues):
        return None
    last = max(issues, key=lambda issue: issue.closed_at or 0)
    closed_at = last.closed_at or last.touched_at
    if closed_at < error.touched_at - _WRITE_UP_TIME or re.search(_NOT_FIXED, last.close_reason or ""):
        return None
    return Fix(last.handle, closed_at)


def _links(space: Workspace, sources: Sequence[StoredRecord], type: str) -> Iterator[tuple[StoredRecord, StoredRecord]]:
    """Yield each source with each record of a type that it mentions or that mentions it."""
    if not sources:
        return
    named = {source.uid: _ids_in(source) for source in sources}
    wanted = set[str]().union(*named.values())
    uids = briefing_queries.mentioning(space, type, [source.handle for source in sources], _MAX_MENTIONS)
    uids += records.uids_with(space.store, "handle", list(wanted))
    uids += records.uids_with(space.store, "name", list(wanted))
    for other in _live(space, type, records.where(space.store, "uid", *uids)):
        its_names, its_mentions = _names(other), _ids_in(other)
        for source in sources:
            if its_names & named[source.uid] or source.handle.lower() in its_mentions:
                yield source, other


def _live(space: Workspace, type: str, found: list[StoredRecord]) -> list[StoredRecord]:
    return [one for one in found if (one.record, one.project) == (type, space.project) and one.live]


def _names(record: StoredRecord) -> set[str]:
    return {record.handle.lower(), fold(record.fields.get("key", ""))}


def _ids_in(record: StoredRecord) -> frozenset[str]:
    """Return the words of a record that may be an id or a key. A plain word would match a key by chance."""
    texts = [*(record.fields.get(name, "")[:_READ_LENGTH] for name in ("title", *SEARCHED_TEXTS)), *record.tags]
    return _ids_in_text(" ".join(texts))


@lru_cache(maxsize=200)
def _ids_in_text(text: str) -> frozenset[str]:
    return frozenset(word for word in set(_ID.findall(text.lower())) if not word.isalpha())
