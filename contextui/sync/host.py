"""The projects that a server hosts. Each has its own store, so no id, link or query can reach another project."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from threading import RLock
from typing import Any, NamedTuple, TypeVar

from contextui.core import actors, claims, folders, references
from contextui.core.actors import Actor
from contextui.core.workspace import Workspace, prefix_for
from contextui.errors import BadInput, Conflict, ContextuiError, NotFound
from contextui.git.location import Location
from contextui.model import fields
from contextui.model.vocabulary import MAX_TITLE_LENGTH
from contextui.paths import SERVED_PROJECTS_DIR
from contextui.store import claim_queries, ingest, journal, meta_keys, operations, purge, records, validation
from contextui.store.claim_queries import LAPSED_KEPT
from contextui.store.database import Store
from contextui.store.journal import Origin
from contextui.store.operations import Operation, Positions
from contextui.sync import leases
from contextui.sync.remotes import LONGEST_LEASE, Address, Arbiter, Lease, RemoteError
from contextui.sync.server_keys import Key
from contextui.text import fold, is_unicode

T = TypeVar("T")
# A page of a pull ends when it reaches either of these sizes.
_CHANGES_A_BATCH = 5000
_CHARACTERS_A_BATCH = 4_000_000
_PURGE_TIMEOUT = 2
"""How many seconds a purge waits for readers of the store. If it times out, a later request finishes it."""
_STORE_TIMEOUT = 45.0
"""How many seconds a request waits for the write lock, which a large push can hold for long."""


class GuestWorkspace(Workspace):
    """The workspace of a client on another machine.

    It has no git repository and its folder cannot exist, so no action can touch the server's files.
    """

    def __init__(self, store: Store, uid: str, name: str, actor: actors.Actor) -> None:
        super().__init__(store, Path(os.devnull, name), actor=actor)
        self._uid = uid

    def fresh(self, *, project: str | None = None) -> Workspace:
        return GuestWorkspace(self.store, self._uid, self.directory.name, self.actor)

    @cached_property
    def location(self) -> Location:
        return Location(self.directory)

    @property
    def is_in_own_folder(self) -> bool:
        return False

    def _folder(self) -> folders.Match:
        if self._match is None or self._match.project is None:
            project = self._uid if records.get(self.store, self._uid) else None
            self._match = folders.Match(folders.Anchor(self.directory, None), project)
        return self._match

    def _ensure_project(self) -> None:
        """Create the project's record if a client writes before any push has brought that record."""
        if not self.project:
            name = self.directory.name
            with journal.transaction(self.store, Origin(self._uid, *actors.SYSTEM), "project.create") as transaction:
                handle = records.new_handle(self.store, self._uid)
                fields = {"record": "project", "handle": handle, "title": name, "prefix": prefix_for(name)}
                transaction.create(self._uid, fields)


class StoredProject:
    """One project of a store, as a `Remote` and an `Arbiter`.

    Its leases are the store's own claims, so agents that work on the server compete with clients that sync.
    """

    def __init__(self, store: Store, project: str) -> None:
        self._store, self._project = store, project

    def positions(self) -> Positions:
        return operations.positions(self._store, self._project)

    def fetch(self, known: Positions) -> Iterator[list[Any]]:
        batch: list[Operation] = []
        changes = characters = 0
        for operation in operations.read(self._store, operations.numbers_after(self._store, self._project, known)):
            batch.append(ingest.prepare_to_send(operation)[0])
            changes += len(operation["changes"]) or 1
            characters += len(operations.as_line(operation))
            if changes >= _CHANGES_A_BATCH or characters >= _CHARACTERS_A_BATCH:
                yield batch
                batch, changes, characters = [], 0, 0
        if batch:
            yield batch

    def send(self, arriving: Sequence[object]) -> None:
        """Apply the operations that a client pushed. If any is invalid, none is applied."""
        try:
            checked = [validation.checked(one) for one in arriving]
        except validation.Invalid as error:
            raise BadInput(f"An operation cannot be used. {error} Nothing was taken in.") from None
        with self._store.transaction():
            ingest.apply_operations(self._store, self._project, checked)
            claim_queries.admit_pending_leases(self._store, self._project)
        purge.finish(self._store, _PURGE_TIMEOUT)

    def apply_from_database(self, fetched: Sequence[object]) -> None:
        """Apply operations from the server's PostgreSQL database. Invalid ones are set aside, not refused."""
        try:
            with self._store.transaction():
                receiver = ingest.Receiver(self._store, self._project)
                receiver.take_in(receiver.checked(fetched))
                claim_queries.admit_pending_leases(self._store, self._project)
        except validation.TooNew as error:
            raise BadInput(f"The server's database holds an operation that it cannot use. {error}") from None
        purge.finish(self._store, _PURGE_TIMEOUT)

    def close(self) -> None:
        self._store.close()

    def claim(self, wanted: Lease) -> Lease:
        with self._store.transaction():
            now = self._store.clock()
            for held in self._leases(now, wanted.subject):
                if held.holder != wanted.holder:
                    return held
            claim_queries.delete_expired_leases(self._store, now - LAPSED_KEPT)
            claim_queries.put_lease(self._store, self._project, claim_queries.ClaimRow(*wanted, now + wanted.lasts))
        return wanted

    def release(self, subject: str, holder: str | None) -> None:
        with self._store.transaction():
            claim_queries.delete_lease(self._store, self._project, subject, holder)
        if subject.startswith(claims.TEXT_PREFIX):  # Its holder may be purging the text, which the log would keep.
            self._store.truncate_log(_PURGE_TIMEOUT)

    def leases(self) -> list[Lease]:
        return self._leases(self._store.clock())

    def _leases(self, now: int, subject: str | None = None) -> list[Lease]:
        active_claims = claim_queries.leases(self._store, self._project, now, subject)
        return [Lease(*row[:4], lasts=row.expires_at - now) for row in active_claims]


class Page(NamedTuple):
    """One batch of a pull: its operations, the positions after applying them, and whether more batches follow."""

    operations: list[Any]
    reached: Positions
    more: bool


class Project:
    """A hosted project.

    If `database` is a PostgreSQL URL, the database holds the operations and decides claims, and the project's SQLite
    store is a working copy.
    """

    def __init__(self, home: Path, name: str, database: str | None = None) -> None:
        self.name = name
        self.store = Store(home / SERVED_PROJECTS_DIR / name, timeout=_STORE_TIMEOUT)
        with self.store.transaction():
            self._uid = self.store.get_meta(meta_keys.SERVED_PROJECT) or self.store.new_uid()
            self.store.set_meta(meta_keys.SERVED_PROJECT, self._uid)
        self._copy = StoredProject(self.store, self._uid)
        self._database = database
        self._connection: Any = None
        self._connection_lock = RLock()

    def workspace(self, key: Key) -> GuestWorkspace:
        """Return a workspace in which the key's holder is the actor."""
        return GuestWorkspace(self.store, self._uid, self.name, Actor(key.name, f"{key.name}:key:{key.id}"))

    def positions(self) -> Positions:
        self.sync_database()
        return self._copy.positions()

    def page(self, known: object) -> Page:
        """Return the first batch of the operations after the positions `known`."""
        if not (isinstance(known, dict) and validation.are_positions(known)):
            raise BadInput("known must map streams to sequence numbers, as the positions do.")
        end = self.positions()
        batch = next(self._copy.fetch(known), [])
        reached = known | operations.positions_of(batch)
        return Page(batch, reached, bool(batch and operations.distance(reached, end)))

    def send(self, arriving: Sequence[object]) -> None:
        """Apply a client's push to the store and then to the database, so that the database gets only valid data."""
        self.sync_database()
        self._copy.send(arriving)
        self.sync_database()

    def claim(self, key: Key, wanted: Lease) -> Lease:
        """Validate and make a client's request for a lease. Return the lease now in force, which may be a rival's."""
        _check_texts(wanted.subject, wanted.text or "", wanted.actor, wanted.holder)
        if not 0 < wanted.lasts <= LONGEST_LEASE:
            raise BadInput("A claim lasts a number of microseconds, from 1 up to 100 years' worth.")
        subject, text = self._subject(key, wanted.subject)
        with self._arbiter() as arbiter:
            return arbiter.claim(wanted._replace(subject=subject, text=text and (wanted.text or text)))

    def release(self, key: Key, subject: str, holder: str | None) -> None:
        _check_texts(subject, holder or "")
        subject, _ = self._subject(key, subject)
        with self._arbiter() as arbiter:
            arbiter.release(subject, holder)

    def issue_ids(self, some: Sequence[Lease]) -> dict[str, str]:
        """Return the id of each leased issue that has been pushed, by subject."""
        return {state.uid: state.handle for state in records.where(self.store, "uid", *(one.subject for one in some))}

    def leases(self) -> list[Lease]:
        with self._arbiter() as arbiter:
            return arbiter.leases()

    def sync_database(self) -> None:
        """Finish any purge that a reader delayed, and sync the store with the PostgreSQL database if there is one."""
        purge.finish(self.store)
        if self._database:
            with self._connected() as database:
                theirs = database.positions()
                if operations.distance(ours := self._copy.positions(), theirs):
                    for batch in database.fetch(ours):
                        self._copy.apply_from_database(batch)
                for batch in self._copy.fetch(theirs):
                    database.send(batch)

    def reconcile(self, space: Workspace) -> None:
        """Sync the store's operations and claims with the database. Call it before and after a client's work."""
        self.sync_database()
        if self._database and space.project:
            with self._connected() as database:
                leases.Leases(space, database).reconcile(has_pushed=True)

    def run_write(self, space: Workspace, work: Callable[[], T]) -> T:
        """Run a client's write.

        If the database refuses a claim that the write made, copy the winner's claim and run the write again.
        """
        if not self._database:
            return work()
        with self._connected() as database:
            for _ in range(leases.MAX_ATTEMPTS):
                before = leases.active_claims(space)
                result = work()
                new, is_granted = sorted(leases.missing_from(leases.active_claims(space), before)), False
                try:
                    is_granted = not any(map(leases.Leases(space, database).request, new))
                finally:
                    if not is_granted:
                        claims.drop_refused(space, [row.subject for row in new])
                if is_granted:
                    return result
                self.reconcile(space)
        raise Conflict(leases.OUT_OF_ATTEMPTS)

    def close(self) -> None:
        self._disconnect()
        self.store.close()

    def _subject(self, key: Key, given: str) -> tuple[str, str | None]:
        """Return the lease subject for an issue reference or a free-text claim, and the free text (None for an issue).

        A uid is accepted unchecked, since its issue may not have been pushed yet.
        """
        if fields.is_uid(given):
            return given, None
        if given.startswith(claims.TEXT_PREFIX) and (text := given.removeprefix(claims.TEXT_PREFIX).strip()):
            return claims.TEXT_PREFIX + fold(text), text
        self.sync_database()
        try:
            return references.resolve(self.workspace(key), given, "issue").uid, None
        except NotFound as error:
            error.add_context(after=f" What is no issue is claimed as {claims.TEXT_PREFIX}TEXT.")
            raise

    @contextmanager
    def _arbiter(self) -> Iterator[Arbiter]:
        if self._database:
            with self._connected() as database:
                yield database
        else:
            yield self._copy

    @contextmanager
    def _connected(self) -> Iterator[Any]:
        """Yield the shared database connection to one thread at a time. The connection is reopened after a failure."""
        assert self._database
        with self._connection_lock:
            try:
                if self._connection is None:
                    from contextui.sync.postgres_remote import open_project

                    self._connection = open_project(self._database, self.name)
                yield self._connection
            except RemoteError as error:
                self._disconnect()
                raise type(error)(Address("", self._database).censored(error.message)) from None

    def _disconnect(self) -> None:
        with self._connection_lock, suppress(ContextuiError):
            connection, self._connection = self._connection, None
            if connection:
                connection.close()


class Host:
    """All of a server's projects. Each is opened when it is first requested."""

    def __init__(self, home: Path, database: str | None = None) -> None:
        if database and not database.startswith(("postgresql://", "postgres://")):
            raise BadInput("The database's URL begins with postgresql://. Without one, projects are kept in SQLite.")
        self.home = home
        self._database = database
        self._projects: dict[str, Project] = {}
        self._lock = RLock()

    def project(self, name: str) -> Project:
        with self._lock:
            if name not in self._projects:
                self._projects[name] = Project(self.home, name, self._database)
            return self._projects[name]

    def close(self) -> None:
        with self._lock:
            for project in self._projects.values():
                project.close()


def _check_texts(*texts: str) -> None:
    if not all(len(one) <= 4 * MAX_TITLE_LENGTH and is_unicode(one) for one in texts):
        raise BadInput(f"Each text of a claim is valid Unicode of at most {4 * MAX_TITLE_LENGTH:,} characters.")
