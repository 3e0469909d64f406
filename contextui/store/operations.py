"""Operations in the form in which they leave the store and enter another: one JSON object each, with its changes."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any, TypedDict

from contextui.errors import StoreError
from contextui.model.records import Fields, StoredRecord
from contextui.store import meta_keys
from contextui.store.database import Store
from contextui.store.handles import derived_uid

FORMAT = 2
COLUMNS = (
    "uid", "origin", "replica", "sequence", "clock", "at", "actor", "instance", "session", "branch", "commit", "verb",
    "reverts", "format",
)  # fmt: skip
LOCAL = "local"
"""The replica of operations that never leave this store."""
PLACEHOLDER = "lost"
"""The verb of an operation without changes that keeps the place of one which this store cannot have."""

Positions = dict[str, int]
"""For each stream, which is what one replica made in one project, the last sequence number that someone has."""

_BATCH = 500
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


class Change(TypedDict):
    record: str
    """A change to the project's own record names the operation's `origin`."""
    replaces: str
    fields: dict[str, Any]


class Operation(TypedDict):
    uid: str
    origin: str
    """The project as the store that made the operation knew it. Each store keeps its own uid for a shared project."""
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


def all_numbers(store: Store, project: str) -> list[int]:
    """Of all a project's operations, in an order that is the same in every store and puts causes first."""
    query = "SELECT n FROM operation WHERE project = ? AND replica != ? ORDER BY clock, uid"
    return store.column(query, [project, LOCAL])


def stream_of(operation: Operation) -> str:
    return f"{operation['replica']}-{operation['origin']}"


def positions(store: Store, project: str) -> Positions:
    """It hops through the index from stream to stream, so it does not slow as the journal grows."""
    found: Positions = {}
    replica, origin = "", ""
    while row := store.run(_NEXT_STREAM, [project, replica, origin]):
        ((replica, origin, last),) = row
        if replica != LOCAL:
            found[f"{replica}-{origin}"] = last
    return found


def numbers_after(store: Store, project: str, known: Positions) -> list[int]:
    """The numbers of the operations that someone at `known` lacks, causes first."""
    query = (
        "SELECT clock, sequence, n FROM operation WHERE project = ? AND replica = ? AND origin = ? AND sequence > ? "
        "ORDER BY sequence"
    )
    ordered = []
    for name in positions(store, project):
        highest = 0  # A stream stays in order even where its clocks do not, as after a fork.
        for clock, sequence, n in store.run(query, [project, *name.split("-"), known.get(name, 0)]):
            ordered.append((highest := max(highest, clock), name, sequence, n))
    return [n for *_, n in sorted(ordered)]


def distance(start: Positions, end: Positions) -> int:
    return sum(max(last - start.get(name, 0), 0) for name, last in end.items())


def common_positions(one: Positions, other: Positions) -> Positions:
    return {name: min(one[name], other[name]) for name in one.keys() & other.keys()}


def positions_of(some: Iterable[Operation]) -> Positions:
    return {stream_of(one): one["sequence"] for one in sorted(some, key=lambda one: one["sequence"])}


def are_contiguous(known: Positions, arriving: Sequence[Operation]) -> bool:
    """Whether these leave no gap in any stream."""
    return len(contiguous_prefix(known, arriving)) == len(arriving)


def contiguous_prefix(known: Positions, arriving: Iterable[Operation]) -> list[Operation]:
    """Those that come before any gap in their stream, causes first."""
    reached, highest, ordered = dict(known), dict[str, int](), []
    for one in sorted(arriving, key=lambda one: one["sequence"]):
        if one["sequence"] <= (last := reached.get(name := stream_of(one), 0)) + 1:
            reached[name], highest[name] = max(last, one["sequence"]), max(highest.get(name, 0), one["clock"])
            ordered.append((highest[name], one))
    return [one for _, one in sorted(ordered, key=lambda pair: pair[0])]


def occupants(store: Store, project: str, some: Iterable[Operation]) -> dict[tuple[str, int], tuple[str, str]]:
    """The uid and verb of what this store has in the places of these operations, by stream and sequence number."""
    last = positions(store, project)
    places = [
        [one["replica"], one["origin"], one["sequence"]]
        for one in some
        if one["sequence"] <= last.get(stream_of(one), 0)
    ]
    rows = store.run(
        "SELECT replica || '-' || origin, sequence, uid, verb FROM json_each(?) CROSS JOIN operation "
        "WHERE project = ? AND replica = value ->> 0 AND origin = value ->> 1 AND sequence = value ->> 2",
        [json.dumps(places), project],
    )
    return {(name, sequence): (uid, verb) for name, sequence, uid, verb in rows}


def placeholder(heading: Mapping[str, Any]) -> Operation:
    """With the uid, stream, sequence number and times of the `heading`."""
    made: Any = dict.fromkeys(COLUMNS) | {"actor": "system", "instance": "system", "verb": PLACEHOLDER, "changes": []}
    made |= {name: heading[name] for name in ("uid", "origin", "replica", "sequence", "clock", "at")}
    operation: Operation = made | {"format": FORMAT}
    return operation


def as_line(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")) + "\n"


def read(store: Store, numbers: list[int]) -> Iterator[Operation]:
    """The operations as other stores may have them."""
    for batch in _stored(store, numbers):
        local = local_records(store, {change["record"] for _, one in batch for change in one["changes"]})
        yield from _without_aliases(store, [(project, shared_part(one, local)) for project, one in batch])


def read_with_local(store: Store, numbers: list[int]) -> Iterator[Operation]:
    """Like `read`, with what stays local. For operations that are to be taken in again by this store."""
    for batch in _stored(store, numbers):
        yield from _without_aliases(store, batch)


def _without_aliases(store: Store, batch: list[tuple[str, Operation]]) -> Iterator[Operation]:
    shared = {
        project: {local: uid for uid, local in project_aliases(store, project).items()}
        for project in {project for project, _ in batch}
    }
    return (with_uids_replaced(one, shared[project]) for project, one in batch)


def _stored(store: Store, numbers: list[int]) -> Iterator[list[tuple[str, Operation]]]:
    """In batches, each operation with its project."""
    columns = ", ".join(f'"{name}"' for name in COLUMNS)
    for start in range(0, len(numbers), _BATCH):
        wanted = [json.dumps(numbers[start : start + _BATCH])]
        rows = store.run(f"SELECT project, {columns} FROM json_each(?) CROSS JOIN operation ON n = value", wanted)
        changes = store.run(
            "SELECT operation, record, replaces, fields FROM json_each(?) CROSS JOIN operation ON operation.n = value "
            "CROSS JOIN change ON operation = uid ORDER BY operation, change.n",
            wanted,
        )
        by_operation = {uid: list(own) for uid, own in groupby(changes, key=lambda row: row[0])}
        batch = []
        for project, *values in rows:
            operation: Any = dict(zip(COLUMNS, values, strict=True))
            operation["changes"] = [
                Change(
                    record=operation["origin"] if uid == project else uid, replaces=replaces, fields=json.loads(fields)
                )
                for _, uid, replaces, fields in by_operation.get(operation["uid"], ())
            ]
            batch.append((project, operation))
        yield batch


_UID = "[0-9a-f]{32}"
_TAKEN = "SELECT uid FROM json_each(?) CROSS JOIN record ON uid = value WHERE project != ?"


def project_aliases(store: Store, project: str) -> dict[str, str]:
    """Each alias, by the uid that other stores know."""
    return dict(store.run("SELECT shared, local FROM alias WHERE project = ?", [project]))


def needed_aliases(store: Store, project: str, uids: Iterable[str]) -> dict[str, str]:
    """An alias for each of these uids that another project has. It starts as the uid does, which merging goes by."""
    taken = store.column(_TAKEN, [json.dumps(list(uids)), project])
    return {uid: uid[:16] + derived_uid(uid, project)[16:] for uid in taken}


def add_aliases(store: Store, project: str, aliases: Mapping[str, str]) -> None:
    store.run_many("INSERT OR IGNORE INTO alias VALUES (?, ?, ?)", ((project, *pair) for pair in aliases.items()))


def with_local_uids(store: Store, project: str, arriving: Sequence["Operation"]) -> list["Operation"]:
    """The operations with this store's uids. The caller holds the write lock."""
    made = (
        c["record"] for one in arriving for c in one["changes"] if not c["replaces"] and c["record"] != one["origin"]
    )
    add_aliases(store, project, needed_aliases(store, project, made))
    aliases = project_aliases(store, project)
    return [with_uids_replaced(one, aliases) for one in arriving]


def with_uids_replaced(operation: "Operation", uids: Mapping[str, str]) -> "Operation":
    """A uid may stand anywhere in a change: as its record, in a field's name or inside a value."""
    if not uids:
        return operation
    translated: Operation = json.loads(re.sub(_UID, lambda found: uids.get(found[0], found[0]), json.dumps(operation)))
    return translated


_STATISTICS = ("staged", "unstaged")
"""All that is shared of format 1's git state, which listed new files and unpushed commits among the others."""
_SHARED_GIT_STATE = (*_STATISTICS, "changed_files", "recent_commits")
_LOCAL_RECORDS = """
    SELECT uid FROM json_each(?) CROSS JOIN record ON uid = value
    WHERE record = 'checkpoint' AND extra ->> 'automatic' IS NOT NULL"""


def is_local_record(state: StoredRecord) -> bool:
    return state.record == "checkpoint" and "automatic" in state.fields


def local_records(store: Store, uids: Iterable[str]) -> set[str]:
    return set(store.column(_LOCAL_RECORDS, [json.dumps(list(uids))]))


def shared_part(operation: "Operation", local: Collection[str] = ()) -> "Operation":
    """An operation without its changes to the `local` records, and without the local parts of other changes."""
    return {
        **operation,
        "changes": [
            {**change, "fields": _shared_fields(change["fields"], operation["format"])}
            for change in operation["changes"]
            # Its purge is shared, since format 1 may have sent the record.
            if change["record"] not in local or change["fields"].get("gone") == "purged"
        ],
    }


def _shared_fields(fields: Fields, format: int) -> Fields:
    shared = dict(fields)
    for name, value in fields.items():
        if name == "git" and isinstance(value, dict):
            parts = _SHARED_GIT_STATE if format > 1 else _STATISTICS
            shared[name] = {part: value[part] for part in parts if part in value}
        elif isinstance(value, dict) and name.startswith("cites:") and isinstance(value.get("versions"), list):
            shared[name] = value | {"versions": list(map(_without_excerpt, value["versions"]))}
    return shared


def _without_excerpt(version: Any) -> Any:
    """Format 1 kept the cited lines of an uncommitted file with the citation."""
    return {name: part for name, part in version.items() if name != "excerpt"} if isinstance(version, dict) else version


_EXPORT_WAIT_SECONDS = 1


def agreed_positions(store: Store, project: str, remote: str) -> Positions:
    """How far each stream is known to hold the same operations here and at a remote."""
    return dict(json.loads(store.get_meta(_agreed_key(project, remote)) or "{}"))


def set_agreed_positions(store: Store, project: str, remote: str, positions: Positions) -> None:
    store.set_meta(_agreed_key(project, remote), json.dumps(positions))


def shared_positions(store: Store, project: str, *, exported: bool = False) -> Positions:
    """How far some remote, past or present, is known to have each stream; if `exported`, or some export."""
    found: Positions = {}
    query = "SELECT iif(name LIKE ?2, value -> 0, value) FROM local WHERE name LIKE ?1 OR name LIKE ?2 OR name = ?3"
    names = [_agreed_key(project, "%"), f"{meta_keys.REMOTE}{project}/%", meta_keys.EXPORTED + project * exported]
    for positions in store.column(query, names):
        found |= {stream: max(last, found.get(stream, 0)) for stream, last in json.loads(positions).items()}
    return found


def record_export(store: Store, project: str) -> None:
    """Others may come to have all that the project has now. A store that cannot be written is exported all the same."""
    with suppress(StoreError), store.transaction(_EXPORT_WAIT_SECONDS):
        store.set_meta(meta_keys.EXPORTED + project, json.dumps(positions(store, project)))


def _agreed_key(project: str, remote: str) -> str:
    return f"{meta_keys.AGREED}{project}/{remote}"
