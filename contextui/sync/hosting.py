"""What a server keeps: its keys, and its projects as remotes."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from threading import RLock
from typing import Any, NamedTuple, TypeVar

from contextui.core import actors, claims, folders, references
from contextui.core.actors import Actor
from contextui.core.claim_losses import LAPSED_KEPT
from contextui.core.workspace import Workspace, prefix_for
from contextui.errors import BadInput, Conflict, ContextuiError, NotFound
from contextui.git.location import Location
from contextui.model import fields
from contextui.model.vocabulary import MAX_TITLE_LENGTH
from contextui.paths import SERVED_PROJECTS_DIR
from contextui.store import handles, ingest, journal, meta_keys, operations, purge, records, validation
from contextui.store.database import Store
from contextui.store.journal import Origin
from contextui.store.operations import Operation, Positions
from contextui.sync import leases
from contextui.sync.addresses import Address
from contextui.sync.remote import LONGEST_LEASE, Arbiter, Lease, RemoteError
from contextui.sync.server_keys import Key
from contextui.text import fold, is_unicode


class GuestWorkspace(Workspace):
    """It has no git, and its folder is one that cannot exist, so nothing done in it meets the server's files."""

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
        """Only when a write comes before any push, which would have brought the project's own record."""
        if not self.project:
            name = self.directory.name
            with journal.transaction(self.store, Origin(self._uid, *actors.SYSTEM), "project.create") as transaction:
                handle = handles.new_handle(self.store, self._uid)
                fields = {"record": "project", "handle": handle, "title": name, "prefix": prefix_for(name)}
                transaction.create(self._uid, fields)


_CHANGES_A_BATCH = 5000
_CHARACTERS_A_BATCH = 4_000_000
_ERASING_SECONDS = 2
# A lease on an issue that has not arrived is kept aside, where the store's own claims do not come upon it.
_ASIDE = "?1 || ' ahead'"
_OURS = f"project IN (?1, {_ASIDE})"
_LEASES = f"SELECT subject, text, actor, instance, expires_at - ?2 FROM claim WHERE {_OURS} AND expires_at > ?2"
_ADMIT = f"""
    UPDATE OR REPLACE claim SET project = ?1 WHERE project = {_ASIDE}
    AND (text IS NOT NULL OR EXISTS (SELECT 1 FROM record WHERE uid = subject AND record = 'issue'))"""


class StoredProject:
    """Its leases are the store's own claims, so those who work in the store compete with those who ask."""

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
        try:
            checked = [validation.checked(one) for one in arriving]
        except validation.Invalid as fault:
            raise BadInput(f"An operation cannot be used. {fault} Nothing was taken in.") from None
        with self._store.transaction():
            ingest.apply_operations(self._store, self._project, checked)
            self._store.run(_ADMIT, [self._project])
        purge.finish(self._store, _ERASING_SECONDS)

    def take_in(self, fetched: Sequence[object]) -> None:
        """Like `send`, for what a database behind this store holds already. What cannot be used is set aside."""
        try:
            with self._store.transaction():
                intake = ingest.Receiver(self._store, self._project)
                intake.take_in(intake.checked(fetched))
                self._store.run(_ADMIT, [self._project])
        except validation.TooNew as fault:
            raise BadInput(f"The server's database holds an operation that it cannot use. {fault}") from None
        purge.finish(self._store, _ERASING_SECONDS)

    def close(self) -> None:
        self._store.close()

    def claim(self, wanted: Lease) -> Lease:
        with self._store.transaction():
            now = self._store.clock()
            for row in self._store.run(f"{_LEASES} AND subject = ?3", [self._project, now, wanted.subject]):
                if (held := Lease(*row)).holder != wanted.holder:
                    return held
            self._store.run("DELETE FROM claim WHERE expires_at <= ?", [now - LAPSED_KEPT])
            self._store.run(
                "REPLACE INTO claim (project, subject, text, actor, instance, ttl, expires_at) "
                f"VALUES ({_ASIDE}, ?, ?, ?, ?, ?, ?)",
                [self._project, *wanted, now + wanted.lasts],
            )
            self._store.run(_ADMIT, [self._project])
        return wanted

    def release(self, subject: str, holder: str | None) -> None:
        with self._store.transaction():
            query = f"DELETE FROM claim WHERE {_OURS} AND subject = ? AND instance = coalesce(?, instance)"
            self._store.run(query, [self._project, subject, holder])
        if subject.startswith(claims.TEXT_PREFIX):  # Its holder may be purging the text, which the log would keep.
            with self._store.busy_timeout(_ERASING_SECONDS):
                self._store.run("PRAGMA wal_checkpoint(TRUNCATE)")

    def leases(self) -> list[Lease]:
        return [Lease(*row) for row in self._store.run(_LEASES, [self._project, self._store.clock()])]


T = TypeVar("T")

_PATIENCE_SECONDS = 45.0
_ATTEMPTS = 50


class Page(NamedTuple):
    operations: list[Any]
    reached: Positions
    more: bool


class Project:
    """With a `database`, that holds the operations and decides claims, and the store is a working copy."""

    def __init__(self, home: Path, name: str, database: str | None = None) -> None:
        self.name = name
        self.store = Store(home / SERVED_PROJECTS_DIR / name, timeout=_PATIENCE_SECONDS)
        with self.store.transaction():
            self._uid = self.store.get_meta(meta_keys.SERVED_PROJECT) or self.store.new_uid()
            self.store.set_meta(meta_keys.SERVED_PROJECT, self._uid)
        self._copy = StoredProject(self.store, self._uid)
        self._database = database
        self._connection: Any = None
        self._using = RLock()

    def workspace(self, key: Key) -> GuestWorkspace:
        return GuestWorkspace(self.store, self._uid, self.name, Actor(key.name, f"{key.name}:key:{key.id}"))

    def positions(self) -> Positions:
        self.keep_in_step()
        return self._copy.positions()

    def page(self, known: object) -> Page:
        """The first batch of what lies beyond `known`."""
        if not (isinstance(known, dict) and validation.are_positions(known)):
            raise BadInput("known must map streams to sequence numbers, as the positions do.")
        end = self.positions()
        batch = next(self._copy.fetch(known), [])
        reached = known | operations.positions_of(batch)
        return Page(batch, reached, bool(batch and operations.distance(reached, end)))

    def send(self, arriving: Sequence[object]) -> None:
        """The working copy goes first, so that the database gets nothing that a store would refuse."""
        self.keep_in_step()
        self._copy.send(arriving)
        self.keep_in_step()

    def claim(self, key: Key, wanted: Lease) -> Lease:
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
        """By subject, for the issues that have arrived."""
        return {state.uid: state.handle for state in records.where(self.store, "uid", *(one.subject for one in some))}

    def leases(self) -> list[Lease]:
        with self._arbiter() as arbiter:
            return arbiter.leases()

    def keep_in_step(self) -> None:
        """Exchange with the database what either lacks, and finish any erasing that a reader held up."""
        purge.finish(self.store)
        if self._database:
            with self._upstream() as database:
                theirs = database.positions()
                if operations.distance(ours := self._copy.positions(), theirs):
                    for batch in database.fetch(ours):
                        self._copy.take_in(batch)
                for batch in self._copy.fetch(theirs):
                    database.send(batch)

    def settle(self, space: Workspace) -> None:
        """Keep in step, and the working copy's claims too. For before and after a guest's work."""
        self.keep_in_step()
        if self._database and space.project:
            with self._upstream() as database:
                leases.Leases(space, database).settle(has_pushed=True)

    def decided(self, space: Workspace, work: Callable[[], T]) -> T:
        """Do a guest's write. If it claims what the database gives another, do it again, knowing that."""
        if not self._database:
            return work()
        with self._upstream() as database:
            for _ in range(_ATTEMPTS):
                before = leases.rows(space)
                result = work()
                new, is_granted = sorted(leases.lacking(leases.rows(space), before)), False
                try:
                    is_granted = not any(map(leases.Leases(space, database).ask_for, new))
                finally:
                    if not is_granted:
                        claims.drop_refused(space, [row.subject for row in new])
                if is_granted:
                    return result
                self.settle(space)
        raise Conflict("Others kept claiming the same work first. Nothing was claimed; try again.")

    def close(self) -> None:
        self._disconnect()
        self.store.close()

    def _subject(self, key: Key, given: str) -> tuple[str, str | None]:
        """As leases spell it, and its text if it is no issue. A uid may be of an issue that is still to be pushed."""
        if fields.is_uid(given):
            return given, None
        if given.startswith(claims.TEXT_PREFIX) and (text := given.removeprefix(claims.TEXT_PREFIX).strip()):
            return claims.TEXT_PREFIX + fold(text), text
        self.keep_in_step()
        try:
            return references.resolve(self.workspace(key), given, "issue").uid, None
        except NotFound as error:
            error.add_context(after=f" What is no issue is claimed as {claims.TEXT_PREFIX}TEXT.")
            raise

    @contextmanager
    def _arbiter(self) -> Iterator[Arbiter]:
        if self._database:
            with self._upstream() as database:
                yield database
        else:
            yield self._copy

    @contextmanager
    def _upstream(self) -> Iterator[Any]:
        """One connection, for one thread at a time, and a new one after a failure."""
        assert self._database
        with self._using:
            try:
                if self._connection is None:
                    from contextui.sync.postgres_remote import open_project

                    self._connection = open_project(self._database, self.name)
                yield self._connection
            except RemoteError as error:
                self._disconnect()
                raise type(error)(Address("", self._database).censored(error.message)) from None

    def _disconnect(self) -> None:
        with self._using, suppress(ContextuiError):
            connection, self._connection = self._connection, None
            if connection:
                connection.close()


class Host:
    """Opens each project when it is first asked for."""

    def __init__(self, home: Path, database: str | None = None) -> None:
        if database and not database.startswith(("postgresql://", "postgres://")):
            raise BadInput("The database's URL begins with postgresql://. Without one, projects are kept in SQLite.")
        self.home = home
        self._database = database
        self._projects: dict[str, Project] = {}
        self._opening = RLock()

    def project(self, name: str) -> Project:
        with self._opening:
            if name not in self._projects:
                self._projects[name] = Project(self.home, name, self._database)
            return self._projects[name]

    def close(self) -> None:
        with self._opening:
            for project in self._projects.values():
                project.close()


def _check_texts(*texts: str) -> None:
    if not all(len(one) <= 4 * MAX_TITLE_LENGTH and is_unicode(one) for one in texts):
        raise BadInput(f"Each text of a claim is valid Unicode of at most {4 * MAX_TITLE_LENGTH:,} characters.")
