"""A project's operations in PostgreSQL.

Big tables are read only by key, through a subquery that the planner cannot flatten (`OFFSET 0`): whatever its
statistics say, a small sync then stays small.
"""

import json
from collections.abc import Sequence
from typing import Any

from contextui.model.fields import is_uid
from contextui.store import operations
from contextui.store.operations import Operation, Positions
from contextui.store.purge_rules import ERASED, PurgeSet
from contextui.sync.postgres_database import Run
from contextui.sync.remote import RemoteError

Key = Sequence[int]
"""An operation's stream and sequence number."""

_BYTES_A_BATCH = 2_000_000
_BEYOND = """
    SELECT id, wanted, size FROM contextui.stream,
    generate_series(coalesce((:known::jsonb ->> name)::bigint, 0) + 1, last) AS wanted,
    LATERAL (SELECT clock, size FROM contextui.operation WHERE stream = id AND sequence = wanted OFFSET 0) AS found
    WHERE project = :project ORDER BY max(clock) OVER (PARTITION BY id ORDER BY wanted), id, wanted"""
_READ = """
    SELECT body FROM unnest(:streams::integer[], :sequences::bigint[]) WITH ORDINALITY AS wanted (id, number, place),
    LATERAL (SELECT body FROM contextui.operation WHERE stream = id AND sequence = number OFFSET 0) AS found
    ORDER BY place"""
_ADVANCE = """
    INSERT INTO contextui.stream (project, name, last) SELECT :project, key, value::bigint FROM json_each_text(:reached)
    ON CONFLICT (project, name) DO UPDATE SET last = excluded.last RETURNING name, id"""
_PURGED = """
    SELECT replace(wanted::text, '-', '') FROM unnest(:records::uuid[]) AS wanted,
    LATERAL (SELECT FROM contextui.purged WHERE project = :project AND record = wanted OFFSET 0) AS found"""
_CHANGING = """
    SELECT DISTINCT stream, sequence FROM unnest(:records::uuid[]) AS wanted,
    LATERAL (SELECT stream, sequence FROM contextui.change WHERE record = wanted OFFSET 0) AS found
    WHERE stream IN (SELECT id FROM contextui.stream WHERE project = :project)"""
_ERASING_COPIES = f"""
    SELECT body FROM ({_CHANGING}) AS changing, LATERAL (
        SELECT body FROM contextui.operation WHERE stream = changing.stream AND sequence = changing.sequence OFFSET 0
    ) AS found WHERE strpos(body, '"{ERASED}"') > 0"""
_INSERT = """
    INSERT INTO contextui.operation SELECT stream, sequence, clock, length(body), body
    FROM json_to_recordset(:rows) AS given (stream integer, sequence bigint, clock bigint, body text)"""
_INDEX = """
    INSERT INTO contextui.change SELECT record, stream, sequence
    FROM json_to_recordset(:rows) AS given (record uuid, stream integer, sequence bigint)"""


def positions(run: Run, project: str) -> Positions:
    return dict(run("SELECT name, last FROM contextui.stream WHERE project = :project", project=project))


def beyond(run: Run, project: str, known: Positions) -> list[list[Key]]:
    """In batches, causes first."""
    batches: list[list[Key]] = []
    room = 0
    for stream, sequence, size in run(_BEYOND, project=project, known=json.dumps(known)):
        if size > room:
            batches.append([])
            room = _BYTES_A_BATCH
        batches[-1].append((stream, sequence))
        room -= size
    return batches


def read(run: Run, keys: list[Key]) -> list[Any]:
    return _parsed(run(_READ, streams=[key[0] for key in keys], sequences=[key[1] for key in keys]))


def _parsed(rows: list[list[str]]) -> list[Any]:
    try:
        return [json.loads(body) for (body,) in rows]
    except (ValueError, RecursionError):
        raise RemoteError("A row of contextui.operation is damaged. Restore the database from a backup.") from None


def lock(run: Run, project: str) -> None:
    """Make the project if it is new. Its writers take turns from here until they commit."""
    run(
        "INSERT INTO contextui.project VALUES (:project) ON CONFLICT (name) DO UPDATE SET name = '' WHERE false",
        project=project,
    )


def append(run: Run, project: str, sent: list[Operation]) -> int:
    """The caller holds the project's `lock`. Returns how many it had numbers for already."""
    held = positions(run, project)
    by_place = {(operations.stream_of(one), one["sequence"]): one for one in sent}
    if not (new := [one for (stream, sequence), one in by_place.items() if sequence > held.get(stream, 0)]):
        return len(sent)
    if not operations.are_contiguous(held, new):
        raise RemoteError("The remote lacks operations that come before these, so it kept none. Push again.")
    ids = dict(run(_ADVANCE, project=project, reached=json.dumps(operations.positions_of(new))))
    origins = list({stream.partition("-")[2] for stream in held})
    if purges := PurgeSet().add_operations(new):
        _purge(run, project, purges, origins)
    changed = list({change["record"] for one in new for change in one["changes"]})
    purges.records.update(uid for (uid,) in run(_PURGED, project=project, records=changed))
    purges.add_operations(_parsed(run(_ERASING_COPIES, project=project, records=origins)))
    rows, index = [], []
    for one in new:
        key = {"stream": ids[operations.stream_of(one)], "sequence": one["sequence"]}
        rows.append({**key, "clock": one["clock"], "body": _body(one, purges)})
        index += [{**key, "record": change["record"]} for change in one["changes"]]
    run(_INSERT, rows=json.dumps(rows))
    run(_INDEX, rows=json.dumps(index))
    return len(sent) - len(new)


def _purge(run: Run, project: str, purges: PurgeSet, origins: list[str]) -> None:
    """`origins` are the uids that the project's own record goes by."""
    run(
        "INSERT INTO contextui.purged SELECT :project, unnest(:records::uuid[]) ON CONFLICT DO NOTHING",
        project=project, records=list(purges.records),
    )  # fmt: skip
    copies = {uid for _, record in purges.places for uid in ([record] if record else origins) if is_uid(uid)}
    keys = run(_CHANGING, project=project, records=list(purges.records | copies))
    for (stream, sequence), one in zip(keys, read(run, keys), strict=True):
        run(
            "UPDATE contextui.operation SET body = :body WHERE stream = :id AND sequence = :sequence",
            body=_body(one, purges), id=stream, sequence=sequence,
        )  # fmt: skip


def _body(operation: Operation, purges: PurgeSet) -> str:
    return json.dumps(purges.applied_to(operation), separators=(",", ":"))
