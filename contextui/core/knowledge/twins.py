"""Twins: notes with the same key and text that were saved on two machines. They become one note, not a conflict."""

from contextui.core import derived, integrity
from contextui.core.knowledge import scopes
from contextui.core.workspace import Workspace
from contextui.store import clashes, journal, records
from contextui.store.mending import CONFLICTS_WITH
from contextui.store.records import Fields, State
from contextui.store.withdrawal import TIDYING
from contextui.store.words import TEXTS

_OWN = ("record", "handle", "key", "namespace", "scope", "superseded_by", "external_id", "based_on", "ttl")


def unite(space: Workspace) -> set[str]:
    """Delete each twin, once the note with the key has all that it had. Returns the twins' uids."""
    if not any(_are_twins(space, *pair) for pair in scopes.conflicts(space)):
        return set()
    united = set()
    with space.action(TIDYING, automatic=True) as action:
        for twin_uid, note_uid in scopes.conflicts(space):
            if pair := _are_twins(space, twin_uid, note_uid):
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


def _are_twins(space: Workspace, twin_uid: str, note_uid: str) -> tuple[State, State] | None:
    """Whether each text of the twin is one that the note has, once had or lacks altogether."""
    if twin_uid in clashes.records(space.store):  # It has another text too, which would go with it.
        return None
    twin, note = records.get(space.store, twin_uid), records.get(space.store, note_uid)
    assert twin and note
    history = journal.histories(space.store, [note_uid])[note_uid]
    for name in TEXTS:
        if twin.get(name) and note.get(name):
            versions = (note.get(name), *(entry.fields.get(name) or "" for entry in history))
            if twin.get(name).split() not in (text.split() for text in versions):
                return None
    return twin, note


def _gains(space: Workspace, note: State, twin: State) -> Fields:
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

    def rank(one: State) -> tuple[float, bool]:
        lifetime = one.get("ttl", derived.lifetimes(space).get(one.get("kind")))
        return lifetime or float("inf"), one.get("kind") != "note"

    return gains | ({name: twin.get(name) for name in ("kind", "ttl")} if rank(twin) > rank(note) else {})
