"""Queries for agents' writes that await a person's review, and for the agents that are at work.

`core.reviews` fills the `review` table from the journal. The app runs these after every change, so they are SQL text.
"""

import json
import re
from collections.abc import Collection, Iterable, Mapping
from enum import IntFlag
from typing import NamedTuple

from peewee import SQL, Select

from contextui.model.records import Fields
from contextui.store import conditions, journal, meta_keys
from contextui.store.briefing_queries import NOTE_ROW, NoteRow
from contextui.store.conditions import View
from contextui.store.database import Store
from contextui.store.models import IS_LISTED_REVIEW, Record
from contextui.store.operations import LOCAL


class Effect(IntFlag):
    """What an agent's write did to a record."""

    ROUTINE = 1
    """It is a progress note, which is listed only if it is part of some chatter."""
    CREATED = 2
    ASKED = 4
    CHANGED = 8
    REWROTE = 16
    REPLACED = 32
    DELETED = 64
    PINNED = 128
    OF_PERSON = 256
    """A person had written the note."""
    OF_PINNED = 512
    OVERRODE = 1024
    """It replaced an imported ADR or rule, even if that is only part of its section."""
    SAVED_AGAIN = 2048
    """A person had deleted or replaced the same text. This is worked out when the queue is read, and is not stored."""


class Step(NamedTuple):
    """An operation, as far as reviewing needs it."""

    n: int
    uid: str
    verb: str
    actor: str
    instance: str
    at: int
    reverts: str | None
    is_foreign: bool
    """Whether another store made it."""


class Waiting(NamedTuple):
    """An unreviewed write to a record that has not been purged."""

    record: str
    operation: str
    actor: str
    at: int
    effects: int
    is_chatter: bool | None
    is_current: bool
    """Whether the record is still in force: an open thread, or a note that is not deleted, superseded or expired."""
    superseded_by: str | None


_EACH = "(SELECT value FROM json_each(?1))"
_STEPS = """
    SELECT n, uid, verb, actor, instance, at, reverts, origin != project FROM operation
    WHERE project = ? AND n > ? ORDER BY n LIMIT ?"""
_IMPORTS = f"""
    SELECT n - sequence, n, actor, instance FROM operation
    WHERE project = ? AND replica = '{LOCAL}' AND origin = project AND sequence > 0 AND +n > ?"""
_CHANGES = """
    SELECT uid, record.record, kind, replaces = '' AND NOT EXISTS (
        SELECT 1 FROM change AS earlier WHERE earlier.record = change.record AND +earlier.n < change.n
    ), fields FROM change CROSS JOIN record ON uid = change.record
    WHERE operation = ? AND record.record IN ('note', 'thread') {} ORDER BY change.n"""
_IS_WAITING = "EXISTS (SELECT 1 FROM review WHERE review.record = change.record AND is_open)"
_OWN_WRITE = "SELECT 1 FROM review AS own WHERE own.record = review.record AND own.actor = ?2"
_IS_UNSEEN = f"is_open AND NOT EXISTS ({_OWN_WRITE} AND own.is_open AND own.n >= review.n)"
"""Matches the open writes that came after the last one of the reviewer, whose name is the second parameter."""
_UNREVIEWED = f"SELECT record FROM review WHERE {_IS_UNSEEN} AND NOT effects & {Effect.ROUTINE | Effect.ASKED:d}"
_WAITING = f"""(
    SELECT n AS place, record AS subject, operation, actor AS writer, at, is_chatter, effects | iif(
        NOT effects & {Effect.CREATED | Effect.ASKED:d}
        AND EXISTS ({_OWN_WRITE} AND own.effects & {Effect.CREATED | Effect.REWROTE:d}), {Effect.OF_PERSON:d}, 0
    ) AS effects FROM review WHERE project = ?1 AND {IS_LISTED_REVIEW} AND {_IS_UNSEEN}
) CROSS JOIN record AS t1"""
_RECENT_CHANGES = 25
"""How far back a note's history is searched for a verdict, so that a briefing does not slow down as that grows."""
_REJECTERS = f"""
    SELECT DISTINCT own.uid, operation.actor, operation.instance FROM record AS own
    CROSS JOIN record AS copy INDEXED BY record_digest ON copy.digest = own.digest
    CROSS JOIN change ON change.n IN (
        SELECT n FROM change WHERE record = copy.uid ORDER BY clock DESC LIMIT {_RECENT_CHANGES}
    ) CROSS JOIN operation ON operation.uid = change.operation
    WHERE own.uid IN {_EACH} AND own.deleted_at IS NULL AND own.superseded_by IS NULL
    AND own.kind NOT IN ('progress', 'scratch', 'trace') AND copy.project = own.project
    AND (copy.uid = own.uid OR copy.deleted_at IS NOT NULL OR copy.superseded_by != own.uid)
    AND verb IN ('delete', 'revert', 'supersede') AND iif(
        copy.uid = own.uid,
        change.fields ->> 'superseded_by' IS NOT NULL AND (
            SELECT undoing.verb = 'save' AND later.fields ->> 'body' IS NULL
            FROM change AS later CROSS JOIN operation AS undoing ON undoing.uid = later.operation
            WHERE later.record = own.uid AND later.clock > change.clock
            AND (json_type(later.fields, '$.superseded_by') IS NOT NULL OR later.fields ->> 'body' IS NOT NULL)
            ORDER BY later.clock DESC
        ),
        operation.at <= own.created_at
        AND (change.fields ->> 'deleted_at' = copy.deleted_at OR change.fields ->> 'superseded_by' = copy.superseded_by)
    )"""
"""A save makes a superseded note with its key current again. Any other save of a rejected text makes a new note."""
_RECENT_NOTES = f"""
    SELECT {NOTE_ROW} FROM (
        SELECT record AS note FROM review WHERE project = ?1 AND is_open
        AND effects IN ({Effect.ROUTINE:d}, {Effect.CREATED:d}) AND n >= ?2 - ?3
    ) CROSS JOIN record ON uid = note WHERE deleted_at IS NULL"""


def position(view: View) -> int:
    """Return the number of the project's last operation that the `review` table takes into account."""
    number, _, uid = (view.store.get_meta(meta_keys.REVIEW_POSITION + view.project) or "0").partition(" ")
    # Undoing an import renumbers the operations after it.
    return view.store.value("SELECT n FROM operation WHERE uid = ?", [uid]) or min(
        int(number), journal.length(view.store)
    )


def set_position(view: View, step: Step) -> None:
    view.store.set_meta(meta_keys.REVIEW_POSITION + view.project, f"{step.n} {step.uid}")


def steps_after(view: View, number: int, limit: int) -> list[Step]:
    return list(map(Step._make, view.store.run(_STEPS, [view.project, number, limit])))


def imports_after(view: View, number: int) -> list[tuple[range, str, str]]:
    """Return the numbers of the operations that each later import of a journal added, with its actor and instance."""
    rows = view.store.run(_IMPORTS, [view.project, number])
    return [(range(first, end), actor, instance) for first, end, actor, instance in rows]


def changes(store: Store, operation: str, *, only_waiting: bool = False) -> list[tuple[str, str, str, bool, Fields]]:
    """Return an operation's changes to notes and threads: the uid, type, kind, whether it is new, and the fields.

    A record is not new if another store's creation of it arrived first.
    """
    rows = store.run(_CHANGES.format(f"AND {_IS_WAITING}" if only_waiting else ""), [operation])
    return [(uid, record, kind, is_new, json.loads(fields)) for uid, record, kind, is_new, fields in rows]


def changed_by(store: Store, operations: Collection[str]) -> list[str]:
    """Return the uids of the records that these operations changed."""
    query = f"SELECT DISTINCT record FROM change WHERE operation IN {_EACH}"
    return store.column(query, [json.dumps(list(operations))])


def arrivals(store: Store, uid: str) -> list[str]:
    """Return the operations that changed a record, in the order in which this store got them."""
    return store.column("SELECT operation FROM change WHERE record = ? ORDER BY +n", [uid])


def settle_creation(store: Store, uid: str, duplicate: str, operation: str) -> None:
    """Close the write that created a note without pinning it, unless its duplicate waits for a review too."""
    query = f"""
        UPDATE review SET is_open = 0, set_by = ?3
        WHERE record = ?1 AND is_open AND effects IN ({Effect.ROUTINE:d}, {Effect.CREATED:d})
        AND NOT EXISTS (SELECT 1 FROM review WHERE record = ?2 AND is_open)"""
    store.run(query, [uid, duplicate, operation])


def add(view: View, step: Step, effects: Mapping[str, int]) -> None:
    """Record an agent's operation, given what it did to each record."""
    rows = ((uid, view.project, step.uid, step.actor, step.at, int(effect)) for uid, effect in effects.items())
    view.store.run_many("INSERT INTO review VALUES (NULL, ?1, ?2, ?3, ?4, ?5, ?6, NULL, 1, ?3)", rows)


def settle(store: Store, uids: Iterable[str], operation: str, reviewer: str = "") -> set[str]:
    """Close the open writes to these records, apart from the reviewer's own. Return the records that had any."""
    query = f"""
        UPDATE review SET is_open = 0, set_by = ?3 WHERE record IN {_EACH} AND is_open AND actor != ?2
        RETURNING record"""
    return set(store.column(query, [json.dumps(list(uids)), reviewer, operation]))


def reverse(store: Store, step: Step) -> set[str]:
    """Flip the writes that the undone operation opened or closed, and return the records whose writes it closes."""
    query = "UPDATE review SET is_open = NOT is_open, set_by = ? WHERE set_by = ? RETURNING record, is_open"
    return {uid for uid, is_open in store.run(query, [step.uid, step.reverts]) if not is_open}


def waiting(view: View, reviewer: str) -> list[Waiting]:
    """Return the project's writes that a reviewer has yet to deal with, oldest first."""
    is_current = (
        Record.deleted_at.is_null()
        & Record.superseded_by.is_null()
        & ((Record.status == "open") | ((Record.record == "note") & ~conditions.is_expired(view)))
    )
    columns = [SQL("subject, operation, writer, at, effects, is_chatter"), is_current, Record.superseded_by]
    # Peewee's parameters are not numbered, so each use of one needs its own value.
    values = [view.project if number == "1" else reviewer for number in re.findall(r"\?(\d)", _WAITING)]
    query = Select([SQL(re.sub(r"\?\d", "?", _WAITING), values)], columns)
    rows = view.store.run(query.where(SQL("uid = subject AND gone IS NOT 'purged'")).order_by(SQL("place")))
    return list(map(Waiting._make, rows))


def unreviewed(view: View, reviewer: str, among: Collection[str] | None = None) -> set[str]:
    """Return the uids of the project's notes that a reviewer has yet to deal with, or of those `among` some."""
    if among is None:
        return set(
            view.store.column(f"{_UNREVIEWED} AND project = ?1 AND {IS_LISTED_REVIEW}", [view.project, reviewer])
        )
    return set(view.store.column(f"{_UNREVIEWED} AND record IN {_EACH}", [json.dumps(list(among)), reviewer]))


def rejecters(store: Store, uids: Collection[str]) -> list[tuple[str, str, str]]:
    """Return each of these notes whose text was deleted or replaced and then saved again, with who rejected it."""
    return store.run(_REJECTERS, [json.dumps(list(uids))]) if uids else []


def first_open_write(store: Store, uid: str, reviewer: str) -> str | None:
    """Return the operation of the earliest write to a record that a reviewer has yet to deal with."""
    query = f"SELECT operation FROM review WHERE record = ?1 AND {_IS_UNSEEN} ORDER BY n"
    operation: str | None = store.value(query, [uid, reviewer])
    return operation


def notes_to_judge(view: View, context: int) -> list[NoteRow]:
    """Return the new notes that have not been judged as chatter or not, and those of the `context` writes before."""
    first = view.store.value("SELECT min(n) FROM review WHERE project = ? AND is_chatter IS NULL", [view.project])
    rows = view.store.run(_RECENT_NOTES, [view.project, first, context])
    return list(map(NoteRow._make, rows))


def last_number(store: Store) -> int:
    return store.value("SELECT max(n) FROM review") or 0


def set_chatter(view: View, uids: Collection[str], up_to: int) -> None:
    """Mark these new notes as chatter, and the project's other writes up to a row number as judged."""
    query = f"UPDATE review SET is_chatter = 1 WHERE record IN {_EACH} AND is_chatter IS NOT 1 AND n <= ?2"
    view.store.run(query, [json.dumps(list(uids)), up_to])
    query = "UPDATE review SET is_chatter = 0 WHERE project = ? AND is_chatter IS NULL AND n <= ?"
    view.store.run(query, [view.project, up_to])


def has_unjudged(view: View) -> bool:
    return bool(view.store.run("SELECT 1 FROM review WHERE project = ? AND is_chatter IS NULL LIMIT 1", [view.project]))


def last_writes(view: View, reach: int) -> list[tuple[str, str, int]]:
    """Return the actor, instance and time of each actor's last write among the newest `reach`, the latest first."""
    query = """
        SELECT actor, instance, max(at) FROM (
            SELECT actor, instance, at FROM operation WHERE project = ? ORDER BY n DESC LIMIT ?
        ) GROUP BY actor ORDER BY 3 DESC"""
    return view.store.run(query, [view.project, reach])


def handles(store: Store, uids: Iterable[str]) -> dict[str, str]:
    """Return the id of each record by its uid, deleted ones included."""
    return dict(store.run(f"SELECT uid, handle FROM record WHERE uid IN {_EACH}", [json.dumps(list(uids))]))


def marked_by(store: Store, operations: Collection[str]) -> list[str]:
    """Return the uids of the records whose writes one of these operations was the last to open or close."""
    return store.column(f"SELECT DISTINCT record FROM review WHERE set_by IN {_EACH}", [json.dumps(list(operations))])
