"""Making a briefing favour recent notes more than it does by itself."""

from contextui.core.workspace import Workspace
from contextui.errors import BadInput
from contextui.recall.sections import Candidate
from contextui.store.models import Record, each


def faded(space: Workspace, candidates: list[Candidate], half_life: int) -> list[Candidate]:
    """An unpinned note's score halves with each `half_life` since it was saved."""
    if half_life <= 0:
        raise BadInput("A half-life must be more than 0.")
    query = Record.select(Record.handle, Record.touched_at).where(
        Record.handle.in_(each(one.id for one in candidates)), Record.record == "note", Record.pinned.is_null()
    )
    now = space.now()
    ages = {handle: max(now - saved_at, 0) for handle, saved_at in space.store.run(query)}
    return [one._replace(score=one.score * 0.5 ** (ages.get(one.id, 0) / half_life)) for one in candidates]
