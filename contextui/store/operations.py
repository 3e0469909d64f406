"""Operations in the form in which stores exchange them: one JSON object each, with its changes.

A *stream* is the operations that one replica created in one project, numbered without gaps. *Positions* say how much of
each stream a store or remote has. The queries that sync runs for each operation or stream are SQL text.

Every operation that leaves the store passes through `read`, which removes the data that must stay on this machine. Data
that someone chose to save is shared. Data that contextui collected automatically is not: automatic checkpoints with
their compaction summaries, the names of files that git does not have, unpushed commits and the lines of cited files.
"""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any, TypedDict

from contextui.errors import StoreError
from contextui.model.records import Fields, StoredRecord
from contextui.store import meta_keys, models
from contextui.store.database import Store
from contextui.store.models import Alias, Local
from contextui.store.records import derived_uid
from contextui.store.sqlite import Connection

FORMAT = 2
"""The version of the operations that this store writes."""
COLUMNS = (
    "uid",
    "origin",
    "replica",
    "sequence",
    "clock",
    "at",
    "actor",
    "instance",
    "session",
    "branch",
    "commit",
    "verb",
    "reverts",
    "format",
)
"""The columns of the `operation` table that are synced and exported."""
LOCAL = "local"
"""The replica of operations that never leave this store."""
PLACEHOLDER = "lost"
"""The verb of an empty operation that stands in for a lost or refused operation, so that its stream has no gap."""

Positions = dict[str, int]
"""For each stream, the last sequence number that a store or remote has."""

_BATCH_SIZE = 500
_EXPORT_TIMEOUT_SECONDS = 1
_UID = "[0-9a-f]{32}"
_GIT_STATISTICS = ("staged", "unstaged")
"""The only parts of a format 1 git state that are shared. Its lists included new files and unpushed commits."""
_SHARED_GIT_STATE = (*_GIT_STATISTICS, "changed_files", "recent_commits")

_NEXT_STREAM = """
    SELECT replica, origin, (
        SELECT max(sequence) FROM operation WHERE project = ?1 AND replica = next.replica AND origin = next.origin
    ) FROM (
        SELECT * FROM (
            SELECT replica, origin FROM operation WHERE project = ?1 AND replica = ?2 AND origin > ?3
            ORDER BY origin LIMIT 1
        ) UNION ALL SELECT * FROM (
            SELECT replica, origin FROM operation WHERE project = ?1 AND replica > ?2 ORDER BY replica, origin LIMIT 1
        ) LIMIT 1
    ) AS next"""
_REST_OF_STREAM = """
    SELECT clock, sequence, n FROM operation WHERE project = ? AND replica = ? AND origin = ? AND sequence > ?
    ORDER BY sequence"""
_OCCUPANTS = """
    SELECT replica || '-' || origin, sequence, uid, verb FROM json_each(?) CROSS JOIN operation
    WHERE project = ? AND replica = value ->> 0 AND origin = value ->> 1 AND sequence = value ->> 2"""
_HEADINGS = f"SELECT project, {', '.join(map(json.dumps, COLUMNS))} FROM json_each(?) CROSS JOIN operation ON n = value"
_CHANGES = """
    SELECT operation, record, replaces, fields FROM json_each(?) CROSS JOIN operation ON operation.n = value
    CROSS JOIN change ON operation = uid ORDER BY operation, change.n"""
_LOCAL_RECORDS = """
    SELECT uid FROM json_each(?) CROSS JOIN record ON uid = value
    WHERE record = 'checkpoint' AND extra ->> 'automatic' IS NOT NULL"""
_IN_OTHER_PROJECTS = "SELECT uid FROM json_each(?) CROSS JOIN record ON uid = value WHERE project != ?"


class Change(TypedDict):
    record: str
    """The record's uid. A change to the project's own record names the operation's `origin`."""
    replaces: str
    fields: dict[str, Any]


class Operation(TypedDict):
    uid: str
    origin: str
    """The project's uid in the store that created the operation. Each store has its own uid for a shared project."""
    replica: str
    sequence: int
    clock: int
    at: int
    actor: str
    instance: str
    session: str | None
    branch: str | None
    commit: str | None
    verb: str
    reverts: str | None
    format: int
    changes: list[Change]


def placeholder(heading: Mapping[str, Any]) -> Operation:
    """Return an operation without changes that has the uid, stream, sequence number and times of `heading`."""
    return Operation(
        uid=heading["uid"],
        origin=heading["origin"],
        replica=heading["replica"],
        sequence=heading["sequence"],
        clock=heading["clock"],
        at=heading["at"],
        actor="system",
        instance="system",
        session=None,
        branch=None,
        commit=None,
        verb=PLACEHOLDER,
        reverts=None,
        format=FORMAT,
        changes=[],
    )


def as_line(value: object) -> str:
    """Return a value as one line of a JSON Lines file."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")) + "\n"


# Streams and positions


def stream_of(operation: Operation) -> str:
    return f"{operation['replica']}-{operation['origin']}"


def positions(store: Store, project: str) -> Positions:
    """Return this store's last sequence number in each of a project's streams.

    The query jumps from stream to stream in the index, so a long journal does not slow it.
    """
    found: Positions = {}
    replica, origin = "", ""
    while row := store.run(_NEXT_STREAM, [project, replica, origin]):
        ((replica, origin, last),) = row
        if replica != LOCAL:
            found[f"{replica}-{origin}"] = last
    return found


def positions_of(operations: Iterable[Operation]) -> Positions:
    """Return the highest sequence number in each stream among these operations."""
    return {stream_of(one): one["sequence"] for one in sorted(operations, key=lambda one: one["sequence"])}


def common_positions(one: Positions, other: Positions) -> Positions:
    """Return the lower of the two positions for each stream that is in both."""
    return {stream: min(one[stream], other[stream]) for stream in one.keys() & other.keys()}


def distance(start: Positions, end: Positions) -> int:
    """Return how many operations `end` has that `start` lacks."""
    return sum(max(last - start.get(stream, 0), 0) for stream, last in end.items())


def are_contiguous(known: Positions, incoming: Sequence[Operation]) -> bool:
    """Return whether adding these operations to the known ones leaves no gap in any stream."""
    return len(contiguous_prefix(known, incoming)) == len(incoming)


def contiguous_prefix(known: Positions, incoming: Iterable[Operation]) -> list[Operation]:
    """Return the operations that come before any gap in their stream, in causal order."""
    reached = dict(known)
    highest_clock: dict[str, int] = {}
    ordered = []
    for one in sorted(incoming, key=lambda one: one["sequence"]):
        stream = stream_of(one)
        last = reached.get(stream, 0)
        if one["sequence"] <= last + 1:
            reached[stream] = max(last, one["sequence"])
            highest_clock[stream] = max(highest_clock.get(stream, 0), one["clock"])
            ordered.append((highest_clock[stream], one))
    return [one for _, one in sorted(ordered, key=lambda pair: pair[0])]


def occupants(store: Store, project: str, operations: Iterable[Operation]) -> dict[tuple[str, int], tuple[str, str]]:
    """Return the uid and verb of the stored operations that have the same stream and sequence number as these.

    The result is keyed by stream and sequence number.
    """
    last = positions(store, project)
    taken = (one for one in operations if one["sequence"] <= last.get(stream_of(one), 0))
    places = [[one["replica"], one["origin"], one["sequence"]] for one in taken]
    rows = store.run(_OCCUPANTS, [json.dumps(places), project])
    return {(stream, sequence): (uid, verb) for stream, sequence, uid, verb in rows}


# What other stores are known to have


def agreed_positions(store: Store, project: str, remote: str) -> Positions:
    """Return, for each stream, the sequence number up to which this store and a remote are known to be identical."""
    return dict(json.loads(store.get_meta(f"{meta_keys.AGREED}{project}/{remote}") or "{}"))


def set_agreed_positions(store: Store, project: str, remote: str, positions: Positions) -> None:
    store.set_meta(f"{meta_keys.AGREED}{project}/{remote}", json.dumps(positions))


def reset_agreed_positions(store: Store, project: str | None = None) -> None:
    """Make the next sync of one project, or of every project, compare the whole journal with the remote's."""
    prefix = f"{meta_keys.AGREED}{project}/" if project else meta_keys.AGREED
    store.run(Local.update(value="{}").where(Local.name.startswith(prefix)))


def last_contacts(store: Store, project: str) -> list[str]:
    """Return, as JSON, the positions of each of a project's remotes and the time of the last sync with it."""
    return _values_under(store, f"{meta_keys.REMOTE}{project}/")


def shared_positions(store: Store, project: str, *, exported: bool = False) -> Positions:
    """Return the highest sequence number of each stream that any past or present remote is known to have.

    With `exported`, operations that were exported count too.
    """
    known = [json.loads(value) for value in _values_under(store, f"{meta_keys.AGREED}{project}/")]
    known += [json.loads(value)[0] for value in last_contacts(store, project)]
    if exported:
        known.append(json.loads(store.get_meta(meta_keys.EXPORTED + project) or "{}"))
    found: Positions = {}
    for one in known:
        found |= {stream: max(last, found.get(stream, 0)) for stream, last in one.items()}
    return found


def record_export(store: Store, project: str) -> None:
    """Remember that others may now have all of a project's operations. Does nothing if the store is unwritable."""
    with suppress(StoreError), store.transaction(_EXPORT_TIMEOUT_SECONDS):
        store.set_meta(meta_keys.EXPORTED + project, json.dumps(positions(store, project)))


def _values_under(store: Store, prefix: str) -> list[str]:
    return store.column(Local.select(Local.value).where(Local.name.startswith(prefix)))


# Reading operations for other stores


def all_numbers(store: Store, project: str) -> list[int]:
    """Return the row numbers of a project's shared operations, in a causal order that is the same in every store."""
    table = models.Operation
    shared = table.select(table.n).where(table.project == project, table.replica != LOCAL)
    return store.column(shared.order_by(table.clock, table.uid))


def numbers_after(store: Store, project: str, known: Positions) -> list[int]:
    """Return the row numbers of the operations that come after the `known` positions, in causal order."""
    ordered = []
    for stream in positions(store, project):
        highest = 0  # A stream stays in order even where its clocks do not, as after a fork.
        for clock, sequence, n in store.run(_REST_OF_STREAM, [project, *stream.split("-"), known.get(stream, 0)]):
            highest = max(highest, clock)
            ordered.append((highest, stream, sequence, n))
    return [n for *_, n in sorted(ordered)]


def read(store: Store, numbers: list[int]) -> Iterator[Operation]:
    """Yield the operations with these row numbers, without the parts that stay on this machine."""
    for batch in _read_batches(store, numbers):
        changed = {change["record"] for _, one in batch for change in one["changes"]}
        local = set(store.column(_LOCAL_RECORDS, [json.dumps(list(changed))]))
        yield from _with_shared_uids(store, [(project, shared_part(one, local)) for project, one in batch])


def read_with_local(store: Store, numbers: list[int]) -> Iterator[Operation]:
    """Like `read`, but with the local parts. Use it only for operations that this store will apply again."""
    for batch in _read_batches(store, numbers):
        yield from _with_shared_uids(store, batch)


def is_local_record(record: StoredRecord) -> bool:
    """Return whether a record never leaves this store."""
    return record.record == "checkpoint" and "automatic" in record.fields


def shared_part(operation: Operation, local: Collection[str] = ()) -> Operation:
    """Return an operation without its changes to the `local` records, and without the local parts of other changes."""
    return {
        **operation,
        "changes": [
            {**change, "fields": _shared_fields(change["fields"], operation["format"])}
            for change in operation["changes"]
            # The purge of a local record is shared, since format 1 may have sent the record.
            if change["record"] not in local or change["fields"].get("gone") == "purged"
        ],
    }


def _shared_fields(fields: Fields, format: int) -> Fields:
    shared = dict(fields)
    for name, value in fields.items():
        if name == "git" and isinstance(value, dict):
            parts = _SHARED_GIT_STATE if format > 1 else _GIT_STATISTICS
            shared[name] = {part: value[part] for part in parts if part in value}
        elif isinstance(value, dict) and name.startswith("cites:") and isinstance(value.get("versions"), list):
            shared[name] = value | {"versions": list(map(_without_excerpt, value["versions"]))}
    return shared


def _without_excerpt(version: Any) -> Any:
    """Remove the cited lines of an uncommitted file, which format 1 kept with the citation."""
    return {name: part for name, part in version.items() if name != "excerpt"} if isinstance(version, dict) else version


def _read_batches(store: Store, numbers: list[int]) -> Iterator[list[tuple[str, Operation]]]:
    """Yield the stored operations in batches, each operation with its project."""
    for start in range(0, len(numbers), _BATCH_SIZE):
        wanted = [json.dumps(numbers[start : start + _BATCH_SIZE])]
        headings = store.run(_HEADINGS, wanted)
        changes = {uid: list(own) for uid, own in groupby(store.run(_CHANGES, wanted), key=lambda row: row[0])}
        batch = []
        for project, *values in headings:
            operation: Any = dict(zip(COLUMNS, values, strict=True))
            origin = operation["origin"]
            operation["changes"] = [
                Change(record=origin if uid == project else uid, replaces=replaces, fields=json.loads(fields))
                for _, uid, replaces, fields in changes.get(operation["uid"], ())
            ]
            batch.append((project, operation))
        yield batch


# Aliases
#
# An imported record's uid is derived from its source, so that teammates who import it get one record. But a store has
# only one record for each uid. A second project with that record keeps it under an alias, which never leaves the store.


def project_aliases(store: Connection, project: str) -> dict[str, str]:
    """Return a project's aliases, by the uid that other stores know."""
    return dict(store.run("SELECT shared, local FROM alias WHERE project = ?", [project]))


def needed_aliases(store: Store, project: str, uids: Iterable[str]) -> dict[str, str]:
    """Return a new local uid for each of these uids that another project in this store already uses."""
    taken = store.column(_IN_OTHER_PROJECTS, [json.dumps(list(uids)), project])
    # An alias starts like its uid, since repairs order records by uid and must agree between stores.
    return {uid: uid[:16] + derived_uid(uid, project)[16:] for uid in taken}


def add_aliases(store: Store, project: str, aliases: Mapping[str, str]) -> None:
    for shared, local in aliases.items():
        store.run(Alias.insert(project=project, shared=shared, local=local).on_conflict_ignore())


def with_local_uids(store: Store, project: str, incoming: Sequence[Operation]) -> list[Operation]:
    """Return incoming operations with their uids replaced by this project's aliases, creating aliases as needed."""
    created = (
        change["record"]
        for one in incoming
        for change in one["changes"]
        if not change["replaces"] and change["record"] != one["origin"]
    )
    add_aliases(store, project, needed_aliases(store, project, created))
    aliases = project_aliases(store, project)
    return [with_uids_replaced(one, aliases) for one in incoming]


def with_uids_replaced(operation: Operation, uids: Mapping[str, str]) -> Operation:
    """Replace uids wherever they appear in an operation: as a record, in a field's name or inside a value."""
    if not uids:
        return operation
    replaced: Operation = json.loads(re.sub(_UID, lambda found: uids.get(found[0], found[0]), json.dumps(operation)))
    return replaced


def _with_shared_uids(store: Store, batch: list[tuple[str, Operation]]) -> Iterator[Operation]:
    shared = {
        project: {local: uid for uid, local in project_aliases(store, project).items()}
        for project in {project for project, _ in batch}
    }
    return (with_uids_replaced(one, shared[project]) for project, one in batch)
