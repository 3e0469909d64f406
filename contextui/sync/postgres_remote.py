"""A remote that is one project in a PostgreSQL database. It also decides that project's claims."""

import hashlib
import json
import re
from collections.abc import Iterator
from typing import Any

from contextui.core.workspace import Workspace
from contextui.errors import BadInput
from contextui.store.operations import Operation, Positions
from contextui.sync import postgres_journal, postgres_url
from contextui.sync.addresses import Address, moved
from contextui.sync.postgres_database import Database
from contextui.sync.remote import Lease, RemoteError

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
    resolved = (postgres_url.parse(address.url).address,)
    connect(space, address._replace(resolved=resolved)).close()  # It checks the rest of the URL.
    return resolved


def connect(space: Workspace, address: Address) -> "PostgresRemote":
    target = postgres_url.parse(address.url)
    # Format 1 took no part of the address from the environment.
    before = address.resolved or (postgres_url.parse(address.url, {}).address,)
    if before != (target.address,):
        raise moved(address, before, [f"{target.address} (check PGHOST, PGPORT, PGDATABASE and PGUSER)"])
    if not (project := target.options.get("project")):
        raise BadInput(
            "A database holds many projects, so the URL must name this one. "
            f"End it with {'&' if '?' in address.url else '?'}project=NAME, the same for the whole team."
        )
    return PostgresRemote(Database(target), project)


def open_project(url: str, project: str) -> "PostgresRemote":
    """The project of that name, whichever the URL names. The network is not used yet; threads may share the result."""
    return PostgresRemote(Database(postgres_url.parse(url)), project)


class PostgresRemote:
    def __init__(self, database: Database, project: str) -> None:
        if not re.fullmatch(r"\w[\w./-]{0,199}", project, re.ASCII):
            raise BadInput("A project's name in PostgreSQL is a word, such as shop-api or acme/shop.")
        self._database, self._project = database, project

    def positions(self) -> Positions:
        with self._database.transaction() as run:
            return postgres_journal.positions(run, self._project)

    def fetch(self, known: Positions) -> Iterator[list[Any]]:
        with self._database.transaction() as run:
            batches = postgres_journal.beyond(run, self._project, known)
        for batch in batches:
            with self._database.transaction() as run:  # None stays open while the caller works.
                found = postgres_journal.read(run, batch)
            yield found

    def send(self, sent: list[Operation]) -> int:
        with self._database.transaction() as run:
            postgres_journal.lock(run, self._project)
            return postgres_journal.append(run, self._project, sent)

    def claim(self, wanted: Lease) -> Lease:
        place = {"project": self._project, "digest": _digest(wanted.subject)}
        with self._database.transaction() as run:
            # This locks the row also when it loses, so the lease that is read next is the one that won.
            run(_CLAIM, **place, holder=_digest(wanted.holder), body=json.dumps(wanted[:4]), lasts=wanted.lasts)
            (row,) = run(f"{_LEASES} AND digest = :digest", **place)
            run(_SWEEP, project=self._project)
        return _lease(*row)

    def release(self, subject: str, holder: str | None) -> None:
        with self._database.transaction() as run:
            run(
                "DELETE FROM contextui.lease "
                "WHERE project = :project AND digest = :digest AND holder = coalesce(:holder, holder)",
                project=self._project, digest=_digest(subject), holder=None if holder is None else _digest(holder),
            )  # fmt: skip

    def leases(self) -> list[Lease]:
        with self._database.transaction() as run:
            rows = run(f"{_LEASES} AND expires_at > {_NOW} ORDER BY expires_at", project=self._project)
        return [_lease(*row) for row in rows]

    def close(self) -> None:
        self._database.close()


def _digest(text: str) -> str:
    """Any text as a key that an index can hold."""
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()


def _lease(body: str, lasts: int) -> Lease:
    try:
        return Lease._make([*json.loads(body), lasts])
    except (ValueError, TypeError):
        raise RemoteError("A row of contextui.lease is damaged. Delete it.") from None
