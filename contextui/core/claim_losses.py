"""Holdings: the claims that each actor made and has not given up.

A holding whose claim is no longer in force was lost, in whichever way, and its holder has yet to be told.
Every command asks, so this module imports little.
"""

import json
from collections.abc import Iterable
from contextlib import suppress

from contextui.clock import DAY, local_time, to_datetime
from contextui.core.workspace import Workspace
from contextui.errors import StoreError
from contextui.store import meta_keys, records
from contextui.text import quoted

LAPSED_KEPT = 7 * DAY
"""How long a lapsed claim stays in its table, so that its holder can be told that it lapsed."""
LOCK_TIMEOUT = 0.1
"""How long bookkeeping waits for the write lock. What it misses is done at the next action."""
UNTOLD = meta_keys.CLAIMS_UNTOLD
"""Names the project whose claims an undo has changed, until its remote has been told."""

_ANY = "SELECT 1 FROM local WHERE name > 'holdings:' AND name < 'holdings;' LIMIT 1"
_CLAIMS = "SELECT subject, instance, actor, expires_at FROM claim WHERE project = ?"
_LAST_TO_FINISH = """
SELECT operation.actor, operation.instance FROM change CROSS JOIN operation ON operation.uid = change.operation
WHERE change.record = ? AND (change.fields ->> 'status' = 'closed' OR change.fields ->> 'deleted_at' IS NOT NULL)
ORDER BY change.clock DESC LIMIT 1
"""


def held(space: Workspace) -> dict[str, str | None]:
    """The caller's holdings: each subject, with its text if it is not an issue."""
    if not space.store.run(_ANY):  # Identifying the caller can take a call to git.
        return {}
    return dict(json.loads(space.store.get_meta(_name(space)) or "{}"))


def is_remote_behind(space: Workspace) -> bool:
    return bool(project := space.store.get_meta(UNTOLD)) and project == space.project


def add(space: Workspace, subject: str, text: str | None) -> None:
    _store(space, held(space) | {subject: text})


def remove(space: Workspace, subjects: Iterable[str]) -> None:
    removed = set(subjects)
    _store(space, {subject: text for subject, text in held(space).items() if subject not in removed})


def take_losses(space: Workspace) -> list[str]:
    """A sentence for each claim that the caller has lost. Each is returned once."""
    with suppress(StoreError):
        if _lost(space):
            with space.store.transaction(LOCK_TIMEOUT, durable=False):
                lost = _lost(space)
                remove(space, lost)
            return list(filter(None, lost.values()))
    return []


def _lost(space: Workspace) -> dict[str, str | None]:
    if not (own := held(space)):
        return {}
    claims = {subject: claim for subject, *claim in space.store.run(_CLAIMS, [space.project])}
    lost = {}
    for subject, text in own.items():
        instance, actor, expires_at = claims.get(subject, (None, None, 0))
        is_own, is_in_force = instance == space.actor.instance, expires_at > space.now()
        if is_own and is_in_force:
            continue
        if is_in_force:
            reason = f"it is claimed by {actor} until {local_time(to_datetime(expires_at))}"
        elif is_own:
            reason = f"it lapsed at {local_time(to_datetime(expires_at))}. Claim it again before you go on with it"
        else:
            reason = "someone ended it. Claim it again before you go on with it"
        lost[subject] = _sentence(space, subject, text, reason)
    return lost


def _sentence(space: Workspace, subject: str, text: str | None, reason: str) -> str | None:
    """None if the caller closed or deleted the issue, and so knows."""
    from contextui.core.references import mention

    issue = None if text else records.get(space.store, subject)
    if issue and (not issue.live or issue.get("status") == "closed"):
        for actor, instance in space.store.run(_LAST_TO_FINISH, [subject]):
            verb = "closed" if issue.live else "deleted"
            is_own = instance == space.actor.instance
            return None if is_own else f"{actor} {verb} {mention(issue)}, which you had claimed."
    return f"Your claim on {issue.handle if issue else quoted(text or subject)} is over: {reason}."


def _name(space: Workspace) -> str:
    return meta_keys.HOLDINGS + space.caller_key


def _store(space: Workspace, held: dict[str, str | None]) -> None:
    space.store.set_meta(_name(space), json.dumps(held) if held else None)
