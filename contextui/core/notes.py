"""Saving, listing and superseding notes.

A save has two steps: `draft` checks the values and reads cited files, and `save_drafts` then writes under the lock.
Saving with an existing key updates that note. Saving without a key updates the note that has the same text, if any.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import field
from functools import cache, partial
from itertools import takewhile
from typing import Any, NamedTuple, Unpack

from contextui.clock import NEVER, expiry, local_date, rough_duration, to_moment
from contextui.core import (
    citations,
    cleaning,
    constraints,
    filters,
    loading,
    note_keys,
    origins,
    overrides,
    references,
    scopes,
)
from contextui.core.loading import Listing
from contextui.core.references import mention
from contextui.core.scopes import Namespace
from contextui.core.workspace import Workspace, create, stamps
from contextui.errors import Action, BadInput, ContextuiError, Message, NextStep
from contextui.model.filters import Query
from contextui.model.items import SPREAD, Frozen, Note, NoteOptions
from contextui.model.records import EXTRA_NOTE_TEXTS, Fields, StoredNote
from contextui.model.vocabulary import NORMAL, SCOPES, choose
from contextui.store import conditions, note_queries, records, review_queries
from contextui.store.journal import Transaction
from contextui.text import counted, is_blank, quoted

_NOT_COPIED = ("handle", "created_at", "updated_at", "external_id", "superseded_by")
_REPEATABLE = ("progress", "trace")
"""Kinds whose text can be saved again as a new note, on another day or at another commit."""
_THROWAWAY = ("trace", "scratch")
"""Kinds that become ordinary notes if their text is saved again without a kind."""
_KIND_RANKS = {"trace": 0, "scratch": 1, "error": 2, "reminder": 2, "progress": 2, "note": 3, "decision": 5}
_OTHER_KINDS_RANK = 4
_CODE = re.compile(r"`[^`]+`|(?<!\S)--?[A-Za-z]+")


class Draft(NamedTuple):
    """A note whose values have been checked, ready to be written."""

    fields: Fields
    tags: list[str] | None
    cited: citations.Reading
    scope: str | None
    caused_by: str | None
    supersedes: list[str]
    namespace: Namespace | None = None
    is_merge: bool = False
    """Whether its values already have all that it is to take from the notes that it supersedes."""
    uid: str | None = None
    """The uid for a new note, if it must be the same in every store."""


class Saved(Frozen):
    """The result of saving a note."""

    note: Note = field(metadata=SPREAD)
    created: bool

    @property
    def expiry(self) -> list[str]:
        """A sentence that says when the note expires. The list is empty if it never does."""
        ends, began = self.note.expires_at, self.note.saved_at
        return [f"It expires {expiry(to_moment(ends), to_moment(began))}."] if ends else []


def save(space: Workspace, body: str, **options: Unpack[NoteOptions]) -> Saved:
    """Save one note."""
    return save_drafts(space, [draft(space, {"body": body, **options})])[0]


def draft(space: Workspace, values: Mapping[str, Any], namespace: Namespace | None = None) -> Draft:
    """Check a note's body and `NoteOptions`, and read the files that it cites. Call this outside the write lock."""
    given = {name: value for name, value in values.items() if value is not None}
    if "body" not in given:
        raise BadInput("A note needs a body.")
    tags, files = given.pop("tags", None), given.pop("files", None)
    scope, cause = given.pop("scope", None), given.pop("caused_by", None)
    supersedes = cleaning.strings("notes to supersede", given.pop("supersedes", []))
    blank = [name for name, value in given.items() if name != "body" and is_blank(value)]
    cleaned = cleaning.clean(space, "note", given | dict.fromkeys(blank))
    scope = None if scope is None else choose("scope", str(scope), SCOPES)
    text = "" if cleaned.get("kind") == "trace" else cleaned["body"]
    return Draft(
        fields=cleaned,
        tags=None if tags is None else cleaning.tags(space, tags),
        cited=citations.read(space, files, text, _citing_note(space, cleaned, scope, namespace)),
        scope=scope,
        caused_by=None if cause is None else str(cause),
        supersedes=supersedes,
        namespace=namespace,
    )


def save_drafts(space: Workspace, drafts: Sequence[Draft]) -> list[Saved]:
    """Save all the drafts as one action, or none if any fails."""
    written = write_drafts(space, drafts)
    notes = loading.load_all(space, Note, (uid for uid, _ in written))
    return [Saved(note, created) for note, (_, created) in zip(notes, written, strict=True)]


def write_drafts(space: Workspace, drafts: Sequence[Draft]) -> list[tuple[str, bool]]:
    """Save like `save_drafts`, but without loading the notes. Return each note's uid and whether it is new."""
    written = []
    with space.action("save") as action:
        if all(one.fields.get("kind") == "trace" for one in drafts) and action.verb == "save":
            action.verb = "trace"  # Only operations with the verb "save" count towards making a thread stale.
        scope_for = cache(partial(scopes.for_saving, space))
        for number, one in enumerate(drafts):
            try:
                scope = scope_for(one.scope)
                written.append(_write(space, action, one, scope, action.now + number, alone=len(drafts) == 1))
            except ContextuiError as error:
                if len(drafts) > 1:
                    error.add_context(f"Note {number + 1}: ", " Nothing was saved.")
                raise
        if len(drafts) > 1:  # For one note, front ends show `Saved.expiry`.
            _report_expiry(space, action, {note.uid: note for note, _ in written}.values())
    return [(note.uid, created) for note, created in written]


def listing(space: Workspace, filter: str | Query = "", *, sort: str | None = None) -> Listing[Note]:
    """Return the notes that match a filter: newest first, or sorted by `FIELD` or, in reverse, by `-FIELD`."""
    return Listing(space, Note, filters.bind(space, filter).uids("note", sort))


def supersede(space: Workspace, old: Sequence[str], new: str | None, *, rejected: bool = False) -> list[Note]:
    """Mark the `old` notes as replaced by `new`, or as current again if `new` is None.

    Notes that are `rejected`, or that give way to a Markdown file's note, pass on no key or pin. With the key, saving
    one of them again would overwrite `new`. If they are unreviewed, what they replaced is current again.
    """
    with space.action("supersede") as action:
        replaced = StoredNote.among(references.resolve_all(space, old, "note"))
        if new is None:
            for note in replaced:
                note_keys.reinstate(space, action, note)
        else:
            successor = StoredNote.of(references.resolve(space, new, "note"))
            is_on_branch = any(owner.record == "branch" for owner in scopes.owners(space, [successor]).values())
            inherited = () if rejected or origins.is_from_markdown(successor) else ("key", "pinned")
            _replace(space, action, _override(space, action, replaced, successor), successor, is_on_branch, inherited)
            if rejected:
                _restore_predecessors(space, action, replaced)
    return loading.load_all(space, Note, (note.uid for note in replaced))


def prunable(space: Workspace) -> Listing[Note]:
    """Return the expired notes that have not been deleted yet."""
    return Listing(space, Note, note_queries.expired_notes(space))


def kind_rank(kind: str) -> int:
    """Return how strong a kind is. A note that stands for several has the strongest of their kinds."""
    return _KIND_RANKS.get(kind, _OTHER_KINDS_RANK)


def note_to_update(space: Workspace, notes: list[StoredNote], scope: str | None) -> StoredNote | None:
    """Return the note that a save in `scope` should update, given the `notes` that have the save's key.

    A note in this git branch's namespace is preferred, then a note in no namespace, then a note in a named namespace.
    """
    for namespace in (references.branch_namespace(space), None):
        for note in notes:
            if (note.scope, note.namespace) == (scope, namespace):
                return note
    return scopes.sole_named_note(notes, scope)


def _write(
    space: Workspace, action: Transaction, one: Draft, scope: str | None, moment: int, *, alone: bool
) -> tuple[StoredNote, bool]:
    """Write one draft, and return the note and whether it is new.

    Notices are added only if it is saved `alone`, not in a batch.
    """
    is_on_branch = scope is not None and one.scope != "session"
    replaced = StoredNote.among(references.resolve_all(space, one.supersedes, "note"))
    # A key follows its note's successor, so a save that is made twice names its own note the second time.
    outdated = {note.uid for note in replaced if one.is_merge or note.body != one.fields["body"]}
    with_key = [note for note in _notes_with_key(space, one.fields, one.namespace) if note.uid not in outdated]
    old, is_copy = _existing_note(space, action, one.fields, with_key, scope, is_on_branch)
    old = None if old and old.uid in outdated else old
    change = _change(space, one, old) | {"touched_at": moment}
    if old:
        note = StoredNote.of(action.update(old.uid, {**stamps(action), **change, "superseded_by": None}))
        constraints.check(space.store, note)
    else:
        note = create(action, "note", {"kind": "note", "priority": NORMAL, "scope": scope, **change}, one.uid)
    inherited = () if one.is_merge else {"key", "pinned"} - one.fields.keys()
    replaced = [other for other in replaced if other.uid != note.uid]
    if old and old.body == note.body:  # A repeated save is not about a rule that was corrected after the first.
        replaced = [other for other in replaced if not overrides.has_ended(other, note)]
    if not one.is_merge:
        replaced = _override(space, action, replaced, note)
    _replace(space, action, replaced, note, is_on_branch, inherited)
    if alone:
        if old and not is_copy:
            _report_update(space, old, note, given={*one.fields, "kind"} if one.namespace else one.fields)
        _report_shadowing(space, action, note, with_key)
    return note, old is None or is_copy


def _restore_predecessors(space: Workspace, action: Transaction, rejected: list[StoredNote]) -> None:
    unreviewed = review_queries.unreviewed(space, "", [note.uid for note in rejected])
    for note in StoredNote.among(constraints.pointing_to(space.store, "superseded_by", *unreviewed)):
        note_keys.reinstate(space, action, note)
        space.notices.add(f"{mention(note)} is current again, since the note that replaced it is rejected.")


def _override(space: Workspace, action: Transaction, old: list[StoredNote], new: StoredNote) -> list[StoredNote]:
    """Link the imported rules among the `old` notes to their replacement. Return the notes to supersede whole."""
    whole = []
    for note in old:
        if link := overrides.link(note, new):
            action.update(note.uid, link)
        if overrides.has_other_rules(note, new) and not note.superseded_by:
            space.notices.add(f"{mention(note)} has other rules, so it stays, marked as partly replaced.")
        else:
            whole.append(note)
    return whole


def _replace(
    space: Workspace,
    action: Transaction,
    old: list[StoredNote],
    new: StoredNote,
    is_on_branch: bool,
    inherited: Collection[str],
) -> None:
    """Supersede the `old` notes. `inherited` says whether the successor takes their `key`, and whether it is `pinned`.

    A note on a context branch replaces outside notes only there, until the merge.
    """
    if not old:
        return
    outside = {note.uid for note in old if is_on_branch and new.scope != note.scope}
    if is_on_branch:
        # It also takes the place of the old notes towards the project's, for the merge.
        links = {f"{scopes.REPLACES}:{uid}": True for uid in outside.union(*(note.replaces for note in old))}
        base = next((note.based_on for note in (new, *old) if note.based_on), None)
        new = StoredNote.of(action.update(new.uid, {**links, "based_on": base}))
    if "key" in inherited:
        new = note_keys.inherit(space, action, old, new)
    if "pinned" in inherited and not new.pinned and any(note.pinned for note in old):
        action.update(new.uid, {"pinned": True})
        space.notices.add(f"{new.handle} is pinned, since it replaces a pinned note.")
    changes = {note.uid: note_keys.superseding(note, new) for note in old if note.uid not in outside}
    constraints.check(space.store, *action.update_all(changes))


def _existing_note(
    space: Workspace,
    action: Transaction,
    given: Fields,
    with_key: list[StoredNote],
    scope: str | None,
    is_on_branch: bool,
) -> tuple[StoredNote | None, bool]:
    """Return the note that a save updates, if any, and whether it has just been copied to the context branch."""
    if not given.get("key"):
        duplicate = _duplicate(space, action, given, scope)
        return duplicate or (_duplicate(space, action, given, None) if is_on_branch else None), False
    note = note_to_update(space, with_key, scope)
    if not note and is_on_branch and (shadowed := note_to_update(space, with_key, None)):
        return _copy_to_branch(space, action, shadowed, scope), True
    return note, False


def _change(space: Workspace, one: Draft, old: StoredNote | None) -> Fields:
    """Return the fields that saving a draft sets on the note `old`, or on a new note if `old` is None."""
    key = one.fields.get("key")
    change = _repeated(space, old, one.fields) if old and not key else dict(one.fields)
    if one.tags is not None:
        change |= cleaning.with_tags(old, one.tags) if key else cleaning.retagged(old, add=one.tags)
    change |= citations.change(space, old, one.cited, change.get("body"))
    if one.caused_by is not None:
        change["caused_by"] = references.resolve(space, one.caused_by, "note", anywhere=True).uid
    if one.namespace and not old:
        return {"kind": one.namespace.kinds[0], **change, "namespace": one.namespace.name}
    return change | {"namespace": note_keys.namespace_after(space, old, change)}


def _copy_to_branch(space: Workspace, action: Transaction, note: StoredNote, branch: str | None) -> StoredNote:
    """Copy a project note to a context branch, recording the version copied as the base for a later merge."""
    copied = {name: value for name, value in note.fields.items() if name not in _NOT_COPIED}
    space.notices.add(f"This replaces the project's note {note.handle} only on this context branch, until its merge.")
    return create(action, "note", {**copied, "scope": branch, "based_on": [note.uid, note.heads]})


def _notes_with_key(space: Workspace, given: Fields, namespace: Namespace | None) -> list[StoredNote]:
    notes = constraints.key_holders(space.store, space.project, given["key"]) if given.get("key") else []
    return scopes.save_candidates(StoredNote.among(notes), namespace, given.get("kind"))


def _citing_note(space: Workspace, given: Fields, scope: str | None, namespace: Namespace | None) -> StoredNote | None:
    """Return the note that a save is about to rewrite, or None if no note with the save's key cites any file."""
    notes = _notes_with_key(space, given, namespace)
    if not any(note.cites for note in notes):
        return None
    return note_to_update(space, notes, scopes.for_saving(space, scope)) or note_to_update(space, notes, None)


def _duplicate(space: Workspace, action: Transaction, given: Fields, scope: str | None) -> StoredNote | None:
    """Return the note in this scope that already has the given text, ignoring spacing and most letter case."""
    for note in StoredNote.among(records.where(space.store, "digest", records.digest(given["body"]))):
        if not note.live or note.project != space.project or note.scope != scope:
            continue
        if note.superseded_by or _differs_as_code(note, given):
            continue
        same_occasion = note.commit == action.origin.commit and local_date(note.touched_at) == local_date(action.now)
        if same_occasion or {note.kind, given.get("kind")}.isdisjoint(_REPEATABLE):
            return note
    return None


def _differs_as_code(note: StoredNote, given: Fields) -> bool:
    """Return whether two texts differ in letter case where it matters: `git branch -d` is not `git branch -D`."""
    old, new = note.body, given["body"]
    if {note.kind, given.get("kind")} & {"command", "config"}:
        return bool(old.split() != new.split())
    return [code.split() for code in _CODE.findall(old)] != [code.split() for code in _CODE.findall(new)]


def _repeated(space: Workspace, note: StoredNote, given: Fields) -> Fields:
    """Return the change to a note when the same text is saved again.

    The save can add details and raise the kind, priority or lifetime, but it never clears a field or lowers those
    three.
    """
    if note.kind in _THROWAWAY:
        given = {"kind": "note", **given}
    kind, priority = given.get("kind", note.kind), given.get("priority", note.priority)
    change = {name: value for name, value in given.items() if value is not None and name not in ("body", "ttl")}
    change["kind"] = max(note.kind, kind, key=kind_rank)
    change["priority"] = min(note.priority, priority)
    change |= _combined_texts(note, change)
    if "metadata" in change:
        change["metadata"] = (note.metadata or {}) | change["metadata"]
    lifetime, is_longer_than_asked = _longer_lifetime(space, note, given, change["kind"])
    ignored = {
        "kind": kind != change["kind"],
        "priority": priority != change["priority"],
        "lifetime": is_longer_than_asked,
        "pin": note.pinned and not given.get("pinned", True),
    }
    if kept := [name for name, is_ignored in ignored.items() if is_ignored]:
        space.notices.add(f"{mention(note)} keeps its {' and '.join(kept)}; edit it to change that.")
    return change | lifetime


def _longer_lifetime(space: Workspace, note: StoredNote, given: Fields, kind: str) -> tuple[Fields, bool]:
    """Compare a note's current lifetime with the lifetime that a repeated save asks for.

    Returns the change that gives the note the longer lifetime, and whether the current lifetime was the longer.
    """
    defaults = conditions.lifetimes(space)
    had = defaults.get(note.kind, NEVER) if note.ttl is None else note.ttl
    asked = defaults.get(given.get("kind", ""), had) if given.get("ttl") is None else given["ttl"]
    longest = NEVER if NEVER in (had, asked) else max(had, asked)
    default = defaults.get(kind)
    is_unchanged = longest == (default if note.ttl is None else note.ttl)
    return {} if is_unchanged else {"ttl": None if longest == default else longest}, longest != asked


def _combined_texts(note: StoredNote, given: Fields) -> Fields:
    """Return each extra text, such as the rationale, that both the note and the save have, with the two joined.

    A text is not repeated if one version contains the other.
    """
    combined = {}
    for text in EXTRA_NOTE_TEXTS:
        old, new = note.fields.get(text.name), given.get(text.name)
        if old is not None and new is not None and old not in new:
            combined[text.name] = old if new in old else f"{old}\n{new}"
            cleaning.check_size(text.name, combined[text.name])
    return combined


def _report_expiry(space: Workspace, action: Transaction, saved: Collection[StoredNote]) -> None:
    defaults = conditions.lifetimes(space)
    if expiring := [left for note in saved if (left := conditions.lifetime(note.fields, defaults))]:
        first = expiry(action.now + min(expiring), action.now)
        space.notices.add(f"{len(expiring):,} of the {counted(len(saved), 'note')} will expire, the first {first}.")


def _report_update(space: Workspace, old: StoredNote, note: StoredNote, given: Collection[str]) -> None:
    """Tell the user that a save changed an existing note. `given` names the fields that the save set."""
    if old.body.split() != note.body.split():
        restore = NextStep(
            "undo or its history brings that back.",
            for_dialects=NextStep("its history has that, and {} brings it back.", Action("revert")),
        )
        space.notices.add(Message(f"Replaced {quoted(loading.label(old))}; ", restore, _leftovers(space, note, given)))
    else:
        space.notices.add(f"{mention(note)} already had this text; its lifetime starts again.")
    if old.kind != note.kind:
        space.notices.add(f"Its kind was {old.kind}, and is now {note.kind}.")
    if old.superseded_by:
        space.notices.add(f"{mention(note)} had been superseded, and is current again.")


def _leftovers(space: Workspace, note: StoredNote, given: Collection[str]) -> str:
    """Return a sentence that lists the kind and extra texts that a rewritten note still has from before, or ""."""
    names = [text.name for text in EXTRA_NOTE_TEXTS if text.name not in given and note.fields.get(text.name)]
    kept = [f"its {quoted(name.replace('_', ' '))} text" for name in names]
    if "kind" not in given and note.kind != "note":
        left = conditions.lifetime(note.fields, conditions.lifetimes(space))
        kept.insert(0, f"the kind {note.kind}" + (f" (it expires in {rough_duration(left)})" if left else ""))
    return f" It keeps {' and '.join(kept)}." if kept else ""


def _report_shadowing(space: Workspace, action: Transaction, note: StoredNote, with_key: list[StoredNote]) -> None:
    """Tell the user if looking up the key will find a note in a nearer scope instead of the saved one."""
    nearer = list(takewhile(lambda scope: scope != note.scope, scopes.lookup_order(space))) if with_key else []
    for other in with_key:
        if other.scope in nearer:
            where = "In this session" if other.scope == action.origin.session else "On this context branch"
            space.notices.add(f"{where} the key is shadowed by its own note {other.handle}.")
