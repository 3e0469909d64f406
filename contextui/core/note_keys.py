"""Which note holds a key: its namespace, and how it passes to a note's successor and back."""

from collections.abc import Sequence

from contextui.core import constraints, origins, references, scopes
from contextui.core.workspace import Workspace
from contextui.model.records import Fields, StoredNote, StoredRecord
from contextui.model.vocabulary import OVERRIDDEN_BY
from contextui.store import merge, records, replay
from contextui.store.journal import Transaction
from contextui.text import fold, quoted

KEYLESS: Fields = {"key": None, "namespace": None}
_KEYED_BY_BRANCH = ("progress", "scratch")
"""The kinds of note for which each git branch has its own set of keys."""


def namespace_after(space: Workspace, note: StoredRecord | None, change: Fields) -> str | None:
    """Return the namespace that a note has after a change. Only a new key or kind can alter it."""
    before = note.fields if note else {}
    after = before | change
    if note and all(after.get(name) == before.get(name) for name in ("key", "kind")):
        return before.get("namespace")
    return references.branch_namespace(space) if after.get("key") and after.get("kind") in _KEYED_BY_BRANCH else None


def inherit(space: Workspace, action: Transaction, old: Sequence[StoredNote], new: StoredNote) -> StoredNote:
    """Give a successor without a key the first key among the notes that it replaces, and return the successor.

    A key that another note holds in the successor's scope is passed over. So is an imported rule's, with which the
    successor would pass for the rule's file.
    """
    replaced = {note.uid for note in old}
    for note in old:
        if new.key or not note.key or origins.is_written_rule(note):
            continue
        keeps_namespace = note.kind == new.kind or scopes.has_named_namespace(note)
        namespace = note.namespace if keeps_namespace else namespace_after(space, new, {"key": note.key})
        change = {"key": note.key, "namespace": namespace}
        rival = constraints.key_rival(space.store, new.changed(change))
        if (rival is None or rival.uid in replaced) and (new.scope in (note.scope, None) or note.uid in new.replaces):
            new = StoredNote.of(action.update(new.uid, change))
            space.notices.add(f"The key {quoted(note.key)} now names {new.handle}.")
    return new


def superseding(old: StoredNote, new: StoredNote) -> Fields:
    """Return the change that marks a note as replaced. It gives up its key if the successor has that key."""
    has_passed_on = _share_key(old, new) and new.scope in (old.scope, None)
    return {"superseded_by": new.uid, **(KEYLESS if has_passed_on else {})}


def reinstate(space: Workspace, action: Transaction, note: StoredNote) -> None:
    """Make a superseded note current again, with the key that it gave up, unless an unrelated note has that now."""
    change = _given_up(space, note)
    if rival := constraints.key_rival(space.store, note.changed(change)) if change else None:
        if rival.uid in successors(space, note):
            action.update(rival.uid, dict(KEYLESS))
        else:
            change = {}
    overrides = {f"{OVERRIDDEN_BY}:{uid}": None for uid in note.overridden_by}
    action.update(note.uid, {"superseded_by": None, **overrides, **change})
    if change:
        space.notices.add(f"The key {quoted(change['key'])} names {note.handle} again.")
    for on_branch in StoredNote.among(records.linking_to(space.store, scopes.REPLACES, note.uid)):
        # With the key, a context branch's note would go on hiding this one.
        key = KEYLESS if _share_key(note, on_branch) and not on_branch.based_on else {}
        action.update(on_branch.uid, {f"{scopes.REPLACES}:{note.uid}": None, **key})


def successors(space: Workspace, note: StoredRecord | None) -> set[str]:
    """Return the uids of a note, of the note that superseded it, and so on to the end of the chain."""
    found = set()
    while isinstance(note, StoredNote) and note.uid not in found:
        found.add(note.uid)
        note = records.get(space.store, note.superseded_by) if note.superseded_by else None
    return found


def _share_key(one: StoredNote, other: StoredNote) -> bool:
    return bool(one.key and other.key and fold(one.key) == fold(other.key))


def _given_up(space: Workspace, note: StoredNote) -> Fields:
    """Return the key and namespace that a note lost when it was superseded, if it did."""
    history = [] if note.key else replay.histories(space.store, [note.uid])[note.uid]
    last = max((index for index, entry in enumerate(history) if "key" in entry.fields), default=0)
    if not last or not history[last].fields.get("superseded_by"):
        return {}
    before = merge.fold(history[:last])
    return {name: before.get(name) for name in KEYLESS} if before.get("key") else {}
