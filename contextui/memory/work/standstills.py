"""Blockers that make no cycle of their own, yet leave work waiting for itself through its tree."""

from contextui.memory.workspace import Workspace
from contextui.store import records
from contextui.store.records import State

# An issue waits for its children, its blockers, and its ancestors' blockers, but not for those ancestors.
_WAITS_FOR = """
    WITH RECURSIVE reached (uid, is_awaited) AS (
        SELECT ?1, 1
        UNION SELECT other.uid, 1 FROM reached CROSS JOIN link ON link.source = reached.uid
            CROSS JOIN record AS other ON other.uid = link.target
            WHERE link.kind = 'blocked_by' AND other.deleted_at IS NULL AND other.status != 'closed'
        UNION SELECT child.uid, 1 FROM reached CROSS JOIN record AS child ON child.parent = reached.uid
            WHERE is_awaited AND child.deleted_at IS NULL AND child.status != 'closed'
        UNION SELECT parent, 0 FROM reached CROSS JOIN record USING (uid) WHERE parent IS NOT NULL
    ) SELECT 1 FROM reached WHERE uid = ?2 LIMIT 1"""


def warn(space: Workspace, issue: State) -> None:
    """Of each blocker that can be finished only after the issue, or something under it."""
    if issue.get("status") == "closed":
        return
    for blocker in records.where(space.store, "uid", *issue.members("blocked_by")):
        if blocker.live and blocker.get("status") != "closed" and space.store.run(_WAITS_FOR, [blocker.uid, issue.uid]):
            space.notice(
                f"{issue.handle} and {blocker.handle} now wait for each other, so neither can become ready: "
                "a parent waits for its children, and they for whatever blocks it. Remove one of the links."
            )
