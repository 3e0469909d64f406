"""Notes: saving, keys and scopes, superseding, listing and pruning."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import takewhile
from typing import Any, NamedTuple, Unpack

from contextui.clock import NEVER, expiry, local_date, rough_duration, to_moment
from contextui.core import citations, cleaning, filters, integrity, loading, references, scopes
from contextui.core.loading import Listing
from contextui.core.references import mention
from contextui.core.scopes import Namespace
from contextui.core.workspace import Workspace, create, stamps
from contextui.errors import Action, BadInput, ContextuiError, Message, NextStep
from contextui.model.filters import Query
from contextui.model.items import SPREAD, Note, NoteOptions
from contextui.model.records import Fields, StoredRecord
from contextui.model.vocabulary import NORMAL, SCOPES, choose
from contextui.store import conditions, records
from contextui.store.journal import Transaction
from contextui.text import counted, is_blank, quoted

_KEYED_BY_BRANCH = ("progress", "scratch")
_NOT_COPIED = ("handle", "created_at", "updated_at", "external_id", "superseded_by")
_REPEATABLE = ("progress", "trace")
_THROWAWAY = ("trace", "scratch")
"""An ordinary save of the same text makes these ordinary notes."""
_KIND_RANKS = {"trace": 0, "scratch": 1, "error": 2, "reminder": 2, "progress": 2, "note": 3, "decision": 5}
"""Repeating a text changes its note's kind only to a higher one."""
_OTHER_KINDS_RANK = 4
_CODE = re.compile(r"`[^`]+`|(?<!\S)--?[A-Za-z]+")
_TELLING = {"rationale": "its rationale", "what_worked": "what worked", "what_failed": "what failed"}


class Draft(NamedTuple):
    """A checked note, ready to be written."""

    fields: Fields
    tags: list[str] | None
    cited: citations.Reading
    scope: str | None
    caused_by: str | None
    supersedes: list[str]
    namespace: Namespace | None = None


@dataclass(frozen=True)
class Saved:
    note: Note = field(metadata=SPREAD)
    created: bool

    @property
    def expiry(self) -> list[str]:
        """A sentence that says when the note expires, if it does."""
        ends, began = self.note.expires_at, self.note.saved_at
        return [f"It expires {expiry(to_moment(ends), to_moment(began))}."] if ends else []


def save(space: Workspace, body: str, **options: Unpack[NoteOptions]) -> Saved:
    return save_drafts(space, [draft(space, {"body": body, **options})])[0]


def draft(space: Workspace, values: Mapping[str, Any], namespace: Namespace | None = None) -> Draft:
    """Check a note's values, named as in `NoteOptions`, before the write lock is taken."""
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
        cited=citations.read(space, files, text, _citing_holder(space, cleaned, scope, namespace)),
        scope=scope,
        caused_by=None if cause is None else str(cause),
        supersedes=supersedes,
        namespace=namespace,
    )


def save_drafts(space: Workspace, drafts: Sequence[Draft]) -> list[Saved]:
    """Save all or none, as one action."""
    written = write_drafts(space, drafts)
    notes = loading.load_all(space, Note, (uid for uid, _ in written))
    return [Saved(note, created) for note, (_, created) in zip(notes, written, strict=True)]


def write_drafts(space: Workspace, drafts: Sequence[Draft]) -> list[tuple[str, bool]]:
    """Like `save_drafts`, but gives only each note's uid and whether it is new."""
    written = []
    with space.action("save") as action:
        if all(one.fields.get("kind") == "trace" for one in drafts) and action.verb == "save":
            action.verb = "trace"  # Traces do not age threads.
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
            _tell_expiry(space, action, {note.uid: note for note, _ in written}.values())
    return [(note.uid, created) for note, created in written]


def listing(space: Workspace, filter: str | Query = "") -> Listing[Note]:
    """Live notes, newest first."""
    return Listing.of(space, Note, filters.matching(space, "note", filters.read(space, filter)))


def supersede(space: Workspace, old: str, new: str | None) -> Note:
    """Mark `old` as replaced by `new`; with None, as current again."""
    with space.action("supersede") as action:
        note = references.resolve(space, old, "note")
        successor = references.resolve(space, new, "note").uid if new is not None else None
        integrity.check(space.store, action.update(note.uid, {"superseded_by": successor}))
    return loading.load(space, Note, note.uid)


def prunable(space: Workspace) -> Listing[Note]:
    return Listing.of(space, Note, conditions.live(space, "note") & conditions.is_expired(space))


def namespace_after(space: Workspace, note: StoredRecord | None, change: Fields) -> str | None:
    """The namespace of a note's key after a change. It moves only when the key or the kind does."""
    before = note.fields if note else {}
    after = before | change
    if note and all(after.get(name) == before.get(name) for name in ("key", "kind")):
        return before.get("namespace")
    return references.branch_namespace(space) if after.get("key") and after.get("kind") in _KEYED_BY_BRANCH else None


def _write(
    space: Workspace, action: Transaction, one: Draft, scope: str | None, moment: int, *, alone: bool
) -> tuple[StoredRecord, bool]:
    is_on_branch = scope is not None and one.scope != "session"
    change = dict(one.fields)
    key = change.get("key")
    holders = _holders(space, change, one.namespace)
    old = note_to_update(space, holders, scope) if key else _duplicate(space, action, change, scope)
    shadowed = note_to_update(space, holders, None) if is_on_branch and key and not old else None
    if shadowed:
        old = _copy_to_branch(space, action, shadowed, scope)
    elif is_on_branch and not key:
        old = old or _duplicate(space, action, change, None)
    if old and not key:
        change = _repeated(space, old, change)
    if one.tags is not None:
        change |= cleaning.with_tags(old, one.tags) if key else cleaning.retagged(old, add=one.tags)
    change |= citations.change(space, old, one.cited, change.get("body"))
    if one.caused_by is not None:
        change["caused_by"] = references.resolve(space, one.caused_by, "note", anywhere=True).uid
    replaced = references.resolve_all(space, one.supersedes, "note")
    change |= {"touched_at": moment, "namespace": namespace_after(space, old, change)}
    if one.namespace and not old:
        change = {"kind": one.namespace.kinds[0], **change, "namespace": one.namespace.name}
    if old:
        note = action.update(old.uid, {**stamps(action), **change, "superseded_by": None})
        integrity.check(space.store, note)
    else:
        note = create(action, "note", {"kind": "note", "priority": NORMAL, "scope": scope, **change})
    for state in replaced:
        if is_on_branch and note.get("scope") != state.get("scope"):
            action.update(note.uid, {f"{scopes.REPLACES}:{state.uid}": True})
        else:
            integrity.check(space.store, action.update(state.uid, {"superseded_by": note.uid}))
    if alone:
        implied = {"kind": note.get("kind")} if one.namespace else {}
        _explain(space, action, note, None if shadowed else old, holders, implied | one.fields)
    return note, old is None or shadowed is not None


def _copy_to_branch(space: Workspace, action: Transaction, note: StoredRecord, branch: str | None) -> StoredRecord:
    """What a context branch changes instead of the project's note. It remembers the version that it began as."""
    copied = {name: value for name, value in note.fields.items() if name not in _NOT_COPIED}
    space.notices.add(f"Until its context branch is merged, this shadows the project's note {note.handle} here alone.")
    return create(action, "note", {**copied, "scope": branch, "based_on": [note.uid, note.heads]})


def _holders(space: Workspace, given: Fields, namespace: Namespace | None) -> list[StoredRecord]:
    holders = integrity.key_holders(space.store, space.project, given["key"]) if given.get("key") else []
    return scopes.save_candidates(holders, namespace, given.get("kind"))


def note_to_update(space: Workspace, holders: list[StoredRecord], scope: str | None) -> StoredRecord | None:
    """The note that a save to a key updates: this branch's, else the one that all branches share, else a named one."""
    for place in (references.branch_namespace(space), None):
        for note in holders:
            if (note.get("scope"), note.get("namespace")) == (scope, place):
                return note
    return scopes.sole_named_note(holders, scope)


def _citing_holder(
    space: Workspace, given: Fields, scope: str | None, namespace: Namespace | None
) -> StoredRecord | None:
    """The note that a save is about to rewrite, unless none with its key cites anything."""
    holders = _holders(space, given, namespace)
    if not any(note.members("cites") for note in holders):
        return None
    return note_to_update(space, holders, scopes.for_saving(space, scope)) or note_to_update(space, holders, None)


def _duplicate(space: Workspace, action: Transaction, change: Fields, scope: str | None) -> StoredRecord | None:
    """The note that already has this text."""
    for note in records.where(space.store, "digest", records.digest(change["body"])):
        if not note.live or note.project != space.project or note.get("scope") != scope:
            continue
        if note.get("superseded_by") or _differs_as_code(note, change):
            continue
        same_occasion = note.get("commit") == action.origin.commit and (
            local_date(note.get("touched_at")) == local_date(action.now)
        )
        if same_occasion or not {note.get("kind"), change.get("kind")} & set(_REPEATABLE):
            return note
    return None


def _repeated(space: Workspace, note: StoredRecord, given: Fields) -> Fields:
    """What saving a note's text again changes. It can add to the note or promote it, but takes nothing away."""
    if note.get("kind") in _THROWAWAY:
        given = {"kind": "note", **given}
    change = {name: value for name, value in given.items() if value is not None and name not in ("body", "ttl")}
    kinds = note.get("kind"), given.get("kind", note.get("kind"))
    change["kind"] = max(kinds, key=lambda kind: _KIND_RANKS.get(kind, _OTHER_KINDS_RANK))
    change["priority"] = min(rank := note.get("priority", NORMAL), given.get("priority", rank))
    for name in _TELLING.keys() & change.keys() & note.fields.keys():
        if note.get(name) not in change[name]:
            change[name] = note.get(name) if change[name] in note.get(name) else f"{note.get(name)}\n{change[name]}"
            cleaning.check_size(name, change[name])
    if "metadata" in change:
        change["metadata"] = note.get("metadata", {}) | change["metadata"]

    lifetimes = conditions.lifetimes(space)
    had = note.get("ttl", lifetimes.get(note.get("kind"), NEVER))
    asked = lifetimes.get(given.get("kind", ""), had) if given.get("ttl") is None else given["ttl"]
    longest = NEVER if NEVER in (had, asked) else max(had, asked)
    if longest != note.get("ttl", lifetimes.get(change["kind"])):
        change["ttl"] = None if longest == lifetimes.get(change["kind"]) else longest

    kept = {name: given.get(name, change[name]) != change[name] for name in ("kind", "priority")}
    kept |= {"lifetime": asked != longest, "pin": note.get("pinned") and not given.get("pinned", True)}
    if any(kept.values()):
        space.notices.add(f"{mention(note)} keeps its {' and '.join(filter(kept.get, kept))}; edit it to change that.")
    return change


def _tell_expiry(space: Workspace, action: Transaction, saved: Collection[StoredRecord]) -> None:
    by_kind = conditions.lifetimes(space)
    if expiring := [left for note in saved if (left := conditions.lifetime(note.fields, by_kind))]:
        first = expiry(action.now + min(expiring), action.now)
        space.notices.add(f"{len(expiring):,} of the {counted(len(saved), 'note')} will expire, the first {first}.")


def _differs_as_code(note: StoredRecord, change: Fields) -> bool:
    """`git branch -d` is not `git branch -D`: in commands, settings, flags and code spans, letter case counts."""
    old, new = note.get("body"), change["body"]
    if {note.get("kind"), change.get("kind")} & {"command", "config"}:
        return bool(old.split() != new.split())
    return [code.split() for code in _CODE.findall(old)] != [code.split() for code in _CODE.findall(new)]


def _kept(space: Workspace, note: StoredRecord, given: Fields) -> str:
    """What a note with new text has left over from the old, and the saver may not expect."""
    kept = [label for name, label in _TELLING.items() if name not in given and note.get(name)]
    if "kind" not in given and note.get("kind") != "note":
        left = conditions.lifetime(note.fields, conditions.lifetimes(space))
        kept.insert(0, f"the kind {note.get('kind')}" + (f" (it expires in {rough_duration(left)})" if left else ""))
    return f" It keeps {' and '.join(kept)}." if kept else ""


def _explain(
    space: Workspace,
    action: Transaction,
    note: StoredRecord,
    old: StoredRecord | None,
    holders: list[StoredRecord],
    given: Fields,
) -> None:
    if old and old.get("body").split() != note.get("body").split():
        restore = NextStep(
            "undo or its history brings that back.",
            for_dialects=NextStep("its history has that, and {} brings it back.", Action("revert")),
        )
        space.notices.add(Message(f"Replaced {quoted(loading.label(old))}; ", restore, _kept(space, note, given)))
    elif old:
        space.notices.add(f"{mention(note)} already had this text; its lifetime starts again.")
    if old and old.get("kind") != note.get("kind"):
        space.notices.add(f"Its kind was {old.get('kind')}, and is now {note.get('kind')}.")
    if old and old.get("superseded_by"):
        space.notices.add(f"{mention(note)} had been superseded, and is current again.")
    nearer = list(takewhile(lambda scope: scope != note.get("scope"), scopes.lookup_order(space))) if holders else []
    for other in holders:
        if other.get("scope") in nearer:
            where = "In this session" if other.get("scope") == action.origin.session else "On this context branch"
            space.notices.add(f"{where} the key is shadowed by its own note {other.handle}.")
