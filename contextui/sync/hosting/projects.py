"""The projects that a server holds. Each has a store of its own, so no id, link or query can lead to another."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import RLock
from typing import Any, NamedTuple, TypeVar

from contextui.core import claims, references
from contextui.core.actors import Actor
from contextui.core.workspace import Workspace
from contextui.errors import BadInput, Conflict, ContextuiError, NotFound
from contextui.model import fields
from contextui.model.vocabulary import MAX_TITLE_LENGTH
from contextui.paths import SERVED_PROJECTS_DIR
from contextui.store import meta_keys, operations, purge, records, validation
from contextui.store.database import Store
from contextui.store.operations import Positions
from contextui.sync import leases
from contextui.sync.addresses import Address
from contextui.sync.hosting.guests import GuestWorkspace
from contextui.sync.hosting.keys import Key
from contextui.sync.hosting.stored import StoredProject
from contextui.sync.remote import LONGEST_LEASE, Arbiter, Lease, RemoteError
from contextui.text import fold, is_unicode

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
