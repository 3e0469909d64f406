"""Blockers that make no cycle of their own, yet leave work waiting for itself through its tree."""

from contextui.core.workspace import Workspace
from contextui.model.records import StoredRecord
from contextui.store import records

# An issue waits for its children, its blockers, and its ancestors' blockers, but not for those ancestors.
# A closed duplicate stands for its original.
_WAITS_FOR = """
    WITH RECURSIVE reached (uid, is_awaited) AS (
        SELECT ?1, 1
        UNION SELECT other.uid, 1 FROM reached CROSS JOIN record AS one USING (uid)
            CROSS JOIN link ON link.source = reached.uid CROSS JOIN record AS other ON other.uid = link.target
            WHERE link.kind = iif(one.status = 'closed', 'duplicate_of', 'blocked_by') AND other.deleted_at IS NULL
                AND (one.status != 'closed' OR (is_awaited AND other.uid != ?2))
        UNION SELECT child.uid, 1 FROM reached CROSS JOIN record AS one USING (uid)
            CROSS JOIN record AS child ON child.parent = reached.uid
            WHERE is_awaited AND one.status != 'closed' AND child.deleted_at IS NULL
        UNION SELECT parent, 0 FROM reached CROSS JOIN record USING (uid)
            WHERE parent IS NOT NULL AND status != 'closed'
    ) SELECT 1 FROM reached WHERE uid = ?2 LIMIT 1"""


def warn(space: Workspace, issue: StoredRecord) -> None:
    """Of each blocker that can be finished only after the issue, or something under it."""
    if issue.get("status") == "closed" or not issue.live:
        return
    for blocker in records.where(space.store, "uid", *issue.members("blocked_by")):
        if blocker.live and space.store.run(_WAITS_FOR, [blocker.uid, issue.uid]):
            space.notices.add(
                f"{issue.handle} and {blocker.handle} now wait for each other, so neither can become ready: "
                "a parent waits for its children, and they for whatever blocks it. Remove one of the links."
            )
