"""Claims: leases on issues or on free text, with one winner. They are not journaled."""

import re
from dataclasses import dataclass
from datetime import datetime

from contextui.clock import local_time, parse_duration, to_datetime
from contextui.errors import Ambiguous, Conflict, NotFound
from contextui.memory import fields, loading, references
from contextui.memory.items import Issue
from contextui.memory.workspace import Workspace
from contextui.store import records
from contextui.store.models import Claim as Lease
from contextui.text import fold, quoted

_TEXT = "text:"


@dataclass(frozen=True)
class Claim:
    title: str
    """The issue's title, or the text."""
    issue: str | None
    claimed_by: str
    expires_at: datetime
    mine: bool


def claim(space: Workspace, what: str, ttl: str | None = None) -> Claim:
    """Claim an issue or, if `what` names none, the text itself. Claiming again renews."""
    duration = parse_duration(ttl or space.settings["claims.ttl"])
    with space.action("claim") as action:
        subject, text = _subject(space, what)
        _refuse_if_held(space, subject)
        if text is None:
            _refuse_if_unworkable(loading.load(space, Issue, subject))
        space.store.run(Lease.delete().where(Lease.expires_at <= action.now))
        name, instance = space.actor
        space.store.run(
            Lease.replace(
                project=space.project, subject=subject, text=text, actor=name, instance=instance,
                ttl=duration, expires_at=action.now + duration,
            )
        )  # fmt: skip
        return listing(space, subject)[0]


def release(space: Workspace, what: str, *, force: bool = False) -> Claim:
    """Give up a claim. `force` also ends someone else's."""
    with space.action("release"):
        subject, _ = _subject(space, what)
        held = listing(space, subject)
        if not held:
            raise NotFound(f"Nobody has claimed {quoted(what)}. `contextui claims` lists the claims in force.")
        end(space, subject, force=force)
        return held[0]


def release_all(space: Workspace) -> list[Claim]:
    """Give up all the caller's claims in this project."""
    with space.action("release"):
        held = [one for one in listing(space) if one.mine]
        space.store.run(Lease.delete().where(Lease.project == space.project, Lease.instance == space.actor.instance))
    return held


def end(space: Workspace, subject: str, *, force: bool) -> None:
    if not space.store.run("SELECT 1 FROM claim WHERE project = ? AND subject = ?", [space.project, subject]):
        return  # Asked of every issue in a bulk action, and seldom so.
    if not force:
        _refuse_if_held(space, subject)
    space.store.run(Lease.delete().where(Lease.project == space.project, Lease.subject == subject))


def listing(space: Workspace, subject: str | None = None) -> list[Claim]:
    """The claims in force, soonest to end first."""
    query = Lease.select(Lease.subject, Lease.text, Lease.actor, Lease.instance, Lease.expires_at).where(
        Lease.project == space.project, Lease.expires_at > space.now()
    )
    rows = space.store.run((query.where(Lease.subject == subject) if subject else query).order_by(Lease.expires_at))
    issues = {state.uid: state for state in records.where(space.store, "uid", *(row[0] for row in rows))}
    return [
        Claim(
            title=text or loading.label(issues[uid]),
            issue=None if text else issues[uid].handle,
            claimed_by=actor,
            expires_at=to_datetime(expires_at),
            mine=instance == space.actor.instance,
        )
        for uid, text, actor, instance, expires_at in rows
    ]


def _subject(space: Workspace, what: str) -> tuple[str, str | None]:
    """The key of the lease, and the text if it is not on an issue."""
    try:
        return references.resolve(space, what, "issue").uid, None
    except NotFound as error:
        project = records.get(space.store, space.project)
        looks_like_an_id = project and re.fullmatch(rf"{project.get('prefix')}-\w{{4}}(\.\d+)*", what.strip())
        if isinstance(error, Ambiguous) or looks_like_an_id or records.where(space.store, "handle", what):
            raise
    text = fields.required(fields.line)(space, "claim", what)
    return _TEXT + fold(text), text


def _refuse_if_held(space: Workspace, subject: str) -> None:
    for held in listing(space, subject):
        if not held.mine:
            raise Conflict(
                f"{held.issue or quoted(held.title)} is claimed by {held.claimed_by} until "
                f"{local_time(held.expires_at)}. Take other work, or end that with `contextui release --force`."
            )


def _refuse_if_unworkable(issue: Issue) -> None:
    if issue.status == "closed":
        raise Conflict(f"{issue.id} is closed. Reopen it first, or take other work with `contextui issue next`.")
    if issue.status == "blocked":
        by = f" by {', '.join(issue.blocked_by)}" if issue.blocked_by else ""
        raise Conflict(f"{issue.id} is blocked{by}. Take other work with `contextui issue next`.")
