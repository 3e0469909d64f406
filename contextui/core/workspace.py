"""One caller's view of the store: a project, an actor, a place in git. Also where every action starts."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from contextui.clock import HOUR
from contextui.core import actors, folders
from contextui.core.notices import Notices
from contextui.errors import Action, BadInput, NextStep, NotFound
from contextui.git.location import Location, locate
from contextui.model.records import Fields, StoredRecord
from contextui.paths import REMOTES_FILE
from contextui.settings import Settings, default_home
from contextui.store import backups, handles, journal, meta_keys, records
from contextui.store.database import Store
from contextui.store.journal import Origin, Transaction
from contextui.text import fold, quoted

_RENEW_CLAIMS = "UPDATE claim SET expires_at = ?1 + ttl WHERE project = ?2 AND instance = ?3 AND expires_at > ?1"
_BEGIN_STRETCH = (
    "INSERT OR IGNORE INTO stretch VALUES (?, ?, EXISTS (SELECT 1 FROM reader WHERE attendance = ? AND read_at > ?), ?)"
)
_BACKUP_REST_SECONDS = 10  # So that a run of quick commands pays for one slice.
_READING_LASTS = 12 * HOUR


class Workspace:
    """For one thread. Git is asked once, so whatever runs for long takes a `fresh` one for each action."""

    def __init__(
        self,
        store: Store,
        directory: Path,
        *,
        actor: str | actors.Actor | None = None,
        session: str | None = None,
        project: str | None = None,
        at_keyboard: bool = False,
        last_location: Location | None = None,
    ) -> None:
        store.reopen_if_replaced()
        self.store = store
        self.settings = Settings(store.home)
        self.directory = directory
        self.keep_secrets = False
        self.may_start_anywhere = True
        """Whether a write may start a project in the home folder or above it."""
        self.notices = Notices()
        self.last_operation: str | None = None
        """The uid of the last operation made through this workspace."""
        self._given_actor = actor
        self._session_reference = session
        self._chosen_project = project
        self._at_keyboard = at_keyboard
        self._last_location = last_location
        self._transaction: Transaction | None = None
        self._match: folders.Match | None = None
        self._known_folders: object = None

    @classmethod
    def open(
        cls,
        directory: Path | str = ".",
        *,
        home: Path | None = None,
        actor: str | actors.Actor | None = None,
        session: str | None = None,
        at_keyboard: bool = False,
        **store_options: Any,
    ) -> Self:
        folder = existing_folder(directory)
        store = Store(home or default_home(), **store_options)
        if store.get_meta(meta_keys.PURGE_PENDING):
            from contextui.store import purge

            purge.finish(store)
        session = session or os.environ.get("CONTEXTUI_SESSION")
        return cls(store, folder, actor=actor, session=session, at_keyboard=at_keyboard)

    def fresh(self, *, project: str | None = None) -> "Workspace":
        """The same caller, with git and settings read anew; in another project if its uid is given."""
        return Workspace(
            self.store,
            self.directory,
            actor=self._given_actor,
            session=None if project else self._session_reference,
            project=project or self._chosen_project,
            at_keyboard=self._at_keyboard,
            last_location=self.__dict__.get("location", self._last_location),
        )

    def for_project(self, project: str) -> "Workspace":
        """The same caller in another project, seen from outside git. It asks git nothing, so it suits a held lock."""
        other = Workspace(self.store, self.directory, actor=self.actor, project=project)
        other.location, other.settings, other._match = Location(self.directory), self.settings, self._folder()
        return other

    @cached_property
    def location(self) -> Location:
        """Another project than the folder's own is seen from outside git, so that its records get no branch."""
        here = locate(self.directory, self._last_location)
        if self._chosen_project and folders.find(self.store, here).project != self._chosen_project:
            return Location(self.directory)
        return here

    @cached_property
    def actor(self) -> actors.Actor:
        if isinstance(self._given_actor, actors.Actor):
            return self._given_actor
        return actors.identify(self.directory, self._given_actor, at_keyboard=self._at_keyboard)

    @property
    def anchor(self) -> folders.Anchor:
        return self._folder().anchor

    @property
    def root(self) -> Path:
        return self.location.root or self.anchor.path

    @property
    def project(self) -> str:
        """The project's uid. Before its first write it is empty, which no record matches."""
        return self._chosen_project or self._folder().project or ""

    @property
    def is_in_own_folder(self) -> bool:
        """False while looking at another project than the folder's, whose files are not under `root`."""
        return self._chosen_project is None or self._chosen_project == self._folder().project

    @property
    def caller_key(self) -> str:
        """How a session names this caller, in this project, as taking part."""
        return f"{self.project}/{self.actor.instance}"

    @property
    def has_remotes(self) -> bool:
        """A glance at the file of remotes, which spares other projects the import of what reads it."""
        try:
            return bool(self.project) and self.project.encode() in (self.store.home / REMOTES_FILE).read_bytes()
        except FileNotFoundError:
            return False
        except OSError:
            return True  # Reading it properly says what is wrong.

    def now(self) -> int:
        return self.store.clock()

    def session(self) -> StoredRecord | None:
        """The session that was asked for, else the caller's active one."""
        if reference := self._session_reference:
            named = records.where(self.store, "handle", reference) or records.where(self.store, "name", fold(reference))
            found = [state for state in named if state.record == "session" and state.live]
            if not found:
                raise NotFound(
                    f"There is no session {quoted(reference)}.", NextStep("{} shows them.", Action("session.list"))
                )
            return max(found, key=lambda state: (state.project == self.project, state.get("touched_at")))
        attended = records.linking_to(self.store, "attended_by", self.caller_key)
        return next((state for state in attended if state.live and state.get("status") == "active"), None)

    def notice(self, message: str, next_step: NextStep | None = None) -> None:
        self.notices.add(message, next_step)

    def take_notices(self) -> list[str]:
        return self.notices.take()

    @contextmanager
    def action(self, verb: str, *, automatic: bool = False) -> Iterator[Transaction]:
        """One transaction and one undo step. An action inside another is part of it.

        An `automatic` one is by `system`, and so in nobody's undo stack.
        """
        if self._transaction:
            yield self._transaction
            return
        self.preload()
        location, actor = self.location, self.actor
        try:
            with self.notices.discarded_on_error(), self.store.transaction():
                self._ensure_project()
                session = self.session()
                author = actors.SYSTEM if automatic else actor
                origin = Origin(self.project, *author, session and session.uid, location.branch, location.commit)
                with journal.transaction(self.store, origin, verb) as self._transaction:
                    yield self._transaction
                self.extend_claims(self._transaction.now)
                if not automatic:
                    self._note_first_write(self._transaction)
            if self._transaction.changed or self._transaction.reverts:
                self.last_operation = self._transaction.uid
        except BaseException:
            self._match = None
            raise
        finally:
            self._transaction = None

    @contextmanager
    def one_step(self) -> Iterator[None]:
        """One transaction and one undo step for actions in several projects, which each have their own journal."""
        self.preload()
        with journal.single_undo_step(self.store, Origin(self.project, *self.actor)):
            yield

    def back_up(self, seconds: float = 0) -> bool:
        """Give the automatic backup a moment, if it is due. Returns whether it needs more."""
        return backups.run_automatic(self.store, self.settings, seconds, rest=0 if seconds else _BACKUP_REST_SECONDS)

    def preload(self) -> None:
        """Ask git and read the settings now, which must not happen under the write lock."""
        _ = self.location, self.actor, self._folder(), self.settings.chosen

    def attach(self, project: str) -> None:
        """Make this folder one of a project's."""
        folders.attach(self.store, self.anchor, project)
        self._match = folders.Match(self.anchor, project, recorded=True)

    def extend_claims(self, now: int) -> None:
        """Restart the lifetime of the caller's claims that are in force."""
        self.store.run(_RENEW_CLAIMS, [now, self.project, self.actor.instance])

    def begin_stretch(self, name: str, now: int) -> None:
        """Unless it has begun, record whether the caller has read memory by now."""
        self.store.run(_BEGIN_STRETCH, [self.project, name, self.caller_key, now - _READING_LASTS, now])

    @contextmanager
    def delegate_to(self, other: "Workspace") -> Iterator["Workspace"]:
        """Work in another project or name. What there is to tell of it is told here."""
        other.keep_secrets, other.may_start_anywhere = self.keep_secrets, self.may_start_anywhere
        yield other
        for sentence in other.notices.take():
            self.notices.add(sentence)

    def _note_first_write(self, action: Transaction) -> None:
        """For `usage`. Starting a session is not yet work, and a person outside one has no stretch."""
        origin = action.origin
        stretch = origin.session or (origin.instance if origin.instance != origin.actor else None)
        if stretch and action.changed and not action.verb.startswith("session."):
            self.begin_stretch(stretch, action.now)

    def _folder(self) -> folders.Match:
        if self._match is None:
            self._match = folders.find(self.store, self.location)
        elif self._match.project is None and (known := folders.listed(self.store)) != self._known_folders:
            # Another process may have made the project since.
            self._match, self._known_folders = folders.find(self.store, self.location, ask_git=False), known
        return self._match

    def _ensure_project(self) -> None:
        match = self._folder()
        if not self._chosen_project and not match.recorded:
            if not (match.project or self.may_start_anywhere) and folders.holds_home(match.anchor.path):
                raise BadInput(
                    f"{match.anchor.path} is not a project's folder, so nothing was saved. Work in the project's "
                    "folder, or start the server with `-C FOLDER`."
                )
            self.attach(match.project or self._create_project(match.anchor.name))
            if match.copy_of and (original := records.get(self.store, match.copy_of)):
                self.notices.add(
                    f"This is a copy of {quoted(original.get('title'))} with another origin, so it is a new project.",
                    NextStep("To share that one's memory instead, run {}.", Action("project.link", original.handle)),
                )

    def _create_project(self, name: str) -> str:
        uid = self.store.new_uid()
        prefix = prefix_for(name)
        with journal.transaction(self.store, Origin(uid, *actors.SYSTEM), "project.create") as transaction:
            handle = handles.new_handle(self.store, uid)
            transaction.create(uid, {"record": "project", "handle": handle, "title": name, "prefix": prefix})
        return uid


def prefix_for(name: str) -> str:
    """What a project's issue ids begin with, unless it says otherwise."""
    return re.sub(r"[^A-Z0-9]", "", name.upper())[:4] or "ISS"


def existing_folder(directory: Path | str) -> Path:
    try:
        folder = Path(directory).expanduser().resolve(strict=True)
    except (OSError, RuntimeError, ValueError):
        folder = None
    if folder is None or not folder.is_dir():
        raise BadInput(f"There is no folder {directory}. Name the project's folder, or go there first.")
    return folder


def stamps(transaction: Transaction) -> Fields:
    """What is filled in for whoever writes a record."""
    origin = transaction.origin
    return {
        "actor": origin.actor,
        "session": origin.session,
        "branch": origin.branch,
        "commit": origin.commit,
        "touched_at": transaction.now,
    }


def create(transaction: Transaction, record: str, fields: Fields, uid: str | None = None) -> StoredRecord:
    """Make a record, with its stamps and, unless `fields` has one, a handle."""
    uid = uid or transaction.store.new_uid()
    handle = fields.get("handle") or handles.new_handle(transaction.store, uid)
    return transaction.create(uid, {**stamps(transaction), **fields, "record": record, "handle": handle})
