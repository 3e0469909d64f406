"""What others have claimed, replaced or taken back since a long-running caller last asked."""

from threading import Lock

from contextui.core import history, loading
from contextui.core.actors import SYSTEM
from contextui.core.references import mention
from contextui.core.workspace import Workspace
from contextui.errors import Action, Message, NextStep
from contextui.store import records
from contextui.text import quoted

_MOST = 5
_CLAIMS = "SELECT subject, instance, actor, text FROM claim WHERE project = ? AND expires_at > ?"
_OTHERS = "operation.n > ?1 AND operation.n <= ?2 AND operation.project = ?3 AND operation.instance NOT IN (?4, ?5)"
_REPLACED = f"""
SELECT change.record, operation.actor FROM operation
CROSS JOIN change ON change.operation = operation.uid CROSS JOIN record ON record.uid = change.record
WHERE {_OTHERS} AND change.replaces != '' AND record.record = 'note' AND record.deleted_at IS NULL
AND NOT EXISTS (SELECT 1 FROM operation AS own WHERE own.uid = operation.reverts AND own.instance = ?4)
AND (change.fields ->> 'body' IS NOT NULL OR change.fields ->> 'superseded_by' = record.superseded_by)
ORDER BY operation.n
"""
_TAKEN_BACK = f"""
SELECT operation.actor, own.uid FROM operation CROSS JOIN operation AS own ON own.uid = operation.reverts
WHERE {_OTHERS} AND operation.verb = 'undo' AND own.instance = ?4
AND NOT EXISTS (SELECT 1 FROM operation AS later WHERE later.reverts = operation.uid)
ORDER BY operation.n
"""


class ChangeFeed:
    """Remembers how far one caller has been told. It writes nothing, so asking never waits for a writer."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._position: int | None = None
        self._claims: set[tuple[str, str]] = set()

    def news(self, space: Workspace) -> list[str]:
        """A few sentences, each told once. The first call only marks where to start."""
        store, own = space.store, space.actor.instance
        with self._lock:
            since, self._position = self._position, store.value("SELECT coalesce(max(n), 0) FROM operation")
            held = store.run(_CLAIMS, [space.project, space.now()])
            known, self._claims = self._claims, {(subject, instance) for subject, instance, _, _ in held}
            span = [since, self._position, space.project, own, SYSTEM.instance]
        if since is None:
            return []
        claimed = [row for row in held if row[1] != own and row[:2] not in known]
        has_moved = span[0] != span[1]
        taken_back = store.run(_TAKEN_BACK, span) if has_moved else []
        replaced: list[tuple[str, str]] = list(dict(store.run(_REPLACED, span)).items()) if has_moved else []
        told = [
            f"{actor} undid this of yours: {history.load(space, uid).summary}." for actor, uid in taken_back[:_MOST]
        ]
        told += [_claimed(space, actor, subject, text) for subject, _, actor, text in claimed[:_MOST]]
        told += [_replaced(space, actor, uid) for uid, actor in replaced[:_MOST]]
        if left := len(taken_back) + len(claimed) + len(replaced) - len(told):
            told.append(
                Message(f"And {left:,} more; ", NextStep("{} and {} have them.", Action("log"), Action("claims")))
            )
        return told


def _claimed(space: Workspace, actor: str, subject: str, text: str | None) -> str:
    issue = None if text else records.get(space.store, subject)
    return f"{actor} claimed {mention(issue) if issue else quoted(text or '')}."


def _replaced(space: Workspace, actor: str, uid: str) -> str:
    (note,) = records.where(space.store, "uid", uid)
    if note.get("superseded_by") and (successor := records.get(space.store, note.get("superseded_by"))):
        return f"{actor} replaced {mention(note)} with {successor.handle} {quoted(loading.label(successor))}."
    return f"{actor} rewrote {mention(note)}" + (f", now {quoted(loading.label(note))}." if note.get("key") else ".")
