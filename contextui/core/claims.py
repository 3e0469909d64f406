"""Claims: leases on issues or on free text, with one winner. They are not journaled."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from contextui.clock import local_time, parse_duration, to_datetime
from contextui.core import claim_losses, cleaning, loading, references
from contextui.core.workspace import Workspace
from contextui.errors import Action, Ambiguous, Conflict, NextStep, NotFound, Option
from contextui.model.items import INTERNAL, Issue
from contextui.store import claim_queries, conditions, records
from contextui.store.claim_queries import Step
from contextui.store.journal import Transaction
from contextui.store.models import Claim as Lease
from contextui.store.models import Record
from contextui.text import fold, quoted

TEXT_PREFIX = "text:"
"""How the subject of a claim on free text begins."""
_VERY_NEAR = 80
_ARTICLES = ("a", "an", "the")


@dataclass(frozen=True)
class Claim:
    title: str
    """The issue's title, or the text."""
    issue: str | None
    claimed_by: str
    expires_at: datetime
    mine: bool
    subject: str = field(repr=False, metadata=INTERNAL)


def claim(space: Workspace, what: str, ttl: str | None = None) -> Claim:
    """Claim an issue or, if `what` names none, the text itself. Claiming again renews."""
    duration = parse_duration(ttl or space.settings["claims.ttl"])
    with space.action("claim") as action:
        subject, text = _subject(space, what)
        _refuse_if_held(space, subject)
        if text is None:
            _refuse_if_unworkable(loading.load(space, Issue, subject))
        else:
            space.notices.add(f"This claim is on free text, not on an issue.{_issue_meant(space, text)}")
        claim_queries.add_step(action, Step(subject, text, _lifetime(space, subject), duration))
        _hold(space, action, subject, text, duration)
        return listing(space, subject)[0]


def release(space: Workspace, what: str, *, force: bool = False) -> Claim:
    """Give up a claim. `force` also ends someone else's."""
    with space.action("release") as action:
        subject, text = _subject(space, what)
        held = listing(space, subject)
        if not held:
            raise NotFound(
                f"Nobody has claimed {quoted(what)}.", NextStep("{} lists the claims in force.", Action("claims"))
            )
        claim_queries.add_step(action, Step(subject, text, _lifetime(space, subject), None))
        end(space, subject, force=force)
        if not held[0].mine:
            space.notices.add(f"That claim was held by {held[0].claimed_by}, who may still be working on it.")
        return held[0]


def revert(space: Workspace, action: Transaction, operation: str) -> None:
    """Take back what an operation did to the caller's claims, as far as they have not changed since."""
    for subject, text, before, after in reversed(claim_queries.steps(space.store, operation)):
        claim_queries.add_step(action, Step(subject, text, after, before))
        if before is None:
            withdraw(space, [subject])
        elif after is None:
            _refuse_if_held(space, subject)
            if text is None and not any(state.live for state in records.where(space.store, "uid", subject)):
                continue
            if text is None:
                _refuse_if_unworkable(loading.load(space, Issue, subject))
            _hold(space, action, subject, text, before)
        space.store.set_meta(claim_losses.UNTOLD, space.project)


def release_all(space: Workspace) -> list[Claim]:
    """Give up all the caller's claims in this project."""
    with space.action("release"):
        held = [one for one in listing(space) if one.mine]
        withdraw(space, [one.subject for one in held])
    return held


def withdraw(space: Workspace, subjects: Sequence[str]) -> None:
    """End those of the caller's own claims. They are given up, so the caller is not told of a loss."""
    with space.store.transaction():
        own = (Lease.project == space.project) & (Lease.instance == space.actor.instance)
        space.store.run(Lease.delete().where(own, Lease.subject.in_(subjects)))
        claim_losses.remove(space, subjects)


def drop_refused(space: Workspace, subjects: Sequence[str]) -> None:
    """End claims that the caller has just made and the remote did not grant."""
    with space.store.transaction():
        withdraw(space, subjects)
        if subjects:
            claim_queries.forget_last_step(space.store, space.project, space.actor.instance)


def end(space: Workspace, subject: str, *, force: bool) -> list[Claim]:
    """Returns the claim that was in force, if any."""
    if not space.store.run("SELECT 1 FROM claim WHERE project = ? AND subject = ?", [space.project, subject]):
        return []  # Asked of every issue in a bulk action, and seldom so.
    if not force:
        _refuse_if_held(space, subject)
    ended = listing(space, subject)
    space.store.run(Lease.delete().where(Lease.project == space.project, Lease.subject == subject))
    claim_losses.remove(space, [subject])
    return ended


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
            subject=uid,
        )
        for uid, text, actor, instance, expires_at in rows
    ]


def _hold(space: Workspace, action: Transaction, subject: str, text: str | None, lifetime: int) -> None:
    now, (name, instance) = action.now, space.actor
    space.store.run(Lease.delete().where(Lease.expires_at <= now - claim_losses.LAPSED_KEPT))
    space.store.run(
        Lease.replace(
            project=space.project, subject=subject, text=text, actor=name, instance=instance,
            ttl=lifetime, expires_at=now + lifetime,
        )
    )  # fmt: skip
    claim_losses.add(space, subject, text)


def _lifetime(space: Workspace, subject: str) -> int | None:
    """That of the caller's claim, if they have one in force."""
    query = "SELECT ttl FROM claim WHERE project = ? AND subject = ? AND instance = ? AND expires_at > ?"
    lifetime: int | None = space.store.value(query, [space.project, subject, space.actor.instance, space.now()])
    return lifetime


def _subject(space: Workspace, what: str) -> tuple[str, str | None]:
    """The key of the lease, and the text if it is not on an issue."""
    try:
        return references.resolve(space, what, "issue").uid, None
    except NotFound as error:
        project = records.get(space.store, space.project)
        looks_like_an_id = project and re.fullmatch(rf"{project.get('prefix')}-\w{{4}}(\.\d+)*", what.strip())
        if isinstance(error, Ambiguous) or looks_like_an_id or records.where(space.store, "handle", what):
            raise
    text = cleaning.required(cleaning.identifier)(space, "claim", what)
    return TEXT_PREFIX + fold(text), text


def _issue_meant(space: Workspace, text: str) -> str:
    """A sentence on the unclosed issue with nearly this title. If it is another's work in the same words, refuse."""
    from rapidfuzz import fuzz, process

    unclosed = Record.select(Record.uid, Record.title).where(conditions.live(space, "issue"), Record.status != "closed")
    titles: dict[str, str] = dict(space.store.run(unclosed))
    found = process.extractOne(text, titles, scorer=fuzz.ratio, processor=_bare_words, score_cutoff=_VERY_NEAR)
    if not found or not _bare_words(text):
        return ""
    title, _, uid = found
    question = f" Did you mean {references.mention(records.where(space.store, 'uid', uid)[0])}?"
    for held in listing(space, uid):
        holder = "you" if held.mine else held.claimed_by
        question += f" It is claimed by {holder} until {local_time(held.expires_at)}."
        if not held.mine and _bare_words(title) == _bare_words(text):
            raise Conflict(f"Nothing was claimed.{question} Take other work, or describe yours in other words.")
    return question


def _bare_words(text: str) -> str:
    return " ".join(sorted(word for word in re.findall(r"\w+", text.casefold()) if word not in _ARTICLES))


def _refuse_if_held(space: Workspace, subject: str) -> None:
    for held in listing(space, subject):
        if not held.mine:
            raise Conflict(
                f"{held.issue or quoted(held.title)} is claimed by {held.claimed_by} until "
                f"{local_time(held.expires_at)}.",
                NextStep(
                    "Take other work, or end that with {}.",
                    Action("release", Option("force")),
                    for_agents=NextStep("Take other work with {}.", Action("issue.next")),
                    for_dialects="Take other work.",
                ),
            )


def _refuse_if_unworkable(issue: Issue) -> None:
    if issue.status == "closed":
        raise Conflict(
            f"{issue.id} is closed.", NextStep("Reopen it first, or take other work with {}.", Action("issue.next"))
        )
    if issue.status == "blocked":
        by = f" by {', '.join(issue.waits_for)}" if issue.waits_for else ""
        raise Conflict(f"{issue.id} is blocked{by}.", NextStep("Take other work with {}.", Action("issue.next")))
