"""What lies around a note: its causes, what depends on it, and the notes that it replaces or is replaced by."""

from typing import NamedTuple

from contextui.core.workspace import Workspace
from contextui.model.items import Note
from contextui.recall import causes
from contextui.recall.causes import Step, Tie

_MOST_ABOVE, _MOST_BELOW, _MOST_REPLACED = 6, 100, 20
_REPLACED = "SELECT uid FROM record WHERE superseded_by = ? AND deleted_at IS NULL LIMIT ?"
_SUCCESSOR = (
    "SELECT new.uid FROM record AS old JOIN record AS new ON new.uid = old.superseded_by "
    "WHERE old.uid = ? AND new.deleted_at IS NULL"
)


class Neighbourhood(NamedTuple):
    note: Note
    causes: list[Step]
    replaced: list[Step]
    successors: list[Step]
    dependents: list[Step]
    is_cut: bool
    """Whether there may be more than this."""


def around(space: Workspace, uid: str, *, all_projects: bool = False) -> Neighbourhood:
    def versions(uids: list[str], reason: str) -> list[Step]:
        return causes.steps(space, [Tie(other, uid, 1, False, [reason]) for other in uids])

    note = causes.start(space, uid)
    above = causes.chain(space, note, all_projects=all_projects, most=_MOST_ABOVE)
    below = causes.dependents(space, note, all_projects=all_projects, most=_MOST_BELOW)
    replaced = space.store.column(_REPLACED, [uid, _MOST_REPLACED])
    return Neighbourhood(
        note,
        causes.steps(space, above),
        versions(replaced, "superseded by this note"),
        versions(space.store.column(_SUCCESSOR, [uid]), "supersedes this note"),
        causes.steps(space, below),
        any(tie.depth == _MOST_ABOVE for tie in above) or len(below) == _MOST_BELOW or len(replaced) == _MOST_REPLACED,
    )
