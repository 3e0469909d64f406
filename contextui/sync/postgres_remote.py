"""A remote that is one project in a PostgreSQL database. It also decides that project's claims.

Big tables are read only by key, through a subquery that the planner cannot flatten (`OFFSET 0`). A small sync is then
fast whatever the table statistics say.
"""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from contextui.core.workspace import Workspace
from contextui.errors import BadInput
from contextui.model.fields import is_uid
from contextui.store import operations
from contextui.store.operations import Operation, Positions
from contextui.store.purge_rules import ERASED, PurgeSet
from contextui.sync import postgres_connection
from contextui.sync.postgres_connection import Database, Run
from contextui.sync.remotes import Address, Lease, RemoteError, moved_error

Key = Sequence[int]
"""An operation's stream and sequence number."""
_BYTES_A_BATCH = 2_000_000
"""About how many bytes of operations a pull reads in one transaction."""
_KEYS_AFTER = """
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

_NOW = "(extract(epoch FROM clock_timestamp()) * 1000000)::bigint"
_CLAIM = f"""
    INSERT INTO contextui.lease AS held VALUES (:project, :digest, :holder, :body, {_NOW} + :lasts)
    ON CONFLICT (project, digest) DO UPDATE
    SET holder = excluded.holder, body = excluded.body, expires_at = excluded.expires_at
    WHERE held.holder = excluded.holder OR held.expires_at <= {_NOW}"""
_LEASES = f"SELECT body, greatest(expires_at - {_NOW}, 1) FROM contextui.lease WHERE project = :project"
_SWEEP = f"""
    DELETE FROM contextui.lease WHERE project = :project AND digest IN (
        SELECT digest FROM contextui.lease WHERE project = :project AND expires_at <= {_NOW} FOR UPDATE SKIP LOCKED
    )"""


def resolve(space: Workspace, address: Address) -> tuple[str, ...]:
    """Check a new remote, and return its address without credentials."""
    resolved = (postgres_connection.parse_url(address.url).address,)
    connect(space, address._replace(resolved=resolved)).close()  # It checks the rest of the URL.
    return resolved


def connect(space: Workspace, address: Address) -> "PostgresRemote":
    """Return the remote project, or raise `Moved` if the URL and PG* variables now name another database."""
    target = postgres_connection.parse_url(address.url)
    # Store format 1 saved no address, and ignored the PG* variables.
    before = address.resolved or (postgres_connection.parse_url(address.url, {}).address,)
    if before != (target.address,):
        raise moved_error(address, before, [f"{target.address} (check PGHOST, PGPORT, PGDATABASE and PGUSER)"])
    if not (project := target.options.get("project")):
        raise BadInput(
            "A database holds many projects, so the URL must name this one. "
            f"End it with {'&' if '?' in address.url else '?'}project=NAME, the same for the whole team."
        )
    return PostgresRemote(Database(target), project)


def open_project(url: str, project: str) -> "PostgresRemote":
    """Return the named project as a thread-safe remote that connects at first use. The URL's `project` is ignored."""
    return PostgresRemote(Database(postgres_connection.parse_url(url)), project)


class PostgresRemote:
    """One project in the database, as a `Remote` and an `Arbiter`."""

    def __init__(self, database: Database, project: str) -> None:
        if not re.fullmatch(r"\w[\w./-]{0,199}", project, re.ASCII):
            raise BadInput("A project's name in PostgreSQL is a word, such as shop-api or acme/shop.")
        self._database, self._project = database, project

    def positions(self) -> Positions:
        with self._database.transaction() as run:
            return read_positions(run, self._project)

    def fetch(self, known: Positions) -> Iterator[list[Any]]:
        with self._database.transaction() as run:
            batches = keys_after(run, self._project, known)
        for batch in batches:
            with self._database.transaction() as run:  # No transaction stays open while the caller works.
                found = read_operations(run, batch)
            yield found

    def send(self, sent: list[Operation]) -> int:
        with self._database.transaction() as run:
            _lock_project(run, self._project)
            return append_operations(run, self._project, sent)

    def claim(self, wanted: Lease) -> Lease:
        place = {"project": self._project, "digest": _digest(wanted.subject)}
        with self._database.transaction() as run:
            # This locks the row even if the claim is refused, so the next query reads the winning lease.
            run(_CLAIM, **place, holder=_digest(wanted.holder), body=json.dumps(wanted[:4]), lasts=wanted.lasts)
            (row,) = run(f"{_LEASES} AND digest = :digest", **place)
            run(_SWEEP, project=self._project)
        return _lease(*row)

    def release(self, subject: str, holder: str | None) -> None:
        with self._database.transaction() as run:
            run(
                "DELETE FROM contextui.lease "
                "WHERE project = :project AND digest = :digest AND holder = coalesce(:holder, holder)",
                project=self._project,
                digest=_digest(subject),
                holder=None if holder is None else _digest(holder),
            )

    def leases(self) -> list[Lease]:
        with self._database.transaction() as run:
            rows = run(f"{_LEASES} AND expires_at > {_NOW} ORDER BY expires_at", project=self._project)
        return [_lease(*row) for row in rows]

    def close(self) -> None:
        self._database.close()


def _digest(text: str) -> str:
    """Return a hash of the text, which is short enough for an index key."""
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()


def _lease(body: str, lasts: int) -> Lease:
    try:
        return Lease._make([*json.loads(body), lasts])
    except (ValueError, TypeError):
        raise RemoteError("A row of contextui.lease is damaged. Delete it.") from None


def read_positions(run: Run, project: str) -> Positions:
    return dict(run("SELECT name, last FROM contextui.stream WHERE project = :project", project=project))


def keys_after(run: Run, project: str, known: Positions) -> list[list[Key]]:
    """Return the keys of the operations after `known`, in batches. Each operation comes after its dependencies."""
    batches: list[list[Key]] = []
    room = 0
    for stream, sequence, size in run(_KEYS_AFTER, project=project, known=json.dumps(known)):
        if size > room:
            batches.append([])
            room = _BYTES_A_BATCH
        batches[-1].append((stream, sequence))
        room -= size
    return batches


def read_operations(run: Run, keys: list[Key]) -> list[Any]:
    return _parsed(run(_READ, streams=[key[0] for key in keys], sequences=[key[1] for key in keys]))


def _parsed(rows: list[list[str]]) -> list[Any]:
    try:
        return [json.loads(body) for (body,) in rows]
    except (ValueError, RecursionError):
        raise RemoteError("A row of contextui.operation is damaged. Restore the database from a backup.") from None


def _lock_project(run: Run, project: str) -> None:
    """Create the project if it is new, and lock it against other writers until the transaction ends."""
    run(
        "INSERT INTO contextui.project VALUES (:project) ON CONFLICT (name) DO UPDATE SET name = '' WHERE false",
        project=project,
    )


def append_operations(run: Run, project: str, sent: list[Operation]) -> int:
    """Store operations, and return how many were skipped because their sequence numbers were already in use.

    The caller must hold the project's lock.
    """
    held = read_positions(run, project)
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
    """Record the purges, and erase their text from stored operations. `origins` are the project's uids."""
    run(
        "INSERT INTO contextui.purged SELECT :project, unnest(:records::uuid[]) ON CONFLICT DO NOTHING",
        project=project,
        records=list(purges.records),
    )
    copies = {uid for _, record in purges.places for uid in ([record] if record else origins) if is_uid(uid)}
    keys = run(_CHANGING, project=project, records=list(purges.records | copies))
    for (stream, sequence), one in zip(keys, read_operations(run, keys), strict=True):
        run(
            "UPDATE contextui.operation SET body = :body WHERE stream = :id AND sequence = :sequence",
            body=_body(one, purges),
            id=stream,
            sequence=sequence,
        )


def _body(operation: Operation, purges: PurgeSet) -> str:
    return json.dumps(purges.applied_to(operation), separators=(",", ":"))
