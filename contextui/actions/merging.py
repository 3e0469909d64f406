"""Merging a context branch, with a note in the project that says so."""

from contextui.core import references
from contextui.core.knowledge import branches, notes
from contextui.core.knowledge.branches import Merge
from contextui.core.workspace import Workspace
from contextui.model.filters import either
from contextui.model.items import Note

_NAMED = 20


def merge_and_record(space: Workspace, reference: str) -> tuple[Merge, Note]:
    """One undo step. The note gives ids, so that purging a merged note leaves none of its text."""
    branch = references.resolve(space, reference, "branch")
    ids = " ".join(f"[{note.id}]" for note in notes.listing(space, either("context", [branch.handle]))[:_NAMED])
    body = f"Merged the context branch {branch.get('title')}" + (f"\n\nIts notes include: {ids}" if ids else "")
    draft = notes.draft(space, {"body": body, "kind": "progress", "scope": "project"})
    with space.action("branch.merge"):
        return branches.merge(space, branch.uid), notes.save_drafts(space, [draft])[0].note
