"""Tells callers about claims that they have lost.

For each caller, the store lists the claims that they took and have not given up. If a listed claim is no longer in
force, it was lost, whatever the cause. Every command checks this, so the module imports little.
"""

import json
from collections.abc import Collection
from contextlib import suppress

from contextui.clock import local_time, to_datetime
from contextui.core.workspace import Workspace
from contextui.errors import StoreError
from contextui.store import claim_queries, meta_keys, records
from contextui.store.claim_queries import ClaimRow
from contextui.text import quoted

LOCK_TIMEOUT = 0.1
"""How many seconds updates to claims wait for the write lock. After a timeout, the next action tries again."""


def held(space: Workspace) -> dict[str, str | None]:
    """Return the claims that the caller took and has not given up, including losses that are not yet reported.

    The result maps each claim's subject to its free text, or to None for a claim on an issue.
    """
    if not claim_queries.has_holders(space.store):  # Checked first, since identifying the caller may run git.
        return {}
    return dict(json.loads(space.store.get_meta(meta_keys.HOLDINGS + space.caller_key) or "{}"))


def add(space: Workspace, subject: str, text: str | None) -> None:
    """Record that the caller has taken a claim."""
    _set_held(space, held(space) | {subject: text})


def remove(space: Workspace, subjects: Collection[str]) -> None:
    """Remove claims from the caller's list, so that they are not reported as lost."""
    removed = set(subjects)
    _set_held(space, {subject: text for subject, text in held(space).items() if subject not in removed})


def is_remote_behind(space: Workspace) -> bool:
    """Return whether an undo has changed the project's claims, and its remote has not been told yet."""
    return bool(project := space.store.get_meta(meta_keys.CLAIMS_UNTOLD)) and project == space.project


def take_losses(space: Workspace) -> list[str]:
    """Return a sentence for each claim that the caller has lost. Each loss is reported once."""
    with suppress(StoreError):  # If the store is busy or read-only, a later command reports them.
        if _losses(space):
            with space.store.transaction(LOCK_TIMEOUT, durable=False):
                losses = _losses(space)
                remove(space, losses)
            return list(filter(None, losses.values()))
    return []


def _losses(space: Workspace) -> dict[str, str | None]:
    """Return the subject of each lost claim, with the sentence that reports it."""
    losses = {}
    for subject, text in held(space).items():
        if reason := _why_lost(space, claim_queries.find(space, subject)):
            losses[subject] = _describe_loss(space, subject, text, reason)
    return losses


def _why_lost(space: Workspace, claim: ClaimRow | None) -> str | None:
    """Return why the caller lost a claim, or None if they still hold it.

    `claim` is the subject's stored claim, if any.
    """
    is_own = claim is not None and claim.instance == space.actor.instance
    if claim and claim.expires_at > space.now():
        return None if is_own else f"it is claimed by {claim.actor} until {local_time(to_datetime(claim.expires_at))}"
    cause = f"it lapsed at {local_time(to_datetime(claim.expires_at))}" if claim and is_own else "someone ended it"
    return f"{cause}. Claim it again before you go on with it"


def _describe_loss(space: Workspace, subject: str, text: str | None, reason: str) -> str | None:
    """Return the sentence that reports a loss, or None if the caller closed or deleted the issue themselves."""
    from contextui.core.references import mention
    from contextui.store import history_queries

    issue = None if text else records.get(space.store, subject)
    is_finished = issue is not None and (not issue.live or issue.status == "closed")
    if issue and is_finished and (finisher := history_queries.last_to_close_or_delete(space.store, subject)):
        actor, instance = finisher
        if instance == space.actor.instance:
            return None
        return f"{actor} {'closed' if issue.live else 'deleted'} {mention(issue)}, which you had claimed."
    return f"Your claim on {issue.handle if issue else quoted(text or subject)} is over: {reason}."


def _set_held(space: Workspace, claims: dict[str, str | None]) -> None:
    space.store.set_meta(meta_keys.HOLDINGS + space.caller_key, json.dumps(claims) if claims else None)
    if not claims:
        space.store.set_meta(meta_keys.COMMENTS_KNOWN + space.caller_key, None)
