"""Reading the journal: who did what, what it changed, and what is new since the caller looked."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime

from peewee import fn

from contextui import clock
from contextui.core import loading, references
from contextui.core.actors import SYSTEM
from contextui.core.differences import RecordChange, difference
from contextui.core.workspace import Workspace
from contextui.errors import Action, Ambiguous, NextStep, NotFound, StoreError
from contextui.model import vocabulary
from contextui.model.items import INTERNAL
from contextui.model.records import Fields
from contextui.model.vocabulary import RECORDS
from contextui.store import claim_queries, merge, meta_keys, operations, records, replay
from contextui.store.conditions import Sql
from contextui.store.merge import Entry
from contextui.store.models import Operation as Journal
from contextui.store.models import each
from contextui.store.operations import LOCAL
from contextui.store.purge_rules import ERASED
from contextui.text import counted, quoted

ID_LENGTH = 8
MOST_UNSEEN = 100
NEWS_REACH = 5_000
"""Only this many of the newest operations can be new, so that asking costs the same in a long journal."""

_SHOWN_CHANGES = """FROM change WHERE operation = ?1 AND record NOT IN (
    SELECT uid FROM record WHERE project = (SELECT project FROM operation WHERE uid = ?1) AND record = 'note_set')"""
_IS_CLAIM = (Journal.replica == LOCAL) & Journal.verb.in_(claim_queries.STEP_VERBS)
_DONE = {
    "save": "saved", "trace": "traced", "edit": "edited", "tag": "tagged", "delete": "deleted",
    "undelete": "undeleted", "revert": "reverted", "supersede": "superseded", "prune": "pruned",
    "purge": "purged", "import": "imported", "create": "created", "open": "opened", "close": "closed",
    "archive": "archived", "restore": "restored", "status": "changed the status of", "link": "linked",
    "unlink": "unlinked", "duplicate": "closed as a duplicate", "clone": "cloned", "move": "moved",
    "start": "started", "resume": "switched to", "pause": "paused", "end": "ended", "split": "split off",
    "undo": "took back a change to",
    "merge": "merged", "abandon": "abandoned", "resolve": "settled the conflict of",
    "add": "added notes to", "remove": "removed notes from",
    "wrap-up": "wrapped up", "handoff": "handed off", "summarise": "kept the summary in", "revise": "revised",
    "confirm": "confirmed", "leave": "moved away", "arrive": "moved here",
    "unite": "united", "claim": "claimed", "release": "released",
}  # fmt: skip


@dataclass(frozen=True)
class Operation:
    id: str
    verb: str
    summary: str
    actor: str
    at: datetime
    branch: str | None
    commit: str | None
    record_count: int
    reverts: str | None
    undone: bool
    new: bool
    """Made by someone else since the caller last looked."""
    uid: str = field(repr=False, metadata=INTERNAL)


@dataclass(frozen=True)
class Revision:
    operation: Operation
    change: RecordChange


def log(space: Workspace, limit: int | None = None, offset: int = 0, *, new: bool = False) -> list[Operation]:
    """The project's operations, newest first; if `new`, only what others did since the caller last looked."""
    return _operations(space, _is_new(space) if new else _visible(space), limit, offset)


def log_length(space: Workspace, *, new: bool = False) -> int:
    def count(condition: Sql) -> int:
        return int(space.store.value(Journal.select(fn.count()).where(Journal.project == space.project, condition)))

    if new:
        return count(_is_new(space))
    # Streams are numbered without gaps, which spares counting the whole journal.
    shared = sum(operations.positions(space.store, space.project).values())
    return shared + count(Journal.replica == LOCAL) - count(Journal.verb == "project.create") - count(_IS_CLAIM)


def resolve(space: Workspace, reference: str) -> Operation:
    start = reference.strip().lower()
    uids = space.store.column(
        "SELECT uid FROM operation WHERE uid >= ?1 AND uid < ?1 || 'g' AND +project = ?2 LIMIT 2",
        [start, space.project],
    )
    if not uids or len(start) < 4:
        raise NotFound(
            f"There is no operation {quoted(reference)}.", NextStep("{} lists them with their ids.", Action("log"))
        )
    if len(uids) > 1:
        raise Ambiguous(f"{quoted(reference)} begins {' and '.join(uids)}. Give more of the id.")
    return load(space, uids[0])


def load(space: Workspace, uid: str) -> Operation:
    return _operations(space, Journal.uid == uid)[0]


def changed_uids(space: Workspace, operation: Operation, limit: int = -1) -> list[str]:
    return space.store.column(f"SELECT change.record {_SHOWN_CHANGES} ORDER BY n LIMIT ?2", [operation.uid, limit])


def changes(space: Workspace, operation: Operation, limit: int = -1) -> list[RecordChange]:
    uids = changed_uids(space, operation, limit)
    histories = replay.histories(space.store, uids)
    return [_change_in(space, histories[uid], operation.uid) for uid in uids]


def revisions(space: Workspace, reference: str) -> list[Revision]:
    """A record's changes, newest first."""
    state = references.resolve(space, reference, *RECORDS, "session", fragment=True, deleted=True)
    entries = replay.histories(space.store, [state.uid])[state.uid]
    by_uid = {op.uid: op for op in _operations(space, Journal.uid.in_(each(e.operation for e in entries)))}
    revisions = []
    before: Fields = {}
    for entry in entries:
        after = merge.applied(before, entry.fields)
        revisions.append(Revision(by_uid[entry.operation], difference(space, before, after)))
        before = after
    return revisions[::-1]


def last_writer(space: Workspace, entries: Sequence[Entry], name: str) -> Operation:
    return load(space, next(entry.operation for entry in reversed(entries) if entry.sets(name)))


def latest_reversal(space: Workspace, uid: str) -> tuple[str, bool]:
    """Follow an operation's undos and redos to the last. Also says whether it is undone by now."""
    undone = False
    while later := space.store.value("SELECT uid FROM operation WHERE reverts = ? ORDER BY clock", [uid]):
        uid, undone = later, not undone
    return uid, undone


def unseen(space: Workspace) -> Counter[str]:
    """How many operations each other actor has made since the caller last looked, up to `MOST_UNSEEN` in all."""
    newest = Journal.select(Journal.actor).where(_is_new(space)).order_by(Journal.n.desc()).limit(MOST_UNSEEN)
    return Counter(space.store.column(newest))


def mark_seen(space: Workspace, operation: Operation) -> None:
    """The caller has looked at everything up to this. Looking never waits for a writer."""
    with suppress(StoreError), space.store.transaction(timeout=0.05):
        n = space.store.value("SELECT n FROM operation WHERE uid = ?", [operation.uid])
        space.store.set_meta(meta_keys.SEEN + space.caller_key, str(max(n, _seen(space))))


def _seen(space: Workspace) -> int:
    query = "SELECT n FROM operation WHERE project = ? ORDER BY n DESC LIMIT 1 OFFSET ?"
    too_old = space.store.value(query, [space.project, NEWS_REACH]) or 0
    return max(int(space.store.get_meta(meta_keys.SEEN + space.caller_key) or 0), too_old)


def _is_new(space: Workspace) -> Sql:
    by_others = Journal.instance.not_in([space.actor.instance, SYSTEM.instance])
    return _visible(space) & (Journal.n > _seen(space)) & by_others


def _visible(space: Workspace) -> Sql:
    return (Journal.project == space.project) & (Journal.verb != "project.create") & ~_IS_CLAIM


def _operations(space: Workspace, condition: Sql, limit: int | None = None, offset: int = 0) -> list[Operation]:
    columns = ("n", "uid", "verb", "actor", "instance", "at", "branch", "commit", "reverts")
    query = Journal.select(*(getattr(Journal, name) for name in columns)).where(condition)
    seen = _seen(space)
    found = []
    for row in space.store.run(query.order_by(Journal.n.desc()).limit(limit).offset(offset)):
        n, uid, verb, actor, instance, at, branch, commit, reverts = row
        count = space.store.value(f"SELECT count(*) {_SHOWN_CHANGES}", [uid])
        found.append(
            Operation(
                id=uid[:ID_LENGTH],
                verb=verb,
                summary=_summary(space, uid),
                actor=actor,
                at=clock.to_datetime(at),
                branch=branch,
                commit=commit,
                record_count=count,
                reverts=reverts and reverts[:ID_LENGTH],
                undone=latest_reversal(space, uid)[1],
                new=n > seen and instance not in (space.actor.instance, SYSTEM.instance),
                uid=uid,
            )
        )
    return found


def _summary(space: Workspace, uid: str) -> str:
    """Worked out when shown, not stored, so that a purge leaves no title behind in the journal."""
    store = space.store
    query = "SELECT uid, verb, reverts, replica, sequence, clock FROM operation WHERE uid = ? AND clock <= ?"
    _, verb, reverts, replica, sequence, moment = store.run(query, [uid, 2**62])[0]
    opening = {"undo": "undid: ", "redo": "redid: "}.get(verb, "")
    while reverts and (earlier := store.run(query, [reverts, moment - 1])):  # What it undid may not have come along.
        ((uid, verb, reverts, replica, sequence, moment),) = earlier
    if replica == LOCAL and sequence:
        return f"{opening}imported {counted(sequence, 'operation')}"
    sorts = store.run(
        "SELECT record.record, count(*), min(change.n), record.uid FROM change "
        "JOIN record ON record.uid = change.record WHERE operation = ? AND record.record != 'note_set' "
        f"AND change.fields -> '{ERASED}' IS NULL "
        "AND (? OR change.fields ->> 'deleted_at' IS NOT NULL) GROUP BY 1 ORDER BY 3",
        [uid, verb not in ("delete", "prune")],  # Those also adjust what pointed to the records that they delete.
    )
    parts = []
    for sort, count, _, first in sorts:
        (state,) = records.where(store, "uid", first, without=vocabulary.HOLDS)
        name = quoted(state.get("key") or loading.label(state))
        parts.append(f"{sort} {name}" if count == 1 else counted(count, sort))
    action = verb.rpartition(".")[2]
    for step in () if parts else claim_queries.steps(store, uid):
        issue = None if step.text else records.get(store, step.subject)
        parts.append(f"issue {quoted(loading.label(issue))}" if issue else quoted(step.text or ""))
    if verb == "purge" and not parts:
        return "purged copies of a text"
    if not parts:
        return opening + ("changed other projects" if replica == LOCAL else "changed nothing that is shared")
    return f"{opening}{_DONE.get(action, action)} {', '.join(parts)}"


def _change_in(space: Workspace, entries: list[Entry], operation: str) -> RecordChange:
    index = next(index for index, entry in enumerate(entries) if entry.operation == operation)
    before = merge.fold(entries[:index])
    return difference(space, before, merge.applied(before, entries[index].fields))
