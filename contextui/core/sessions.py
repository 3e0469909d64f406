"""Sessions: named periods of work. A caller is in at most one session in each project."""

from contextui.core import claims, cleaning, loading, references
from contextui.core.loading import Listing
from contextui.core.workspace import Workspace, create
from contextui.errors import Action, NextStep, NotFound, Option
from contextui.model.items import Session
from contextui.model.records import Fields, StoredRecord, StoredSession
from contextui.store import project_queries, records
from contextui.store.journal import Transaction
from contextui.text import fold, quoted


def start(space: Workspace, name: str, description: str | None = None, *, new: bool = False) -> Session:
    """Return the caller's active session, or else resume a paused one of this name, or else start one.

    With `new`, always start one, and pause the active one.
    """
    given = cleaning.clean(space, "session", {"name": name, "description": description or None})
    with space.action("session.start") as action:
        if not new and (active := space.session()):
            if fold(active.name) != fold(given["title"]):
                space.notices.add(
                    f"You are in the session {quoted(active.name)} already;",
                    NextStep("{} starts another.", Option("new"), for_agents="pause or end it to start another."),
                )
            return loading.load(space, Session, active.uid)
        if not new and (paused := _resumable(space, given["title"])):
            space.notices.add(f"Resumed the session {quoted(paused.name)}.")
            return _join(space, action, action.update(paused.uid, {**given, "title": paused.name}))
        return _join(space, action, create(action, "session", {**given, "session": None}))


def switch(space: Workspace, reference: str) -> Session:
    """Leave the active session for another, which may be completed or belong to another project."""
    with space.action("session.resume") as action:
        return _join(space, action, references.resolve(space, reference, "session", anywhere=True))


def pause(space: Workspace, reference: str | None = None) -> Session:
    """Leave the active session, and pause it if nobody else is in it. With `reference`, pause that one for everyone."""
    with space.action("session.pause") as action:
        session = _named_or_active(space, reference)
        if reference:
            _stop(action, session, "paused")
        else:
            _leave(space, action, session)
    return loading.load(space, Session, session.uid)


def end(space: Workspace, reference: str | None = None) -> Session:
    """Mark a session, by default the caller's, as completed for everyone."""
    with space.action("session.end") as action:
        session = _named_or_active(space, reference)
        _stop(action, session, "completed")
    return loading.load(space, Session, session.uid)


def depart(space: Workspace) -> None:
    """Take the caller out of their session and release their claims, because their run is over."""
    if space.session() or any(claim.mine for claim in claims.listing(space)):
        with space.action("session.pause", automatic=True) as action:
            if session := space.session():
                _leave(space, action, session)
            claims.release_all(space)


def update(
    space: Workspace,
    reference: str,
    *,
    name: str | None = None,
    description: str | None = None,
    channel: str | None = None,
) -> Session:
    """Change the given fields of a session."""
    given = cleaning.clean(space, "session", {"name": name, "description": description, "channel": channel})
    with space.action("edit") as action:
        session = action.update(references.resolve(space, reference, "session").uid, given)
    return loading.load(space, Session, session.uid)


def delete(space: Workspace, reference: str) -> Session:
    """Delete a session. Its notes and checkpoints are kept."""
    with space.action("delete") as action:
        session = references.resolve(space, reference, "session")
        _stop(action, session, "completed")
        action.update(session.uid, {"deleted_at": action.now})
    return loading.load(space, Session, session.uid)


def current(space: Workspace) -> Session | None:
    """Return the session that the caller is in, if any."""
    session = space.session()
    return loading.load(space, Session, session.uid) if session else None


def show(space: Workspace, reference: str | None = None) -> Session:
    """Return a session, by default the caller's."""
    if reference is None:
        return loading.load(space, Session, _named_or_active(space, None).uid)
    return references.read(space, Session, reference)


def listing(space: Workspace) -> Listing[Session]:
    """Return the sessions that belong to this project, last resumed first."""
    return Listing(space, Session, project_queries.sessions(space))


def _resumable(space: Workspace, name: str) -> StoredSession | None:
    """Return the newest session of this name that is not completed and that nobody is in."""
    named = StoredSession.among(records.where(space.store, "name", fold(name)))
    unfinished = [one for one in named if one.project == space.project and one.live and one.status != "completed"]
    return max((one for one in unfinished if not one.attended_by), key=lambda one: one.touched_at, default=None)


def _named_or_active(space: Workspace, reference: str | None) -> StoredSession:
    session = references.resolve(space, reference, "session") if reference else space.session()
    if session is None:
        raise NotFound("You are in no session.", NextStep("{} starts one.", Action("session.start", "NAME")))
    return session


def _join(space: Workspace, action: Transaction, session: StoredRecord) -> Session:
    """Put the caller in a session, and take them out of any other."""
    attended = records.linking_to(space.store, "attended_by", space.caller_key)
    for other in attended:
        if other.uid != session.uid:
            _leave(space, action, other)
    change: Fields = {"status": "active", f"attended_by:{space.caller_key}": True}
    if session.status != "active":
        change["touched_at"] = action.now
    if session.project != space.project:
        change[f"spans:{space.project}"] = True
    return loading.load(space, Session, action.update(session.uid, change).uid)


def _leave(space: Workspace, action: Transaction, session: StoredRecord) -> None:
    left = StoredSession.of(action.update(session.uid, {f"attended_by:{space.caller_key}": None}))
    if not left.attended_by and left.status == "active":
        action.update(session.uid, {"status": "paused"})


def _stop(action: Transaction, session: StoredSession, status: str) -> None:
    """Set a session's status and take everyone out of it."""
    attendees = {f"attended_by:{attendee}": None for attendee in session.attended_by}
    action.update(session.uid, {"status": status, **attendees})
