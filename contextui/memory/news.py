"""The operations that others have made since the caller last looked."""

from itertools import count

from contextui.memory import activity
from contextui.memory.activity import MOST_UNSEEN, Operation
from contextui.memory.workspace import Workspace


def unseen_operations(space: Workspace) -> list[Operation]:
    """Newest first. The journal is read only as far back as the last of them, when their number is known."""
    expected = activity.unseen(space).total()
    found: dict[str, Operation] = {}
    for offset in count(0, MOST_UNSEEN):
        if len(found) >= expected and expected < MOST_UNSEEN:
            break
        if not (page := activity.log(space, MOST_UNSEEN, offset)):
            break
        found |= {operation.uid: operation for operation in page if operation.new}
    return list(found.values())
