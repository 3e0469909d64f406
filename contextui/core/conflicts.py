"""What merging leaves for someone to decide: two notes for one key, and two versions of one text."""

from dataclasses import dataclass

from contextui.clock import to_moment
from contextui.core import cleaning, edits, integrity, loading, references, scopes
from contextui.core.differences import field_name
from contextui.core.history import load
from contextui.core.workspace import Workspace
from contextui.errors import Action, BadInput, NextStep, NotFound
from contextui.model import documents
from contextui.model.items import Item
from contextui.model.records import MERGED_TEXTS, Fields, StoredRecord
from contextui.model.vocabulary import HOLDS, RECORDS, choose
from contextui.store import conditions, merge, records, replay, text_conflicts
from contextui.store.import_undo import DEDUPLICATE_VERB
from contextui.store.journal import Transaction
from contextui.store.repairs import CONFLICTS_WITH
from contextui.store.text_conflicts import TextConflict

SIDES = ("current", "other", "both")


@dataclass(frozen=True)
class Disagreement:
    id: str
    field: str
    """`key`, or the text that has two versions."""
    current: Item
    """What stands for now."""
    other: Item
    """The other note, or the same record with the other text."""

    @property
    def label(self) -> str:
        return self.field.replace("_", " ")

    @property
    def texts(self) -> tuple[str, str]:
        """What there is to choose between."""
        if self.field == "key":
            current, other = ("\n\n".join(filter(None, part)) for part in map(_parts, (self.current, self.other)))
            return current, other
        name = "description" if self.field == "body" and not hasattr(self.current, "body") else self.field
        return getattr(self.current, name, None) or "", getattr(self.other, name, None) or ""


def listing(space: Workspace) -> list[Disagreement]:
    pairs = (loading.load_all(space, Item, pair) for pair in scopes.key_conflicts(space))
    keys = [Disagreement(other.id, "key", current, other) for other, current in pairs]
    return keys + [_versions(space, clash) for clash in text_conflicts.list_conflicts(space.store, space.project)]


def other_versions(space: Workspace, item: Item) -> list[Disagreement]:
    """The conflicts between two versions of a text of this record."""
    return [
        _versions(space, one)
        for one in text_conflicts.list_conflicts(space.store, item.project_uid)
        if one.record == item.uid
    ]


def count(space: Workspace) -> int:
    return len(scopes.key_conflicts(space)) + len(text_conflicts.list_conflicts(space.store, space.project))


def resolve(space: Workspace, reference: str, keep: str | None = None, *, text: str | None = None) -> Item:
    """Settle a record's first conflict, by keeping one side or both, or with a `text` that replaces them."""
    if (keep is None) == (text is None):
        raise BadInput(f"Say which to keep ({', '.join(SIDES)}), or give the text that replaces both.")
    keep = choose("side", keep or "current", SIDES)
    with space.action("resolve") as action:
        named = references.resolve(space, reference, *RECORDS, "session", "branch", "project")
        if pair := next((pair for pair in scopes.key_conflicts(space) if named.uid in pair), None):
            kept = _settle_key(space, action, *pair, keep, text)
        elif clash := next(
            (one for one in text_conflicts.list_conflicts(space.store, space.project) if one.record == named.uid), None
        ):
            kept = _settle_text(space, action, named, clash, keep, text)
        else:
            raise NotFound(
                f"{references.mention(named)} is in no conflict.", NextStep("{} lists them.", Action("conflicts"))
            )
        integrity.check(space.store, *action.changed)
    return loading.load(space, Item, kept)


def _settle_key(space: Workspace, action: Transaction, other: str, current: str, keep: str, text: str | None) -> str:
    """The note that is kept has the key, and supersedes the other."""
    action.update(other, {f"{CONFLICTS_WITH}:{current}": None})
    if keep == "current":
        action.update(other, {"superseded_by": current})
    elif keep == "other":
        (loser,) = records.where(space.store, "uid", current)
        place = {name: loser.get(name) for name in ("key", "namespace")}
        action.update(current, {**dict.fromkeys(place), "superseded_by": other})
        action.update(other, place)
    if text is not None:
        edits.edit(space, current, {"body": text})
    return other if keep == "other" else current


def _settle_text(
    space: Workspace, action: Transaction, record: StoredRecord, clash: TextConflict, keep: str, text: str | None
) -> str:
    history = replay.histories(space.store, [record.uid])[record.uid]
    current, other = record.get(clash.field), merge.text_by(history, clash.field, clash.loser)
    is_title = clash.field == "title"
    if text is None and keep == "both":
        text = (" / " if is_title else "\n\n").join(filter(None, (current, other)))
        space.notices.add("The two texts now follow each other in the one record.")
    if text is not None:
        current = cleaning.required(cleaning.line if is_title else cleaning.long_text)(space, "text", text)
    settled = f"{merge.SETTLED}:{clash.field}:{clash.loser}"
    return action.update(record.uid, {clash.field: other if keep == "other" else current, settled: True}).uid


def _versions(space: Workspace, clash: TextConflict) -> Disagreement:
    (record,) = records.where(space.store, "uid", clash.record, without=HOLDS)
    history = replay.histories(space.store, [record.uid])[record.uid]
    sides = []
    for operation in (merge.winner(history, clash.field).operation, clash.loser):
        made, text = load(space, operation), merge.text_by(history, clash.field, operation)
        change = {clash.field: text, "actor": made.actor, "branch": made.branch}
        sides.append(record.changed(change | {"updated_at": to_moment(made.at)}))
    return Disagreement(record.handle, field_name(record.record, clash.field), *loading.describe(space, Item, sides))


def _parts(note: Item) -> list[str]:
    return [f"{heading}: {text}" if heading else text for heading, text in documents.sections(note)]


_OWN = ("record", "handle", "key", "namespace", "scope", "superseded_by", "external_id", "based_on", "ttl")


def merge_duplicates(space: Workspace) -> set[str]:
    """Delete each twin, once the note with the key has all that it had. Returns the twins' uids."""
    if not any(_duplicate_pair(space, *pair) for pair in scopes.key_conflicts(space)):
        return set()
    united = set()
    with space.action(DEDUPLICATE_VERB, automatic=True) as action:
        for twin_uid, note_uid in scopes.key_conflicts(space):
            if pair := _duplicate_pair(space, twin_uid, note_uid):
                twin, note = pair
                # This counts as a save, so the note outlives a deletion by someone who had not seen the twin.
                action.affirm(note.uid, _gains(space, note, twin))
                for pointer in ("superseded_by", "caused_by"):
                    for other in integrity.pointing_to(space.store, pointer, twin.uid):
                        action.update(other.uid, {pointer: None if other.uid == note.uid else note.uid})
                # With its key, so that it is a conflict if someone has rewritten it meanwhile.
                ending = {"deleted_at": action.now, "key": note.get("key"), f"{CONFLICTS_WITH}:{note.uid}": None}
                action.update(twin.uid, ending)
                action.may_break_rules = True
                united.add(twin.uid)
    return united


def _duplicate_pair(space: Workspace, twin_uid: str, note_uid: str) -> tuple[StoredRecord, StoredRecord] | None:
    """Whether each text of the twin is one that the note has, once had or lacks altogether."""
    if twin_uid in text_conflicts.conflicted_records(space.store):  # It has another text too, which would go with it.
        return None
    twin, note = records.get(space.store, twin_uid), records.get(space.store, note_uid)
    assert twin and note
    history = replay.histories(space.store, [note_uid])[note_uid]
    for name in MERGED_TEXTS:
        if twin.get(name) and note.get(name):
            versions = (note.get(name), *(entry.fields.get(name) or "" for entry in history))
            if twin.get(name).split() not in (text.split() for text in versions):
                return None
    return twin, note


def _gains(space: Workspace, note: StoredRecord, twin: StoredRecord) -> Fields:
    """What only the twin has, the higher priority and the longer life."""
    gains = {
        name: value
        for name, value in twin.fields.items()
        if name not in note.fields and name not in _OWN and not name.startswith(CONFLICTS_WITH)
    }
    if gains.get("caused_by") == note.uid:
        del gains["caused_by"]
    gains["priority"] = min(note.get("priority"), twin.get("priority"))
    gains["touched_at"] = max(note.get("touched_at"), twin.get("touched_at"))

    def rank(one: StoredRecord) -> tuple[float, bool]:
        lifetime = one.get("ttl", conditions.lifetimes(space).get(one.get("kind")))
        return lifetime or float("inf"), one.get("kind") != "note"

    return gains | ({name: twin.get(name) for name in ("kind", "ttl")} if rank(twin) > rank(note) else {})
