"""Saving, listing, superseding and pruning notes."""

from collections.abc import Sequence
from typing import Any, Unpack

from contextui.actions.arguments import Ref, Refs, as_optional_reference, as_references
from contextui.core import cleaning, loading, notes, origins, references
from contextui.core.notes import Saved, listing
from contextui.core.workspace import Workspace
from contextui.model.items import Item, Note, NoteOptions
from contextui.model.vocabulary import PAST_SOURCES
from contextui.text import quoted

__all__ = ["NoteOptions", "Saved", "listing"]


class SavedBatch:
    """How many notes of a batch were created and updated. `saved` is filled only if `with_notes` was given."""

    def __init__(self, are_new: list[bool], saved: Sequence[Saved] = ()) -> None:
        self.total, self.created, self.saved = len(are_new), sum(are_new), saved
        self.updated = self.total - self.created


def save(
    space: Workspace,
    body: str,
    *,
    opens: Sequence[str] = (),
    watches: Sequence[str] = (),
    closes: Refs = (),
    completes: Refs = (),
    releases_claims: bool = False,
    **options: Unpack[NoteOptions],
) -> Saved:
    """Save a note, or update the one with this `key`, and leave any hints about a new note as notices.

    In the same undo step it can open and close threads, close issues, and release the caller's claims.
    """
    from contextui.core import claims, issues, reviews, threads
    from contextui.recall import hints

    opens = cleaning.strings("threads to open", opens)
    answered, completed = as_references(closes), as_references(completes)
    draft = notes.draft(space, {"body": body, **_with_ids(options)})
    _complete_sources(space, [draft])
    hints.before_save(space, draft.fields)
    with space.action("save"):
        replaced = [note.uid for note in references.resolve_all(space, draft.supersedes, "note")]
        (saved,) = notes.save_drafts(space, [draft])
        pointer = f"See note {saved.note.id}."
        for thread in threads.close(space, answered, pointer) if answered else ():
            space.notices.add(f"Closed thread {thread.id} {quoted(thread.title)}.")
        for issue in issues.set_status(space, completed, "closed", pointer) if completed else ():
            space.notices.add(f"Closed {issue.id} {quoted(issue.title)}.")
        for title in (*opens, *watches):
            thread = threads.open_thread(space, title, watch=title in watches)
            space.notices.add(f"Opened thread {thread.id} {quoted(thread.title)}.")
        for claim in claims.release_all(space) if releases_claims else ():
            space.notices.add(f"Released your claim on {quoted(claim.title)}.")
    if saved.note.files and not saved.created:  # Under the write lock, cited lines that have moved are not looked for.
        saved = Saved(loading.load(space, Note, saved.note.uid), created=False)
    if replaced:
        hints.after_replacing(space, replaced, saved.note.uid)
    if saved.created or reviews.saved_again(space, [saved.note.uid]):
        hints.after_save(space, saved.note.uid)
    return saved


def _with_ids(options: NoteOptions) -> NoteOptions:
    """Return a save's options with an id in place of each record that was given itself."""
    if isinstance(cause := options.get("caused_by"), Item):
        options = {**options, "caused_by": cause.id}
    if isinstance(old := options.get("supersedes"), list | tuple):
        options = {**options, "supersedes": [one.id if isinstance(one, Item) else one for one in old]}
    return options


def save_from_file(space: Workspace, path: str, *, with_notes: bool = False) -> SavedBatch:
    """Save all the notes of a JSON Lines file, or none. `with_notes` also loads them, which is slow for thousands."""
    from contextui.transfer import sources
    from contextui.transfer.formats import note_lines

    drafts = note_lines.read_drafts(space, sources.open_source(path))
    _complete_sources(space, drafts)
    if not with_notes:
        return SavedBatch([is_new for _, is_new in notes.write_drafts(space, drafts)])
    saved = notes.save_drafts(space, drafts)
    return SavedBatch([one.created for one in saved], saved)


def _complete_sources(space: Workspace, drafts: Sequence[notes.Draft]) -> None:
    """Replace the short id in a source that names a conversation or a commit with the full one."""
    full: dict[str, str] = {}
    for draft in drafts:
        if (source := draft.fields.get("source")) and source.startswith(PAST_SOURCES):
            from contextui.actions.learning import full_source

            draft.fields["source"] = full[source] = full.get(source) or full_source(space, source)


def supersede(space: Workspace, old: Ref, new: Ref | None) -> Note:
    """Mark `old` as replaced by `new`; with None, as current again."""
    return supersede_all(space, [old], new)[0]


def supersede_all(space: Workspace, old: Refs, new: Ref | None) -> list[Note]:
    """Mark several notes as replaced by `new`, in one undo step; with None, as current again."""
    from contextui.core import look_alikes, reviews
    from contextui.recall import hints

    successor = as_optional_reference(new)
    uid = None if successor is None else references.resolve(space, successor, "note").uid
    named = [note.uid for note in references.resolve_all(space, as_references(old), "note")]
    is_overruled = bool(uid and look_alikes.overruled(space, [look_alikes.Pair(one, uid) for one in named]))
    if is_overruled:
        reviews.catch_up(space)
    replaced = notes.supersede(space, named, uid, rejected=is_overruled)
    if uid:
        hints.after_replacing(space, [note.uid for note in replaced], uid)
    return replaced


def outcome(replaced: Sequence[Note]) -> str:
    """Return the verb that says what `supersede_all` did to these notes."""
    is_partial = all(not note.superseded_by and origins.is_rule_file(note.source or "") for note in replaced)
    return "Partly replaced" if is_partial else "Superseded"


def merge(space: Workspace, refs: Refs, body: str | None = None, **options: Unpack[NoteOptions]) -> Saved:
    """Replace notes with one that has all their texts, tags and citations, in one undo step.

    It gets the first key, and the strongest kind, priority and lifetime. `body` and the options override what it gets,
    and an empty text leaves a field out.
    """
    from contextui.core import note_merges
    from contextui.recall import hints

    old = [note.uid for note in references.resolve_all(space, as_references(refs), "note")]
    saved = note_merges.merge(space, old, body, **_with_ids(options))
    hints.after_replacing(space, old, saved.note.uid)
    return saved


def combined(space: Workspace, old: Sequence[Note]) -> dict[str, Any]:
    """Return the body and the options that `merge` starts from."""
    from contextui.core import note_merges

    return note_merges.combined(space, old)


def prune(space: Workspace, *, dry_run: bool = False) -> list[Note]:
    """Delete the expired notes, and return them. A dry run only returns them."""
    from contextui.core import deletion

    return notes.prunable(space)[:] if dry_run else deletion.prune(space)
