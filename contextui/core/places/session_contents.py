"""What sessions hold: counting it, finding sessions and checkpoints by it, and deleting it with them."""

import re
from collections.abc import Collection
from typing import NamedTuple

from peewee import SQL, fn

from contextui.core import deletion, derived, filters, secrets
from contextui.core.derived import Sql
from contextui.core.loading import Listing
from contextui.core.places import sessions, spans
from contextui.core.workspace import Workspace
from contextui.errors import Conflict
from contextui.model.items import Checkpoint, Session
from contextui.store.models import Record, each
from contextui.text import quoted

_CHANNEL_LENGTH = 20
_TRUNKS = ("main", "master")


class Contents(NamedTuple):
    notes: int
    """Those that are scoped to it."""
    size: int
    """Of their bodies, in bytes."""
    checkpoints: int


def contents(space: Workspace, session: Session) -> Contents:
    size = fn.coalesce(fn.sum(fn.length(Record.body.cast("BLOB"))), 0)
    current = _notes_of(session) & Record.superseded_by.is_null() & ~derived.is_expired(space)
    ((notes, total),) = space.store.run(Record.select(fn.count(), size).where(current))
    return Contents(notes, total, len(Listing.of(space, Checkpoint, _checkpoints_of(space, session))))


def channel(*candidates: str | None) -> str:
    """The first of them that leaves a label of lower-case letters, digits and hyphens."""
    texts = (secrets.mask_name(text)[0].lower() for text in candidates if text)  # As a label, a secret has no shape.
    labels = ("-".join(re.findall(r"[^\W_]+", text))[:_CHANNEL_LENGTH].rstrip("-") for text in texts)
    return next(filter(None, labels), "general")


def channel_of(session: Session) -> str:
    """Its own, else named after the git branch that it began on or, on the trunk, after the session."""
    return session.channel or channel(None if session.branch in _TRUNKS else session.branch, session.name)


def find_sessions(
    space: Workspace, statuses: Collection[str], text: str = "", *, all_projects: bool = False
) -> Listing[Session]:
    """Last resumed first. `text` is part of the name or description."""
    place = _everywhere(space, "session") if all_projects else spans.belonging(space, "session")
    return Listing.of(space, Session, place & Record.status.in_(list(statuses)) & _having(text))


def find_checkpoints(
    space: Workspace, text: str = "", *, session: Session | None = None, all_projects: bool = False
) -> Listing[Checkpoint]:
    """Newest first. `text` is part of the name or summary, or of the session's."""
    if session:
        place = _checkpoints_of(space, session)
    else:
        place = _everywhere(space, "checkpoint") if all_projects else derived.live(space, "checkpoint")
    named = Listing.of(space, Session, _everywhere(space, "session") & _having(text)).uids if text else []
    return Listing.of(
        space, Checkpoint, place & (_having(text) | Record.session.in_(each(named))), Record.touched_at.desc(), Record.n
    )


def delete_with_contents(space: Workspace, session: Session) -> Contents:
    """Its own notes and its checkpoints go too, in one undo step."""
    with space.action("delete") as action:
        if action.update(session.uid, {}).get("status") == "active":
            raise Conflict(f"The session {quoted(session.name)} is active. Pause or end it first.")
        held = contents(space, session)
        for condition in (_notes_of(session), _checkpoints_of(space, session)):
            deletion.bury(space, action, space.store.column(Record.select(Record.uid).where(condition)))
        sessions.delete(space, session.uid)
    return held


def _everywhere(space: Workspace, record: str) -> Sql:
    projects = space.store.column("SELECT uid FROM record WHERE record = 'project'")  # So that an index serves.
    return Record.project.in_(each(projects)) & (Record.record == record) & Record.deleted_at.is_null()


def _having(text: str) -> Sql:
    return filters.contains(text) if text else SQL("1")


def _notes_of(session: Session) -> Sql:
    return (Record.scope == session.uid) & Record.deleted_at.is_null()


def _checkpoints_of(space: Workspace, session: Session) -> Sql:
    return _everywhere(space, "checkpoint") & (Record.session == session.uid)
