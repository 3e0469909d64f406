"""Showing, editing, tagging and deleting records of any type."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from contextui.actions.arguments import Ref, Refs, as_reference, as_references
from contextui.core import conversations, loading, overrides, references, related_records, reviews, usage
from contextui.core.loading import load, load_all
from contextui.core.origins import is_markdown
from contextui.core.related_records import Relation
from contextui.core.usage import Value
from contextui.core.workspace import Workspace
from contextui.errors import BadInput, NotFound
from contextui.model import filters
from contextui.model.items import Checkpoint, Issue, Item, Note, Plan, to_json
from contextui.store import briefing_queries
from contextui.text import fold

if TYPE_CHECKING:
    from contextui.core.conflicts import Disagreement
    from contextui.core.drift_review import Change
    from contextui.core.issue_trees import Node
    from contextui.core.summaries import Summary

__all__ = ["Relation", "Summary", "Value", "load", "load_all"]


class Details:
    """A record with all that is shown about it. Parts that do not apply to its type are empty."""

    def __init__(self, item: Item) -> None:
        self.item = item
        self.value: Value | None = None
        self.summary: Summary | None = None
        self.drift: list[Change] = []
        self.conflicts: list[Disagreement] = []
        self.tree: Node | None = None
        """The tree of issues under a plan or, if it is the only record shown, under an issue."""
        self.held_notes: list[Note] = []
        self.relations: list[Relation] = []
        """The related records. They are loaded only when a single record is shown, since they cost several queries."""

    def as_json(self) -> dict[str, Any]:
        """Return the record's JSON with its details, as `show --json` prints it."""
        more: dict[str, Any] = {}
        if summary := self.summary:
            more = {"summary": summary.text, "suggested_tags": summary.tags, "summary_model": summary.model}
        if summary or self.value:
            more |= (to_json(self.value) or {}) | {"drift": self.drift}
        elif isinstance(self.item, Plan) and self.tree:
            more["children"] = self.tree.children
        elif isinstance(self.item, Checkpoint):
            more["notes"] = self.held_notes
        return {**to_json(self.item), **to_json(more)}


def show(
    space: Workspace,
    refs: Refs,
    *,
    of_type: type[Item] | None = None,
    held_limit: int | None = None,
    count_read: bool = True,
) -> list[Details]:
    """Return records with their details, and count them as read unless `count_read` is false.

    `of_type` looks only among records of that type. `held_limit` limits the notes loaded for each checkpoint.
    """
    items = find(space, refs, of_type=of_type)
    found = details(space, items, held_limit=held_limit)
    if count_read:
        mark_read(space, items)  # Last, or every note would be shown as just used.
    warn_of_doubts(space, items)
    return found


def warn_of_doubts(space: Workspace, items: Sequence[Item]) -> None:
    """Leave a notice for each note that a person had rejected, or that disagrees with an imported file."""
    notes = [item for item in items if isinstance(item, Note)]
    again = reviews.saved_again(space, [note.uid for note in notes])
    for note in (note for note in notes if note.uid in again):
        space.notices.add(f"{note.id} was {reviews.SAVED_AGAIN}.")
    is_imported = any(is_markdown(note.source or "") for note in notes)
    if notes and (is_imported or briefing_queries.replaced_imports(space) or any(overrides.in_force(space))):
        from contextui.recall import imported_notes

        imported_notes.warn_of(space, [note.uid for note in notes])


def read(space: Workspace, ref: Ref) -> Item:
    """Return a record without its details, and count it as read."""
    item, *others = find(space, [ref])
    if others:
        raise BadInput("That is a list of records. Name only one.")
    mark_read(space, [item])
    return item


def find(space: Workspace, refs: Refs, *, of_type: type[Item] | None = None) -> list[Item]:
    """Return records without counting a read. A reference may be a unique part of a name, or another project's id."""
    names = as_references(refs)
    if of_type is Checkpoint:
        from contextui.core import checkpoints

        return [checkpoints.show(space, name) for name in names]
    if of_type:
        return [references.read(space, of_type, name) for name in names]
    return references.show(space, names)


def find_exact(space: Workspace, ref: Ref) -> Item:
    """Return the record that a write to this reference would change."""
    return loading.load(space, Item, references.resolve(space, as_reference(ref)).uid)


def details(
    space: Workspace, items: Sequence[Item], *, held_limit: int | None = None, with_contents: bool = True
) -> list[Details]:
    """Return the details of loaded records, without counting a read.

    Without `with_contents`, trees and held notes are left out, since they can be large.
    """
    found = [Details(item) for item in items]
    _add_note_details(space, [one for one in found if isinstance(one.item, Note)])
    is_alone = len(items) == 1
    for one in found:
        item = one.item
        if with_contents and (isinstance(item, Plan) or (isinstance(item, Issue) and is_alone)):
            from contextui.core import plans

            one.tree = plans.tree(space, item.uid)
        elif with_contents and isinstance(item, Checkpoint):
            from contextui.core import checkpoints

            one.held_notes = checkpoints.held_notes(space, item.uid, held_limit)
        if not isinstance(item, Note) or item.disputed:
            from contextui.core import conflicts

            one.conflicts = conflicts.other_versions(space, item)
        if is_alone:
            one.relations = links(space, item)
    return found


def _add_note_details(space: Workspace, found: Sequence[Details]) -> None:
    if not found:
        return
    from contextui.core import summaries

    notes = [one.item for one in found]
    values, summarised = usage.note_values(space, (note.uid for note in notes)), summaries.of_all(space, notes)
    changes: dict[str, list[Change]] = {}
    if drifted := [note for note in notes if isinstance(note, Note) and note.drifted]:
        from contextui.core import drift_review

        changes = drift_review.changes(space, drifted)
    for one in found:
        uid = one.item.uid
        one.value, one.summary, one.drift = values.get(uid), summarised.get(uid), changes.get(uid, [])


def mark_read(space: Workspace, items: Sequence[Item] = ()) -> None:
    """Record that the caller has consulted memory, and count these records as read."""
    usage.record_read(space, (item.uid for item in items))
    if items:
        conversations.record_request(space, "", [item.id for item in items], "show")


def links(space: Workspace, item: Item) -> list[Relation]:
    """Return the records that this record refers to, and the records that refer to it."""
    return related_records.relations(space, item)


def note_value(space: Workspace, ref: Ref) -> Value:
    """Return how much a note is used: its recency tier, and a score with reasons. This does not count as a read."""
    from contextui.recall import causes

    uid = causes.find_note(space, as_reference(ref)).uid
    return usage.note_values(space, [uid])[uid]


def edit(
    space: Workspace,
    refs: Refs,
    values: Mapping[str, Any],
    append: str | None = None,
    *,
    based_on: Item | None = None,
    add_tags: Sequence[str] = (),
    remove_tags: Sequence[str] = (),
    add_suggested_tags: bool = False,
    comment: str | None = None,
) -> list[Item]:
    """Set fields, named as on the record. An empty text clears a field. Tags and a comment join the same undo step.

    `based_on` is the version that the user started from. The edit fails if a field in `values` has changed since then.
    """
    from contextui.core import comments, edits

    targets = references.separated(space, as_references(refs))
    if append is not None and len(targets) > 1:
        raise BadInput("Text is appended to one record at a time. Name only one.")
    cited = edits.read_cited(space, targets, values, append)

    def set_fields() -> list[Item]:
        if append is None and based_on is None:
            return edits.edit_all(space, targets, values, cited=cited)
        return [edits.edit(space, targets[0], values, append=append, based_on=based_on, cited=cited)]

    changes_tags = bool(add_tags or remove_tags or add_suggested_tags)
    if not changes_tags and comment is None:
        return set_fields()
    with space.action("edit"):
        if values or append is not None:  # The edit may change the key or title that named a record.
            targets = [item.uid for item in set_fields()]
        if changes_tags:
            edited = tag(space, targets, add=add_tags, remove=remove_tags, suggested=add_suggested_tags)
        return edited if comment is None else comments.add(space, targets, comment)


def comment(space: Workspace, refs: Refs, text: str) -> list[Item]:
    """Add a comment to issues, threads, notes or plans. On a thread, it is a reply that leaves the thread open."""
    from contextui.core import comments

    return comments.add(space, as_references(refs), text)


def tag(
    space: Workspace,
    refs: Refs,
    *,
    add: Sequence[str] = (),
    remove: Sequence[str] = (),
    suggested: bool = False,
    filter: str = "",
) -> list[Item]:
    """Add and remove tags, on these records and on the notes that match `filter`.

    `suggested` also adds each note's suggested tags.
    """
    from contextui.core import edits, summaries

    targets = selected(space, refs, filter)
    if suggested:
        return summaries.accept_tags(space, targets, add=add, remove=remove)
    return edits.tag(space, targets, add=add, remove=remove)


def tags_in_use(space: Workspace) -> dict[str, int]:
    """Return each tag with the number of records that have it, most common first."""
    from contextui.store import record_queries

    return record_queries.tag_counts(space)


def rename_tag(space: Workspace, old: str | Sequence[str], new: str) -> list[Item]:
    """Rename tags on records of every type, in one undo step. If `new` is in use they merge; if empty, they go."""
    from contextui.core import edits

    return edits.rename_tag(space, old, new)


def selected(space: Workspace, refs: Refs, filter: str) -> list[str]:
    """Return these references and the uids of the notes that match `filter`, for a write to them all.

    A mistake in the filter is an error here. Taken as text and negated, it would match every note.
    """
    targets = as_references(refs)
    if not filter.strip():
        return targets
    from contextui.core import notes

    filters.refuse_mistakes(filter, "Nothing was changed.")
    return targets + notes.listing(space, filter).uids


def delete(space: Workspace, refs: Refs) -> list[Item]:
    """Delete records. This can be undone."""
    from contextui.core import deletion

    return deletion.delete(space, as_references(refs))


def undelete(space: Workspace, refs: Refs) -> list[Item]:
    """Bring deleted records back."""
    from contextui.core import deletion

    return deletion.undelete(space, as_references(refs))


def purge(space: Workspace, reference: str) -> Item | None:
    """Erase a record's text for good, and return the record.

    If `reference` is instead the text of a claim, erase that claim and return None.
    """
    from contextui.actions.claims import release
    from contextui.core import claims, purges
    from contextui.store.purge import erase_claims

    try:
        return purges.purge(space, reference)
    except NotFound:
        if claims.listing(space, claims.TEXT_PREFIX + fold(reference)):
            release(space, reference, force=True)  # This ends it at the remote too.
        with space.store.transaction():
            if not erase_claims(space.store, [reference]):
                raise
    purges.finish_purge(space)
    return None


def complete_reference(
    space: Workspace, prefix: str, types: Sequence[str], *, deleted: bool = False, limit: int
) -> list[tuple[str, str]]:
    """Return the names and ids that start with `prefix`, each with its record's title."""
    from contextui.store import record_queries

    return record_queries.completions(space, prefix, types, deleted=deleted, limit=limit)


def complete_key(space: Workspace, prefix: str, *, limit: int) -> list[tuple[str, str]]:
    """Return the keys that start with `prefix`, each with its note's title."""
    from contextui.store import record_queries

    return record_queries.key_completions(space, prefix, limit=limit)
