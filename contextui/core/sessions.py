"""Sessions: named stretches of work. Each caller attends at most one in a project."""

from contextui.core import claims, cleaning, loading, references
from contextui.core.loading import Listing
from contextui.core.workspace import Workspace, create
from contextui.errors import Action, NextStep, NotFound, Option
from contextui.model.items import Session
from contextui.model.records import Fields, StoredRecord
from contextui.store import project_queries, records
from contextui.store.journal import Transaction
from contextui.text import fold, quoted


def start(space: Workspace, name: str, description: str | None = None, *, new: bool = False) -> Session:
    """Resume the caller's active session, else a paused one of this name, else start one.

    `new` pauses the active one and starts another.
    """
    given = cleaning.clean(space, "session", {"name": name, "description": description or None})
    with space.action("session.start") as action:
        if not new and (active := space.session()):
            if fold(active.get("title")) != fold(given["title"]):
                space.notices.add(
                    f"You are in the session {quoted(active.get('title'))} already;",
                    NextStep("{} starts another.", Option("new"), for_agents="pause or end it to start another."),
                )
            return loading.load(space, Session, active.uid)
        namesakes = [
            state
            for state in records.where(space.store, "name", fold(given["title"]))
            if (state.record, state.project) == ("session", space.project) and state.live and _is_vacant(state)
        ]
        if namesakes and not new:
            newest = max(namesakes, key=lambda state: state.get("touched_at"))
            session = action.update(newest.uid, {**given, "title": newest.get("title")})
            space.notices.add(f"Resumed the session {quoted(session.get('title'))}.")
        else:
            session = create(action, "session", {**given, "session": None})
        return _attend(space, action, session)


def switch(space: Workspace, reference: str) -> Session:
    """Leave the active session for another, which may be completed or belong to another project."""
    with space.action("session.resume") as action:
        return _attend(space, action, references.resolve(space, reference, "session", anywhere=True))


def pause(space: Workspace, reference: str | None = None) -> Session:
    """Leave a session. It stays active while others attend it, unless it is named."""
    with space.action("session.pause") as action:
        session = _named_or_active(space, reference)
        if reference:
            _stop(action, session, "paused")
        else:
            _leave(space, action, session)
    return loading.load(space, Session, session.uid)


def end(space: Workspace, reference: str | None = None) -> Session:
    with space.action("session.end") as action:
        session = _named_or_active(space, reference)
        _stop(action, session, "completed")
    return loading.load(space, Session, session.uid)


def depart(space: Workspace) -> None:
    """The caller's run is over: take them out of their session, and free their claims."""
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
    given = cleaning.clean(space, "session", {"name": name, "description": description, "channel": channel})
    with space.action("edit") as action:
        session = action.update(references.resolve(space, reference, "session").uid, given)
    return loading.load(space, Session, session.uid)


def delete(space: Workspace, reference: str) -> Session:
    """Its notes and checkpoints stay."""
    with space.action("delete") as action:
        session = references.resolve(space, reference, "session")
        _stop(action, session, "completed")
        action.update(session.uid, {"deleted_at": action.now})
    return loading.load(space, Session, session.uid)


def current(space: Workspace) -> Session | None:
    session = space.session()
    return loading.load(space, Session, session.uid) if session else None


def show(space: Workspace, reference: str | None = None) -> Session:
    """By default, the caller's."""
    if reference is None:
        return loading.load(space, Session, _named_or_active(space, None).uid)
    return references.read(space, Session, reference)


def listing(space: Workspace) -> Listing[Session]:
    """This project's sessions and those that span it, last resumed first."""
    return Listing.of(space, Session, project_queries.belonging(space, "session"))


def _is_vacant(session: StoredRecord) -> bool:
    """Paused, or imported while it was active, and so with nobody here in it."""
    return session.get("status") != "completed" and not session.members("attended_by")


def _named_or_active(space: Workspace, reference: str | None) -> StoredRecord:
    session = references.resolve(space, reference, "session") if reference else space.session()
    if session is None:
        raise NotFound("You are in no session.", NextStep("{} starts one.", Action("session.start", "NAME")))
    return session


def _attend(space: Workspace, action: Transaction, session: StoredRecord) -> Session:
    attended = records.linking_to(space.store, "attended_by", space.caller_key)
    for other in attended:
        if other.uid != session.uid:
            _leave(space, action, other)
    change: Fields = {"status": "active", f"attended_by:{space.caller_key}": True}
    if session.get("status") != "active":
        change["touched_at"] = action.now
    if session.project != space.project:
        change[f"spans:{space.project}"] = True
    return loading.load(space, Session, action.update(session.uid, change).uid)


def _leave(space: Workspace, action: Transaction, session: StoredRecord) -> None:
    left = action.update(session.uid, {f"attended_by:{space.caller_key}": None})
    if not left.members("attended_by") and left.get("status") == "active":
        action.update(session.uid, {"status": "paused"})


def _stop(action: Transaction, session: StoredRecord, status: str) -> None:
    attendees = {f"attended_by:{attendee}": None for attendee in session.members("attended_by")}
    action.update(session.uid, {"status": status, **attendees})
