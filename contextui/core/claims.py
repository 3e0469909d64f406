"""Claims: time-limited reservations of an issue or of free text, each with one holder. They are not journaled."""

import re
from collections.abc import Sequence
from dataclasses import field
from datetime import datetime

from contextui.clock import local_time, parse_duration, to_datetime
from contextui.core import claim_losses, cleaning, loading, references
from contextui.core.workspace import Workspace
from contextui.errors import Action, Ambiguous, Conflict, NextStep, NotFound, Option
from contextui.model.items import INTERNAL, Comment, Frozen, Issue
from contextui.model.records import StoredProject
from contextui.store import claim_queries, issue_queries, meta_keys, records
from contextui.store.claim_queries import ClaimRow, Step
from contextui.store.journal import Transaction
from contextui.text import fold, quoted

TEXT_PREFIX = "text:"
"""The prefix of the subject of a claim on free text. The subject of a claim on an issue is its uid."""
_MIN_TITLE_SIMILARITY = 80
"""How similar, out of 100, a free text must be to an issue's title for that issue to be suggested."""
_ARTICLES = ("a", "an", "the")


class Claim(Frozen):
    """A claim that is in force."""

    title: str
    """The issue's title, or the text."""
    issue: str | None
    claimed_by: str
    expires_at: datetime
    mine: bool
    comments: list[Comment]
    """The comments on the issue."""
    subject: str = field(repr=False, metadata=INTERNAL)


def claim(space: Workspace, what: str, ttl: str | None = None) -> Claim:
    """Claim an issue or, if `what` names none, the text itself. Claiming it again renews the claim."""
    duration = parse_duration(ttl or space.settings["claims.ttl"])
    with space.action("claim") as action:
        subject, text = _subject(space, what)
        _refuse_if_held(space, subject)
        if text is None:
            _refuse_if_unworkable(issue := loading.load(space, Issue, subject))
            if issue.assignee and issue.assignee.lower() != space.actor.name.lower():
                space.notices.add(f"{issue.id} is assigned to {issue.assignee}.")
        else:
            space.notices.add(f"This claim is on free text, not on an issue.{_suggest_issue(space, text)}")
        claim_queries.add_step(action, Step(subject, text, _own_ttl(space, subject), duration))
        _take(space, action, subject, text, duration)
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
        claim_queries.add_step(action, Step(subject, text, _own_ttl(space, subject), None))
        end(space, subject, force=force)
        if not held[0].mine:
            space.notices.add(f"That claim was held by {held[0].claimed_by}, who may still be working on it.")
        return held[0]


def revert(space: Workspace, action: Transaction, operation: str) -> None:
    """Undo an operation's changes to the caller's claims: release those it took, and retake those it released.

    Raises `Conflict` if someone else has since claimed a released subject, or its issue is now closed or blocked.
    """
    for subject, text, before, after in reversed(claim_queries.steps(space.store, operation)):
        claim_queries.add_step(action, Step(subject, text, after, before))
        if before is None:
            _withdraw(space, [subject])
        elif after is None:
            _refuse_if_held(space, subject)
            if text is None and not any(state.live for state in records.where(space.store, "uid", subject)):
                continue
            if text is None:
                _refuse_if_unworkable(loading.load(space, Issue, subject))
            _take(space, action, subject, text, before)
        space.store.set_meta(meta_keys.CLAIMS_UNTOLD, space.project)


def release_all(space: Workspace) -> list[Claim]:
    """Give up all the caller's claims in this project."""
    with space.action("release"):
        held = [one for one in listing(space) if one.mine]
        _withdraw(space, [one.subject for one in held])
    return held


def drop_refused(space: Workspace, subjects: Sequence[str]) -> None:
    """End claims that the caller has just taken here, because the remote refused them."""
    with space.store.transaction():
        _withdraw(space, subjects)
        if subjects:
            claim_queries.forget_last_step(space.store, space.project, space.actor.instance)


def end(space: Workspace, subject: str, *, force: bool) -> list[Claim]:
    """End the claim on an issue or text, and return a list with that claim if it was in force.

    Someone else's claim raises `Conflict`, unless `force` is set.
    """
    if not claim_queries.find(space, subject):  # A bulk action calls this for every issue, and few are claimed.
        return []
    if not force:
        _refuse_if_held(space, subject)
    ended = listing(space, subject)
    claim_queries.delete(space, [subject])
    claim_losses.remove(space, [subject])
    return ended


def listing(space: Workspace, subject: str | None = None) -> list[Claim]:
    """Return the unexpired claims, soonest to expire first. With a `subject`, return only the claim on that subject."""
    found = [claim_queries.find(space, subject)] if subject else claim_queries.in_force(space)
    rows = sorted((row for row in found if row and row.expires_at > space.now()), key=lambda row: row.expires_at)
    issues = {issue.uid: issue for issue in records.where(space.store, "uid", *(row.subject for row in rows))}
    return [
        Claim(
            title=row.text or loading.label(issues[row.subject]),
            issue=None if row.text else issues[row.subject].handle,
            claimed_by=row.actor,
            expires_at=to_datetime(row.expires_at),
            mine=row.instance == space.actor.instance,
            comments=[] if row.text else loading.comments_on(issues[row.subject]),
            subject=row.subject,
        )
        for row in rows
    ]


def _take(space: Workspace, action: Transaction, subject: str, text: str | None, ttl: int) -> None:
    claim_queries.put(space, ClaimRow(subject, text, space.actor.name, space.actor.instance, ttl, action.now + ttl))
    claim_losses.add(space, subject, text)


def _withdraw(space: Workspace, subjects: Sequence[str]) -> None:
    """End the caller's own claims on these subjects, without reporting them as lost."""
    claim_queries.delete(space, subjects, held_by=space.actor.instance)
    claim_losses.remove(space, subjects)


def _own_ttl(space: Workspace, subject: str) -> int | None:
    """Return the ttl of the caller's claim on a subject, if they have one in force."""
    row = claim_queries.find(space, subject)
    return row.ttl if row and row.instance == space.actor.instance and row.expires_at > space.now() else None


def _subject(space: Workspace, what: str) -> tuple[str, str | None]:
    """Return the subject that `what` names, and the text of the claim if it is not on an issue."""
    try:
        return references.resolve(space, what, "issue").uid, None
    except NotFound as error:
        project = records.get(space.store, space.project)
        prefix = project and StoredProject.of(project).prefix
        looks_like_an_id = prefix and re.fullmatch(rf"{prefix}-\w{{4}}(\.\d+)*", what.strip())
        if isinstance(error, Ambiguous) or looks_like_an_id or records.where(space.store, "handle", what):
            raise
    text = cleaning.required(cleaning.identifier)(space, "claim", what)
    return TEXT_PREFIX + fold(text), text


def _suggest_issue(space: Workspace, text: str) -> str:
    """Return a sentence that suggests the unclosed issue with nearly this title, or an empty string.

    Raises `Conflict` if the title has the same words and someone else has claimed that issue.
    """
    from rapidfuzz import fuzz, process

    titles = issue_queries.unclosed_titles(space)
    found = process.extractOne(
        text, titles, scorer=fuzz.ratio, processor=_sorted_words, score_cutoff=_MIN_TITLE_SIMILARITY
    )
    if not found or not _sorted_words(text):
        return ""
    title, _, uid = found
    question = f" Did you mean {references.mention(records.where(space.store, 'uid', uid)[0])}?"
    for held in listing(space, uid):
        holder = "you" if held.mine else held.claimed_by
        question += f" It is claimed by {holder} until {local_time(held.expires_at)}."
        if not held.mine and _sorted_words(title) == _sorted_words(text):
            raise Conflict(f"Nothing was claimed.{question} Take other work, or describe yours in other words.")
    return question


def _sorted_words(text: str) -> str:
    return " ".join(sorted(word for word in re.findall(r"\w+", text.casefold()) if word not in _ARTICLES))


def _refuse_if_held(space: Workspace, subject: str) -> None:
    for held in listing(space, subject):
        if not held.mine:
            raise Conflict(
                f"{held.issue or quoted(held.title)} is claimed by {held.claimed_by} until "
                f"{local_time(held.expires_at)}.",
                NextStep(
                    "Take other work, or end their claim with {}.",
                    Action("release", held.issue or "TEXT", Option("force")),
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
