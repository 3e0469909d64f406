"""Tells a long-running caller what others have claimed, replaced or undone since it last asked."""

from threading import Lock

from contextui.core import history, loading
from contextui.core.references import mention
from contextui.core.workspace import Workspace
from contextui.errors import Action, Message, NextStep
from contextui.model.records import StoredNote
from contextui.store import claim_queries, history_queries, journal, records
from contextui.text import quoted

_MAX_PER_KIND = 5


class ChangeFeed:
    """Remembers, in memory, what one caller has been told. It writes nothing, so it never waits for the lock."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._position: int | None = None
        self._claims: set[tuple[str, str]] = set()

    def news(self, space: Workspace) -> list[str]:
        """Return a few sentences about what has changed since the last call. The first call returns none."""
        own = space.actor.instance
        with self._lock:
            since, position = self._position, journal.length(space.store)
            claims, known = claim_queries.in_force(space), self._claims
            self._position, self._claims = position, {(claim.subject, claim.instance) for claim in claims}
        if since is None:
            return []
        claimed = [claim for claim in claims if claim.instance != own and (claim.subject, claim.instance) not in known]
        undone, replaced = [], []
        if position != since:
            undone = history_queries.undone_by_others(space, own, since, position)
            replaced = list(history_queries.replaced_notes(space, own, since, position).items())
        sentences = [
            *(_undone(space, actor, uid) for actor, uid in undone[:_MAX_PER_KIND]),
            *(_claimed(space, claim) for claim in claimed[:_MAX_PER_KIND]),
            *(_replaced(space, actor, uid) for uid, actor in replaced[:_MAX_PER_KIND]),
        ]
        if left := len(undone) + len(claimed) + len(replaced) - len(sentences):
            step = NextStep("{} and {} have them.", Action("log"), Action("claims"))
            sentences.append(Message(f"And {left:,} more; ", step))
        return sentences


def _undone(space: Workspace, actor: str, operation: str) -> str:
    return f"{actor} undid this of yours: {history.load(space, operation).summary}."


def _claimed(space: Workspace, claim: claim_queries.ClaimRow) -> str:
    issue = None if claim.text else records.get(space.store, claim.subject)
    return f"{claim.actor} claimed {mention(issue) if issue else quoted(claim.text or '')}."


def _replaced(space: Workspace, actor: str, uid: str) -> str:
    note = StoredNote.of(records.get(space.store, uid))
    if note.superseded_by and (successor := records.get(space.store, note.superseded_by)):
        return f"{actor} replaced {mention(note)} with {successor.handle} {quoted(loading.label(successor))}."
    return f"{actor} rewrote {mention(note)}" + (f", now {quoted(loading.label(note))}." if note.key else ".")
