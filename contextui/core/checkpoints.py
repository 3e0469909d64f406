"""Checkpoints: freezing notes, and reading and comparing what was frozen."""

import re
from collections.abc import Collection, Iterable, Sequence

from peewee import SQL, fn

from contextui import markdown
from contextui.clock import SECOND
from contextui.core import (
    checkpoint_contents,
    checkpoint_files,
    cleaning,
    drift,
    filters,
    issue_trees,
    loading,
    references,
    scopes,
    threads,
)
from contextui.core.differences import RecordChange, difference
from contextui.core.loading import Listing
from contextui.core.workspace import Workspace, create
from contextui.errors import Action, BadInput, NextStep, NotFound
from contextui.git import worktree
from contextui.model.filters import either, parse
from contextui.model.items import Checkpoint, Item, Note
from contextui.model.records import Fields, StoredRecord
from contextui.model.vocabulary import HOLDS
from contextui.store import models, records
from contextui.store.conditions import Sql, all_of, is_current_note, live, work_state
from contextui.store.journal import Transaction
from contextui.store.models import Change, Operation, Record
from contextui.text import fold, quoted

IS_AUTOMATIC: Sql = fn.json_extract(Record.extra, "$.automatic").is_null(False)
_DRAFTED_LINES = 10
_ITEM_MARKER = re.compile(r"^[ \t]*(?:[-*+•]|\d{1,3}[.)])[ \t]+(?:\[ \][ \t]+)?", re.MULTILINE)
_NOTHING = ("none", "nothing")
# A split's source and parts share their time; the source comes first.
_NEWEST = (Record.touched_at.desc(), Record.n)


def create_checkpoint(
    space: Workspace,
    name: str,
    *,
    notes: Sequence[str] = (),
    tags: Sequence[str] = (),
    kinds: Sequence[str] = (),
    keys: Sequence[str] = (),
    filter: str = "",
    status: str | None = None,
    summary: str | None = None,
    decisions: str | None = None,
    remaining: Sequence[str] = (),
    remarks: str | None = None,
) -> Checkpoint:
    """Freeze the notes named and those selected; by default the session's, or else the project's.

    Sections that are not given are drafted from the notes, plans and threads.
    """
    selection = selection_filter(space, tags=tags, kinds=kinds, keys=keys, filter=filter)
    given = draft(
        space, name, status=status, summary=summary, decisions=decisions, remaining=remaining, remarks=remarks
    )
    with space.action("checkpoint.create") as action:
        if not selection and not notes and (session := space.session()):
            selection = f"session:{session.handle}"
        held = {note.uid: note for note in references.resolve_all(space, notes, "note")}
        if selection or not notes:
            matches = Listing.of(space, Note, filters.matching(space, "note", filters.read(space, selection)))
            held |= {note.uid: note for note in records.where(space.store, "uid", *matches.uids)}
            given["selection"] = [selection]
        if not held:
            space.notices.add(f"It holds no notes{f': none matches {quoted(selection)}' if selection else ''}.")
        checkpoint = write(space, action, given, held.values())
    return load_and_export(space, checkpoint)


def load_and_export(space: Workspace, made: StoredRecord) -> Checkpoint:
    """Once the action that made it has ended: the checkpoint, written as a file too if the settings ask for that."""
    checkpoint = loading.load(space, Checkpoint, made.uid)
    checkpoint_files.export_if_wanted(space, checkpoint)
    return checkpoint


def export(space: Workspace, reference: str) -> checkpoint_files.Export:
    return checkpoint_files.export(space, show(space, reference))


def draft(
    space: Workspace,
    name: str,
    *,
    status: str | None = None,
    remaining: Sequence[str] = (),
    most_files: int = worktree.MOST_FILES,
    **sections: str | None,
) -> Fields:
    """Check a checkpoint's values and read git, both before the write lock is taken."""
    given = cleaning.clean(space, "checkpoint", {"name": name, "status": status or "in-progress", **sections})
    items = [item for text in cleaning.strings("remaining work", remaining) for item in _remaining_items(space, text)]
    given["remaining"] = [item for item in items if fold(item).rstrip(".") not in _NOTHING]
    if root := space.location.root:
        given["git"] = cleaning.masked_json(space, "git state", worktree.read_state(root, most_files))
    return given


def write(
    space: Workspace,
    action: Transaction,
    given: Fields,
    held: Collection[StoredRecord],
    *,
    carried: Sequence[checkpoint_contents.Line] = (),
    uid: str | None = None,
) -> StoredRecord:
    """Write a draft. Where it names no remaining work, that is the `carried` lines and then what is open now."""
    plans = [tree for tree in issue_trees.roots(space, closed=False) if tree.status == "active"]
    work = given["remaining"] or [*carried, *(line for line in _open_work(space, plans) if line not in carried)]
    _correct_future_times(space, action)
    drafted = content_fields(held) | _continuity(space, action.now) | {"plans": [plan.uid for plan in plans]}
    if "selection" in given:
        given = given | {"selection": [cleaning.stored_key(space, filter) for filter in given["selection"]]}
    return create(
        action, "checkpoint", checkpoint_contents.with_note_set(action, drafted | given | {"remaining": work}), uid
    )


def content_fields(notes: Collection[StoredRecord]) -> Fields:
    """The fields of a checkpoint of these notes, with the sections that are drafted from them."""
    return {f"{HOLDS}:{note.uid}": note.heads for note in notes} | _drafted(notes)


def _drafted(notes: Iterable[StoredRecord]) -> Fields:
    ordered = sorted(notes, key=lambda note: (note.get("touched_at"), note.uid), reverse=True)
    current = [note for note in ordered if not note.get("superseded_by") and note.get("kind") != "trace"]

    def quotes(chosen: list[StoredRecord], limit: int = _DRAFTED_LINES) -> list[checkpoint_contents.Line]:
        return [checkpoint_contents.quote(note) for note in chosen[:limit]]

    def of_kind(*kinds: str) -> list[StoredRecord]:
        return [note for note in current if note.get("kind") in kinds]

    dead_ends = [note for note in current if markdown.dead_end(note.fields) and note.get("kind") != "decision"]
    warnings = list({note.uid: note for note in dead_ends + of_kind("error", "reminder")}.values())
    return {
        "drafted_summary": quotes(of_kind("progress") or current, 1),
        "drafted_decisions": quotes(of_kind("decision")),
        "drafted_remarks": quotes(warnings),
    }


def listing(space: Workspace, filter: str = "", *, folded: bool = False) -> Listing[Checkpoint]:
    """`folded` leaves out the automatic ones, but for the newest of all, unless the filter names ids or actors."""
    wanted = filters.read(space, filter)
    condition = filters.matching(space, "checkpoint", wanted)
    if folded and not wanted.mentions("id") and not wanted.mentions("by"):
        condition &= ~IS_AUTOMATIC | (Record.uid == newest(space))
    return Listing.of(space, Checkpoint, condition, *_NEWEST)


def numbers(space: Workspace) -> dict[str, int]:
    """Each one's number in the whole list, by its uid. `find` takes these."""
    return {uid: number for number, uid in enumerate(listing(space).uids, 1)}


def newest(space: Workspace, *conditions: Sql) -> str | None:
    query = Record.select(Record.uid).where(live(space, "checkpoint"), *conditions)
    uid: str | None = space.store.value(query.order_by(*_NEWEST).limit(1))
    return uid


def latest(space: Workspace) -> StoredRecord | None:
    """This branch's newest, else any; loaded without the thousands of notes that it may hold."""
    here = fn.nullif(Record.branch, checkpoint_files.DETACHED) >> space.location.branch
    uid = newest(space, here) or newest(space)
    return records.where(space.store, "uid", uid, without=HOLDS)[0] if uid else None


def find(space: Workspace, reference: str | None = None) -> StoredRecord:
    """For reading: by name, fragment or number in the list. By default the `latest`."""
    if reference is None:
        if found := latest(space):
            return found
        raise NotFound("There is no checkpoint yet.", NextStep("{} makes one.", Action("checkpoint.create", "NAME")))
    if reference.isdecimal() and len(reference) < 6:
        named = Listing.of(space, Checkpoint, live(space, "checkpoint") & (Record.name == reference))
        uids = listing(space).uids
        if named or not 0 < int(reference) <= len(uids):
            return references.resolve(space, reference, "checkpoint")
        reference = uids[int(reference) - 1]
    return references.resolve(space, reference, "checkpoint", fragment=True)


def show(space: Workspace, reference: str) -> Checkpoint:
    return loading.load(space, Checkpoint, find(space, reference).uid)


def held_notes(space: Workspace, reference: str, limit: int | None = None) -> list[Note]:
    """A checkpoint's notes as they were frozen, newest first."""
    checkpoint = references.resolve(space, reference, "checkpoint", fragment=True, deleted=True)
    return loading.describe(space, Note, checkpoint_contents.held_notes(space.store, checkpoint)[:limit])


def add(space: Workspace, reference: str, notes: Sequence[str]) -> Checkpoint:
    """Freeze more notes, as they are now. One that it holds already is frozen anew."""
    with space.action("checkpoint.add") as action:
        checkpoint = references.resolve(space, reference, "checkpoint")
        held = {note.uid: note for note in checkpoint_contents.held_notes(space.store, checkpoint)}
        added = {note.uid: note for note in references.resolve_all(space, notes, "note")}
        versions = {f"{HOLDS}:{uid}": note.heads for uid, note in added.items()}
        action.update(checkpoint.uid, versions | _drafted((held | added).values()))
    return loading.load(space, Checkpoint, checkpoint.uid)


def remove(space: Workspace, reference: str, notes: Sequence[str]) -> Checkpoint:
    with space.action("checkpoint.remove") as action:
        checkpoint = references.resolve(space, reference, "checkpoint")
        held = {note.uid: note for note in checkpoint_contents.held_notes(space.store, checkpoint)}
        dropped: Fields = {}
        for note in references.resolve_all(space, notes, "note", deleted=True):
            if held.pop(note.uid, None) is None:
                raise BadInput(f"{quoted(checkpoint.get('title'))} does not hold {references.mention(note)}.")
            dropped[f"{HOLDS}:{note.uid}"] = checkpoint_contents.DROPPED if checkpoint.get("note_set") else None
        action.update(checkpoint.uid, dropped | _drafted(held.values()))
    return loading.load(space, Checkpoint, checkpoint.uid)


def diff(space: Workspace, reference: str, other: str | None = None) -> list[RecordChange]:
    """From a checkpoint to another, or to the present: its notes now, and the newer ones that it would select."""
    checkpoint = find(space, reference)
    before = {note.uid: note.fields for note in checkpoint_contents.held_notes(space.store, checkpoint)}
    if other is None:
        later = records.where(space.store, "uid", *before) + newer_notes(space, checkpoint)
    else:
        later = checkpoint_contents.held_notes(space.store, find(space, other))
    after = {note.uid: note.fields for note in later}
    changes = (difference(space, before.get(uid, {}), after.get(uid, {})) for uid in before | after)
    return [change for change in changes if change.fields]


def _remaining_items(space: Workspace, text: str) -> list[str]:
    """Several lines are several items: those of a Markdown list, or else one a line."""
    parts = [text]
    masked_before = None
    if "\n" in text.strip():
        whole = (
            cleaning.long_text(space, "remaining work", text) or ""
        )  # A private key is known only while it is whole.
        parts = _ITEM_MARKER.split(whole) if _ITEM_MARKER.search(whole) else whole.split("\n")
        masked_before = space.notices.masked_secrets
    items = [line for part in parts if (line := cleaning.line(space, "remaining item", part))]
    space.notices.masked_secrets = masked_before or space.notices.masked_secrets
    return items


def _correct_future_times(space: Workspace, action: Transaction) -> None:
    """Checkpoints from a machine whose clock was ahead go before the new one, in their own order."""
    query = Record.select(Record.uid).where(live(space, "checkpoint"), Record.touched_at > action.now)
    for place, uid in enumerate(space.store.column(query.order_by(*_NEWEST)), 1):
        action.update(uid, {"touched_at": action.now - place})


def _continuity(space: Workspace, now: int) -> Fields:
    """The checkpoint before this one, and how long the work since then, or in this session, took."""
    previous = latest(space)
    start = space.session() or previous
    return {
        "previous": previous and previous.uid,
        "duration_seconds": start and (now - start.get("touched_at")) // SECOND,
    }


def _open_work(space: Workspace, plans: list[issue_trees.Node]) -> list[checkpoint_contents.Line]:
    under_way = live(space, "issue") & (Record.status != "closed") & (work_state(space) == "in_progress")
    steps = [leaf.uid for plan in plans for leaf in plan.remaining_leaves()]
    work = list(dict.fromkeys(steps + Listing.of(space, Item, under_way).uids))[:_DRAFTED_LINES]
    uids = work + threads.listing(space).uids[:_DRAFTED_LINES]
    states = {state.uid: state for state in records.where(space.store, "uid", *uids)}
    return [checkpoint_contents.quote(states[uid]) for uid in uids]


def selection_filter(
    space: Workspace,
    *,
    tags: Sequence[str] = (),
    kinds: Sequence[str] = (),
    keys: Sequence[str] = (),
    filter: str = "",
) -> str:
    """One filter for all these. Several tags, kinds or keys mean any of them."""
    if "drifted" in filter.lower() or "file:" in filter.lower():
        drift.check(space)  # The filter is applied under the write lock, where the last verdicts stand.
    any_kind = [kind for text in kinds for kind in text.split(",")]
    parts = [
        either("tag", cleaning.tags(space, tags)),
        either("kind", any_kind),
        either("key", keys),
    ]
    return " ".join(part for part in (*parts, filter.strip()) if part)


def matching_notes(space: Workspace, held: Sequence[StoredRecord], filter: str) -> list[StoredRecord]:
    """The frozen notes that match, either as they were frozen or, so that tagging afterwards works, as they are."""
    chosen = list(held)
    for term in filters.read(space, filter).terms:
        is_held = Record.uid.in_(models.each(note.uid for note in chosen))
        as_now = set(Listing.of(space, Note, is_held & filters.holds(space, term._replace(negated=False))).uids)
        values = {fold(value) for value in term.values}
        if term.field == "tag":
            as_now |= {note.uid for note in chosen if values & {*note.members("tag")}}
        elif term.field == "kind":
            as_now |= {note.uid for note in chosen if note.get("kind") in values}
        chosen = [note for note in chosen if (note.uid in as_now) != term.negated]
    return chosen


def newer_notes(space: Workspace, checkpoint: StoredRecord, narrowed_by: str = "") -> list[StoredRecord]:
    """The notes made since a checkpoint that its own selection covers. One of picked notes covers none.

    Hidden ones count: a superseded note would be current again once its successor was gone.
    """
    if (selection := checkpoint.get("selection")) is None:
        return []
    terms = [term for text in (*selection, narrowed_by) for term in parse(text).terms]
    newer = live(space, "note") & (Record.created_at > checkpoint.get("created_at"))
    uids = Listing.of(space, Note, all_of([newer, *(filters.holds(space, term) for term in terms)])).uids
    held = checkpoint_contents.held_versions(space.store, checkpoint, uids)
    return records.where(space.store, "uid", *(uid for uid in uids if uid not in held))


def period_notes(space: Workspace, limit: int | None = None) -> list[StoredRecord]:
    """The current notes that were saved in it, newest first."""
    session = space.session()
    ours = Record.session == session.uid if session else _is_set_by_caller(space, "touched_at")
    query = Record.select(Record.uid).where(
        is_current_note(space, scopes.hidden_rows(space)), Record.touched_at > _start(space), ours
    )
    uids = space.store.column(query.order_by(Record.touched_at.desc()).limit(limit))
    return sorted(records.where(space.store, "uid", *uids), key=lambda note: note.get("touched_at"), reverse=True)


def period_closed_issues(space: Workspace) -> list[str]:
    """The ids of the issues that the caller closed in it."""
    closed = live(space, "issue") & (Record.status == "closed") & (Record.updated_at > _start(space))
    recently = fn.json_extract(Record.extra, "$.closed_at") > _start(space)
    query = Record.select(Record.handle).where(closed, recently, _is_set_by_caller(space, "closed_at"))
    return space.store.column(query.order_by(Record.updated_at))


def _start(space: Workspace) -> int:
    """The moment before it. Bounding queries by this keeps them quick in a large project."""
    if session := space.session():
        return int(session.get("created_at")) - 1
    if own := newest(space, Record.parent.is_null(), _has_change_by_caller(space, Change.replaces == "")):
        return int(space.store.value(Record.select(Record.created_at).where(Record.uid == own)))
    first = Operation.select(Operation.at).where(
        Operation.project == space.project, Operation.instance == space.actor.instance
    )
    return int(space.store.value(first.order_by(Operation.n).limit(1)) or space.now()) - 1


def _is_set_by_caller(space: Workspace, field: str) -> Sql:
    return _has_change_by_caller(space, fn.json_extract(Change.fields, f"$.{field}").is_null(False))


def _has_change_by_caller(space: Workspace, condition: Sql) -> Sql:
    """By instance, since two agents of one name are two callers."""
    changes = Change.select(SQL("1")).join(Operation, "CROSS JOIN", on=None)
    by_caller = (Operation.uid == Change.operation) & (Operation.instance == space.actor.instance)
    return fn.EXISTS(changes.where(Change.record == Record.uid, by_caller, condition))
