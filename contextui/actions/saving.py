"""A save together with what it settles: threads opened and closed, issues completed."""

from collections.abc import Sequence
from typing import Unpack

from contextui.core import notes, threads
from contextui.core.notes import Saved
from contextui.core.work import claims, issues
from contextui.core.workspace import Workspace
from contextui.model.items import NoteOptions
from contextui.recall import hints
from contextui.text import quoted


def save(
    space: Workspace,
    body: str,
    *,
    opens: Sequence[str] = (),
    watches: Sequence[str] = (),
    closes: Sequence[str] = (),
    completes: Sequence[str] = (),
    releases_claims: bool = False,
    **options: Unpack[NoteOptions],
) -> Saved:
    """All or nothing, and one undo step. A new note is answered with any hints about it."""
    draft = notes.draft(space, {"body": body, **options})
    with space.action("save"):
        (saved,) = notes.save_drafts(space, [draft])
        pointer = f"See note {saved.note.id}."
        for thread in threads.close(space, closes, pointer) if closes else ():
            space.notice(f"Closed thread {thread.id} {quoted(thread.title)}.")
        for issue in issues.set_status(space, completes, "closed", pointer) if completes else ():
            space.notice(f"Closed {issue.id} {quoted(issue.title)}.")
        for title in (*opens, *watches):
            thread = threads.open_thread(space, title, watch=title in watches)
            space.notice(f"Opened thread {thread.id} {quoted(thread.title)}.")
        for claim in claims.release_all(space) if releases_claims else ():
            space.notice(f"Released your claim on {quoted(claim.title)}.")
    if saved.created and space.settings["hints"]:
        for hint in hints.for_note(space, saved.note.uid):
            space.notice(hint)
    return saved
